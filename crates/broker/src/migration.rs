//! Brings a store of format 1 over to the present format.
//!
//! Each old file is copied into the new log, which is committed, and only then is the file deleted.
//! A crash in between leaves its records twice, and of two copies a queue keeps the later. So it
//! needs room for one more file, not for a second store.
//!
//! ```text
//! N.log:     MAGIC | a mark for each slot | record | record | ... | zeros
//! record:    checksum | payload length | first mark | queue | sequence number | payload
//! sequences: MAGIC | queue, last sequence number | ... | zeros
//! ```
//!
//! The n-th record owns the n-th slot. A slot of zero leaves the record's first mark in force.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::amqp::Value;
use crate::queue::{Details, Envelope, State};
use crate::store::{EntityKey, Holder, Incident, LOCK_FILE, Limits, Store};

const MAGIC: &[u8; 16] = b"autobus queue 01";
/// Put in place of `MAGIC` once the sequence numbers have been taken over. The version that wrote
/// format 1 refuses such a folder, where it would otherwise start on it as if it were empty.
const MIGRATED: &[u8; 16] = b"autobus queue 02";
const RECORDS_AT: usize = 64 << 10;
/// A file had this size before anything was written to it.
const LEAST_FILE_BYTES: usize = 4 << 20;
const HEADER_BYTES: usize = 28;
const FREE: u32 = u32::MAX;
/// The kind of record that the first field of a message's details gives.
const MESSAGE: u8 = 0;

/// Whether a folder holds anything of format 1.
pub(crate) fn is_due(path: &Path) -> bool {
    old_files(path).is_ok_and(|names| !names.is_empty())
        || matches!(old_sequences(path), Ok(Some(_)))
}

/// Migrates what there is of format 1 in a folder, which may be nothing.
pub(crate) fn run(path: &Path, limits: Limits) -> io::Result<()> {
    if !is_due(path) {
        return Ok(());
    }
    let mut store = Store::open(path, limits, |_, _| {})?;
    // Both are read again, now that no other process can be writing them.
    if let Some(sequences) = old_sequences(path)? {
        for (entity, last) in sequences {
            store.note_sequence(entity, last);
        }
        store.checkpoint()?;
        let mut file = File::options().write(true).open(path.join(LOCK_FILE))?;
        file.write_all(MIGRATED)?;
        file.set_len(MIGRATED.len() as u64)?;
        file.sync_all()?;
    }
    for name in old_files(path)? {
        let mut incident = Incident::default();
        copy_records(&fs::read(path.join(&name))?, &mut store, &mut incident)?;
        if !incident.losses.is_empty() {
            store.keep_aside(&name, &mut incident)?;
            store.note_incident(incident);
        }
        store.commit()?;
        store.checkpoint()?;
        store.shed(usize::MAX);
        fs::remove_file(path.join(name))?;
        // A file that came back later would stand over newer records.
        if cfg!(unix) {
            File::open(path)?.sync_all()?;
        }
    }
    store.close()
}

/// The names of the files of format 1, oldest first.
fn old_files(path: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(path)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.strip_suffix(".log").is_some_and(|number| number.parse::<u32>().is_ok()) {
            names.push(name);
        }
    }
    names.sort_unstable();
    Ok(names)
}

fn old_sequences(path: &Path) -> io::Result<Option<Vec<(EntityKey, u64)>>> {
    let contents = fs::read(path.join(LOCK_FILE))?;
    let Some(entries) = contents.strip_prefix(MAGIC) else { return Ok(None) };
    let (words, _) = entries.as_chunks();
    let sequences = (words.as_chunks().0.iter())
        .map(|&[queue, last]| (EntityKey(u64::from_le_bytes(queue)), u64::from_le_bytes(last)))
        .take_while(|&(queue, _)| queue != EntityKey(0));
    Ok(Some(sequences.collect()))
}

fn copy_records(file: &[u8], store: &mut Store, incident: &mut Incident) -> io::Result<()> {
    let (marks, mut rest) = file.split_at(RECORDS_AT.min(file.len()));
    let marks = marks.get(MAGIC.len()..).unwrap_or_default();
    for &slot in marks.as_chunks().0 {
        let Some(header) = rest.first_chunk::<HEADER_BYTES>() else { break };
        let [checksum, length, first_mark, low_queue, high_queue, low, high] =
            std::array::from_fn(|at| u32::from_le_bytes(header.as_chunks().0[at]));
        let length = HEADER_BYTES.saturating_add(length as usize);
        let Some(record) = rest.get(..length).filter(|_| length > HEADER_BYTES) else { break };
        rest = &rest[length..];
        let mark = match u32::from_le_bytes(slot) {
            0 => first_mark,
            mark => mark,
        };
        let entity = EntityKey(u64::from(high_queue) << 32 | u64::from(low_queue));
        let sequence = u64::from(high) << 32 | u64::from(low);
        if checksum != crc32fast::hash(&record[4..]) {
            if mark != FREE {
                incident.loss(Some(entity)).messages += 1;
            }
            continue;
        }
        store.note_sequence(entity, sequence);
        if mark != FREE {
            copy_record(entity, sequence, mark, &record[HEADER_BYTES..], store)?;
        }
    }
    // Format 1 has no way to find the next record after a damaged length, or to count those left.
    let is_cut = (MAGIC.len()..LEAST_FILE_BYTES).contains(&file.len());
    if is_cut || rest.iter().any(|&byte| byte != 0) {
        incident.loss(None).messages += 1;
    }
    Ok(())
}

fn copy_record(
    entity: EntityKey,
    sequence: u64,
    mark: u32,
    payload: &[u8],
    store: &mut Store,
) -> io::Result<()> {
    let mut message = payload;
    let details = Value::skim(&mut message).unwrap_or(Value::NULL);
    let [kind, enqueued_at, expires_at, session, scheduled_as, fingerprint, until] =
        details.fields();
    let (Some(MESSAGE), Some(enqueued_at), Some(expires_at)) =
        (kind.integer(), enqueued_at.integer(), expires_at.integer())
    else {
        // The states of sessions and the fingerprints of ids are written as they were.
        return store.append(&[Holder::plain(entity)], [payload, &[]]).map(drop);
    };
    let session = session.text();
    let envelope = Envelope { enqueued_at, session, scheduled_as: scheduled_as.integer(), hops: 0 };
    let mark = State::from_mark(mark).to_mark(session.is_some());
    let holder = Holder { entity, sequence, expires_at, mark };
    store.append(&[holder], [&Details::Message(envelope).encode(), message])?;
    // A message carried its own fingerprint, for a crash that came before the record of those.
    if let Some((fingerprint, until)) = fingerprint.uuid().zip(until.integer()) {
        let details = Details::Fingerprints(until).encode();
        store.append(&[Holder::plain(entity)], [&details, &fingerprint])?;
    }
    Ok(())
}
