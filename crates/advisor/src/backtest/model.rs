//! How a simulated namespace answers to load. None of this has been measured on Azure, which is why
//! each guess can be changed.

use autobus_engine::Units;
use autobus_engine::words::number;
use jiff::SignedDuration;

use super::workload::Minute;

/// How a simulated namespace answers to load. The default is the kindest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Model {
    /// The CPU percentage at full load, where throttling starts. It never reads more.
    pub throttle_at: f64,
    /// The CPU percentage with no load.
    pub idle_cpu: f64,
    /// Whether work that is not served queues up. Otherwise it is lost.
    pub backlog: bool,
    /// How long a resize takes, if that is not the delay that the policies are told.
    pub slow_resize: Option<SignedDuration>,
}

impl Default for Model {
    fn default() -> Self {
        Self { throttle_at: 100.0, idle_cpu: 0.0, backlog: false, slow_resize: None }
    }
}

impl Model {
    /// This model with each of its guesses wrong in turn, by name.
    pub fn stresses(self) -> [(&'static str, Self); 4] {
        let slow_resize = Some(SignedDuration::from_mins(12));
        [
            ("throttles at 85% CPU", Self { throttle_at: 85.0, ..self }),
            ("idles at 15% CPU", Self { idle_cpu: 15.0, ..self }),
            ("work queues up", Self { backlog: true, ..self }),
            ("resizes take 12 minutes", Self { slow_resize, ..self }),
        ]
    }

    /// The model in one sentence.
    pub(super) fn describe(&self) -> String {
        format!(
            "CPU is simulated as {}% when idle and {}% at full load, and work beyond that {}.",
            number(self.idle_cpu, 1),
            number(self.throttle_at, 1),
            if self.backlog { "queues up" } else { "is throttled and lost" },
        )
    }

    /// The work that `units` face in a minute. `queued` is what earlier minutes left over, and is
    /// updated.
    pub(super) fn work(&self, minute: &Minute, units: Units, queued: &mut f64) -> f64 {
        if !self.backlog {
            return minute.need;
        }
        let work = minute.need + *queued;
        *queued = left_over(work, units);
        work
    }

    /// The CPU percentage that `units` read under `demand`, if no more than the share `busiest` of
    /// the CPU can be used before something else runs out.
    pub(super) fn cpu(&self, demand: f64, units: Units, busiest: f64) -> f64 {
        let load = 100.0 * demand / f64::from(units.max(Units(1)));
        let load = if load < 100.0 * busiest { load } else { 100.0 * busiest };
        self.idle_cpu + load * ((self.throttle_at - self.idle_cpu) / 100.0)
    }
}

/// The part of a minute's work that `units` do not get done.
pub(super) fn left_over(work: f64, units: Units) -> f64 {
    (work - f64::from(units)).max(0.0)
}
