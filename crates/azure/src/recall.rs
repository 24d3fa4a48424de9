//! The past of metrics that are not stored, for people who are editing a rule on one.

use std::time::Duration;

use autobus_arm::ResourceId;
use autobus_engine::series::pool;
use autobus_engine::{Metric, Point};
use tokio::time::Instant;

use crate::cache::Recalled;
use crate::client::Azure;
use crate::failure::Failure;
use crate::monitor::{Query, fill_idle, slices};
use crate::sizes::Sizes;

/// An editor asks again at each keystroke, so an answer is kept for this long.
const GOOD_FOR: Duration = Duration::from_secs(5 * 60);
const ANSWERS_KEPT: usize = 16;

impl Azure {
    /// A metric over the time of `cpu`: the namespace's stored minutes, which tell its sizes.
    pub async fn recall(
        &self,
        namespace: &ResourceId,
        metric: &Metric,
        grain_secs: i64,
        cpu: &[Point],
    ) -> Result<Vec<Point>, Failure> {
        let (Some(first), Some(last)) = (cpu.first(), cpu.last()) else { return Ok(Vec::new()) };
        let start = first.second;
        let mut answers = self.cache.recalled.lock().await;
        answers.retain(|answer| answer.read.elapsed() < GOOD_FOR);
        let question = (namespace, metric, grain_secs);
        let mut same =
            answers.iter().filter(|it| (&it.namespace, &it.metric, it.grain_secs) == question);
        if let Some(answer) = same.find(|answer| answer.start <= start) {
            return Ok(answer.points.iter().copied().filter(|it| it.second >= start).collect());
        }

        let mut sizes = Sizes::default();
        cpu.iter().for_each(|minute| sizes.push(minute.second, minute.units));
        let mut points = Vec::new();
        for slice in slices(start..last.second + 60) {
            let query = Query::of_rule(namespace, metric, grain_secs, slice);
            points.extend(pool(self.metrics(query, &sizes).await?.remove(0)?, 0, 60));
        }
        fill_idle(metric, &mut points, cpu);

        if answers.len() == ANSWERS_KEPT {
            answers.pop_front();
        }
        let (namespace, metric, read) = (namespace.clone(), metric.clone(), Instant::now());
        answers.push_back(Recalled {
            namespace,
            metric,
            grain_secs,
            start,
            read,
            points: points.clone(),
        });
        Ok(points)
    }
}
