//! How a rule's window becomes one number.

use crate::load::Signals;
use crate::{Aggregation, Load, Point, Statistic, Trigger, Units};

/// Restates CPU samples for the units now in force.
#[derive(Clone, Copy)]
pub(crate) struct Restatement<'a> {
    pub(crate) units: Units,
    pub(crate) signals: &'a Signals<'a>,
}

impl Restatement<'_> {
    /// What to multiply a sample of `point` by.
    ///
    /// An overloaded sample that was taken on fewer units hides part of its demand. The throttled
    /// requests tell how much. Where they do not, the sample stays as it is.
    fn factor(self, sample: f64, point: &Point) -> f64 {
        let ratio = f64::from(point.units) / f64::from(self.units);
        if point.units >= self.units || sample < Load::BUSY {
            return ratio;
        }
        let load = Load { cpu: Some(sample), ..self.signals.load_of(point) };
        if load.hides_demand() { 1.0 } else { (ratio / load.served_share()).min(1.0) }
    }
}

impl Trigger {
    /// The value of the window that ends at the second `horizon`, from the samples as they were
    /// measured and before any division by the units. `None` if it holds no sample.
    pub fn value(&self, points: &[Point], horizon: i64) -> Option<f64> {
        observe(self, points, horizon, None).map(|seen| seen.value)
    }
}

/// A rule's window reduced to a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Observation {
    pub(crate) value: f64,
    /// Whether any sample was taken on other units, and so restated.
    pub(crate) restated: bool,
}

/// Reduces the window that ends at `horizon`. `None` if it holds no sample.
pub(crate) fn observe(
    trigger: &Trigger,
    points: &[Point],
    horizon: i64,
    restatement: Option<Restatement<'_>>,
) -> Option<Observation> {
    let end = points.iter().rposition(|point| point.second < horizon)? + 1;
    let start = horizon.saturating_sub(trigger.window.as_secs());
    let window = Window { points: &points[..end], start, horizon, trigger };

    let restatement = restatement.filter(|to| window.points().any(|it| it.units != to.units));
    let factor = |sample, point: &Point| restatement.map_or(1.0, |to| to.factor(sample, point));
    let sum = |point: &Point| point.sum * factor(point.mean(), point);
    let total = |sum, _| sum;
    // A backtest spends most of its time here, so each statistic gets a loop of its own.
    let value = match trigger.statistic {
        Statistic::Average if restatement.is_none() => window.reduce(|it| it.sum, add, mean),
        Statistic::Average => window.reduce(sum, add, mean),
        Statistic::Min => window.reduce(|it| it.min * factor(it.min, it), lower, total),
        Statistic::Max => window.reduce(|it| it.max * factor(it.max, it), higher, total),
        Statistic::Sum => window.reduce(sum, add, total),
        Statistic::Count => window.reduce(|it| it.count.into(), add, total),
    }?;
    value.is_finite().then_some(Observation { value, restated: restatement.is_some() })
}

/// The points from `start` on, cut into grains that are counted back from `horizon`.
struct Window<'a> {
    points: &'a [Point],
    start: i64,
    horizon: i64,
    trigger: &'a Trigger,
}

impl Window<'_> {
    /// The points that hold samples, newest first.
    fn points(&self) -> impl Iterator<Item = &Point> {
        let inside = self.points.iter().rev().take_while(|point| point.second >= self.start);
        inside.filter(|point| point.count > 0)
    }

    /// Aggregates the grains. A grain is its points `read`, then `pool`ed, then `finish`ed with
    /// their count of samples.
    fn reduce(
        &self,
        read: impl Fn(&Point) -> f64,
        pool: impl Fn(f64, f64) -> f64,
        finish: impl Fn(f64, u64) -> f64,
    ) -> Option<f64> {
        let length = self.trigger.grain.as_secs().max(1);
        let start_of =
            |point: &Point| point.second - (point.second - self.horizon).rem_euclid(length);
        let mut points = self.points();
        let newest = points.next()?;
        let (mut start, mut pooled, mut samples) =
            (start_of(newest), read(newest), u64::from(newest.count));

        let (mut lowest, mut highest, mut total, mut count) = (f64::MAX, f64::MIN, 0.0, 0_u32);
        let mut close = |grain: f64| {
            (lowest, highest) = (lower(lowest, grain), higher(highest, grain));
            (total, count) = (total + grain, count + 1);
        };
        for point in points {
            if point.second >= start {
                (pooled, samples) = (pool(pooled, read(point)), samples + u64::from(point.count));
            } else if self.trigger.aggregation == Aggregation::Last {
                break;
            } else {
                close(finish(pooled, samples));
                start =
                    if start - point.second <= length { start - length } else { start_of(point) };
                (pooled, samples) = (read(point), point.count.into());
            }
        }
        close(finish(pooled, samples));

        Some(match self.trigger.aggregation {
            Aggregation::Average => total / f64::from(count),
            Aggregation::Minimum => lowest,
            Aggregation::Maximum => highest,
            Aggregation::Total | Aggregation::Last => total,
            Aggregation::Count => count.into(),
        })
    }
}

fn add(a: f64, b: f64) -> f64 {
    a + b
}

fn mean(sum: f64, count: u64) -> f64 {
    if count == 1 { sum } else { sum / count as f64 }
}

// `f64::min` and `f64::max` take several instructions to mind NaN, which no sample is.
fn lower(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

fn higher(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
