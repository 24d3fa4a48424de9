//! The files of a store, and the lock that keeps a second process out of them.

use std::collections::hash_map::Entry;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use foldhash::HashMap;

use super::QueueKey;
use super::segment::{MAGIC, read_at, write_at};

/// Segment files that are kept open.
pub(crate) const MAX_OPEN_FILES: usize = 64;
/// Room for more queues than 16 units may have, reserved so that a full disk cannot refuse it.
const SEQUENCES_BYTES: usize = 256 << 10;

/// Deleting costs a sync, so under load this many segments are deleted together.
const DELETION_BATCH: usize = 16;

pub(super) struct Directory {
    path: PathBuf,
    open: HashMap<u32, File>,
    has_unsynced_names: bool,
    /// Segments that hold nothing live, and whether to delete them without waiting for more.
    discarded: Vec<u32>,
    wants_space: bool,
    /// Deleting waits for the disk, so it is not done on the thread that serves clients.
    deleter: Option<JoinHandle<io::Result<()>>>,
    /// Each queue's last sequence number, which must outlive the segment that used it. Entries
    /// never move and only grow, so a torn write does no harm. This file also carries the lock.
    sequences_file: File,
    sequences: Vec<(QueueKey, u64)>,
    positions: HashMap<QueueKey, usize>,
}

impl Directory {
    /// Fails with [`ErrorKind::WouldBlock`] while another process has the directory.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path)?;

        let file = options().create(true).open(path.join("sequences"))?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                io::Error::new(ErrorKind::WouldBlock, "another process is using it")
            }
            TryLockError::Error(error) => error,
        })?;
        let mut contents = vec![0; file.metadata()?.len() as usize];
        read_at(&file, 0, &mut contents)?;
        if contents.len() < SEQUENCES_BYTES {
            write_at(&file, 0, MAGIC)?;
            fs4::FileExt::allocate(&file, SEQUENCES_BYTES as u64)?;
            sync_entries(&std::path::absolute(path)?.join(".."))?;
        }
        check_version(&contents)?;

        let (words, _) = contents.get(MAGIC.len()..).unwrap_or_default().as_chunks();
        let sequences: Vec<_> = (words.as_chunks().0.iter())
            .map(|&[queue, last]| (QueueKey(u64::from_le_bytes(queue)), u64::from_le_bytes(last)))
            .take_while(|&(queue, _)| queue != QueueKey(0))
            .collect();
        let positions = sequences.iter().enumerate().map(|(at, &(queue, _))| (queue, at)).collect();

        Ok(Self {
            path: path.to_owned(),
            open: HashMap::default(),
            has_unsynced_names: true,
            discarded: Vec::new(),
            wants_space: true,
            deleter: None,
            sequences_file: file,
            sequences,
            positions,
        })
    }

    /// The numbers of the segments on disk, oldest first.
    pub(super) fn segments(&self) -> io::Result<Vec<u32>> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let name = entry?.file_name();
            numbers.extend(
                name.to_str().and_then(|name| name.strip_suffix(".log")?.parse::<u32>().ok()),
            );
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Makes a segment's file with all its space reserved, so that no later write can run out.
    pub(super) fn create(&mut self, segment: u32, bytes: usize) -> io::Result<()> {
        let path = segment_path(&self.path, segment);
        let attempt = || {
            let file = options().create(true).truncate(true).open(&path)?;
            fs4::FileExt::allocate(&file, bytes as u64)
                .and_then(|()| write_at(&file, 0, MAGIC))
                // If the stub cannot be removed either, the next attempt overwrites it.
                .inspect_err(|_| _ = fs::remove_file(&path))
        };
        attempt().or_else(|_| {
            self.want_space();
            self.delete_discarded()?;
            self.finish_deleting()?;
            attempt()
        })?;
        self.has_unsynced_names = true;
        Ok(())
    }

    pub(super) fn sync_names(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.has_unsynced_names) { sync_entries(&self.path) } else { Ok(()) }
    }

    pub(super) fn file(&mut self, segment: u32) -> io::Result<&File> {
        if self.open.len() >= MAX_OPEN_FILES {
            self.open.clear();
        }
        Ok(match self.open.entry(segment) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(options().open(segment_path(&self.path, segment))?)
            }
        })
    }

    pub(super) fn read(&mut self, segment: u32, contents: &mut Vec<u8>) -> io::Result<()> {
        let file = self.file(segment)?;
        contents.resize(file.metadata()?.len() as usize, 0);
        read_at(file, 0, contents)?;
        check_version(contents)
    }

    pub(super) fn discard(&mut self, segment: u32) {
        self.open.remove(&segment);
        self.discarded.push(segment);
    }

    pub(super) fn want_space(&mut self) {
        self.wants_space = true;
    }

    pub(super) fn delete_discarded(&mut self) -> io::Result<()> {
        let least = if std::mem::take(&mut self.wants_space) { 1 } else { DELETION_BATCH };
        if self.discarded.len() < least {
            return Ok(());
        }
        let entries = self.sequences.iter().flat_map(|&(queue, last)| [queue.0, last]);
        let contents: Vec<u8> = entries.flat_map(u64::to_le_bytes).collect();
        write_at(&self.sequences_file, MAGIC.len(), &contents)?;
        self.sequences_file.sync_data()?;
        self.finish_deleting()?;
        let paths: Vec<_> =
            self.discarded.drain(..).map(|it| segment_path(&self.path, it)).collect();
        self.deleter =
            Some(thread::Builder::new().spawn(|| paths.into_iter().try_for_each(fs::remove_file))?);
        Ok(())
    }

    fn finish_deleting(&mut self) -> io::Result<()> {
        self.deleter
            .take()
            .map_or(Ok(()), |deleter| deleter.join().expect("deleting does not panic"))
    }

    pub(super) fn last_sequence(&self, queue: QueueKey) -> u64 {
        self.positions.get(&queue).map_or(0, |&at| self.sequences[at].1)
    }

    pub(super) fn note_sequence(&mut self, queue: QueueKey, sequence: u64) {
        let at = *self.positions.entry(queue).or_insert_with(|| {
            self.sequences.push((queue, 0));
            self.sequences.len() - 1
        });
        self.sequences[at].1 = self.sequences[at].1.max(sequence);
    }
}

impl Drop for Directory {
    /// The lock is held until the last file is gone. One that is left is deleted by the next opener.
    fn drop(&mut self) {
        let _ = self.finish_deleting();
    }
}

fn options() -> fs::OpenOptions {
    let mut options = File::options();
    options.read(true).write(true);
    options
}

fn segment_path(directory: &Path, segment: u32) -> PathBuf {
    directory.join(format!("{segment:010}.log"))
}

/// A file that was made just before a crash may still be blank.
fn check_version(contents: &[u8]) -> io::Result<()> {
    match contents.first_chunk() {
        Some(magic) if magic != MAGIC && *magic != [0; MAGIC.len()] => Err(io::Error::new(
            ErrorKind::InvalidData,
            "it holds a file that this version of autobus did not write",
        )),
        _ => Ok(()),
    }
}

/// Makes the names in a directory durable, where the system needs that asked for.
fn sync_entries(directory: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(directory)?.sync_all() } else { Ok(()) }
}
