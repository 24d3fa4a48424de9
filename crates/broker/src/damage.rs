//! What damage to a namespace's files has cost, in terms for its owner.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The damage that was found at one start. It shows as a few sentences.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Damage {
    /// Tells it from any other.
    pub id: u64,
    /// The files that were not there.
    pub missing: Vec<PathBuf>,
    /// The damaged files, where they have been kept.
    pub kept: Vec<PathBuf>,
    /// What it cost each entity, by its path. For `None` the entity could not be told, and the
    /// count is an estimate.
    pub losses: Vec<(Option<String>, Loss)>,
}

/// What damage has cost one entity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    /// Messages that are gone.
    pub messages: u64,
    /// States of sessions, and lists of message ids for detecting duplicates, that are gone.
    pub other_records: u64,
    /// Messages that are back as they were sent, though they may have been settled since.
    pub in_doubt: u64,
}

impl Damage {
    /// The messages that are gone, from all entities.
    pub fn lost_messages(&self) -> u64 {
        self.losses.iter().map(|(_, loss)| loss.messages).sum()
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |count: u64, noun: &str| match count {
            1 => format!("1 {noun}"),
            _ => format!("{count} {noun}s"),
        };
        write!(f, "The message store was damaged.")?;
        if self.lost_messages() == 0 {
            write!(f, " No message was lost.")?;
        }
        for (entity, Loss { messages, other_records, in_doubt }) in &self.losses {
            let Some(entity) = entity else {
                let about = counted(*messages, "message");
                write!(
                    f,
                    " About {about} of unknown entities could not be read; there may be more."
                )?;
                continue;
            };
            if *messages > 0 {
                write!(f, " '{entity}' lost {}.", counted(*messages, "message"))?;
            }
            if *other_records > 0 {
                let records = counted(*other_records, "record");
                write!(f, " '{entity}' lost {records} of session states or message ids.")?;
            }
            if *in_doubt > 0 {
                let messages = counted(*in_doubt, "message");
                write!(f, " '{entity}' has {messages} back that may have been settled already.")?;
            }
        }
        match &self.missing[..] {
            [] => {}
            [only] => write!(f, " {} was missing.", only.display())?,
            [first, rest @ ..] => {
                let others = counted(rest.len() as u64, "other file");
                write!(f, " {} and {others} were missing.", first.display())?;
            }
        }
        match self.kept.first().and_then(|file| file.parent()) {
            Some(folder) => write!(f, " The damaged files are kept in {}.", folder.display()),
            None => Ok(()),
        }
    }
}
