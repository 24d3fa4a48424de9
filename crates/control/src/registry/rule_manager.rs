//! Changes that the SDKs' rule managers ask for over AMQP.

use autobus_arm::ResourceId;
use autobus_broker::{RuleChange, RuleConfig, RuleRequest};

use super::administration::{EntityWrite, write_entity};
use super::entity::rule_properties;
use super::kind::Kind;
use super::subscription::Subscription;
use super::write;
use crate::error::Result;
use crate::store::Edit;

/// Adds or removes a rule, as the administration API would.
pub(crate) async fn change_rule(
    subscription: &Subscription,
    edit: &mut Edit,
    namespace: &ResourceId,
    request: &RuleRequest,
) -> Result<()> {
    let (topic, name) = &request.subscription;
    let holder = Kind::Subscription.id(&Kind::Topic.id(namespace, &topic.replace('/', "~")), name);
    let (RuleChange::Add(RuleConfig { name, .. }) | RuleChange::Remove(name)) = &request.change;
    Kind::SubscriptionRule.check_name(name)?;
    let id = Kind::SubscriptionRule.id(&holder, name);
    match &request.change {
        RuleChange::Add(rule) => {
            let properties = rule_properties(rule);
            let write =
                EntityWrite { id, properties, is_update: false, first_rule: None, keys: None };
            write_entity(subscription, edit, write).await
        }
        RuleChange::Remove(_) if write::delete(subscription, edit, &id).await? => Ok(()),
        RuleChange::Remove(_) => Err(Kind::SubscriptionRule.missing(&id)),
    }
}
