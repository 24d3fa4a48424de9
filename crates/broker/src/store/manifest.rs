//! What a store knows about itself at a checkpoint.
//!
//! ```text
//! file: MAGIC | length | JSON | checksum of all before it | what is left of longer ones
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};

use serde::{Deserialize, Serialize};

use super::record::MAGIC;
use super::{EntityKey, Incident, field};

const JSON_AT: usize = MAGIC.len() + 4;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub(super) secret: u64,
    /// The indexes have every mark up to this commit.
    pub(super) commit: u64,
    /// Later commits are in this segment or after it.
    pub(super) replay_from: u32,
    /// The segments that there must be, each with the number of slots that it had.
    pub(super) segments: BTreeMap<u32, u32>,
    /// Segments whose files were about to be deleted.
    pub(super) discarded: Vec<u32>,
    pub(super) sequences: Vec<(EntityKey, u64)>,
    pub(super) retired: BTreeSet<EntityKey>,
    /// Damage that nobody has been told of yet.
    pub(super) incidents: Vec<Incident>,
}

impl Manifest {
    pub(super) fn encode(&self) -> io::Result<Vec<u8>> {
        let json = serde_json::to_vec(self)?;
        let mut bytes = [&MAGIC[..], &(json.len() as u32).to_le_bytes(), &json].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// Gives `None` for one that is damaged, and an error for an intact one of another format.
    pub(super) fn decode(file: &[u8]) -> io::Result<Option<Self>> {
        let Some(checked) = checked_part(file) else { return Ok(None) };
        if !checked.starts_with(MAGIC) {
            let problem = "it was written by a later version of autobus";
            return Err(io::Error::new(ErrorKind::InvalidData, problem));
        }
        Ok(Some(serde_json::from_slice(&checked[JSON_AT..])?))
    }
}

fn checked_part(file: &[u8]) -> Option<&[u8]> {
    let length = u32::from_le_bytes(field(file.get(..JSON_AT)?, MAGIC.len()));
    let (checked, rest) = file.split_at_checked(JSON_AT.checked_add(length as usize)?)?;
    rest.starts_with(&crc32fast::hash(checked).to_le_bytes()).then_some(checked)
}
