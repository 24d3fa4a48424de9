//! The simulated namespace: it serves each minute, and remembers what it measured.

use autobus_engine::{Load, Signal, Units};

use super::model::{Model, left_over};
use super::workload::Workload;

/// The requests in a minute of one unit's work, where they were not recorded. Only their share
/// that is throttled matters.
const NOMINAL_REQUESTS: f64 = 60_000.0;
/// What memory reads on a larger size than it was recorded on, at most: where cache is trimmed.
const TRIMMED_MEMORY: f64 = 80.0;

/// What one minute was like.
#[derive(Clone, Copy)]
pub(super) struct Served {
    /// The CPU percentage. Zero in a gap.
    pub(super) cpu: f64,
    /// The work that was asked for, in units, with any that had queued up.
    pub(super) work: f64,
}

/// A namespace on its way through a workload.
pub(super) struct Namespace<'a> {
    pub(super) workload: &'a Workload,
    pub(super) model: Model,
    /// The units on which each minute was recorded, if they were.
    recorded_units: &'a [Option<Units>],
    /// The units in force in each minute so far.
    pub(super) units: Vec<Units>,
    pub(super) served: Vec<Served>,
}

impl<'a> Namespace<'a> {
    pub(super) fn new(
        workload: &'a Workload,
        model: Model,
        recorded_units: &'a [Option<Units>],
    ) -> Self {
        let length = workload.minutes.len();
        let (units, served) = (Vec::with_capacity(length), Vec::with_capacity(length));
        Self { workload, model, recorded_units, units, served }
    }

    /// How many minutes it has served.
    pub(super) fn minutes(&self) -> usize {
        self.units.len()
    }

    /// Serves the minutes before `end` on `units`.
    pub(super) fn serve_until(&mut self, end: usize, units: Units) {
        let last = self.served.last().zip(self.units.last());
        let mut queued = last.map_or(0.0, |(served, &units)| left_over(served.work, units));
        let (model, minutes) = (self.model, &self.workload.minutes[self.minutes()..end]);
        self.served.extend(minutes.iter().map(move |minute| {
            let work = model.work(minute, units, &mut queued);
            let demand = minute.demand + (work - minute.need) * minute.busiest;
            let cpu =
                if minute.is_measured { model.cpu(demand, units, minute.busiest) } else { 0.0 };
            Served { cpu, work }
        }));
        self.units.resize(end, units);
    }

    /// Forgets the minutes from `first` on.
    pub(super) fn rewind(&mut self, first: usize) {
        self.units.truncate(first);
        self.served.truncate(first);
    }

    /// What Azure Monitor would say of a minute that has been served. `None` in a gap.
    pub(super) fn load(&self, minute: usize, second: i64) -> Option<Load> {
        let asked = self.workload.minutes[minute];
        if !asked.is_measured {
            return None;
        }
        let (units, Served { cpu, work }) = (self.units[minute], self.served[minute]);
        let recorded = |signal| self.workload.recorded(signal, minute);
        let counted = recorded(Signal::Requests).filter(|&requests| requests > 0.0);
        let requests = counted.unwrap_or(work * NOMINAL_REQUESTS);
        let throttled = if work > units.into() {
            requests * (1.0 - f64::from(units) / work)
        } else {
            // What was too little to be overload is replayed as it was.
            let few = |&throttled: &f64| throttled < Load::THROTTLED_SHARE * requests;
            counted.and(recorded(Signal::Throttled)).filter(few).unwrap_or(0.0)
        };
        Some(Load {
            second,
            units,
            cpu: Some(cpu),
            memory: self.memory(minute),
            working_memory: None,
            requests,
            throttled,
        })
    }

    /// The memory percentage in a minute that has been served.
    pub(super) fn memory(&self, minute: usize) -> Option<f64> {
        let memory = self.workload.recorded(Signal::Memory, minute)?;
        let recorded_on = self.recorded_units.get(minute).copied().flatten();
        let has_room = recorded_on.is_none_or(|recorded_on| self.units[minute] > recorded_on);
        Some(if has_room { memory.min(TRIMMED_MEMORY) } else { memory })
    }
}
