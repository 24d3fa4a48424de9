//! The controller's own health, for Prometheus.

use std::sync::atomic::AtomicI64;
use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::event::{DeliveryStatus, Happening};
use crate::fleet::Fleet;

type Label = [(&'static str, &'static str); 1];
type ByNamespace = Family<[(&'static str, String); 2], Gauge<i64, AtomicI64>>;

pub(crate) struct Telemetry {
    lag: Histogram,
    events: Family<Label, Counter>,
    deliveries: Family<Label, Counter>,
}

impl Default for Telemetry {
    fn default() -> Self {
        let seconds = [0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.075, 0.15, 0.5, 1.0, 5.0, 30.0];
        Self {
            lag: Histogram::new(seconds),
            events: Family::default(),
            deliveries: Family::default(),
        }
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

    pub(crate) fn encode(&self, fleet: &Fleet, leader: bool) -> String {
        let [units, acting, failing, missing] = std::array::from_fn(|_| ByNamespace::default());
        fleet.visit(|brief, state| {
            // Label values are written as they are, so only what Azure allows in names is kept.
            let plain = |text: &str| text.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
            let id = &brief.target.id;
            let labels = [("name", plain(id.name())), ("subscription", plain(id.subscription()))];
            let set =
                |family: &ByNamespace, value: i64| _ = family.get_or_create(&labels).set(value);
            if let Some(size) = state.sizes.now() {
                set(&units, size.0.into());
            }
            set(&acting, (brief.setting.enabled && brief.may_act(state)).into());
            set(&failing, state.trouble().is_some().into());
            set(&missing, state.metrics_missing.into());
        });

        let mut registry = Registry::with_prefix("autobus");
        registry.register(
            "leader",
            "Whether this replica acts on Azure",
            ConstGauge::new(i64::from(leader)),
        );
        registry.register("loop_lag_seconds", "How late evaluations began", self.lag.clone());
        registry.register("events", "Entries added to run history", self.events.clone());
        registry.register("notifications", "Attempts to notify", self.deliveries.clone());
        registry.register("namespace_units", "Messaging units in force", units);
        registry.register("namespace_acting", "Whether autobus scales the namespace", acting);
        registry.register("namespace_failing", "Whether it cannot be read or resized", failing);
        registry.register("namespace_metrics_missing", "Whether a rule has no data", missing);
        let mut text = String::new();
        encode(&mut text, &registry).expect("writing to a string cannot fail");
        text
    }
}
