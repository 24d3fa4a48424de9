//! Sessions: who holds each one, and the state that it carries.

use super::lanes::SessionLock;
use super::record::Details;
use super::send::is_too_long;
use super::{Lane, Queue, Settlement};
use crate::ids::{ConnectionId, LinkId};
use crate::refusal::Refusal;
use crate::store::{Holder, Location, Space, Store};
use crate::time::Millis;

impl Queue {
    /// Locks a session, whether or not it has messages. Gives its lane and the lock's end.
    pub(crate) fn accept_session(
        &mut self,
        session: &str,
        holder: LinkId,
        now: Millis,
    ) -> Result<(Lane, Millis), Refusal> {
        if is_too_long(session) {
            return Err(Refusal::Argument("a session id is 128 characters at most"));
        }
        let lane = self.lanes.open(session);
        if self.lanes.locks.contains_key(&lane) {
            return Err(Refusal::SessionLocked);
        }
        let until = self.lock_end(now);
        self.lanes.locks.insert(lane, SessionLock { holder, until });
        self.lanes.review(lane);
        self.touch(now);
        Ok((lane, until))
    }

    /// The unlocked session whose message has waited longest.
    pub(crate) fn next_free_session(&self) -> Option<String> {
        Some(self.lanes[self.lanes.next_free_session()?].name.as_deref()?.to_owned())
    }

    /// Unlocks a session if `holder` still has it, and gives back its messages unread.
    pub(crate) fn release_session(
        &mut self,
        lane: Lane,
        holder: LinkId,
        now: Millis,
        store: &mut Store,
    ) {
        if self.lanes.locks.get(&lane).is_some_and(|lock| lock.holder == holder) {
            self.unlock_session(lane, Settlement::Release, now, store);
        }
    }

    pub(crate) fn find_session(&self, session: &str) -> Option<Lane> {
        self.lanes.find(session)
    }

    /// The lane of a session that this connection has locked.
    pub(crate) fn held_session(
        &self,
        session: &str,
        connection: ConnectionId,
        now: Millis,
    ) -> Result<Lane, Refusal> {
        let is_held = |lock: &SessionLock| lock.holder.connection == connection && now < lock.until;
        (self.lanes.find(session).filter(|lane| self.lanes.locks.get(lane).is_some_and(is_held)))
            .ok_or(Refusal::SessionLockLost)
    }

    /// Extends the lock of a [held](Self::held_session) session, and gives its new end.
    pub(crate) fn renew_session(&mut self, lane: Lane, now: Millis) -> Millis {
        let until = self.lock_end(now);
        self.lanes.locks.entry(lane).and_modify(|lock| lock.until = until);
        until
    }

    pub(crate) fn session_state<'s>(
        &self,
        lane: Lane,
        store: &'s mut Store,
    ) -> Result<Option<&'s [u8]>, Refusal> {
        let Some(location) = self.lanes[lane].state else { return Ok(None) };
        Ok(Some(Details::decode(store.read(location)?)?.1))
    }

    /// Whether a session's state may be set to this many bytes. Gives the space that it takes.
    pub(crate) fn check_session_state(&self, lane: Lane, bytes: usize) -> Result<Space, Refusal> {
        let line = &self.lanes[lane];
        if bytes as u64 > self.config.max_message_bytes {
            return Err(Refusal::TooLarge(self.config.max_message_bytes));
        }
        // State that only replaces state is let through, so that a full queue can be worked off.
        let growth = (bytes as u64).saturating_sub(line.state.map_or(0, Location::bytes));
        if growth > 0 && self.bytes + growth > self.config.max_size_bytes {
            return Err(Refusal::QueueFull(self.config.max_size_bytes));
        }
        Ok(Space::record(1, self.state_details(lane, 0).len() + bytes))
    }

    /// Sets or clears the state of a [held](Self::held_session) session.
    pub(crate) fn set_session_state(
        &mut self,
        lane: Lane,
        state: Option<&[u8]>,
        now: Millis,
        store: &mut Store,
    ) -> Result<(), Refusal> {
        let details = self.state_details(lane, now);
        let append = |state| store.append(&[Holder::plain(self.key)], [&details, state]);
        let location = state.map(append).transpose()?;
        if let Some(old) = self.swap_state(lane, location) {
            store.free(old);
        }
        self.lanes[lane].state_set_at = now;
        Ok(())
    }

    fn state_details(&self, lane: Lane, now: Millis) -> Vec<u8> {
        Details::SessionState(self.lanes[lane].name.as_deref().unwrap_or_default(), now).encode()
    }

    /// The ids of the sessions that have messages or state, or else state set after a time.
    pub(crate) fn sessions(&self, set_after: Option<Millis>) -> Vec<&str> {
        let listed = self.lanes.lines().filter(|line| match set_after {
            None => line.messages > 0 || line.state.is_some(),
            Some(time) => line.state.is_some() && line.state_set_at > time,
        });
        let mut ids: Vec<_> = listed.filter_map(|line| line.name.as_deref()).collect();
        ids.sort_unstable();
        ids
    }

    pub(super) fn swap_state(&mut self, lane: Lane, new: Option<Location>) -> Option<Location> {
        let old = std::mem::replace(&mut self.lanes[lane].state, new);
        self.bytes = self.bytes + new.map_or(0, Location::bytes) - old.map_or(0, Location::bytes);
        old
    }

    pub(super) fn session_has_lapsed(&self, lane: Lane, now: Millis) -> bool {
        lane.is_session() && self.lanes.locks.get(&lane).is_none_or(|lock| lock.until <= now)
    }

    pub(super) fn expire_sessions(&mut self, now: Millis, store: &mut Store) -> Vec<LinkId> {
        let lapsed = self.lanes.locks.iter().filter(|(_, lock)| lock.until <= now);
        let (lanes, holders): (Vec<_>, _) = lapsed.map(|(lane, lock)| (*lane, lock.holder)).unzip();
        for lane in lanes {
            self.unlock_session(lane, Settlement::Abandon, now, store);
        }
        holders
    }

    fn unlock_session(
        &mut self,
        lane: Lane,
        settlement: Settlement,
        now: Millis,
        store: &mut Store,
    ) {
        // The lock keeps the lane alive while its last messages may be leaving.
        self.unlock_where(|lock| lock.lane == lane, settlement, now, store);
        self.lanes.locks.remove(&lane);
        self.lanes.review(lane);
    }
}
