//! A local namespace and all that is in it, as its process takes them.

use autobus_arm::ResourceId;
use autobus_arm::documents::NamespaceDocument;
use autobus_broker::{AccessKey, QueueConfig, TopicConfig};
use autobus_engine::Units;

use super::authorization;
use super::entity::{self, Entity};
use super::kind::Kind;
use crate::error::Result;
use crate::options::BrokerOptions;
use crate::store::{Edit, Filter, Store, Stored};

/// What a local namespace's process needs to know.
pub(crate) struct Hosting {
    pub(crate) namespace: NamespaceDocument,
    pub(crate) queues: Vec<QueueConfig>,
    pub(crate) topics: Vec<TopicConfig>,
    pub(crate) keys: Vec<AccessKey>,
}

impl Hosting {
    /// The names of its queues and topics.
    pub(crate) fn names(&self) -> Vec<&str> {
        let queues = self.queues.iter().map(|queue| queue.name.as_str());
        queues.chain(self.topics.iter().map(|topic| topic.name.as_str())).collect()
    }
}

/// Reads a namespace and everything in it.
pub(crate) async fn hosting(
    store: &Store,
    broker: &BrokerOptions,
    id: &ResourceId,
) -> Result<Option<Hosting>> {
    // One query, so that it sees one moment: a queue that seemed gone would lose its messages.
    let stored = store.resources(Filter { within: Some(id), ..Filter::default() }).await?;
    let (mut namespace, mut entities, mut rules) = (None, Vec::new(), Vec::new());
    for stored in stored {
        match Kind::of(&stored.id)? {
            Kind::Namespace => namespace = Some(NamespaceDocument::read(stored.body)),
            kind if kind.is_entity() => entities.push(Entity::read(stored)?),
            kind if kind.has_keys() => rules.push(stored),
            _ => {}
        }
    }
    let Some(namespace) = namespace else { return Ok(None) };
    let keys = keys_in_force(broker, id, &namespace, &rules)?;
    let (queues, topics) = entity::assemble(entities);
    Ok(Some(Hosting { namespace, queues, topics, keys }))
}

/// Reads only a namespace's keys.
pub(crate) async fn access_keys(
    store: &Store,
    broker: &BrokerOptions,
    id: &ResourceId,
) -> Result<Vec<AccessKey>> {
    let Some(namespace) = store.resource(id).await? else { return Ok(Vec::new()) };
    let mut rules = Vec::new();
    for kind in Kind::ALL.into_iter().filter(|kind| kind.has_keys()) {
        let resource_type = Some(kind.resource_type());
        rules.extend(
            store
                .resources(Filter { resource_type, within: Some(id), ..Filter::default() })
                .await?,
        );
    }
    keys_in_force(broker, id, &NamespaceDocument::read(namespace.body), &rules)
}

fn keys_in_force(
    broker: &BrokerOptions,
    id: &ResourceId,
    namespace: &NamespaceDocument,
    rules: &[Stored],
) -> Result<Vec<AccessKey>> {
    let own = rules.iter().filter(|_| namespace.takes_keys()).map(authorization::access_key);
    // Microsoft's emulator has no other way in, so its key does not heed `disableLocalAuth`.
    own.chain(broker.emulator_in(id).map(|_| Ok(authorization::emulator_key()))).collect()
}

/// Records the units that the control loop has put in force.
pub(crate) async fn set_units(edit: &mut Edit, namespace: &ResourceId, units: Units) -> Result<()> {
    let stored =
        edit.resource(namespace).await?.ok_or_else(|| Kind::Namespace.missing(namespace))?;
    let mut document = NamespaceDocument::read(stored.body);
    document.set_units(units);
    Ok(edit.put(&stored.id, document.json(), &stored.private).await?)
}
