//! Times as people and their spreadsheets write them.
//!
//! A cell gives a [`WrittenTime`], which may leave the order of its date and its zone open. Once every
//! row is read, [`place`] settles both for the whole file.

mod place;
mod spelling;
mod words;

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, date};
use jiff::tz::Offset;

pub(super) use self::place::{place, zone_of_column};
use super::number::{self, Number};
use super::row::Cell;

/// A time as far as its own cell settles it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct WrittenTime {
    date: WrittenDate,
    /// Seconds since midnight. A file has millions of these, so they are smaller than jiff's types.
    second: u32,
    offset_minutes: Option<i16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum WrittenDate {
    Known(Date),
    Numbers(DateNumbers),
}

/// A date such as 01/02/2030, in an order that only the whole file can show.
#[derive(Clone, Copy, Debug, PartialEq)]
struct DateNumbers {
    first: i8,
    second: i8,
    /// The year or, if it is under 100, perhaps the day.
    last: i16,
    separator: u8,
}

impl WrittenTime {
    fn new(date: WrittenDate, time: Time, offset: Option<Offset>) -> Self {
        Self {
            date,
            second: time.duration_since(Time::MIN).as_secs() as u32,
            offset_minutes: offset.map(|offset| (offset.seconds() / 60) as i16),
        }
    }

    fn known(local: DateTime, offset: Option<Offset>) -> Self {
        Self::new(WrittenDate::Known(local.date()), local.time(), offset)
    }

    fn time(self) -> Time {
        Time::MIN.wrapping_add(SignedDuration::from_secs(self.second.into()))
    }

    pub(super) fn offset(self) -> Option<Offset> {
        Offset::from_seconds(60 * i32::from(self.offset_minutes?)).ok()
    }
}

impl fmt::Display for WrittenTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.date {
            WrittenDate::Known(date) => write!(f, "{date}")?,
            WrittenDate::Numbers(DateNumbers { first, second, last, separator }) => {
                let separator = char::from(separator);
                write!(f, "{first:02}{separator}{second:02}{separator}{last:02}")?;
            }
        }
        write!(f, " {}", self.time().strftime("%H:%M"))
    }
}

pub(super) fn read(cell: Cell<'_>) -> Option<WrittenTime> {
    match cell {
        Cell::DateTime(local) => Some(WrittenTime::known(local, None)),
        Cell::Number(count) => from_count(count),
        Cell::Text(text) => match text.parse() {
            Ok(count) => from_count(count),
            Err(_) => spelling::parse(text).or_else(|| match number::read(cell) {
                Number::Certain(count, _) => from_count(count),
                _ => None,
            }),
        },
        Cell::Percentage(_) | Cell::TimeOfDay(_) => None,
    }
}

/// Reads a time that has its date in one column and its time of day in another.
pub(super) fn read_date_and_clock(date: Cell<'_>, clock: Cell<'_>) -> Option<WrittenTime> {
    let date = read(date)?;
    let (time, offset) = match clock {
        Cell::EMPTY => return Some(date),
        Cell::TimeOfDay(time) => (time, None),
        Cell::Text(text) => spelling::parse_clock(text)?,
        _ => return None,
    };
    Some(WrittenTime::new(date.date, time, offset))
}

/// A Unix time in seconds or milliseconds, or a spreadsheet's count of days, in the years 1973 to 2096.
fn from_count(count: f64) -> Option<WrittenTime> {
    /// Saved with few decimals, a count of days can be a second or two off its whole minute.
    const PRECISION_SECONDS: f64 = 5.0;
    let (epoch, seconds, offset) = match count {
        1e8..4e9 => (date(1970, 1, 1), count, Some(Offset::UTC)),
        1e11..4e12 => (date(1970, 1, 1), count / 1000.0, Some(Offset::UTC)),
        27_000.0..72_000.0 => {
            let seconds = (count * 86_400.0 / PRECISION_SECONDS).round() * PRECISION_SECONDS;
            (date(1899, 12, 30), seconds, None)
        }
        _ => return None,
    };
    let local = epoch.at(0, 0, 0, 0).checked_add(SignedDuration::from_secs(seconds as i64));
    Some(WrittenTime::known(local.ok()?, offset))
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use jiff::tz::TimeZone;

    use super::*;

    #[test]
    fn spellings_of_one_time() {
        let expected: Timestamp = "2026-09-28T14:05:00Z".parse().unwrap();
        for cell in [
            "2026-09-28T14:05:00.0000000Z",
            "2026-09-28 16:05:00+02:00",
            "2026-09-28T09:05-0500",
            "2026-09-28T16:05:00+02:00[Europe/Berlin]",
            "20260928T140500Z",
            "2026-09-28 14:05:00 UTC",
            "2026-09-28 14:05:00 +0000 UTC",
            "2026-09-28 16:05 GMT+2",
            "2026-9-28T14:05:00,25",
            "2026-09-28 14:05:00:123",
            "28/09/2026 14 h 05 m 00",
            "2026/9/28 14:05",
            "2026. 09. 28. 14:05",
            "2026-Sep-28 14:05",
            "9/28/2026, 2:05:00.512\u{202f}PM",
            "9/28/2026 7:35:00 PM +05:30",
            "28/09/26 2:05 p.m.",
            "28/09/2026 2:05 p. m.",
            "28/09/2026 14h05",
            "28.09.2026 14.05",
            "28. 9. 2026 14:05:00",
            "28. September 2026, 14:05 Uhr",
            "28 de septiembre de 2026 14:05",
            "28-Sep-26 14:05",
            "28SEP2026:14:05:00",
            "Mon, 28 Sep 2026 14:05:00 GMT",
            "September 28th, 2026 at 2:05 pm",
            "Mon Sep 28 14:05:00 UTC 2026",
            "2026年9月28日 14:05",
            "2026/9/28 下午2:05:00",
            "1790604300",
            "1790604300000",
            "46293.58681",
            "46293,58681",
        ] {
            let time = read(Cell::Text(cell)).unwrap_or_else(|| panic!("{cell}"));
            let placed = place(&[(1, time)], None, &TimeZone::UTC, false);
            assert_eq!(placed, Ok(vec![expected.as_second()]), "{cell}");
        }
    }

    #[test]
    fn twelve_on_a_clock_of_twelve_hours() {
        for (cell, hour) in [("2026-09-28 12:00 AM", 0), ("2026-09-28 12 PM", 12)] {
            assert_eq!(read(Cell::Text(cell)).unwrap().time().hour(), hour, "{cell}");
        }
    }

    #[test]
    fn other_text_is_no_time() {
        for cell in [
            "",
            "Total",
            "75.5",
            "14:05:00",
            "2026-02-30 10:00",
            "2026-09-28 25:00",
            "2026-09-28 14:05 CEST",
            "2026-09-28T14:05[Europe/Berlin]",
            "2026-09-28 14-05-00",
            "Sep 28 14:05",
            "Sep 28 2:05 PM",
        ] {
            assert_eq!(read(Cell::Text(cell)), None, "{cell}");
        }
    }
}
