//! The commands of a receiver, which concern one entity alone.

use std::cell::RefCell;
use std::io;
use std::ops::Range;
use std::rc::Rc;

use super::transaction::Operation;
use super::{Allowance, Entities, Overdraft, Transaction};
use crate::Metric;
use crate::amqp::Property;
use crate::ids::{ConnectionId, LinkId};
use crate::metrics::Tally;
use crate::queue::{Delivery, Lane, LockToken, Mode, Queue, Removed, Settlement, Settling};
use crate::refusal::Refusal;
use crate::store::{EntityKey, Excerpt, Location, Store};
use crate::time::Millis;

/// A reply is copied this many times on its way out.
const REPLY_COPIES: usize = 3;
/// A reply this small is given even when memory is short, so that a queue can be worked off.
const SMALL_REPLY_BYTES: usize = 64 << 10;

/// One entity, with all that it takes to work on it.
pub(crate) struct QueueHandle<'a> {
    key: EntityKey,
    queue: &'a mut Queue,
    store: &'a mut Store,
    tally: &'a mut Tally,
    allowance: &'a mut Allowance,
    returned: &'a Returned,
    now: Millis,
}

/// Messages that were deleted for receivers and never left.
pub(super) type Returned = Rc<RefCell<Vec<Removed>>>;

/// A message that has been deleted for a receiver, and is still in this process. Unless it is
/// [sent](Self::sent), it goes back to its place when this is dropped.
pub(crate) struct Unsent {
    removed: Option<Removed>,
    returned: Returned,
}

impl Unsent {
    pub(crate) fn sent(mut self) {
        self.removed = None;
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.returned.borrow_mut().extend(self.removed.take());
    }
}

impl Entities {
    /// An entity that has been [found](Self::find).
    pub(crate) fn queue(&mut self, key: EntityKey) -> QueueHandle<'_> {
        self.change(key);
        let Self { table, store, allowance, returned, now, .. } = self;
        let entity = table.get_mut(&key).expect("it has just changed");
        let (queue, tally) = (&mut entity.queue, &mut entity.tally);
        QueueHandle { key, queue, store, tally, allowance, returned, now: *now }
    }

    /// Keeps the body of a [`Delivery`] readable, whatever becomes of the message.
    pub(crate) fn excerpt(&self, (location, body): (Location, Range<usize>)) -> Excerpt {
        self.store.excerpt(location, body)
    }

    /// If the disk fails, the next commit fails too.
    pub(crate) fn read_excerpt(
        &mut self,
        excerpt: &Excerpt,
        from: usize,
        out: &mut [u8],
    ) -> io::Result<()> {
        self.store.read_excerpt(excerpt, from, out)
    }

    pub(super) fn put_back_returned(&mut self) {
        for removed in self.returned.take() {
            if self.table.contains_key(&removed.holder.entity) {
                let handle = self.queue(removed.holder.entity);
                handle.queue.put_back(&removed, handle.store);
            }
        }
    }
}

impl QueueHandle<'_> {
    /// Counts as use of the entity, which puts off its deletion for being idle.
    pub(crate) fn touch(&mut self) {
        self.queue.touch(self.now);
    }

    pub(crate) fn has_ready(&self, lane: Lane) -> bool {
        self.queue.has_ready(lane)
    }

    /// Takes the oldest message that is ready in a lane. A failed read gives none and needs no
    /// answer: it fails the commit, and the process with it.
    pub(crate) fn take(
        &mut self,
        lane: Lane,
        mode: Mode,
    ) -> Option<(Delivery<'_>, Option<Unsent>)> {
        // For a moment the message may be in memory twice: as read, and as written.
        self.store.make_room(2 * self.queue.next_bytes(lane) as usize);
        let delivery = self.queue.take(lane, mode, self.now, self.store).ok()??;
        Some(dispatch(delivery, self.tally, self.returned))
    }

    /// The size of some deferred messages, if all can be [taken](Self::take_deferred).
    pub(crate) fn find_deferred(
        &mut self,
        lane: Lane,
        sequences: &[u64],
    ) -> Result<usize, Refusal> {
        let find = |&sequence| self.queue.find_deferred(lane, sequence, self.now, self.store);
        Ok(sequences.iter().map(find).sum::<Result<u64, _>>()? as usize)
    }

    pub(crate) fn take_deferred(
        &mut self,
        sequence: u64,
        mode: Mode,
    ) -> Result<(Delivery<'_>, Option<Unsent>), Refusal> {
        let delivery = self.queue.hand_out(sequence, mode, self.now, self.store)?;
        Ok(dispatch(delivery, self.tally, self.returned))
    }

    /// The first message from a sequence number on, whatever its state.
    pub(crate) fn peek(&mut self, lane: Lane, from: u64) -> Result<Option<Delivery<'_>>, Refusal> {
        self.queue.peek(lane, from, self.now, self.store)
    }

    /// Finds the memory for a reply. One that the client cannot make smaller may overdraw.
    pub(crate) fn claim_reply(
        &mut self,
        bytes: usize,
        is_indivisible: bool,
    ) -> Result<Option<Overdraft>, Refusal> {
        let bytes = bytes.saturating_sub(SMALL_REPLY_BYTES) * REPLY_COPIES;
        if is_indivisible {
            return self.allowance.claim_or_overdraw(bytes, self.store);
        }
        self.allowance.claim(bytes, self.store).map(|()| None)
    }

    /// Ends a lock, after adding or replacing some of the message's application properties.
    pub(crate) fn settle(
        &mut self,
        token: LockToken,
        settlement: Settlement,
        changes: &[Property],
        transaction: Option<&mut Transaction>,
    ) -> Result<(), Refusal> {
        let settling =
            self.queue.prepare_settling(token, settlement, changes, self.now, self.store)?;
        let Some(transaction) = transaction else { return self.carry_out(&settling) };
        self.allowance.claim(settling.held_bytes(), self.store)?;
        transaction.add(self.key, vec![Operation::Settle(settling)])
    }

    pub(super) fn carry_out(&mut self, settling: &Settling) -> Result<(), Refusal> {
        self.queue.settle(settling, self.now, self.store)?;
        match settling.settlement {
            Settlement::Complete => self.tally[Metric::CompleteMessage] += 1.0,
            Settlement::Abandon => self.tally[Metric::AbandonMessage] += 1.0,
            _ => {}
        }
        Ok(())
    }

    pub(super) fn settle_all(&mut self, holder: ConnectionId, settlement: Settlement) {
        self.queue.settle_all(holder, settlement, self.now, self.store);
    }

    /// Takes over a lock that ended with its connection, if nothing has come between.
    pub(crate) fn adopt_lock(&mut self, token: LockToken, holder: ConnectionId) {
        self.queue.adopt_lock(token, holder, self.now);
    }

    /// Extends a lock, and gives its new end.
    pub(crate) fn renew(&mut self, token: LockToken) -> Result<Millis, Refusal> {
        self.queue.renew(token, self.now)
    }

    pub(crate) fn is_locked(&self, token: LockToken) -> bool {
        self.queue.check_lock(token, self.now).is_ok()
    }

    /// Cancels all of these scheduled messages or none.
    pub(crate) fn cancel(
        &mut self,
        sequences: &[u64],
        transaction: Option<&mut Transaction>,
    ) -> Result<(), Refusal> {
        sequences.iter().try_for_each(|&sequence| self.queue.check_scheduled(sequence))?;
        if let Some(transaction) = transaction {
            return transaction
                .add(self.key, sequences.iter().map(|&it| Operation::Cancel(it)).collect());
        }
        sequences.iter().for_each(|&sequence| self.queue.discard(sequence, self.store));
        Ok(())
    }

    /// Locks a session, whether or not it has messages. Gives its lane and the lock's end.
    pub(crate) fn accept_session(
        &mut self,
        session: &str,
        holder: LinkId,
    ) -> Result<(Lane, Millis), Refusal> {
        self.queue.accept_session(session, holder, self.now)
    }

    /// The unlocked session whose message has waited longest.
    pub(crate) fn next_free_session(&self) -> Option<String> {
        self.queue.next_free_session()
    }

    pub(crate) fn release_session(&mut self, lane: Lane, holder: LinkId) {
        self.queue.release_session(lane, holder, self.now, self.store);
    }

    pub(crate) fn find_session(&self, session: &str) -> Option<Lane> {
        self.queue.find_session(session)
    }

    /// The lane of a session that this connection has locked.
    pub(crate) fn held_session(&self, session: &str, by: ConnectionId) -> Result<Lane, Refusal> {
        self.queue.held_session(session, by, self.now)
    }

    pub(crate) fn renew_session(&mut self, lane: Lane) -> Millis {
        self.queue.renew_session(lane, self.now)
    }

    pub(crate) fn session_state(&mut self, lane: Lane) -> Result<Option<&[u8]>, Refusal> {
        self.queue.session_state(lane, self.store)
    }

    /// Sets or clears the state of a session that a connection has locked.
    pub(crate) fn set_session_state(
        &mut self,
        session: &str,
        holder: ConnectionId,
        state: Option<&[u8]>,
        transaction: Option<&mut Transaction>,
    ) -> Result<(), Refusal> {
        let (lane, bytes) = (self.held_session(session, holder)?, state.map_or(0, <[u8]>::len));
        self.queue.check_session_state(lane, bytes)?;
        self.allowance.claim(bytes, self.store)?;
        // A small state may use the reserve, because a receiver needs it to work a session off.
        self.allowance.claim_disk(bytes.saturating_sub(SMALL_REPLY_BYTES))?;
        let Some(transaction) = transaction else {
            return self.queue.set_session_state(lane, state, self.now, self.store);
        };
        let (session, state) = (session.to_owned(), state.map(<[u8]>::to_vec));
        transaction.add(self.key, vec![Operation::SetState { session, holder, state }])
    }

    /// The ids of the sessions that have messages or state, or else state set after a time.
    pub(crate) fn sessions(&self, set_after: Option<Millis>) -> Vec<&str> {
        self.queue.sessions(set_after)
    }
}

/// Counts a message that is leaving for a receiver.
fn dispatch<'s>(
    mut delivery: Delivery<'s>,
    tally: &mut Tally,
    returned: &Returned,
) -> (Delivery<'s>, Option<Unsent>) {
    tally[Metric::OutgoingMessages] += 1.0;
    tally[Metric::OutgoingBytes] += delivery.message.encoded.len() as f64;
    let removed = delivery.removed.take();
    let unsent = removed.map(|it| Unsent { removed: Some(it), returned: returned.clone() });
    (delivery, unsent)
}
