//! Finds every Premium namespace that the identity can read.

use autobus_arm::ResourceId;
use serde::Deserialize;

use crate::client::{Azure, Read, patiently};
use crate::failure::Failure;
use crate::namespaces::with_newest_version;
use crate::observation::Observation;
use crate::settings::OwnSetting;

/// A Premium namespace, as its subscription's lists show it.
#[derive(Clone, Debug)]
pub struct Discovered {
    /// Its id.
    pub id: ResourceId,
    /// Its size and state.
    pub present: Result<Observation, Failure>,
    /// Azure's own setting for it, as far as the identity can see.
    pub setting: Result<Option<OwnSetting>, Failure>,
}

impl Azure {
    /// The subscriptions that the identity can see, but for those that are disabled or deleted.
    pub async fn subscriptions(&self) -> Result<Vec<ResourceId>, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Reply {
            subscription_id: String,
            state: Option<String>,
        }

        let read = Read {
            id: None,
            under: "subscriptions",
            api_version: "2022-12-01",
            query: &[],
            is_bulky: false,
        };
        let all = patiently(|| self.list::<Reply>(read)).await;
        let all = all.map_err(|failure| failure.during("cannot list the subscriptions"))?;
        let live =
            all.iter().filter(|it| !matches!(it.state.as_deref(), Some("Disabled" | "Deleted")));
        Ok(live.map(|it| ResourceId::of_subscription(&it.subscription_id)).collect())
    }

    /// The Premium namespaces in a subscription.
    pub async fn discover(&self, subscription: &ResourceId) -> Result<Vec<Discovered>, Failure> {
        let list = || with_newest_version(|version| self.namespaces(subscription, version));
        let (mut listed, _) = match patiently(list).await {
            Err(failure)
                if failure
                    .reply
                    .as_ref()
                    .is_some_and(|it| it.code == "MissingSubscriptionRegistration") =>
            {
                return Ok(Vec::new());
            }
            listed => listed.map_err(|failure| failure.during("cannot list its namespaces"))?,
        };
        listed.retain(|reply| reply.is_premium());
        if listed.is_empty() {
            return Ok(Vec::new());
        }
        let mut settings = patiently(|| self.own_settings(subscription)).await;
        let found = listed.into_iter().filter_map(|reply| {
            let id: ResourceId = reply.id.parse().ok()?;
            let setting = settings.as_mut().map(|all| all.remove(&id)).map_err(|it| it.clone());
            Some(Discovered { id, present: reply.observation(), setting })
        });
        Ok(found.collect())
    }
}
