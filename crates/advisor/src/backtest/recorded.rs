//! Matches the metrics that rules read with the series that a history holds.

use autobus_engine::{CPU, Metric, Point, Setting, Units, words};

use super::Error;
use crate::{History, Series};

/// The recorded points of every metric that the setting reads, but for the simulated CPU.
pub(super) fn points(
    setting: &Setting,
    history: &History,
) -> Result<Vec<(Metric, Vec<Point>)>, Error> {
    let mut found: Vec<(Metric, Vec<Point>)> = Vec::new();
    for metric in super::metrics_read(setting) {
        if metric.is_cpu() {
            if !history.has_demand() {
                return Err(missing(metric, history));
            }
        } else if found.iter().all(|(known, _)| known != metric) {
            let points = pooled(&sources(metric, history), history);
            if points.is_empty() {
                return Err(missing(metric, history));
            }
            found.push((metric.clone(), points));
        }
    }
    Ok(found)
}

/// The series that stand for a metric.
///
/// A rule with dimensions reads the split series that match, and one without reads the total. If
/// the history has only the other kind, it has to do: a total is often what an export filtered to
/// one entity looks like.
pub(super) fn sources<'a>(metric: &Metric, history: &'a History) -> Vec<&'a Series> {
    let named = history.series.iter().filter(|it| it.name.eq_ignore_ascii_case(&metric.name));
    let (totals, mut split): (Vec<_>, Vec<_>) = named.partition(|it| it.dimensions.is_empty());
    if split.is_empty() || (metric.dimensions.is_empty() && !totals.is_empty()) {
        return totals;
    }
    split.retain(|series| series.is_read_by(metric));
    split
}

fn pooled(sources: &[&Series], history: &History) -> Vec<Point> {
    let minute_points = |minute: usize| {
        let second = history.start.as_second() + 60 * minute as i64;
        let values = sources.iter().filter_map(|series| *series.values.get(minute)?);
        // Only CPU is restated, so the units of a recorded point are never read.
        values.map(|value| Point::single(second, value, Units::default())).reduce(|a, b| Point {
            min: a.min.min(b.min),
            max: a.max.max(b.max),
            sum: a.sum + b.sum,
            count: a.count + b.count,
            ..a
        })
    };
    (0..history.minutes()).filter_map(minute_points).collect()
}

fn missing(metric: &Metric, history: &History) -> Error {
    let cpu = history.has_demand().then(|| CPU.to_owned());
    let others = history.series.iter().filter(|series| series.values.iter().any(Option::is_some));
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
