//! The predictive policy: choose the size that would have cost least in similar hours.
//!
//! Nothing is kept from one decision to the next but the samples. `plan` says when to ask and
//! about which minutes, `analogues` finds the past hours that are most like this one, and `cost`
//! tries each size on what followed them.

mod analogues;
mod cost;
mod history;
mod outlook;
mod plan;
mod regression;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::history::DemandHistory;
pub use self::outlook::ForecastPoint;
pub(crate) use self::plan::Question;
use crate::{Setting, Units, Zone};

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

impl Billing {
    /// The default price of an overloaded minute, in unit-hours. Billing by the hour makes every
    /// spare unit dearer, so it takes a higher price to buy about the same safety.
    pub const fn overload_price(self) -> f64 {
        match self {
            Self::HourlyPeak => 2.0,
            Self::Prorated => 1.0,
        }
    }
}

/// What a forecast needs to know beyond the samples.
#[derive(Clone, Debug, PartialEq)]
pub struct ForecastOptions {
    /// How long a resize is expected to take, until the namespace's own resizes have shown it.
    pub delay: SignedDuration,
    /// How a part of an hour is billed.
    pub billing: Billing,
    /// The dial: how many unit-hours it is worth paying to avoid one overloaded minute, for each
    /// step that the namespace is short.
    pub overload_price: f64,
    /// The zone whose clocks the load follows. By default the setting's, or else UTC.
    pub zone: Option<Zone>,
}

impl ForecastOptions {
    /// The default price of an overloaded minute under the default billing.
    pub const OVERLOAD_PRICE: f64 = Billing::HourlyPeak.overload_price();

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
    /// What the size rests on.
    pub basis: Basis,
}

/// What a forecast's advice rests on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Basis {
    /// Similar hours, by the overload on the next size down, or on the advised size if the bounds
    /// allow no smaller.
    Risk {
        /// That size.
        units: Units,
        /// The overloaded minutes to expect on it.
        minutes: f64,
    },
    /// The CPU had been saturated for so long that the past was no guide. Only stored decisions
    /// have it: an overload is now the guards' business.
    Saturated {
        /// For how many minutes.
        minutes: u32,
    },
    /// The units in force are enough for now, and it is not yet time to plan a scale-in.
    Enough,
}

/// The instant at which a minute, counted from the Unix epoch, begins.
fn instant(minute: i64) -> Timestamp {
    Timestamp::from_second(minute * 60).unwrap_or(Timestamp::MAX)
}

/// How many minutes a zone's clocks are ahead of UTC in a minute.
fn offset(zone: Option<&Zone>, minute: i64) -> i64 {
    zone.map_or(0, |zone| i64::from(zone.rules().to_offset(instant(minute)).seconds()) / 60)
}
