//! What has gone wrong with the stored messages of a local namespace.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Losses {
    /// The latest damage to its files.
    pub(crate) damage: Option<Box<Finding>>,
    /// Its whole folder is missing, so it does not start.
    pub(crate) missing_folder: Option<Box<Finding>>,
    /// The ids of the damage that is in history, for as long as its process goes on reporting it.
    pub(crate) recorded: Vec<u64>,
    /// All the messages that it has ever lost to damage.
    pub(crate) messages: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Finding {
    pub(crate) found: Timestamp,
    pub(crate) text: String,
}

impl Losses {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What has been found since the finding that a person last accepted.
    pub(crate) fn unaccepted(&self, accepted: Option<Timestamp>) -> impl Iterator<Item = &Finding> {
        let findings = [&self.missing_folder, &self.damage].into_iter().flatten();
        findings.map(Box::as_ref).filter(move |finding| Some(finding.found) > accepted)
    }

    /// Whether a person has said to go on without the folder that is missing now.
    pub(crate) fn may_start_empty(&self, accepted: Option<Timestamp>) -> bool {
        self.missing_folder.as_ref().is_some_and(|finding| Some(finding.found) <= accepted)
    }
}
