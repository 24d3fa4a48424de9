//! What the rules of a setting read of a history.

use autobus_engine::{CPU, Metric, Point, Setting, Signal, Trigger, words};

use super::Error;
use super::sources::{Sources, samples, triggers};
use super::workload::Workload;
use crate::{History, Series};

/// What the rules of a setting read of a history, beside the simulated CPU.
#[derive(Clone, Debug)]
pub(super) struct Recorded {
    points: Vec<(Metric, Vec<Point>)>,
    /// Whether a rule on those points fires, for each minute before which its window may end.
    firings: Vec<(Trigger, Vec<Option<bool>>)>,
    demand_ranges: Vec<Option<[f64; 2]>>,
    /// Whether a rule reads the simulated throttling.
    pub(super) simulates_throttling: bool,
}

impl Recorded {
    pub(super) fn new(
        setting: &Setting,
        history: &History,
        workload: &Workload,
    ) -> Result<Self, Error> {
        let mut recorded = Self {
            points: Vec::new(),
            firings: Vec::new(),
            demand_ranges: demand_ranges(setting, history),
            simulates_throttling: false,
        };
        for trigger @ Trigger { metric, .. } in triggers(setting) {
            if metric.is_cpu() {
                if !history.has_demand() {
                    return Err(missing(metric, history));
                }
            } else if is_simulated_throttling(metric, workload) {
                recorded.simulates_throttling = true;
            } else {
                recorded.read(trigger, setting, history)?;
            }
        }
        Ok(recorded)
    }

    fn read(
        &mut self,
        trigger: &Trigger,
        setting: &Setting,
        history: &History,
    ) -> Result<(), Error> {
        let metric = &trigger.metric;
        if self.points(metric).is_none() {
            let sources = Sources::of(metric, setting, history);
            let points: Vec<_> = (0..history.minutes()).filter_map(|it| sources.at(it)).collect();
            if points.is_empty() {
                return Err(missing(metric, history));
            }
            self.points.push((metric.clone(), points));
        }
        if self.firings(trigger).is_none() && !trigger.divide_per_instance {
            let points = self.points(metric).unwrap_or_default();
            let fires = |end: usize| {
                let horizon = history.time(end).as_second();
                let visible = &points[..points.partition_point(|it| it.second < horizon)];
                trigger.value(visible, horizon).map(|value| trigger.fires(value))
            };
            self.firings.push((trigger.clone(), (0..=history.minutes()).map(fires).collect()));
        }
        Ok(())
    }

    /// All points of a metric. `None` if it is simulated.
    pub(super) fn points(&self, metric: &Metric) -> Option<&[Point]> {
        self.points.iter().find(|(known, _)| known == metric).map(|(_, points)| &points[..])
    }

    /// Whether a trigger fires, or has no data, for each end of its window. `None` if that depends
    /// on the units.
    pub(super) fn firings(&self, trigger: &Trigger) -> Option<&[Option<bool>]> {
        self.firings.iter().find(|(known, _)| known == trigger).map(|(_, firings)| &firings[..])
    }

    /// The demand behind a minute's lowest and highest sample of CPU, if they were recorded.
    pub(super) fn demand_range(&self, minute: usize) -> Option<[f64; 2]> {
        self.demand_ranges.get(minute).copied().flatten()
    }
}

/// Whether a rule on `metric` reads the throttling of the simulated namespace. Its threshold is a
/// count, so that takes the recorded count of all requests.
pub(super) fn is_simulated_throttling(metric: &Metric, workload: &Workload) -> bool {
    workload.has(Signal::Requests)
        && metric.resource.is_none()
        && metric.dimensions.is_empty()
        && metric.name.eq_ignore_ascii_case(Signal::Throttled.name())
}

/// The demand behind each minute's lowest and highest sample of CPU, or nothing if the history has
/// only the mean.
fn demand_ranges(setting: &Setting, history: &History) -> Vec<Option<[f64; 2]>> {
    let Sources { values, minima, maxima, .. } = Sources::of(&Metric::named(CPU), setting, history);
    if values.is_empty() && minima.is_empty() && maxima.is_empty() {
        return Vec::new();
    }
    let range = |minute: usize| {
        let (mean, units) = (history.demand[minute]?, (*history.units.get(minute)?)?);
        let demand = |extremes| {
            let samples = samples(extremes, minute).chain(samples(&values, minute));
            samples.map(move |cpu| cpu * f64::from(units) / 100.0)
        };
        Some([demand(&minima).fold(mean, f64::min), demand(&maxima).fold(mean, f64::max)])
    };
    (0..history.minutes()).map(range).collect()
}

fn missing(metric: &Metric, history: &History) -> Error {
    let cpu = history.has_demand().then(|| CPU.to_owned());
    let is_all_gaps = |it: &Series| !it.values.is_empty() && it.values.iter().all(Option::is_none);
    let others = history.series.iter().filter(|series| !is_all_gaps(series));
    let mut names: Vec<String> =
        cpu.into_iter().chain(others.map(Series::label)).take(13).collect();
    if let Some(last) = names.get_mut(12) {
        *last = "and more".to_owned();
    }
    Error::MissingMetric {
        metric: format!("{}{}", metric.name, words::dimensions(metric)),
        available: if names.is_empty() { "no values".to_owned() } else { names.join(", ") },
    }
}
