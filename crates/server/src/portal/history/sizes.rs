//! The sizes that a namespace had over a stretch of time.
//!
//! They are taken from its changes, so that they agree with the events whatever became of the metrics.
//! Only before the first change that is known do they come from the readings.

use std::ops::Range;

use autobus_control::{Change, Control, Happening, HistoryQuery};
use autobus_engine::{Point, Units};
use jiff::Timestamp;

use crate::portal::Result;
use crate::portal::namespace::Namespace;

/// More steps than a chart has pixels.
const MOST_CHANGES: u32 = 2_000;

pub(super) struct Sizes {
    /// The changes in the stretch, oldest first.
    pub(super) changes: Vec<(Timestamp, Change)>,
    /// When the stretch starts and the size then, if an earlier change tells it.
    opening: Option<(Timestamp, Units)>,
    /// The size now, if the stretch reaches that far.
    present: Option<Units>,
}

impl Sizes {
    pub(super) async fn read(
        control: &Control,
        namespace: &Namespace,
        times: &Range<Timestamp>,
        now: Timestamp,
    ) -> Result<Self> {
        let present = namespace.units().filter(|_| times.end >= now);
        let changes = async |from, to, limit| {
            let query = HistoryQuery { from, to: Some(to), changes_only: true, limit: Some(limit) };
            let events = control.history(namespace.id(), query).await?.into_iter();
            let changes = events.filter_map(|event| match event.what {
                Happening::Changed(change) => Some((event.time, change)),
                _ => None,
            });
            Result::<Vec<_>>::Ok(changes.collect())
        };
        let within = changes(Some(times.start), times.end, MOST_CHANGES).await?;
        let mut opening = None;
        if within.len() < MOST_CHANGES as usize {
            let earlier = changes(None, times.start, 1).await?;
            opening = earlier.first().map(|(_, change)| (times.start, change.to));
        }
        Ok(Self { changes: within, opening, present })
    }

    /// The first time at which the changes tell the size.
    pub(super) fn known_from(&self) -> Option<Timestamp> {
        self.opening.map(|(time, _)| time).or(self.changes.first().map(|(time, _)| *time))
    }

    /// Each time from which a size held, and the last size again at the end of `times`.
    pub(super) fn steps(
        &self,
        readings: &[Point],
        times: Range<Timestamp>,
    ) -> Vec<(Timestamp, Units)> {
        // The minute in which a change falls may already have the new size.
        let told_until = self.known_from().map_or(i64::MAX, |time| time.as_second() - 60);
        let earlier = readings.iter().take_while(|point| point.second < told_until);
        let mut steps: Vec<_> = earlier
            .filter_map(|point| Some((Timestamp::from_second(point.second).ok()?, point.units)))
            .chain(self.opening)
            .collect();
        if steps.is_empty() {
            let first = self.changes.first().map(|(_, change)| change.from);
            steps.extend(first.or(self.present).map(|units| (times.start, units)));
        }
        steps.extend(self.changes.iter().map(|(time, change)| (*time, change.to)));
        steps.dedup_by_key(|(_, units)| *units);
        steps.extend(steps.last().map(|&(_, units)| (times.end, units)));
        steps
    }
}
