//! What a timeline of units comes to, and the timelines that serve as yardsticks.

use std::ops::Range;

use autobus_engine::{Billing, Units};
use serde::Serialize;

use super::Conditions;
use crate::History;

/// What a timeline of units comes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Figures {
    /// The unit-hours on the bill.
    pub billed_unit_hours: f64,
    /// Units, weighted by time.
    pub unit_hours: f64,
    /// The minutes in which demand was above the units, or saturated as many.
    pub overload_minutes: usize,
    /// The changes of units that took effect.
    pub scale_actions: usize,
    /// The bill in money.
    pub cost: f64,
    /// The share of all demand that was above the units.
    pub unserved_share: f64,
}

impl Figures {
    /// The bill plus the price of the overloaded minutes, in unit-hours: what to minimise.
    pub fn objective(&self, overload_price: f64) -> f64 {
        self.billed_unit_hours + overload_price * self.overload_minutes as f64
    }
}

/// Scores the `scored` minutes of a timeline.
pub(crate) fn figures(
    history: &History,
    conditions: &Conditions,
    units: &[Units],
    scored: Range<usize>,
) -> Figures {
    let (mut unit_minutes, mut demanded, mut unserved) = (0, 0.0, 0.0);
    let mut figures = Figures::default();
    for minute in scored.clone() {
        let (demand, size) = (history.need(minute), units[minute]);
        unit_minutes += u64::from(size.0);
        demanded += demand;
        if demand > size.into() {
            figures.overload_minutes += 1;
            unserved += demand - f64::from(size);
        }
        figures.scale_actions += usize::from(minute > 0 && units[minute - 1] != size);
    }
    figures.unit_hours = unit_minutes as f64 / 60.0;
    figures.billed_unit_hours = match conditions.billing {
        Billing::Prorated => figures.unit_hours,
        Billing::HourlyPeak => {
            let peaks = clock_hours(history, scored).filter_map(|hour| units[hour].iter().max());
            peaks.map(|&peak| f64::from(peak)).sum()
        }
    };
    figures.cost = (figures.billed_unit_hours * conditions.price * 1e6).round() / 1e6;
    figures.unserved_share = if demanded > 0.0 { unserved / demanded } else { 0.0 };
    figures
}

/// Cuts a range of minutes wherever a UTC hour begins.
pub(crate) fn clock_hours(
    history: &History,
    Range { start, end }: Range<usize>,
) -> impl Iterator<Item = Range<usize>> + use<> {
    let offset = history.start.as_second().div_euclid(60).rem_euclid(60) as usize;
    let hour_end = move |minute: usize| (minute + 60 - (minute + offset) % 60).min(end);
    std::iter::successors(Some(start..hour_end(start)), move |hour| {
        (hour.end < end).then(|| hour.end..hour_end(hour.end))
    })
}

fn cover(history: &History, minutes: Range<usize>, conditions: &Conditions) -> Units {
    conditions.ladder.cover(minutes.map(|minute| history.need(minute)).fold(1.0, f64::max))
}

/// The least units that cover the demand of each period that is billed as one.
pub(super) fn optimum(history: &History, conditions: &Conditions) -> Vec<Units> {
    let cover = |minutes| cover(history, minutes, conditions);
    match conditions.billing {
        Billing::Prorated => (0..history.minutes()).map(|it| cover(it..it + 1)).collect(),
        Billing::HourlyPeak => clock_hours(history, 0..history.minutes())
            .flat_map(|hour| std::iter::repeat_n(cover(hour.clone()), hour.len()))
            .collect(),
    }
}

/// The one size whose bill plus the price of its overloaded minutes is least.
pub(super) fn best_fixed(history: &History, conditions: &Conditions) -> Vec<Units> {
    let scored = conditions.first_scored()..history.minutes();
    let mut needs: Vec<Units> = scored.map(|it| cover(history, it..it + 1, conditions)).collect();
    needs.sort_unstable();
    let hours = needs.len() as f64 / 60.0;
    let mut overloaded = needs.len();
    let candidates = needs.chunk_by(|a, b| a == b).map(|same| {
        overloaded -= same.len();
        (hours * f64::from(same[0]) + conditions.overload_price * overloaded as f64, same[0])
    });
    let best = candidates.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Units(1), |(_, size)| size);
    vec![best; history.minutes()]
}

/// The recorded units, each lasting until the next.
pub(super) fn recorded(history: &History) -> Option<Vec<Units>> {
    let mut last = history.units.iter().find_map(|&units| units)?;
    let each = |minute: usize| {
        last = history.units.get(minute).copied().flatten().unwrap_or(last);
        last
    };
    Some((0..history.minutes()).map(each).collect())
}
