//! Arithmetic on the points of a metric.

use autobus_engine::Point;

/// Pools ordered points into buckets of `width_secs` counted from `origin`. Peaks survive, as each
/// bucket's `max` and `units`.
pub fn pool(mut points: Vec<Point>, origin: i64, width_secs: i64) -> Vec<Point> {
    for point in &mut points {
        point.second -= (point.second - origin).rem_euclid(width_secs);
    }
    points.dedup_by(|next, bucket| {
        let same = next.second == bucket.second;
        if same {
            bucket.min = bucket.min.min(next.min);
            bucket.max = bucket.max.max(next.max);
            bucket.sum += next.sum;
            bucket.count = bucket.count.saturating_add(next.count);
            bucket.units = bucket.units.max(next.units);
        }
        same
    });
    points
}
