//! Reads namespaces: their size and state, their entities and their Geo-DR pairing.

use std::time::Duration;

use autobus_arm::json::Lookup;
use autobus_arm::{NAMESPACE_TYPE, ResourceId};
use autobus_engine::{Ladder, Units};
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::cache::{LIST_GOOD_FOR, NamespaceList};
use crate::client::{Azure, Page, Read};
use crate::failure::{Failure, FailureKind};
use crate::observation::{Activity, Observation};

/// The first version with `premiumMessagingPartitions`.
pub(crate) const API_VERSION: &str = "2024-01-01";
/// The newest that is known. Only it shows every property, so only it can write them all back.
const NEWEST_API_VERSION: &str = "2026-01-01";
/// Up to this many targets a minute each read their own namespace; a list is for more.
const FEW_TARGETS: u32 = 4;
/// How long a target waits for a list that another is reading before it asks for itself.
const LIST_WAIT: Duration = Duration::from_secs(2);
/// The longest page of entities. Many reads throttle the namespace itself, so they are kept few.
const ENTITIES_A_PAGE: usize = 1_000;
/// "Service Bus quotas" allows 16,000 for each of four partitions at the very most.
const MOST_ENTITIES: usize = 64_000;

/// A namespace's place in a Geo-DR pair.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pairing {
    /// Whether it is the one that stands by, which cannot be resized.
    pub is_secondary: bool,
    /// The other namespace's name.
    pub partner: String,
}

/// What is read of a namespace.
#[derive(Deserialize)]
pub(crate) struct NamespaceReply {
    #[serde(default)]
    pub(crate) id: String,
    #[serde(default)]
    location: String,
    sku: Option<Sku>,
    properties: Option<Properties>,
}

#[derive(Deserialize)]
struct Sku {
    name: String,
    capacity: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Properties {
    provisioning_state: Option<String>,
    status: Option<String>,
    premium_messaging_partitions: Option<u8>,
    updated_at: Option<String>,
    geo_data_replication: Option<Value>,
}

impl NamespaceReply {
    pub(crate) fn is_premium(&self) -> bool {
        self.sku.as_ref().is_some_and(|sku| sku.name.eq_ignore_ascii_case("Premium"))
    }

    /// In how many regions Geo-Replication runs it. Each is billed for the same units.
    fn regions(&self) -> u32 {
        let replication = self.properties.as_ref().and_then(|it| it.geo_data_replication.as_ref());
        let locations = replication.and_then(|it| it.member("locations")?.as_array());
        locations.map_or(1, |all| all.len().max(1) as u32)
    }

    pub(crate) fn observation(self) -> Result<Observation, Failure> {
        let regions = self.regions();
        let units = match self.sku {
            Some(Sku { name, capacity }) if name.eq_ignore_ascii_case("Premium") => capacity,
            sku => {
                let tier = sku.map_or_else(|| "unknown".to_owned(), |sku| sku.name);
                let detail =
                    format!("only Premium has messaging units, and this namespace is {tier}");
                return Err(Failure::new(FailureKind::Rejected, detail));
            }
        };
        let units =
            units.ok_or_else(|| Failure::new(FailureKind::Transient, "Azure gave no capacity"))?;
        let properties = self.properties.unwrap_or_default();
        let lower = |text: Option<String>| text.unwrap_or_default().to_lowercase();
        // "Track asynchronous Azure operations": any state but these three is still in progress.
        let activity = match (&*lower(properties.provisioning_state), &*lower(properties.status)) {
            (_, "removing") => Activity::Updating,
            ("" | "succeeded", _) => Activity::AtRest,
            ("failed" | "canceled", _) => Activity::Failed,
            _ => Activity::Updating,
        };
        let partitions = properties.premium_messaging_partitions.unwrap_or(1).max(1);
        Ok(Observation {
            units: Units(units),
            ladder: Ladder::ServiceBus { partitions },
            activity,
            region: self.location,
            regions,
            updated: properties.updated_at.and_then(|time| time.parse::<Timestamp>().ok()),
        })
    }
}

impl Azure {
    /// A namespace as it is now.
    pub async fn namespace(&self, id: &ResourceId) -> Result<Observation, Failure> {
        if !id.is_type(NAMESPACE_TYPE) {
            let detail = format!("`{id}` is not the id of a Service Bus namespace");
            return Err(Failure::new(FailureKind::Rejected, detail));
        }
        self.get::<NamespaceReply>(Read::new(id, "", API_VERSION)).await?.observation()
    }

    /// All of a namespace, and the API version that it was read with.
    pub(crate) async fn whole_namespace(
        &self,
        id: &ResourceId,
    ) -> Result<(Value, &'static str), Failure> {
        with_newest_version(|version| self.get(Read::new(id, "", version))).await
    }

    /// A namespace as a recent list showed it, where a list is worth having.
    pub async fn listed(&self, id: &ResourceId) -> Option<Observation> {
        let subscription = self.subscription(id);
        let mut known = timeout(LIST_WAIT, subscription.cache.namespaces.lock()).await.ok()?;
        if known.since.is_none_or(|since| since.elapsed() > LIST_GOOD_FOR) {
            *known = NamespaceList { since: Some(Instant::now()), ..NamespaceList::default() };
        }
        known.asked += 1;
        if known.asked == FEW_TARGETS + 1 {
            // Without the right to list, each target goes on reading its own.
            let all = self.namespaces(id, API_VERSION).await.unwrap_or_default().into_iter();
            known.listed = all
                .filter_map(|reply| Some((reply.id.to_lowercase(), reply.observation().ok()?)))
                .collect();
        }
        known.listed.get(&id.key()).cloned()
    }

    /// The namespaces in the subscription that `any` lies in.
    pub(crate) async fn namespaces(
        &self,
        any: &ResourceId,
        api_version: &str,
    ) -> Result<Vec<NamespaceReply>, Failure> {
        let id = &ResourceId::of_subscription(any.subscription());
        self.list(Read::new(id, "providers/Microsoft.ServiceBus/namespaces", api_version)).await
    }

    /// How many queues and topics a namespace has.
    pub async fn entities(&self, id: &ResourceId) -> Result<usize, Failure> {
        let mut count = 0;
        for kind in ["queues", "topics"] {
            count += match self.count(id, kind).await {
                Ok(count) => count,
                // The namespace was just seen, so it is topics that this cloud does not have.
                Err(failure) if kind == "topics" && failure.kind.is_absence() => 0,
                Err(failure) => return Err(failure.during(&format!("cannot count its {kind}"))),
            };
        }
        Ok(count)
    }

    /// Pages by its own count, since `nextLink` has been seen to skip pages from about 1,900 queues.
    async fn count(&self, id: &ResourceId, kind: &'static str) -> Result<usize, Failure> {
        let mut count = 0;
        while count <= MOST_ENTITIES {
            let (top, skip) = (ENTITIES_A_PAGE.to_string(), count.to_string());
            let query = &[("$top", top.as_str()), ("$skip", skip.as_str())];
            let page: Page<IgnoredAny> =
                match self.get(Read { query, ..Read::new(id, kind, API_VERSION) }).await {
                    Err(failure) if count > 0 => return Err(failure.in_mid_list()),
                    page => page?,
                };
            count += page.value.len();
            let may_go_on = page.next_link().is_some() || page.value.len() == ENTITIES_A_PAGE;
            if page.value.is_empty() || !may_go_on {
                return Ok(count);
            }
        }
        Err(Failure::new(FailureKind::Transient, "the list does not end"))
    }

    /// A namespace's place in a Geo-DR pair, if it is in one.
    pub async fn pairing(&self, id: &ResourceId) -> Result<Option<Pairing>, Failure> {
        let aliases: Vec<Value> =
            match self.list(Read::new(id, "disasterRecoveryConfigs", API_VERSION)).await {
                Err(failure) if failure.kind.is_absence() => return Ok(None),
                aliases => aliases?,
            };
        Ok(aliases.iter().find_map(|alias| {
            let text = |path| alias.at(path)?.as_str().filter(|text| !text.is_empty());
            Some(Pairing {
                is_secondary: text("properties.role")?.eq_ignore_ascii_case("Secondary"),
                partner: text("properties.partnerNamespace")?.rsplit('/').next()?.to_owned(),
            })
        }))
    }
}

/// Reads with the newest API version, or with the usual one in a cloud that does not have it yet.
pub(crate) async fn with_newest_version<T, F>(
    read: impl Fn(&'static str) -> F,
) -> Result<(T, &'static str), Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    match read(NEWEST_API_VERSION).await {
        Err(failure) if failure.kind.is_absence() => Ok((read(API_VERSION).await?, API_VERSION)),
        newest => Ok((newest?, NEWEST_API_VERSION)),
    }
}
