//! What a namespace has cost under autobus, beside what it would have cost without.

use autobus_engine::Units;
use serde::{Deserialize, Serialize};

pub(crate) const HOUR_SECS: i64 = 3_600;

/// The present stretch in which a namespace is watched, or scaled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Account {
    pub(crate) is_acting: bool,
    /// The second at which the stretch was opened.
    pub(crate) opened: i64,
    /// The second at which its first hour began.
    pub(crate) start: i64,
    /// The hours before this second are final.
    pub(crate) settled_until: i64,
    /// While acting: what came before, once that is known.
    pub(crate) baseline: Option<Baseline>,
    pub(crate) former: Option<Former>,
    /// Whether the namespace was detached, which ended the stretch.
    #[serde(default)]
    pub(crate) is_closed: bool,
}

/// The baseline of the last stretch of acting before this one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Former {
    pub(crate) baseline: Baseline,
    /// The second at which that stretch ended.
    pub(crate) until: i64,
}

impl Account {
    pub(crate) fn new(is_acting: bool, opened: i64, start: i64) -> Self {
        let (baseline, former) = (None, None);
        Self { is_acting, opened, start, settled_until: start, baseline, former, is_closed: false }
    }

    /// What is left of it once the stretch has ended, at the second `now`.
    pub(crate) fn closed(self, now: i64) -> Self {
        let former = self.baseline.map(|baseline| Former { baseline, until: now }).or(self.former);
        Self { baseline: None, former, is_closed: true, ..self }
    }
}

/// What sized a namespace before the handover.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Baseline {
    pub(crate) units: Units,
    /// The `profiles` of Azure's own setting, if that was running.
    pub(crate) profiles: Option<serde_json::Value>,
}

/// A bill, and the overload that went with it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Bill {
    pub(crate) unit_hours: f64,
    pub(crate) overload_minutes: i64,
}

/// One clock hour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Hour {
    pub(crate) start: i64,
    pub(crate) is_acting: bool,
    pub(crate) real: Bill,
    /// The baseline while acting, and autobus while watching.
    pub(crate) simulated: Bill,
    /// The simulation's size as the hour began.
    pub(crate) simulated_units: Units,
}

/// The second at which the clock hour of `second` began.
pub(crate) fn hour_of(second: i64) -> i64 {
    second - second.rem_euclid(HOUR_SECS)
}
