//! A resource as callers see it.

use autobus_arm::ResourceId;
use autobus_arm::documents::SettingDocument;
use serde_json::Value;

use crate::store::Stored;

/// A resource as a GET shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    /// Its id, as it was spelled when it was made.
    pub id: ResourceId,
    /// Its JSON, in ARM's shape.
    pub body: Value,
    /// Rises with each change. Pass it to [`Control::put`](crate::Control::put) so as not to overwrite a newer one.
    pub revision: i64,
}

impl Resource {
    /// The namespace that it is aimed at, if it is an autoscale setting.
    pub fn target(&self) -> Option<ResourceId> {
        target_of(&self.body)
    }
}

impl From<Stored> for Resource {
    fn from(Stored { id, body, revision, .. }: Stored) -> Self {
        Self { id, body, revision }
    }
}

/// What a write did.
#[derive(Clone, Debug)]
pub struct Written {
    /// The resource as it was, unless it is new.
    pub before: Option<Value>,
    /// The resource as it is.
    pub resource: Resource,
    /// What was accepted although Azure would not, or may surprise.
    pub notes: Vec<String>,
    /// What it says, if it is an autoscale setting.
    pub(crate) setting: Option<SettingDocument>,
}

impl Written {
    /// Whether anything was written.
    pub fn changed(&self) -> bool {
        self.before.as_ref() != Some(&self.resource.body)
    }
}

/// The namespace that a stored setting is aimed at.
pub(super) fn target_of(setting: &Value) -> Option<ResourceId> {
    setting["properties"]["targetResourceUri"].as_str()?.parse().ok()
}
