//! The layout of a segment's `.records` file. Numbers are little-endian.
//!
//! ```text
//! file:   MAGIC | secret | checksum | record | record | ...
//! record: stamp | checksum | payload length | commit | first slot | holders | payload | holder ...
//! holder: entity | sequence number | expiry | first mark
//! ```
//!
//! A record with no holders ends a commit. In place of a slot it has the number of records in the
//! commit, and its payload is the marks that the commit changed.
//!
//! After damage, the next record is found by its stamp, which is the store's secret mixed with the
//! segment's number. A checksum starts from the record's offset. So neither a message that holds a
//! copy of the log, nor what is left in a reused file, can be taken for a record.

use super::{EntityKey, Holder, Location, Mark, field, fill};

/// The last two bytes are the format's version.
pub(super) const MAGIC: &[u8; 16] = b"autobus queue 02";
pub(super) const RECORDS_AT: usize = MAGIC.len() + 12;
pub(super) const STAMP_BYTES: usize = 8;
pub(super) const HEADER_BYTES: usize = 32;
pub(super) const HOLDER_BYTES: usize = 28;
const CHECKED_FROM: usize = STAMP_BYTES + 4;

pub(super) fn stamp(secret: u64, segment: u32) -> u64 {
    secret ^ u64::from(segment)
}

pub(super) fn file_header(secret: u64) -> Vec<u8> {
    let mut header = [&MAGIC[..], &secret.to_le_bytes()].concat();
    header.extend(crc32fast::hash(&header).to_le_bytes());
    header
}

/// The secret that a file was written with, if its header is intact.
pub(super) fn secret_of(file: &[u8]) -> Option<u64> {
    let header = file.get(..RECORDS_AT)?;
    let secret = u64::from_le_bytes(field(header, MAGIC.len()));
    (header == file_header(secret)).then_some(secret)
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) payload_bytes: u32,
    pub(super) commit: u64,
    pub(super) slot: u32,
    pub(super) holders: u32,
}

impl Header {
    /// Reads a header without checking it.
    pub(super) fn decode(record: &[u8]) -> Self {
        Self {
            payload_bytes: u32::from_le_bytes(field(record, 12)),
            commit: u64::from_le_bytes(field(record, 16)),
            slot: u32::from_le_bytes(field(record, 24)),
            holders: u32::from_le_bytes(field(record, 28)),
        }
    }

    pub(super) fn record_bytes(self) -> usize {
        let holders = (self.holders as usize).saturating_mul(HOLDER_BYTES);
        holders.saturating_add(self.payload_bytes as usize).saturating_add(HEADER_BYTES)
    }

    pub(super) fn location(self, segment: u32, offset: usize) -> Location {
        let Self { payload_bytes, slot, .. } = self;
        Location { segment, offset: offset as u32, payload_bytes, slot }
    }
}

/// Fills `record`, which must be exactly as long as its header says.
pub(super) fn encode(
    record: &mut [u8],
    stamp: u64,
    offset: usize,
    header: Header,
    holders: &[Holder],
    payload: [&[u8]; 2],
) {
    let (mut front, checked) = record.split_at_mut(CHECKED_FROM);
    let rest = &mut &mut *checked;
    let Header { payload_bytes, commit, slot, holders: count } = header;
    fill(rest, &[&payload_bytes.to_le_bytes(), &commit.to_le_bytes()]);
    fill(rest, &[&slot.to_le_bytes(), &count.to_le_bytes()]);
    fill(rest, &payload);
    for Holder { entity, sequence, expires_at, mark } in holders {
        fill(rest, &[&entity.0.to_le_bytes(), &sequence.to_le_bytes()]);
        fill(rest, &[&expires_at.to_le_bytes(), &mark.to_le_bytes()]);
    }
    fill(&mut front, &[&stamp.to_le_bytes(), &checksum(offset, checked)]);
}

fn checksum(offset: usize, bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(offset as u32);
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

/// A record whose checksum holds.
pub(super) struct Intact<'a> {
    pub(super) header: Header,
    pub(super) offset: usize,
    pub(super) payload: &'a [u8],
    holders: &'a [u8],
}

impl Intact<'_> {
    /// Each holder as it was first written, with its location.
    pub(super) fn holders(&self, segment: u32) -> impl Iterator<Item = (Holder, Location)> {
        let first = self.header.location(segment, self.offset);
        let (holders, _) = self.holders.as_chunks::<HOLDER_BYTES>();
        holders.iter().enumerate().map(move |(later, bytes)| {
            let holder = Holder {
                entity: EntityKey(u64::from_le_bytes(field(bytes, 0))),
                sequence: u64::from_le_bytes(field(bytes, 8)),
                expires_at: i64::from_le_bytes(field(bytes, 16)),
                mark: Mark::from_le_bytes(field(bytes, 24)),
            };
            (holder, first.for_holder(later))
        })
    }
}

/// The record at the front of `bytes`, which were read from `offset`, if it is intact.
pub(super) fn check(bytes: &[u8], stamp: u64, offset: usize) -> Option<Intact<'_>> {
    let header = Header::decode(bytes.get(..HEADER_BYTES)?);
    let record = bytes.get(..header.record_bytes())?;
    if field(record, 0) != stamp.to_le_bytes()
        || field(record, STAMP_BYTES) != checksum(offset, &record[CHECKED_FROM..])
    {
        return None;
    }
    let (payload, holders) = record[HEADER_BYTES..].split_at(header.payload_bytes as usize);
    Some(Intact { header, offset, payload, holders })
}

/// Every intact record in a file's contents, whatever lies between them.
pub(super) fn scan(file: &[u8], stamp: u64) -> impl Iterator<Item = Intact<'_>> {
    let mut offset = RECORDS_AT;
    std::iter::from_fn(move || {
        loop {
            if let Some(record) = check(file.get(offset..)?, stamp, offset) {
                offset += record.header.record_bytes();
                return Some(record);
            }
            offset += 1 + memchr::memmem::find(file.get(offset + 1..)?, &stamp.to_le_bytes())?;
        }
    })
}
