//! What the portal's charts have in common.

use autobus_engine::{Point, Zone};
use jiff::Timestamp;
use serde_json::{Value, json};

pub(super) const BLUE: &str = "#3b82f6";
pub(super) const GREEN: &str = "#12a182";
pub(super) const RED: &str = "#e5484d";
pub(super) const VIOLET: &str = "#9d6ce8";
pub(super) const AMBER: &str = "#d98a12";
const GRID: &str = "rgba(138,148,163,0.2)";

/// A time on the clocks of `zone`, which plotly.js shows as it stands in any browser.
pub(super) fn date(time: Timestamp, zone: &Zone) -> String {
    zone.local(time).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// A line through the highest value in each bucket of `width_secs`, so that thinning hides no peak.
/// It is broken where buckets are empty.
pub(super) fn line(
    points: &[Point],
    width_secs: i64,
    zone: &Zone,
    value: impl Fn(&Point) -> f64,
) -> Value {
    let bucket = |point: &Point| point.second - point.second.rem_euclid(width_secs);
    let (mut x, mut y) = (Vec::new(), Vec::new());
    for stretch in points.chunk_by(|a, b| bucket(b) - bucket(a) <= width_secs.max(60)) {
        for same in stretch.chunk_by(|a, b| bucket(a) == bucket(b)) {
            x.push(Timestamp::from_second(bucket(&same[0])).ok().map(|time| date(time, zone)));
            y.push(
                same.iter().map(&value).reduce(f64::max).map(|peak| (peak * 100.0).round() / 100.0),
            );
        }
        x.push(None);
        y.push(None);
    }
    json!({"x": x, "y": y, "mode": if points.len() == 1 { "markers" } else { "lines" }})
}

/// An axis with the given members, in the house style.
pub(super) fn axis(mut members: Value) -> Value {
    members["gridcolor"] = GRID.into();
    members["zerolinecolor"] = GRID.into();
    members["ticklabelstandoff"] = 6.into();
    members["automargin"] = true.into();
    members
}

/// Annotations that put `text`, if there is any, in the middle of a chart.
pub(super) fn remark(text: Option<&str>) -> Value {
    let centred = |text| json!({"text": text, "xref": "paper", "yref": "paper", "x": 0.5, "y": 0.5, "showarrow": false});
    text.into_iter().map(centred).collect()
}
