//! The old and new values of an edit, in the shape of ARM's what-if.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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

impl Difference {
    /// The members in which two versions of a resource differ. Webhooks are hidden: this ends up in
    /// history and in build logs, and a URL that is being replaced may still be good.
    pub(crate) fn between(before: &Value, after: &Value) -> Vec<Self> {
        let mut differences = Vec::new();
        compare("", before, after, &mut differences);
        differences.retain(|difference| difference.path != "properties.updatedAt");
        for Self { path, before, after, .. } in &mut differences {
            for value in [before, after].into_iter().filter(|value| !value.is_null()) {
                if path.contains(".webhooks") {
                    *value = "***".into();
                } else {
                    hide_webhooks(value);
                }
            }
        }
        differences
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let brief = |value: &Value| match value {
            Value::Null => "none".to_owned(),
            Value::Object(_) => "{...}".to_owned(),
            Value::Array(_) => "[...]".to_owned(),
            _ => value.to_string(),
        };
        write!(f, "{}: {} -> {}", self.path.escape_debug(), brief(&self.before), brief(&self.after))
    }
}

/// Blanks the webhooks in a setting, or in a part of one. A webhook's URL, and the properties sent to
/// it, are what its receiver knows us by.
pub fn hide_webhooks(value: &mut Value) {
    match value {
        Value::Array(elements) => elements.iter_mut().for_each(hide_webhooks),
        Value::Object(members) => {
            for (key, member) in members {
                match member.as_array_mut().filter(|_| key.eq_ignore_ascii_case("webhooks")) {
                    Some(webhooks) => {
                        webhooks.fill(json!({"serviceUri": "https://hidden.invalid/"}))
                    }
                    None => hide_webhooks(member),
                }
            }
        }
        _ => {}
    }
}

impl ChangeType {
    pub(crate) fn between(before: &Value, after: &Value) -> Self {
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
