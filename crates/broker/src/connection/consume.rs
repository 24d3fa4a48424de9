//! Deliveries to the client, and its settlement of them.

use super::Peer;
use super::channel::Channel;
use super::coordinator::split_state;
use super::link::{Link, Role};
use super::outgoing::Outgoing;
use super::wire::{Settled, Wire};
use crate::amqp::{Descriptor, Property, Value};
use crate::entities::Entities;
use crate::queue::{LockToken, Settlement};
use crate::refusal::Refusal;
use crate::store::EntityKey;

/// Locks take memory, so a channel may hold only so many, and far fewer when memory is short.
const MAX_UNSETTLED: usize = 50_000;
const MAX_UNSETTLED_WHEN_SHORT: usize = 1000;
/// A buffer up to this size is kept for the next delivery.
const KEPT_SCRATCH_BYTES: usize = 4 << 10;

#[derive(Clone, Copy)]
pub(super) struct Unsettled {
    pub(super) handle: u32,
    entity: EntityKey,
    token: LockToken,
}

impl Channel {
    /// Gives a link that was first in line a message or a session. Returns the bytes delivered.
    pub(super) fn serve(&mut self, handle: u32, peer: &mut Peer, entities: &mut Entities) -> usize {
        let Some(link) = self.links.get_mut(&handle) else { return 0 };
        link.enlisted = false;
        if matches!(link.role, Role::AwaitingSession { .. }) {
            match link.take_free_session(peer, entities) {
                Ok(()) => self.pump(handle, peer, entities),
                Err(refusal) => self.detach(handle, Some(refusal), peer, entities),
            }
            return 0;
        }
        self.deliver(handle, peer, entities).unwrap_or(0)
    }

    /// Whether a link with credit can take a message. If not, the connection resumes it later.
    pub(super) fn can_deliver(&self, handle: u32, peer: &mut Peer, room: usize) -> bool {
        if self.links.get(&handle).filter(|link| link.credit > 0).and_then(Link::source).is_none() {
            return false;
        }
        let limit = if room > 0 { MAX_UNSETTLED } else { MAX_UNSETTLED_WHEN_SHORT };
        let can_deliver = self.unsettled.len() < limit && self.window.can_send(peer, room);
        peer.blocked |= !can_deliver;
        can_deliver
    }

    /// Delivers one message if the link can take it and there is one. Returns its size.
    pub(super) fn deliver(
        &mut self,
        handle: u32,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Option<usize> {
        let room = entities.allowance.room();
        if !self.can_deliver(handle, peer, room) {
            return None;
        }
        let link = self.links.get_mut(&handle)?;
        let (&Role::Consumer { lane, mode, .. }, Some(node)) = (&link.role, &link.node) else {
            return None;
        };
        let entity = node.entity;

        let mut queue = entities.queue(entity);
        let Some((delivery, unsent)) = queue.take(lane, mode) else {
            // If something is ready, the session has lapsed and the link is about to be detached.
            if !queue.has_ready(lane) {
                link.enlist(entities);
            }
            return None;
        };
        let token = delivery.token();
        let transfer = self.window.begin(handle, token.map(LockToken::to_tag));
        let (mut head, body) = (std::mem::take(&mut self.scratch), delivery.message.body());
        delivery.write_head(&mut head);
        let bytes = head.len() + body.len();
        let written = self.window.write_message(&transfer, [&head, body], peer, room);
        if written < bytes {
            let stored_body = delivery.stored_body;
            let rest = Outgoing::message(head, entities.excerpt(stored_body), unsent);
            self.window.postpone(transfer, rest, written, peer);
        } else {
            peer.wire.hold(unsent);
            if head.capacity() <= KEPT_SCRATCH_BYTES {
                head.clear();
                self.scratch = head;
            }
        }
        if let Some(token) = token {
            self.unsettled.insert(transfer.delivery_id, Unsettled { handle, entity, token });
        }
        link.credit -= 1;
        link.delivery_count = link.delivery_count.wrapping_add(1);
        link.enlist(entities);
        Some(bytes)
    }

    /// Forgets deliveries that the client will never settle here, once there are many: their
    /// locks have lapsed, or it settled them through the management node.
    pub(super) fn forget_lapsed(&mut self, entities: &mut Entities) {
        if self.unsettled.len() >= MAX_UNSETTLED_WHEN_SHORT {
            self.unsettled.retain(|_, it| entities.queue(it.entity).is_locked(it.token));
        }
    }

    pub(super) fn handle_disposition(
        &mut self,
        disposition: Value,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Result<(), Refusal> {
        let [role, first, last, settled, state] = disposition.fields();
        let first =
            first.integer().ok_or(Refusal::Protocol("a disposition needs a delivery id"))?;
        let last = last.integer().unwrap_or(first);
        let (transaction, state) = split_state(state);
        let Some(outcome) = Outcome::read(state, settled.is_true()).filter(|_| role.is_true())
        else {
            return Ok(());
        };
        let channel = self.window.channel;
        let answer = |first, last, result: Result<(), Refusal>, wire: &mut Wire| {
            let range = Settled { channel, as_receiver: false, first, last };
            match (result, transaction) {
                _ if settled.is_true() => {}
                (Err(refusal), _) => wire.reject(range, &refusal),
                (Ok(()), Some(id)) => wire.settle_in(id, range, outcome.kind),
                (Ok(()), None) if outcome.kind == Descriptor::Accepted => wire.accept(range),
                // The Python SDK wants its own kind of outcome back, with no error in it.
                (Ok(()), None) => wire.settle(range, outcome.kind, &[]),
            }
        };

        // Delivery ids wrap around, and so may a range of them.
        let wrapped = (first > last).then_some(0..=last);
        for ids in
            std::iter::once(first..=if first > last { u32::MAX } else { last }).chain(wrapped)
        {
            let mut next = Some(*ids.start());
            for (id, Unsettled { entity, token, .. }) in
                self.unsettled.extract_if(ids.clone(), |_, _| true)
            {
                if let Some(unknown) = next.filter(|&next| next < id) {
                    answer(unknown, id - 1, Err(Refusal::LockLost), &mut peer.wire);
                }
                let result = peer.coordinator.find(transaction, entities.now).and_then(|within| {
                    entities.queue(entity).settle(
                        token,
                        outcome.settlement,
                        &outcome.changes,
                        within,
                    )
                });
                entities.count_request(entity, &result);
                answer(id, id, result, &mut peer.wire);
                next = id.checked_add(1);
            }
            if let Some(unknown) = next.filter(|next| next <= ids.end()) {
                answer(unknown, *ids.end(), Err(Refusal::LockLost), &mut peer.wire);
            }
        }
        Ok(())
    }
}

/// What a receiver wants done with a message.
struct Outcome<'a> {
    kind: Descriptor,
    settlement: Settlement,
    changes: Vec<Property<'a>>,
}

impl<'a> Outcome<'a> {
    fn read(state: Value<'a>, settled: bool) -> Option<Self> {
        let kind = state.descriptor().or(settled.then_some(Descriptor::Released))?;
        let (settlement, changes) = match kind {
            Descriptor::Accepted => (Settlement::Complete, Value::NULL),
            Descriptor::Released => (Settlement::Release, Value::NULL),
            Descriptor::Modified => {
                // The SDKs disagree on `delivery-failed`, so only this tells defer from abandon.
                let [_, undeliverable_here, changes] = state.fields();
                let defer = undeliverable_here.is_true();
                (if defer { Settlement::Defer } else { Settlement::Abandon }, changes)
            }
            Descriptor::Rejected => {
                let [error] = state.fields();
                let [_, _, info] = error.fields();
                (Settlement::DeadLetter, info)
            }
            _ => return None,
        };
        Some(Self { kind, settlement, changes: properties(changes).collect() })
    }
}

/// The properties that a map asks to set on a message.
pub(super) fn properties(map: Value<'_>) -> impl Iterator<Item = Property<'_>> {
    (map.entries().filter(move |(_, value)| map.is_map() && !value.is_null()))
        .filter_map(|(name, value)| Some((name.text()?, value.raw())))
}
