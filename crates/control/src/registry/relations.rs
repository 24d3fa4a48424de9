//! What must hold among entities after a write. A deployment checks it once all its writes are
//! made, so that their order does not matter and a topic's rules are counted once.

use autobus_arm::ResourceId;

use super::entity::{self, Entity, destination_name};
use super::kind::{Kind, namespace_of};
use super::resource::Written;
use crate::error::{Error, Result};
use crate::store::{Edit, Filter};

/// From "Service Bus quotas".
const MAX_SUBSCRIPTIONS: usize = 2000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Relation {
    /// The queue or topic that the member `key` has just come to name exists. As on Azure, it may
    /// be deleted later.
    DestinationExists { key: &'static str, namespace: ResourceId, name: String },
    /// A topic's subscriptions and filters are within the quotas.
    TopicFits(ResourceId),
}

impl Relation {
    /// Those that a write may have broken.
    pub(super) fn touched_by(written: &Written) -> Vec<Self> {
        let id = &written.resource.id;
        let (Ok(kind), Some(namespace)) = (Kind::of(id), namespace_of(id)) else {
            return Vec::new();
        };
        let mut relations = Vec::new();
        if matches!(kind, Kind::Queue | Kind::Subscription) {
            for key in ["forwardTo", "forwardDeadLetteredMessagesTo"] {
                let now = &written.resource.body["properties"][key];
                let before = written.before.as_ref().map(|before| &before["properties"][key]);
                if let Some(written) = now.as_str().filter(|_| before != Some(now)) {
                    let (namespace, name) = (namespace.clone(), destination_name(written));
                    relations.push(Self::DestinationExists { key, namespace, name });
                }
            }
        }
        let topic = match kind {
            Kind::Subscription if written.before.is_none() => id.parent(),
            Kind::SubscriptionRule if written.changed() => id.parent().and_then(|it| it.parent()),
            _ => None,
        };
        relations.extend(topic.map(Self::TopicFits));
        relations
    }

    pub(super) async fn check(&self, edit: &mut Edit) -> Result<()> {
        match self {
            Self::DestinationExists { key, namespace, name } => {
                for kind in [Kind::Queue, Kind::Topic] {
                    if edit.resource(&kind.id(namespace, &name.replace('/', "~"))).await?.is_some()
                    {
                        return Ok(());
                    }
                }
                let message = format!("there is no queue or topic `{name}` to forward to");
                Err(Error::invalid("InvalidRequestContent", message)
                    .at(format!("properties.{key}")))
            }
            Self::TopicFits(topic) => check_topic(edit, topic).await,
        }
    }
}

async fn check_topic(edit: &mut Edit, id: &ResourceId) -> Result<()> {
    let stored = edit.resources(Filter { within: Some(id), ..Filter::default() }).await?;
    let entities = stored.into_iter().filter(|it| Kind::of(&it.id).is_ok_and(Kind::is_entity));
    let (_, topics) = entity::assemble(entities.map(Entity::read).collect::<Result<_>>()?);
    let subscriptions = topics.iter().flat_map(|topic| &topic.subscriptions);
    let rules: Vec<_> = subscriptions.map(|subscription| &subscription.rules[..]).collect();
    if rules.len() > MAX_SUBSCRIPTIONS {
        let message = format!("a topic may have at most {MAX_SUBSCRIPTIONS} subscriptions");
        return Err(Error::conflict("QuotaExceeded", message));
    }
    autobus_broker::check_topic_rules(&rules)
        .map_err(|error| Error::conflict("QuotaExceeded", error))
}
