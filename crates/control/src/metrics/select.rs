//! What a rule and a forecast read of a namespace's metrics.

use std::ops::Range;

use autobus_engine::{DimensionOperator, Load, Metric, Point, Signal, series};

use super::recorder::Recorder;
use crate::model::Step;
use crate::store::StoreError;

// A setting's own metrics, from "Troubleshoot Azure Monitor autoscale".
pub(crate) const OBSERVED_METRIC_VALUE: &str = "ObservedMetricValue";
pub(crate) const METRIC_THRESHOLD: &str = "MetricThreshold";

/// The counts of all requests and of throttled ones that are worth keeping of a namespace on Azure:
/// those of the minutes that were throttled, or so busy that they tell how much demand there was.
pub(crate) fn telling_counts(
    cpu: &[Point],
    requests: &[Point],
    throttled: &[Point],
) -> [(Signal, Vec<Point>); 2] {
    let tells = |count: &&Point| {
        series::at(cpu, count.second).iter().any(|it| it.mean() >= Load::BUSY)
            || series::at(throttled, count.second).iter().any(|it| it.sum > 0.0)
    };
    [(Signal::Requests, requests), (Signal::Throttled, throttled)]
        .map(|(signal, counts)| (signal, counts.iter().filter(tells).copied().collect()))
}

impl Recorder {
    /// The points of a local namespace that a rule on `metric` selects, oldest first.
    pub(crate) async fn selected(
        &self,
        metric: &Metric,
        entities: &[&str],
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
        for &name in entities.iter().filter(|it| conditions.iter().all(|c| c.matches(Some(it)))) {
            let own = all.get(name);
            points.extend_from_slice(own.unwrap_or(&zeros));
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

/// A metric that local namespaces measure, by its name in any letter case.
fn measured_locally(name: &str) -> Option<autobus_broker::Metric> {
    autobus_broker::Metric::ALL.into_iter().find(|metric| metric.name().eq_ignore_ascii_case(name))
}
