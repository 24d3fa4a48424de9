//! Azure's own autoscale settings, and whether one is a rival.

use std::collections::HashMap;

use autobus_arm::ResourceId;
use autobus_arm::json::Lookup;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use tokio::time::Instant;

use crate::cache::{LIST_GOOD_FOR, SettingList};
use crate::client::{Azure, Read};
use crate::failure::{Failure, FailureKind};

const API_VERSION: &str = "2022-10-01";
const SETTING_TYPE: &str = "Microsoft.Insights/autoscalesettings";
const READ_SETTINGS: &str = "Microsoft.Insights/autoscalesettings/read";
/// A resource group and a setting that nobody has, so that no role can be scoped to them.
const PROBE: &str = "autobus-rights-probe";

/// What is read of an autoscale setting to tell whether it is a rival.
#[derive(Deserialize)]
struct SettingReply {
    id: ResourceId,
    properties: SettingProperties,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SettingProperties {
    enabled: Option<bool>,
    target_resource_uri: Option<String>,
}

/// A namespace's autoscale setting on Azure.
#[derive(Clone, Debug)]
pub struct OwnSetting {
    /// Its id.
    pub id: ResourceId,
    /// Whether Azure runs it.
    pub enabled: bool,
    /// The whole resource.
    pub body: Value,
}

impl OwnSetting {
    /// A listed setting, with its target.
    fn read(body: Value) -> Option<(ResourceId, Self)> {
        let id_at = |path| body.at(path)?.as_str()?.parse::<ResourceId>().ok();
        let (id, target) = (id_at("id")?, id_at("properties.targetResourceUri")?);
        let enabled = body.at("properties.enabled").and_then(Value::as_bool).unwrap_or(false);
        Some((target, Self { id, enabled, body }))
    }
}

/// The command that switches off one of Azure's own settings, safe to paste into a POSIX shell.
pub fn switch_off_command(setting: &ResourceId) -> String {
    let id = setting.as_str().replace('\'', r"'\''");
    format!("az monitor autoscale update --ids '{id}' --enabled false")
}

impl Azure {
    /// Azure's own setting for a namespace, as far as the identity can see. Only [`Self::rival`]
    /// proves that there is none.
    pub async fn own_setting(&self, id: &ResourceId) -> Result<Option<OwnSetting>, Failure> {
        let all = self.own_settings(&ResourceId::of_subscription(id.subscription())).await;
        let all = match (all, id.parent()) {
            // An identity whose rights stop at the resource group can still look there.
            (Err(failure), Some(group)) if failure.kind == FailureKind::Forbidden => {
                self.own_settings(&group).await
            }
            (all, _) => all,
        };
        Ok(all?.remove(id))
    }

    /// The settings in a subscription or a resource group, by their target.
    pub(crate) async fn own_settings(
        &self,
        scope: &ResourceId,
    ) -> Result<HashMap<ResourceId, OwnSetting>, Failure> {
        let listed = self.settings(scope).await?;
        let mut all: Vec<_> = listed.into_iter().filter_map(OwnSetting::read).collect();
        // Should a target have several after all, the enabled one counts.
        all.sort_by_key(|(_, own)| own.enabled);
        Ok(all.into_iter().collect())
    }

    /// Azure's own setting for a namespace, if it is enabled. A `fresh` answer comes from a list
    /// that was begun after this call.
    ///
    /// A list holds only what the identity may read, and says nothing of the rest. So `None` needs
    /// proof: the namespace's setting is listed and is off (a target can have only one), or the
    /// identity may read every setting in the subscription. Otherwise this fails with
    /// [`FailureKind::RivalUnseen`].
    pub async fn rival(&self, id: &ResourceId, fresh: bool) -> Result<Option<ResourceId>, Failure> {
        let called = Instant::now();
        let scope = ResourceId::of_subscription(id.subscription());
        let subscription = self.subscription(id);
        let mut known = subscription.cache.settings.lock().await;
        let list = match &mut *known {
            Some(list) if list.begun >= called => list,
            Some(list)
                if !fresh && list.enabled.is_ok() && list.begun.elapsed() < LIST_GOOD_FOR =>
            {
                list
            }
            stale => stale.insert(self.setting_list(&scope).await),
        };
        match list.enabled.as_ref().map(|enabled| enabled.get(&id.key())) {
            Ok(Some(rival)) => return Ok(rival.clone()),
            Ok(None) => {
                if list.is_complete.is_none() {
                    list.is_complete = Some(self.may_read_all_settings(&scope).await?);
                }
                if list.is_complete == Some(true) {
                    return Ok(None);
                }
            }
            Err(failure) if failure.kind == FailureKind::Forbidden => {
                drop(known);
                match self.own_setting(id).await {
                    Ok(Some(own)) => return Ok(own.enabled.then_some(own.id)),
                    Err(failure) if failure.kind != FailureKind::Forbidden => return Err(failure),
                    Ok(None) | Err(_) => {}
                }
            }
            Err(failure) => return Err(failure.clone()),
        }
        let detail = format!(
            "cannot tell whether Azure's own autoscale scales `{}`: this identity may not read \
             all of the subscription's autoscale settings",
            id.name()
        );
        Err(Failure::new(FailureKind::RivalUnseen, detail))
    }

    async fn setting_list(&self, scope: &ResourceId) -> SettingList {
        let begun = Instant::now();
        let enabled = self.settings(scope).await.map(|all: Vec<SettingReply>| {
            let mut enabled = HashMap::new();
            for SettingReply { id, properties } in all {
                let target = properties.target_resource_uri.unwrap_or_default();
                let Ok(target) = target.parse::<ResourceId>() else { continue };
                let rival = enabled.entry(target.key()).or_insert(None);
                if properties.enabled == Some(true) {
                    *rival = Some(id);
                }
            }
            enabled
        });
        SettingList { begun, enabled, is_complete: None }
    }

    /// Asks in two ways, since neither has been tried on Azure, and believes a no from either. ARM
    /// checks rights before it looks for a resource, so a setting that is not there gives 403 or 404.
    async fn may_read_all_settings(&self, subscription: &ResourceId) -> Result<bool, Failure> {
        let probe = ResourceId::resource(subscription.subscription(), PROBE, SETTING_TYPE, PROBE);
        match self.get::<IgnoredAny>(Read::new(&probe, "", API_VERSION)).await {
            Err(failure) if failure.kind == FailureKind::Forbidden => return Ok(false),
            Err(failure) if failure.kind != FailureKind::Gone => return Err(failure),
            Ok(_) | Err(_) => {}
        }
        match self.rights(subscription).await {
            Ok(rights) => Ok(rights.allow(READ_SETTINGS)),
            Err(failure) if failure.kind.passes() => Err(failure),
            Err(_) => Ok(true),
        }
    }

    async fn settings<T: DeserializeOwned>(&self, scope: &ResourceId) -> Result<Vec<T>, Failure> {
        let read = Read::new(scope, "providers/Microsoft.Insights/autoscalesettings", API_VERSION);
        let listed = self.list(read).await;
        listed.map_err(|failure| failure.during("cannot list Azure's autoscale settings"))
    }
}
