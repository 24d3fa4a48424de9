//! The resources that people manage: checked, stored and answered as Azure Resource Manager would.
//!
//! Every write, from a request, the portal or a deployment, goes through [`put`] or [`delete`].

mod authorization;
mod kind;
mod members;
mod namespace;
mod operations;
mod queue;
mod setting;

use autobus_arm::ResourceId;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

pub use self::authorization::{Keys, ROOT_RULE};
pub use self::kind::Kind;
use self::members::Members;
pub(crate) use self::namespace::{Hosting, hosting, named as namespace_named, set_units, sizes};
pub use self::operations::{Listing, Page, Resource};
pub use self::setting::hide_webhooks;
pub(crate) use self::setting::{check_bounds, free_id as free_setting_id, retarget, target_of};
use crate::store::{Edit, Filter, Stored, Target};
use crate::{Control, Error, Result};

/// The location of a resource group that is made without being asked for.
const DEFAULT_LOCATION: &str = "eastus";

/// What a write did.
#[derive(Clone, Debug)]
pub struct Written {
    /// The resource as it was, unless it is new.
    pub before: Option<Value>,
    /// The resource as it is.
    pub resource: Resource,
    /// What was accepted although Azure would not, or may surprise.
    pub notes: Vec<String>,
}

impl Written {
    /// Whether anything was written.
    pub fn changed(&self) -> bool {
        self.before.as_ref() != Some(&self.resource.body)
    }
}

/// A resource on its way from a request to the store. Each kind fills in what is its own.
struct Draft {
    id: ResourceId,
    stored: Option<Stored>,
    /// What is left of the request. Whatever is not moved to `body` is dropped.
    given: Members,
    properties: Members,
    body: Map<String, Value>,
    private: Value,
    notes: Vec<String>,
}

impl Draft {
    fn new(kind: Kind, id: ResourceId, stored: Option<Stored>, given: Value) -> Result<Self> {
        let mut given = Members::of(given)?;
        let head = [("id", id.as_str()), ("name", id.name()), ("type", kind.resource_type())];
        Ok(Self {
            body: head.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect(),
            properties: given.object("properties")?,
            private: stored.as_ref().map_or(Value::Null, |stored| stored.private.clone()),
            notes: Vec::new(),
            id,
            stored,
            given,
        })
    }

    /// Stores these members of the request as they came.
    fn keep(&mut self, keys: &[&str]) {
        for &key in keys {
            self.body.extend(self.given.take(key).map(|value| (key.to_owned(), value)));
        }
    }

    /// Reads the location, which is fixed at creation, and the tags.
    fn track(&mut self, parent: Option<&Stored>) -> Result<()> {
        let location_of = |stored: &Stored| stored.body["location"].as_str().map(str::to_owned);
        let key = |location: &str| location.replace(' ', "").to_lowercase();
        let location =
            match (self.stored.as_ref().and_then(location_of), self.given.text("location")?) {
                (Some(stored), Some(given)) if key(&stored) != key(&given) => {
                    let message =
                        format!("`{}` is in {stored}, and cannot move to {given}", self.id.name());
                    return Err(Error::conflict("InvalidResourceLocation", message).at("location"));
                }
                (stored, given) => stored.or(given).or_else(|| parent.and_then(location_of)),
            };
        let location =
            location.ok_or_else(|| Error::invalid("LocationRequired", "`location` is required"))?;
        let mut tags = Value::from(self.given.object("tags")?);
        for (name, value) in tags.as_object_mut().into_iter().flatten() {
            match value {
                Value::String(_) => {}
                Value::Number(_) | Value::Bool(_) => *value = value.to_string().into(),
                _ => {
                    return Err(self
                        .given
                        .wrong("tags", format!("must hold strings, and `{name}` is none")));
                }
            }
        }
        self.body.extend([("location".to_owned(), location.into()), ("tags".to_owned(), tags)]);
        Ok(())
    }

    /// Writes the resource, unless it is just as it was.
    async fn write(mut self, edit: &mut Edit, kind: Kind) -> Result<Written> {
        let now = Value::from(format!("{:.3}", Timestamp::now()));
        let dated = matches!(kind, Kind::Namespace | Kind::Queue);
        for key in ["createdAt", "updatedAt"].into_iter().filter(|_| dated) {
            let stored = self.stored.as_ref().map(|stored| &stored.body["properties"][key]);
            self.properties.set(key, stored.unwrap_or(&now).clone());
        }
        self.body.insert("properties".to_owned(), self.properties.into());
        let mut body = Value::from(self.body);
        let revision = match &self.stored {
            Some(stored) if stored.body == body => stored.revision,
            _ => {
                if dated {
                    body["properties"]["updatedAt"] = now;
                }
                edit.put(&self.id, &body, &self.private).await?;
                edit.revision()
            }
        };
        let resource = Resource { id: self.id, body, revision };
        Ok(Written { before: self.stored.map(|stored| stored.body), resource, notes: self.notes })
    }
}

/// Checks a resource and creates or replaces it.
pub(crate) async fn put(
    control: &Control,
    edit: &mut Edit,
    id: &ResourceId,
    body: Value,
) -> Result<Written> {
    let kind = Kind::of(id)?;
    control.check_subscription(id)?;
    let parent = parent(edit, kind, id).await?;
    let stored = edit.resource(id).await?;
    let id = match (&stored, &parent) {
        (Some(stored), _) => stored.id.clone(),
        (None, Some(parent)) => kind.id(&parent.id, id.name()),
        (None, None) => ResourceId::group(control.subscription_id(), id.name()),
    };
    kind.check_name(id.name())?;

    let body = if kind == Kind::Setting { setting::respell(&body) } else { body };
    let mut draft = Draft::new(kind, id, stored, body)?;
    if matches!(kind, Kind::Group | Kind::Namespace | Kind::Setting) {
        draft.track(parent.as_ref())?;
    }
    match (kind, &parent) {
        (Kind::Group, _) => {
            draft.keep(&["managedBy"]);
            draft.properties.set("provisioningState", "Succeeded");
        }
        (Kind::Namespace, _) => namespace::draft(edit, &mut draft).await?,
        (Kind::Queue, Some(namespace)) => queue::draft(&mut draft, namespace)?,
        (Kind::NamespaceRule | Kind::QueueRule, _) => authorization::draft(&mut draft)?,
        (Kind::Setting, _) => setting::draft(control, edit, &mut draft).await?,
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
        match kind {
            Kind::Setting => {
                setting::aim(edit, id, written.before.as_ref(), Some(&written.resource.body))
                    .await?
            }
            _ => touch(control, edit, id).await?,
        }
    }
    if kind == Kind::Namespace && written.before.is_none() {
        let rule = Kind::NamespaceRule.id(id, ROOT_RULE);
        Box::pin(put(control, edit, &rule, authorization::root_rule())).await?;
    }
    Ok(written)
}

/// Deletes a resource and all that is in it, messages too. Returns whether it was there.
pub(crate) async fn delete(control: &Control, edit: &mut Edit, id: &ResourceId) -> Result<bool> {
    Kind::of(id)?;
    control.check_subscription(id)?;
    let doomed = edit.resources(Filter { within: Some(id), ..Filter::default() }).await?;
    for stored in &doomed {
        edit.remove(&stored.id).await?;
        match Kind::of(&stored.id)? {
            Kind::Setting => setting::aim(edit, &stored.id, Some(&stored.body), None).await?,
            Kind::Namespace => {
                let Some(mut target) = edit.target(&stored.id).await? else { continue };
                // As on Azure, a setting does not outlive its target.
                if let Some(setting) = target.setting.take() {
                    edit.remove(&setting).await?;
                }
                edit.put_target(&Target { deleted: true, ..target }).await?;
            }
            Kind::Queue if stored.id == *id => {
                let Some(namespace) = id.parent() else { continue };
                let Some(mut target) = edit.target(&namespace).await? else { continue };
                target.orders.note_deleted_queue(queue::config(stored)?.id);
                edit.put_target(&target).await?;
            }
            _ if stored.id == *id => touch(control, edit, id).await?,
            _ => {}
        }
    }
    Ok(!doomed.is_empty())
}

/// A resource group, which is made first if it is not there.
pub(crate) async fn ensure_group(
    control: &Control,
    edit: &mut Edit,
    name: &str,
) -> Result<Resource> {
    Kind::Group.check_name(name)?;
    let id = ResourceId::group(control.subscription_id(), name);
    match edit.resource(&id).await? {
        Some(stored) => Ok(stored.into()),
        None => Ok(put(control, edit, &id, json!({"location": DEFAULT_LOCATION})).await?.resource),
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

/// The namespace that this is, or is in.
pub(crate) fn namespace_of(id: &ResourceId) -> Option<ResourceId> {
    std::iter::successors(Some(id.clone()), ResourceId::parent)
        .find(|id| id.is_type(Kind::Namespace.resource_type()))
}

/// Tells the control loop that something in a local namespace has changed.
async fn touch(control: &Control, edit: &mut Edit, id: &ResourceId) -> Result<()> {
    let Some(namespace) = namespace_of(id) else { return Ok(()) };
    let target = edit.target(&namespace).await?;
    let target =
        target.unwrap_or_else(|| Target::new(namespace, Some(control.machine().to_owned())));
    Ok(edit.put_target(&target).await?)
}
