//! Disk and memory: starting segments, compacting them, and letting them go.

use std::io::{self, ErrorKind};
use std::ops::AddAssign;
use std::rc::Rc;

use memmap2::MmapMut;

use super::directory::Part;
use super::file::BLOCK_BYTES;
use super::index::{self, CHANGE_BYTES, ENTRY_BYTES};
use super::record::{self, HEADER_BYTES, HOLDER_BYTES, RECORDS_AT};
use super::{FREE, Head, Holder, Location, Record, Segment, Store, damaged};

/// Segments that are mostly free space may pile up to this number before one is compacted.
pub(super) const MAX_SPARSE_SEGMENTS: usize = 3;
const MAX_SPARE_CACHES: usize = 8;
/// Spare files and caches go once no segment has been started for this many calls of `tidy`.
const SPARE_PATIENCE: u32 = 8;
/// Offsets in a segment have 32 bits.
const MAX_SEGMENT_BYTES: usize = 2 << 30;

/// The sizes that a store keeps to. Tests make them small.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The size of a segment's records, and the slots of its index, unless one write needs more.
    pub(crate) segment_bytes: usize,
    pub(crate) slots: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { segment_bytes: 4 << 20, slots: 16 << 10 }
    }
}

impl Limits {
    /// What a segment's two files take.
    pub(crate) fn file_bytes(self) -> u64 {
        (self.segment_bytes + self.slots as usize * ENTRY_BYTES) as u64
    }
}

/// The room that some records and changes take in the log.
#[derive(Clone, Copy, Default)]
pub(crate) struct Space {
    bytes: usize,
    slots: usize,
}

impl Space {
    /// A record, and the freeing of an old one for each of its holders.
    pub(crate) fn record(holders: usize, payload_bytes: usize) -> Self {
        let bytes = HEADER_BYTES + payload_bytes + holders * (HOLDER_BYTES + CHANGE_BYTES);
        Self { bytes, slots: holders }
    }

    /// Marks that are set, or records that are freed.
    pub(crate) fn changes(count: usize) -> Self {
        Self { bytes: count * CHANGE_BYTES, slots: 0 }
    }
}

impl AddAssign for Space {
    fn add_assign(&mut self, more: Self) {
        self.bytes += more.bytes;
        self.slots += more.slots;
    }
}

impl Store {
    /// Makes sure that what takes this much space can be done next without failing, and that a
    /// crash will leave all of it or none.
    pub(crate) fn reserve(&mut self, space: Space) -> io::Result<()> {
        let bytes = space.bytes + HEADER_BYTES + self.pending.changed.len() * CHANGE_BYTES;
        let fits = |head: &Head| {
            head.end + bytes <= head.file_bytes
                && head.next_slot as usize + space.slots <= head.slot_capacity as usize
        };
        if self.head.as_ref().is_some_and(fits) {
            return Ok(());
        }
        if bytes > MAX_SEGMENT_BYTES {
            return Err(io::Error::new(ErrorKind::FileTooLarge, "one write is 2 GiB at most"));
        }
        let file_bytes =
            self.limits.segment_bytes.max(RECORDS_AT + bytes).next_multiple_of(BLOCK_BYTES);
        self.start_segment(file_bytes, self.limits.slots.max(space.slots as u32))
    }

    /// The head is sealed only once it has a successor, since it has room to end the commit.
    fn start_segment(&mut self, file_bytes: usize, slot_capacity: u32) -> io::Result<()> {
        let mut cache = match self.spare_caches.pop_if(|spare| spare.len() == file_bytes) {
            Some(spare) => spare,
            None => MmapMut::map_anon(file_bytes)?,
        };
        // Under load it will soon be full, and large pages are much cheaper to fill and to write.
        #[cfg(target_os = "linux")]
        if self.head.is_some() && self.tidied_since_start <= 1 {
            let _ = cache.advise(memmap2::Advice::HugePage);
        }
        cache[..RECORDS_AT].copy_from_slice(&record::file_header(self.secret));
        let number = self.directory.next_segment();
        let sizes = [file_bytes, slot_capacity as usize * ENTRY_BYTES];
        let is_reused = self.directory.create(sizes)?;
        self.seal();
        let segment = Segment {
            cache: Some(cache),
            is_reusable: file_bytes == self.limits.segment_bytes,
            ..Segment::new(record::stamp(self.secret, number), file_bytes)
        };
        self.segments.insert(number, segment);
        self.head = Some(Head {
            segment: number,
            end: RECORDS_AT,
            next_slot: 0,
            file_bytes,
            slot_capacity,
            written_once: if is_reused { file_bytes } else { 0 },
        });
        self.started_since_checkpoint += 1;
        self.tidied_since_start = 0;
        Ok(())
    }

    pub(super) fn seal(&mut self) {
        if let Some(head) = self.head.take() {
            self.review(head.segment);
        }
    }

    /// Nothing more fits in a segment made for one write, and a head's cache cannot be dropped.
    pub(super) fn seal_if_oversized(&mut self) {
        if self.head.as_ref().is_some_and(|head| head.file_bytes > self.limits.segment_bytes) {
            self.seal();
        }
    }

    /// Notes a segment that has become empty or sparse.
    pub(super) fn review(&mut self, number: u32) {
        if self.head.as_ref().is_some_and(|head| head.segment == number) {
            return;
        }
        let Segment { live_bytes, live_slots, file_bytes, .. } = *self.segment(number);
        if live_slots == 0 {
            self.sparse.remove(&number);
            self.empty.insert(number);
        // Small records run out of slots before bytes, and moving a segment full of those would
        // gain nothing.
        } else if live_bytes < file_bytes as u64 / 4 && live_slots < self.limits.slots / 4 {
            self.sparse.insert(number);
        }
    }

    /// Leaves the empty segments to the next checkpoint. Call it right after a commit.
    pub(super) fn discard_empty(&mut self) {
        let is_unpinned = |number: &u32| Rc::strong_count(&self.segments[number].pins) == 1;
        for number in self.empty.extract_if(.., is_unpinned).collect::<Vec<_>>() {
            let segment = self.segments.remove(&number).expect("it is discarded once");
            if segment.is_reusable && self.spare_caches.len() < MAX_SPARE_CACHES {
                self.spare_caches.extend(segment.cache);
            }
            self.unsynced_indexes.remove(&number);
            self.discarded.push((number, segment.is_reusable));
        }
    }

    /// If a few long-lived records pin too many segments, moves those of one segment to the head,
    /// and shows `moved` each record with its new location. Call it right after a commit.
    pub(crate) fn compact(&mut self, moved: impl FnMut(Record, Location)) -> io::Result<()> {
        if self.sparse.len() <= MAX_SPARSE_SEGMENTS {
            return Ok(());
        }
        let sparsest = self.sparse.iter().min_by_key(|number| self.segments[number].live_bytes);
        let number = *sparsest.expect("there are sparse segments");
        let cache = self.segment(number).cache.take();
        let mut from_disk = Vec::new();
        if cache.is_none() {
            self.directory.read(number, Part::Records, &mut from_disk)?;
        }
        self.move_to_head(number, cache.as_deref().unwrap_or(&from_disk), moved)?;
        self.segment(number).cache = cache;
        self.commit()
    }

    /// Moves the live records among a segment's `contents`, for as long as the disk has room.
    fn move_to_head(
        &mut self,
        number: u32,
        contents: &[u8],
        mut moved: impl FnMut(Record, Location),
    ) -> io::Result<()> {
        let stamp = self.segments[&number].stamp;
        self.directory.read(number, Part::Index, &mut self.buffer)?;
        let entries = index::entries(&self.buffer, stamp);
        for record in record::scan(contents, stamp) {
            let (holders, old): (Vec<_>, Vec<_>) = (record.holders(number))
                .filter_map(|(holder, location)| {
                    let mark = (*entries.get(location.slot as usize)?)?.mark;
                    (mark != FREE).then_some((Holder { mark, ..holder }, location))
                })
                .unzip();
            if holders.is_empty() {
                continue;
            }
            let Ok(new) = self.append(&holders, [record.payload, &[]]) else {
                // The disk is full. The next record to be freed here makes it a candidate again.
                self.sparse.remove(&number);
                return Ok(());
            };
            for (later, (holder, location)) in holders.into_iter().zip(old).enumerate() {
                self.free(location);
                moved(Record { holder, location, payload: record.payload }, new.for_holder(later));
            }
        }
        if self.segments[&number].live_slots > 0 {
            return Err(damaged(number));
        }
        Ok(())
    }

    /// Gives back disk space and memory that are only worth having under load. Call it a few times
    /// a second.
    pub(crate) fn tidy(&mut self) {
        self.wants_checkpoint |= self.started_since_checkpoint > 0 || !self.discarded.is_empty();
        self.buffer = Vec::new();
        self.pending.added.shrink_to_fit();
        self.pending.changed.shrink_to_fit();
        self.tidied_since_append = self.tidied_since_append.saturating_add(1);
        self.tidied_since_start = self.tidied_since_start.saturating_add(1);
        if self.tidied_since_start > SPARE_PATIENCE {
            self.spare_caches.clear();
            if let Err(error) = self.directory.delete_spares() {
                self.failure = Some(error);
            }
        }
        if self.tidied_since_append > 1 && !self.has_changes() {
            // Starting a segment is too dear to do for each message of a trickle.
            let is_spent = |head: &Head| {
                head.end > head.file_bytes / 16 && self.segments[&head.segment].live_slots == 0
            };
            if self.head.as_ref().is_some_and(is_spent) {
                self.seal();
            }
        }
    }

    /// Drops about this much of the cache, oldest first. Returns how much it had that could be dropped.
    pub(crate) fn shed(&mut self, bytes: usize) -> usize {
        let head = self.head.as_ref().map(|head| head.segment);
        let caches = (self.segments.iter_mut())
            .filter(|(number, _)| {
                Some(**number) != head && !self.pending.unwritten.contains_key(number)
            })
            .map(|(_, segment)| &mut segment.cache);
        let mut found = self.spare_caches.len() * self.limits.segment_bytes;
        self.spare_caches.truncate(found.saturating_sub(bytes) / self.limits.segment_bytes);
        for cache in caches {
            let length = cache.as_ref().map_or(0, |cache| cache.len());
            if found < bytes {
                *cache = None;
            }
            found += length;
        }
        found
    }

    /// Drops cache ahead of an allocation so large that it cannot wait for memory to be measured.
    pub(crate) fn make_room(&mut self, bytes: usize) {
        if bytes > self.limits.segment_bytes {
            self.shed(bytes);
        }
    }
}
