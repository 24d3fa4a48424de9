//! The data folder: its lock, its lasting name, and the room that is kept on its disk.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fs4::FileExt;
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::model::{Trouble, TroubleKind};
use crate::store::{Store, Which};

const DATABASE: &str = "control.db";
const MACHINE: &str = "machine";
const NAMESPACES: &str = "namespaces";
const RESERVE: &str = "reserve";

/// The size of a file that holds room for the database, for when something else fills the disk.
const RESERVE_BYTES: u64 = 16 << 20;
/// The reserve is given up when less than this is free.
const LOW_BYTES: u64 = 4 << 20;

/// Where the local namespaces of a data folder keep their messages.
pub(crate) fn namespaces(data: &Path) -> PathBuf {
    data.join(NAMESPACES)
}

/// Where a data folder keeps its SQLite database.
pub(crate) fn database(data: &Path) -> PathBuf {
    data.join(DATABASE)
}

/// A data folder that this process has to itself.
pub(crate) struct DataFolder {
    path: PathBuf,
    /// The system lets go of this lock when the process ends, however it ends.
    _lock: File,
}

impl DataFolder {
    /// Makes the folder if need be, locks it, and makes room on a full disk.
    pub(crate) fn lock(path: &Path) -> Result<Self> {
        let failed = |error| unusable(path, &error);
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path).map_err(failed)?;

        let lock = private_file(&path.join("lock")).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(failed(error)),
            Err(TryLockError::WouldBlock) => {
                let message = format!("another `autobus serve` is using {}", path.display());
                return Err(Error::conflict("DataFolderInUse", message));
            }
        }
        let folder = Self { path: std::path::absolute(path).map_err(failed)?, _lock: lock };
        folder.keep_room();
        Ok(folder)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Opens the SQLite database in the folder.
    pub(crate) async fn open_database(&self) -> Result<Store> {
        let path = database(&self.path);
        // The folder may be one that others can read. SQLite gives its other files this one's mode.
        private_file(&path).map_err(|error| unusable(&self.path, &error))?;
        Ok(Store::open_file(&path).await?)
    }

    /// Refuses a database that has never been used, if the folder has: going on would silently
    /// scale nothing.
    pub(crate) fn check_new_database(&self, is_shared: bool) -> Result<()> {
        let is_missed = self.has_messages() || (!is_shared && self.read_machine()?.is_some());
        if !is_missed {
            return Ok(());
        }
        let (folder, which) =
            (self.path.display(), if is_shared { "the database" } else { DATABASE });
        let message = format!(
            "{folder} has been used before, but {which} is empty. Restore it from a backup, or \
             give the --database that was used. To start afresh, with nothing attached and no \
             messages, move the folder away"
        );
        Err(Error::conflict("DatabaseLost", message))
    }

    /// The folder's lasting name, so that a local namespace runs only where its messages are.
    pub(crate) async fn machine(&self, store: &Store, is_shared: bool) -> Result<String> {
        if let Some(machine) = self.read_machine()? {
            return Ok(machine);
        }
        let mut former = None;
        let find_owner = |row: crate::store::TargetRow| {
            if !is_shared || namespaces(&self.path).join(row.target.folder_name()).exists() {
                former = former.take().or(row.target.machine);
            }
        };
        store.visit_targets(Which::EditedAfter(0), find_owner).await?;
        let path = self.path.join(MACHINE);
        if let Some(former) = former {
            let message = format!(
                "{} is missing, and without it no local namespace would start. Restore it, or \
                 write `{former}` into it",
                path.display()
            );
            return Err(Error::conflict("MachineLost", message));
        }

        let machine = Uuid::new_v4().to_string();
        let write = || {
            let mut file = private_file(&path)?;
            file.write_all(machine.as_bytes())?;
            file.sync_all()
        };
        write().map_err(|error| unusable(&self.path, &error))?;
        Ok(machine)
    }

    /// Gives up the reserve if the disk is full, and makes it again once there is room to spare.
    pub(crate) fn keep_room(&self) {
        let (path, Ok(free)) = (self.path.join(RESERVE), fs4::available_space(&self.path)) else {
            return;
        };
        if free < LOW_BYTES && fs::remove_file(&path).is_ok() {
            tracing::warn!(
                "the disk is full, so the room that was kept for the database is now in use"
            );
        } else if free > 3 * RESERVE_BYTES && !path.exists() {
            // Not every file system can set room aside. The controller works without.
            _ = private_file(&path).and_then(|file| file.allocate(RESERVE_BYTES));
        }
    }

    pub(crate) fn trouble(&self) -> Option<Trouble> {
        let free = fs4::available_space(&self.path).ok()?;
        let is_full = free < LOW_BYTES + RESERVE_BYTES && !self.path.join(RESERVE).exists();
        let text = "The disk of the data folder is full. Make room, or scaling will stop.";
        is_full.then(|| Trouble::new(TroubleKind::DiskFull, text))
    }

    fn has_messages(&self) -> bool {
        fs::read_dir(namespaces(&self.path)).is_ok_and(|mut entries| entries.next().is_some())
    }

    fn read_machine(&self) -> Result<Option<String>> {
        match fs::read_to_string(self.path.join(MACHINE)) {
            Ok(text) => Ok(Some(text.trim().to_owned()).filter(|name| !name.is_empty())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unusable(&self.path, &error)),
        }
    }
}

fn private_file(path: &Path) -> io::Result<File> {
    let mut file = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    file.append(true).create(true).open(path)
}

fn unusable(folder: &Path, error: &io::Error) -> Error {
    Error::unavailable(format!("cannot use {}: {error}", folder.display()))
}
