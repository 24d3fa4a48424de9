//! What the engine is told about metrics, and how a rule's window becomes one number.

use jiff::{SignedDuration, Timestamp};

use crate::{Metric, Units};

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
