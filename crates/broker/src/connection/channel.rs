//! An AMQP session: its links, and the flow of credit on them.

use std::collections::BTreeMap;

use super::Peer;
use super::consume::Unsettled;
use super::link::{Link, Role};
use super::outgoing::Outgoing;
use super::window::{Window, unspent};
use crate::amqp::frame::{self, Frame};
use crate::amqp::{Descriptor, Item, Value};
use crate::entities::Entities;
use crate::refusal::Refusal;

pub(super) const NO_LINK: Refusal = Refusal::Protocol("no link has that handle");

/// The client's numbers for channels and handles are used in both directions.
pub(super) struct Channel {
    pub(super) window: Window,
    pub(super) links: BTreeMap<u32, Link>,
    /// Peek-locked deliveries by their ids.
    pub(super) unsettled: BTreeMap<u32, Unsettled>,
    /// Where the head of the next delivery is put together.
    pub(super) scratch: Vec<u8>,
}

impl Channel {
    pub(super) fn begin(channel: u16, begin: Value, peer: &mut Peer) -> Self {
        let fields = [Item::Ushort(channel), Item::Uint(0), frame::WINDOW, frame::WINDOW];
        peer.wire.frame(channel, Descriptor::Begin, &fields);
        Self {
            window: Window::new(channel, begin),
            links: BTreeMap::new(),
            unsettled: BTreeMap::new(),
            scratch: Vec::new(),
        }
    }

    pub(super) fn end(mut self, peer: &mut Peer, entities: &mut Entities) {
        peer.links -= self.links.len();
        for link in self.links.values_mut() {
            link.retire(peer, entities);
        }
    }

    pub(super) fn handle_frame(
        &mut self,
        frame: &Frame,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Result<(), Refusal> {
        let performative = frame.performative;
        match performative.descriptor() {
            Some(Descriptor::Transfer) => self.handle_transfer(frame, peer, entities),
            Some(Descriptor::Disposition) => self.handle_disposition(performative, peer, entities),
            Some(Descriptor::Flow) => self.handle_flow(performative, peer, entities),
            Some(Descriptor::Attach) => self.handle_attach(performative, peer, entities),
            Some(Descriptor::Detach) => {
                let [handle] = performative.fields();
                let handle = handle.integer().ok_or(NO_LINK)?;
                self.detach(handle, None, peer, entities);
                self.links.remove(&handle).ok_or(NO_LINK)?;
                peer.links -= 1;
                Ok(())
            }
            _ => Err(Refusal::Protocol("that frame has no place in a session")),
        }
    }

    fn handle_flow(
        &mut self,
        flow: Value,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Result<(), Refusal> {
        let [next_incoming, window, _, _, handle, delivery_count, credit, _, drain, echo] =
            flow.fields();
        self.window.handle_flow(window, next_incoming);
        let Some(handle) = handle.integer() else {
            if echo.is_true() {
                self.window.write_flow(None, &mut peer.wire);
            }
            return Ok(());
        };
        let link = self.links.get_mut(&handle).ok_or(NO_LINK)?;
        if !matches!(link.role, Role::Producer { .. }) {
            link.credit = unspent(credit, delivery_count, link.delivery_count);
            link.draining = drain.is_true();
        }
        if echo.is_true() && !link.draining && link.is_attached() {
            self.window.write_flow(Some(link), &mut peer.wire);
        }
        self.pump(handle, peer, entities);
        Ok(())
    }

    /// Detaches a link from our side, unless that has been done.
    pub(super) fn detach(
        &mut self,
        handle: u32,
        refusal: Option<Refusal>,
        peer: &mut Peer,
        entities: &mut Entities,
    ) {
        let Some(link) = self.links.get_mut(&handle) else { return };
        match link.retire(peer, entities) {
            Role::Detached => return,
            Role::AwaitingSession { attach, .. } => link.refuse_saved(&attach, &mut peer.wire),
            _ => {}
        }
        self.window.abort(handle);
        // The locks stay: the Python SDK settles through the management node once a link fails.
        self.unsettled.retain(|_, unsettled| unsettled.handle != handle);
        link.write_detach(refusal.as_ref(), &mut peer.wire);
    }

    /// Detaches the links that are no longer allowed, or have waited too long for a session.
    pub(super) fn review(&mut self, peer: &mut Peer, entities: &mut Entities) {
        let mut refused = Vec::new();
        for (handle, link) in &self.links {
            let Some(node) = &link.node else { continue };
            match (node.check(node.right, &peer.grants, entities), &link.role) {
                (Err(refusal), _) => refused.push((*handle, refusal)),
                (_, Role::AwaitingSession { until, .. }) if *until <= entities.now => {
                    refused.push((*handle, Refusal::NoSession));
                }
                (_, Role::AwaitingSession { until, .. }) => {
                    peer.review_at = peer.review_at.min(*until)
                }
                _ => {}
            }
        }
        for (handle, refusal) in refused {
            self.detach(handle, Some(refusal), peer, entities);
        }
    }

    /// Goes on with whatever was waiting for output to drain or for the window to open.
    pub(super) fn resume(&mut self, peer: &mut Peer, entities: &mut Entities) {
        self.window.resume(peer, entities);
        for handle in self.links.keys().copied().collect::<Vec<_>>() {
            self.pump(handle, peer, entities);
        }
    }

    /// Sends what a link has credit for, or puts it in line for messages.
    pub(super) fn pump(&mut self, handle: u32, peer: &mut Peer, entities: &mut Entities) {
        // A drain is answered in this turn, so it cannot wait in line.
        while self.links.get(&handle).is_some_and(|link| link.draining)
            && self.deliver(handle, peer, entities).is_some()
        {}
        let can_deliver = self.can_deliver(handle, peer, entities.allowance.room());
        let Some(link) = self.links.get_mut(&handle) else { return };
        if let Role::Replies { pending, .. } = &mut link.role {
            while link.credit > 0
                && !pending.is_empty()
                && self.window.can_send(peer, entities.allowance.room())
                && let Some(reply) = pending.pop_front()
            {
                self.window.send_reply(handle, reply, peer, entities);
                link.credit -= 1;
                link.delivery_count = link.delivery_count.wrapping_add(1);
            }
        }
        if link.draining && link.is_attached() && self.window.held_bytes() == 0 {
            link.delivery_count =
                link.delivery_count.wrapping_add(std::mem::take(&mut link.credit));
            self.window.write_flow(Some(link), &mut peer.wire);
            link.draining = false;
        }
        if can_deliver {
            link.enlist(entities);
        }
    }

    /// The memory of the deliveries that are under way, in either direction.
    pub(super) fn held_bytes(&self) -> usize {
        let in_links = self.links.values().map(|link| match &link.role {
            Role::Producer { arrival: Some(arrival), .. } => arrival.held_bytes(),
            Role::Replies { pending, .. } => pending.iter().map(Outgoing::held_bytes).sum(),
            Role::AwaitingSession { attach, .. } => attach.len(),
            _ => 0,
        });
        in_links.sum::<usize>() + self.window.held_bytes()
    }
}
