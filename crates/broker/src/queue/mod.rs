//! The messages of one queue, subscription or topic, on a clock that is passed in.
//!
//! Memory holds a small entry for each message, and the [`Store`] holds the message. Locks are not
//! stored, because they go with their connections. What a method returns may be told to a client
//! only after the store's next commit.

mod duplicates;
mod lanes;
mod receive;
mod record;
mod send;
mod sequence_map;
mod sessions;
mod settle;

use std::collections::BTreeSet;

use foldhash::HashMap;

pub(crate) use duplicates::{Fingerprint, fingerprint};
pub(crate) use lanes::Lane;
pub(crate) use receive::{Delivery, Mode, Removed};
pub(crate) use record::{Cause, DESCRIPTION, Details, Envelope, Phase, REASON, State};
pub(crate) use send::{check_limits, is_too_long};
pub(crate) use settle::{LockToken, Settlement, Settling};

use crate::QueueConfig;
use crate::ids::LinkId;
use crate::store::{EntityKey, Holder, Location, Mark, Record, Store};
use crate::time::{Millis, NEVER};
use duplicates::History;
use lanes::Lanes;
use sequence_map::SequenceMap;
use settle::Lock;

/// A sweep for expired messages visits them all, so sweeps are spaced by the depth of the queue.
const SWEPT_MESSAGES_PER_MILLISECOND: usize = 100;
const MAX_EXPIRED_PER_SWEEP: usize = 50_000;

pub(crate) struct Queue {
    key: EntityKey,
    config: QueueConfig,
    messages: SequenceMap<Entry>,
    lanes: Lanes,
    locks: SequenceMap<Lock>,
    /// Locks whose connections have ended, on messages that nobody has locked since.
    orphans: HashMap<u64, Lock>,
    scheduled: BTreeSet<(Millis, u64)>,
    history: History,
    last_sequence: u64,
    bytes: u64,
    /// Nothing expires before the first of these, and no sweep is due before the second.
    next_expiry: Millis,
    next_sweep: Millis,
    /// A topic's does, since it is for each subscription to say what becomes of them.
    pub(crate) keeps_expired: bool,
    /// No lock on a message or a session ends before this.
    next_lock_end: Millis,
    last_used: Millis,
    /// Whether `last_used` is more than the time of a start or of a change.
    was_touched: bool,
    random: fastrand::Rng,
}

#[derive(Clone, Copy)]
struct Entry {
    location: Location,
    expires_at: Millis,
    lane: Lane,
    state: State,
}

impl Entry {
    fn has_expired(&self, now: Millis) -> bool {
        self.state.dead.is_none() && self.expires_at <= now
    }

    fn mark(&self) -> Mark {
        self.state.to_mark(self.lane.is_session())
    }
}

/// How much a queue holds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Depth {
    pub(crate) bytes: u64,
    /// Locked and deferred messages are among these.
    pub(crate) active: u64,
    pub(crate) scheduled: u64,
    pub(crate) dead_letters: u64,
    pub(crate) transfer_dead_letters: u64,
}

impl Queue {
    /// An empty queue, which is to [recover](Self::recover) its records and then be
    /// [configured](Self::configure).
    pub(crate) fn new(key: EntityKey) -> Self {
        Self {
            key,
            config: QueueConfig::new(""),
            messages: SequenceMap::default(),
            lanes: Lanes::default(),
            locks: SequenceMap::default(),
            orphans: HashMap::default(),
            scheduled: BTreeSet::new(),
            history: History::default(),
            last_sequence: 0,
            bytes: 0,
            next_expiry: NEVER,
            next_sweep: 0,
            keeps_expired: false,
            next_lock_end: NEVER,
            last_used: 0,
            was_touched: false,
            random: fastrand::Rng::new(),
        }
    }

    pub(crate) fn config(&self) -> &QueueConfig {
        &self.config
    }

    pub(crate) fn configure(&mut self, config: &QueueConfig, now: Millis, store: &Store) {
        if self.config != *config {
            self.config = config.clone();
            self.last_used = now;
        }
        self.last_sequence = self.last_sequence.max(store.last_sequence(self.key));
    }

    /// Takes back a record from before a restart. Of two copies, the later one stands.
    pub(crate) fn recover(&mut self, record: Record, now: Millis, store: &mut Store) {
        let Record { holder, location, payload } = record;
        match Details::decode(payload) {
            Ok((Details::Message(envelope), _)) => {
                for earlier in std::iter::once(holder.sequence).chain(envelope.scheduled_as) {
                    self.discard(earlier, store);
                }
                self.admit(holder, &envelope, location);
            }
            Ok((Details::SessionState(session, time), _)) => {
                let lane = self.lanes.open(session);
                self.lanes[lane].state_set_at = time;
                if let Some(earlier) = self.swap_state(lane, Some(location)) {
                    store.free(earlier);
                }
            }
            Ok((Details::Fingerprints(until), ids)) => {
                self.history.recover(until, ids, location, now);
            }
            Err(_) => store.free(location),
        }
    }

    /// Follows a record that the store has moved.
    pub(crate) fn relocate(&mut self, record: Record, new: Location) {
        match Details::decode(record.payload) {
            Ok((Details::Message(_), _)) => self.entry(record.holder.sequence).location = new,
            Ok((Details::SessionState(session, _), _)) => {
                let lane = self.lanes.open(session);
                self.swap_state(lane, Some(new));
            }
            Ok((Details::Fingerprints(until), _)) => {
                self.history.relocate(until, record.location, new);
            }
            Err(_) => unreachable!("an unreadable record is freed when it is recovered"),
        }
    }

    /// Frees everything that the queue has stored.
    pub(crate) fn delete(self, store: &mut Store) {
        (self.messages.from(0).map(|(_, entry)| entry.location))
            .chain(self.lanes.lines().filter_map(|line| line.state))
            .chain(self.history.locations())
            .for_each(|location| store.free(location));
    }

    /// Does what the passing of time calls for. Returns the links that have lost their sessions.
    pub(crate) fn advance(&mut self, now: Millis, store: &mut Store) -> Vec<LinkId> {
        let mut lost = Vec::new();
        if self.next_lock_end <= now {
            lost = self.expire_sessions(now, store);
            self.expire_locks(now, store);
        }
        self.activate_scheduled(now, store);
        self.sweep(now, store);
        self.history.forget_until(now, store);
        lost
    }

    /// There is no need to [advance](Self::advance) before this.
    pub(crate) fn next_deadline(&self) -> Millis {
        let activation = self.scheduled.first().map_or(NEVER, |&(due, _)| due);
        let sweep = self.next_expiry.max(self.next_sweep);
        activation.min(sweep).min(self.next_lock_end).min(self.history.next_deadline())
    }

    /// The lanes that have had something to take since the last call, and had nothing before.
    pub(crate) fn poll_woken(&mut self) -> impl Iterator<Item = Lane> {
        self.lanes.woken.drain(..)
    }

    pub(crate) fn has_ready(&self, lane: Lane) -> bool {
        self.lanes.front(lane).is_some()
    }

    /// The size of the message that is next in a lane.
    pub(crate) fn next_bytes(&self, lane: Lane) -> u64 {
        let next = self.lanes.front(lane).and_then(|sequence| self.messages.get(sequence));
        next.map_or(0, |entry| entry.location.bytes())
    }

    /// Counts as use of the queue, which puts off its deletion for being idle.
    pub(crate) fn touch(&mut self, now: Millis) {
        (self.last_used, self.was_touched) = (now, true);
    }

    /// Whether it has never held a message, and has not been used since the namespace started.
    pub(crate) fn is_unused(&self) -> bool {
        self.last_sequence == 0 && !self.was_touched
    }

    pub(crate) fn last_used(&self) -> Millis {
        self.last_used
    }

    pub(crate) fn depth(&self) -> Depth {
        let [dead_letters, transfer_dead_letters] =
            [Lane::DEAD_LETTERS, Lane::TRANSFER_DEAD_LETTERS]
                .map(|lane| u64::from(self.lanes[lane].messages));
        let scheduled = self.scheduled.len() as u64;
        let active = self.messages.len() as u64 - scheduled - dead_letters - transfer_dead_letters;
        Depth { bytes: self.bytes, active, scheduled, dead_letters, transfer_dead_letters }
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    fn holder(&self, sequence: u64, entry: &Entry) -> Holder {
        Holder { entity: self.key, sequence, expires_at: entry.expires_at, mark: entry.mark() }
    }

    /// Stores a message's state as it now is.
    fn save_state(&mut self, sequence: u64, store: &mut Store) {
        let entry = *self.entry(sequence);
        store.set_mark(entry.location, self.key, entry.mark());
    }

    fn entry(&mut self, sequence: u64) -> &mut Entry {
        self.messages.get_mut(sequence).expect("the message is in the queue")
    }

    /// Takes in a message that is in the store.
    pub(crate) fn admit(&mut self, holder: Holder, envelope: &Envelope, location: Location) {
        let Holder { sequence, expires_at, mark, .. } = holder;
        let state = State::from_mark(mark);
        let lane = match (state.dead, envelope.session) {
            (Some(cause), _) => cause.lane(),
            (None, Some(session)) if State::is_in_session(mark) => self.lanes.open(session),
            (None, _) => Lane::MAIN,
        };
        let entry = Entry { location, expires_at, lane, state };
        self.messages.insert(sequence, entry);
        self.lanes[lane].messages += 1;
        self.bytes += location.bytes();
        match state.phase {
            Phase::Active => self.make_ready(sequence, &entry),
            Phase::Scheduled => drop(self.scheduled.insert((envelope.enqueued_at, sequence))),
            Phase::Deferred => {}
        }
    }

    fn make_ready(&mut self, sequence: u64, entry: &Entry) {
        self.lanes.push(entry.lane, sequence);
        if entry.state.dead.is_none() {
            self.next_expiry = self.next_expiry.min(entry.expires_at);
        }
    }

    /// Forgets a message that is not locked, and leaves its record to the caller.
    fn remove(&mut self, sequence: u64) -> Option<Entry> {
        let entry = self.messages.remove(sequence)?;
        self.leave(entry.lane, sequence);
        self.bytes -= entry.location.bytes();
        Some(entry)
    }

    /// Forgets a message that is not locked, and frees its record.
    pub(crate) fn discard(&mut self, sequence: u64, store: &mut Store) {
        let Some(entry) = self.remove(sequence) else { return };
        store.free(entry.location);
        if entry.state.phase == Phase::Scheduled
            && let Ok(Ok((envelope, _))) = store.read(entry.location).map(Envelope::decode)
        {
            self.scheduled.remove(&(envelope.enqueued_at, sequence));
        }
    }

    fn leave(&mut self, lane: Lane, sequence: u64) {
        self.lanes.pull(lane, sequence);
        self.lanes[lane].messages -= 1;
        self.lanes.review(lane);
    }

    /// Moves a message that is not locked to where dead letters of this cause are kept.
    pub(crate) fn dead_letter(&mut self, sequence: u64, cause: Cause, store: &mut Store) {
        let entry = self.entry(sequence);
        entry.state = State { phase: Phase::Active, dead: Some(cause), ..entry.state };
        let lane = std::mem::replace(&mut entry.lane, cause.lane());
        self.save_state(sequence, store);
        self.leave(lane, sequence);
        self.lanes[cause.lane()].messages += 1;
        self.lanes.push(cause.lane(), sequence);
    }

    fn expire(&mut self, sequence: u64, store: &mut Store) {
        if self.config.dead_letter_on_expiry {
            self.dead_letter(sequence, Cause::Expiry, store);
        } else {
            self.discard(sequence, store);
        }
    }

    /// Expires the messages that no receiver has come across. Azure leaves deferred ones alone.
    fn sweep(&mut self, now: Millis, store: &mut Store) {
        if now < self.next_expiry.max(self.next_sweep) {
            return;
        }
        self.next_expiry = NEVER;
        if self.keeps_expired {
            return;
        }
        let mut expired = Vec::new();
        for (sequence, entry) in self.messages.from(0) {
            if entry.state.phase != Phase::Active || entry.state.dead.is_some() {
                continue;
            }
            if entry.expires_at > now || expired.len() == MAX_EXPIRED_PER_SWEEP {
                self.next_expiry = self.next_expiry.min(entry.expires_at);
            } else if !self.locks.contains(*sequence) {
                expired.push(*sequence);
            }
        }
        let spared = self.messages.len() - expired.len();
        let pause =
            if self.next_expiry <= now { 0 } else { spared / SWEPT_MESSAGES_PER_MILLISECOND };
        self.next_sweep = now + pause as Millis;
        for sequence in expired {
            self.expire(sequence, store);
        }
    }
}
