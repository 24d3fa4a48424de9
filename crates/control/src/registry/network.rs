//! The network rules of a local namespace. They are kept for the tools that write them, and not enforced.

use serde_json::{Value, json};

use super::draft::Draft;
use crate::error::Result;

pub(super) fn draft(draft: &mut Draft) -> Result<()> {
    let properties = &mut draft.properties;
    let action = properties.word("defaultAction", &["Allow", "Deny"])?;
    let access = properties.word("publicNetworkAccess", &["Enabled", "Disabled"])?;
    properties.flag("trustedServiceAccessEnabled", false)?;
    for key in ["ipRules", "virtualNetworkRules"] {
        match properties.take(key) {
            Some(rules @ Value::Array(_)) => properties.set(key, rules),
            None => properties.set(key, json!([])),
            Some(_) => return Err(properties.wrong(key, "must be an array")),
        }
    }
    if action == "Deny" || access == "Disabled" {
        draft.notes.push(
            "network rules are stored, but a local namespace does not enforce them".to_owned(),
        );
    }
    Ok(())
}
