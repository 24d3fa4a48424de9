//! The metrics that the controller keeps for each target.

mod levels;
mod recorder;
mod select;

pub(crate) use self::levels::Levels;
pub(crate) use self::recorder::{Recorder, whole_minutes};
pub(crate) use self::select::{METRIC_THRESHOLD, OBSERVED_METRIC_VALUE, telling_counts};
