//! What people have ordered for a target, beside its setting.

use autobus_arm::ResourceId;
use autobus_engine::{Pause, Policy, Units};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The standing orders for one target. By default an Azure target is only watched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Orders {
    /// When someone last allowed writes to Azure; `None` is to watch.
    pub(crate) apply: Option<Timestamp>,
    /// Whether it came by `attach`, and so has its history loaded whatever the policy.
    pub(crate) attached: bool,
    /// The setting on Azure that ours is a copy of. Webhooks go on naming it.
    pub(crate) origin: Option<ResourceId>,
    /// The revision at which our setting was a plain copy of that one, if it was.
    pub(crate) copied: Option<i64>,
    /// Outranks the controller's policy and the setting's `scaleMode`.
    pub(crate) policy: Option<Policy>,
    pub(crate) pause: Pause,
    pub(crate) pin: Option<Pin>,
    /// The latest manual scale. The loop remembers which one it has carried out.
    pub(crate) manual: Option<Manual>,
}

/// A size that holds, whatever the setting says, until a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    /// The size.
    pub units: Units,
    /// When autoscale takes over again.
    pub until: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Manual {
    pub(crate) units: Units,
    pub(crate) ordered: Timestamp,
}
