//! A local namespace and all that is in it, as its process takes them.

use autobus_arm::ResourceId;
use autobus_arm::documents::NamespaceDocument;
use autobus_broker::{AccessKey, QueueConfig};
use autobus_engine::Units;

use super::kind::Kind;
use super::{authorization, queue};
use crate::error::Result;
use crate::store::{Edit, Filter, Store};

/// What a local namespace's process needs to know.
pub(crate) struct Hosting {
    pub(crate) namespace: NamespaceDocument,
    pub(crate) queues: Vec<QueueConfig>,
    pub(crate) keys: Vec<AccessKey>,
}

/// Reads a namespace and everything in it.
pub(crate) async fn hosting(store: &Store, namespace: &ResourceId) -> Result<Option<Hosting>> {
    // One query, so that it sees one moment: a queue that seemed gone would lose its messages.
    let stored = store.resources(Filter { within: Some(namespace), ..Filter::default() }).await?;
    let Some(own) = stored.iter().find(|stored| stored.id == *namespace) else { return Ok(None) };
    let namespace = NamespaceDocument::read(own.body.clone());
    let mut hosting = Hosting { namespace, queues: Vec::new(), keys: Vec::new() };
    for child in &stored {
        match Kind::of(&child.id)? {
            Kind::Queue => hosting.queues.push(queue::config(child)?),
            Kind::NamespaceRule | Kind::QueueRule if hosting.namespace.takes_keys() => {
                hosting.keys.push(authorization::access_key(child)?);
            }
            _ => {}
        }
    }
    Ok(Some(hosting))
}

/// Records the units that the control loop has put in force.
pub(crate) async fn set_units(edit: &mut Edit, namespace: &ResourceId, units: Units) -> Result<()> {
    let stored =
        edit.resource(namespace).await?.ok_or_else(|| Kind::Namespace.missing(namespace))?;
    let mut document = NamespaceDocument::read(stored.body);
    document.set_units(units);
    Ok(edit.put(&stored.id, document.json(), &stored.private).await?)
}
