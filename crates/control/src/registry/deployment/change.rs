//! What a deployment does to each resource, in the shape of ARM's what-if.

use autobus_arm::ResourceId;
use autobus_arm::autoscale::{self, Notification, Parsed};
use autobus_arm::words::list;
use autobus_engine::PredictiveMode;
use autobus_engine::words::count;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{ChangeType, Difference, hide_webhooks};
use crate::registry::resource::Written;

/// What happens to one resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceChange {
    /// The resource.
    pub resource_id: ResourceId,
    /// What happens to it.
    pub change_type: ChangeType,
    /// The resource before, if it was there.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub before: Value,
    /// The resource after, unless it is left out.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub after: Value,
    /// The members that differ, for a resource that is modified.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delta: Vec<Difference>,
}

impl ResourceChange {
    pub(super) fn of(Written { before, resource, .. }: Written) -> Self {
        let (mut before, mut after) = (before.unwrap_or_default(), resource.body);
        let change_type = ChangeType::between(&before, &after);
        let delta = match change_type {
            ChangeType::Modify => Difference::between(&before, &after),
            _ => Vec::new(),
        };
        [&mut before, &mut after].into_iter().for_each(hide_webhooks);
        Self { resource_id: resource.id, change_type, before, after, delta }
    }

    pub(super) fn ignored(resource_id: ResourceId) -> Self {
        let change_type = ChangeType::Ignore;
        Self {
            resource_id,
            change_type,
            before: Value::Null,
            after: Value::Null,
            delta: Vec::new(),
        }
    }

    /// Every value that it shows.
    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let differences =
            self.delta.iter_mut().flat_map(|each| [&mut each.before, &mut each.after]);
        [&mut self.before, &mut self.after].into_iter().chain(differences)
    }
}

impl ResourceChange {
    /// What it takes away that a template does not mention, a sentence each with no full stop. A
    /// setting is replaced whole, so whatever was added to it in the portal goes too.
    pub fn losses(&self) -> Vec<String> {
        let (Ok(old), Ok(new)) = (autoscale::parse(&self.before), autoscale::parse(&self.after))
        else {
            return Vec::new();
        };
        let Some(namespace) = old.target.as_ref().map(|target| target.name()) else {
            return Vec::new();
        };
        if let Some(other) = new.target.as_ref().filter(|_| new.target != old.target) {
            return vec![format!(
                "`{namespace}` loses its autoscale: its setting `{}` is aimed at `{}` instead. To scale \
                 both, give this setting another name",
                self.resource_id.name(),
                other.name(),
            )];
        }
        let mut losses = Vec::new();
        if old.setting.enabled && !new.setting.enabled {
            losses.push(format!("autoscale is switched off for `{namespace}`"));
        }
        let forecasts = |it: &Parsed| it.setting.predictive.mode == PredictiveMode::Enabled;
        if forecasts(&old) && !forecasts(&new) {
            losses.push(format!("predictive autoscale is switched off for `{namespace}`"));
        }
        let recipients = lost_recipients(&old.notifications, &new.notifications);
        if !recipients.is_empty() {
            losses.push(format!("`{namespace}` stops notifying {}", list(recipients, "and")));
        }
        losses
    }
}

fn lost_recipients(old: &[Notification], new: &[Notification]) -> Vec<String> {
    let people = |all: &[Notification]| {
        let mut people = Vec::new();
        for each in all {
            people.extend(each.custom_emails.iter().map(|address| address.to_lowercase()));
            people.extend(each.administrators.then(|| "the administrators".to_owned()));
            people.extend(each.co_administrators.then(|| "the co-administrators".to_owned()));
        }
        people
    };
    let (mut lost, kept) = (people(old), people(new));
    lost.retain(|person| !kept.contains(person));
    // Their addresses are hidden by now, so only their number tells.
    let webhooks = |all: &[Notification]| all.iter().map(|each| each.webhooks.len()).sum::<usize>();
    let fewer = webhooks(old).saturating_sub(webhooks(new));
    if fewer > 0 {
        lost.push(count(fewer as f64, "webhook"));
    }
    lost
}
