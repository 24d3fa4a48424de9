//! The namespace itself, its entities, and Azure's own autoscale setting for it.

use autobus_arm::json::Lookup;
use autobus_arm::{NAMESPACE_TYPE, ResourceId};
use autobus_engine::{Ladder, Units};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::client::{Azure, Read};
use crate::failure::{Failure, FailureKind};
use crate::observation::{Activity, Observation, Receipt};

/// The first version with `premiumMessagingPartitions`.
const SERVICE_BUS: &str = "2024-01-01";
const AUTOSCALE: &str = "2022-10-01";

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
}

impl NamespaceReply {
    pub(crate) fn observation(self) -> Result<Observation, Failure> {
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
            updated: properties.updated_at.and_then(|time| time.parse::<Timestamp>().ok()),
        })
    }
}

/// What is read of an autoscale setting to tell whether it is a rival.
#[derive(Deserialize)]
pub(crate) struct SettingReply {
    id: ResourceId,
    properties: Aim,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Aim {
    enabled: Option<bool>,
    target_resource_uri: Option<String>,
}

impl SettingReply {
    /// The key of its target and its own id, if it is enabled.
    pub(crate) fn rival(self) -> Option<(String, ResourceId)> {
        let target: ResourceId = self.properties.target_resource_uri?.parse().ok()?;
        self.properties.enabled?.then(|| (target.key(), self.id))
    }
}

/// A namespace's autoscale setting on Azure.
pub struct OwnSetting {
    /// Its id.
    pub id: ResourceId,
    /// Whether Azure runs it.
    pub enabled: bool,
    /// The whole resource.
    pub body: Value,
}

/// The command that switches off one of Azure's own settings, safe to paste into a POSIX shell.
pub fn switch_off_command(setting: &ResourceId) -> String {
    let id = setting.as_str().replace('\'', r"'\''");
    format!("az monitor autoscale update --ids '{id}' --enabled false")
}

impl Azure {
    /// A namespace as it is now.
    pub async fn namespace(&self, id: &ResourceId) -> Result<Observation, Failure> {
        if !id.is_type(NAMESPACE_TYPE) {
            let detail = format!("`{id}` is not the id of a Service Bus namespace");
            return Err(Failure::new(FailureKind::Rejected, detail));
        }
        let read = Read { id, under: "", api_version: SERVICE_BUS, query: &[] };
        self.get::<NamespaceReply>(read).await?.observation()
    }

    pub(crate) async fn namespaces(
        &self,
        any: &ResourceId,
    ) -> Result<Vec<NamespaceReply>, Failure> {
        let id = &ResourceId::of_subscription(any.subscription());
        let under = "providers/Microsoft.ServiceBus/namespaces";
        self.list(Read { id, under, api_version: SERVICE_BUS, query: &[] }).await
    }

    /// Asks for a capacity. It never sends `tags`, since a PATCH replaces the whole set.
    pub async fn set_capacity(
        &self,
        id: &ResourceId,
        location: &str,
        units: Units,
        allowed: impl Fn() -> bool,
    ) -> Result<Receipt, Failure> {
        let sku = json!({"name": "Premium", "tier": "Premium", "capacity": units});
        let body = json!({"location": location, "sku": sku});
        // A 200 comes with the namespace, and a 202 with nothing.
        let reply = self.patch(id, SERVICE_BUS, &body, allowed).await?;
        Ok(if reply.is_empty() { Receipt::Queued } else { Receipt::Begun })
    }

    /// How many queues and topics a namespace has.
    pub async fn entities(&self, id: &ResourceId) -> Result<usize, Failure> {
        let mut count = 0;
        for under in ["queues", "topics"] {
            let read = Read { id, under, api_version: SERVICE_BUS, query: &[] };
            count += match self.list::<IgnoredAny>(read).await {
                Ok(listed) => listed.len(),
                // The namespace was just seen, so it is topics that this cloud does not have.
                Err(failure) if under == "topics" && failure.kind.is_absence() => 0,
                Err(failure) => return Err(failure.during(&format!("cannot count its {under}"))),
            };
        }
        Ok(count)
    }

    /// Azure's own setting for a namespace; the enabled one, if there are several.
    pub async fn own_setting(&self, id: &ResourceId) -> Result<Option<OwnSetting>, Failure> {
        let own = |body: Value| {
            let id_at = |path| body.at(path)?.as_str()?.parse::<ResourceId>().ok();
            let enabled = body.at("properties.enabled").and_then(Value::as_bool).unwrap_or(false);
            let setting =
                id_at("id").filter(|_| id_at("properties.targetResourceUri").as_ref() == Some(id));
            Some(OwnSetting { id: setting?, enabled, body })
        };
        let all = self.settings(&ResourceId::of_subscription(id.subscription())).await;
        let all = match (all, id.parent()) {
            (Err(failure), Some(group)) if failure.kind == FailureKind::Forbidden => {
                self.settings(&group).await
            }
            (all, _) => all,
        };
        Ok(all?.into_iter().filter_map(own).max_by_key(|own| own.enabled))
    }

    /// The autoscale settings in a subscription or a resource group.
    pub(crate) async fn settings<T: DeserializeOwned>(
        &self,
        id: &ResourceId,
    ) -> Result<Vec<T>, Failure> {
        let under = "providers/Microsoft.Insights/autoscalesettings";
        let listed = self.list(Read { id, under, api_version: AUTOSCALE, query: &[] }).await;
        listed.map_err(|failure| failure.during("cannot list Azure's autoscale settings"))
    }
}
