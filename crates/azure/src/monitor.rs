//! Metrics from Azure Monitor, through ARM. The batch API is left alone: it is billed.

use std::collections::HashSet;
use std::ops::Range;

use autobus_arm::metrics::{self, DataPoint, MetricValues, Reply, TimeSeries};
use autobus_arm::{NAMESPACE_TYPE, ResourceId, duration};
use autobus_engine::{Dimension, DimensionOperator, Metric, Point};
use jiff::{SignedDuration, Timestamp};

use crate::client::{Azure, Read};
use crate::failure::{Failure, FailureKind};
use crate::sizes::Sizes;

/// A long range is read this much at a time, to keep each reply to a few megabytes.
const SLICE_SECS: i64 = 7 * 86_400;
/// The most names that one query may have.
const NAMES: usize = 20;
/// ARM answers 500 in place of a reply over 8 MB, so a query aims below that.
const REPLY_BYTES: i64 = 6_500_000;
/// The most that a bucket's time takes in a reply, and then each of its values.
const TIME_BYTES: i64 = 38;
const VALUE_BYTES: i64 = 29;
/// Azure Monitor answers for no more than a month at a time.
const LONGEST_SECS: i64 = 30 * 86_400;
/// A query no longer than this has a small reply, unless it is split by a dimension.
const SHORT_SECS: i64 = 86_400;
/// One that is split, and gets a 500, is halved down to this.
const SHORTEST_SECS: i64 = 15 * 60;
const ALL_AGGREGATIONS: &[&str] = &["average", "minimum", "maximum", "total", "count"];

/// One query for metrics of one resource.
#[derive(Clone)]
pub struct Query<'a> {
    resource: ResourceId,
    namespace: Option<&'a str>,
    names: Vec<&'a str>,
    dimensions: &'a [Dimension],
    aggregations: &'static [&'static str],
    step_secs: i64,
    seconds: Range<i64>,
}

impl<'a> Query<'a> {
    /// The minutes of some metrics of a whole resource.
    pub fn minutes(resource: &ResourceId, names: &[&'a str], seconds: Range<i64>) -> Self {
        let (resource, names) = (resource.clone(), names.to_vec());
        Self {
            resource,
            namespace: None,
            names,
            dimensions: &[],
            aggregations: ALL_AGGREGATIONS,
            step_secs: 60,
            seconds,
        }
    }

    /// What a rule for `target` reads, which may have dimensions or belong to another resource.
    pub fn of_rule(
        target: &ResourceId,
        metric: &'a Metric,
        grain_secs: i64,
        seconds: Range<i64>,
    ) -> Self {
        let other = metric.resource.as_ref().and_then(|other| other.parse().ok());
        let resource = other.as_ref().unwrap_or(target);
        Self {
            namespace: metric.namespace.as_deref(),
            dimensions: &metric.dimensions,
            // Other services may not offer minutes, but the rule's own grain is one that they do.
            step_secs: if resource.is_type(NAMESPACE_TYPE) { 60 } else { grain_secs },
            ..Self::minutes(resource, &[&metric.name], seconds)
        }
    }

    pub(crate) fn names(&self) -> &[&'a str] {
        &self.names
    }

    /// Asks for only some aggregations, so that more time fits in a reply.
    pub(crate) fn only(self, aggregations: &'static [&'static str]) -> Self {
        Self { aggregations, ..self }
    }

    /// Cuts it, oldest first, into queries whose replies ARM will let through if each name has one
    /// series.
    pub(crate) fn parts(&self) -> Vec<Self> {
        let bucket_bytes = TIME_BYTES + VALUE_BYTES * self.aggregations.len() as i64;
        let steps = REPLY_BYTES / (bucket_bytes * self.names.len().max(1) as i64);
        let length = (steps.min(LONGEST_SECS / self.step_secs)).max(1) * self.step_secs;
        cut(self.seconds.clone(), length).map(|seconds| Self { seconds, ..self.clone() }).collect()
    }

    /// Its two halves, if its reply may have been too large. Nothing tells beforehand how many
    /// series a dimension has.
    fn halves(&self) -> Option<[Self; 2]> {
        let Range { start, end } = self.seconds;
        let small = if self.dimensions.is_empty() { SHORT_SECS } else { SHORTEST_SECS };
        if end - start <= small.max(2 * self.step_secs) {
            return None;
        }
        let middle = start + (end - start) / 2 / self.step_secs * self.step_secs;
        Some([start..middle, middle..end].map(|seconds| Self { seconds, ..self.clone() }))
    }
}

/// A series: the value of each dimension that was asked about, and its points.
pub(crate) type Labelled = (Vec<(String, String)>, Vec<Point>);

/// Cuts a range into slices, oldest first.
pub fn slices(seconds: Range<i64>) -> impl Iterator<Item = Range<i64>> {
    cut(seconds, SLICE_SECS)
}

fn cut(seconds: Range<i64>, length: i64) -> impl Iterator<Item = Range<i64>> {
    let end = seconds.end;
    seconds.step_by(length as usize).map(move |start| start..end.min(start + length))
}

/// A second as Azure wants it, with a `Z`: the `+` of an offset has been seen to give a 400.
pub(crate) fn time(second: i64) -> String {
    Timestamp::from_second(second).unwrap_or_default().to_string()
}

impl Azure {
    /// For each name in turn: its points, oldest first, or why that one metric failed.
    pub async fn metrics(
        &self,
        query: Query<'_>,
        sizes: &Sizes,
    ) -> Result<Vec<Result<Vec<Point>, Failure>>, Failure> {
        let pool = |series: Vec<Labelled>| {
            let mut points: Vec<_> = series.into_iter().flat_map(|(_, points)| points).collect();
            points.sort_by_key(|point| point.second);
            points
        };
        Ok(self.series(query, sizes).await?.into_iter().map(|answer| answer.map(pool)).collect())
    }

    /// [`Self::metrics`], with the series that the dimensions select kept apart. One series may
    /// come in several pieces.
    pub(crate) async fn series(
        &self,
        query: Query<'_>,
        sizes: &Sizes,
    ) -> Result<Vec<Result<Vec<Labelled>, Failure>>, Failure> {
        let mut answers: Vec<_> = query.names.iter().map(|_| Ok(Vec::new())).collect();
        let mut pending = vec![query];
        while let Some(query) = pending.pop() {
            let more = match self.ask(&query, sizes).await {
                Ok(more) => more,
                Err(failure) if failure.has_status(500) => {
                    pending.extend(query.halves().ok_or(failure)?.into_iter().rev());
                    continue;
                }
                Err(failure) => return Err(failure),
            };
            for (answer, more) in answers.iter_mut().zip(more) {
                match (&mut *answer, more) {
                    (Ok(series), Ok(more)) => series.extend(more),
                    (_, Err(failure)) => *answer = Err(failure),
                    (Err(_), Ok(_)) => {}
                }
            }
        }
        Ok(answers)
    }

    async fn ask(
        &self,
        query: &Query<'_>,
        sizes: &Sizes,
    ) -> Result<Vec<Result<Vec<Labelled>, Failure>>, Failure> {
        let timespan = format!("{}/{}", time(query.seconds.start), time(query.seconds.end));
        let interval = duration::format(SignedDuration::from_secs(query.step_secs));
        let filter = filter(query.dimensions);
        let aggregations = query.aggregations.join(",");
        let mut answers = Vec::new();
        for names in query.names.chunks(NAMES) {
            let listed = names.join(",");
            let mut parameters = vec![
                ("metricnames", listed.as_str()),
                ("aggregation", &aggregations),
                ("interval", &interval),
                ("timespan", &timespan),
            ];
            let own =
                query.resource.is_type(NAMESPACE_TYPE).then_some("microsoft.servicebus/namespaces");
            parameters.extend(query.namespace.or(own).map(|it| ("metricnamespace", it)));
            if !filter.is_empty() {
                // With a filter, `top` defaults to 10 and drops the other series silently.
                parameters.extend([("$filter", filter.as_str()), ("top", "16000")]);
            }
            let under = "providers/Microsoft.Insights/metrics";
            let read = Read {
                query: &parameters,
                is_bulky: query.seconds.end - query.seconds.start > SHORT_SECS,
                ..Read::new(&query.resource, under, "2023-10-01")
            };
            let reply: Reply = self.get(read).await?;
            answers.extend(names.iter().map(|name| {
                let values =
                    reply.value.iter().find(|each| each.name.value.eq_ignore_ascii_case(name));
                values.map_or(Ok(Vec::new()), |values| selected(values, query, sizes))
            }));
        }
        Ok(answers)
    }
}

/// An idle counter may give nothing. It reads as zero, but only for the minutes in which `cpu` came
/// through: when Azure Monitor itself is silent, data is missing.
pub fn fill_idle(metric: &Metric, points: &mut Vec<Point>, cpu: &[Point]) {
    if metric.resource.is_none() && metrics::find(&metric.name).is_some_and(|it| it.is_counter) {
        let counted: HashSet<_> = points.iter().map(|point| point.second).collect();
        let idle = cpu.iter().filter(|cpu| !counted.contains(&cpu.second));
        points.extend(idle.map(|cpu| Point::single(cpu.second, 0.0, cpu.units)));
        points.sort_by_key(|point| point.second);
    }
}

/// Selects where it can and splits where it must; the reply is filtered again here either way.
fn filter(dimensions: &[Dimension]) -> String {
    let condition = |Dimension { name, operator, values }: &Dimension| match operator {
        DimensionOperator::Equals if !values.is_empty() => {
            let tests =
                values.iter().map(|value| format!("{name} eq '{}'", value.replace('\'', "''")));
            tests.collect::<Vec<_>>().join(" or ")
        }
        _ => format!("{name} eq '*'"),
    };
    dimensions.iter().map(condition).collect::<Vec<_>>().join(" and ")
}

fn selected(
    values: &MetricValues,
    query: &Query<'_>,
    sizes: &Sizes,
) -> Result<Vec<Labelled>, Failure> {
    let name = &values.name.value;
    if let Some(problem) = values.failure() {
        return Err(Failure::new(
            FailureKind::Transient,
            format!("Azure has no {name}: {problem}"),
        ));
    }
    let is_counter = metrics::find(name).is_some_and(|metric| metric.is_counter);
    let read = |series: &TimeSeries| {
        let label = |dimension: &Dimension| {
            let mut labels = series.metadatavalues.iter();
            match labels.find(|label| label.name.value.eq_ignore_ascii_case(&dimension.name)) {
                Some(label) => Some((dimension.name.clone(), label.value.clone()))
                    .filter(|(_, value)| dimension.matches(Some(value))),
                None => Some(example(dimension)),
            }
        };
        let labels = query.dimensions.iter().map(label).collect::<Option<_>>()?;
        let data = series.data.iter();
        let data = data.filter(|data| query.seconds.contains(&data.time_stamp.as_second()));
        Some((labels, data.filter_map(|data| point(data, is_counter, sizes)).collect()))
    };
    Ok(values.timeseries.iter().filter_map(read).collect())
}

/// A label that a condition selects, for a series that Azure gave none.
pub(crate) fn example(Dimension { name, operator, values }: &Dimension) -> (String, String) {
    let value = values.first().filter(|_| *operator == DimensionOperator::Equals);
    (name.clone(), value.cloned().unwrap_or_else(|| "-others-".to_owned()))
}

/// `None` for a bucket with no data: an absent value or a count of zero is not a zero.
fn point(data: &DataPoint, is_counter: bool, sizes: &Sizes) -> Option<Point> {
    let count = data.count.unwrap_or(1.0).round();
    let from_mean = data.average.map(|mean| mean * count);
    let sum = if is_counter { data.total.or(from_mean) } else { from_mean.or(data.total) };
    let sum = sum.or(data.maximum.map(|peak| peak * count)).filter(|_| count >= 1.0)?;
    let second = data.time_stamp.as_second();
    Some(Point {
        second,
        min: data.minimum.unwrap_or(sum / count),
        max: data.maximum.unwrap_or(sum / count),
        sum,
        count: count as u32,
        // A minute in which the size changed counts as the size that held for most of it.
        units: sizes.at(second + 30).unwrap_or_default(),
    })
}
