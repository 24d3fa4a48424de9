//! One of the stand-in's namespaces: what it shows, and how it takes a write.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};

/// The API version that shows `platformCapabilities`. An older one cannot write it back.
const NEWEST: &str = "2026-01-01";

/// An error reply: status, code, message and the seconds of `Retry-After`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault(
    pub(crate) u16,
    pub(crate) &'static str,
    pub(crate) &'static str,
    pub(crate) Option<u32>,
);

pub(crate) struct Namespace {
    pub(crate) id: String,
    pub(crate) tier: &'static str,
    pub(crate) units: u32,
    pub(crate) partitions: u32,
    pub(crate) queues: usize,
    /// The CPU of the minute that began so many minutes ago. `None` is an empty bucket.
    pub(crate) cpu: fn(i64) -> Option<f64>,
    /// In place of `cpu`: the units' worth of work in a minute, counted from the Unix epoch. A
    /// fifth of the requests are throttled while it is above `throttles_above`.
    pub(crate) demand: Option<Arc<dyn Fn(i64) -> f64 + Send + Sync>>,
    pub(crate) throttles_above: f64,
    /// How many minutes ago requests were throttled. At other times that counter gives nothing.
    pub(crate) throttled: Option<i64>,
    /// How many minutes back its metrics go.
    pub(crate) age: i64,
    /// Azure's own autoscale setting for it.
    pub(crate) setting: Option<Value>,
    /// How many minutes ago Azure's autoscale brought it to its size, and from what.
    pub(crate) scaled: Option<(i64, u32)>,
    /// Whether the setting has an `ObservedCapacity`, beside the entry in the activity log.
    pub(crate) observed: bool,
    /// How many minutes ago its setting stopped recording, as one does that is switched off.
    pub(crate) observed_until: i64,
    /// The resource group of its setting.
    pub(crate) setting_group: &'static str,
    /// Autoscale began a scale-out so many minutes ago, and a later entry says that it failed.
    pub(crate) failed_scale: Option<i64>,
    /// How many minutes ago it was written by others than autoscale. Each is in the activity log.
    pub(crate) written: Vec<i64>,
    /// Its role in a Geo-DR pair: `Primary` or `Secondary`.
    pub(crate) geo_role: Option<&'static str>,
    /// Whether the identity may see it in a list, and nothing more.
    pub(crate) forbidden: bool,
    /// What a PUT resets to nothing if it leaves it out.
    pub(crate) settable: Value,
    /// A property that a PUT resets even if it is sent.
    pub(crate) put_drops: Option<&'static str>,
    /// The most units that its region has room for.
    pub(crate) room: u32,
    pub(crate) patch: Patch,
    /// How the next writes are refused.
    pub(crate) faults: VecDeque<Fault>,
    /// A size that someone else writes while its queues are being listed.
    pub(crate) overtaken: Option<u32>,
    pub(crate) resize: Resize,
    /// The size that is on its way.
    pub(crate) updating: Option<u32>,
    /// Whether queries for its metrics never end.
    pub(crate) hangs: bool,
    /// When its metrics were asked for.
    pub(crate) measured: Vec<Instant>,
}

/// What a PATCH does. No recording shows one that changes the capacity.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Patch {
    Works,
    /// 405.
    NotAllowed,
    /// It says 200 and `Updating`, and ends with the capacity as it was.
    IgnoresTheCapacity,
    /// It says 200 and `Updating`, and ends with the capacity that someone else has written.
    IsOvertaken(u32),
}

/// What comes of a write that is not refused. Each that answers says 200 and `Updating`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Resize {
    /// It is done by the second look.
    Works,
    /// It ends with the capacity as it was.
    ComesToNothing,
    /// It stays `Updating`.
    Lasts,
    /// It is under way, but there is never a reply.
    LosesTheReply,
    /// It is neither carried out nor answered.
    LosesTheRequest,
}

impl Namespace {
    /// One unit at half load, in a subscription of the given number.
    pub(crate) fn new(subscription: usize, name: &str) -> Self {
        Self {
            id: format!(
                "/subscriptions/00000000-0000-0000-0000-{subscription:012}/resourceGroups/Shop\
                 /providers/Microsoft.ServiceBus/namespaces/{name}"
            ),
            tier: "Premium",
            units: 1,
            partitions: 1,
            queues: 1,
            cpu: |_| Some(50.0),
            demand: None,
            throttles_above: f64::INFINITY,
            throttled: None,
            age: 120,
            setting: None,
            scaled: None,
            observed: true,
            observed_until: 0,
            setting_group: "Shop",
            failed_scale: None,
            written: Vec::new(),
            geo_role: None,
            forbidden: false,
            settable: json!({
                "minimumTlsVersion": "1.2",
                "disableLocalAuth": true,
                "platformCapabilities": {"confidentialCompute": {"mode": "Disabled"}},
            }),
            put_drops: None,
            room: u32::MAX,
            patch: Patch::Works,
            faults: VecDeque::new(),
            overtaken: None,
            resize: Resize::Works,
            updating: None,
            hangs: false,
            measured: Vec::new(),
        }
    }

    pub(crate) fn name(&self) -> &str {
        self.id.rsplit('/').next().unwrap()
    }

    pub(crate) fn setting_id(&self) -> String {
        let id = self.id.replace("/Shop/", &format!("/{}/", self.setting_group));
        id.replace("Microsoft.ServiceBus/namespaces", "microsoft.insights/autoscalesettings")
    }

    /// Its size so many minutes ago, as far as autoscale made it.
    pub(super) fn units_at(&self, ago: i64) -> u32 {
        self.scaled.filter(|&(scaled, _)| ago > scaled).map_or(self.units, |(_, from)| from)
    }

    /// Switches Azure's own setting on or off.
    pub(crate) fn enable(&mut self, enabled: bool) {
        self.setting.as_mut().unwrap()["properties"]["enabled"] = enabled.into();
    }

    /// The reply to a GET, after which a resize moves on.
    pub(super) fn look(&mut self, api_version: &str) -> Value {
        let seen = self.to_json(api_version);
        if self.resize != Resize::Lasts
            && let Some(units) = self.updating.take()
            && self.resize != Resize::ComesToNothing
        {
            self.units = units;
        }
        seen
    }

    pub(super) fn to_json(&self, api_version: &str) -> Value {
        let (state, status) = match self.updating {
            Some(_) => ("Updating", "Activating"),
            None => ("Succeeded", "Active"),
        };
        let mut sku = json!({"name": self.tier, "tier": self.tier});
        if self.tier == "Premium" {
            sku["capacity"] = self.units.into();
        }
        let writes = self.written.iter().copied().chain(self.scaled.map(|(ago, _)| ago));
        let mut namespace = json!({
            "id": self.id,
            "name": self.name(),
            "type": "Microsoft.ServiceBus/Namespaces",
            "location": "East US",
            "tags": {"team": "shop"},
            "sku": sku,
            "properties": {
                "provisioningState": state,
                "status": status,
                "premiumMessagingPartitions": self.partitions,
                "serviceBusEndpoint": format!("https://{}.servicebus.windows.net:443/", self.name()),
                "createdAt": "2024-03-01T09:00:00.123Z",
                "updatedAt": writes.min().map_or("2024-03-01T09:01:10Z".to_owned(), time_ago),
            },
        });
        for (name, value) in self.settable.as_object().unwrap() {
            if name != "platformCapabilities" || api_version == NEWEST {
                namespace["properties"][name] = value.clone();
            }
        }
        namespace
    }

    /// Takes a PATCH or a PUT. `Ok(false)` is one that is never answered.
    pub(super) fn write(&mut self, is_put: bool, body: &Value) -> Result<bool, Fault> {
        let bad = |message| Fault(400, "BadRequest", message, None);
        if let Some(fault) = self.faults.pop_front() {
            return Err(fault);
        }
        if !is_put && self.patch == Patch::NotAllowed {
            return Err(Fault(405, "MethodNotAllowed", "PATCH is not supported.", None));
        }
        if self.geo_role == Some("Secondary") {
            return Err(bad("Cannot update a namespace which is secondary."));
        }
        if self.updating.is_some() {
            return Err(Fault(429, "429", "SubCode=40901. Another operation is running.", None));
        }
        let mut sizes = [1, 2, 4, 8, 16].into_iter().map(|size| size * self.partitions);
        let units = sizes.find(|&size| body["sku"]["capacity"] == size);
        let units = units.ok_or(bad("The capacity is not valid."))?;
        if units > self.room.max(self.units) {
            return Err(bad("No scale units available to serve the request."));
        }
        if self.resize == Resize::LosesTheRequest {
            return Ok(false);
        }
        if is_put {
            let settable = self.settable.as_object_mut().unwrap();
            settable.retain(|name, _| {
                body["properties"].get(name).is_some() && self.put_drops != Some(name)
            });
        }
        self.updating = Some(match self.patch {
            Patch::IgnoresTheCapacity if !is_put => self.units,
            Patch::IsOvertaken(theirs) if !is_put => theirs,
            _ => units,
        });
        self.written.push(0);
        Ok(self.resize != Resize::LosesTheReply)
    }

    pub(super) fn pairing_json(&self) -> Option<Value> {
        let partner = format!("{}-partner", self.id);
        Some(
            json!({"name": "alias", "properties": {"role": self.geo_role?, "partnerNamespace": partner}}),
        )
    }

    pub(super) fn setting_json(&self) -> Option<Value> {
        Some(json!({
            "id": self.setting_id(),
            "name": self.name(),
            "type": "Microsoft.Insights/autoscaleSettings",
            "location": "eastus",
            "properties": self.setting.as_ref()?["properties"],
        }))
    }

    /// Autoscale's entries in the activity log.
    pub(super) fn logged_scales(&self) -> Vec<Value> {
        let entry = |ago, action, status, (from, to): (u32, u32)| {
            json!({
                "eventTimestamp": time_ago(ago),
                "resourceId": self.setting_id(),
                "operationName": {"value": format!("Microsoft.Insights/AutoscaleSettings/{action}/Action")},
                "status": {"value": status},
                "properties": {
                    "ResourceName": self.id,
                    "OldInstancesCount": from.to_string(),
                    "NewInstancesCount": to.to_string(),
                },
            })
        };
        let done =
            self.scaled.map(|(ago, from)| entry(ago, "Scaleup", "Succeeded", (from, self.units)));
        let failed = self.failed_scale.into_iter().flat_map(|ago| {
            let counts = (self.units_at(ago), 2 * self.units_at(ago));
            [
                entry(ago, "Scaleup", "Succeeded", counts),
                entry(ago - 2, "ScaleupResult", "Failed", counts),
            ]
        });
        done.into_iter().chain(failed).collect()
    }

    /// The activity log's entries for the namespace itself.
    pub(super) fn logged_writes(&self) -> Vec<Value> {
        let entry = |&ago: &i64| {
            json!({
                "eventTimestamp": time_ago(ago),
                "resourceId": self.id,
                "correlationId": format!("write-{ago}"),
                "operationName": {"value": "Microsoft.ServiceBus/namespaces/write"},
                "status": {"value": "Succeeded"},
            })
        };
        self.written.iter().map(entry).collect()
    }
}

fn time_ago(minutes: i64) -> String {
    Timestamp::from_second((Timestamp::now().as_second() / 60 - minutes) * 60).unwrap().to_string()
}
