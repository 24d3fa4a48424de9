//! Matches the metrics that rules read with the series that a history holds.

use autobus_arm::metrics;
use autobus_engine::{CPU, Metric, Point, Setting, Units, words};

use super::{Error, metrics_read};
use crate::{History, Series};

/// The recorded points of every metric that the setting reads, but for the simulated CPU.
pub(super) fn points(
    setting: &Setting,
    history: &History,
) -> Result<Vec<(Metric, Vec<Point>)>, Error> {
    let mut found: Vec<(Metric, Vec<Point>)> = Vec::new();
    for metric in metrics_read(setting) {
        if metric.is_cpu() {
            if !history.has_demand() {
                return Err(missing(metric, history));
            }
        } else if found.iter().all(|(known, _)| known != metric) {
            let sources = Sources::of(metric, setting, history);
            let points: Vec<_> = (0..history.minutes()).filter_map(|it| sources.at(it)).collect();
            if points.is_empty() {
                return Err(missing(metric, history));
            }
            found.push((metric.clone(), points));
        }
    }
    Ok(found)
}

/// The demand behind each minute's lowest and highest sample of CPU, or nothing if the history has
/// only the mean.
pub(super) fn demand_ranges(setting: &Setting, history: &History) -> Vec<Option<[f64; 2]>> {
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

/// The series that stand for a metric.
pub(super) struct Sources<'a> {
    history: &'a History,
    pub(super) values: Vec<&'a Series>,
    pub(super) minima: Vec<&'a Series>,
    pub(super) maxima: Vec<&'a Series>,
    /// Whether it is a counter of the namespace's own that the history names.
    pub(super) may_idle: bool,
}

impl<'a> Sources<'a> {
    pub(super) fn of(metric: &Metric, setting: &Setting, history: &'a History) -> Self {
        let [values, minima, maxima] = [&history.series, &history.minima, &history.maxima]
            .map(|all| select(metric, of_resource(metric, setting, all)));
        let may_idle = metric.resource.is_none()
            && is_counter(metric)
            && !of_resource(metric, setting, &history.series).is_empty();
        Self { history, values, minima, maxima, may_idle }
    }

    /// A minute's samples as one point. As in the live loop, an idle counter reads as zero wherever
    /// CPU came through: when Azure Monitor itself is silent, data is missing.
    fn at(&self, minute: usize) -> Option<Point> {
        let second = self.history.start.as_second() + 60 * minute as i64;
        // Only CPU is restated, so the units of a recorded point are never read.
        let single = |value| Point::single(second, value, Units::default());
        let pooled = samples(&self.values, minute).map(single).reduce(|a, b| Point {
            min: a.min.min(b.min),
            max: a.max.max(b.max),
            sum: a.sum + b.sum,
            count: a.count + b.count,
            ..a
        });
        let Some(pooled) = pooled else {
            return self.history.demand[minute].filter(|_| self.may_idle).map(|_| single(0.0));
        };
        Some(Point {
            min: samples(&self.minima, minute).reduce(f64::min).unwrap_or(pooled.min),
            max: samples(&self.maxima, minute).reduce(f64::max).unwrap_or(pooled.max),
            ..pooled
        })
    }
}

pub(super) fn is_counter(metric: &Metric) -> bool {
    metrics::find(&metric.name).is_some_and(|it| it.is_counter)
}

fn samples<'a>(series: &'a [&'a Series], minute: usize) -> impl Iterator<Item = f64> {
    series.iter().filter_map(move |series| *series.values.get(minute)?)
}

/// The series that have a metric's name and may be of its resource.
///
/// Another resource's are labelled with it or, for a queue or topic, with its entity. Failing that,
/// a plain series will do, if neither the namespace nor a third resource could be meant.
fn of_resource<'a>(metric: &Metric, setting: &Setting, all: &'a [Series]) -> Vec<&'a Series> {
    let named = all.iter().filter(|series| series.name.eq_ignore_ascii_case(&metric.name));
    let (mut labelled, mut plain): (Vec<_>, Vec<_>) =
        named.partition(|series| series.dimension(Series::RESOURCE).is_some());
    let Some(resource) = metric.resource.as_deref().map(words::resource_name) else { return plain };
    let has = |series: &Series, dimension| {
        series.dimension(dimension).is_some_and(|value| value.eq_ignore_ascii_case(resource))
    };
    labelled.retain(|series| has(series, Series::RESOURCE));
    if labelled.is_empty() {
        labelled.extend(plain.iter().filter(|series| has(series, "EntityName")));
    }
    if !labelled.is_empty() {
        return labelled;
    }
    let is_rival =
        |it: &Metric| it.name.eq_ignore_ascii_case(&metric.name) && it.resource != metric.resource;
    let is_unique = metrics::find(&metric.name).is_none() && !metrics_read(setting).any(is_rival);
    plain.retain(|series| is_unique && (series.is_total() || !metric.dimensions.is_empty()));
    plain
}

/// A rule with dimensions reads the split series that match, and one without reads the total. If
/// the history has only the other kind, it has to do: a total is often what an export filtered to
/// one entity looks like.
fn select<'a>(metric: &Metric, series: Vec<&'a Series>) -> Vec<&'a Series> {
    let (mut totals, mut split): (Vec<_>, Vec<_>) =
        series.into_iter().partition(|it| it.is_total());
    totals.retain(|series| !series.values.is_empty());
    if split.is_empty() || (metric.dimensions.is_empty() && !totals.is_empty()) {
        return totals;
    }
    split.retain(|series| series.is_read_by(metric));
    split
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
