//! What a rule reads of a namespace: for the loop, and for people who are editing the rule.

use std::ops::Range;

use autobus_arm::ResourceId;
use autobus_broker::QueueConfig;
use autobus_engine::{CPU, DimensionOperator, MEMORY, Metric, Point};
use jiff::{SignedDuration, Timestamp};

use super::{Recorder, Step, measured_locally, pool};
use crate::{Control, Result, StoreError, resources};

impl Control {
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
            let hosting = resources::hosting(&self.store, id).await?;
            let queues = hosting.map(|hosting| hosting.queues).unwrap_or_default();
            recorder.selected(metric, &queues, step, seconds).await?
        } else if let Some(name) = kept.filter(|_| is_whole) {
            recorder.whole(name, Step::Minute, seconds).await?
        } else {
            let cpu = recorder.minutes(seconds).await?;
            self.fleet.azure()?.recall(id, metric, width_secs, &cpu).await?
        };
        Ok(pool(points, 0, width_secs))
    }
}

impl Recorder {
    /// The points of a local namespace that a rule on `metric` selects, oldest first.
    pub(crate) async fn selected(
        &self,
        metric: &Metric,
        queues: &[QueueConfig],
        step: Step,
        seconds: Range<i64>,
    ) -> Result<Vec<Point>, StoreError> {
        let Some(measured) = measured_locally(&metric.name).filter(|_| metric.resource.is_none())
        else {
            return Ok(Vec::new());
        };
        // Of the dimensions only the entity is told apart here.
        let is_entity = |name: &str| name.eq_ignore_ascii_case("EntityName");
        let conditions: Vec<_> = metric.dimensions.iter().filter(|d| is_entity(&d.name)).collect();
        if conditions.is_empty() || !measured.has_entity() {
            return self.whole(measured.name(), step, seconds).await;
        }
        let (zeros, all) = self.by_entity(measured.name(), step, seconds).await?;
        let mut points = Vec::new();
        for queue in queues.iter().filter(|it| conditions.iter().all(|c| c.matches(Some(&it.name))))
        {
            let own = all.iter().find(|series| series.entity.as_ref() == Some(&queue.name));
            points.extend_from_slice(own.map_or(&zeros, |series| &series.points));
        }
        if points.is_empty()
            && conditions.iter().all(|c| c.operator == DimensionOperator::NotEquals)
        {
            return Ok(zeros);
        }
        points.sort_by_key(|point| point.second);
        Ok(points)
    }
}
