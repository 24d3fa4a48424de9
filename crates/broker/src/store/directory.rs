//! The files of a store, and the lock that keeps a second process out of them.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use foldhash::HashMap;

use super::file::StoreFile;
use super::manifest::Manifest;

/// The descriptors that are kept open on segments. A file may have two.
pub(crate) const MAX_OPEN_FILES: usize = 128;
/// The file that carries the lock. Format 1 locked this one, and so the two exclude each other.
pub(crate) const LOCK_FILE: &str = "sequences";
/// They are written in turn, so that one is whole whatever happens to the other.
pub(super) const MANIFESTS: [&str; 2] = ["manifest", "manifest.copy"];
const DAMAGED: &str = "damaged";
/// Room is reserved for a manifest to grow by this much, so that a full disk cannot refuse it.
const MANIFEST_SLACK_BYTES: usize = 128 << 10;
/// Files that are kept to be written over. A sync of blocks that have been written before has no
/// need to change the file system's own records, and so takes half as long.
const MAX_SPARES: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Records,
    Index,
}

impl Part {
    pub(super) const BOTH: [Self; 2] = [Self::Records, Self::Index];

    pub(super) fn name(self, segment: u32) -> String {
        match self {
            Self::Records => format!("{segment:010}.records"),
            Self::Index => format!("{segment:010}.index"),
        }
    }
}

pub(super) struct Directory {
    path: PathBuf,
    open: HashMap<(u32, Part), StoreFile>,
    has_unsynced_names: bool,
    /// Files that already have the numbers of the next segments, and the number after those.
    spares: VecDeque<u32>,
    next_number: u32,
    /// Deleting waits for the disk, so it is not done on the thread that serves clients.
    deleter: Option<JoinHandle<io::Result<()>>>,
    _lock: StoreFile,
}

impl Directory {
    /// Fails with [`ErrorKind::WouldBlock`] while another process has the directory.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        if !path.is_dir() {
            let mut builder = fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            builder.recursive(true).create(path)?;
            sync_entries(&path.join(".."))?;
        }
        let lock = StoreFile::allocate(path.join(LOCK_FILE), 0)?;
        lock.lock()?;
        Ok(Self {
            path: path.to_owned(),
            open: HashMap::default(),
            has_unsynced_names: true,
            spares: VecDeque::new(),
            next_number: 0,
            deleter: None,
            _lock: lock,
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The number that the next segment will have.
    pub(super) fn next_segment(&self) -> u32 {
        self.spares.front().copied().unwrap_or(self.next_number)
    }

    pub(super) fn number_from(&mut self, number: u32) {
        self.next_number = number;
    }

    /// Gets the files of the next segment, with all their space reserved. Says whether they have
    /// been used before.
    pub(super) fn create(&mut self, bytes: [usize; 2]) -> io::Result<bool> {
        let (segment, is_reused) = (self.next_segment(), !self.spares.is_empty());
        let outcome = (Part::BOTH.into_iter().zip(bytes))
            .try_for_each(|(part, bytes)| self.allocate(segment, part, bytes));
        if is_reused {
            outcome?;
            self.spares.pop_front();
            return Ok(true);
        }
        if outcome.is_err() {
            // If the stubs cannot be removed either, the next attempt uses them.
            let _ = self.take_paths(segment).iter().try_for_each(|path| remove(path));
        }
        outcome?;
        self.next_number += 1;
        Ok(false)
    }

    pub(super) fn allocate(&mut self, segment: u32, part: Part, bytes: usize) -> io::Result<()> {
        self.has_unsynced_names |= !self.spares.contains(&segment);
        StoreFile::allocate(self.path.join(part.name(segment)), bytes).map(drop)
    }

    pub(super) fn sync_names(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.has_unsynced_names) { sync_entries(&self.path) } else { Ok(()) }
    }

    pub(super) fn file(&mut self, segment: u32, part: Part) -> io::Result<&StoreFile> {
        if self.open.len() >= MAX_OPEN_FILES / 2 {
            self.open.clear();
        }
        Ok(match self.open.entry((segment, part)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(StoreFile::open(self.path.join(part.name(segment)))?)
            }
        })
    }

    /// Reads a whole file, and says whether there is one. One that is missing reads as empty.
    pub(super) fn read(&mut self, segment: u32, part: Part, out: &mut Vec<u8>) -> io::Result<bool> {
        read(self.path.join(part.name(segment)), out)
    }

    /// Writes the manifest, once the files that it names and those that it forgets are durably so.
    pub(super) fn write_manifest(&mut self, manifest: &Manifest) -> io::Result<()> {
        self.finish_deleting()?;
        self.sync_names()?;
        let bytes = manifest.encode()?;
        for name in MANIFESTS {
            let path = self.path.join(name);
            self.has_unsynced_names |= !path.exists();
            let roomy = (bytes.len() + MANIFEST_SLACK_BYTES).next_power_of_two();
            // On a full disk it makes do with what was reserved before.
            let file =
                StoreFile::allocate(path.clone(), roomy).or_else(|_| StoreFile::open(path))?;
            file.write_at(0, &bytes)?;
            file.sync()?;
        }
        self.sync_names()
    }

    /// Gives a file a second name under `damaged/`, and returns it. `None` if there is no file.
    pub(super) fn keep_aside(&mut self, name: &str) -> io::Result<Option<PathBuf>> {
        let original = self.path.join(name);
        if !original.exists() {
            return Ok(None);
        }
        fs::create_dir_all(self.path.join(DAMAGED))?;
        let mut kept = Path::new(DAMAGED).join(name);
        for attempt in 2.. {
            if !self.path.join(&kept).exists() {
                break;
            }
            kept.set_file_name(format!("{name}.{attempt}"));
        }
        let path = self.path.join(&kept);
        // A link takes no space, but an index is about to be mended where it lies.
        if name.ends_with(".index") || fs::hard_link(&original, &path).is_err() {
            fs::copy(&original, &path).inspect_err(|_| _ = remove(&path))?;
        }
        sync_entries(&self.path.join(DAMAGED))?;
        self.has_unsynced_names = true;
        Ok(Some(kept))
    }

    /// Gets rid of segments that the manifest no longer needs, or keeps their files as spares.
    pub(super) fn dispose(&mut self, segments: Vec<(u32, bool)>) -> io::Result<()> {
        let mut unwanted = Vec::new();
        for (segment, is_reusable) in segments {
            let paths = self.take_paths(segment);
            if !is_reusable || self.spares.len() == MAX_SPARES {
                unwanted.extend(paths);
                continue;
            }
            for (path, part) in paths.into_iter().zip(Part::BOTH) {
                fs::rename(path, self.path.join(part.name(self.next_number)))?;
            }
            self.has_unsynced_names = true;
            self.spares.push_back(self.next_number);
            self.next_number += 1;
        }
        self.delete(unwanted)
    }

    pub(super) fn delete_spares(&mut self) -> io::Result<()> {
        let spares = std::mem::take(&mut self.spares);
        let paths = spares.into_iter().flat_map(|segment| self.take_paths(segment)).collect();
        self.delete(paths)
    }

    fn delete(&mut self, paths: Vec<PathBuf>) -> io::Result<()> {
        if !paths.is_empty() {
            self.finish_deleting()?;
            let work = move || paths.iter().try_for_each(|path| remove(path));
            self.deleter = Some(thread::Builder::new().spawn(work)?);
        }
        Ok(())
    }

    pub(super) fn finish_deleting(&mut self) -> io::Result<()> {
        let Some(deleter) = self.deleter.take() else { return Ok(()) };
        self.has_unsynced_names = true;
        deleter.join().expect("deleting does not panic")
    }

    /// Closes a segment's files, and gives their paths.
    fn take_paths(&mut self, segment: u32) -> [PathBuf; 2] {
        Part::BOTH.map(|part| {
            self.open.remove(&(segment, part));
            self.path.join(part.name(segment))
        })
    }
}

impl Drop for Directory {
    /// The lock is held until the last file is gone. One that is left is deleted by the next opener.
    fn drop(&mut self) {
        let _ = self.finish_deleting();
    }
}

/// The first copy of the manifest that is intact.
pub(super) fn read_manifest(path: &Path) -> io::Result<Option<Manifest>> {
    let mut contents = Vec::new();
    for name in MANIFESTS {
        read(path.join(name), &mut contents)?;
        if let Some(manifest) = Manifest::decode(&contents)? {
            return Ok(Some(manifest));
        }
    }
    Ok(None)
}

/// The numbers of the segments that have a file.
pub(super) fn segments(path: &Path) -> io::Result<BTreeSet<u32>> {
    let mut numbers = BTreeSet::new();
    for entry in fs::read_dir(path)? {
        let name = entry?.file_name();
        let number = name.to_str().and_then(|name| name.split_once('.')?.0.parse().ok());
        numbers.extend(number.filter(|&it| Part::BOTH.iter().any(|p| *p.name(it) == name)));
    }
    Ok(numbers)
}

fn read(path: PathBuf, out: &mut Vec<u8>) -> io::Result<bool> {
    match StoreFile::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            out.clear();
            Ok(false)
        }
        file => file?.read_all(out).map(|()| true),
    }
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// Makes the names in a directory durable, where the system needs that asked for.
fn sync_entries(directory: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(directory)?.sync_all() } else { Ok(()) }
}
