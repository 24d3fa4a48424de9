//! What each minute of a history asked of the namespace, whatever its size.

use std::ops::Range;

use autobus_engine::{Ladder, Load, Setting, Signal, Units};

use super::sources::Sources;
use super::{Conditions, minutes};
use crate::History;

/// What a minute needed, as a multiple of its units, if requests were throttled and nobody counted
/// them all: just enough to be overload.
const BARELY_THROTTLED: f64 = 1.0 + 2.0 * Load::THROTTLED_SHARE;

/// One minute of a workload. A gap asks for nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Minute {
    /// The CPU that it asked for, in units.
    pub(super) demand: f64,
    /// The least units that would have served it. That is more than `demand` if the namespace was
    /// recorded as overloaded with CPU to spare.
    pub(crate) need: f64,
    /// The share of the CPU that is in use when the namespace is full.
    pub(super) busiest: f64,
    /// Whether it had CPU.
    pub(crate) is_measured: bool,
    /// Whether it counts in the figures.
    pub(crate) is_scored: bool,
}

/// A history as the work that it asks for.
#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub(crate) minutes: Vec<Minute>,
    /// The minutes that are not measured, in order.
    pub(super) gaps: Vec<usize>,
    /// The first minute that is replayed. Before it, the units were not known.
    pub(super) first: usize,
    /// How many minutes are left out because their units were not known.
    pub(super) unknown: usize,
    /// How many were recorded as throttled or out of memory short of saturation, and how many of
    /// those with CPU to spare.
    pub(super) strained: usize,
    pub(super) strained_with_spare_cpu: usize,
    /// How many had CPU for a smaller size, and memory too full for one.
    pub(crate) too_full: usize,
    /// The recorded values of each [`Signal`] but CPU. Empty where there are none.
    signals: [Vec<Option<f64>>; Signal::ALL.len()],
}

impl Workload {
    pub(super) fn new(setting: &Setting, history: &History, conditions: &Conditions) -> Self {
        let first = history.units.iter().position(Option::is_some);
        let mut workload = Self {
            minutes: Vec::with_capacity(history.minutes()),
            gaps: Vec::new(),
            first: first.unwrap_or(0),
            unknown: 0,
            strained: 0,
            strained_with_spare_cpu: 0,
            too_full: 0,
            signals: Signal::ALL.map(|signal| match signal {
                Signal::Cpu | Signal::WorkingMemory => Vec::new(),
                _ => Sources::of(signal.metric(), setting, history).whole(signal),
            }),
        };
        let first_scored = workload.first.saturating_add(minutes(conditions.warmup));
        for (index, &demand) in history.demand.iter().enumerate() {
            let units = history.units.get(index).copied().flatten().filter(|units| units.0 > 0);
            let is_unknown =
                first.is_some() && units.is_none() && (index < workload.first || demand.is_none());
            workload.unknown += usize::from(is_unknown);
            let plain = demand.unwrap_or(0.0);
            let mut minute = Minute {
                demand: plain,
                need: plain,
                busiest: 1.0,
                is_measured: demand.is_some() && !is_unknown,
                is_scored: index >= first_scored && !is_unknown,
            };
            if let Some(units) = units.filter(|_| minute.is_measured) {
                workload.count_overload(index, &mut minute, units, history.saturated_minutes > 0);
                workload.rule_out_smaller_sizes(index, &mut minute, units, conditions.ladder);
            }
            if !minute.is_measured {
                workload.gaps.push(index);
            }
            workload.minutes.push(minute);
        }
        workload
    }

    /// Makes a minute that was recorded as overloaded need more than the units that it had. Demand
    /// that was given as such is exact, so only measured CPU `may_saturate`.
    fn count_overload(&mut self, index: usize, minute: &mut Minute, on: Units, may_saturate: bool) {
        let units = f64::from(on);
        let load = Load {
            units: on,
            cpu: Some(100.0 * minute.demand / units),
            memory: self.recorded(Signal::Memory, index),
            requests: self.recorded(Signal::Requests, index).unwrap_or(0.0),
            throttled: self.recorded(Signal::Throttled, index).unwrap_or(0.0),
            ..Load::default()
        };
        let is_strained = load.is_throttled() || load.is_out_of_memory();
        if minute.demand > units && !may_saturate {
            return;
        } else if load.throttled_share().is_some() {
            minute.demand /= load.served_share();
            minute.need = minute.demand.max(units / load.served_share());
        } else if load.is_throttled() {
            minute.need = minute.demand.max(units * BARELY_THROTTLED);
        } else if is_strained || (may_saturate && minute.demand >= Load::SATURATED * units / 100.0)
        {
            minute.need = minute.demand.max(units.next_up());
        }
        if minute.need > minute.demand {
            minute.busiest = minute.demand / minute.need;
        }
        if is_strained && !load.is_saturated() && minute.is_scored {
            self.strained += 1;
            self.strained_with_spare_cpu += usize::from(load.cpu < Some(Load::BUSY));
        }
    }

    /// Holds a smaller size to the standard of the record: it is overloaded where it would have been
    /// saturated. Memory does not respond to the units, so nearly full memory rules out any.
    fn rule_out_smaller_sizes(
        &mut self,
        index: usize,
        minute: &mut Minute,
        on: Units,
        ladder: Ladder,
    ) {
        let (least, next) = (ladder.cover(minute.need), ladder.below(on));
        if least >= on {
            return;
        }
        if self.recorded(Signal::Memory, index) >= Some(Load::MEMORY_TOO_FULL) {
            minute.need = f64::from(next).next_up();
            self.too_full += usize::from(minute.is_scored);
        } else if minute.demand >= Load::SATURATED * f64::from(least) / 100.0 {
            minute.need = f64::from(least).next_up();
        }
    }

    /// A signal as it was recorded in a minute.
    pub(super) fn recorded(&self, signal: Signal, minute: usize) -> Option<f64> {
        self.signals[signal as usize].get(minute).copied().flatten()
    }

    /// The most units that any of some minutes needs.
    pub(super) fn peak_need(&self, minutes: Range<usize>) -> f64 {
        self.minutes[minutes].iter().map(|it| it.need).fold(0.0, f64::max)
    }

    /// The first minute from `start` on that is not measured.
    pub(super) fn next_gap(&self, start: usize) -> Option<usize> {
        self.gaps.get(self.gaps.partition_point(|&gap| gap < start)).copied()
    }

    /// Whether a signal was recorded at all.
    pub(super) fn has(&self, signal: Signal) -> bool {
        !self.signals[signal as usize].is_empty()
    }

    /// How many minutes count in the figures.
    pub(super) fn scored(&self) -> usize {
        self.minutes.iter().filter(|minute| minute.is_scored).count()
    }

    /// Multiplies the load.
    pub(super) fn scale(&mut self, factor: f64) {
        for minute in &mut self.minutes {
            (minute.demand, minute.need) = (minute.demand * factor, minute.need * factor);
        }
    }
}
