//! Settles what single cells leave open, the order of dates and the zone, for a whole file.

use std::collections::BTreeSet;

use autobus_engine::Zone;
use jiff::civil::Date;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::words::split_where;
use super::{DateNumbers, WrittenDate, WrittenTime, spelling};
use crate::import::{DateOrder, Error, RowProblem};

/// The zone of the times that name none, under this header. One that says just UTC settles it. One
/// with an offset, as `Time (UTC+01:00)`, yields to a `given` zone, which also knows when the clocks change.
pub(in crate::import) fn zone_of_column(header: &str, given: Option<&Zone>) -> Option<TimeZone> {
    let given = given.map(|zone| zone.rules().clone());
    let header = header.to_lowercase().replace(' ', "").replace('\u{2212}', "-");
    let Some((_, after)) = header.split_once("utc").or(header.split_once("gmt")) else {
        return given;
    };
    if !after.starts_with(['+', '-']) {
        return Some(TimeZone::UTC);
    }
    let (offset, _) = split_where(after, |c| !c.is_ascii_digit() && !"+-:".contains(c));
    given.or_else(|| spelling::parse_offset(offset).map(TimeZone::fixed))
}

/// Each row's time in seconds since the Unix epoch, from its line and its time as written.
/// `may_repeat` is whether one time may rightly have several rows.
pub(in crate::import) fn place(
    rows: &[(u32, WrittenTime)],
    order: Option<DateOrder>,
    zone: &TimeZone,
    may_repeat: bool,
) -> Result<Vec<i64>, Error> {
    let order = order.map_or_else(|| date_order(rows), Ok)?;
    let mut seconds = Vec::with_capacity(rows.len());
    for &(line, written) in rows {
        let impossible = || Error::row(line, RowProblem::Time(written.to_string()));
        let date = match written.date {
            WrittenDate::Known(date) => date,
            WrittenDate::Numbers(numbers) => numbers.date(order).ok_or_else(impossible)?,
        };
        let local = date.to_datetime(written.time());
        let at = |offset: Offset| match offset.to_timestamp(local) {
            Ok(time) => Ok(time.as_second()),
            Err(_) => Err(impossible()),
        };
        let offsets = match written.offset() {
            Some(offset) => AmbiguousOffset::Unambiguous { offset },
            None => zone.to_ambiguous_timestamp(local).offset(),
        };
        seconds.push(match offsets {
            AmbiguousOffset::Unambiguous { offset } => at(offset)?,
            AmbiguousOffset::Gap { before, .. } => at(before)?,
            AmbiguousOffset::Fold { before, after } => {
                in_repeated_hour([at(before)?, at(after)?], &seconds, may_repeat).ok_or_else(
                    || Error::row(line, RowProblem::RepeatedHour(written.to_string())),
                )?
            }
        });
    }
    Ok(seconds)
}

/// Chooses between the two meanings of a time in the hour that comes twice. It belongs beside the
/// last of the rows `above` it, in the direction in which the file runs.
fn in_repeated_hour(meanings: [i64; 2], above: &[i64], may_repeat: bool) -> Option<i64> {
    /// How many rows of one time are passed to find the file's direction.
    const MAX_LOOK_BACK: usize = 1000;
    const HOUR: u64 = 3600;
    let Some(&previous) = above.last() else { return Some(meanings[0]) };
    let before_that = above.iter().rev().take(MAX_LOOK_BACK).find(|&&second| second != previous);
    let is_newest_first = before_that.is_some_and(|&second| second > previous);
    let runs_against_file = |second: i64| (second < previous) != is_newest_first;
    meanings
        .into_iter()
        .filter(|&second| may_repeat || second != previous)
        .filter(|second| second.abs_diff(previous) <= HOUR)
        .min_by_key(|&second| (second.abs_diff(previous), runs_against_file(second)))
}

impl DateNumbers {
    fn has_short_year(self) -> bool {
        self.last < 100
    }

    fn date(self, order: DateOrder) -> Option<Date> {
        let (year, month, day) = match order {
            DateOrder::DayFirst => (self.last, self.second, self.first),
            DateOrder::MonthFirst => (self.last, self.first, self.second),
            DateOrder::YearFirst => (self.first.into(), self.second, self.last.try_into().ok()?),
        };
        let century = match year {
            0..70 => 2000,
            70..100 => 1900,
            _ => 0,
        };
        Date::new(century + year, month, day).ok()
    }
}

/// The order that the dates give away, or an error on the first row that could be read in two ways.
fn date_order(rows: &[(u32, WrittenTime)]) -> Result<DateOrder, Error> {
    let dates = || {
        rows.iter().filter_map(|row| match row.1.date {
            WrittenDate::Numbers(numbers) => Some((row, numbers)),
            WrittenDate::Known(_) => None,
        })
    };
    let unclear = |(&(line, written), _): (&(u32, WrittenTime), DateNumbers)| {
        Err(Error::row(line, RowProblem::DateOrder(written.to_string())))
    };

    // Of three short numbers, the year is not the one that changes most.
    let short_dates = || dates().filter(|(_, date)| date.has_short_year());
    let variety = |number: fn(DateNumbers) -> i16| {
        let mut seen = BTreeSet::new();
        seen.extend(short_dates().map(|(_, date)| number(date)));
        seen.len()
    };
    let firsts = variety(|date| date.first.into());
    let (seconds, lasts) = (variety(|date| date.second.into()), variety(|date| date.last));
    if lasts > firsts && lasts >= seconds {
        return Ok(DateOrder::YearFirst);
    }
    let is_one_day = [firsts, seconds, lasts] == [1; 3];
    if is_one_day && let Some(dashed) = short_dates().find(|(_, date)| date.separator == b'-') {
        return unclear(dashed);
    }

    for (_, date) in dates() {
        if date.first > 12 {
            return Ok(DateOrder::DayFirst);
        }
        if date.second > 12 {
            return Ok(DateOrder::MonthFirst);
        }
    }
    // Dots are used only where the day comes first.
    let doubtful = dates().find(|(_, date)| date.first != date.second && date.separator != b'.');
    doubtful.map_or(Ok(DateOrder::DayFirst), unclear)
}
