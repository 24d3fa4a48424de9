//! An entity that has been read once into types, and keeps the JSON that it was read from.

use autobus_arm::ResourceId;
use autobus_broker::{QueueConfig, RuleConfig, SubscriptionConfig, TopicConfig};
use serde_json::Value;

use super::{queue, rule, subscription, topic};
use crate::error::{Error, Result};
use crate::registry::kind::{Kind, entity_path};
use crate::registry::members::Members;
use crate::store::Stored;

/// A queue, a topic, a subscription or a subscription's rule.
#[derive(Clone, Debug)]
pub struct Entity {
    id: ResourceId,
    json: Value,
    config: Config,
}

/// What an entity's own properties say, in the terms of its namespace's process.
#[derive(Clone, Debug)]
pub(super) enum Config {
    Queue(QueueConfig),
    Topic(TopicConfig),
    Subscription(SubscriptionConfig),
    Rule(RuleConfig),
}

impl Config {
    /// Checks the properties, and leaves them spelled as Azure answers.
    pub(super) fn read(id: &ResourceId, private: &Value, properties: &mut Members) -> Result<Self> {
        let (name, storage) = (id.name().to_owned(), Entity::storage_id(private).to_owned());
        Ok(match Kind::of(id)? {
            Kind::Queue => Self::Queue(queue::read(entity_path(id), storage, properties)?),
            Kind::Topic => Self::Topic(topic::read(entity_path(id), storage, properties)?),
            Kind::Subscription => {
                Self::Subscription(subscription::read(name, storage, properties)?)
            }
            Kind::SubscriptionRule => Self::Rule(rule::read(name, properties)?),
            kind => {
                return Err(Error::invalid(
                    "BadRequest",
                    format!("a {} is no entity", kind.noun()),
                ));
            }
        })
    }

    /// Where its messages and its dead letters are forwarded to.
    pub(super) fn destinations(&self) -> [Option<&str>; 2] {
        match self {
            Self::Queue(it) => [it.forward_to.as_deref(), it.forward_dead_letters_to.as_deref()],
            Self::Subscription(it) => {
                [it.forward_to.as_deref(), it.forward_dead_letters_to.as_deref()]
            }
            Self::Topic(_) | Self::Rule(_) => [None; 2],
        }
    }
}

impl Entity {
    pub(crate) fn read(Stored { id, body, private, .. }: Stored) -> Result<Self> {
        let mut properties = Members::of(body.clone())?.object("properties")?;
        Ok(Self { config: Config::read(&id, &private, &mut properties)?, id, json: body })
    }

    /// What the stored messages of an entity with this private part belong to. A rule has none.
    pub(crate) fn storage_id(private: &Value) -> &str {
        private["id"].as_str().unwrap_or_default()
    }

    /// Its id.
    pub fn id(&self) -> &ResourceId {
        &self.id
    }

    /// Which of the four it is.
    pub fn kind(&self) -> Kind {
        match self.config {
            Config::Queue(_) => Kind::Queue,
            Config::Topic(_) => Kind::Topic,
            Config::Subscription(_) => Kind::Subscription,
            Config::Rule(_) => Kind::SubscriptionRule,
        }
    }

    /// Where its messages are forwarded to.
    pub fn forward_to(&self) -> Option<&str> {
        self.config.destinations()[0]
    }

    /// Where its dead letters are forwarded to.
    pub fn forward_dead_letters_to(&self) -> Option<&str> {
        self.config.destinations()[1]
    }

    /// All of it as a GET shows it, but for what is measured.
    pub fn json(&self) -> &Value {
        &self.json
    }
}

/// Puts subscriptions into their topics and rules into their subscriptions. The entities are in the
/// order of their ids, so each comes straight after what holds it, or after a sibling.
pub(crate) fn assemble(entities: Vec<Entity>) -> (Vec<QueueConfig>, Vec<TopicConfig>) {
    let (mut queues, mut topics) = (Vec::new(), Vec::<TopicConfig>::new());
    for entity in entities {
        let subscriptions = topics.last_mut().map(|topic| &mut topic.subscriptions);
        match entity.config {
            Config::Queue(queue) => queues.push(queue),
            Config::Topic(topic) => topics.push(topic),
            Config::Subscription(subscription) => {
                if let Some(subscriptions) = subscriptions {
                    subscriptions.push(subscription);
                }
            }
            Config::Rule(rule) => {
                if let Some(subscription) = subscriptions.and_then(|all| all.last_mut()) {
                    subscription.rules.push(rule);
                }
            }
        }
    }
    (queues, topics)
}
