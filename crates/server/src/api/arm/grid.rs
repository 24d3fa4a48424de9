//! The `timespan` and `interval` of a query for metrics.

use autobus_arm::duration;
use jiff::{SignedDuration, Timestamp};
use percent_encoding::percent_decode_str;

use crate::api::error::{Error, Result};
use crate::api::request::{self, Address};

/// More than the 93 days of minutes that Azure keeps.
const MAX_INTERVALS: usize = 150_000;

/// A stretch of time, cut into intervals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Grid {
    pub(super) start: Timestamp,
    pub(super) end: Timestamp,
    pub(super) interval: SignedDuration,
}

impl Grid {
    /// The grid of a query, in which a length alone reaches back from now.
    pub(super) fn of(address: &Address) -> Result<Self> {
        Self::read(address, |length| format!("{length}/{}", Timestamp::now()))
    }

    /// The grid of a query, in which a length alone reaches on from now.
    pub(super) fn ahead(address: &Address) -> Result<Self> {
        Self::read(address, |length| format!("{}/{length}", Timestamp::now()))
    }

    fn read(address: &Address, around_now: impl Fn(&str) -> String) -> Result<Self> {
        let timespan = address.parameter("timespan").unwrap_or_else(|| "PT1H".to_owned());
        // `az` encodes it twice.
        let timespan = percent_decode_str(&timespan).decode_utf8_lossy();
        let timespan =
            if timespan.contains('/') { timespan.into_owned() } else { around_now(&timespan) };
        Self::parse(&timespan, address.parameter("interval").as_deref().unwrap_or("PT1M"))
    }

    fn parse(timespan: &str, interval: &str) -> Result<Self> {
        let (first, second) = timespan.split_once('/').unwrap_or_default();
        let length = |text| duration::parse(text).map_err(Error::bad_request);
        let is_length = |text: &str| text.starts_with(['P', 'p']);
        let (start, end) = match (is_length(first), is_length(second)) {
            (true, _) => {
                (request::time(second)?.checked_sub(length(first)?), Ok(request::time(second)?))
            }
            (_, true) => {
                (Ok(request::time(first)?), request::time(first)?.checked_add(length(second)?))
            }
            _ => (Ok(request::time(first)?), Ok(request::time(second)?)),
        };
        let (start, end) = (start.map_err(Error::bad_request)?, end.map_err(Error::bad_request)?);
        if start >= end
            || start < Timestamp::UNIX_EPOCH
            || end.duration_since(start).as_hours() > 24 * 366
        {
            return Err(Error::bad_request(
                "`timespan` must end after it starts, and within a year",
            ));
        }

        // Whole minutes are what is kept for long, so longer intervals must be made of them.
        let full = interval.eq_ignore_ascii_case("FULL");
        let seconds = if full { 60 } else { length(interval)?.as_secs() };
        if !(1..=86_400).contains(&seconds) || (seconds > 60 && seconds % 60 != 0) {
            return Err(Error::bad_request(
                "`interval` must be from PT1S to P1D, and over a minute in whole minutes",
            ));
        }
        let first = start.as_second() - start.as_second() % seconds.min(60);
        let start = Timestamp::from_second(first).map_err(Error::bad_request)?;
        let mut grid = Self { start, end, interval: SignedDuration::from_secs(seconds) };
        if full {
            grid.interval *= grid.len() as i32;
        }
        if grid.len() > MAX_INTERVALS {
            return Err(Error::bad_request(format!(
                "`timespan` holds more than {MAX_INTERVALS} intervals"
            )));
        }
        Ok(grid)
    }

    /// How many intervals there are. The last may be cut short.
    pub(super) fn len(self) -> usize {
        self.end.duration_since(self.start).div_duration_f64(self.interval).ceil() as usize
    }

    /// When each interval begins.
    pub(super) fn times(self) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(Some(self.start), move |time| time.checked_add(self.interval).ok())
            .take(self.len())
    }

    pub(super) fn timespan(self) -> String {
        format!("{:.0}/{:.0}", self.start, self.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timespan_is_two_times_or_a_time_and_a_length() {
        let grids = [
            "2027-01-02T10:00:20Z/2027-01-02T11:00:20Z",
            "2027-01-02T10:00:20/PT1H",
            "PT1H/2027-01-02T12:00:20+01:00",
        ]
        .map(|timespan| Grid::parse(timespan, "PT30M").unwrap());
        assert_eq!(grids, [grids[0]; 3]);
        let times: Vec<_> = grids[0].times().map(|time| time.strftime("%T").to_string()).collect();
        assert_eq!(times, ["10:00:00", "10:30:00", "11:00:00"]);
    }

    #[test]
    fn full_is_one_interval() {
        assert_eq!(Grid::parse("2027-01-02T10:00:20Z/P7D", "FULL").unwrap().len(), 1);
    }

    #[test]
    fn senseless_and_huge_grids_are_refused() {
        let start = "2027-01-02T10:00:00Z";
        for (length, interval) in [
            ("PT0S", "PT1M"),
            ("P30D", "PT1S"),
            ("P9000000D", "P1D"),
            ("P1D", "PT0S"),
            ("P1D", "PT90S"),
        ] {
            assert!(
                Grid::parse(&format!("{start}/{length}"), interval).is_err(),
                "{length} {interval}"
            );
        }
    }
}
