//! A replay beside the record, hour by hour.

use autobus_engine::Units;
use jiff::Timestamp;

use crate::backtest::Backtest;

/// One clock hour. Each pair is as recorded, and then as replayed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ComparedHour {
    /// When its first minute in the history began.
    pub start: Timestamp,
    /// The unit-hours on the bill.
    pub unit_hours: [f64; 2],
    /// The overloaded minutes.
    pub overload_minutes: [usize; 2],
    /// The replay's size as it began.
    pub units: Units,
}

impl Backtest<'_> {
    /// Compares the `units` of each minute with the baseline, in each hour that was measured.
    pub fn hourly(&self, units: &[Units]) -> Vec<ComparedHour> {
        let tallies =
            self.replay.tallies(&self.baseline.outcome.units).zip(self.replay.tallies(units));
        let hours = self.replay.hours.iter().zip(tallies).map(|(hour, (recorded, replayed))| {
            ComparedHour {
                start: self.history.time(hour.minutes.start),
                unit_hours: [recorded.billed_unit_hours, replayed.billed_unit_hours],
                overload_minutes: [recorded.overload_minutes, replayed.overload_minutes],
                units: units[hour.minutes.start],
            }
        });
        hours.filter(|hour| hour.unit_hours[0] > 0.0).collect()
    }
}
