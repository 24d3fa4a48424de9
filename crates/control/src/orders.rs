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
    /// The fingerprint that our setting had as a plain copy of that one, if it was one.
    pub(crate) copied: Option<String>,
    /// Outranks the controller's policy and the setting's `scaleMode`.
    pub(crate) policy: Option<Policy>,
    pub(crate) pause: Pause,
    pub(crate) pin: Option<Pin>,
    /// The latest manual scale. The loop remembers which one it has carried out.
    pub(crate) manual: Option<Manual>,
    /// The ids of the queues last deleted, oldest first, whose messages a crash may have left.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) deleted_queues: Vec<String>,
}

impl Orders {
    pub(crate) fn note_deleted_queue(&mut self, id: String) {
        const KEPT: usize = 100;
        self.deleted_queues.push(id);
        self.deleted_queues.drain(..self.deleted_queues.len().saturating_sub(KEPT));
    }

    /// The pin, unless it has expired.
    pub(crate) fn pin_at(&self, now: Timestamp) -> Option<Pin> {
        self.pin.filter(|pin| now < pin.until)
    }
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
