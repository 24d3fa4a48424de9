//! What the client keeps between calls, so that many askers share one answer.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use autobus_arm::ResourceId;
use autobus_engine::{Metric, Point};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::failure::Failure;
use crate::observation::Observation;
use crate::sizes::Scale;

/// A list serves for just under the minute between two evaluations.
pub(crate) const LIST_GOOD_FOR: Duration = Duration::from_secs(55);

/// What is kept for all subscriptions.
#[derive(Default)]
pub(crate) struct ClientCache {
    /// Oldest first. The lock also makes askers take turns, so that they leave ARM's limit to the
    /// control loop.
    pub(crate) recalled: Mutex<VecDeque<Recalled>>,
    /// Each namespace as it was just before a PUT, until it has been compared with what came of it.
    pub(crate) before_put: std::sync::Mutex<HashMap<ResourceId, Value>>,
}

/// What is kept for one subscription. Each lock is held while its list is read.
#[derive(Default)]
pub(crate) struct SubscriptionCache {
    pub(crate) namespaces: Mutex<NamespaceList>,
    pub(crate) settings: Mutex<Option<SettingList>>,
    pub(crate) scales: Mutex<Option<ScaleLog>>,
}

#[derive(Default)]
pub(crate) struct NamespaceList {
    pub(crate) since: Option<Instant>,
    /// How many targets have asked since then.
    pub(crate) asked: u32,
    /// By the key of their id.
    pub(crate) listed: HashMap<String, Observation>,
}

pub(crate) struct SettingList {
    pub(crate) begun: Instant,
    /// By the key of each setting's target: the setting's id if it is enabled.
    pub(crate) enabled: Result<HashMap<String, Option<ResourceId>>, Failure>,
    /// Whether no setting can be hidden from the list, once that has been asked.
    pub(crate) is_complete: Option<bool>,
}

/// What autoscale has written in a subscription's activity log.
pub(crate) struct ScaleLog {
    pub(crate) read: Instant,
    /// The second from which it was read.
    pub(crate) start: i64,
    /// By the target's id or bare name, in lower case. Oldest first.
    pub(crate) scales: Result<HashMap<String, Vec<Scale>>, Failure>,
}

/// The past of one metric.
pub(crate) struct Recalled {
    pub(crate) namespace: ResourceId,
    pub(crate) metric: Metric,
    pub(crate) grain_secs: i64,
    pub(crate) start: i64,
    pub(crate) read: Instant,
    pub(crate) points: Vec<Point>,
}
