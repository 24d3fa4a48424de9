//! A namespace's setting and past, for a backtest.

use autobus_arm::{ResourceId, autoscale};
use autobus_engine::{CPU, Ladder, MEMORY, Metric, Point, Rule, Sampling, Units};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::client::{Azure, patiently};
use crate::failure::Failure;
use crate::monitor::{Labelled, Query, example, slices};
use crate::past::UnitsSource;

/// What [`Azure::fetch`] found.
#[derive(Clone, Debug)]
pub struct Fetched {
    /// The namespace's size now.
    pub units: Units,
    /// The sizes that it can have.
    pub ladder: Ladder,
    /// Its autoscale setting on Azure, if it has one.
    pub setting: Option<Value>,
    /// CPU first, then memory and every metric that the setting reads, by the minute. Each point
    /// carries the units that it was measured on.
    pub metrics: Vec<Column>,
    /// Where those units came from.
    pub units_source: UnitsSource,
    /// What is assumed, and what is left out, in sentences.
    pub notes: Vec<String>,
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

impl Azure {
    /// Reads the `span` that ended `lag` ago, calling `progress` with the share that is done.
    pub async fn fetch(
        &self,
        id: &ResourceId,
        span: SignedDuration,
        lag: SignedDuration,
        progress: impl Fn(f64),
    ) -> Result<Fetched, Failure> {
        let end = Sampling::azure(lag).horizon(Timestamp::now());
        let seconds = end - span.as_secs()..end;
        let present = patiently(|| self.namespace(id)).await?;
        let own = patiently(|| self.own_setting(id)).await?;
        let setting_id = own.as_ref().map(|own| &own.id);
        let past = patiently(|| self.past_sizes(id, setting_id, &present, seconds.clone())).await?;

        let (mut wanted, mut grains) =
            (vec![Metric::named(CPU), Metric::named(MEMORY)], vec![60; 2]);
        let parsed = own.as_ref().and_then(|own| autoscale::parse(&own.body).ok());
        for Rule { trigger, .. } in parsed.iter().flat_map(|parsed| parsed.setting.rules()) {
            let metric = &trigger.metric;
            if !wanted.iter().any(|it| is_same(it, metric) && it.dimensions == metric.dimensions) {
                wanted.push(metric.clone());
                grains.push(trigger.grain.as_secs());
            }
        }

        let (mut metrics, mut notes) = (Vec::new(), vec![past.to_string()]);
        'metrics: for (index, metric) in wanted.iter().enumerate() {
            for slice in slices(seconds.clone()) {
                let read = || async {
                    let query = Query::of_rule(id, metric, grains[index], slice.clone());
                    self.series(query, &past.sizes).await?.remove(0)
                };
                let all = match patiently(read).await {
                    Err(failure) if metric.resource.is_some() => {
                        notes.push(format!("{} is left out: {}", metric.name, failure.detail));
                        metrics.retain(|column: &Column| column.readers[0] != index);
                        continue 'metrics;
                    }
                    all => all?,
                };
                // A metric with no series gets a column too: an idle counter reads as zero.
                let empty = (metric.dimensions.iter().map(example).collect(), Vec::new());
                for series in all.into_iter().chain([empty]) {
                    file(&mut metrics, &wanted, index, series);
                }
                let done = (slice.end - seconds.start) as f64 / span.as_secs_f64();
                progress((index as f64 + done) / wanted.len() as f64);
            }
        }
        metrics.iter_mut().for_each(|column| column.points.sort_by_key(|point| point.second));
        past.keep_known(&mut metrics[0].points);
        Ok(Fetched {
            units: present.units,
            ladder: present.ladder,
            setting: own.map(|own| own.body),
            metrics,
            units_source: past.source,
            notes,
        })
    }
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
    use autobus_engine::{Dimension, DimensionOperator};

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
