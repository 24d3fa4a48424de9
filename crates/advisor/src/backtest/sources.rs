//! Matches the metrics that rules read with the series that a history holds.

use autobus_arm::metrics;
use autobus_engine::{Direction, Metric, Point, Setting, Signal, Trigger, Units, words};

use crate::{History, Series};

/// The trigger of each rule that does anything.
pub(super) fn triggers(setting: &Setting) -> impl Iterator<Item = &Trigger> {
    let acting = setting.rules().filter(|rule| rule.action.direction != Direction::None);
    acting.map(|rule| &rule.trigger)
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

    /// The whole namespace's value of a signal in each minute, or nothing if it has none.
    pub(super) fn whole(&self, signal: Signal) -> Vec<Option<f64>> {
        if self.values.iter().flat_map(|series| &series.values).all(Option::is_none) {
            return Vec::new();
        }
        let pool = if signal == Signal::Memory { f64::max } else { |a, b| a + b };
        (0..self.history.minutes()).map(|it| samples(&self.values, it).reduce(pool)).collect()
    }

    /// A minute's samples as one point. As in the live loop, an idle counter reads as zero wherever
    /// CPU came through: when Azure Monitor itself is silent, data is missing.
    pub(super) fn at(&self, minute: usize) -> Option<Point> {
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

pub(super) fn samples<'a>(series: &'a [&'a Series], minute: usize) -> impl Iterator<Item = f64> {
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
    let is_unique =
        metrics::find(&metric.name).is_none() && !triggers(setting).any(|it| is_rival(&it.metric));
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
