//! A namespace that is scaled, local or on Azure.

use autobus_arm::ResourceId;
use autobus_engine::{Policy, Units};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::authority::Authority;

/// Names a target for life. A namespace that is deleted and made again gets a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Uid(pub(crate) i64);

impl Uid {
    /// From 0 to 1, and evenly spread over targets.
    pub(crate) fn phase(self) -> f64 {
        f64::from(self.0 as u32) / f64::from(u32::MAX)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) uid: Uid,
    pub(crate) id: ResourceId,
    /// The machine that holds a local namespace's data; `None` on Azure.
    pub(crate) machine: Option<String>,
    /// Its autoscale setting. A target has one at most.
    pub(crate) setting: Option<ResourceId>,
    pub(crate) orders: Orders,
    /// The last edit to it, to its setting or to anything in the namespace.
    pub(crate) revision: i64,
    /// A local namespace's port; 0 until its first start.
    pub(crate) port: u16,
    /// Deleted, with data still to be removed.
    pub(crate) deleted: bool,
}

impl Target {
    /// A target that is not stored yet.
    pub(crate) fn new(id: ResourceId, machine: Option<String>) -> Self {
        Self {
            uid: Uid((uuid::Uuid::new_v4().as_u64_pair().1 >> 1) as i64),
            id,
            orders: Orders::new(machine.is_some()),
            machine,
            setting: None,
            revision: 0,
            port: 0,
            deleted: false,
        }
    }

    pub(crate) fn is_local(&self) -> bool {
        self.machine.is_some()
    }

    /// A namespace on Azure that was detached keeps its history, but is no longer shown.
    pub(crate) fn is_listed(&self) -> bool {
        !self.deleted && (self.is_local() || self.setting.is_some())
    }

    pub(crate) fn authority(&self) -> &Authority {
        &self.orders.authority
    }

    /// The name of the folder that holds a local namespace's messages.
    pub(crate) fn folder_name(&self) -> String {
        format!("{}-{:016x}", self.id.name().to_lowercase(), self.uid.0)
    }
}

/// What people have ordered for a target, beside its setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Orders {
    pub(crate) authority: Authority,
    /// Outranks the controller's policy and the setting's `scaleMode`.
    pub(crate) policy: Option<Policy>,
    /// Absent for a local namespace, and for one on Azure whose setting was only deployed.
    pub(crate) attached: Option<Attached>,
    /// The ids of deleted entities whose messages may still be stored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) deleted_queues: Vec<String>,
    /// When the newest loss of messages that a person has accepted was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) loss_accepted: Option<Timestamp>,
}

/// How a namespace on Azure was attached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Attached {
    /// The setting on Azure that ours stands in for. Webhooks go on naming it.
    pub(crate) origin: Option<ResourceId>,
    /// The fingerprint that our setting had as a plain copy of that one, if it was one.
    pub(crate) copied: Option<String>,
    /// Present while a configuration file declares it. It names the starter, if one was made for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) declared: Option<String>,
    /// The size that its owner vouches for, wherever nothing records one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) recorded_units: Option<Units>,
}

impl Orders {
    pub(crate) fn new(is_local: bool) -> Self {
        let authority = Authority::new(is_local);
        Self {
            authority,
            policy: None,
            attached: None,
            deleted_queues: Vec::new(),
            loss_accepted: None,
        }
    }

    /// Whether a configuration file declares it.
    pub(crate) fn is_declared(&self) -> bool {
        self.attached.as_ref().is_some_and(|attached| attached.declared.is_some())
    }

    /// The setting on Azure that ours stands in for.
    pub(crate) fn origin(&self) -> Option<&ResourceId> {
        self.attached.as_ref()?.origin.as_ref()
    }
}
