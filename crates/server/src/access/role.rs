//! What someone who has signed in may do.

use serde::{Deserialize, Serialize};

/// Each role may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    /// Reading, short of keys, webhook URLs and what went into or came out of a deployment.
    Reader,
    /// Pinning, pausing and scaling by hand.
    Operator,
    /// Everything.
    Owner,
}

impl Role {
    pub(super) const ALL: [Self; 3] = [Self::Reader, Self::Operator, Self::Owner];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.name() == name)
    }

    /// The name that routes and the store use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Operator => "operator",
            Self::Owner => "owner",
        }
    }
}
