//! The controller's own health, for Prometheus.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::event::{DeliveryStatus, Happening};
use crate::fleet::Fleet;
use crate::pilot::{Brief, State};

type Label = [(&'static str, &'static str); 1];
type ByNamespace = Family<[(&'static str, String); 2], Gauge<f64, AtomicU64>>;

/// Reads one figure of a namespace, if it is known.
type Read = fn(&Brief, &State) -> Option<f64>;

const NAMESPACE_GAUGES: [(&str, &str, Read); 7] = [
    ("units", "Messaging units in force", |_, state| Some(state.sizes.now()?.0.into())),
    ("maximum_units", "The most units that the running profile allows", |_, state| {
        Some(state.latest.as_ref()?.decision.capacity?.maximum.0.into())
    }),
    ("cpu_ratio", "The newest CPU reading, from 0 to 1", |_, state| Some(state.load.cpu? / 100.0)),
    ("acting", "Whether autobus scales the namespace", |brief, state| {
        Some((brief.setting.enabled && brief.may_act(state)).into())
    }),
    ("failing", "Whether it cannot be read or resized", |_, state| {
        Some(state.trouble().is_some().into())
    }),
    ("metrics_missing", "Whether a rule has no data", |_, state| {
        Some(state.metrics_missing.into())
    }),
    ("last_decision_timestamp_seconds", "When its size was last decided", |_, state| {
        Some(state.latest.as_ref()?.decision.time.as_second() as f64)
    }),
];

pub(crate) struct Telemetry {
    lag: Histogram,
    events: Family<Label, Counter>,
    deliveries: Family<Label, Counter>,
}

impl Default for Telemetry {
    fn default() -> Self {
        let seconds = [0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.075, 0.15, 0.5, 1.0, 5.0, 30.0];
        let [events, deliveries] = std::array::from_fn(|_| Family::<Label, Counter>::default());
        // Prometheus sees no increase in a counter that first appears at 1.
        for kind in ["changed", "failed", "yielded"] {
            _ = events.get_or_create(&[("kind", kind)]);
        }
        _ = deliveries.get_or_create(&[("outcome", "failed")]);
        Self { lag: Histogram::new(seconds), events, deliveries }
    }
}

impl Telemetry {
    /// Counts an evaluation that began `late` after it was due.
    pub(crate) fn count_evaluation(&self, late: Duration) {
        self.lag.observe(late.as_secs_f64());
    }

    pub(crate) fn count_event(&self, what: &Happening) {
        self.events.get_or_create(&[("kind", what.kind())]).inc();
    }

    pub(crate) fn count_delivery(&self, status: DeliveryStatus) {
        let outcome = match status {
            DeliveryStatus::Pending => "retrying",
            DeliveryStatus::Delivered => "delivered",
            DeliveryStatus::Failed => "failed",
        };
        self.deliveries.get_or_create(&[("outcome", outcome)]).inc();
    }

    /// Everything, in Prometheus's text format. A namespace is reported by the replica that flies it.
    pub(crate) fn encode(&self, fleet: &Fleet, leader: bool) -> String {
        let families = NAMESPACE_GAUGES.map(|_| ByNamespace::default());
        fleet.visit(|brief, state| {
            // Label values are written as they are, so only what Azure allows in names is kept.
            let plain = |text: &str| text.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
            let id = &brief.target.id;
            let labels = [("name", plain(id.name())), ("subscription", plain(id.subscription()))];
            for (family, (_, _, read)) in families.iter().zip(NAMESPACE_GAUGES) {
                if let Some(value) = read(brief, state) {
                    family.get_or_create(&labels).set(value);
                }
            }
        });

        let mut registry = Registry::with_prefix("autobus");
        let leader = ConstGauge::new(i64::from(leader));
        registry.register("leader", "Whether this replica acts on Azure", leader);
        registry.register("loop_lag_seconds", "How late evaluations began", self.lag.clone());
        registry.register("events", "Entries added to run history", self.events.clone());
        registry.register("notifications", "Attempts to notify", self.deliveries.clone());
        let namespaces = registry.sub_registry_with_prefix("namespace");
        for (family, (name, help, _)) in families.into_iter().zip(NAMESPACE_GAUGES) {
            namespaces.register(name, help, family);
        }
        let mut text = String::new();
        encode(&mut text, &registry).expect("writing to a string cannot fail");
        text
    }
}
