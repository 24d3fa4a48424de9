//! One open file of a store.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// What a write that goes past the system's cache must be a multiple of, in place and in length.
pub(super) const BLOCK_BYTES: usize = 4096;

pub(super) struct StoreFile {
    file: File,
    path: PathBuf,
    identity: u64,
    /// The same file, opened to be written past the system's cache, once that has been tried.
    direct: OnceCell<Option<File>>,
}

impl StoreFile {
    pub(super) fn open(path: PathBuf) -> io::Result<Self> {
        Self::open_with(path, false)
    }

    /// Opens a file, made if need be, with space reserved so that no write below `bytes` runs out.
    pub(super) fn allocate(path: PathBuf, bytes: usize) -> io::Result<Self> {
        let opened = Self::open_with(path, true)?;
        if opened.file.metadata()?.len() < bytes as u64 {
            fs4::FileExt::allocate(&opened.file, bytes as u64)?;
        }
        Ok(opened)
    }

    fn open_with(path: PathBuf, create: bool) -> io::Result<Self> {
        match File::options().read(true).write(true).create(create).open(&path) {
            Ok(file) => {
                Ok(Self { file, identity: identity(&path)?, path, direct: OnceCell::new() })
            }
            Err(error) => Err(at_path(&path, &error)),
        }
    }

    /// Fails with [`ErrorKind::WouldBlock`] while another process has the lock.
    pub(super) fn lock(&self) -> io::Result<()> {
        self.file.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => {
                io::Error::new(ErrorKind::WouldBlock, "another process is using it")
            }
            fs::TryLockError::Error(error) => error,
        })
    }

    pub(super) fn read_all(&self, contents: &mut Vec<u8>) -> io::Result<()> {
        contents.resize(self.file.metadata()?.len() as usize, 0);
        self.read_at(0, contents).map_err(|error| at_path(&self.path, &error))
    }

    /// Makes what was written durable. A file that has been deleted or moved away would take the
    /// writes and the sync without complaint, so that is an error too.
    pub(super) fn sync(&self) -> io::Result<()> {
        self.file.sync_data()?;
        if identity(&self.path).is_ok_and(|now| now == self.identity) {
            return Ok(());
        }
        let problem = format!("{} has been deleted or replaced", self.path.display());
        Err(io::Error::new(ErrorKind::NotFound, problem))
    }

    /// Writes whole blocks from memory that is aligned as they are. The store has a cache of its
    /// own, and filling the system's too would take a third of the time.
    pub(super) fn write_blocks(&self, offset: usize, blocks: &[u8]) -> io::Result<()> {
        let Some(direct) = self.direct.get_or_init(|| open_direct(&self.path)) else {
            return self.write_at(offset, blocks);
        };
        match write_at(direct, offset, blocks) {
            // The disk's blocks are larger than ours.
            Err(error) if error.kind() == ErrorKind::InvalidInput => self.write_at(offset, blocks),
            outcome => outcome,
        }
    }

    pub(super) fn write_at(&self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        write_at(&self.file, offset, bytes)
    }

    pub(super) fn read_at(&self, offset: usize, buffer: &mut [u8]) -> io::Result<()> {
        cfg_select! {
            unix => std::os::unix::fs::FileExt::read_exact_at(&self.file, buffer, offset as u64),
            _ => {
                io::Seek::seek(&mut &self.file, io::SeekFrom::Start(offset as u64))?;
                io::Read::read_exact(&mut &self.file, buffer)
            }
        }
    }
}

fn at_path(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn write_at(file: &File, offset: usize, bytes: &[u8]) -> io::Result<()> {
    cfg_select! {
        unix => std::os::unix::fs::FileExt::write_all_at(file, bytes, offset as u64),
        _ => {
            io::Seek::seek(&mut &*file, io::SeekFrom::Start(offset as u64))?;
            io::Write::write_all(&mut &*file, bytes)
        }
    }
}

/// `None` where the system or the file system has no such way.
fn open_direct(path: &Path) -> Option<File> {
    cfg_select! {
        target_os = "linux" => {
            use std::os::unix::fs::OpenOptionsExt;

            File::options().write(true).custom_flags(libc::O_DIRECT).open(path).ok()
        }
        _ => {
            let _ = path;
            None
        }
    }
}

/// What tells the file at a path from another that might take its place.
fn identity(path: &Path) -> io::Result<u64> {
    // Asking for a file's times too would make Linux store new ones with its next sync.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

        if let Ok(status) = statx(CWD, path, AtFlags::empty(), StatxFlags::INO) {
            return Ok(status.stx_ino);
        }
    }
    cfg_select! {
        unix => Ok(std::os::unix::fs::MetadataExt::ino(&fs::metadata(path)?)),
        _ => fs::metadata(path).map(|_| 0),
    }
}
