//! Reading a target's metrics, and forecasting from them.

use std::ops::Range;

use autobus_arm::ResourceId;
use autobus_broker::Metric;
use autobus_engine::{CPU, DemandHistory, ForecastPoint, Point, Sampling};
use jiff::{SignedDuration, Timestamp};

use super::{Recorder, Series, Step, pool};
use crate::event::{Cause, Happening, HistoryQuery};
use crate::store::{StoreError, Target};
use crate::{Control, Result};

// A setting's own metrics, from "Troubleshoot Azure Monitor autoscale".
pub(crate) const OBSERVED_METRIC_VALUE: &str = "ObservedMetricValue";
pub(crate) const METRIC_THRESHOLD: &str = "MetricThreshold";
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
                recorder.read(name, step, true, seconds.clone()).await?
            }
            name if query.split => recorder.by_entity(name, step, seconds.clone()).await?.1,
            name => recorder.read(name, step, false, seconds.clone()).await?,
        };
        if !query.split && all.len() > 1 {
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

    /// The demand to expect in the next 24 hours. Empty while there is too little history.
    pub async fn forecast(&self, id: &ResourceId) -> Result<Vec<ForecastPoint>> {
        let (brief, _) = self.brief(id).await?;
        let now = Timestamp::now();
        let seconds = now.as_second() - DemandHistory::SPAN.as_secs()..now.as_second();
        let minutes = self.fleet.recorder(&brief.target).minutes(seconds).await?;
        let mut demand = DemandHistory::default();
        learn(&mut demand, &minutes, &Sampling::LOCAL);
        Ok(demand.forecast(now, brief.setting.zone()))
    }

    async fn scale_actions(&self, target: &Target, query: MetricQuery<'_>) -> Result<Vec<Series>> {
        let (from, to) = (Some(query.from), Some(query.to));
        let history = HistoryQuery { from, to, changes_only: true, limit: None };
        let mut all = ["Increase", "Decrease"]
            .map(|direction| Series { entity: Some(direction.to_owned()), points: Vec::new() });
        for event in self.store.events(target.uid, history).await? {
            if let Happening::Changed(change) = event.what
                && matches!(change.cause, Cause::Decision(_))
            {
                let point = Point::single(event.time.as_second(), 1.0, change.to);
                all[usize::from(change.to < change.from)].points.push(point);
            }
        }
        Ok(all.into())
    }
}

/// Feeds whole minutes of CPU to a forecast.
pub(crate) fn learn(demand: &mut DemandHistory, minutes: &[Point], sampling: &Sampling) {
    for minute in minutes {
        if let Ok(time) = Timestamp::from_second(minute.second) {
            demand.record(time, minute.mean(), minute.units, sampling);
        }
    }
}

impl Recorder {
    /// The whole namespace's points, one to a step.
    pub(crate) async fn whole(
        &self,
        metric: &str,
        step: Step,
        seconds: Range<i64>,
    ) -> Result<Vec<Point>, StoreError> {
        let whole = self.read(metric, step, false, seconds).await?.swap_remove(0);
        Ok(pool(whole.points, 0, step.secs()))
    }

    /// The CPU of each whole minute in a range.
    pub(crate) async fn minutes(&self, seconds: Range<i64>) -> Result<Vec<Point>, StoreError> {
        let floor = |second: i64| second - second.rem_euclid(60);
        self.whole(CPU, Step::Minute, floor(seconds.start)..floor(seconds.end)).await
    }

    /// A series of zeros for a queue that has had nothing, and each other queue's series.
    ///
    /// A queue's zeros are not stored. They are put back wherever the namespace was measured,
    /// because an empty queue is not a missing metric.
    pub(crate) async fn by_entity(
        &self,
        metric: &str,
        step: Step,
        seconds: Range<i64>,
    ) -> Result<(Vec<Point>, Vec<Series>), StoreError> {
        let mut all = self.read(metric, step, true, seconds).await?;
        let whole = pool(all.remove(0).points, 0, step.secs());
        let zero = |point: Point| Point { min: 0.0, max: 0.0, sum: 0.0, ..point };
        let zeros: Vec<_> = whole.into_iter().map(zero).collect();
        for series in &mut all {
            let mut own =
                pool(std::mem::take(&mut series.points), 0, step.secs()).into_iter().peekable();
            let fill = |&zero: &Point| match own.next_if(|point| point.second <= zero.second) {
                Some(point) if point.count < zero.count => {
                    Point { min: 0.0, count: zero.count, ..point }
                }
                Some(point) => point,
                None => zero,
            };
            series.points = zeros.iter().map(fill).collect();
        }
        Ok((zeros, all))
    }
}

/// A metric that local namespaces measure, by its name in any letter case.
pub(super) fn measured_locally(name: &str) -> Option<Metric> {
    Metric::ALL.into_iter().find(|metric| metric.name().eq_ignore_ascii_case(name))
}
