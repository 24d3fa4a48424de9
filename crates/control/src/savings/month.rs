//! A month's hours, added up.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use autobus_advisor::backtest::Conditions;
use autobus_arm::ResourceId;
use autobus_engine::words::count;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::{Deserialize, Serialize};

use crate::store::Total;

/// A month in UTC, written `2030-01`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Month(Date);

/// What every attached namespace saved in a month.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Savings {
    /// The month.
    pub month: Month,
    /// By name.
    pub namespaces: Vec<Saving>,
    /// The sum of what was saved and what would have been.
    pub saving: f64,
    /// The part of it in namespaces that autobus scaled.
    pub realised_saving: f64,
    /// What the figures rest on, in a few sentences.
    pub assumptions: String,
}

/// One namespace's month. If autobus scaled it at all, only those hours count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Saving {
    /// The namespace.
    pub id: ResourceId,
    /// Its name.
    pub name: String,
    /// Whether autobus scaled it, so that the baseline is simulated. Otherwise the baseline is what
    /// really happened, and autobus is simulated.
    pub acting: bool,
    /// When its first hour began.
    pub since: Timestamp,
    /// How many hours were measured.
    pub hours: i64,
    /// The bill under autobus.
    pub cost: f64,
    /// The bill without.
    pub baseline_cost: f64,
    /// The overload under autobus.
    pub overload_minutes: i64,
    /// The overload without.
    pub baseline_overload_minutes: i64,
}

impl Month {
    /// The month that a time lies in.
    pub fn of(time: Timestamp) -> Self {
        Self(TimeZone::UTC.to_datetime(time).date().first_of_month())
    }

    /// The one before.
    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1.month()))
    }

    pub(crate) fn seconds(self) -> Range<i64> {
        let second = |date: Date| date.duration_since(Date::constant(1970, 1, 1)).as_secs();
        second(self.0)..second(self.0.saturating_add(1.month()))
    }
}

impl FromStr for Month {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let date = Date::strptime("%Y-%m-%d", format!("{}-01", text.trim()));
        date.map(Self).map_err(|_| "write a month as YYYY-MM".to_owned())
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.strftime("%Y-%m").fmt(f)
    }
}

impl TryFrom<String> for Month {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Month> for String {
    fn from(month: Month) -> Self {
        month.to_string()
    }
}

impl Saving {
    /// What it saved, or would have. It is negative if autobus costs more.
    pub fn amount(&self) -> f64 {
        cents(self.baseline_cost - self.cost)
    }

    pub(crate) fn new(total: Total, price: f64) -> Option<Self> {
        let id: ResourceId = total.id.parse().ok()?;
        let Total { real, simulated, is_acting, .. } = total;
        let (autobus, baseline) = if is_acting { (real, simulated) } else { (simulated, real) };
        Some(Self {
            name: id.name().to_owned(),
            id,
            acting: is_acting,
            since: Timestamp::from_second(total.start).ok()?,
            hours: total.hours,
            cost: cents(autobus.unit_hours * price),
            baseline_cost: cents(baseline.unit_hours * price),
            overload_minutes: autobus.overload_minutes,
            baseline_overload_minutes: baseline.overload_minutes,
        })
    }
}

impl Savings {
    /// The month in a sentence or two.
    pub fn verdict(&self) -> String {
        let clause = |acting: bool| {
            let rows = || self.namespaces.iter().filter(move |it| it.acting == acting);
            rows().next()?;
            let amount: f64 = rows().map(Saving::amount).sum();
            let added: i64 =
                rows().map(|it| it.overload_minutes - it.baseline_overload_minutes).sum();
            let overload = match added {
                0 => "no more overload".to_owned(),
                1.. => count(added as f64, "more overloaded minute"),
                _ => count(-added as f64, "fewer overloaded minute"),
            };
            let money = Conditions::default().money(amount.abs());
            Some(format!(
                "{} {money}, with {overload}",
                if amount < 0.0 { "cost an extra" } else { "saved" }
            ))
        };
        let month = self.month.0.strftime("%B %Y");
        let acting = clause(true)
            .map(|it| format!("In {month} autobus {it}, against a simulated baseline."));
        let watching = clause(false)
            .map(|it| format!("Where it only watched in {month}, autobus would have {it}."));
        acting.into_iter().chain(watching).collect::<Vec<_>>().join(" ")
    }

    /// A namespace's hours of acting come before those of watching in `namespaces`.
    pub(crate) fn new(month: Month, mut namespaces: Vec<Saving>, replay: &str) -> Self {
        namespaces.dedup_by(|later, first| later.id == first.id);
        namespaces.sort_by_cached_key(|each| each.name.to_lowercase());
        let sum = |counts: fn(&&Saving) -> bool| {
            cents(namespaces.iter().filter(counts).fold(0.0, |sum, each| sum + each.amount()))
        };
        let assumptions = format!(
            "Where autobus scales, the baseline is simulated: the size or the setting from before the \
             handover, on the same demand. Where it watches, the baseline is real and autobus is \
             simulated. {replay}"
        );
        Self {
            month,
            saving: sum(|_| true),
            realised_saving: sum(|it| it.acting),
            namespaces,
            assumptions,
        }
    }
}

fn cents(amount: f64) -> f64 {
    (100.0 * amount).round() / 100.0
}
