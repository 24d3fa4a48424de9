//! The predictive policy: choose the size that would have cost least in similar hours.
#![allow(dead_code)]

mod history;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::history::DemandHistory;
use crate::{Capacity, Fallback, Ladder, Options, Setting, Units, Zone};

/// How a part of an hour is billed. Azure documents that the meters are hourly, and no more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Billing {
    /// Each UTC clock hour at the most units that were in force in it.
    #[default]
    HourlyPeak,
    /// Units by the time that they were in force.
    Prorated,
}

/// What a forecast needs to know beyond the samples.
#[derive(Clone, Debug, PartialEq)]
pub struct ForecastOptions {
    /// How long a resize is expected to take.
    pub delay: SignedDuration,
    /// How a part of an hour is billed.
    pub billing: Billing,
    /// The dial: how many unit-hours it is worth paying to avoid one overloaded minute.
    pub overload_price: f64,
    /// The zone whose clocks the load follows. By default the setting's, or else UTC.
    pub zone: Option<Zone>,
}

impl ForecastOptions {
    /// The default price of an overloaded minute, in unit-hours.
    pub const OVERLOAD_PRICE: f64 = 1.2;

    /// The zone whose clocks the load follows. `None` is UTC.
    pub fn zone_for<'a>(&'a self, setting: &'a Setting) -> Option<&'a Zone> {
        self.zone.as_ref().or_else(|| setting.zone())
    }
}

impl Default for ForecastOptions {
    fn default() -> Self {
        Self {
            delay: SignedDuration::from_mins(2),
            billing: Billing::default(),
            overload_price: Self::OVERLOAD_PRICE,
            zone: None,
        }
    }
}

/// The size that a forecast advises, and for when.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    /// The size, within the profile's bounds.
    pub units: Units,
    /// The start of the time that it is meant for.
    pub from: Timestamp,
    /// The end of that time.
    pub until: Timestamp,
    /// The demand of the newest minutes, in units.
    pub demand: f64,
    /// The overload to expect on the size that explains the choice.
    pub risk: Option<Risk>,
}

/// The overload to expect on one size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Risk {
    /// The size.
    pub units: Units,
    /// The overloaded minutes.
    pub minutes: f64,
}

/// The demand to expect in one step of a forecast, in units.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForecastPoint {
    /// When the step begins.
    pub time: Timestamp,
    /// One minute in ten is expected below this.
    pub low: f64,
    /// Half of the minutes are expected below this.
    pub expected: f64,
    /// One minute in ten is expected above this.
    pub high: f64,
}

/// All that a forecast may know.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub(crate) history: &'a DemandHistory,
    pub(crate) setting: &'a Setting,
    pub(crate) capacity: Capacity,
    pub(crate) ladder: Ladder,
    pub(crate) now: Timestamp,
    pub(crate) options: &'a Options,
}

pub(crate) fn advise(_: &Question<'_>, _: Units) -> Result<Advice, Fallback> {
    Err(Fallback::HistoryTooShort)
}

pub(crate) fn shadow(_: &Question<'_>) -> Result<Advice, Fallback> {
    Err(Fallback::HistoryTooShort)
}

impl DemandHistory {
    /// The demand to expect in the 24 hours from `now`, in steps of 15 minutes. It is empty while
    /// there is less than a day of history.
    pub fn forecast(&self, _now: Timestamp, _zone: Option<&Zone>) -> Vec<ForecastPoint> {
        Vec::new()
    }
}
