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

/// Numbers reduced to all that a statistic or an aggregation may ask of them.
#[derive(Clone, Copy)]
struct Tally {
    min: f64,
    max: f64,
    sum: f64,
    count: f64,
}

impl Tally {
    const EMPTY: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, sum: 0.0, count: 0.0 };

    fn add(&mut self, other: Self) {
        self.min = if other.min < self.min { other.min } else { self.min };
        self.max = if other.max > self.max { other.max } else { self.max };
        self.sum += other.sum;
        self.count += other.count;
    }

    fn of(point: &Point, restatement: Option<Restatement>) -> Self {
        let Point { min, max, sum, count, units, .. } = *point;
        let mut tally = Self { min, max, sum, count: count.into() };
        if let Some(restatement) = restatement.filter(|to| to.units != units) {
            tally.min *= restatement.factor(min, units);
            tally.max *= restatement.factor(max, units);
            tally.sum *= restatement.factor(point.mean(), units);
        }
        tally
    }

    fn statistic(self, statistic: Statistic) -> f64 {
        match statistic {
            Statistic::Average => self.sum / self.count,
            Statistic::Min => self.min,
            Statistic::Max => self.max,
            Statistic::Sum => self.sum,
            Statistic::Count => self.count,
        }
    }
}

/// A rule's window reduced to a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Observation {
    pub(crate) value: f64,
    /// Whether any sample was taken on other units, and so restated.
    pub(crate) restated: bool,
}

/// Reduces the window that ends at `horizon`, with grains counted back from there. `None` if it
/// holds no sample.
pub(crate) fn observe(
    trigger: &Trigger,
    points: &[Point],
    horizon: i64,
    restatement: Option<Restatement>,
) -> Option<Observation> {
    let start = horizon.saturating_sub(trigger.window.as_secs());
    let length = trigger.grain.as_secs().max(1);
    let mut window = points
        .iter()
        .rev()
        .skip_while(|point| point.second >= horizon)
        .take_while(|point| point.second >= start)
        .filter(|point| point.count > 0)
        .peekable();

    let (mut grains, mut newest, mut restated) = (Tally::EMPTY, None, false);
    let mut grain_start = horizon;
    while let Some(first) = window.peek() {
        grain_start = grain_start.saturating_sub(length);
        if first.second < grain_start {
            grain_start = first.second - (first.second - horizon).rem_euclid(length);
        }
        let mut grain = Tally::EMPTY;
        while let Some(point) = window.next_if(|point| point.second >= grain_start) {
            restated |= restatement.is_some_and(|to| to.units != point.units);
            grain.add(Tally::of(point, restatement));
        }
        let value = grain.statistic(trigger.statistic);
        newest.get_or_insert(value);
        grains.add(Tally { min: value, max: value, sum: value, count: 1.0 });
    }

    let newest = newest?;
    let value = match trigger.aggregation {
        Aggregation::Average => grains.sum / grains.count,
        Aggregation::Minimum => grains.min,
        Aggregation::Maximum => grains.max,
        Aggregation::Total => grains.sum,
        Aggregation::Count => grains.count,
        Aggregation::Last => newest,
    };
    value.is_finite().then_some(Observation { value, restated })
}
