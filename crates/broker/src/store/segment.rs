//! The layout of one file of the log.
//!
//! ```text
//! file:   MAGIC | a mark for each slot | record | record | ... | zeros
//! record: checksum | payload length | first mark | queue | sequence number | payload
//! ```
//!
//! The n-th record owns the n-th slot. A slot of zero leaves the record's first mark in force.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use super::{Key, Location, Mark, QueueKey, Record};

/// The last two bytes are the format's version.
pub(super) const MAGIC: &[u8; 16] = b"autobus queue 01";
pub(super) const RECORDS_AT: usize = 64 << 10;
pub(super) const MARK_BYTES: usize = size_of::<Mark>();
pub(super) const SLOTS: u16 = ((RECORDS_AT - MAGIC.len()) / MARK_BYTES) as u16;
pub(super) const HEADER_BYTES: usize = 28;
/// The mark of a record that is no longer needed.
pub(super) const FREE: Mark = Mark::MAX;

pub(super) fn slot_offset(slot: u16) -> usize {
    MAGIC.len() + usize::from(slot) * MARK_BYTES
}

/// Fills `record`, which must be exactly as long as its header and the parts of its payload.
pub(super) fn encode(record: &mut [u8], key: Key, mark: Mark, payload: [&[u8]; 2]) {
    let length = (record.len() - HEADER_BYTES) as u32;
    let (checksum, checked) = record.split_at_mut(4);
    let mut rest = &mut *checked;
    let parts = [
        &length.to_le_bytes()[..],
        &mark.to_le_bytes(),
        &key.queue.0.to_le_bytes(),
        &key.sequence.to_le_bytes(),
        payload[0],
        payload[1],
    ];
    for part in parts {
        rest.split_off_mut(..part.len()).expect("the record was sized").copy_from_slice(part);
    }
    checksum.copy_from_slice(&crc32fast::hash(checked).to_le_bytes());
}

pub(super) fn is_intact(record: &[u8]) -> bool {
    u32::from_le_bytes(field(record, 0)) == crc32fast::hash(&record[4..])
}

/// Every record in a file's contents, freed and damaged ones included.
pub(super) fn records(segment: u32, file: &[u8]) -> impl Iterator<Item = Record<'_>> {
    let mut offset = RECORDS_AT;
    (0..SLOTS).map_while(move |slot| {
        let header = file.get(offset..)?.get(..HEADER_BYTES)?;
        let payload_bytes = u32::from_le_bytes(field(header, 4));
        let length =
            (payload_bytes > 0).then(|| payload_bytes.saturating_add(HEADER_BYTES as u32))?;
        // A length that runs past the end makes the rest of the file one damaged record.
        let bytes = file[offset..].get(..length as usize).unwrap_or(&file[offset..]);
        let location = Location { segment, offset: offset as u32, length, slot };
        offset += bytes.len();
        let mark = match Mark::from_le_bytes(field(file, slot_offset(slot))) {
            0 => Mark::from_le_bytes(field(header, 8)),
            mark => mark,
        };
        let key = Key {
            queue: QueueKey(u64::from_le_bytes(field(header, 12))),
            sequence: u64::from_le_bytes(field(header, 20)),
        };
        Some(Record { key, mark, location, bytes })
    })
}

fn field<const WIDTH: usize>(bytes: &[u8], at: usize) -> [u8; WIDTH] {
    *bytes[at..].first_chunk().expect("the length was checked")
}

pub(super) fn read_at(mut file: &File, offset: usize, buffer: &mut [u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset as u64))?;
    file.read_exact(buffer)
}

pub(super) fn write_at(mut file: &File, offset: usize, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset as u64))?;
    file.write_all(bytes)
}

/// Asks the system to begin on what a sync will ask for, and does not wait. It is only a hint.
pub(super) fn start_writing_out(file: &File, range: std::ops::Range<usize>) {
    #[cfg(target_os = "linux")]
    #[expect(unsafe_code, reason = "there is no safe wrapper")]
    // SAFETY: the call takes no pointers, and `file` keeps the descriptor open.
    unsafe {
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
        libc::sync_file_range(
            descriptor,
            range.start as _,
            range.len() as _,
            libc::SYNC_FILE_RANGE_WRITE,
        );
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (file, range);
}
