//! What a deployment does to each resource, in the shape of ARM's what-if.

use autobus_arm::ResourceId;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{ChangeType, Difference, hide_webhooks};
use crate::registry::resource::Written;

/// What happens to one resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceChange {
    /// The resource.
    pub resource_id: ResourceId,
    /// What happens to it.
    pub change_type: ChangeType,
    /// The resource before, if it was there.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub before: Value,
    /// The resource after, unless it is left out.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub after: Value,
    /// The members that differ, for a resource that is modified.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delta: Vec<Difference>,
}

impl ResourceChange {
    pub(super) fn of(Written { before, resource, .. }: Written) -> Self {
        let (mut before, mut after) = (before.unwrap_or_default(), resource.body);
        let change_type = ChangeType::between(&before, &after);
        let delta = match change_type {
            ChangeType::Modify => Difference::between(&before, &after),
            _ => Vec::new(),
        };
        [&mut before, &mut after].into_iter().for_each(hide_webhooks);
        Self { resource_id: resource.id, change_type, before, after, delta }
    }

    pub(super) fn ignored(resource_id: ResourceId) -> Self {
        let change_type = ChangeType::Ignore;
        Self {
            resource_id,
            change_type,
            before: Value::Null,
            after: Value::Null,
            delta: Vec::new(),
        }
    }

    /// Every value that it shows.
    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let differences =
            self.delta.iter_mut().flat_map(|each| [&mut each.before, &mut each.after]);
        [&mut self.before, &mut self.after].into_iter().chain(differences)
    }
}
