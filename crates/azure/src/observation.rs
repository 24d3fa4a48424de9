//! What is seen of a namespace, and what comes back for a resize.

use autobus_engine::{Ladder, Units};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A namespace as it was seen.
#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    /// Means nothing unless it is at rest: Azure does not say which size an update shows.
    pub units: Units,
    /// The sizes that it can have.
    pub ladder: Ladder,
    /// Whether an operation is running on it.
    pub activity: Activity,
    /// Its `location`.
    pub region: String,
    /// In how many regions it is billed: more than one under Geo-Replication.
    pub regions: u32,
    /// When it was last written, if it says.
    pub updated: Option<Timestamp>,
}

/// ARM's `provisioningState`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Nothing is running.
    AtRest,
    /// An operation is running.
    Updating,
    /// At rest, after an operation that failed or was cancelled.
    Failed,
}

/// What came back for a resize that was not refused. None of these means that it is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Receipt {
    /// It has begun.
    Begun,
    /// It will begin: ARM's 202.
    Queued,
    /// A server error or a time-out, so it may have begun all the same.
    Unclear,
}

/// The least size for so many entities: "Service Bus quotas" gives each unit 1,000.
pub fn floor_for(entities: usize) -> Units {
    Units(entities.div_ceil(1_000) as u32)
}
