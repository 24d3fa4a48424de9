//! What the controller counts of its own work, for Prometheus.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::model::{DeliveryStatus, Happening};

type Counters = Family<[(&'static str, &'static str); 1], Counter>;

pub(crate) struct Telemetry {
    lag: Histogram,
    events: Counters,
    deliveries: Counters,
}

impl Default for Telemetry {
    fn default() -> Self {
        let seconds = [0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.075, 0.15, 0.5, 1.0, 5.0, 30.0];
        let (events, deliveries) = (Counters::default(), Counters::default());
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

    pub(crate) fn register(&self, registry: &mut Registry) {
        registry.register("loop_lag_seconds", "How late evaluations began", self.lag.clone());
        registry.register("events", "Entries added to run history", self.events.clone());
        registry.register("notifications", "Attempts to notify", self.deliveries.clone());
    }
}
