//! The memory and the disk that commands may still take, until they are next measured.

use std::rc::Rc;

use super::Entities;
use crate::refusal::Refusal;
use crate::store::Store;

#[derive(Default)]
pub(crate) struct Allowance {
    /// The memory that may still be taken, counting cache that can be dropped.
    room: usize,
    /// The memory that its units give it to work in.
    capacity: usize,
    /// What sends may still add to the disk.
    pub(crate) disk_room: u64,
    /// Whether the input now being handled was held back for want of CPU.
    pub(crate) throttled: bool,
    overdraft: Rc<()>,
}

/// Held by a reply that was given although there was no room for it.
pub(crate) struct Overdraft(#[expect(dead_code, reason = "it is counted, not read")] Rc<()>);

impl Allowance {
    pub(crate) fn room(&self) -> usize {
        self.room
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(crate) fn memory_is_short(&self) -> bool {
        self.room == 0 || self.is_overdrawn()
    }

    /// Sets memory aside.
    pub(super) fn claim(&mut self, bytes: usize, store: &mut Store) -> Result<(), Refusal> {
        self.room = self.room.checked_sub(bytes).ok_or(Refusal::Busy)?;
        store.make_room(bytes);
        Ok(())
    }

    /// Like [`claim`](Self::claim), but one at a time may go past the limit, so that any queue can
    /// be worked off after a scale-in.
    pub(super) fn claim_or_overdraw(
        &mut self,
        bytes: usize,
        store: &mut Store,
    ) -> Result<Option<Overdraft>, Refusal> {
        if bytes <= self.room || self.is_overdrawn() {
            return self.claim(bytes, store).map(|()| None);
        }
        self.room = 0;
        store.make_room(bytes);
        Ok(Some(Overdraft(self.overdraft.clone())))
    }

    pub(super) fn claim_disk(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.disk_room = self.disk_room.checked_sub(bytes as u64).ok_or(Refusal::DiskReserve)?;
        Ok(())
    }

    fn is_overdrawn(&self) -> bool {
        Rc::strong_count(&self.overdraft) > 1
    }
}

impl Entities {
    /// Drops cache until the process is under `comfortable` bytes, and from now on refuses what
    /// would take it past `limit`. Gives the resident bytes that are not cache.
    pub(crate) fn handle_memory(
        &mut self,
        resident: usize,
        comfortable: usize,
        limit: usize,
    ) -> usize {
        let held = resident.saturating_sub(self.store.shed(resident.saturating_sub(comfortable)));
        self.allowance.room = limit.saturating_sub(held);
        self.allowance.capacity = comfortable;
        held
    }
}
