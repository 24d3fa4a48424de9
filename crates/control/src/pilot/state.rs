//! What the control loop knows about one target, all of which survives a restart.

use autobus_arm::ResourceId;
use autobus_engine::{CPU, Ladder, MEMORY, Record, Units};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{Receipt, Sizes};
use crate::Failure;
use crate::event::{Change, Happening};

/// Facts, and when they happened. The default is a target that has never been looked at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct State {
    pub(crate) sizes: Sizes,
    pub(crate) ladder: Option<Ladder>,
    pub(crate) region: String,
    /// When the last change by autoscale took effect; `None` if no cooldown can be running.
    pub(crate) last_change: Option<Timestamp>,
    /// The version of the setting that `last_change` belongs to.
    pub(crate) setting_revision: i64,
    /// The resize in flight. It is saved before it is sent.
    pub(crate) operation: Option<Operation>,
    /// The last resize that seemed to have come to nothing. It is ours if it lands after all.
    pub(crate) written_off: Option<Operation>,
    pub(crate) latest: Option<Record>,
    pub(crate) read_trouble: Option<Trouble>,
    pub(crate) resize_trouble: Option<Trouble>,
    pub(crate) metrics_missing: bool,
    pub(crate) load: Load,
    /// The permission to write that was given up, and to which of Azure's own settings.
    pub(crate) yielded: Option<(Timestamp, ResourceId)>,
    /// The order of the last manual scale that was carried out.
    pub(crate) manual_done: Option<Timestamp>,
    pub(crate) meter: Meter,
    /// The bill as it would stand had a forecast that only watches been followed.
    pub(crate) shadow_meter: Option<Meter>,
    /// The second up to which Azure's metrics are stored with no hole that could be filled.
    pub(crate) history_until: Option<i64>,
    pub(crate) last_event: i64,
}

impl State {
    /// What is going wrong now, as history tells it.
    pub(crate) fn trouble(&self) -> Option<Happening> {
        let trouble = self.read_trouble.as_ref().or(self.resize_trouble.as_ref())?;
        Some(Happening::Failed(trouble.latest.clone(), trouble.wanted))
    }
}

/// The newest readings, in percent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Load {
    pub(crate) cpu: Option<f64>,
    pub(crate) memory: Option<f64>,
}

impl Load {
    /// Takes a reading of any metric, and keeps it if it is one of the two.
    pub(crate) fn take(&mut self, metric: &str, value: f64) {
        match metric {
            CPU => self.cpu = Some(value),
            MEMORY => self.memory = Some(value),
            _ => {}
        }
    }
}

/// A resize that has been, or is about to be, asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Operation {
    pub(crate) change: Change,
    /// When it was sent, or when its answer came.
    pub(crate) sent: Timestamp,
    /// For a manual scale, when it was ordered.
    pub(crate) ordered: Option<Timestamp>,
    /// `None` until an answer has come, and for good after a crash.
    pub(crate) receipt: Option<Receipt>,
    /// Whether the target has been seen at work since.
    pub(crate) seen_busy: bool,
    /// Whether the setting's notifications have been written.
    pub(crate) announced: bool,
}

/// Failures in a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Trouble {
    pub(crate) latest: Failure,
    /// The size that could not be had, if it was a resize that failed.
    pub(crate) wanted: Option<Units>,
    pub(crate) since: Timestamp,
    pub(crate) streak: u32,
    pub(crate) retry_at: Timestamp,
    /// Whether people have been told, and so are owed word of the recovery.
    pub(crate) announced: bool,
}

/// Counts this UTC month's unit-hours, each clock hour at its peak.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Meter {
    /// The hour that is open, counted from the Unix epoch.
    hour: i64,
    peak: Units,
    units: Units,
    closed_unit_hours: i64,
}

impl Meter {
    /// Notes that the size is `units` from `now` on. Hours unseen count at the size before.
    pub(crate) fn advance(&mut self, now: Timestamp, units: Units) {
        let hour = now.as_second().div_euclid(3_600);
        if hour > self.hour {
            let today = TimeZone::UTC.to_datetime(now);
            let month_began = hour - i64::from(today.day() - 1) * 24 - i64::from(today.hour());
            let (closed, unseen_from) = match self.hour < month_began {
                true => (0, month_began),
                false => (self.closed_unit_hours + i64::from(self.peak.0), self.hour + 1),
            };
            self.closed_unit_hours = closed + (hour - unseen_from) * i64::from(self.units.0);
            (self.hour, self.peak) = (hour, self.units);
        }
        (self.units, self.peak) = (units, self.peak.max(units));
    }

    pub(crate) fn unit_hours(mut self, now: Timestamp) -> i64 {
        self.advance(now, self.units);
        self.closed_unit_hours + i64::from(self.peak.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_is_billed_at_its_peak_and_a_new_month_starts_afresh() {
        let at = |time: &str| time.parse::<Timestamp>().unwrap();
        let mut meter = Meter::default();
        meter.advance(at("2027-01-31T20:10Z"), Units(1));
        meter.advance(at("2027-01-31T20:20Z"), Units(8));
        meter.advance(at("2027-01-31T20:30Z"), Units(2));
        assert_eq!(meter.unit_hours(at("2027-01-31T20:59Z")), 8);
        assert_eq!(meter.unit_hours(at("2027-01-31T23:01Z")), 8 + 3 * 2);
        assert_eq!(meter.unit_hours(at("2027-02-01T01:30Z")), 2 * 2);
    }
}
