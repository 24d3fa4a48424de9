//! Making changes durable: commits, and the checkpoints that let old segments go.

use std::io;

use super::directory::Part;
use super::file::BLOCK_BYTES;
use super::index::{CHANGE_BYTES, Change, ENTRY_BYTES};
use super::manifest::Manifest;
use super::record::HEADER_BYTES;
use super::{FREE, Space, Store};

/// A checkpoint costs several syncs, so under load one comes after this many segments.
const SEGMENTS_PER_CHECKPOINT: usize = 16;
/// More changes than this, as when a deep queue is deleted, are not worth a segment of their own.
const MAX_LOGGED_CHANGES: usize = 100_000;
/// Changes to an index that are further apart than this are written separately.
const MAX_SLOT_GAP: u32 = 512;
/// A commit smaller than this writes on past its end. The first write to a reserved block
/// makes the file system sync its own records too, so many small commits then share that cost.
const SMALL_COMMIT_BYTES: usize = 16 << 10;
const WRITE_AHEAD_BYTES: usize = 256 << 10;

impl Store {
    /// Whether anything has been appended or changed since the last commit.
    pub(crate) fn has_changes(&self) -> bool {
        self.pending.records > 0 || !self.pending.changed.is_empty()
    }

    /// Whether every live record is durable as it now is, because all that changed was freed.
    /// Not so after a failed read, which the next commit must report before anything is written.
    pub(crate) fn has_only_freed(&self) -> bool {
        self.failure.is_none()
            && self.pending.records == 0
            && self.pending.changed.iter().all(|it| it.mark == FREE)
    }

    /// Makes every change durable. After an error the store must be opened again.
    pub(crate) fn commit(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        if self.has_changes() {
            self.end_commit();
            self.write_records()?;
            self.directory.sync_names()?;
            self.committed += 1;
            self.pending.records = 0;
            self.update_indexes()?;
            self.seal_if_oversized();
        }
        self.next_commit_from =
            self.head.as_ref().map_or(self.directory.next_segment(), |head| head.segment);
        self.discard_empty();
        if self.wants_checkpoint
            || self.started_since_checkpoint.max(self.discarded.len()) >= SEGMENTS_PER_CHECKPOINT
        {
            self.checkpoint()?;
        }
        Ok(())
    }

    /// Commits, and leaves the folder with no file that it does not need.
    pub(crate) fn close(mut self) -> io::Result<()> {
        self.commit()?;
        self.checkpoint()?;
        self.directory.delete_spares()?;
        self.directory.finish_deleting()
    }

    /// Appends the record that ends the commit, with the changed marks.
    ///
    /// Marks for which there is no room reach the disk by a checkpoint instead. Each of those stands
    /// alone, because whatever must happen together has [reserved](Self::reserve) its room.
    pub(super) fn end_commit(&mut self) {
        let changes = self.pending.changed.len();
        if changes <= MAX_LOGGED_CHANGES {
            // A full disk is no obstacle.
            let _ = self.reserve(Space::default());
        }
        let room = self.head.as_ref().map_or(0, |head| head.file_bytes - head.end);
        let Some(room) = room.checked_sub(HEADER_BYTES) else {
            self.wants_checkpoint = true;
            return;
        };
        let logged = changes.min(room / CHANGE_BYTES);
        self.wants_checkpoint |= logged < changes;
        let payload: Vec<_> = self.pending.changed[..logged].iter().map(|it| it.encode()).collect();
        self.write_to_head(&[], [payload.as_flattened(), &[]]);
    }

    pub(super) fn write_records(&mut self) -> io::Result<()> {
        let unwritten = std::mem::take(&mut self.pending.unwritten);
        for (&number, range) in &unwritten {
            let mut end = range.end.next_multiple_of(BLOCK_BYTES);
            if let Some(head) = self.head.as_mut().filter(|head| head.segment == number)
                && range.len() < SMALL_COMMIT_BYTES
                && end > head.written_once
            {
                end = head.file_bytes.min(end + WRITE_AHEAD_BYTES);
                head.written_once = end;
            }
            let start = range.start / BLOCK_BYTES * BLOCK_BYTES;
            let cache = self.segments[&number].cache.as_ref().expect("it is not yet written");
            self.directory.file(number, Part::Records)?.write_blocks(start, &cache[start..end])?;
        }
        unwritten
            .into_keys()
            .try_for_each(|number| self.directory.file(number, Part::Records)?.sync())
    }

    fn update_indexes(&mut self) -> io::Result<()> {
        let mut changes = std::mem::take(&mut self.pending.added);
        changes.append(&mut self.pending.changed);
        self.write_entries(&mut changes)?;
        changes.clear();
        self.pending.added = changes;
        Ok(())
    }

    /// Writes marks to the indexes, as those of the last commit, and leaves the sync for later.
    pub(super) fn write_entries(&mut self, changes: &mut [Change]) -> io::Result<()> {
        // The sort is stable, so the latest mark for a slot is applied last.
        changes.sort_by_key(|change| (change.segment, change.slot));
        let are_near =
            |a: &Change, b: &Change| a.segment == b.segment && b.slot - a.slot <= MAX_SLOT_GAP;
        for run in changes.chunk_by(are_near) {
            let (number, first, last) = (run[0].segment, run[0].slot, run[run.len() - 1].slot);
            let segment = self.segments.get_mut(&number).expect("it stays until it is committed");
            segment.slots = segment.slots.max(last + 1);
            let file = self.directory.file(number, Part::Index)?;
            let offset = first as usize * ENTRY_BYTES;
            self.buffer.resize((last + 1 - first) as usize * ENTRY_BYTES, 0);
            if run.windows(2).any(|pair| pair[1].slot - pair[0].slot > 1) {
                file.read_at(offset, &mut self.buffer)?;
            }
            let (entries, _) = self.buffer.as_chunks_mut::<ENTRY_BYTES>();
            for change in run {
                entries[(change.slot - first) as usize] =
                    change.entry(self.committed).encode(segment.stamp, change.slot);
            }
            file.write_at(offset, &self.buffer)?;
            self.unsynced_indexes.insert(number);
        }
        Ok(())
    }

    /// Syncs the indexes and writes the manifest, as of the last commit. No earlier commit need be
    /// replayed after that, so the segments that were discarded can go.
    pub(crate) fn checkpoint(&mut self) -> io::Result<()> {
        while let Some(number) = self.unsynced_indexes.pop_first() {
            self.directory.file(number, Part::Index)?.sync()?;
        }
        self.directory.write_manifest(&self.manifest())?;
        (self.wants_checkpoint, self.started_since_checkpoint) = (false, 0);
        self.directory.dispose(std::mem::take(&mut self.discarded))
    }

    pub(super) fn manifest(&self) -> Manifest {
        Manifest {
            secret: self.secret,
            commit: self.committed,
            replay_from: self.next_commit_from,
            segments: self.segments.iter().map(|(&number, it)| (number, it.slots)).collect(),
            discarded: self.discarded.iter().map(|&(number, _)| number).collect(),
            sequences: self.sequences.iter().map(|(&entity, &last)| (entity, last)).collect(),
            retired: self.retired.clone(),
            incidents: self.incidents.clone(),
        }
    }
}
