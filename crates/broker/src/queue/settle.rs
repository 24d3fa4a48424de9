//! Locks on messages, and the ways in which they end.

use super::record::{Cause, Details, Envelope, Phase};
use super::send::MAX_HEAD_BYTES;
use super::{Lane, Queue};
use crate::amqp::{Message, Property};
use crate::ids::ConnectionId;
use crate::refusal::Refusal;
use crate::store::{Space, Store};
use crate::time::{Millis, NEVER, millis};

/// A settlement may set a message's mark, and then find that it has expired.
const MAX_CHANGES: usize = 2;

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
pub(crate) struct Lock {
    nonce: u64,
    /// In a session it is never, because the session's lock counts instead.
    pub(super) until: Millis,
    holder: ConnectionId,
    pub(super) lane: Lane,
    /// Whether its delivery has been counted as failed already, when its connection was lost.
    is_counted: bool,
}

/// A settlement that has been worked out. It can be carried out for as long as its lock holds.
pub(crate) struct Settling {
    pub(crate) token: LockToken,
    pub(crate) settlement: Settlement,
    /// The record's new payload, if some of the message's properties change.
    rewritten: Option<Vec<u8>>,
}

impl Settling {
    pub(crate) fn held_bytes(&self) -> usize {
        self.rewritten.as_ref().map_or(0, Vec::len)
    }

    pub(crate) fn space(&self) -> Space {
        let mut space = Space::changes(MAX_CHANGES);
        if let Some(payload) = &self.rewritten {
            space += Space::record(1, payload.len());
        }
        space
    }
}

impl Queue {
    /// Locks a message that is not locked. Gives the token, and the end that its receiver is told.
    pub(super) fn lock(
        &mut self,
        sequence: u64,
        holder: ConnectionId,
        now: Millis,
    ) -> (LockToken, Millis) {
        let lane = self.entry(sequence).lane;
        let session_lock = self.lanes.locks.get(&lane).map(|lock| lock.until);
        let until = if session_lock.is_some() { NEVER } else { self.lock_end(now) };
        let nonce = self.random.u64(..);
        self.lanes.pull(lane, sequence);
        self.orphans.remove(&sequence);
        self.locks.insert(sequence, Lock { nonce, until, holder, lane, is_counted: false });
        (LockToken { sequence, nonce }, session_lock.unwrap_or(until))
    }

    /// Works out the end of a lock, with some application properties added or replaced.
    pub(crate) fn prepare_settling(
        &mut self,
        token: LockToken,
        settlement: Settlement,
        changes: &[Property],
        now: Millis,
        store: &mut Store,
    ) -> Result<Settling, Refusal> {
        let lock = self.check_lock(token, now)?;
        if settlement == Settlement::DeadLetter && lock.lane.holds_dead_letters() {
            return Err(Refusal::NotAllowed("a dead letter cannot be dead-lettered again"));
        }
        if changes.is_empty() || settlement == Settlement::Complete {
            return Ok(Settling { token, settlement, rewritten: None });
        }
        let (envelope, message) =
            Envelope::decode(store.read(self.entry(token.sequence).location)?)?;
        let mut payload = Details::Message(envelope).encode();
        let message_at = payload.len();
        Message::skim(message)?.write_changed(changes, &mut payload);
        // Twice the limit of a send, so that any message has room for a reason to dead-letter it.
        if Message::read(&payload[message_at..])?.head_bytes() > 2 * MAX_HEAD_BYTES {
            return Err(Refusal::Limit("the message's properties have grown too large"));
        }
        Ok(Settling { token, settlement, rewritten: Some(payload) })
    }

    /// Ends a lock that still [holds](Self::check_lock). Only a full disk can refuse it.
    pub(crate) fn settle(
        &mut self,
        settling: &Settling,
        now: Millis,
        store: &mut Store,
    ) -> Result<(), Refusal> {
        let sequence = settling.token.sequence;
        if let Some(payload) = &settling.rewritten {
            let old = *self.entry(sequence);
            let new = store.append(&[self.holder(sequence, &old)], [payload, &[]])?;
            store.free(old.location);
            self.entry(sequence).location = new;
            self.bytes = self.bytes - old.location.bytes() + new.bytes();
        }
        self.touch(now);
        self.unlock(sequence, settling.settlement, now, store);
        Ok(())
    }

    /// Extends a lock, and gives its new end.
    pub(crate) fn renew(&mut self, token: LockToken, now: Millis) -> Result<Millis, Refusal> {
        let lock = self.check_lock(token, now)?;
        if lock.lane.is_session() {
            return Err(Refusal::NotAllowed("in a session, renew the session's lock instead"));
        }
        let until = self.lock_end(now);
        self.locks.get_mut(token.sequence).expect("it holds").until = until;
        Ok(until)
    }

    pub(crate) fn has_locks(&self) -> bool {
        self.locks.len() > 0
    }

    /// Ends every lock that a connection holds.
    pub(crate) fn settle_all(
        &mut self,
        holder: ConnectionId,
        settlement: Settlement,
        now: Millis,
        store: &mut Store,
    ) {
        let held = self.locks.from(0).filter(|(_, lock)| lock.holder == holder);
        for &(sequence, lock) in held.filter(|(_, lock)| !lock.lane.is_session()) {
            let is_counted = lock.is_counted || settlement == Settlement::Abandon;
            self.orphans.insert(sequence, Lock { is_counted, ..lock });
        }
        self.unlock_where(|lock| lock.holder == holder, settlement, now, store);
    }

    /// Gives a client that has connected again its lock back, if the lock would still hold and the
    /// message still waits. On Azure it would never have ended, and the SDKs count on that.
    pub(crate) fn adopt_lock(&mut self, token: LockToken, holder: ConnectionId, now: Millis) {
        let LockToken { sequence, nonce } = token;
        if let Some(&lock) = self.orphans.get(&sequence)
            && lock.nonce == nonce
            && now < lock.until
            && self.messages.get(sequence).is_some_and(|entry| entry.lane == lock.lane)
        {
            self.orphans.remove(&sequence);
            self.lanes.pull(lock.lane, sequence);
            self.locks.insert(sequence, Lock { holder, ..lock });
        }
    }

    pub(super) fn expire_locks(&mut self, now: Millis, store: &mut Store) {
        self.unlock_where(|lock| lock.until <= now, Settlement::Abandon, now, store);
        self.orphans.retain(|_, lock| now < lock.until);
        self.orphans.shrink_to(self.orphans.len() * 4);
        let of_sessions = self.lanes.locks.values().map(|lock| lock.until);
        let of_messages = self.locks.from(0).map(|(_, lock)| lock).chain(self.orphans.values());
        self.next_lock_end =
            of_sessions.chain(of_messages.map(|lock| lock.until)).min().unwrap_or(NEVER);
    }

    pub(super) fn unlock_where(
        &mut self,
        condition: impl Fn(&Lock) -> bool,
        settlement: Settlement,
        now: Millis,
        store: &mut Store,
    ) {
        let matching = self.locks.from(0).filter(|(_, lock)| condition(lock));
        for sequence in matching.map(|(sequence, _)| *sequence).collect::<Vec<_>>() {
            self.unlock(sequence, settlement, now, store);
        }
    }

    /// The end of a lock that is being given now.
    pub(super) fn lock_end(&mut self, now: Millis) -> Millis {
        let until = (now + millis(self.config.lock_duration)).min(NEVER);
        self.next_lock_end = self.next_lock_end.min(until);
        until
    }

    pub(crate) fn check_lock(&self, token: LockToken, now: Millis) -> Result<Lock, Refusal> {
        match self.locks.get(token.sequence).filter(|lock| lock.nonce == token.nonce) {
            Some(lock) if self.session_has_lapsed(lock.lane, now) => Err(Refusal::SessionLockLost),
            Some(lock) if now < lock.until => Ok(*lock),
            _ => Err(Refusal::LockLost),
        }
    }

    pub(super) fn unlock(
        &mut self,
        sequence: u64,
        settlement: Settlement,
        now: Millis,
        store: &mut Store,
    ) {
        let is_counted = self.locks.remove(sequence).is_some_and(|lock| lock.is_counted);
        let limit = self.config.max_delivery_count;
        let entry = self.entry(sequence);
        let deliveries = entry.state.delivery_count.saturating_add(u16::from(!is_counted));
        match settlement {
            Settlement::Complete => return self.discard(sequence, store),
            Settlement::DeadLetter => return self.dead_letter(sequence, Cause::Receiver, store),
            Settlement::Release => {}
            // As on Azure, a dead letter keeps the count that it died with.
            Settlement::Abandon if entry.state.dead.is_some() => {}
            Settlement::Defer => {
                entry.state.phase = Phase::Deferred;
                entry.state.delivery_count = deliveries;
                self.save_state(sequence, store);
            }
            Settlement::Abandon => {
                entry.state.delivery_count = deliveries;
                if u32::from(deliveries) >= limit {
                    return self.dead_letter(sequence, Cause::DeliveryCount, store);
                }
                self.save_state(sequence, store);
            }
        }
        let entry = *self.entry(sequence);
        match entry.state.phase {
            Phase::Active if entry.has_expired(now) => self.expire(sequence, store),
            Phase::Active => self.make_ready(sequence, &entry),
            Phase::Deferred | Phase::Scheduled => {}
        }
    }
}
