//! What a timeline of units comes to, and the timelines that serve as yardsticks.

use autobus_engine::{Billing, Units};
use serde::Serialize;

use super::Replay;
use super::hours::ClockHour;
use super::workload::Minute;

/// What a timeline of units comes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Figures {
    /// The unit-hours on the bill.
    pub billed_unit_hours: f64,
    /// Units, weighted by time.
    pub unit_hours: f64,
    /// The minutes that needed more than the units.
    pub overload_minutes: usize,
    /// The most such minutes in a row.
    pub longest_overload_minutes: usize,
    /// Each such minute counted once for every doubling that the units were short.
    pub weighted_overload_minutes: usize,
    /// The changes of units that took effect.
    pub scale_actions: usize,
    /// The bill in money.
    pub cost: f64,
    /// The share of all demand that was not served in its own minute.
    pub unserved_share: f64,
}

impl Figures {
    /// The bill plus the price of overload by its length and depth, in unit-hours: what to minimise.
    pub fn objective(&self, overload_price: f64) -> f64 {
        self.billed_unit_hours + overload_price * self.weighted_overload_minutes as f64
    }

    /// Whether it is overloaded for no longer than `other`, and no more deeply.
    pub fn is_as_safe_as(&self, other: &Self) -> bool {
        self.overload_minutes <= other.overload_minutes
            && self.weighted_overload_minutes <= other.weighted_overload_minutes
    }
}

/// What some minutes come to.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) billed_unit_hours: f64,
    unit_minutes: u64,
    pub(crate) overload_minutes: usize,
    /// The longest overload that reaches into these minutes, counted from its start.
    longest: usize,
    pub(crate) weighted_overload_minutes: usize,
    pub(crate) scale_actions: usize,
    unserved: f64,
}

impl Tally {
    pub(crate) fn add(&mut self, other: &Self) {
        self.billed_unit_hours += other.billed_unit_hours;
        self.unit_minutes += other.unit_minutes;
        self.overload_minutes += other.overload_minutes;
        self.longest = self.longest.max(other.longest);
        self.weighted_overload_minutes += other.weighted_overload_minutes;
        self.scale_actions += other.scale_actions;
        self.unserved += other.unserved;
    }
}

/// What one hour leaves to the next.
struct Carried {
    size: Units,
    /// The work that waits, in a model where it does.
    queued: f64,
    /// How many minutes an overload has lasted.
    in_a_row: usize,
}

impl Replay<'_> {
    /// What the scored minutes of each clock hour come to.
    pub(crate) fn tallies(&self, units: &[Units]) -> impl Iterator<Item = Tally> {
        let mut carried = Carried { size: units[self.workload.first], queued: 0.0, in_a_row: 0 };
        self.hours.iter().map(move |hour| {
            let units = &units[hour.minutes.clone()];
            // Most hours are like this, and a search scores millions of them. Counting is faster
            // than `all`, whose early exit costs a branch for each minute.
            let is_calm = hour.is_scored
                && hour.need <= carried.size.into()
                && carried.queued == 0.0
                && units.iter().filter(|&&size| size != carried.size).count() == 0;
            let mut tally = if is_calm && !self.is_thorough {
                carried.in_a_row = 0;
                let unit_minutes = u64::from(carried.size.0) * units.len() as u64;
                Tally { billed_unit_hours: carried.size.into(), unit_minutes, ..Tally::default() }
            } else {
                self.tally(hour, units, &mut carried)
            };
            if self.conditions.billing == Billing::Prorated {
                tally.billed_unit_hours = tally.unit_minutes as f64 / 60.0;
            }
            tally
        })
    }

    /// Goes through an hour minute by minute, and bills it at its peak.
    fn tally(&self, hour: &ClockHour, units: &[Units], carried: &mut Carried) -> Tally {
        let (mut tally, mut peak) = (Tally::default(), Units(0));
        for (minute, &size) in self.workload.minutes[hour.minutes.clone()].iter().zip(units) {
            let work = self.conditions.model.work(minute, size, &mut carried.queued);
            let has_changed = size != std::mem::replace(&mut carried.size, size);
            if !minute.is_scored {
                continue;
            }
            peak = peak.max(size);
            tally.unit_minutes += u64::from(size.0);
            tally.scale_actions += usize::from(has_changed);
            if work <= size.into() {
                carried.in_a_row = 0;
                continue;
            }
            carried.in_a_row += 1;
            tally.overload_minutes += 1;
            tally.longest = tally.longest.max(carried.in_a_row);
            tally.weighted_overload_minutes += doublings_short(minute.need, size);
            tally.unserved += (work - f64::from(size)).min(minute.need);
        }
        Tally { billed_unit_hours: peak.into(), ..tally }
    }

    /// The figures for the units in force in each minute.
    pub(crate) fn score(&self, units: &[Units]) -> Figures {
        let mut total = Tally::default();
        self.tallies(units).for_each(|hour| total.add(&hour));
        let scored = self.workload.minutes.iter().filter(|minute| minute.is_scored);
        let demanded: f64 = scored.map(|minute| minute.need).sum();
        let unit_hours = total.unit_minutes as f64 / 60.0;
        let billed_unit_hours = match self.conditions.billing {
            Billing::HourlyPeak => total.billed_unit_hours,
            Billing::Prorated => unit_hours,
        };
        Figures {
            billed_unit_hours,
            unit_hours,
            overload_minutes: total.overload_minutes,
            longest_overload_minutes: total.longest,
            weighted_overload_minutes: total.weighted_overload_minutes,
            scale_actions: total.scale_actions,
            cost: (billed_unit_hours * self.conditions.price * 1e6).round() / 1e6,
            unserved_share: if demanded > 0.0 { total.unserved / demanded } else { 0.0 },
        }
    }

    /// The work that a timeline of units faces in each minute.
    pub(crate) fn work(&self, units: &[Units]) -> Vec<f64> {
        let mut queued = 0.0;
        let minutes = self.workload.minutes.iter().zip(units);
        minutes.map(|(it, &size)| self.conditions.model.work(it, size, &mut queued)).collect()
    }

    /// The least size that serves a need.
    fn cover(&self, need: f64) -> Units {
        self.conditions.ladder.cover(need).max(self.conditions.least())
    }

    /// The least units that cover the demand of each period that is billed as one.
    pub(super) fn optimum(&self) -> Vec<Units> {
        let mut units = vec![self.conditions.least(); self.history.minutes()];
        for hour in &self.hours {
            match self.conditions.billing {
                Billing::HourlyPeak => units[hour.minutes.clone()].fill(self.cover(hour.need)),
                Billing::Prorated => {
                    for minute in hour.minutes.clone() {
                        units[minute] = self.cover(self.workload.minutes[minute].need);
                    }
                }
            }
        }
        units
    }

    /// For each clock hour, an [objective](Figures::objective) that no policy can get below.
    pub(crate) fn least_objectives(&self, price: f64) -> impl Iterator<Item = f64> {
        let ladder = self.conditions.ladder;
        // A replay may start on a recorded size that is not on the ladder.
        let start = self.history.first_units();
        let least = move |period: &[Minute], hours: f64| {
            let needs = || period.iter().filter(|it| it.is_scored).map(|it| it.need);
            let Some(most) = needs().reduce(f64::max).map(|it| ladder.cover(it)) else {
                return 0.0;
            };
            let next = |&size: &Units| (size < most).then(|| ladder.above(size));
            let sizes = std::iter::successors(Some(ladder.round_up(Units(0))), next).chain(start);
            let objectives = sizes.map(|size| {
                let unmet = needs().filter(|&need| need > size.into());
                let weighted: usize = unmet.map(|need| doublings_short(need, size)).sum();
                hours * f64::from(size) + price * weighted as f64
            });
            objectives.fold(f64::MAX, f64::min)
        };
        self.hours.iter().map(move |hour| {
            let minutes = &self.workload.minutes[hour.minutes.clone()];
            match self.conditions.billing {
                Billing::HourlyPeak => least(minutes, 1.0),
                Billing::Prorated => minutes.chunks(1).map(|it| least(it, 1.0 / 60.0)).sum(),
            }
        })
    }

    /// The fixed sizes that are worth a look, smallest first.
    pub(super) fn fixed_sizes(&self) -> Vec<Units> {
        let most = self.cover(self.workload.peak_need(0..self.history.minutes()));
        // Where any number is a size, each is a tenth above the last.
        let next = |&size: &Units| {
            let above = self.conditions.ladder.above(Units(size.0.saturating_add(size.0 / 10)));
            (size < most).then(|| above.min(most))
        };
        std::iter::successors(Some(self.conditions.least()), next).collect()
    }

    /// The recorded units, each lasting until the next.
    pub(super) fn recorded_units(&self) -> Option<Vec<Units>> {
        let mut last = self.history.first_units()?;
        let each = |minute: usize| {
            last = self.history.units.get(minute).copied().flatten().unwrap_or(last);
            last
        };
        Some((0..self.history.minutes()).map(each).collect())
    }
}

/// How many times overloaded units would have to double to serve `need`: at least once.
fn doublings_short(need: f64, units: Units) -> usize {
    let sizes = std::iter::successors(Some(2.0 * f64::from(units.0.max(1))), |it| Some(2.0 * it));
    1 + sizes.take_while(|&size| size < need).count()
}
