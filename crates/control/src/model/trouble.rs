//! What can be wrong with a namespace, or with the controller that scales it.

use serde::{Deserialize, Serialize};

/// Something that needs a person's attention.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble {
    /// What sort of thing it is.
    pub kind: TroubleKind,
    /// What is wrong and what to do about it, in sentences.
    pub text: String,
}

/// The kinds of [`Trouble`], the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TroubleKind {
    /// No replica holds the lease, so nothing scales the namespaces on Azure.
    NoLeader,
    /// What is stored about the namespace cannot be read.
    Unreadable,
    /// A task of the controller ended or hung, and is being started again.
    Crashed,
    /// A local namespace has lost messages, or the folder that holds them.
    Damaged,
    /// A local namespace's process is frozen, or has not started.
    Down,
    /// The namespace has not been evaluated for too long.
    Stale,
    /// The namespace cannot be read or resized.
    Failing,
    /// The namespace's CPU is saturated, its requests are throttled or its memory has run out.
    Overloaded,
    /// Its requests are throttled, and more units did not help.
    Quota,
    /// The disk that holds the data folder is full.
    DiskFull,
    /// A rule has no data.
    Blind,
    /// Nobody is scaling the namespace.
    Unattended,
    /// Azure's own autoscale was switched on, so autobus only watches.
    GaveWay,
    /// A resize changed more than the capacity.
    Altered,
    /// The last attempt to notify one of its recipients failed.
    Undelivered,
    /// The configuration file was refused, or something in it cannot be done.
    Configuration,
    /// Declared namespaces were taken up on an empty database, without their pins and pauses.
    FreshStart,
}

impl Trouble {
    pub(crate) fn new(kind: TroubleKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }
}

impl TroubleKind {
    /// A stable one-word name, as in JSON and in Prometheus's labels.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoLeader => "noLeader",
            Self::Unreadable => "unreadable",
            Self::Crashed => "crashed",
            Self::Damaged => "damaged",
            Self::Down => "down",
            Self::Stale => "stale",
            Self::Failing => "failing",
            Self::Overloaded => "overloaded",
            Self::Quota => "quota",
            Self::DiskFull => "diskFull",
            Self::Blind => "blind",
            Self::Unattended => "unattended",
            Self::GaveWay => "gaveWay",
            Self::Altered => "altered",
            Self::Undelivered => "undelivered",
            Self::Configuration => "configuration",
            Self::FreshStart => "freshStart",
        }
    }

    /// A heading for people, which is also a webhook's `operation`.
    pub fn label(self) -> &'static str {
        match self {
            Self::NoLeader => "No Leader",
            Self::Unreadable => "Unreadable",
            Self::Crashed => "Crashed",
            Self::Damaged => "Messages Damaged",
            Self::Down => "Down",
            Self::Stale => "Stale",
            Self::Failing => "Failing",
            Self::Overloaded => "Overloaded",
            Self::Quota => "Quota",
            Self::DiskFull => "Disk Full",
            Self::Blind => "No Metrics",
            Self::Unattended => "Unattended",
            Self::GaveWay => "Watching",
            Self::Altered => "Properties Changed",
            Self::Undelivered => "Notifications Failing",
            Self::Configuration => "Configuration",
            Self::FreshStart => "Fresh Start",
        }
    }

    /// Whether autobus itself is not working, so that its latest decision counts for nothing.
    pub fn stops_the_loop(self) -> bool {
        matches!(self, Self::NoLeader | Self::Unreadable | Self::Crashed | Self::Down | Self::Stale)
    }
}
