//! Writes of the administration API, where one request describes an entity together with its
//! authorization rules or its first rule.

use autobus_arm::ResourceId;
use serde_json::{Value, json};

use super::kind::{Kind, entity_path};
use super::subscription::Subscription;
use super::{authorization, default_rule, history, write};
use crate::error::{Error, Result};
use crate::store::{Edit, Filter};

/// An entity to create or to replace. It has no `Debug`, to keep keys out of logs.
pub struct EntityWrite {
    /// The queue, topic, subscription or rule.
    pub id: ResourceId,
    /// Its properties, as ARM names them.
    pub properties: Value,
    /// Whether it must be there already. Otherwise it must not.
    pub is_update: bool,
    /// The name and the properties of the rule that a new subscription gets in place of `$Default`.
    pub first_rule: Option<(String, Value)>,
    /// All the authorization rules of a queue or a topic. `None` leaves them as they are.
    pub keys: Option<Vec<KeyWrite>>,
}

/// An authorization rule within an [`EntityWrite`].
pub struct KeyWrite {
    /// Its name.
    pub name: String,
    /// Some of `Listen`, `Send` and `Manage`.
    pub rights: Vec<String>,
    /// The first key. Without one it stays as it is, or is made up.
    pub primary: Option<String>,
    /// Likewise the second.
    pub secondary: Option<String>,
}

pub(crate) async fn write_entity(
    subscription: &Subscription,
    edit: &mut Edit,
    EntityWrite { id, properties, is_update, first_rule, keys }: EntityWrite,
) -> Result<()> {
    let kind = Kind::of(&id)?;
    match (edit.resource(&id).await?, is_update) {
        (None, true) => return Err(kind.missing(&id)),
        (Some(_), false) => {
            let message = format!("the {} `{}` already exists", kind.noun(), entity_path(&id));
            return Err(Error::conflict("Conflict", message));
        }
        _ => {}
    }
    if let Some(holder) = id.parent().filter(|_| kind == Kind::SubscriptionRule) {
        default_rule::keep(edit, &holder).await?;
    }
    put(subscription, edit, &id, properties).await?;

    if let Some((name, properties)) = first_rule.filter(|_| !is_update) {
        Kind::SubscriptionRule.check_name(&name)?;
        put(subscription, edit, &Kind::SubscriptionRule.id(&id, &name), properties).await?;
    }
    match (keys, kind) {
        (Some(keys), Kind::Queue) => put_keys(subscription, edit, &id, Kind::QueueRule, keys).await,
        (Some(keys), Kind::Topic) => put_keys(subscription, edit, &id, Kind::TopicRule, keys).await,
        _ => Ok(()),
    }
}

async fn put(
    subscription: &Subscription,
    edit: &mut Edit,
    id: &ResourceId,
    properties: Value,
) -> Result<()> {
    let written = write::put(subscription, edit, id, json!({"properties": properties})).await?;
    history::record_write(edit, &written, &Default::default()).await
}

async fn put_keys(
    subscription: &Subscription,
    edit: &mut Edit,
    entity: &ResourceId,
    kind: Kind,
    keys: Vec<KeyWrite>,
) -> Result<()> {
    let resource_type = Some(kind.resource_type());
    let filter = Filter { resource_type, within: Some(entity), ..Filter::default() };
    for stored in edit.resources(filter).await? {
        if !keys.iter().any(|key| key.name.eq_ignore_ascii_case(stored.id.name())) {
            write::delete(subscription, edit, &stored.id).await?;
        }
    }
    for KeyWrite { name, rights, primary, secondary } in keys {
        kind.check_name(&name)?;
        let id = kind.id(entity, &name);
        put(subscription, edit, &id, json!({"rights": rights})).await?;
        for (which, key) in [("primary", primary), ("secondary", secondary)] {
            if let Some(key) = key {
                authorization::set_key(edit, &id, which, key).await?;
            }
        }
    }
    Ok(())
}
