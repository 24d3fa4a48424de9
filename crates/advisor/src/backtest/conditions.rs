//! The world that a replay assumes.

use autobus_engine::words::{self, number};
use autobus_engine::{
    Billing, ForecastOptions, Ladder, Load, Options, Policy, Profile, Sampling, Setting, Units,
    Zone,
};
use jiff::SignedDuration;
use serde::Serialize;

use super::Model;

/// The world that a replay assumes.
#[derive(Clone, Debug, PartialEq)]
pub struct Conditions {
    /// How old the newest visible sample is, in whole minutes.
    pub lag: SignedDuration,
    /// How long a change takes to come into force, in whole minutes.
    pub delay: SignedDuration,
    /// How the namespace answers to load.
    pub model: Model,
    /// The units at the start. By default the recorded ones, or else the profile's default.
    pub start_units: Option<Units>,
    /// The least size whose quota holds the namespace's queues and topics.
    pub floor: Option<Units>,
    /// Whether a guard or a forecast must go one size at a time.
    pub single_steps: bool,
    /// The time at the start that is replayed but left out of the figures.
    pub warmup: SignedDuration,
    /// How a part of an hour is billed.
    pub billing: Billing,
    /// The price of one unit for one hour.
    pub price: f64,
    /// The sign or the code of the price's currency: `$`, `EUR`.
    pub currency: String,
    /// How many unit-hours it is worth paying to avoid one overloaded minute.
    pub overload_price: f64,
    /// The sizes that the target can have.
    pub ladder: Ladder,
    /// The zone whose clocks the load follows. By default the setting's, or else UTC.
    pub zone: Option<Zone>,
}

/// What every figure of a replay rests on, for scripts.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Assumptions {
    lag_minutes: i64,
    delay_minutes: i64,
    billing: Billing,
    price: f64,
    currency: String,
    overload_price: f64,
    saturated_cpu: f64,
    throttle_at: f64,
    idle_cpu: f64,
    backlog: bool,
    floor: Option<Units>,
    single_steps: bool,
    text: String,
}

impl Conditions {
    /// Azure's list price of a messaging unit for an hour, in US dollars. It varies by region.
    pub const LIST_PRICE: f64 = 0.928;

    /// What the engine is told when it runs `policy` under these conditions: the same as `serve`
    /// tells it with these options.
    pub fn options(&self, policy: Policy) -> Options {
        let Self { delay, billing, overload_price, single_steps, .. } = *self;
        let forecast = ForecastOptions { delay, billing, overload_price, zone: self.zone.clone() };
        Options { policy, sampling: Sampling::azure(self.lag), forecast, single_steps }
    }

    /// The zone in which to tell times for `setting`.
    pub fn zone_for(&self, setting: &Setting) -> Zone {
        self.zone.as_ref().or(setting.zone()).cloned().unwrap_or_else(Zone::utc)
    }

    /// How long a resize really takes.
    pub(super) fn resize_time(&self) -> SignedDuration {
        self.model.slow_resize.unwrap_or(self.delay)
    }

    /// The smallest size that the namespace may have.
    pub(crate) fn least(&self) -> Units {
        self.ladder.round_up(self.floor.unwrap_or_default().max(Units(1)))
    }

    /// The starter for a namespace of the `present` size.
    pub fn starter(&self, present: Option<Units>) -> Setting {
        self.within_quota(autobus_arm::autoscale::starter(self.ladder, present))
    }

    /// Raises a setting's bounds to the quota, which Azure's own autoscale knows nothing of.
    pub(crate) fn within_quota(&self, mut setting: Setting) -> Setting {
        let least = self.floor.map_or(Units(0), |_| self.least());
        for Profile { capacity, .. } in &mut setting.profiles {
            for bound in [&mut capacity.minimum, &mut capacity.default, &mut capacity.maximum] {
                *bound = least.max(*bound);
            }
        }
        setting
    }

    /// What the replay assumes, in a few sentences.
    pub fn describe(&self) -> String {
        let billing = match self.billing {
            Billing::HourlyPeak => "each clock hour is billed at its peak",
            Billing::Prorated => "units are billed by the minute",
        };
        let mut text = format!(
            "Assumes that metrics are {} old, a resize takes {} and {billing} (Azure does not \
             document part hours), at {}{} a unit-hour. {}",
            words::duration(self.lag),
            words::duration(self.resize_time()),
            self.sign(),
            number(self.price, 4),
            self.model.describe(),
        );
        if self.least() > self.ladder.round_up(Units(1)) {
            text += &format!(" The entity quota allows no scale-in below {:#}.", self.least());
        }
        text
    }

    /// The same as data.
    pub fn assumptions(&self) -> Assumptions {
        Assumptions {
            lag_minutes: self.lag.as_mins(),
            delay_minutes: self.resize_time().as_mins(),
            billing: self.billing,
            price: self.price,
            currency: self.currency.clone(),
            overload_price: self.overload_price,
            saturated_cpu: Load::SATURATED,
            throttle_at: self.model.throttle_at,
            idle_cpu: self.model.idle_cpu,
            backlog: self.model.backlog,
            floor: self.floor,
            single_steps: self.single_steps,
            text: self.describe(),
        }
    }

    /// What stands before an amount: `$`, or `EUR` and a space.
    pub(crate) fn sign(&self) -> String {
        let space = if self.currency.ends_with(char::is_alphabetic) { " " } else { "" };
        format!("{}{space}", self.currency)
    }

    /// An amount of money: `$1,250`, `-EUR 3.5`.
    pub fn money(&self, amount: f64) -> String {
        let digits = number(amount.abs(), if amount.abs() < 10.0 { 2 } else { 0 });
        let minus = if amount < 0.0 && digits != "0" { "-" } else { "" };
        format!("{minus}{}{digits}", self.sign())
    }
}

impl Default for Conditions {
    fn default() -> Self {
        let ForecastOptions { delay, billing, overload_price, zone } = ForecastOptions::default();
        Self {
            lag: SignedDuration::from_mins(5),
            delay,
            model: Model::default(),
            start_units: None,
            floor: None,
            single_steps: false,
            warmup: SignedDuration::ZERO,
            billing,
            price: Self::LIST_PRICE,
            currency: "$".to_owned(),
            overload_price,
            ladder: Ladder::SERVICE_BUS,
            zone,
        }
    }
}
