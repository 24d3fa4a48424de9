//! Deals the days of a history into parts, for each to be left out of a search in turn.

use std::ops::Range;

use autobus_engine::Zone;
use jiff::civil::DateTime;

use crate::backtest::Replay;

pub(super) const PARTS: usize = 3;

/// One clock hour of a history.
pub(super) struct Hour {
    pub(super) minutes: Range<usize>,
    /// The local time at which it starts.
    pub(super) start: DateTime,
    pub(super) part: usize,
}

/// The clock hours of a replay, in order. Days are dealt weekday by weekday, so that a search
/// that leaves out a Saturday still sees the other Saturdays or a Sunday. Days with no data are
/// passed over, so that each part gets its share.
pub(super) fn deal(replay: &Replay<'_>, zone: &Zone) -> Vec<Hour> {
    let hour = |minutes: Range<usize>| Hour {
        start: zone.local(replay.history.time(minutes.start)),
        minutes,
        part: 0,
    };
    let mut hours: Vec<_> = replay.hours.iter().map(|it| hour(it.minutes.clone())).collect();
    let mut days: Vec<_> = hours.chunk_by_mut(|a, b| a.start.date() == b.start.date()).collect();
    days.retain(|day| day.iter().any(|hour| hour.needs(replay).next().is_some()));
    days.sort_by_key(|day| day[0].start.weekday().to_monday_zero_offset());
    for (index, day) in days.into_iter().enumerate() {
        day.iter_mut().for_each(|hour| hour.part = index % PARTS);
    }
    hours
}

impl Hour {
    /// The units needed in each minute that was measured and is scored.
    pub(super) fn needs(&self, replay: &Replay<'_>) -> impl Iterator<Item = f64> {
        let minutes = replay.workload.minutes[self.minutes.clone()].iter();
        minutes.filter(|it| it.is_measured && it.is_scored).map(|it| it.need)
    }
}
