//! What a policy can see of a simulated namespace: nothing younger than the lag, and no demand but
//! through CPU and the counts of requests.

use autobus_engine::{DemandHistory, Metric, Metrics, Point, Setting, Signal, Statistic};

use super::namespace::Namespace;
use super::recorded::Recorded;

/// How many points may pile up beyond those that are read, so that dropping them is rare.
const SLACK: usize = 1024;

pub(super) struct Visible<'a> {
    recorded: &'a Recorded,
    /// When the history began, in seconds since the Unix epoch.
    start: i64,
    /// How many minutes back the rules and the guards read.
    reach: usize,
    /// The first minute that is not visible yet.
    end: usize,
    signals: [Vec<Point>; Signal::ALL.len()],
    /// Whether anything reads other signals than CPU.
    reads_signals: bool,
    /// Whether a rule reads a minute's lowest or highest sample.
    reads_extremes: bool,
    demand: Option<DemandHistory>,
}

impl<'a> Visible<'a> {
    pub(super) fn new(
        recorded: &'a Recorded,
        setting: &Setting,
        start: i64,
        reach: usize,
        reads_signals: bool,
        demand: Option<DemandHistory>,
    ) -> Self {
        let mut statistics = setting.rules().map(|rule| rule.trigger.statistic);
        let reads_extremes = statistics.any(|it| matches!(it, Statistic::Min | Statistic::Max));
        let signals = Default::default();
        Self { recorded, start, reach, end: 0, signals, reads_signals, reads_extremes, demand }
    }

    /// Shows the minutes before `end`. Those that nothing would read are never made into points.
    pub(super) fn advance(&mut self, end: usize, namespace: &Namespace<'_>) {
        let unread = if self.demand.is_some() { 0 } else { end.saturating_sub(self.reach) };
        for points in &mut self.signals {
            if points.len() > self.reach + SLACK {
                points.drain(..points.len() - self.reach);
            }
        }
        for minute in self.end.max(unread)..end {
            if namespace.workload.minutes[minute].is_measured {
                self.show(minute, namespace);
            }
        }
        self.end = end;
    }

    fn show(&mut self, minute: usize, namespace: &Namespace<'_>) {
        let (second, units) = (self.second(minute), namespace.units[minute]);
        let mut cpu = Point::single(second, namespace.served[minute].cpu, units);
        if self.reads_extremes
            && let Some([lowest, highest]) = self.recorded.demand_range(minute)
        {
            cpu.min = namespace.model.cpu(lowest, units, 1.0).min(cpu.min);
            cpu.max = namespace.model.cpu(highest, units, 1.0).max(cpu.max);
        }
        self.signals[Signal::Cpu as usize].push(cpu);
        if !self.reads_signals {
            return;
        }
        let Some(load) = namespace.load(minute, second) else { return };
        for (signal, value) in [
            (Signal::Requests, Some(load.requests)),
            (Signal::Throttled, Some(load.throttled)),
            (Signal::Memory, load.memory),
            (Signal::Stored, namespace.workload.recorded(Signal::Stored, minute)),
        ] {
            self.signals[signal as usize].extend(value.map(|it| Point::single(second, it, units)));
        }
        if let Some(demand) = &mut self.demand {
            demand.learn(&load);
        }
    }

    fn second(&self, minute: usize) -> i64 {
        self.start + 60 * minute as i64
    }
}

impl Metrics for Visible<'_> {
    fn points(&self, metric: &Metric) -> &[Point] {
        if metric.is_cpu() {
            return self.signal(Signal::Cpu);
        }
        match self.recorded.points(metric) {
            Some(all) => &all[..all.partition_point(|it| it.second < self.second(self.end))],
            // The only other metric that is simulated.
            None => self.signal(Signal::Throttled),
        }
    }

    fn signal(&self, signal: Signal) -> &[Point] {
        &self.signals[signal as usize]
    }

    fn demand(&self) -> Option<&DemandHistory> {
        self.demand.as_ref()
    }
}
