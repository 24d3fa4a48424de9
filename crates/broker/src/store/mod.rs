//! Durable records: an append-only log, in which each record has a small mark that can change.
//!
//! A queue writes a message once, changes its state a few times, and drops it. So the log is cut
//! into segments, and a segment is deleted as soon as its last record is freed. Nothing is
//! rewritten in the background, where the unit budget could not pace it, and a message can be
//! completed on a full disk. An LSM tree gives none of the three.
//!
//! | File | Holds | Is synced |
//! |---|---|---|
//! | `N.records` | records, and after those of each commit the marks that it changed | by each commit |
//! | `N.index` | who holds each record, and its mark now | by a checkpoint |
//! | `manifest`, twice | the segments that there should be, and the last checkpoint | by a checkpoint |
//!
//! Nothing is durable until [`Store::commit`] returns. One commit serves every entity, costs one
//! sync, and happens whole or not at all. Each file can stand in for part of another: the index
//! tells whose record was damaged, and the records are enough to deliver again without the index.

mod commit;
mod damage;
mod directory;
mod excerpt;
mod file;
mod index;
mod manifest;
mod record;
mod recovery;
mod space;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use memmap2::MmapMut;
use ring::digest;
use serde::{Deserialize, Serialize};

pub(crate) use damage::Incident;
use directory::{Directory, Part};
pub(crate) use directory::{LOCK_FILE, MAX_OPEN_FILES};
pub(crate) use excerpt::{Excerpt, Pin};
use index::Change;
use record::{HEADER_BYTES, HOLDER_BYTES, Header};
pub(crate) use space::{Limits, Space};

/// A record's state, in the terms of whoever holds it.
pub(crate) type Mark = u32;

/// The mark of a record that is not a message.
pub(crate) const PLAIN: Mark = 1;
/// The mark of a record that is no longer needed.
const FREE: Mark = 0;

/// Which queue, topic or subscription a record belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct EntityKey(pub(crate) u64);

impl EntityKey {
    pub(crate) fn of(id: &str) -> Self {
        let hash = digest::digest(&digest::SHA256, id.as_bytes());
        Self(u64::from_le_bytes(*hash.as_ref().first_chunk().expect("SHA-256 is 32 bytes")))
    }
}

/// One entity's share in a record. A message for many subscriptions is one record with many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Holder {
    pub(crate) entity: EntityKey,
    /// Zero for a record that is not a message.
    pub(crate) sequence: u64,
    pub(crate) expires_at: i64,
    pub(crate) mark: Mark,
}

impl Holder {
    /// The holder of a record that is not a message.
    pub(crate) fn plain(entity: EntityKey) -> Self {
        Self { entity, sequence: 0, expires_at: 0, mark: PLAIN }
    }
}

/// Where a record is, and which of its holders is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    segment: u32,
    offset: u32,
    payload_bytes: u32,
    /// The holder's place in the segment's index.
    slot: u32,
}

impl Location {
    /// The space that the record would take if it had no other holder.
    pub(crate) fn bytes(self) -> u64 {
        u64::from(self.payload_bytes) + (HEADER_BYTES + HOLDER_BYTES) as u64
    }

    /// The same record, for the holder that comes `later` places after this one.
    pub(crate) fn for_holder(self, later: usize) -> Self {
        Self { slot: self.slot + later as u32, ..self }
    }

    fn payload_range(self) -> Range<usize> {
        let start = self.offset as usize + HEADER_BYTES;
        start..start + self.payload_bytes as usize
    }
}

/// A live record, as one of its holders sees it.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub(crate) holder: Holder,
    pub(crate) location: Location,
    pub(crate) payload: &'a [u8],
}

struct Segment {
    /// What each of its records begins with.
    stamp: u64,
    file_bytes: usize,
    /// The slots that have been committed, live or not.
    slots: u32,
    live_bytes: u64,
    live_slots: u32,
    /// The file's image. Mapped rather than allocated, so that dropping it shrinks the process.
    cache: Option<MmapMut>,
    /// Each [`Pin`] holds a clone, which keeps the files from being deleted.
    pins: Rc<()>,
    /// Whether its files may be used again. One that was recovered may be shared with `damaged/`.
    is_reusable: bool,
}

impl Segment {
    fn new(stamp: u64, file_bytes: usize) -> Self {
        Self {
            stamp,
            file_bytes,
            slots: 0,
            live_bytes: 0,
            live_slots: 0,
            cache: None,
            pins: Rc::default(),
            is_reusable: false,
        }
    }

    fn add(&mut self, location: Location) {
        self.live_bytes += location.bytes();
        self.live_slots += 1;
    }
}

/// The segment that is being appended to.
struct Head {
    segment: u32,
    end: usize,
    next_slot: u32,
    file_bytes: usize,
    slot_capacity: u32,
    /// The file's blocks have all been written once up to here, and not only reserved.
    written_once: usize,
}

/// What the next commit will make durable.
#[derive(Default)]
struct Pending {
    records: u32,
    /// The first marks of its records, and then the marks that were changed.
    added: Vec<Change>,
    changed: Vec<Change>,
    /// Appended, but only to the cache.
    unwritten: BTreeMap<u32, Range<usize>>,
}

pub(crate) struct Store {
    directory: Directory,
    limits: Limits,
    /// What stamps are made from. No client knows it, so no message can pass for a record.
    secret: u64,
    segments: BTreeMap<u32, Segment>,
    head: Option<Head>,
    /// The number of the last commit, and the first segment that can hold any part of the next.
    committed: u64,
    next_commit_from: u32,
    pending: Pending,
    /// Segments other than the head that are sparse, and those with nothing live.
    sparse: BTreeSet<u32>,
    empty: BTreeSet<u32>,
    /// Segments that the next checkpoint lets go of, and whether each one's files can be reused.
    discarded: Vec<(u32, bool)>,
    unsynced_indexes: BTreeSet<u32>,
    started_since_checkpoint: usize,
    wants_checkpoint: bool,
    /// Each entity's last sequence number, which must outlive the segment that used it.
    sequences: HashMap<EntityKey, u64>,
    retired: BTreeSet<EntityKey>,
    incidents: Vec<Incident>,
    /// Caches of deleted segments, whose pages need not be faulted in again.
    spare_caches: Vec<MmapMut>,
    /// Calls of [`tidy`](Self::tidy) since a record was appended, and since a segment was started.
    tidied_since_append: u32,
    tidied_since_start: u32,
    buffer: Vec<u8>,
    /// A failed read or write, which fails the next commit.
    failure: Option<io::Error>,
}

impl Store {
    /// The highest sequence number that an entity has ever stored.
    pub(crate) fn last_sequence(&self, entity: EntityKey) -> u64 {
        self.sequences.get(&entity).copied().unwrap_or(0)
    }

    pub(crate) fn note_sequence(&mut self, entity: EntityKey, sequence: u64) {
        let last = self.sequences.entry(entity).or_default();
        *last = sequence.max(*last);
    }

    /// Remembers, from the next commit on, that an entity is closed for good.
    pub(crate) fn retire(&mut self, entity: EntityKey) {
        self.wants_checkpoint |= self.retired.insert(entity);
    }

    pub(crate) fn is_retired(&self, entity: EntityKey) -> bool {
        self.retired.contains(&entity)
    }

    /// Drops what is remembered of an entity whose records have all been freed.
    pub(crate) fn forget(&mut self, entity: EntityKey) {
        self.sequences.remove(&entity);
        self.wants_checkpoint |= self.retired.remove(&entity);
    }

    /// Adds a record, whose payload is the two parts joined, and gives its first holder's location.
    /// A full disk is reported here, unless the space was [reserved](Self::reserve). Room is kept
    /// to free one old record for each holder in the same commit.
    pub(crate) fn append(
        &mut self,
        holders: &[Holder],
        payload: [&[u8]; 2],
    ) -> io::Result<Location> {
        assert!(!holders.is_empty(), "a record without holders ends a commit");
        let payload_bytes = payload[0].len() + payload[1].len();
        self.reserve(Space::record(holders.len(), payload_bytes))?;
        let location = self.write_to_head(holders, payload);
        for (later, holder) in holders.iter().enumerate() {
            let location = location.for_holder(later);
            self.segment(location.segment).add(location);
            self.pending.added.push(Change::new(location, holder.entity, holder.mark));
            self.note_sequence(holder.entity, holder.sequence);
        }
        self.pending.records += 1;
        self.tidied_since_append = 0;
        Ok(location)
    }

    /// Puts a record in the head's cache, which has room. One with no holders ends a commit.
    fn write_to_head(&mut self, holders: &[Holder], payload: [&[u8]; 2]) -> Location {
        let head = self.head.as_mut().expect("space was reserved");
        let header = Header {
            payload_bytes: (payload[0].len() + payload[1].len()) as u32,
            commit: self.committed + 1,
            slot: if holders.is_empty() { self.pending.records } else { head.next_slot },
            holders: holders.len() as u32,
        };
        let range = head.end..head.end + header.record_bytes();
        head.end = range.end;
        head.next_slot += header.holders;
        self.pending.unwritten.entry(head.segment).or_insert(range.clone()).end = range.end;

        let number = head.segment;
        let Segment { cache, stamp, .. } = self.segment(number);
        let cache = cache.as_mut().expect("the head is cached");
        record::encode(&mut cache[range.clone()], *stamp, range.start, header, holders, payload);
        header.location(number, range.start)
    }

    pub(crate) fn set_mark(&mut self, location: Location, entity: EntityKey, mark: Mark) {
        self.pending.changed.push(Change::new(location, entity, mark));
    }

    /// Ends one holder's share in a record. It can still be read until the next commit.
    pub(crate) fn free(&mut self, location: Location) {
        self.set_mark(location, EntityKey(0), FREE);
        let segment = self.segment(location.segment);
        segment.live_bytes -= location.bytes();
        segment.live_slots -= 1;
        self.review(location.segment);
    }

    /// Undoes [`free`](Self::free) for a record that has been [pinned](Self::pin) ever since.
    pub(crate) fn revive(&mut self, location: Location, entity: EntityKey, mark: Mark) {
        self.set_mark(location, entity, mark);
        self.segment(location.segment).add(location);
        self.empty.remove(&location.segment);
        self.review(location.segment);
    }

    /// A record's payload. If the disk fails to give it back, the next commit fails too, and
    /// opening the store again sets the damage aside.
    pub(crate) fn read(&mut self, location: Location) -> io::Result<&[u8]> {
        if self.segments[&location.segment].cache.is_none() {
            return match self.read_from_disk(location) {
                Ok(()) => Ok(&self.buffer[HEADER_BYTES..][..location.payload_bytes as usize]),
                Err(error) => Err(self.failure.insert(error).kind().into()),
            };
        }
        let cache = self.segments[&location.segment].cache.as_ref().expect("it is cached");
        Ok(&cache[location.payload_range()])
    }

    fn read_from_disk(&mut self, location: Location) -> io::Result<()> {
        let Segment { stamp, file_bytes, .. } = self.segments[&location.segment];
        let (offset, with_one_holder) = (location.offset as usize, location.bytes() as usize);
        let file = self.directory.file(location.segment, Part::Records)?;
        self.buffer.resize(with_one_holder, 0);
        file.read_at(offset, &mut self.buffer)?;
        let length = Header::decode(&self.buffer).record_bytes();
        if length > with_one_holder && offset + length <= file_bytes {
            self.buffer.resize(length, 0);
            file.read_at(offset + with_one_holder, &mut self.buffer[with_one_holder..])?;
        }
        match record::check(&self.buffer, stamp, offset) {
            Some(_) => Ok(()),
            None => Err(damaged(location.segment)),
        }
    }

    fn segment(&mut self, number: u32) -> &mut Segment {
        self.segments.get_mut(&number).expect("a segment stays while it has live records")
    }
}

fn damaged(segment: u32) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("segment {segment} of the log is damaged"))
}

/// The number at a place in bytes that are known to be long enough.
fn field<const WIDTH: usize>(bytes: &[u8], at: usize) -> [u8; WIDTH] {
    *bytes[at..].first_chunk().expect("the length was checked")
}

/// Copies `parts` to the front of `out`, and takes what they fill off it.
fn fill(out: &mut &mut [u8], parts: &[&[u8]]) {
    for part in parts {
        out.split_off_mut(..part.len()).expect("it was sized").copy_from_slice(part);
    }
}
