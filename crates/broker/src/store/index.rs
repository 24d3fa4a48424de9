//! The layout of a segment's `.index` file, and of the changes that a commit makes to it.
//!
//! ```text
//! file:   entry for slot 0 | entry for slot 1 | ...
//! entry:  entity | commit | mark | checksum
//! change: segment | slot | entity | mark
//! ```
//!
//! An entry is written only once its commit is durable, so it also vouches for that commit. Its
//! checksum covers the segment's stamp and its slot.

use super::{EntityKey, Location, Mark, field, fill};

pub(super) const ENTRY_BYTES: usize = 24;
pub(super) const CHANGE_BYTES: usize = 20;
const CHECKED_BYTES: usize = ENTRY_BYTES - 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) entity: EntityKey,
    /// The commit that set the mark.
    pub(super) commit: u64,
    pub(super) mark: Mark,
}

impl Entry {
    pub(super) fn encode(self, stamp: u64, slot: u32) -> [u8; ENTRY_BYTES] {
        let mut bytes = [0; ENTRY_BYTES];
        let Self { entity, commit, mark } = self;
        let fields = [&entity.0.to_le_bytes()[..], &commit.to_le_bytes(), &mark.to_le_bytes()];
        fill(&mut &mut bytes[..], &fields);
        let checksum = checksum(&bytes, stamp, slot);
        bytes[CHECKED_BYTES..].copy_from_slice(&checksum);
        bytes
    }

    fn decode(bytes: &[u8; ENTRY_BYTES], stamp: u64, slot: u32) -> Option<Self> {
        if *bytes == [0; ENTRY_BYTES] || field(bytes, CHECKED_BYTES) != checksum(bytes, stamp, slot)
        {
            return None;
        }
        Some(Self {
            entity: EntityKey(u64::from_le_bytes(field(bytes, 0))),
            commit: u64::from_le_bytes(field(bytes, 8)),
            mark: Mark::from_le_bytes(field(bytes, 16)),
        })
    }
}

fn checksum(entry: &[u8; ENTRY_BYTES], stamp: u64, slot: u32) -> [u8; 4] {
    let mut checked = [0; CHECKED_BYTES + 12];
    let parts = [&stamp.to_le_bytes()[..], &slot.to_le_bytes(), &entry[..CHECKED_BYTES]];
    fill(&mut &mut checked[..], &parts);
    crc32fast::hash(&checked).to_le_bytes()
}

/// A file's entries by slot, up to the last that is intact.
pub(super) fn entries(file: &[u8], stamp: u64) -> Vec<Option<Entry>> {
    let mut entries: Vec<_> = (file.as_chunks().0.iter().zip(0..))
        .map(|(bytes, slot)| Entry::decode(bytes, stamp, slot))
        .collect();
    entries.truncate(entries.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
    entries
}

/// A slot's new mark.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub(super) segment: u32,
    pub(super) slot: u32,
    pub(super) entity: EntityKey,
    pub(super) mark: Mark,
}

impl Change {
    pub(super) fn new(location: Location, entity: EntityKey, mark: Mark) -> Self {
        Self { segment: location.segment, slot: location.slot, entity, mark }
    }

    pub(super) fn entry(self, commit: u64) -> Entry {
        Entry { entity: self.entity, commit, mark: self.mark }
    }

    pub(super) fn encode(self) -> [u8; CHANGE_BYTES] {
        let mut bytes = [0; CHANGE_BYTES];
        let rest = &mut &mut bytes[..];
        fill(rest, &[&self.segment.to_le_bytes(), &self.slot.to_le_bytes()]);
        fill(rest, &[&self.entity.0.to_le_bytes(), &self.mark.to_le_bytes()]);
        bytes
    }

    pub(super) fn decode_all(payload: &[u8]) -> impl Iterator<Item = Self> {
        payload.as_chunks::<CHANGE_BYTES>().0.iter().map(|bytes| Self {
            segment: u32::from_le_bytes(field(bytes, 0)),
            slot: u32::from_le_bytes(field(bytes, 4)),
            entity: EntityKey(u64::from_le_bytes(field(bytes, 8))),
            mark: Mark::from_le_bytes(field(bytes, 16)),
        })
    }
}
