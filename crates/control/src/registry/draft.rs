//! What the checks of every kind of resource start from.

use autobus_arm::ResourceId;
use autobus_arm::documents::SettingDocument;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::kind::Kind;
use super::members::Members;
use super::resource::{Resource, Written};
use crate::error::{Error, Result};
use crate::store::{Edit, Stored};

/// A resource on its way from a request to the store. Each kind fills in what is its own.
pub(super) struct Draft {
    pub(super) id: ResourceId,
    pub(super) stored: Option<Stored>,
    /// What is left of the request. Whatever is not moved to `body` is dropped.
    pub(super) given: Members,
    pub(super) properties: Members,
    pub(super) body: Map<String, Value>,
    pub(super) private: Value,
    pub(super) notes: Vec<String>,
    pub(super) setting: Option<SettingDocument>,
}

impl Draft {
    pub(super) fn new(
        kind: Kind,
        id: ResourceId,
        stored: Option<Stored>,
        given: Value,
    ) -> Result<Self> {
        let mut given = Members::of(given)?;
        let head = [("id", id.as_str()), ("name", id.name()), ("type", kind.resource_type())];
        Ok(Self {
            body: head.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect(),
            properties: given.object("properties")?,
            private: stored.as_ref().map_or(Value::Null, |stored| stored.private.clone()),
            notes: Vec::new(),
            setting: None,
            id,
            stored,
            given,
        })
    }

    /// Stores these members of the request as they came.
    pub(super) fn keep(&mut self, keys: &[&str]) {
        for &key in keys {
            self.body.extend(self.given.take(key).map(|value| (key.to_owned(), value)));
        }
    }

    /// Reads the location, which is fixed at creation, and the tags.
    pub(super) fn read_location_and_tags(&mut self, parent: Option<&Stored>) -> Result<()> {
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
    pub(super) async fn write(mut self, edit: &mut Edit, kind: Kind) -> Result<Written> {
        let now = Value::from(format!("{:.3}", Timestamp::now()));
        let dated = kind == Kind::Namespace || kind.is_entity();
        for key in ["createdAt", "updatedAt"].into_iter().filter(|_| dated) {
            let stored = self.stored.as_ref().map(|stored| &stored.body["properties"][key]);
            self.properties.set(key, stored.unwrap_or(&now).clone());
        }
        self.body.insert("properties".to_owned(), self.properties.into());
        let mut body = Value::from(self.body);
        let revision = match &self.stored {
            Some(stored) if stored.body == body && stored.private == self.private => {
                stored.revision
            }
            _ => {
                if dated && self.stored.as_ref().is_some_and(|stored| stored.body != body) {
                    body["properties"]["updatedAt"] = now;
                }
                edit.put(&self.id, &body, &self.private).await?;
                edit.revision()
            }
        };
        let resource = Resource { id: self.id, body, revision };
        Ok(Written {
            before: self.stored.map(|stored| stored.body),
            resource,
            notes: self.notes,
            setting: self.setting,
        })
    }
}
