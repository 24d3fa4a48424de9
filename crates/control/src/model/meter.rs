//! This month's bill.

use autobus_engine::Units;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

/// A count that is further ahead of the clock than this was made while the clock was wrong.
const CLOCK_SLIP_HOURS: i64 = 24;

/// Counts this UTC month's unit-hours, each clock hour at its peak.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Meter {
    /// The hour that is open, counted from the Unix epoch.
    hour: i64,
    peak: Units,
    units: Units,
    closed_unit_hours: i64,
    /// The hour in which counting began, until that month has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first_hour: Option<i64>,
}

impl Meter {
    /// Notes that the size is `units` from `now` on. Hours unseen count at the size before.
    pub(crate) fn advance(&mut self, now: Timestamp, units: Units) {
        let hour = now.as_second().div_euclid(3_600);
        if hour < self.hour - CLOCK_SLIP_HOURS {
            *self = Self::default();
        }
        if hour > self.hour {
            let today = TimeZone::UTC.to_datetime(now);
            let month_began = hour - i64::from(today.day() - 1) * 24 - i64::from(today.hour());
            if self.hour < month_began {
                self.first_hour = (self.hour == 0).then_some(hour);
            }
            let (closed, unseen_from) = if self.hour < month_began {
                (0, month_began)
            } else {
                (self.closed_unit_hours + i64::from(self.peak.0), self.hour + 1)
            };
            self.closed_unit_hours = closed + (hour - unseen_from) * i64::from(self.units.0);
            (self.hour, self.peak) = (hour, self.units);
        }
        (self.units, self.peak) = (units, self.peak.max(units));
    }

    /// When counting began, if that was after the start of this month.
    pub(crate) fn since(mut self, now: Timestamp) -> Option<Timestamp> {
        self.advance(now, self.units);
        Timestamp::from_second(self.first_hour? * 3_600).ok()
    }

    pub(crate) fn unit_hours(mut self, now: Timestamp) -> i64 {
        self.advance(now, self.units);
        self.closed_unit_hours + i64::from(self.peak.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_is_billed_at_its_peak_and_a_new_month_starts_afresh() {
        let at = |time: &str| time.parse::<Timestamp>().unwrap();
        let mut meter = Meter::default();
        meter.advance(at("2027-01-31T20:10Z"), Units(1));
        meter.advance(at("2027-01-31T20:20Z"), Units(8));
        meter.advance(at("2027-01-31T20:30Z"), Units(2));
        assert_eq!(meter.unit_hours(at("2027-01-31T20:59Z")), 8);
        assert_eq!(meter.unit_hours(at("2027-01-31T23:01Z")), 8 + 3 * 2);
        assert_eq!(meter.unit_hours(at("2027-02-01T01:30Z")), 2 * 2);
        assert_eq!(meter.since(at("2027-01-31T23:01Z")), Some(at("2027-01-31T20:00Z")));
        assert_eq!(meter.since(at("2027-02-01T01:30Z")), None);
    }
}
