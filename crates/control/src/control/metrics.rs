//! Reading a target's metrics, and forecasting from them.

use std::ops::Range;

use autobus_arm::ResourceId;
use autobus_engine::series::pool;
use autobus_engine::{CPU, DemandHistory, ForecastPoint, MEMORY, Metric, Point};
use jiff::{SignedDuration, Timestamp};

use super::handle::Control;
use crate::error::Result;
use crate::metrics::{METRIC_THRESHOLD, OBSERVED_METRIC_VALUE};
use crate::model::{Cause, Happening, HistoryQuery, Series, Step, Target};
use crate::registry;

// Those of a setting's own metrics that are worked out as they are asked for.
const OBSERVED_CAPACITY: &str = "ObservedCapacity";
const SCALE_ACTIONS: &str = "ScaleActionsInitiated";

/// Which points to read.
#[derive(Clone, Copy, Debug)]
pub struct MetricQuery<'a> {
    /// Azure's name for a metric of a namespace or of a setting. Of an Azure target only CPU,
    /// memory, `ObservedCapacity` and `ScaleActionsInitiated` are kept.
    pub name: &'a str,
    /// The start of the first bucket.
    pub from: Timestamp,
    /// The end of the last.
    pub to: Timestamp,
    /// The width of a bucket. Detail finer than a minute is there only for the last hour of a
    /// local namespace.
    pub interval: SignedDuration,
    /// One series for each value of the metric's dimension, in place of one for the whole.
    pub split: bool,
}

impl Control {
    /// A namespace's metric in buckets. Each point also says the most units in force during it.
    pub async fn metrics(&self, id: &ResourceId, query: MetricQuery<'_>) -> Result<Vec<Series>> {
        let target = self.target(id).await?;
        let recorder = self.fleet.recorder(&target);
        let seconds = query.from.as_second()..query.to.as_second();
        let width = query.interval.as_secs().max(1);
        let step = if width % 60 != 0 && target.is_local() { Step::Second } else { Step::Minute };

        let mut all = match query.name {
            OBSERVED_CAPACITY => {
                let cpu = recorder.whole(CPU, step, seconds.clone()).await?.into_iter();
                let points = cpu.map(|cpu| Point::single(cpu.second, cpu.units.into(), cpu.units));
                vec![Series { entity: None, points: points.collect() }]
            }
            SCALE_ACTIONS => self.scale_actions(&target, query).await?,
            name @ (OBSERVED_METRIC_VALUE | METRIC_THRESHOLD) => {
                recorder.each_series(name, step, seconds.clone()).await?
            }
            name if query.split => {
                let (_, all) = recorder.by_entity(name, step, seconds.clone()).await?;
                all.into_iter()
                    .map(|(entity, points)| Series { entity: Some(entity), points })
                    .collect()
            }
            name => vec![Series {
                entity: None,
                points: recorder.whole(name, step, seconds.clone()).await?,
            }],
        };
        if !query.split {
            let mut points: Vec<_> = all.into_iter().flat_map(|series| series.points).collect();
            points.sort_by_key(|point| point.second);
            all = vec![Series { entity: None, points }];
        }
        let pooled = |Series { entity, points }| Series {
            entity,
            points: pool(points, seconds.start, width),
        };
        Ok(all.into_iter().map(pooled).collect())
    }

    /// The points that a rule on `metric` would have read, pooled as the engine pools them, in
    /// buckets that start on multiples of their `width`.
    pub async fn rule_points(
        &self,
        id: &ResourceId,
        metric: &Metric,
        times: Range<Timestamp>,
        width: SignedDuration,
    ) -> Result<Vec<Point>> {
        let target = self.target(id).await?;
        let recorder = self.fleet.recorder(&target);
        let (start, width_secs) = (times.start.as_second(), width.as_secs().max(1));
        let seconds = start - start.rem_euclid(width_secs)..times.end.as_second();

        let is_whole = metric.resource.is_none() && metric.dimensions.is_empty();
        let kept = [CPU, MEMORY].into_iter().find(|name| name.eq_ignore_ascii_case(&metric.name));
        let points = if target.is_local() {
            let step = if width_secs % 60 == 0 { Step::Minute } else { Step::Second };
            let hosting = registry::hosting(&self.store, &self.options().broker, id).await?;
            let names = hosting.as_ref().map(registry::Hosting::names).unwrap_or_default();
            recorder.selected(metric, &names, step, seconds).await?
        } else if let Some(name) = kept.filter(|_| is_whole) {
            recorder.whole(name, Step::Minute, seconds).await?
        } else {
            let cpu = recorder.minutes(seconds).await?;
            self.fleet.services().azure()?.recall(id, metric, width_secs, &cpu).await?
        };
        Ok(pool(points, 0, width_secs))
    }

    /// The demand to expect in the next 24 hours. Empty while there is too little history.
    pub async fn forecast(&self, id: &ResourceId) -> Result<Vec<ForecastPoint>> {
        let spec = self.standing(id).await?.spec;
        let now = Timestamp::now();
        let seconds = now.as_second() - DemandHistory::SPAN.as_secs()..now.as_second();
        let loads = self.fleet.recorder(&spec.target).loads(seconds).await?;
        let mut demand = DemandHistory::default();
        loads.iter().for_each(|load| demand.learn(load));
        Ok(demand.forecast(now, spec.setting.zone()))
    }

    async fn scale_actions(&self, target: &Target, query: MetricQuery<'_>) -> Result<Vec<Series>> {
        let (from, to) = (Some(query.from), Some(query.to));
        let history = HistoryQuery { from, to, changes_only: true, limit: None };
        let [mut increases, mut decreases] = ["Increase", "Decrease"]
            .map(|direction| Series { entity: Some(direction.to_owned()), points: Vec::new() });
        for event in self.store.events(target.uid, history).await? {
            if let Happening::Changed(change) = event.what
                && matches!(change.cause, Cause::Decision(_))
            {
                let point = Point::single(event.time.as_second(), 1.0, change.to);
                let series = if change.to < change.from { &mut decreases } else { &mut increases };
                series.points.push(point);
            }
        }
        Ok(vec![increases, decreases])
    }
}
