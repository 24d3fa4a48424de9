//! `connection.json`: how a client on this machine finds a running server and signs in.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Where a server listens, and the owner's credentials. It has no `Debug`, to stay out of logs.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    /// The format of this file.
    #[serde(default)]
    pub version: u32,
    /// The API's origin, with no slash at the end.
    pub api_url: String,
    /// A link that signs in to the portal: once, and within minutes of the file being written.
    pub portal_url: String,
    /// The certificates for a client to trust.
    pub ca_file: PathBuf,
    /// The tenant to sign in to.
    pub tenant_id: String,
    /// The owner's client id.
    pub client_id: String,
    /// The owner's secret.
    pub client_secret: String,
    /// The subscription that holds the local resources.
    pub subscription_id: String,
}

impl Connection {
    pub(crate) const VERSION: u32 = 1;

    /// The file's place in a data folder.
    pub fn path(data: &Path) -> PathBuf {
        data.join("connection.json")
    }

    /// Reads the file in a data folder.
    pub fn read(data: &Path) -> io::Result<Self> {
        let connection: Self = serde_json::from_slice(&std::fs::read(Self::path(data))?)?;
        if connection.version > Self::VERSION {
            return Err(io::Error::other("it was written by a newer autobus"));
        }
        Ok(connection)
    }

    pub(crate) fn write(&self, data: &Path) -> io::Result<()> {
        write_private(&Self::path(data), &serde_json::to_vec_pretty(self)?)
    }
}

/// Replaces a file in one step with one that only this user can read.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
