//! What the engine is told about metrics, and how a rule's window becomes one number.

use jiff::{SignedDuration, Timestamp};

use crate::{Aggregation, DemandHistory, Metric, Statistic, Trigger, Units};

/// The samples of one metric in one second or one minute.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// When the interval began, in seconds since the Unix epoch.
    pub second: i64,
    /// The lowest sample.
    pub min: f64,
    /// The highest sample.
    pub max: f64,
    /// The sum of the samples.
    pub sum: f64,
    /// How many samples there were. A point with none is a gap.
    pub count: u32,
    /// The units in force when they were taken.
    pub units: Units,
}

impl Point {
    /// A point that holds one sample.
    pub fn single(second: i64, value: f64, units: Units) -> Self {
        Self { second, min: value, max: value, sum: value, count: 1, units }
    }

    /// The mean of the samples.
    pub fn mean(&self) -> f64 {
        self.sum / f64::from(self.count)
    }
}

/// Where a decision gets its metrics.
pub trait Metrics {
    /// The points of a metric, oldest first, already filtered by its dimensions.
    ///
    /// Gaps are left out. Series that match are pooled, either into one point or as several with
    /// the same time. Points outside a rule's window do no harm: they are not read.
    fn points(&self, metric: &Metric) -> &[Point];

    /// The demand that a forecast learns from. Without it, the rules decide.
    fn demand(&self) -> Option<&DemandHistory> {
        None
    }
}

impl Metrics for std::collections::HashMap<Metric, Vec<Point>> {
    fn points(&self, metric: &Metric) -> &[Point] {
        self.get(metric).map_or(&[], Vec::as_slice)
    }
}

/// How a target's metrics are measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    /// The time that one point covers.
    pub resolution: SignedDuration,
    /// How long before now a window ends.
    pub lag: SignedDuration,
    /// The CPU percentage from which a sample no longer tells how much demand there was.
    pub saturation: f64,
}

impl Sampling {
    /// A local namespace: a point each second, with no lag.
    pub const LOCAL: Self = Self {
        resolution: SignedDuration::from_secs(1),
        lag: SignedDuration::ZERO,
        saturation: 95.0,
    };

    /// A namespace on Azure: a point each minute, some time later.
    pub const fn azure(lag: SignedDuration) -> Self {
        Self { resolution: SignedDuration::from_mins(1), lag, ..Self::LOCAL }
    }

    /// A replay: as on Azure, but a simulated CPU is exact all the way to 100%.
    pub const fn replay(lag: SignedDuration) -> Self {
        Self { saturation: 100.0, ..Self::azure(lag) }
    }

    /// The second at which windows end. Nothing from then on is ever read.
    pub fn horizon(&self, now: Timestamp) -> i64 {
        let newest = now.as_second().saturating_sub(self.lag.as_secs());
        newest - newest.rem_euclid(self.resolution.as_secs().max(1))
    }
}

/// Restates CPU samples for the units now in force.
#[derive(Clone, Copy)]
pub(crate) struct Restatement {
    pub(crate) units: Units,
    pub(crate) saturation: f64,
}

impl Restatement {
    /// What to multiply a sample by. A saturated sample taken on fewer units stays as it is,
    /// because nobody knows how much more demand there was.
    fn factor(self, sample: f64, then: Units) -> f64 {
        let unknown = then < self.units && sample >= self.saturation;
        if unknown { 1.0 } else { f64::from(then) / f64::from(self.units) }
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
    restatement: Option<Restatement>,
) -> Option<Observation> {
    let end = points.iter().rposition(|point| point.second < horizon)? + 1;
    let start = horizon.saturating_sub(trigger.window.as_secs());
    let window = Window { points: &points[..end], start, horizon, trigger };

    let restatement = restatement.filter(|to| window.points().any(|it| it.units != to.units));
    let factor =
        |sample, point: &Point| restatement.map_or(1.0, |to| to.factor(sample, point.units));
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
