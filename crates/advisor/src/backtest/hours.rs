//! A workload cut into the hours that Azure bills.

use std::ops::Range;

use jiff::Timestamp;

use super::workload::Workload;

/// The minutes of a workload that fall in one UTC hour.
#[derive(Clone, Debug)]
pub(crate) struct ClockHour {
    pub(crate) minutes: Range<usize>,
    /// The most units that any of them needs.
    pub(super) need: f64,
    /// Whether all of them count in the figures.
    pub(super) is_scored: bool,
}

impl ClockHour {
    /// The minutes that are replayed of a workload that begins at `start`, hour by hour.
    pub(super) fn all(workload: &Workload, start: Timestamp) -> Vec<Self> {
        let (first, end) = (workload.first, workload.minutes.len());
        let offset = start.as_second().div_euclid(60).rem_euclid(60) as usize;
        let from = |minute: usize| minute..(minute + 60 - (minute + offset) % 60).min(end);
        let hours =
            std::iter::successors(Some(from(first)), |it| (it.end < end).then(|| from(it.end)));
        hours.map(|minutes| Self::new(workload, minutes)).collect()
    }

    fn new(workload: &Workload, minutes: Range<usize>) -> Self {
        let is_scored = workload.minutes[minutes.clone()].iter().all(|it| it.is_scored);
        Self { need: workload.peak_need(minutes.clone()), is_scored, minutes }
    }
}
