//! What the stand-in holds, and the ways in which a test can make it misbehave.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

#[derive(Default)]
pub(crate) struct World {
    /// By their ids in lower case.
    pub(crate) namespaces: BTreeMap<String, Namespace>,
    /// The number of the one token that is good. Raising it makes the last one expire.
    pub(crate) token: u32,
    /// The form of each request for a token.
    pub(crate) sign_ins: Vec<String>,
    /// Each refuses one request: the next whose address, in lower case, holds the text.
    pub(crate) faults: Vec<(&'static str, Fault)>,
    /// How many items a page of a list has.
    pub(crate) page: usize,
    /// The origin that `nextLink` names.
    pub(crate) next_origin: String,
    /// The path and body of each request to ARM that was not a read.
    pub(crate) writes: Vec<(String, Value)>,
    /// Each request and reply, if they are being kept.
    pub(crate) exchanges: Option<Vec<Value>>,
    /// How many reads there were, and how many of them went over ARM's limit.
    pub(crate) reads: u64,
    pub(crate) throttled: u64,
    /// For each subscription, when its bucket of reads will be full again.
    pub(super) full_at: HashMap<String, Instant>,
    /// Long series by their timespan, if every namespace has the same and they are being kept.
    pub(crate) series: Option<HashMap<String, Arc<str>>>,
}

impl World {
    pub(super) fn new(origin: &str) -> Self {
        Self { page: 100, next_origin: origin.to_owned(), ..Self::default() }
    }

    /// Counts a read against a bucket of 250 that refills at 25 a second, as ARM does.
    pub(super) fn admits_read(&mut self, subscription: &str) -> bool {
        const REFILL: Duration = Duration::from_millis(40);
        let now = Instant::now();
        let full_at = self.full_at.entry(subscription.to_owned()).or_insert(now);
        let after = now.max(*full_at) + REFILL;
        let admitted = after - now <= REFILL * 250;
        if admitted {
            *full_at = after;
        }
        self.reads += 1;
        self.throttled += u64::from(!admitted);
        admitted
    }
}

pub(crate) struct Namespace {
    pub(crate) id: String,
    pub(crate) tier: &'static str,
    pub(crate) units: u32,
    pub(crate) partitions: u32,
    pub(crate) queues: usize,
    /// The CPU of the minute that began so many minutes ago. `None` is an empty bucket.
    pub(crate) cpu: fn(i64) -> Option<f64>,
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
    /// How the next PATCHes are refused.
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

/// An error reply: status, code, message and the seconds of `Retry-After`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault(
    pub(crate) u16,
    pub(crate) &'static str,
    pub(crate) &'static str,
    pub(crate) Option<u32>,
);

/// What comes of a PATCH that is not refused. Each that answers says 200 and `Updating`.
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
            throttled: None,
            age: 120,
            setting: None,
            scaled: None,
            observed: true,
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
        self.id.replace("Microsoft.ServiceBus/namespaces", "microsoft.insights/autoscalesettings")
    }

    /// Switches Azure's own setting on or off.
    pub(crate) fn enable(&mut self, enabled: bool) {
        self.setting.as_mut().unwrap()["properties"]["enabled"] = enabled.into();
    }

    /// The reply to a GET, after which a resize moves on.
    pub(super) fn look(&mut self) -> Value {
        let seen = self.to_json();
        if self.resize != Resize::Lasts
            && let Some(units) = self.updating.take()
            && self.resize != Resize::ComesToNothing
        {
            self.units = units;
        }
        seen
    }

    pub(super) fn to_json(&self) -> Value {
        let (state, status) = match self.updating {
            Some(_) => ("Updating", "Activating"),
            None => ("Succeeded", "Active"),
        };
        let mut sku = json!({"name": self.tier, "tier": self.tier});
        if self.tier == "Premium" {
            sku["capacity"] = self.units.into();
        }
        json!({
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
                "minimumTlsVersion": "1.2",
                "serviceBusEndpoint": format!("https://{}.servicebus.windows.net:443/", self.name()),
                "createdAt": "2024-03-01T09:00:00.123Z",
            },
        })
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

    /// Autoscale's entry in the activity log.
    pub(super) fn logged_json(&self) -> Option<Value> {
        let (minutes_ago, from) = self.scaled?;
        let time = Timestamp::from_second((Timestamp::now().as_second() / 60 - minutes_ago) * 60);
        Some(json!({
            "eventTimestamp": time.unwrap(),
            "resourceId": self.setting_id(),
            "operationName": {"value": "Microsoft.Insights/AutoscaleSettings/Scaleup/Action"},
            "status": {"value": "Succeeded"},
            "properties": {
                "ResourceName": self.id,
                "OldInstancesCount": from.to_string(),
                "NewInstancesCount": self.units.to_string(),
            },
        }))
    }
}
