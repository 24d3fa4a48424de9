//! A PostgreSQL server of a test's own, from Debian's package. It listens only on a socket in a
//! private folder. The tests of `serve` include this file too.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// PostgreSQL refuses to run as root, so root runs it as this user.
const NOBODY: u32 = 65_534;

/// A running server, which is stopped when dropped.
pub(crate) struct Postgres(TempDir);

impl Postgres {
    pub(crate) fn start() -> Self {
        // A socket's path must be short, and one that another user can reach.
        let server = Self(TempDir::new_in("/tmp").unwrap());
        if server.folder().metadata().unwrap().uid() == 0 {
            chown(server.folder(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        server.run("initdb", &["data", "-U", "autobus", "-A", "trust", "-E", "UTF8", "--no-sync"]);
        let options = format!("-F -h '' -k {}", server.folder().display());
        server.run("pg_ctl", &["start", "-D", "data", "-l", "log", "-o", &options]);
        server
    }

    /// The folder that holds its socket, and in which its programs run.
    pub(crate) fn folder(&self) -> &Path {
        self.0.path()
    }

    /// The URL of one of its databases. At first there is only `postgres`.
    pub(crate) fn url(&self, database: &str) -> String {
        format!("postgres://autobus@localhost/{database}?host={}", self.folder().display())
    }

    /// Runs one of PostgreSQL's programs, which must succeed.
    #[track_caller]
    pub(crate) fn run(&self, program: &str, arguments: &[&str]) {
        let output = self.command(program).args(arguments).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    }

    fn command(&self, program: &str) -> Command {
        let owner = self.folder().metadata().unwrap();
        let mut command = Command::new(programs().join(program));
        command.env_clear().current_dir(self.folder()).uid(owner.uid()).gid(owner.gid());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        _ = self.command("pg_ctl").args(["stop", "-D", "data", "-m", "immediate"]).output();
    }
}

fn programs() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let servers =
        versions.map(|entry| entry.path().join("bin")).filter(|bin| bin.join("initdb").exists());
    servers.max().expect("PostgreSQL is not installed; see .ci/install/postgresql.sh")
}
