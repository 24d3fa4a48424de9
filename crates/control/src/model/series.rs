//! Metrics as they are kept.

use autobus_engine::Point;

/// The points of one metric, oldest first, with gaps left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    /// The value of the metric's dimension, such as a queue's name; `None` for the whole namespace.
    pub entity: Option<String>,
    /// The points.
    pub points: Vec<Point>,
}

/// The time that one stored point covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Second,
    Minute,
}

impl Step {
    pub(crate) fn secs(self) -> i64 {
        match self {
            Self::Second => 1,
            Self::Minute => 60,
        }
    }

    /// Minutes are kept for a 30-day chart, which also covers the weeks that a forecast reads.
    pub(crate) fn retention_secs(self) -> i64 {
        match self {
            Self::Second => 3_600,
            Self::Minute => 35 * 86_400,
        }
    }
}

/// Names one series of a target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SeriesKey {
    pub(crate) metric: &'static str,
    /// Empty for the whole namespace.
    pub(crate) entity: String,
}

/// A stretch of time in which one entity's level did not change, and so has no points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Plateau {
    pub(crate) value: f64,
    /// Its first second.
    pub(crate) since: i64,
    /// The second after its last, or [`Self::OPEN`].
    pub(crate) until: i64,
}

impl Plateau {
    /// The end of a plateau that has not ended.
    pub(crate) const OPEN: i64 = i64::MAX;
}
