//! How messages leave a queue: taking and peeking.

use std::ops::Range;

use super::record::{Envelope, Phase};
use super::{Entry, Lane, LockToken, Queue, Settlement};
use crate::amqp::{Message, Property, Stamp};
use crate::ids::ConnectionId;
use crate::refusal::Refusal;
use crate::store::{Holder, Location, Pin, Store};
use crate::time::{Millis, NEVER};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Locks the message for this connection, until it is settled.
    PeekLock(ConnectionId),
    ReceiveAndDelete,
}

/// A message that was deleted for a receiver, and can still be [put back](Queue::put_back).
pub(crate) struct Removed {
    pub(crate) holder: Holder,
    location: Location,
    _pin: Pin,
}

/// A message on its way to a receiver.
pub(crate) struct Delivery<'s> {
    pub(crate) message: Message<'s>,
    pub(crate) stamp: Stamp,
    /// Its record, and where in the payload its body is.
    pub(crate) stored_body: (Location, Range<usize>),
    /// How many times it has been forwarded.
    pub(crate) hops: u8,
    /// The properties that say why it is a dead letter.
    pub(crate) explanation: &'static [Property<'static>],
    pub(crate) removed: Option<Removed>,
}

impl Delivery<'_> {
    pub(crate) fn token(&self) -> Option<LockToken> {
        self.stamp.lock.map(|(uuid, _)| LockToken::from_uuid(uuid))
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        self.message.write_stamped(&self.stamp, self.explanation, out);
    }

    /// Writes all that comes before the body.
    pub(crate) fn write_head(&self, out: &mut Vec<u8>) {
        self.message.head().write_stamped(&self.stamp, self.explanation, out);
    }
}

impl Queue {
    /// Takes the oldest message that is ready in a lane.
    pub(crate) fn take<'s>(
        &mut self,
        lane: Lane,
        mode: Mode,
        now: Millis,
        store: &'s mut Store,
    ) -> Result<Option<Delivery<'s>>, Refusal> {
        self.touch(now);
        if self.session_has_lapsed(lane, now) {
            return Ok(None);
        }
        let next = self.next_ready(lane, now, store);
        next.map(|sequence| self.hand_out(sequence, mode, now, store)).transpose()
    }

    /// The oldest message that is ready in a lane, once those before it have been expired.
    pub(crate) fn next_ready(&mut self, lane: Lane, now: Millis, store: &mut Store) -> Option<u64> {
        loop {
            let sequence = self.lanes.front(lane)?;
            if self.keeps_expired || !self.entry(sequence).has_expired(now) {
                return Some(sequence);
            }
            self.expire(sequence, store);
        }
    }

    /// Reads a message that is in the queue, and leaves it as it is.
    pub(crate) fn show<'s>(
        &mut self,
        sequence: u64,
        store: &'s mut Store,
    ) -> Result<Delivery<'s>, Refusal> {
        let entry = *self.entry(sequence);
        self.delivery(sequence, &entry, store)
    }

    /// The size of a deferred message, if it can be [handed out](Self::hand_out) from this lane.
    pub(crate) fn find_deferred(
        &mut self,
        lane: Lane,
        sequence: u64,
        now: Millis,
        store: &mut Store,
    ) -> Result<u64, Refusal> {
        if self.locks.get(sequence).is_some_and(|lock| lock.until <= now) {
            self.unlock(sequence, Settlement::Abandon, now, store);
        }
        let entry = *(self.messages.get(sequence))
            .filter(|entry| entry.lane == lane && entry.state.phase == Phase::Deferred)
            .filter(|_| !self.locks.contains(sequence))
            .ok_or(Refusal::MessageNotFound(sequence))?;
        if entry.has_expired(now) {
            self.expire(sequence, store);
            return Err(Refusal::MessageNotFound(sequence));
        }
        Ok(entry.location.bytes())
    }

    /// Locks or deletes a message that is in the queue and not locked.
    pub(crate) fn hand_out<'s>(
        &mut self,
        sequence: u64,
        mode: Mode,
        now: Millis,
        store: &'s mut Store,
    ) -> Result<Delivery<'s>, Refusal> {
        let entry = *self.entry(sequence);
        let Mode::PeekLock(holder) = mode else {
            let (holder, location) = (self.holder(sequence, &entry), entry.location);
            let removed = Removed { holder, location, _pin: store.pin(location) };
            self.discard(sequence, store);
            return Ok(Delivery {
                removed: Some(removed),
                ..self.delivery(sequence, &entry, store)?
            });
        };
        let (token, until) = self.lock(sequence, holder, now);
        let mut delivery = self.delivery(sequence, &entry, store)?;
        delivery.stamp.lock = Some((token.to_uuid(), until));
        Ok(delivery)
    }

    /// Gives a message that never left for its receiver its old place.
    pub(crate) fn put_back(&mut self, removed: &Removed, store: &mut Store) {
        let Removed { holder, location, .. } = *removed;
        // The entity may have been deleted and made again with the same id.
        if holder.sequence > self.last_sequence || self.messages.get(holder.sequence).is_some() {
            return;
        }
        if let Ok(Ok((envelope, _))) = store.read(location).map(Envelope::decode) {
            self.admit(holder, &envelope, location);
            store.revive(location, self.key, holder.mark);
        }
    }

    /// The first message from a sequence number on, whatever its state. The main lane shows those
    /// of every session too.
    pub(crate) fn peek<'s>(
        &self,
        lane: Lane,
        from: u64,
        now: Millis,
        store: &'s mut Store,
    ) -> Result<Option<Delivery<'s>>, Refusal> {
        let in_lane =
            |entry: &Entry| entry.lane == lane || (lane == Lane::MAIN && entry.lane.is_session());
        let awaits_sweep = |sequence: &u64, entry: &Entry| {
            entry.has_expired(now)
                && entry.state.phase == Phase::Active
                && !self.locks.contains(*sequence)
        };
        (self.messages.from(from))
            .find(|(sequence, entry)| in_lane(entry) && !awaits_sweep(sequence, entry))
            .map(|(sequence, entry)| self.delivery(*sequence, entry, store))
            .transpose()
    }

    fn delivery<'s>(
        &self,
        sequence: u64,
        entry: &Entry,
        store: &'s mut Store,
    ) -> Result<Delivery<'s>, Refusal> {
        let payload = store.read(entry.location)?;
        let (envelope, message) = Envelope::decode(payload)?;
        let (message_at, message) = (payload.len() - message.len(), Message::skim(message)?);
        let body = message.body_range();
        let first_sequence = envelope.scheduled_as.unwrap_or(sequence);
        let stamp = Stamp {
            sequence,
            default_id: u128::from(self.key.0) << 64 | u128::from(first_sequence),
            enqueued_at: envelope.enqueued_at,
            expires_at: Some(entry.expires_at).filter(|&time| time < NEVER),
            delivery_count: entry.state.delivery_count.into(),
            state: entry.state.phase as i32,
            lock: None,
        };
        Ok(Delivery {
            message,
            stamp,
            stored_body: (entry.location, message_at + body.start..message_at + body.end),
            hops: envelope.hops,
            explanation: entry.state.explanation(),
            removed: None,
        })
    }
}
