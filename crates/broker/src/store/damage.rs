//! What damage has cost, kept until somebody has been told.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{EntityKey, Store};
use crate::Loss;

/// The damage that one opening of the store found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Incident {
    pub(crate) id: u64,
    /// The names of the files that were missing.
    pub(crate) missing: Vec<String>,
    /// Where the files that were damaged have been kept, within the store's folder.
    pub(crate) kept: Vec<PathBuf>,
    /// For `None`, the entity could not be told.
    pub(crate) losses: Vec<(Option<EntityKey>, Loss)>,
}

impl Incident {
    /// The tally of one entity's losses.
    pub(crate) fn loss(&mut self, entity: Option<EntityKey>) -> &mut Loss {
        let at = self.losses.iter().rposition(|(key, _)| *key == entity).unwrap_or_else(|| {
            self.losses.push((entity, Loss::default()));
            self.losses.len() - 1
        });
        &mut self.losses[at].1
    }
}

impl Store {
    pub(crate) fn path(&self) -> &Path {
        self.directory.path()
    }

    /// The damage that has not been [acknowledged](Self::acknowledge), restarts notwithstanding.
    pub(crate) fn incidents(&self) -> &[Incident] {
        &self.incidents
    }

    pub(crate) fn acknowledge(&mut self, id: u64) {
        self.wants_checkpoint |= self.incidents.extract_if(.., |it| it.id == id).count() > 0;
    }

    /// Remembers an incident from the next checkpoint on, unless there is nothing in it.
    pub(crate) fn note_incident(&mut self, incident: Incident) {
        if !(incident.missing.is_empty() && incident.losses.is_empty()) {
            self.incidents.push(Incident { id: fastrand::u64(..), ..incident });
        }
    }

    /// Keeps a damaged file where nothing will delete it, or notes that it is missing.
    pub(crate) fn keep_aside(&mut self, name: &str, incident: &mut Incident) -> io::Result<()> {
        match self.directory.keep_aside(name) {
            Ok(Some(kept)) => incident.kept.push(kept),
            Ok(None) => incident.missing.push(name.to_owned()),
            // Only a namespace that starts can be drained to make room.
            Err(error) if error.kind() == io::ErrorKind::StorageFull => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
