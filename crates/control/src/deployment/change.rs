//! What a deployment does to each resource, in the shape of ARM's what-if.

use autobus_arm::ResourceId;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::resources::{Written, hide_webhooks};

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

/// What happens to a resource or to one of its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChangeType {
    /// It is new.
    Create,
    /// It is changed.
    Modify,
    /// It is removed. Only a member ever is.
    Delete,
    /// It is as the deployment wants it already.
    NoChange,
    /// It is left out, as was asked.
    Ignore,
}

/// One member that differs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    /// Where it is, such as `sku.capacity`.
    pub path: String,
    /// How it differs.
    pub property_change_type: ChangeType,
    /// Its value before.
    pub before: Value,
    /// Its value after.
    pub after: Value,
}

impl ResourceChange {
    pub(super) fn of(Written { before, resource, .. }: Written) -> Self {
        let (mut before, mut after) = (before.unwrap_or_default(), resource.body);
        let change_type = ChangeType::between(&before, &after);
        let mut delta = Vec::new();
        if change_type == ChangeType::Modify {
            compare("", &before, &after, &mut delta);
            delta.retain(|difference| difference.path != "properties.updatedAt");
        }
        // This ends up in build logs, and a URL that is being replaced may still be good.
        [&mut before, &mut after].into_iter().for_each(hide_webhooks);
        for Difference { path, before, after, .. } in &mut delta {
            for value in [before, after].into_iter().filter(|value| !value.is_null()) {
                match path.contains(".webhooks") {
                    true => *value = "***".into(),
                    false => hide_webhooks(value),
                }
            }
        }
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

impl ChangeType {
    fn between(before: &Value, after: &Value) -> Self {
        match (before, after) {
            _ if before == after => Self::NoChange,
            (Value::Null, _) => Self::Create,
            (_, Value::Null) => Self::Delete,
            _ => Self::Modify,
        }
    }
}

fn compare(path: &str, before: &Value, after: &Value, delta: &mut Vec<Difference>) {
    match (before, after) {
        _ if before == after => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare(&path, &before[key], &after[key], delta);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            for index in 0..old.len().max(new.len()) {
                compare(&format!("{path}[{index}]"), &before[index], &after[index], delta);
            }
        }
        _ => delta.push(Difference {
            path: path.to_owned(),
            property_change_type: ChangeType::between(before, after),
            before: before.clone(),
            after: after.clone(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_members_that_differ_are_named() {
        let before =
            json!({"sku": {"name": "Premium", "capacity": 1}, "tags": {"old": "x"}, "list": [1]});
        let after = json!({"sku": {"name": "Premium", "capacity": 4}, "tags": {}, "list": [1, 2]});
        let mut delta = Vec::new();
        compare("", &before, &after, &mut delta);
        let found: Vec<_> =
            delta.iter().map(|each| (each.path.as_str(), each.property_change_type)).collect();
        let expected = [
            ("sku.capacity", ChangeType::Modify),
            ("tags.old", ChangeType::Delete),
            ("list[1]", ChangeType::Create),
        ];
        assert_eq!(found, expected);
    }
}
