//! Deliveries to the client, and its settlement of them.

use super::Peer;
use super::channel::Channel;
use super::link::{Link, Role};
use super::wire::Settled;
use crate::Metric;
use crate::amqp::{Descriptor, Item, Property, Value};
use crate::entities::{Desk, Entities};
use crate::metrics::Tally;
use crate::queue::{Delivery, LockToken, Settlement};
use crate::refusal::Refusal;
use crate::store::QueueKey;

/// Locks take memory, so a channel may hold only so many, and far fewer when memory is short.
const MAX_UNSETTLED: usize = 50_000;
const MAX_UNSETTLED_WHEN_SHORT: usize = 1000;

#[derive(Clone, Copy)]
pub(super) struct Unsettled {
    pub(super) handle: u32,
    queue: QueueKey,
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
        if !self.can_deliver(handle, peer, entities.room) {
            return None;
        }
        let link = self.links.get_mut(&handle)?;
        let (Role::Consumer { lane, mode }, Some(node)) = (&link.role, &link.node) else {
            return None;
        };
        let (queue, lane) = (node.queue, *lane);

        let desk = entities.desk(queue);
        // For a moment the message is in memory twice: as read, and as written.
        desk.store.make_room(2 * desk.queue.next_bytes(lane) as usize);
        // A failed read needs no answer here: it fails the commit, and the process with it.
        let Ok(Some(delivery)) = desk.queue.take(lane, *mode, desk.now, desk.store) else {
            // If something is ready, the session has lapsed and the link is about to be detached.
            if !desk.queue.has_ready(lane) {
                link.enlist(entities);
            }
            return None;
        };
        let token = delivery.token();
        let bytes = write_delivery(&delivery, &mut self.window.scratch, desk.tally);
        let (location, part) = delivery.stored_body;
        let (tag, body) = (token.map(LockToken::to_tag), || entities.store.excerpt(location, part));
        let id = self.window.send_message(handle, tag, body, peer, entities.room);
        if let Some(token) = token {
            self.unsettled.insert(id, Unsettled { handle, queue, token });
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
            self.unsettled.retain(|_, unsettled| {
                let desk = entities.desk(unsettled.queue);
                desk.queue.is_locked(unsettled.token, desk.now)
            });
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
        let Some(outcome) = Outcome::read(state, settled.is_true()).filter(|_| role.is_true())
        else {
            return Ok(());
        };
        let channel = self.window.channel;
        let mut answer = |first, last, result: Result<(), Refusal>| {
            let range = Settled { channel, as_receiver: false, first, last };
            match result {
                _ if settled.is_true() => {}
                Ok(()) if outcome.kind == Descriptor::Accepted => peer.wire.accept(range),
                // The Python SDK wants its own kind of outcome back, with no error in it.
                Ok(()) => peer.wire.settle(range, outcome.kind, &[]),
                Err(refusal) => {
                    peer.wire.settle(range, Descriptor::Rejected, &[Item::Raw(&refusal.encode())])
                }
            }
        };

        // Delivery ids wrap around, and so may a range of them.
        let wrapped = (first > last).then_some(0..=last);
        for ids in
            std::iter::once(first..=if first > last { u32::MAX } else { last }).chain(wrapped)
        {
            let mut next = Some(*ids.start());
            for (id, Unsettled { queue, token, .. }) in
                self.unsettled.extract_if(ids.clone(), |_, _| true)
            {
                if let Some(unknown) = next.filter(|&next| next < id) {
                    answer(unknown, id - 1, Err(Refusal::LockLost));
                }
                let mut desk = entities.desk(queue);
                let result = match outcome.settlement {
                    Some(settlement) => settle(token, settlement, &outcome.changes, &mut desk),
                    None => Err(Refusal::Unsupported("transactions".into())),
                };
                answer(id, id, desk.count(result));
                next = id.checked_add(1);
            }
            if let Some(unknown) = next.filter(|next| next <= ids.end()) {
                answer(unknown, *ids.end(), Err(Refusal::LockLost));
            }
        }
        Ok(())
    }
}

/// What a receiver wants done with a message.
struct Outcome<'a> {
    kind: Descriptor,
    /// `None` inside a transaction.
    settlement: Option<Settlement>,
    changes: Vec<Property<'a>>,
}

impl<'a> Outcome<'a> {
    fn read(state: Value<'a>, settled: bool) -> Option<Self> {
        let kind = state.descriptor().or(settled.then_some(Descriptor::Released))?;
        let (settlement, changes) = match kind {
            Descriptor::Accepted => (Some(Settlement::Complete), Value::NULL),
            Descriptor::Released => (Some(Settlement::Release), Value::NULL),
            Descriptor::Modified => {
                // The SDKs disagree on `delivery-failed`, so only this tells defer from abandon.
                let [_, undeliverable_here, changes] = state.fields();
                let defer = undeliverable_here.is_true();
                (Some(if defer { Settlement::Defer } else { Settlement::Abandon }), changes)
            }
            Descriptor::Rejected => {
                let [error] = state.fields();
                let [_, _, info] = error.fields();
                (Some(Settlement::DeadLetter), info)
            }
            Descriptor::TransactionalState => (None, Value::NULL),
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

/// Settles a message and counts it.
pub(super) fn settle(
    token: LockToken,
    settlement: Settlement,
    changes: &[Property],
    desk: &mut Desk,
) -> Result<(), Refusal> {
    desk.queue.settle(token, settlement, changes, desk.now, desk.store)?;
    match settlement {
        Settlement::Complete => desk.tally[Metric::CompleteMessage] += 1.0,
        Settlement::Abandon => desk.tally[Metric::AbandonMessage] += 1.0,
        _ => {}
    }
    Ok(())
}

/// Writes a message for its receiver and counts it. Returns its size.
pub(super) fn write_delivery(delivery: &Delivery, out: &mut Vec<u8>, tally: &mut Tally) -> usize {
    delivery.write(out);
    tally[Metric::OutgoingMessages] += 1.0;
    tally[Metric::OutgoingBytes] += delivery.message.encoded.len() as f64;
    out.len()
}
