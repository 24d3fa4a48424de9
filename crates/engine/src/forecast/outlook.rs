//! The next 24 hours with a band, for people to look at. Decisions do not depend on it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::history::Past;
use super::{DemandHistory, instant, offset};
use crate::Zone;

/// The minutes in one step.
const STEP: i64 = 15;
const DAY: i64 = 24 * 60;
/// The minutes after which half of today's departure from the usual is expected to remain.
const HALF_LIFE: f32 = 180.0;
/// Added to demand before a ratio is taken, so that an idle hour does not make a huge one.
const CUSHION: f32 = 0.25;

/// The demand to expect in one step of a forecast, in units.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForecastPoint {
    /// When the step begins.
    pub time: Timestamp,
    /// About one minute in ten is expected below this.
    pub low: f64,
    /// Half of the minutes are expected below this.
    pub expected: f64,
    /// About one minute in ten is expected above this.
    pub high: f64,
}

impl DemandHistory {
    /// The demand to expect in the 24 hours from `now`, in steps of 15 minutes: what the same local
    /// time saw on earlier days, moved towards today's level. It is empty while there is less than
    /// [`Self::LEAST`] of history, and leaves out times of day that were never measured.
    pub fn forecast(&self, now: Timestamp, zone: Option<&Zone>) -> Vec<ForecastPoint> {
        let minute = now.as_second().div_euclid(60);
        let past = self.before(minute);
        if !past.is_long_enough() {
            return Vec::new();
        }
        let last_hour = past.before::<60>(past.end).zip(quantiles(&past, past.end - 60, 60, zone));
        let departure = last_hour.map_or(1.0, |(seen, [low, _, high])| {
            (seen.mean + CUSHION) / (seen.mean.clamp(low, high) + CUSHION)
        });
        let point = |start: i64| {
            let remaining = 0.5_f32.powf((start - past.end).max(0) as f32 / HALF_LIFE);
            let moved = |usual: f32| (usual + CUSHION) * departure.powf(remaining) - CUSHION;
            let [low, expected, high] = quantiles(&past, start, STEP, zone)?
                .map(|usual| (f64::from(moved(usual).max(0.0)) * 100.0).round() / 100.0);
            Some(ForecastPoint { time: instant(start), low, expected, high })
        };
        let first = minute - minute.rem_euclid(STEP);
        (0..DAY / STEP).filter_map(|step| point(first + step * STEP)).collect()
    }
}

/// The low, middle and high demand of the same local minutes on earlier days. Recent days count
/// most, then the same weekday, then the same kind of day.
fn quantiles(past: &Past<'_>, start: i64, minutes: i64, zone: Option<&Zone>) -> Option<[f32; 3]> {
    let local = start + offset(zone, start);
    // The epoch began on a Thursday.
    let is_weekend = |local: i64| matches!(local.div_euclid(DAY).rem_euclid(7), 2 | 3);
    let mut seen: Vec<(f32, f32)> = Vec::new();
    for days in 1..=21 {
        let then = local - days * DAY;
        let kind = match days % 7 {
            0 => 3.0,
            _ if is_weekend(then) == is_weekend(local) => 1.0,
            _ => 0.05,
        };
        let weight = kind * 0.5_f32.powf(days as f32 / 7.0);
        let from = then - offset(zone, start - days * DAY);
        let measured = past.during(from..from + minutes).iter().filter(|it| !it.is_gap());
        seen.extend(measured.map(|sample| (sample.demand(), weight)));
    }
    seen.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let total: f32 = seen.iter().map(|&(_, weight)| weight).sum();
    let quantile = |share: f32| {
        let mut below = 0.0;
        let found = seen.iter().find(|&&(_, weight)| {
            below += weight;
            below >= share * total
        });
        found.map(|&(demand, _)| demand)
    };
    // The days that were seen vary less than those to come, so the band is taken a little wide.
    Some([quantile(0.06)?, quantile(0.5)?, quantile(0.94)?])
}
