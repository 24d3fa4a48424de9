//! How Azure bills a part of an hour, as far as an invoice and the recorded units can tell.

use std::collections::BTreeMap;

use autobus_engine::words::count;
use autobus_engine::{Billing, Units};
use serde::Serialize;

use crate::History;
use crate::import::Charges;

const DAY_MINUTES: usize = 24 * 60;
/// A minute with no CPU has no units either. A day may lack so many.
const MOST_MISSING: usize = 15;
/// A day can tell only if the ways differ by at least so many unit-hours on it.
const LEAST_DIFFERENCE: f64 = 0.5;
/// The record of a resize may be some minutes off. A day speaks for the way that is nearest to its
/// bill only if that is this many times nearer than the next.
const CLEARLY_NEARER: f64 = 3.0;
/// The share of the days that can tell which must agree.
const MAJORITY: f64 = 2.0 / 3.0;
/// A day with a steady size matches the record if its bill is within this share.
const STEADY_TOLERANCE: f64 = 0.02;

/// A way of billing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum BilledBy {
    /// Each clock hour at its peak.
    HourlyPeak,
    /// By the minute.
    Prorated,
    /// Each UTC day at its peak, as an old pricing page had it.
    DailyPeak,
}

/// The days on which an invoice could be compared with the recorded units.
#[derive(Clone, Debug, Default)]
pub struct BillingEvidence {
    /// Those on which all ways give the same, and how many of them were billed otherwise.
    steady: usize,
    steady_but_off: usize,
    /// The others, by the way that they speak for, if any.
    telling: BTreeMap<Option<BilledBy>, usize>,
}

/// What an invoice settles.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BillingFinding {
    /// `None` if it cannot tell.
    pub billed_by: Option<BilledBy>,
    /// The days of namespaces that both it and the record have whole.
    pub days_compared: usize,
    /// The finding, in a few sentences.
    pub text: String,
}

impl BillingEvidence {
    /// Compares each whole day of one namespace, which is billed in so many `regions`.
    pub fn of(history: &History, charges: &Charges, regions: u32) -> Self {
        let mut evidence = Self::default();
        for (&day, &billed) in &charges.unit_hours {
            let first = usize::try_from(day * DAY_MINUTES as i64 - history.start.as_second() / 60);
            let minutes =
                first.ok().and_then(|first| history.units.get(first..first + DAY_MINUTES));
            if let Some(units) = minutes.and_then(without_gaps) {
                evidence.add_day(&units, billed / f64::from(regions));
            }
        }
        evidence
    }

    fn add_day(&mut self, units: &[Units], billed: f64) {
        let at_peak = |minutes: usize| -> f64 {
            let peaks = units.chunks(minutes).filter_map(|part| part.iter().max());
            peaks.map(|&peak| f64::from(peak)).sum::<f64>() * minutes as f64 / 60.0
        };
        let (by_minute, by_hour, by_day) = (at_peak(1), at_peak(60), at_peak(DAY_MINUTES));
        let mut ways = vec![(Some(BilledBy::HourlyPeak), by_hour)];
        if by_hour - by_minute >= LEAST_DIFFERENCE {
            ways.push((Some(BilledBy::Prorated), by_minute));
        }
        if by_day - by_hour >= LEAST_DIFFERENCE {
            ways.push((Some(BilledBy::DailyPeak), by_day));
        }
        let miss = |(_, expected): &(_, f64)| (billed - expected).abs();
        ways.sort_by(|a, b| miss(a).total_cmp(&miss(b)));
        let is_clear =
            ways.get(1).is_some_and(|next| CLEARLY_NEARER * miss(&ways[0]) <= miss(next));
        let way = if is_clear { ways[0].0 } else { None };

        // Changes on the hour cannot tell an hour's peak from its minutes.
        if by_hour - by_minute < LEAST_DIFFERENCE && way != Some(BilledBy::DailyPeak) {
            self.steady += 1;
            self.steady_but_off +=
                usize::from((billed - by_hour).abs() > STEADY_TOLERANCE * by_hour);
        } else {
            *self.telling.entry(way).or_default() += 1;
        }
    }

    /// Adds another namespace's days.
    pub fn add(&mut self, other: &Self) {
        self.steady += other.steady;
        self.steady_but_off += other.steady_but_off;
        for (&way, days) in &other.telling {
            *self.telling.entry(way).or_default() += days;
        }
    }

    /// What all the days come to, for figures that `assumed` one way.
    pub fn finding(&self, assumed: Billing) -> BillingFinding {
        const CANNOT: &str = "The invoice cannot tell how a part of an hour is billed";
        let telling: usize = self.telling.values().sum();
        let days = |days: usize| count(days as f64, "namespace-day");
        let winner = self.telling.iter().find_map(|(&way, &agreeing)| {
            Some((way?, agreeing)).filter(|_| agreeing as f64 >= MAJORITY * telling as f64)
        });
        let mut text = match winner {
            Some((way, agreeing)) => {
                let (how, advice) = match (way, assumed) {
                    (BilledBy::HourlyPeak, Billing::HourlyPeak) => {
                        ("each hour at its peak", "These figures assume that.")
                    }
                    (BilledBy::Prorated, Billing::Prorated) => {
                        ("by the minute", "These figures assume that.")
                    }
                    (BilledBy::HourlyPeak, Billing::Prorated) => {
                        ("each hour at its peak", "Scan again with --billing hourly-peak.")
                    }
                    (BilledBy::Prorated, Billing::HourlyPeak) => {
                        ("by the minute", "Scan again with --billing prorated.")
                    }
                    (BilledBy::DailyPeak, _) => (
                        "each day at its peak",
                        "autobus does not model that: only the savings of a fixed size hold.",
                    ),
                };
                format!(
                    "Azure billed {how}, on {agreeing} of the {} that can tell. {advice}",
                    days(telling)
                )
            }
            None if telling > 0 => format!(
                "{CANNOT}: on the {} with changes of size, it matches no one way.",
                days(telling)
            ),
            None if self.steady > 0 => format!(
                "{CANNOT}: in the {} that it shares with the record, no size changed within an hour.",
                days(self.steady)
            ),
            None => format!("{CANNOT}: it has no whole day for which the units are on record."),
        };
        if self.steady_but_off > 0 {
            text += &format!(
                " On {} with a steady size, it differs from the record; an export's last day is often partial.",
                days(self.steady_but_off)
            );
        }
        BillingFinding {
            billed_by: winner.map(|(way, _)| way),
            days_compared: telling + self.steady,
            text,
        }
    }
}

/// A day's sizes, each lasting until the next, unless too many are missing.
fn without_gaps(minutes: &[Option<Units>]) -> Option<Vec<Units>> {
    if minutes.iter().filter(|it| it.is_none()).count() > MOST_MISSING {
        return None;
    }
    let mut last = minutes.iter().find_map(|&units| units)?;
    let carried = minutes.iter().map(|units| {
        last = units.unwrap_or(last);
        last
    });
    Some(carried.collect())
}
