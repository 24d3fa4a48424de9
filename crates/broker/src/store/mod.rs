//! Durable records: an append-only log in which each record has one small mark that can change.
//!
//! A queue writes a message once, changes its state a few times, and drops it. Changing the mark
//! in place serves that without tombstones, so a message is completed even on a full disk, and a
//! segment's file is deleted as soon as its last record is freed. Nothing is rewritten in the
//! background, where the unit budget could not pace it. An LSM tree gives none of the three.
//!
//! Nothing is durable until [`Store::commit`] returns, and one commit serves every queue.

mod directory;
mod excerpt;
mod segment;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::rc::Rc;

use memmap2::MmapMut;
use ring::digest;

use directory::Directory;
pub(crate) use directory::MAX_OPEN_FILES;
pub(crate) use excerpt::Excerpt;
use segment::{FREE, HEADER_BYTES, MARK_BYTES, RECORDS_AT, SLOTS, read_at, slot_offset, write_at};

/// The size of a segment's file, unless one record needs more.
const SEGMENT_BYTES: usize = 4 << 20;
/// The disk is put to work on this much while the rest of a commit is still being appended.
const WRITE_BEHIND_BYTES: usize = 256 << 10;
/// Segments that are mostly free space may pile up to this number before one is compacted.
const MAX_SPARSE_SEGMENTS: usize = 3;
const MAX_SPARES: usize = 4;

/// A record's state, in the terms of whoever wrote it. It is neither 0 nor `Mark::MAX`.
pub(crate) type Mark = u32;

/// Which queue a record belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct QueueKey(u64);

impl QueueKey {
    pub(crate) fn of(id: &str) -> Self {
        let hash = digest::digest(&digest::SHA256, id.as_bytes());
        Self(u64::from_le_bytes(*hash.as_ref().first_chunk().expect("SHA-256 is 32 bytes")))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Key {
    pub(crate) queue: QueueKey,
    /// Zero for a record that is not a message.
    pub(crate) sequence: u64,
}

impl From<Key> for u128 {
    fn from(key: Key) -> Self {
        Self::from(key.queue.0) << 64 | Self::from(key.sequence)
    }
}

/// Where a record is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    segment: u32,
    offset: u32,
    length: u32,
    slot: u16,
}

impl Location {
    /// The space that the record takes.
    pub(crate) fn bytes(self) -> u64 {
        self.length.into()
    }

    fn range(self) -> std::ops::Range<usize> {
        self.offset as usize..(self.offset + self.length) as usize
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub(crate) key: Key,
    pub(crate) mark: Mark,
    pub(crate) location: Location,
    bytes: &'a [u8],
}

impl<'a> Record<'a> {
    pub(crate) fn payload(&self) -> &'a [u8] {
        &self.bytes[HEADER_BYTES..]
    }
}

struct Segment {
    file_bytes: usize,
    live_bytes: u64,
    live_slots: u16,
    /// The file's image. Mapped rather than allocated, so that dropping it shrinks the process.
    cache: Option<MmapMut>,
    /// Each [`Excerpt`] holds a clone, which keeps the file from being deleted.
    pins: Rc<()>,
}

impl Segment {
    fn new(file_bytes: usize, cache: Option<MmapMut>) -> Self {
        Self { file_bytes, live_bytes: 0, live_slots: 0, cache, pins: Rc::default() }
    }

    fn add(&mut self, location: Location) {
        self.live_bytes += location.bytes();
        self.live_slots += 1;
    }

    /// Whether its live records would fill less than a quarter of another segment. Small records
    /// run out of slots before bytes, and moving a segment full of those would gain nothing.
    fn is_sparse(&self) -> bool {
        self.live_bytes < self.file_bytes as u64 / 4 && self.live_slots < SLOTS / 4
    }
}

/// The segment that is being appended to.
struct Head {
    segment: u32,
    end: usize,
    next_slot: u16,
    appended_since_tidy: bool,
}

pub(crate) struct Store {
    directory: Directory,
    segments: BTreeMap<u32, Segment>,
    head: Option<Head>,
    next_segment: u32,
    /// Segments other than the head that are sparse, and those with nothing live.
    sparse: BTreeSet<u32>,
    empty: Vec<u32>,
    /// Appended, but only to the cache.
    unwritten: BTreeMap<u32, std::ops::Range<usize>>,
    unwritten_marks: Vec<(u32, u16, Mark)>,
    unsynced: BTreeSet<u32>,
    /// Whether an unwritten mark frees a record that an unsynced one replaces.
    replacing: bool,
    /// Caches of deleted segments, whose pages need not be faulted in again.
    spares: Vec<MmapMut>,
    buffer: Vec<u8>,
    /// A failed read or write, which fails the next commit.
    failure: Option<io::Error>,
}

impl Store {
    /// Opens a store, and shows `recover` each live record in the order of writing. After a crash
    /// that may include both a record and the one that was to replace it.
    pub(crate) fn open(
        path: &Path,
        mut recover: impl FnMut(&mut Self, Record),
    ) -> io::Result<Self> {
        let mut store = Self {
            directory: Directory::open(path)?,
            segments: BTreeMap::new(),
            head: None,
            next_segment: 0,
            sparse: BTreeSet::new(),
            empty: Vec::new(),
            unwritten: BTreeMap::new(),
            unwritten_marks: Vec::new(),
            unsynced: BTreeSet::new(),
            replacing: false,
            spares: Vec::new(),
            buffer: Vec::new(),
            failure: None,
        };
        let mut contents = Vec::new();
        for number in store.directory.segments()? {
            store.directory.read(number, &mut contents)?;
            // A killed process may have written what it never synced, and this one will act on it.
            store.directory.file(number)?.sync_data()?;
            let (intact, damaged): (Vec<_>, Vec<_>) = segment::records(number, &contents)
                .partition(|record| segment::is_intact(record.bytes));
            for Record { location, .. } in damaged.iter().filter(|record| record.mark != FREE) {
                eprintln!(
                    "{}: skipped a torn or damaged record at byte {} of segment {number}",
                    path.display(),
                    location.offset,
                );
            }
            for record in &intact {
                store.directory.note_sequence(record.key.queue, record.key.sequence);
            }
            let live = intact.iter().filter(|record| record.mark != FREE);
            let mut segment = Segment::new(contents.len(), None);
            live.clone().for_each(|record| segment.add(record.location));
            store.segments.insert(number, segment);
            store.next_segment = number + 1;
            store.review(number);
            live.for_each(|record| recover(&mut store, *record));
        }
        Ok(store)
    }

    /// The highest sequence number that a queue has ever stored.
    pub(crate) fn last_sequence(&self, queue: QueueKey) -> u64 {
        self.directory.last_sequence(queue)
    }

    /// Adds a record, whose payload is the two parts joined. A full disk is reported here.
    pub(crate) fn append(
        &mut self,
        key: Key,
        mark: Mark,
        payload: [&[u8]; 2],
    ) -> io::Result<Location> {
        let length = HEADER_BYTES + payload[0].len() + payload[1].len();
        let fits = |head: &Head| head.next_slot < SLOTS && head.end + length <= SEGMENT_BYTES;
        if !self.head.as_ref().is_some_and(fits) {
            self.start_segment(SEGMENT_BYTES.max(RECORDS_AT + length))?;
        }
        let head = self.head.as_mut().expect("there is a head with room");
        let location = Location {
            segment: head.segment,
            offset: head.end as u32,
            length: length as u32,
            slot: head.next_slot,
        };
        head.end += length;
        head.next_slot += 1;
        head.appended_since_tidy = true;
        let unwritten = self.unwritten.entry(head.segment).or_insert(location.range());
        unwritten.end = head.end;
        let is_plenty = unwritten.len() >= WRITE_BEHIND_BYTES;
        self.directory.note_sequence(key.queue, key.sequence);

        let segment = self.segment(location.segment);
        segment.add(location);
        let cache = segment.cache.as_mut().expect("the head is cached");
        segment::encode(&mut cache[location.range()], key, mark, payload);
        if length > SEGMENT_BYTES {
            // Nothing more fits in it, and only a sealed segment's cache can be dropped.
            self.seal();
        }
        if is_plenty && let Err(error) = self.write_records() {
            self.failure = Some(error);
        }
        Ok(location)
    }

    /// Appends a record and frees `old`, such that no crash loses both.
    pub(crate) fn replace(
        &mut self,
        old: Location,
        key: Key,
        mark: Mark,
        payload: [&[u8]; 2],
    ) -> io::Result<Location> {
        let new = self.append(key, mark, payload)?;
        self.replacing = true;
        self.free(old);
        Ok(new)
    }

    pub(crate) fn set_mark(&mut self, location: Location, mark: Mark) {
        self.unwritten_marks.push((location.segment, location.slot, mark));
    }

    /// Drops a record. It can still be read until the next commit.
    pub(crate) fn free(&mut self, location: Location) {
        self.set_mark(location, FREE);
        let segment = self.segment(location.segment);
        segment.live_bytes -= location.bytes();
        segment.live_slots -= 1;
        self.review(location.segment);
    }

    /// A record's payload. If the disk fails to give it back, the next commit fails too.
    pub(crate) fn read(&mut self, location: Location) -> io::Result<&[u8]> {
        if let Some(cache) = &self.segments[&location.segment].cache {
            return Ok(&cache[location.range()][HEADER_BYTES..]);
        }
        self.buffer.resize(location.length as usize, 0);
        let read = (self.directory.file(location.segment))
            .and_then(|file| read_at(file, location.offset as usize, &mut self.buffer));
        let error = match read {
            Ok(()) if segment::is_intact(&self.buffer) => return Ok(&self.buffer[HEADER_BYTES..]),
            Ok(()) => io::Error::new(ErrorKind::InvalidData, "a stored record is damaged"),
            Err(error) => error,
        };
        Err(self.failure.insert(error).kind().into())
    }

    /// Makes every change durable. After an error the store must be opened again.
    pub(crate) fn commit(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        self.write_records()?;
        if std::mem::take(&mut self.replacing) {
            self.sync()?;
        }
        self.write_marks()?;
        self.sync()?;
        let is_unpinned = |number: &mut u32| Rc::strong_count(&self.segments[number].pins) == 1;
        for number in self.empty.extract_if(.., is_unpinned).collect::<Vec<_>>() {
            let cache = self.segments.remove(&number).and_then(|segment| segment.cache);
            self.spares.extend(cache.filter(|cache| cache.len() == SEGMENT_BYTES));
            self.spares.truncate(MAX_SPARES);
            self.directory.discard(number);
        }
        self.directory.delete_discarded()
    }

    /// Hands appended records to the system, which keeps them if only this process dies.
    pub(crate) fn write_records(&mut self) -> io::Result<()> {
        while let Some((number, range)) = self.unwritten.pop_first() {
            let cache = self.segments[&number].cache.as_ref().expect("it is not yet written");
            let file = self.directory.file(number)?;
            write_at(file, range.start, &cache[range.clone()])?;
            if range.len() >= WRITE_BEHIND_BYTES {
                segment::start_writing_out(file, range);
            }
            self.unsynced.insert(number);
        }
        Ok(())
    }

    fn write_marks(&mut self) -> io::Result<()> {
        // The sort is stable, so the latest mark for a slot is applied last.
        self.unwritten_marks.sort_by_key(|&(segment, slot, _)| (segment, slot));
        for marks in self.unwritten_marks.chunk_by(|a, b| a.0 == b.0) {
            let (number, first, last) = (marks[0].0, marks[0].1, marks[marks.len() - 1].1);
            let file = self.directory.file(number)?;
            self.buffer.resize(slot_offset(last + 1) - slot_offset(first), 0);
            read_at(file, slot_offset(first), &mut self.buffer)?;
            let (slots, _) = self.buffer.as_chunks_mut::<MARK_BYTES>();
            for &(_, slot, mark) in marks {
                slots[usize::from(slot - first)] = mark.to_le_bytes();
            }
            write_at(file, slot_offset(first), &self.buffer)?;
            self.unsynced.insert(number);
        }
        self.unwritten_marks.clear();
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        while let Some(number) = self.unsynced.pop_first() {
            self.directory.file(number)?.sync_data()?;
        }
        self.directory.sync_names()
    }

    /// If a few long-lived records pin too many segments, moves those of one segment to the head,
    /// and shows `moved` each record with its new location. Call it right after a commit.
    pub(crate) fn compact(&mut self, mut moved: impl FnMut(Record, Location)) -> io::Result<()> {
        if self.sparse.len() <= MAX_SPARSE_SEGMENTS {
            return Ok(());
        }
        let sparsest = self.sparse.iter().min_by_key(|number| self.segments[number].live_bytes);
        let number = *sparsest.expect("there are sparse segments");
        let mut contents = Vec::new();
        self.directory.read(number, &mut contents)?;
        // What is damaged here was skipped when the store was opened, or fails when it is read.
        let live = |record: &Record| record.mark != FREE && segment::is_intact(record.bytes);
        for record in segment::records(number, &contents).filter(live) {
            match self.replace(record.location, record.key, record.mark, [record.payload(), &[]]) {
                Ok(location) => moved(record, location),
                // The disk is full. The next record to be freed here makes it a candidate again.
                Err(_) => break,
            }
        }
        self.sparse.remove(&number);
        self.commit()
    }

    /// Gives back disk space and memory that are only worth having under load.
    pub(crate) fn tidy(&mut self) {
        self.directory.want_space();
        self.buffer = Vec::new();
        self.unwritten_marks.shrink_to_fit();
        let Some(head) = &mut self.head else { return };
        if !std::mem::take(&mut head.appended_since_tidy) {
            self.spares.clear();
            // Starting a segment is too dear to do for each message of a trickle.
            if head.end > SEGMENT_BYTES / 16 && self.segments[&head.segment].live_bytes == 0 {
                self.seal();
            }
        }
    }

    /// Drops about this much of the cache, oldest first. Returns how much it had that could be dropped.
    pub(crate) fn shed(&mut self, bytes: usize) -> usize {
        let head = self.head.as_ref().map(|head| head.segment);
        let caches = (self.segments.iter_mut())
            .filter(|(number, _)| Some(**number) != head && !self.unwritten.contains_key(number))
            .map(|(_, segment)| &mut segment.cache);
        let mut found = self.spares.len() * SEGMENT_BYTES;
        self.spares.truncate(found.saturating_sub(bytes) / SEGMENT_BYTES);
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
        if bytes > SEGMENT_BYTES {
            self.shed(bytes);
        }
    }

    fn start_segment(&mut self, file_bytes: usize) -> io::Result<()> {
        // Sealing first lets a head with nothing live be deleted, which may be what makes room.
        self.seal();
        let cache = match self.spares.pop_if(|spare| spare.len() == file_bytes) {
            Some(spare) => spare,
            None => MmapMut::map_anon(file_bytes)?,
        };
        let segment = self.next_segment;
        self.directory.create(segment, file_bytes)?;
        self.next_segment += 1;
        self.segments.insert(segment, Segment::new(file_bytes, Some(cache)));
        self.head =
            Some(Head { segment, end: RECORDS_AT, next_slot: 0, appended_since_tidy: true });
        Ok(())
    }

    fn seal(&mut self) {
        if let Some(head) = self.head.take() {
            self.review(head.segment);
        }
    }

    fn review(&mut self, number: u32) {
        if self.head.as_ref().is_some_and(|head| head.segment == number) {
            return;
        }
        let segment = self.segment(number);
        if segment.live_bytes == 0 {
            self.sparse.remove(&number);
            self.empty.push(number);
        } else if segment.is_sparse() {
            self.sparse.insert(number);
        }
    }

    fn segment(&mut self, number: u32) -> &mut Segment {
        self.segments.get_mut(&number).expect("a segment stays while it has live records")
    }
}
