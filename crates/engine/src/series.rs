//! The samples of a metric over time.
//!
//! A series is a slice of [`Point`]s, oldest first, with gaps left out. Whoever pools, stores or
//! replays one does so through this module, so a minute with a resize means the same everywhere:
//! its units are the most that were in force, and its percentage times those units is its demand.

use crate::{Signal, Units};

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
    fn pool(&mut self, other: &Self) {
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

/// Pools a series into buckets of `width_secs` counted from `origin`, as it was measured. That is
/// what a chart or a rule reads. Peaks survive, as each bucket's `max` and `units`.
pub fn pool(mut points: Vec<Point>, origin: i64, width_secs: i64) -> Vec<Point> {
    for point in &mut points {
        point.second -= (point.second - origin).rem_euclid(width_secs);
    }
    points.dedup_by(|next, bucket| {
        let is_same = next.second == bucket.second;
        if is_same {
            bucket.pool(next);
        }
        is_same
    });
    points
}

/// Pools a series of the named metric into the minutes that are kept and learned from. A percentage
/// of the units is restated across a resize.
pub fn minutes(metric: &str, points: Vec<Point>) -> Vec<Point> {
    if !Signal::PERCENTAGES.iter().any(|signal| signal.name().eq_ignore_ascii_case(metric)) {
        return pool(points, 0, 60);
    }
    let start = |point: &Point| point.second - point.second.rem_euclid(60);
    let minutes = points.chunk_by(|a, b| start(a) == start(b)).filter_map(Point::pooled_percentage);
    minutes.map(|minute| Point { second: start(&minute), ..minute }).collect()
}

/// Lays `newer` over a series, replacing the points with the same time and keeping the order.
pub fn overlay(points: &mut Vec<Point>, newer: &[Point]) {
    for &point in newer {
        match points.binary_search_by_key(&point.second, |old| old.second) {
            Ok(index) => points[index] = point,
            Err(index) => points.insert(index, point),
        }
    }
}

/// The points of a series that have exactly this time.
pub fn at(points: &[Point], second: i64) -> &[Point] {
    let from = &points[points.partition_point(|point| point.second < second)..];
    &from[..from.partition_point(|point| point.second == second)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CPU;

    #[test]
    fn a_minute_with_a_resize_keeps_its_demand() {
        // A demand of 1 throughout: 55 seconds on 1 unit, then 5 on 8.
        let point = |second| match second {
            ..55 => Point::single(second, 100.0, Units(1)),
            _ => Point::single(second, 12.5, Units(8)),
        };
        let [minute] = minutes(CPU, (0..60).map(point).collect())[..] else { panic!() };
        assert_eq!((minute.units, minute.mean(), minute.count), (Units(8), 12.5, 60));
    }
}
