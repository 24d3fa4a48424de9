//! An entity's levels, such as its count of messages, are stored only when they change.
//!
//! A level that stands still is one [`Plateau`], however long it lasts. One that keeps moving is
//! stored as points, which pack better. Zero is not stored at all.

use std::collections::HashMap;

use autobus_engine::{Point, Units};

use crate::model::{Plateau, SeriesKey};
use crate::store::Samples;

/// A level counts as standing still once it has not changed for this long.
const STEADY_SECS: i64 = 60;

/// The levels of one namespace's entities, but for those that have long been zero.
#[derive(Default)]
pub(crate) struct Levels(HashMap<SeriesKey, Level>);

struct Level {
    value: f64,
    changed: i64,
    /// The last second for which it was reported.
    reported: i64,
    plateau: Option<Plateau>,
}

impl Levels {
    /// Takes one second's levels, of which those that are zero may be left out.
    pub(crate) fn record(
        &mut self,
        second: i64,
        units: Units,
        reported: impl IntoIterator<Item = (SeriesKey, f64)>,
        unsaved: &mut Samples,
    ) {
        for (key, value) in reported {
            let long_zero = Level {
                value: 0.0,
                changed: second - STEADY_SECS,
                reported: second,
                plateau: None,
            };
            let level = self.0.entry(key.clone()).or_insert(long_zero);
            level.take(&key, Point::single(second, value, units), unsaved);
        }
        self.0.retain(|key, level| {
            if level.reported != second {
                level.take(key, Point::single(second, 0.0, units), unsaved);
            }
            level.value != 0.0 || second - level.changed < STEADY_SECS
        });
    }
}

impl Level {
    fn take(&mut self, key: &SeriesKey, point: Point, unsaved: &mut Samples) {
        let (second, value) = (point.second, point.max);
        let was_steady = second - self.changed >= STEADY_SECS;
        self.reported = second;
        if value != self.value {
            (self.value, self.changed) = (value, second);
            if let Some(ended) = self.plateau.take() {
                unsaved
                    .plateaus
                    .insert((key.clone(), ended.since), Plateau { until: second, ..ended });
            }
        }
        if value == 0.0 || self.plateau.is_some() {
            return;
        }
        if was_steady {
            let plateau = Plateau { value, since: second, until: Plateau::OPEN };
            unsaved.plateaus.insert((key.clone(), second), *self.plateau.insert(plateau));
        } else {
            unsaved.add(key.clone(), &[point]);
        }
    }
}

/// An entity's point for each of the namespace's own, from what was stored of it: `points`, pooled
/// to `step_secs`, and `plateaus`, both oldest first. Wherever neither says anything it was zero.
pub(super) fn restore(
    zeros: &[Point],
    step_secs: i64,
    points: &[Point],
    plateaus: &[Plateau],
) -> Vec<Point> {
    let restore_one = |zero: &Point| {
        let (start, end) = (zero.second, zero.second + step_secs);
        let mut point = match points.binary_search_by_key(&start, |point| point.second) {
            Ok(index) => points[index],
            Err(_) => Point { min: f64::INFINITY, count: 0, ..*zero },
        };
        let first = plateaus.partition_point(|plateau| plateau.until <= start);
        for plateau in plateaus[first..].iter().take_while(|plateau| plateau.since < end) {
            let overlap = (plateau.until.min(end) - plateau.since.max(start)).max(0) as u32;
            let seconds = overlap.min(zero.count.saturating_sub(point.count));
            if seconds > 0 {
                point.count += seconds;
                point.sum += plateau.value * f64::from(seconds);
                (point.min, point.max) =
                    (point.min.min(plateau.value), point.max.max(plateau.value));
            }
        }
        if point.count < zero.count.max(1) {
            (point.min, point.count) = (0.0, zero.count);
        }
        point
    };
    zeros.iter().map(restore_one).collect()
}

#[cfg(test)]
mod tests {
    use autobus_engine::series::pool;

    use super::*;

    fn key() -> SeriesKey {
        SeriesKey { metric: "Messages", entity: "new".to_owned() }
    }

    fn stored(values: &[f64]) -> Samples {
        let (mut levels, mut unsaved) = (Levels::default(), Samples::default());
        for (second, &value) in (0..).zip(values) {
            levels.record(second, Units(1), (value != 0.0).then(|| (key(), value)), &mut unsaved);
        }
        unsaved
    }

    #[test]
    fn an_hour_of_one_message_is_one_row() {
        let unsaved = stored(&[1.0; 3_600]);
        assert_eq!((unsaved.points.len(), unsaved.plateaus.len()), (0, 1));
    }

    #[test]
    fn every_level_comes_back_by_the_second_and_by_the_minute() {
        for seed in 0..50 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut values = Vec::new();
            while values.len() < 1_500 {
                let length = [1, 2, 59, 60, 61, 200][rng.usize(..6)];
                values.extend(vec![f64::from(rng.u8(..3)); length]);
            }
            let unsaved = stored(&values);
            let points = unsaved.points.get(&key()).cloned().unwrap_or_default();
            let mut plateaus: Vec<_> = unsaved.plateaus.into_values().collect();
            plateaus.sort_by_key(|plateau| plateau.since);

            let series = |scale: f64| {
                let point = |(second, value)| Point::single(second, value * scale, Units(1));
                (0..).zip(values.iter().copied()).map(point).collect::<Vec<_>>()
            };
            for step in [1, 60] {
                let (zeros, points) = (pool(series(0.0), 0, step), pool(points.clone(), 0, step));
                assert_eq!(
                    restore(&zeros, step, &points, &plateaus),
                    pool(series(1.0), 0, step),
                    "seed {seed}"
                );
            }
        }
    }
}
