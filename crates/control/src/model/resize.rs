//! A resize, from the intent to its outcome.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::event::Change;

/// A resize that has been, or is about to be, asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Resize {
    pub(crate) change: Change,
    pub(crate) method: Method,
    pub(crate) stage: ResizeStage,
    /// When it was stored; then when its answer came; and at last when it was given up.
    pub(crate) since: Timestamp,
    /// When the manual scale that it carries out was ordered.
    pub(crate) fulfils: Option<Timestamp>,
    /// Whether the setting's notifications have been written.
    pub(crate) announced: bool,
}

/// How the capacity is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Method {
    /// The capacity alone, which can harm nothing else.
    Patch,
    /// The whole namespace as it was read, which is what Microsoft's own tools do.
    Put,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ResizeStage {
    /// The intent is stored. After a crash, the request may or may not have left.
    Stored,
    /// It met a server error or a time-out, so it may have begun all the same.
    Unclear,
    /// Azure will begin it: a 202.
    Queued,
    /// Azure says that it has begun: a 200.
    Accepted,
    /// The namespace has been seen at work on it.
    Running,
    /// A PATCH that finished and changed nothing. The next try is a PUT.
    Ignored,
    /// It seems to have come to nothing. It is still ours if it lands after all.
    GivenUp,
}

impl ResizeStage {
    pub(crate) fn is_in_flight(self) -> bool {
        !matches!(self, Self::Ignored | Self::GivenUp)
    }

    pub(crate) fn is_accepted(self) -> bool {
        matches!(self, Self::Queued | Self::Accepted | Self::Running)
    }
}

impl Resize {
    /// Whether a namespace that is still at rest at its old size shows that this did nothing.
    pub(crate) fn is_overdue(&self, now: Timestamp) -> bool {
        let patience_secs = match (self.stage, self.method) {
            (ResizeStage::Unclear, _) => 5,
            // Short enough for the PUT to follow within half a minute.
            (ResizeStage::Accepted, Method::Patch) => 15,
            // As long as the request could have been waited for.
            (ResizeStage::Stored, _) => 20,
            (ResizeStage::Accepted, Method::Put) => 60,
            (ResizeStage::Queued, _) => 300,
            (ResizeStage::Running | ResizeStage::Ignored | ResizeStage::GivenUp, _) => return true,
        };
        now.duration_since(self.since) >= SignedDuration::from_secs(patience_secs)
    }
}
