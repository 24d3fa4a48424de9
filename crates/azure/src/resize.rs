//! Changes a namespace's capacity, and finds out what else that changed.
//!
//! The specification lets a PATCH carry the capacity, but no recording shows one that does: `az`,
//! PowerShell and Terraform read the namespace and PUT all of it back. A PATCH cannot reset anything,
//! so it comes first, and their way is the fallback.

use std::collections::BTreeSet;
use std::fmt;

use autobus_arm::ResourceId;
use autobus_engine::Units;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::client::Azure;
use crate::failure::{Failure, FailureKind};
use crate::namespaces::{API_VERSION, NamespaceReply};
use crate::observation::{Activity, Receipt};

/// What any resize changes.
const EXPECTED: &[&str] = &[
    "sku.capacity",
    "properties.updatedAt",
    "properties.provisioningState",
    "properties.status",
    "systemData",
    "etag",
];

/// A property of a namespace that is not as it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PropertyChange {
    /// Such as `properties.minimumTlsVersion`.
    pub path: String,
    /// Null if it was absent.
    pub before: Value,
    /// Null if it is absent.
    pub after: Value,
}

impl fmt::Display for PropertyChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show =
            |value: &Value| if value.is_null() { "nothing".into() } else { value.to_string() };
        write!(f, "{} went from {} to {}", self.path, show(&self.before), show(&self.after))
    }
}

impl Azure {
    /// Asks for a capacity, after [`Self::await_write_turn`]. `allowed` has the last word before
    /// each write leaves. It never sends `tags`, since a PATCH replaces the whole set.
    pub async fn set_capacity(
        &self,
        id: &ResourceId,
        location: &str,
        units: Units,
        allowed: impl Fn() -> bool,
    ) -> Result<Receipt, Failure> {
        let sku = json!({"name": "Premium", "tier": "Premium", "capacity": units});
        let body = json!({"location": location, "sku": sku});
        match self.write(Method::PATCH, id, API_VERSION, &body, &allowed).await {
            // Boxed, so that targets which never come here hold no room for it.
            Err(failure) if failure.has_status(405) => {
                Box::pin(self.put_capacity(id, units, allowed)).await
            }
            reply => reply.map(|reply| receipt(&reply)),
        }
    }

    /// Reads the whole namespace and writes it back with another capacity. A PUT resets what it
    /// leaves out, so ask for [`Self::side_effects`] once it has ended.
    pub async fn put_capacity(
        &self,
        id: &ResourceId,
        units: Units,
        allowed: impl Fn() -> bool,
    ) -> Result<Receipt, Failure> {
        let (before, api_version) = self.whole_namespace(id).await?;
        let reply = NamespaceReply::deserialize(&before).map_err(|error| {
            Failure::caused_by(FailureKind::Transient, "Azure's reply is unreadable", &error)
        })?;
        // What is read in the middle of another's write would undo it.
        if reply.observation()?.activity == Activity::Updating {
            return Err(Failure::new(FailureKind::Busy, "the namespace is being updated"));
        }
        let mut body = before.clone();
        body["sku"]["capacity"] = units.0.into();
        self.cache.before_put.lock().unwrap().insert(id.clone(), before);
        let reply = self.write(Method::PUT, id, api_version, &body, allowed).await;
        if reply.as_ref().is_err_and(|failure| failure.kind != FailureKind::Transient) {
            self.cache.before_put.lock().unwrap().remove(id);
        }
        reply.map(|reply| receipt(&reply))
    }

    /// What the last PUT changed besides the capacity. It answers once for each, and makes no
    /// request if there was none.
    pub async fn side_effects(&self, id: &ResourceId) -> Result<Vec<PropertyChange>, Failure> {
        if !self.cache.before_put.lock().unwrap().contains_key(id) {
            return Ok(Vec::new());
        }
        let (after, _) = Box::pin(self.whole_namespace(id)).await?;
        let before = self.cache.before_put.lock().unwrap().remove(id);
        Ok(before.map(|before| unexpected_changes(&before, &after)).unwrap_or_default())
    }
}

/// A 200 comes with the namespace, and a 202 with nothing.
fn receipt(reply: &[u8]) -> Receipt {
    if reply.is_empty() { Receipt::Queued } else { Receipt::Begun }
}

/// How two readings of a namespace differ, beyond what any resize changes.
pub(crate) fn unexpected_changes(before: &Value, after: &Value) -> Vec<PropertyChange> {
    let mut changes = Vec::new();
    compare("", before, after, &mut changes);
    changes
}

fn compare(path: &str, before: &Value, after: &Value, changes: &mut Vec<PropertyChange>) {
    if before == after || EXPECTED.contains(&path) {
        return;
    }
    if [before, after].iter().all(|value| value.is_object() || value.is_null()) {
        let members = [before, after].into_iter().filter_map(Value::as_object).flatten();
        for name in members.map(|(name, _)| name).collect::<BTreeSet<_>>() {
            let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            compare(&path, &before[name], &after[name], changes);
        }
    } else {
        let (path, before, after) = (path.to_owned(), before.clone(), after.clone());
        changes.push(PropertyChange { path, before, after });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_resize_should_not_change_is_reported() {
        let before = json!({
            "sku": {"capacity": 1},
            "tags": {"team": "shop"},
            "properties": {"updatedAt": "then", "disableLocalAuth": true, "zoneRedundant": true},
        });
        let after = json!({
            "sku": {"capacity": 2},
            "systemData": {"lastModifiedBy": "autobus"},
            "properties": {"updatedAt": "now", "disableLocalAuth": false, "zoneRedundant": true},
        });
        let said: Vec<_> =
            unexpected_changes(&before, &after).iter().map(|it| it.to_string()).collect();
        assert_eq!(
            said,
            [
                "properties.disableLocalAuth went from true to false",
                r#"tags.team went from "shop" to nothing"#
            ]
        );
    }
}
