//! The rule that a subscription is made with.
//!
//! As on Azure, the first rule that is added through Resource Manager takes its place, and one that
//! is added through the administration API stands beside it.

use autobus_arm::ResourceId;
use serde_json::{Value, json};

use super::entity::DEFAULT_RULE;
use super::kind::Kind;
use crate::error::Result;
use crate::store::{Edit, Stored};

const GIVES_WAY: &str = "givesWay";

pub(super) fn id(subscription: &ResourceId) -> ResourceId {
    Kind::SubscriptionRule.id(subscription, DEFAULT_RULE)
}

/// Its body. The administration API shows a boolean filter as one, and not as SQL.
pub(super) fn body() -> Value {
    json!({"properties": {"sqlFilter": {"sqlExpression": "1=1", "isBoolean": true}}})
}

/// The private part by which it is told from a rule of the same name that somebody wrote.
pub(super) fn mark() -> Value {
    json!({GIVES_WAY: true})
}

/// Removes it, unless somebody has written or kept it.
pub(super) async fn give_way(edit: &mut Edit, subscription: &ResourceId) -> Result<()> {
    if let Some(rule) = untouched(edit, subscription).await? {
        edit.remove(&rule.id).await?;
    }
    Ok(())
}

/// Makes it a rule like any other.
pub(super) async fn keep(edit: &mut Edit, subscription: &ResourceId) -> Result<()> {
    if let Some(rule) = untouched(edit, subscription).await? {
        edit.put(&rule.id, &rule.body, &Value::Null).await?;
    }
    Ok(())
}

async fn untouched(edit: &mut Edit, subscription: &ResourceId) -> Result<Option<Stored>> {
    Ok(edit.resource(&id(subscription)).await?.filter(|rule| rule.private[GIVES_WAY] == true))
}
