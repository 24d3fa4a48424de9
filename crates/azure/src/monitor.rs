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

/// One query for metrics of one resource.
pub struct Query<'a> {
    resource: ResourceId,
    namespace: Option<&'a str>,
    names: Vec<&'a str>,
    dimensions: &'a [Dimension],
    step_secs: i64,
    seconds: Range<i64>,
}

impl<'a> Query<'a> {
    /// The minutes of some metrics of a whole resource.
    pub fn minutes(resource: &ResourceId, names: &[&'a str], seconds: Range<i64>) -> Self {
        let (resource, names) = (resource.clone(), names.to_vec());
        Self { resource, namespace: None, names, dimensions: &[], step_secs: 60, seconds }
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
}

/// A series: the value of each dimension that was asked about, and its points.
pub(crate) type Labelled = (Vec<(String, String)>, Vec<Point>);

/// Cuts a range into slices, oldest first.
pub fn slices(seconds: Range<i64>) -> impl Iterator<Item = Range<i64>> {
    let end = seconds.end;
    seconds.step_by(SLICE_SECS as usize).map(move |start| start..end.min(start + SLICE_SECS))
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

    /// [`Self::metrics`], with the series that the dimensions select kept apart.
    pub(crate) async fn series(
        &self,
        query: Query<'_>,
        sizes: &Sizes,
    ) -> Result<Vec<Result<Vec<Labelled>, Failure>>, Failure> {
        let timespan = format!("{}/{}", time(query.seconds.start), time(query.seconds.end));
        let interval = duration::format(SignedDuration::from_secs(query.step_secs));
        let filter = filter(query.dimensions);
        let mut answers = Vec::new();
        for names in query.names.chunks(NAMES) {
            let listed = names.join(",");
            let mut parameters = vec![
                ("metricnames", listed.as_str()),
                ("aggregation", "average,minimum,maximum,total,count"),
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
            let read =
                Read { id: &query.resource, under, api_version: "2023-10-01", query: &parameters };
            let reply: Reply = self.get(read).await?;
            answers.extend(names.iter().map(|name| {
                let values =
                    reply.value.iter().find(|each| each.name.value.eq_ignore_ascii_case(name));
                values.map_or(Ok(Vec::new()), |values| selected(values, &query, sizes))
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
