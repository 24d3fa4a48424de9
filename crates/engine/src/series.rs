//! The samples of a metric over time.

use crate::Units;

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

    /// Takes in the samples of `other`. The units are the most that were in force.
    pub fn pool(&mut self, other: &Self) {
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        (self.sum, self.count) = (self.sum + other.sum, self.count.saturating_add(other.count));
        self.units = self.units.max(other.units);
    }

    /// A percentage of the units, as it would read on other units.
    fn restated(self, units: Units) -> Self {
        if units == self.units {
            return self;
        }
        let ratio = f64::from(self.units) / f64::from(units);
        Self { min: self.min * ratio, max: self.max * ratio, sum: self.sum * ratio, units, ..self }
    }

    /// Points of a percentage of the units, as one. Across a resize they are restated for the most
    /// units that were in force, so that the percentage times the units is still the demand.
    pub(crate) fn pooled_percentage(points: &[Self]) -> Option<Self> {
        let measured = || points.iter().filter(|point| point.count > 0);
        let units = measured().map(|point| point.units).max()?;
        measured().map(|point| point.restated(units)).reduce(|mut pooled, point| {
            pooled.pool(&point);
            pooled
        })
    }
}
