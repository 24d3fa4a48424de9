//! Lists that all the targets in a subscription share, so that each need not ask for itself.

use std::collections::HashMap;
use std::time::Duration;

use autobus_arm::ResourceId;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use crate::client::Azure;
use crate::failure::{Failure, FailureKind};
use crate::observation::Observation;
use crate::resources::SettingReply;

/// A list serves for just under the minute between two evaluations.
const GOOD_FOR: Duration = Duration::from_secs(55);
/// Up to this many targets a minute each read their own namespace; a list is for more.
const FEW: u32 = 4;
/// How long a target waits for a list that another is reading before it asks for itself.
const LIST_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Directory {
    namespaces: Mutex<Namespaces>,
    rivals: Mutex<Option<(Instant, Result<Rivals, Failure>)>>,
}

/// The enabled settings, by the key of their target.
type Rivals = HashMap<String, ResourceId>;

#[derive(Default)]
struct Namespaces {
    since: Option<Instant>,
    asked: u32,
    listed: HashMap<String, Observation>,
}

impl Azure {
    /// A namespace as a recent list showed it, where a list is worth having.
    pub async fn listed(&self, id: &ResourceId) -> Option<Observation> {
        let subscription = self.subscription(id);
        let mut known = timeout(LIST_WAIT, subscription.directory.namespaces.lock()).await.ok()?;
        if known.since.is_none_or(|since| since.elapsed() > GOOD_FOR) {
            *known = Namespaces { since: Some(Instant::now()), ..Namespaces::default() };
        }
        known.asked += 1;
        if known.asked == FEW + 1 {
            // Without the right to list, each target goes on reading its own.
            let all = self.namespaces(id).await.unwrap_or_default().into_iter();
            known.listed = all
                .filter_map(|reply| Some((reply.id.to_lowercase(), reply.observation().ok()?)))
                .collect();
        }
        known.listed.get(&id.key()).cloned()
    }

    /// Azure's own setting for a namespace, if it is enabled. A `fresh` answer comes from a list
    /// that was begun after this call.
    pub async fn rival(&self, id: &ResourceId, fresh: bool) -> Result<Option<ResourceId>, Failure> {
        let called = Instant::now();
        let subscription = self.subscription(id);
        let mut known = subscription.directory.rivals.lock().await;
        let rivals = match &*known {
            Some((begun, rivals)) if *begun >= called => rivals,
            Some((begun, rivals @ Ok(_))) if !fresh && begun.elapsed() < GOOD_FOR => rivals,
            _ => {
                let begun = Instant::now();
                let all = self.settings(&ResourceId::of_subscription(id.subscription())).await;
                let rivals =
                    all.map(|all| all.into_iter().filter_map(SettingReply::rival).collect());
                &known.insert((begun, rivals)).1
            }
        };
        let rival =
            rivals.as_ref().map(|rivals| rivals.get(&id.key()).cloned()).map_err(Failure::clone);
        drop(known);
        match rival {
            // An identity whose rights stop at the resource group can still look there.
            Err(failure) if failure.kind == FailureKind::Forbidden => {
                Ok(self.own_setting(id).await?.filter(|own| own.enabled).map(|own| own.id))
            }
            rival => rival,
        }
    }
}
