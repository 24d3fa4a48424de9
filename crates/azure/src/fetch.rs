//! A namespace's setting and past, for a backtest.

use std::ops::Range;

use autobus_arm::{ResourceId, autoscale};
use autobus_engine::{CPU, MEMORY, Metric, Point, Rule, Sampling, words};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::client::{Azure, patiently};
use crate::failure::Failure;
use crate::monitor::{Labelled, Query, example};
use crate::observation::Observation;
use crate::past::{Testimony, UnitsSource};
use crate::settings::OwnSetting;

/// What is fetched whatever the setting reads, since the guards read it: the names of one query
/// each, with the aggregations that they need. CPU comes first.
const ALWAYS: [(&[&str], &[&str]); 3] = [
    (&[CPU, MEMORY], &["average", "minimum", "maximum", "count"]),
    (&["ThrottledRequests", "IncomingRequests"], &["total"]),
    (&["Messages"], &["average"]),
];

/// What to fetch.
#[derive(Clone, Debug)]
pub struct FetchOptions {
    /// How much of the past.
    pub span: SignedDuration,
    /// How long ago it ends.
    pub lag: SignedDuration,
    /// What is known of past sizes beside Azure's records.
    pub testimony: Testimony,
}

/// What [`Azure::fetch`] found.
#[derive(Clone, Debug)]
pub struct Fetched {
    /// Its autoscale setting on Azure, if it has one.
    pub setting: Option<Value>,
    /// CPU first, then memory, throttled and total requests, stored messages and every metric that the setting
    /// reads, by the minute. Each point of CPU carries the units that it was measured on.
    pub metrics: Vec<Column>,
    /// Where those units came from.
    pub units_source: UnitsSource,
    /// The minutes of CPU that are left out, because nothing records their units.
    pub minutes_left_out: usize,
    /// How much came from each record, as a sentence, unless nothing did.
    pub units_note: Option<String>,
    /// What is left out, and why, in sentences.
    pub left_out: Vec<String>,
}

/// The series of one metric that the same rules read, pooled.
#[derive(Clone, Debug)]
pub struct Column {
    /// The metric, as the first of those rules reads it.
    pub metric: Metric,
    /// The dimensions of one of the series. It stands for them all, as just the same rules select it.
    pub dimensions: Vec<(String, String)>,
    /// Oldest first. Several may share a minute.
    pub points: Vec<Point>,
    /// Which of the wanted metrics select it.
    readers: Vec<usize>,
}

/// The metrics to read, and the queries that read them.
struct Plan<'a> {
    wanted: Vec<Metric>,
    batches: Vec<Batch<'a>>,
}

/// One query, for some of the wanted metrics.
struct Batch<'a> {
    /// The index of the first; the others follow it.
    first: usize,
    query: Query<'a>,
}

impl<'a> Plan<'a> {
    fn new(id: &ResourceId, rules: &[&'a Rule], seconds: Range<i64>) -> Self {
        let mut plan = Self { wanted: Vec::new(), batches: Vec::new() };
        for (names, aggregations) in ALWAYS {
            let metrics: Vec<_> = names.iter().map(|&name| Metric::named(name)).collect();
            let query = Query::minutes(id, names, seconds.clone());
            let needs_extremes = metrics.iter().any(|metric| is_read(metric, rules));
            let is_enough = aggregations.contains(&"maximum") || !needs_extremes;
            plan.add(metrics, if is_enough { query.only(aggregations) } else { query });
        }
        for Rule { trigger, .. } in rules {
            if !plan.wanted.iter().any(|it| is_alike(it, &trigger.metric)) {
                let grain_secs = trigger.grain.as_secs();
                let query = Query::of_rule(id, &trigger.metric, grain_secs, seconds.clone());
                plan.add(vec![trigger.metric.clone()], query);
            }
        }
        plan
    }

    fn add(&mut self, metrics: Vec<Metric>, query: Query<'a>) {
        let first = self.wanted.len();
        self.wanted.extend(metrics);
        self.batches.extend(query.parts().into_iter().map(|query| Batch { first, query }));
    }
}

impl Azure {
    /// Reads a namespace's past, with all that its `own` setting reads. `progress` is told what
    /// share is done.
    pub async fn fetch(
        &self,
        id: &ResourceId,
        present: &Observation,
        own: Option<OwnSetting>,
        options: &FetchOptions,
        progress: impl Fn(f64),
    ) -> Result<Fetched, Failure> {
        let end = Sampling::azure(options.lag).horizon(Timestamp::now());
        let seconds = end - options.span.as_secs()..end;
        let setting_id = own.as_ref().map(|own| &own.id);
        let past = || self.past_with(id, setting_id, present, seconds.clone(), &options.testimony);
        let past = patiently(past).await?;

        let parsed = own.as_ref().and_then(|own| autoscale::parse(&own.body).ok());
        let rules: Vec<&Rule> = parsed.iter().flat_map(|parsed| parsed.setting.rules()).collect();
        let Plan { wanted, batches } = Plan::new(id, &rules, seconds);

        let mut metrics = Vec::new();
        let mut problems: Vec<Option<Failure>> = vec![None; wanted.len()];
        for (done, Batch { first, query }) in batches.iter().enumerate() {
            let read = || self.series(query.clone(), &past.sizes);
            let answers = match patiently(read).await {
                Ok(answers) => answers,
                Err(failure) => vec![Err(failure); query.names().len()],
            };
            for (index, answer) in (*first..).zip(answers) {
                let metric = &wanted[index];
                let is_needed =
                    index == 0 || (metric.resource.is_none() && is_read(metric, &rules));
                match answer {
                    Ok(all) => {
                        // A metric with no series gets a column too: an idle counter reads as zero.
                        let empty = (metric.dimensions.iter().map(example).collect(), Vec::new());
                        for series in all.into_iter().chain([empty]) {
                            file(&mut metrics, &wanted, index, series);
                        }
                    }
                    Err(failure) if is_needed => return Err(failure),
                    Err(failure) => problems[index] = Some(failure),
                }
            }
            progress((done + 1) as f64 / batches.len() as f64);
        }

        metrics.retain(|column| problems[column.readers[0]].is_none());
        metrics.iter_mut().for_each(|column| column.points.sort_by_key(|point| point.second));
        let measured = metrics[0].points.len();
        past.keep_known(&mut metrics[0].points);
        let minutes_left_out = measured - metrics[0].points.len();

        let mut left_out = Vec::new();
        if minutes_left_out > 0 {
            left_out.push(format!(
                "{} of CPU ({}) are left out, because nothing records the units that they were \
                 measured on. If you know those, give --recorded-units.",
                words::count(minutes_left_out as f64, "minute"),
                words::span(minutes_left_out),
            ));
        }
        left_out.extend(wanted.iter().zip(problems).filter_map(|(metric, problem)| {
            Some(format!("{} is left out: {}", metric.name, problem?.detail))
        }));
        Ok(Fetched {
            setting: own.map(|own| own.body),
            metrics,
            units_source: past.source,
            minutes_left_out,
            units_note: past.describe_sources(),
            left_out,
        })
    }
}

fn is_read(metric: &Metric, rules: &[&Rule]) -> bool {
    rules.iter().any(|rule| is_alike(&rule.trigger.metric, metric))
}

fn is_alike(one: &Metric, other: &Metric) -> bool {
    is_same(one, other) && one.dimensions == other.dimensions
}

/// Whether two are the same metric of the same resource, whatever their dimensions.
fn is_same(one: &Metric, other: &Metric) -> bool {
    one.name.eq_ignore_ascii_case(&other.name) && one.resource == other.resource
}

/// Adds a series that was read for `wanted[read_for]` to its column. Where two rules select the same
/// series, both queries bring it, and it must count once.
fn file(
    columns: &mut Vec<Column>,
    wanted: &[Metric],
    read_for: usize,
    (dimensions, points): Labelled,
) {
    let read = &wanted[read_for];
    let value_of = |asked: &str| {
        let found = dimensions.iter().find(|(name, _)| name.eq_ignore_ascii_case(asked));
        found.map(|(_, value)| value.as_str())
    };
    let reads = |metric: &Metric| {
        is_same(metric, read)
            && metric.dimensions.is_empty() == dimensions.is_empty()
            && metric.selects(value_of)
    };
    let readers: Vec<_> = (0..wanted.len()).filter(|&index| reads(&wanted[index])).collect();
    if readers.first() != Some(&read_for) {
        return;
    }
    match columns.iter_mut().find(|column| column.readers == readers) {
        Some(column) => column.points.extend(points),
        None => columns.push(Column { metric: read.clone(), dimensions, points, readers }),
    }
}

#[cfg(test)]
mod tests {
    use autobus_engine::{Dimension, DimensionOperator, Units};

    use super::*;

    #[test]
    fn a_queue_that_two_rules_select_is_counted_once() {
        let of_queues = |queues: &[&str]| Metric {
            dimensions: vec![Dimension {
                name: "EntityName".to_owned(),
                operator: DimensionOperator::Equals,
                values: queues.iter().map(|&queue| queue.to_owned()).collect(),
            }],
            ..Metric::named("IncomingMessages")
        };
        let wanted = [of_queues(&["a"]), of_queues(&["a", "b", "c"])];
        let mut columns = Vec::new();
        for (read_for, queue) in [(0, "a"), (1, "a"), (1, "b"), (1, "c")] {
            let labels = vec![("EntityName".to_owned(), queue.to_owned())];
            file(&mut columns, &wanted, read_for, (labels, vec![Point::single(0, 1.0, Units(1))]));
        }
        let columns: Vec<_> =
            columns.iter().map(|c| (&*c.dimensions[0].1, c.points.len())).collect();
        assert_eq!(columns, [("a", 1), ("b", 2)]);
    }
}
