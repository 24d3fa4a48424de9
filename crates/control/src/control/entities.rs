//! The queues, topics and subscriptions of a local namespace: what they are, what they hold, and
//! what they have lost.

use std::collections::HashMap;
use std::time::Duration;

use autobus_arm::ResourceId;
use autobus_broker::{Counts, HostError, Inspector, PeekedMessage};
use jiff::Timestamp;
use serde_json::json;
use tokio::time::timeout;

use super::handle::Control;
use crate::error::{Error, Result};
use crate::registry::{self, Entity, EntityWrite, Kind, Resource, entity_path};
use crate::store::Filter;

/// A namespace answers between two turns, so one that takes this long is down.
const ANSWER_WITHIN: Duration = Duration::from_secs(3);
/// The earliest time that .NET has, which is how Azure says "never".
const NEVER_ACCESSED: &str = "0001-01-01T00:00:00Z";

impl Control {
    /// The id of the local namespace with this name, if there is one.
    pub async fn local_namespace(&self, name: &str) -> Result<Option<ResourceId>> {
        registry::find_namespace(&self.store, name).await
    }

    /// The entities at or within an id, each followed by those that it holds.
    pub async fn entities(&self, within: &ResourceId) -> Result<Vec<Entity>> {
        let all =
            self.store.resources(Filter { within: Some(within), ..Filter::default() }).await?;
        let entities = all.into_iter().filter(|it| Kind::of(&it.id).is_ok_and(Kind::is_entity));
        entities.map(Entity::read).collect()
    }

    /// Creates or replaces an entity in one edit, and returns once that is in force.
    pub async fn write_entity(&self, write: EntityWrite) -> Result<()> {
        let mut edit = self.edit().await?;
        registry::write_entity(&self.subscription, &mut edit, write).await?;
        self.commit(edit).await
    }

    /// What the entities at these [paths](entity_path) hold now. `None` is unknown: the namespace is
    /// down or on another replica.
    pub async fn counts(
        &self,
        namespace: &ResourceId,
        paths: Vec<String>,
    ) -> Result<Option<Vec<Counts>>> {
        let Some(inspector) = self.inspector(namespace).await? else { return Ok(None) };
        let Ok(Ok(counts)) = timeout(ANSWER_WITHIN, inspector.counts(paths)).await else {
            return Ok(None);
        };
        // One that is not served has only just been made or deleted.
        Ok(Some(counts.into_iter().map(Option::unwrap_or_default).collect()))
    }

    /// Whether a local namespace's process answers, on this replica.
    pub async fn is_serving(&self, namespace: &ResourceId) -> bool {
        matches!(self.counts(namespace, Vec::new()).await, Ok(Some(_)))
    }

    /// Adds what is measured to queues, topics or subscriptions of one list, as ARM shows it. The
    /// counts of a namespace that is down are left out: zero would say that its messages are gone.
    pub async fn add_counts(&self, resources: &mut [Resource]) -> Result<()> {
        let Some(first) = resources.first() else { return Ok(()) };
        let kind = Kind::of(&first.id)?;
        let namespace = registry::namespace_of(&first.id).ok_or_else(|| kind.missing(&first.id))?;
        if kind == Kind::Topic {
            self.add_subscription_counts(resources).await?;
        }
        let paths = resources.iter().map(|resource| entity_path(&resource.id)).collect();
        let counts = self.counts(&namespace, paths).await?;
        for (resource, counts) in resources.iter_mut().zip(counts.into_iter().flatten()) {
            let Counts { active, scheduled, dead_letters, transfer_dead_letters, .. } = counts;
            let properties = &mut resource.body["properties"];
            if kind != Kind::Topic {
                let total = active + scheduled + dead_letters + transfer_dead_letters;
                properties["messageCount"] = total.into();
            }
            if kind != Kind::Subscription {
                properties["sizeInBytes"] = counts.size_bytes.into();
            }
            let accessed = counts.accessed_at.and_then(|at| Timestamp::from_millisecond(at).ok());
            properties["accessedAt"] =
                accessed.map_or(NEVER_ACCESSED.to_owned(), |at| format!("{at:.3}")).into();
            properties["countDetails"] = json!({
                "activeMessageCount": active,
                "deadLetterMessageCount": dead_letters,
                "scheduledMessageCount": scheduled,
                "transferMessageCount": 0,
                "transferDeadLetterMessageCount": transfer_dead_letters,
            });
        }
        Ok(())
    }

    /// Up to 100 messages from a sequence number on, which stay as they are. The address is an
    /// entity's path, with `/$DeadLetterQueue` after it for its dead letters.
    pub async fn peek(
        &self,
        namespace: &ResourceId,
        address: &str,
        from: u64,
        count: usize,
    ) -> Result<Vec<PeekedMessage>> {
        let down = || Error::unavailable(format!("`{}` is not running here", namespace.name()));
        let inspector = self.inspector(namespace).await?.ok_or_else(down)?;
        match timeout(ANSWER_WITHIN, inspector.peek(address, from, count)).await {
            Ok(Ok(messages)) => Ok(messages),
            Ok(Err(HostError::Refused(reason))) => Err(Error::invalid("BadRequest", reason)),
            _ => Err(down()),
        }
    }

    /// Takes damage to a namespace's messages as seen, so that it no longer shows as trouble. One
    /// whose folder is missing then starts empty.
    pub async fn accept_loss(&self, id: &ResourceId) -> Result<()> {
        let losses = self.standing(id).await?.state.losses;
        let mut edit = self.edit().await?;
        let mut target = registry::target(&mut edit, id).await?;
        let Some(newest) = losses.unaccepted(target.orders.loss_accepted).map(|it| it.found).max()
        else {
            let message = format!("`{}` has no loss of messages to accept", id.name());
            return Err(Error::conflict("NoLoss", message));
        };
        target.orders.loss_accepted = Some(newest);
        edit.put_target(&target).await?;
        edit.note(&target, "The loss of messages was accepted.".to_owned(), Vec::new()).await?;
        self.commit(edit).await?;
        self.fleet.evaluated(target.uid).await;
        Ok(())
    }

    async fn add_subscription_counts(&self, topics: &mut [Resource]) -> Result<()> {
        let within = match &*topics {
            [one] => Some(one.id.clone()),
            several => several.first().and_then(|topic| topic.id.parent()),
        };
        let resource_type = Some(Kind::Subscription.resource_type());
        let filter = Filter { resource_type, within: within.as_ref(), ..Filter::default() };
        let mut counts = HashMap::<_, u32>::new();
        for subscription in self.store.resources(filter).await? {
            *counts.entry(subscription.id.parent()).or_default() += 1;
        }
        for Resource { id, body, .. } in topics {
            let count = counts.get(&Some(id.clone())).copied().unwrap_or(0);
            body["properties"]["subscriptionCount"] = count.into();
        }
        Ok(())
    }

    async fn inspector(&self, namespace: &ResourceId) -> Result<Option<Inspector>> {
        let running = self.fleet.running(self.target(namespace).await?.uid);
        Ok(running.and_then(|(_, snapshot)| snapshot.inspector))
    }
}
