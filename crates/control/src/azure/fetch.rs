//! A namespace's setting and past, for a backtest.

use autobus_arm::{ResourceId, autoscale};
use autobus_engine::{CPU, Ladder, MEMORY, Metric, Point, Sampling, Units};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::client::Azure;
use super::monitor::{Query, slices};
use super::past::UnitsSource;
use crate::failure::Failure;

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
    pub metrics: Vec<(Metric, Vec<Point>)>,
    /// Where those units came from.
    pub units_source: UnitsSource,
}

impl Azure {
    /// Reads the `span` that ended `lag` ago, calling `progress` with the share that is done.
    pub async fn fetch(
        &self,
        id: &ResourceId,
        span: SignedDuration,
        lag: SignedDuration,
        progress: impl Fn(f64),
    ) -> crate::Result<Fetched> {
        let end = Sampling::azure(lag).horizon(Timestamp::now());
        let seconds = end - span.as_secs()..end;
        let present = patiently(|| self.namespace(id)).await?;
        let own = patiently(|| self.own_setting(id)).await?;
        let setting_id = own.as_ref().map(|own| &own.id);
        let (sizes, units_source) =
            patiently(|| self.past_sizes(id, setting_id, &present, seconds.clone())).await?;

        let mut metrics =
            vec![(Metric::named(CPU), Vec::new()), (Metric::named(MEMORY), Vec::new())];
        let parsed = own.as_ref().and_then(|own| autoscale::parse(&own.body).ok());
        for rule in parsed.iter().flat_map(|parsed| parsed.setting.rules()) {
            let metric = &rule.trigger.metric;
            let same = |known: &Metric| {
                known.name.eq_ignore_ascii_case(&metric.name)
                    && known.dimensions == metric.dimensions
            };
            if !metrics.iter().any(|(known, _)| same(known)) {
                metrics.push((metric.clone(), Vec::new()));
            }
        }

        for slice in slices(seconds.clone()) {
            for (metric, points) in &mut metrics {
                let other = metric.resource.as_ref().and_then(|other| other.parse().ok());
                let (resource, names) = (other.as_ref().unwrap_or(id), &[metric.name.as_str()]);
                let read = || async {
                    let (dimensions, seconds) = (&metric.dimensions, slice.clone());
                    let query = Query { resource, names, dimensions, step_secs: 60, seconds };
                    self.metrics(query, &sizes).await?.swap_remove(0)
                };
                points.extend(patiently(read).await?);
            }
            progress((slice.end - seconds.start) as f64 / span.as_secs_f64());
        }
        Ok(Fetched {
            units: present.units,
            ladder: present.ladder,
            setting: own.map(|own| own.body),
            metrics,
            units_source,
        })
    }
}

/// Tries a few times while the trouble is of a kind that passes.
async fn patiently<T, F>(read: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    for streak in 1..4 {
        match read().await {
            Err(failure) if failure.kind.passes() => {
                tokio::time::sleep(failure.backoff(streak, 0.0).unsigned_abs()).await;
            }
            outcome => return outcome,
        }
    }
    read().await
}
