//! Every write, from a request, the portal or a deployment, goes through [`put`] or [`delete`].

use autobus_arm::ResourceId;
use serde_json::{Value, json};

use super::authorization::{self, ROOT_RULE};
use super::draft::Draft;
use super::entity::{self, Entity};
use super::kind::{Kind, namespace_of};
use super::relations::Relation;
use super::resource::{Resource, Written};
use super::subscription::Subscription;
use super::{default_rule, history, namespace, network, orders, quota, setting};
use crate::error::{Error, Result};
use crate::model::Target;
use crate::store::{Edit, Filter, Stored};

/// The location of a resource group that is made without being asked for.
pub(super) const DEFAULT_LOCATION: &str = "eastus";

/// Checks a resource and creates or replaces it.
pub(crate) async fn put(
    subscription: &Subscription,
    edit: &mut Edit,
    id: &ResourceId,
    body: Value,
) -> Result<Written> {
    let written = put_alone(subscription, edit, id, body).await?;
    for relation in Relation::touched_by(&written) {
        relation.check(edit).await?;
    }
    Ok(written)
}

/// The same, but the caller has yet to check the resource's [`Relation`]s to others.
pub(super) async fn put_alone(
    subscription: &Subscription,
    edit: &mut Edit,
    id: &ResourceId,
    body: Value,
) -> Result<Written> {
    let kind = Kind::of(id)?;
    subscription.check(id)?;
    let parent = parent(edit, kind, id).await?;
    let stored = edit.resource(id).await?;
    let id = match (&stored, &parent) {
        (Some(stored), _) => stored.id.clone(),
        (None, Some(parent)) => kind.id(&parent.id, id.name()),
        (None, None) => ResourceId::group(&subscription.id, id.name()),
    };
    kind.check_name(id.name())?;
    if let (Kind::Queue | Kind::Topic, None, Some(namespace)) = (kind, &stored, &parent) {
        quota::check_room(edit, namespace).await?;
    }

    let body = if kind == Kind::Setting { setting::respell(&body) } else { body };
    let mut draft = Draft::new(kind, id, stored, body)?;
    if matches!(kind, Kind::Group | Kind::Namespace | Kind::Setting) {
        draft.read_location_and_tags(parent.as_ref())?;
    }
    match (kind, &parent) {
        (Kind::Group, _) => {
            draft.keep(&["managedBy"]);
            draft.properties.set("provisioningState", "Succeeded");
        }
        (Kind::Namespace, _) => namespace::draft(edit, &mut draft).await?,
        (_, Some(parent)) if kind.is_entity() => {
            entity::draft(edit, kind, &mut draft, parent).await?
        }
        _ if kind.has_keys() => authorization::draft(&mut draft)?,
        (Kind::NetworkRules, _) => network::draft(&mut draft)?,
        (Kind::Setting, _) => setting::draft(subscription, edit, &mut draft).await?,
        _ => {
            return Err(Error::invalid(
                "BadRequest",
                format!("a {} cannot be written here", kind.noun()),
            ));
        }
    }

    let written = draft.write(edit, kind).await?;
    let id = &written.resource.id;
    if written.changed() {
        match &written.setting {
            Some(document) => {
                setting::aim(subscription, edit, id, written.before.as_ref(), document).await?
            }
            None => touch(subscription, edit, id).await?,
        }
    }
    match (kind, parent) {
        _ if written.before.is_some() => {}
        (Kind::Namespace, _) => {
            let rule = Kind::NamespaceRule.id(id, ROOT_RULE);
            Box::pin(put_alone(subscription, edit, &rule, authorization::root_rule())).await?;
        }
        (Kind::Subscription, _) => {
            let (rule, body) = (default_rule::id(id), default_rule::body());
            let rule = Box::pin(put_alone(subscription, edit, &rule, body)).await?.resource;
            edit.put(&rule.id, &rule.body, &default_rule::mark()).await?;
        }
        (Kind::SubscriptionRule, Some(holder)) => default_rule::give_way(edit, &holder.id).await?,
        _ => {}
    }
    Ok(written)
}

/// Deletes a resource and all that is in it, messages too. Returns whether it was there.
pub(crate) async fn delete(
    subscription: &Subscription,
    edit: &mut Edit,
    id: &ResourceId,
) -> Result<bool> {
    let kind = Kind::of(id)?;
    subscription.check(id)?;
    let doomed = edit.resources(Filter { within: Some(id), ..Filter::default() }).await?;
    for stored in &doomed {
        edit.remove(&stored.id).await?;
        match Kind::of(&stored.id)? {
            Kind::Setting => {
                setting::withdraw(subscription, edit, &stored.id, &stored.body).await?
            }
            Kind::Namespace => {
                let Some(mut target) = edit.target(&stored.id).await? else { continue };
                // As on Azure, a setting does not outlive its target.
                if let Some(setting) = target.setting.take() {
                    edit.remove(&setting).await?;
                }
                edit.put_target(&Target { deleted: true, ..target }).await?;
            }
            each if each.holds_messages() && kind.holds_messages() => {
                let Some(namespace) = namespace_of(id) else { continue };
                let Some(mut target) = edit.target(&namespace).await? else { continue };
                target.orders.deleted_queues.push(Entity::storage_id(&stored.private).to_owned());
                edit.put_target(&target).await?;
            }
            _ if stored.id == *id => touch(subscription, edit, id).await?,
            _ => {}
        }
    }
    if let Some(namespace) = namespace_of(id).filter(|_| !doomed.is_empty()) {
        let deleted = history::sentence(id, "deleted")?;
        match edit.target(&namespace).await? {
            Some(target) => edit.note(&target, deleted, Vec::new()).await?,
            // Its history goes with it, so only the log can tell.
            None => edit.log(namespace.name(), deleted),
        }
    }
    Ok(!doomed.is_empty())
}

/// Switches a namespace's setting on or off. Answers whether it has one.
pub(crate) async fn switch_setting(
    subscription: &Subscription,
    edit: &mut Edit,
    namespace: &ResourceId,
    on: bool,
) -> Result<bool> {
    let Some(id) = orders::target(edit, namespace).await?.setting else { return Ok(false) };
    let Some(mut stored) = edit.resource(&id).await? else { return Ok(false) };
    stored.body["properties"]["enabled"] = on.into();
    let written = put(subscription, edit, &id, stored.body).await?;
    history::record_write(edit, &written, &Default::default()).await?;
    Ok(true)
}

/// A resource group, which is made first if it is not there.
pub(crate) async fn ensure_group(
    subscription: &Subscription,
    edit: &mut Edit,
    name: &str,
) -> Result<Resource> {
    Kind::Group.check_name(name)?;
    let id = ResourceId::group(&subscription.id, name);
    match edit.resource(&id).await? {
        Some(stored) => Ok(stored.into()),
        None => {
            Ok(put(subscription, edit, &id, json!({"location": DEFAULT_LOCATION})).await?.resource)
        }
    }
}

/// The resource that must exist to hold this one. A group has none.
async fn parent(edit: &mut Edit, kind: Kind, id: &ResourceId) -> Result<Option<Stored>> {
    let Some(parent) = id.parent().filter(|_| kind != Kind::Group) else { return Ok(None) };
    let parent_kind = Kind::of(&parent)?;
    if kind.id(&parent, id.name()) != *id || (parent_kind == Kind::Group) != kind.is_top_level() {
        return Err(Error::invalid(
            "InvalidResourceId",
            format!("`{id}` is no place for a {}", kind.noun()),
        ));
    }
    match edit.resource(&parent).await? {
        None if parent_kind == Kind::Group => Err(parent_kind.missing(&parent)),
        None => Err(Error { code: "ParentResourceNotFound", ..parent_kind.missing(&parent) }),
        found => Ok(found),
    }
}

/// Tells the control loop that something in a local namespace has changed.
async fn touch(subscription: &Subscription, edit: &mut Edit, id: &ResourceId) -> Result<()> {
    let Some(namespace) = namespace_of(id) else { return Ok(()) };
    let target = edit.target(&namespace).await?;
    let target =
        target.unwrap_or_else(|| Target::new(namespace, Some(subscription.machine.clone())));
    Ok(edit.put_target(&target).await?)
}
