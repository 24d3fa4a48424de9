//! What the queues, topics and subscriptions of a local namespace hold, and what they have lost.

use std::time::Duration;

use autobus_arm::ResourceId;
use autobus_broker::{Counts, HostError, Inspector, PeekedMessage};
use tokio::time::timeout;

use super::handle::Control;
use crate::error::{Error, Result};
use crate::registry;

/// A namespace answers between two turns, so one that takes this long is down.
const ANSWER_WITHIN: Duration = Duration::from_secs(3);

impl Control {
    /// What the entities at these paths hold now. A subscription's is `TOPIC/Subscriptions/NAME`.
    /// `None` is unknown: the namespace is down or on another replica, or does not serve that one.
    pub async fn counts(
        &self,
        namespace: &ResourceId,
        paths: Vec<String>,
    ) -> Result<Vec<Option<Counts>>> {
        let unknown = vec![None; paths.len()];
        let Some(inspector) = self.inspector(namespace).await? else { return Ok(unknown) };
        let answer = timeout(ANSWER_WITHIN, inspector.counts(paths)).await;
        Ok(answer.ok().and_then(Result::ok).unwrap_or(unknown))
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

    async fn inspector(&self, namespace: &ResourceId) -> Result<Option<Inspector>> {
        let running = self.fleet.running(self.target(namespace).await?.uid);
        Ok(running.and_then(|(_, snapshot)| snapshot.inspector))
    }
}
