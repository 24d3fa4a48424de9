//! How messages leave a queue: taking, locking, settling and peeking.

use std::ops::Range;

use super::record::{Cause, Details, Envelope, Phase};
use super::send::MAX_HEAD_BYTES;
use super::{Entry, Lane, Queue};
use crate::amqp::{Message, Property, Stamp};
use crate::ids::ConnectionId;
use crate::refusal::Refusal;
use crate::store::{Key, Location, Store};
use crate::time::{Millis, NEVER, millis};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Locks the message for this connection, until it is settled.
    PeekLock(ConnectionId),
    ReceiveAndDelete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Settlement {
    Complete,
    /// Gives the message back, and counts a failed delivery.
    Abandon,
    /// Gives the message back unread.
    Release,
    /// Sets the message aside. It counts as a delivery, as in the live tests of Microsoft's SDKs.
    Defer,
    DeadLetter,
}

/// A message's sequence number, and a random number that tells one lock on it from the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LockToken {
    sequence: u64,
    nonce: u64,
}

impl LockToken {
    pub(crate) fn from_uuid(uuid: [u8; 16]) -> Self {
        let bits = u128::from_be_bytes(uuid);
        Self { nonce: (bits >> 64) as u64, sequence: bits as u64 }
    }

    pub(crate) fn to_uuid(self) -> [u8; 16] {
        (u128::from(self.nonce) << 64 | u128::from(self.sequence)).to_be_bytes()
    }

    /// The delivery tag, which is the uuid in .NET's byte order.
    pub(crate) fn to_tag(self) -> [u8; 16] {
        let mut tag = self.to_uuid();
        for group in [0..4, 4..6, 6..8] {
            tag[group].reverse();
        }
        tag
    }
}

#[derive(Clone, Copy)]
pub(super) struct Lock {
    nonce: u64,
    /// In a session it is never, because the session's lock counts instead.
    until: Millis,
    holder: ConnectionId,
    pub(super) lane: Lane,
}

/// A message on its way to a receiver.
pub(crate) struct Delivery<'s> {
    pub(crate) message: Message<'s>,
    pub(crate) stamp: Stamp,
    /// Its record, and where in the payload its body is.
    pub(crate) stored_body: (Location, Range<usize>),
    explanation: &'static [Property<'static>],
}

impl Delivery<'_> {
    pub(crate) fn token(&self) -> Option<LockToken> {
        self.stamp.lock.map(|(uuid, _)| LockToken::from_uuid(uuid))
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        self.message.write_stamped(&self.stamp, self.explanation, out);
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
        while let Some(sequence) = self.lanes.front(lane) {
            if !self.entry(sequence).has_expired(now) {
                return self.hand_out(sequence, mode, now, store).map(Some);
            }
            self.expire(sequence, store);
        }
        Ok(None)
    }

    /// The size of a deferred message, if it can be [handed out](Self::hand_out) from this lane.
    pub(crate) fn find_deferred(
        &mut self,
        lane: Lane,
        sequence: u64,
        now: Millis,
        store: &mut Store,
    ) -> Result<u64, Refusal> {
        if self.locks.get(&sequence).is_some_and(|lock| lock.until <= now) {
            self.unlock(sequence, Settlement::Abandon, now, store);
        }
        let entry = *(self.messages.get(sequence))
            .filter(|entry| entry.lane == lane && entry.state.phase == Phase::Deferred)
            .filter(|_| !self.locks.contains_key(&sequence))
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
            self.discard(sequence, store);
            return delivery(self.key(sequence), &entry, None, store);
        };
        let session_lock = self.lanes.locks.get(&entry.lane).map(|lock| lock.until);
        let until = session_lock.map_or_else(|| self.lock_end(now), |_| NEVER);
        let nonce = self.random.u64(..);
        self.lanes.pull(entry.lane, sequence);
        self.locks.insert(sequence, Lock { nonce, until, holder, lane: entry.lane });
        let token = LockToken { sequence, nonce }.to_uuid();
        delivery(self.key(sequence), &entry, Some((token, session_lock.unwrap_or(until))), store)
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
        let awaits_sweep = |sequence, entry: &Entry| {
            entry.has_expired(now)
                && entry.state.phase == Phase::Active
                && !self.locks.contains_key(sequence)
        };
        (self.messages.from(from))
            .find(|(sequence, entry)| in_lane(entry) && !awaits_sweep(sequence, entry))
            .map(|(sequence, entry)| delivery(self.key(*sequence), entry, None, store))
            .transpose()
    }

    /// Ends a lock, after adding or replacing some of the message's application properties.
    pub(crate) fn settle(
        &mut self,
        token: LockToken,
        settlement: Settlement,
        changes: &[Property],
        now: Millis,
        store: &mut Store,
    ) -> Result<(), Refusal> {
        let lock = self.check_lock(token, now)?;
        if settlement == Settlement::DeadLetter && lock.lane == Lane::DEAD_LETTERS {
            return Err(Refusal::NotAllowed("a dead letter cannot be dead-lettered again"));
        }
        if !changes.is_empty() && settlement != Settlement::Complete {
            self.rewrite(token.sequence, changes, store)?;
        }
        self.touch(now);
        self.unlock(token.sequence, settlement, now, store);
        Ok(())
    }

    /// Extends a lock, and gives its new end.
    pub(crate) fn renew(&mut self, token: LockToken, now: Millis) -> Result<Millis, Refusal> {
        let lock = self.check_lock(token, now)?;
        if lock.lane.is_session() {
            return Err(Refusal::NotAllowed("in a session, renew the session's lock instead"));
        }
        let until = self.lock_end(now);
        self.locks.insert(token.sequence, Lock { until, ..lock });
        Ok(until)
    }

    pub(crate) fn is_locked(&self, token: LockToken, now: Millis) -> bool {
        self.check_lock(token, now).is_ok()
    }

    /// Ends every lock that a connection holds.
    pub(crate) fn settle_all(
        &mut self,
        holder: ConnectionId,
        settlement: Settlement,
        now: Millis,
        store: &mut Store,
    ) {
        self.unlock_where(|lock| lock.holder == holder, settlement, now, store);
    }

    pub(super) fn expire_locks(&mut self, now: Millis, store: &mut Store) {
        self.unlock_where(|lock| lock.until <= now, Settlement::Abandon, now, store);
        self.locks.shrink_to(self.locks.len() * 4);
    }

    pub(super) fn unlock_where(
        &mut self,
        condition: impl Fn(&Lock) -> bool,
        settlement: Settlement,
        now: Millis,
        store: &mut Store,
    ) {
        let matching = self.locks.iter().filter(|(_, lock)| condition(lock));
        for sequence in matching.map(|(sequence, _)| *sequence).collect::<Vec<_>>() {
            self.unlock(sequence, settlement, now, store);
        }
    }

    pub(super) fn lock_end(&self, now: Millis) -> Millis {
        (now + millis(self.config.lock_duration)).min(NEVER)
    }

    fn check_lock(&self, token: LockToken, now: Millis) -> Result<Lock, Refusal> {
        match self.locks.get(&token.sequence).filter(|lock| lock.nonce == token.nonce) {
            Some(lock) if self.session_has_lapsed(lock.lane, now) => Err(Refusal::SessionLockLost),
            Some(lock) if now < lock.until => Ok(*lock),
            _ => Err(Refusal::LockLost),
        }
    }

    fn unlock(&mut self, sequence: u64, settlement: Settlement, now: Millis, store: &mut Store) {
        self.locks.remove(&sequence);
        let limit = self.config.max_delivery_count;
        let entry = self.entry(sequence);
        match settlement {
            Settlement::Complete => return self.discard(sequence, store),
            Settlement::DeadLetter => return self.dead_letter(sequence, Cause::Receiver, store),
            Settlement::Release => {}
            Settlement::Defer => {
                entry.state.phase = Phase::Deferred;
                entry.state.delivery_count = entry.state.delivery_count.saturating_add(1);
                store.set_mark(entry.location, entry.state.to_mark());
            }
            Settlement::Abandon => {
                entry.state.delivery_count = entry.state.delivery_count.saturating_add(1);
                if entry.state.dead.is_none() && u32::from(entry.state.delivery_count) >= limit {
                    return self.dead_letter(sequence, Cause::DeliveryCount, store);
                }
                store.set_mark(entry.location, entry.state.to_mark());
            }
        }
        let entry = *entry;
        match entry.state.phase {
            Phase::Active if entry.has_expired(now) => self.expire(sequence, store),
            Phase::Active => self.make_ready(sequence, &entry),
            Phase::Deferred | Phase::Scheduled => {}
        }
    }

    fn rewrite(
        &mut self,
        sequence: u64,
        changes: &[Property],
        store: &mut Store,
    ) -> Result<(), Refusal> {
        let Entry { location: old, state, .. } = *self.entry(sequence);
        let (envelope, message) = Envelope::decode(store.read(old)?)?;
        let details = Details::Message(envelope).encode();
        let mut changed = Vec::new();
        Message::skim(message)?.write_changed(changes, &mut changed);
        // Twice the limit of a send, so that any message has room for a reason to dead-letter it.
        if Message::read(&changed)?.head_bytes() > 2 * MAX_HEAD_BYTES {
            return Err(Refusal::Limit("the message's properties have grown too large"));
        }
        let new = store.replace(old, self.key(sequence), state.to_mark(), [&details, &changed])?;
        self.entry(sequence).location = new;
        self.bytes = self.bytes - old.bytes() + new.bytes();
        Ok(())
    }
}

fn delivery<'s>(
    key: Key,
    entry: &Entry,
    lock: Option<([u8; 16], Millis)>,
    store: &'s mut Store,
) -> Result<Delivery<'s>, Refusal> {
    let payload = store.read(entry.location)?;
    let (envelope, message) = Envelope::decode(payload)?;
    let (message_at, message) = (payload.len() - message.len(), Message::skim(message)?);
    let body = message.body_range();
    let stored_body = (entry.location, message_at + body.start..message_at + body.end);
    let stamp = Stamp {
        sequence: key.sequence,
        default_id: Key { sequence: envelope.scheduled_as.unwrap_or(key.sequence), ..key }.into(),
        enqueued_at: envelope.enqueued_at,
        expires_at: Some(entry.expires_at).filter(|&time| time < NEVER),
        delivery_count: entry.state.delivery_count.into(),
        state: entry.state.phase as i32,
        lock,
    };
    Ok(Delivery { message, stamp, stored_body, explanation: entry.state.explanation() })
}
