//! Times as people and their spreadsheets write them.

use std::collections::BTreeSet;

use autobus_engine::Zone;
use jiff::civil::{Date, Time, date};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::{DateOrder, RowProblem};

/// A time as far as its own cell settles it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stamp {
    /// Seconds since the Unix epoch.
    Instant(i64),
    Written {
        day: Day,
        time: Time,
        offset: Option<Offset>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Day {
    Known(Date),
    /// Three numbers in an order that only the whole file can show. If `year` was written with two
    /// digits, it may be the day.
    Either {
        first: i8,
        second: i8,
        year: i16,
        is_short: bool,
        mark: char,
    },
}

/// The starts of each month's name in English, German, French, Spanish, Italian, Portuguese and Dutch.
const MONTHS: [&[&str]; 12] = [
    &["jan", "jän", "ene", "gen"],
    &["feb", "fév", "fev"],
    &["mar", "mär", "mrz", "mrt", "maa"],
    &["apr", "avr", "abr"],
    &["may", "mai", "mag", "mei"],
    &["jun", "juin", "giu"],
    &["jul", "juil", "lug"],
    &["aug", "aoû", "ago"],
    &["sep", "set"],
    &["oct", "okt", "ott", "out"],
    &["nov"],
    &["dec", "dez", "déc", "dic"],
];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const FILLERS: [&str; 13] =
    ["t", "at", "de", "m", "h", "uhr", "st", "nd", "rd", "th", "年", "月", "日"];

pub(super) fn parse(cell: &str) -> Option<Stamp> {
    if cell.ends_with('Z')
        && let Ok(time) = cell.parse::<Timestamp>()
    {
        return Some(Stamp::Instant(time.as_second()));
    }
    match cell.parse::<f64>() {
        Ok(number) => counted(number),
        Err(_) => Parts::split(cell)?.stamp(),
    }
}

/// A Unix time in seconds or milliseconds, or a spreadsheet's count of days, in the years 1973 to 2096.
fn counted(number: f64) -> Option<Stamp> {
    match number {
        1e8..4e9 => Some(Stamp::Instant(number as i64)),
        1e11..4e12 => Some(Stamp::Instant(number as i64 / 1000)),
        27_000.0..72_000.0 => {
            // Saved with few decimals, a whole minute may come out just short of itself.
            let since = SignedDuration::from_secs((number * 86_400.0 / 5.0).round() as i64 * 5);
            let local = date(1899, 12, 30).at(0, 0, 0, 0).checked_add(since).ok()?;
            Some(Stamp::Written { day: Day::Known(local.date()), time: local.time(), offset: None })
        }
        _ => None,
    }
}

/// The numbers and words of a written time.
#[derive(Default)]
struct Parts<'a> {
    /// Each run of digits, with the character before it.
    numbers: Vec<(char, &'a str)>,
    month: Option<i8>,
    afternoon: Option<bool>,
    is_utc: bool,
}

impl<'a> Parts<'a> {
    fn split(cell: &'a str) -> Option<Self> {
        let mut parts = Self { numbers: Vec::with_capacity(9), ..Self::default() };
        let (mut rest, mut before) = (cell, ' ');
        while let Some(first) = rest.chars().next() {
            let length = match first {
                '0'..='9' => rest.find(|c: char| !c.is_ascii_digit()),
                _ if first.is_alphabetic() => rest.find(|c: char| !c.is_alphabetic()),
                _ => Some(first.len_utf8()),
            };
            let (run, after) = rest.split_at(length.unwrap_or(rest.len()));
            if first.is_ascii_digit() {
                parts.numbers.push((before, run));
            } else if first.is_alphabetic() {
                parts.word(&run.to_lowercase())?;
            }
            (rest, before) = (after, first);
        }
        Some(parts)
    }

    /// Takes in a word. One that is not understood, such as a zone's abbreviation, may change the meaning.
    fn word(&mut self, word: &str) -> Option<()> {
        match word {
            "am" | "a" | "午前" | "上午" => self.afternoon = Some(false),
            "pm" | "p" | "午後" | "下午" => self.afternoon = Some(true),
            "z" | "utc" | "gmt" => self.is_utc = true,
            _ if FILLERS.contains(&word) || WEEKDAYS.iter().any(|day| word.starts_with(day)) => {}
            _ => {
                self.month = Some(
                    MONTHS
                        .iter()
                        .position(|starts| starts.iter().any(|start| word.starts_with(start)))?
                        as i8
                        + 1,
                )
            }
        }
        Some(())
    }

    fn stamp(&self) -> Option<Stamp> {
        let (day, rest) = self.day()?;
        let signed = rest.iter().skip(1).position(|(before, _)| matches!(before, '+' | '-'));
        let (clock, offset) = rest.split_at(signed.map_or(rest.len(), |at| at + 1));
        let field = |index: usize| {
            clock.get(index).map_or(Some(0), |(_, digits)| digits.parse::<i8>().ok())
        };
        let hour = match (field(0)?, self.afternoon) {
            (hour @ 0..=12, Some(afternoon)) => hour % 12 + 12 * i8::from(afternoon),
            (hour, _) => hour,
        };
        let time = Time::new(hour, field(1)?, field(2)?, 0).ok().filter(|_| clock.len() <= 4)?;
        let offset = match *offset {
            [] => self.is_utc.then_some(Offset::UTC),
            [(sign, digits)] if digits.len() == 4 => {
                Some(signed_offset(sign, &digits[..2], &digits[2..])?)
            }
            [(sign, hours)] => Some(signed_offset(sign, hours, "0")?),
            [(sign, hours), (_, minutes)] => Some(signed_offset(sign, hours, minutes)?),
            _ => return None,
        };
        Some(Stamp::Written { day, time, offset })
    }

    fn day(&self) -> Option<(Day, &[(char, &'a str)])> {
        let year = |digits: &str| match (digits.len(), digits.parse::<i16>().ok()?) {
            (4, year) => Some(year),
            (2, year) => Some(year + if year < 70 { 2000 } else { 1900 }),
            _ => None,
        };
        let known = |y: &str, month: i8, day: &str| {
            Date::new(year(y)?, month, day.parse().ok()?).ok().map(Day::Known)
        };
        Some(match (self.month, &self.numbers[..]) {
            (Some(month), [(_, y), (_, day), rest @ ..]) if y.len() == 4 => {
                (known(y, month, day)?, rest)
            }
            (Some(month), [(_, day), (_, y), rest @ ..])
                if rest.first().is_none_or(|(before, _)| *before != ':' || y.len() == 4) =>
            {
                (known(y, month, day)?, rest)
            }
            // As `date` prints it, with the year last.
            (Some(month), [(_, day), rest @ .., (_, y)]) if y.len() == 4 => {
                (known(y, month, day)?, rest)
            }
            (None, [(_, y), (_, month), (_, day), rest @ ..]) if y.len() == 4 => {
                (known(y, month.parse().ok()?, day)?, rest)
            }
            (None, [(_, first), (mark @ ('.' | '/' | '-' | ' '), second), (_, y), rest @ ..]) => {
                let (first, second) = (first.parse().ok()?, second.parse().ok()?);
                (
                    Day::Either {
                        first,
                        second,
                        year: year(y)?,
                        is_short: y.len() == 2,
                        mark: *mark,
                    },
                    rest,
                )
            }
            _ => return None,
        })
    }
}

fn signed_offset(sign: char, hours: &str, minutes: &str) -> Option<Offset> {
    let seconds =
        i32::from(hours.parse::<u8>().ok()?) * 3600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
    Offset::from_seconds(if sign == '-' { -seconds } else { seconds }).ok()
}

/// The zone of times that name none. A header that says just UTC settles it. One with an offset, as
/// `Time (UTC+01:00)`, yields to a `named` zone, which also knows when the clocks change.
pub(super) fn zone(header: &str, named: Option<&Zone>) -> Option<TimeZone> {
    let named = named.map(|zone| zone.rules().clone());
    let header = header.to_lowercase().replace(' ', "").replace('\u{2212}', "-");
    let Some((_, after)) = header.split_once("utc").or(header.split_once("gmt")) else {
        return named;
    };
    if !after.starts_with(['+', '-']) {
        return Some(TimeZone::UTC);
    }
    let end = after.find(|c: char| !c.is_ascii_digit() && !"+-:".contains(c));
    let stated = match parse(&format!("2000-01-01 00:00{}", &after[..end.unwrap_or(after.len())])) {
        Some(Stamp::Written { offset, .. }) => offset.map(TimeZone::fixed),
        _ => None,
    };
    named.or(stated)
}

/// A stamp that cannot be placed: its index, and the problem that its text has.
pub(super) type Unplaced = (usize, fn(String) -> RowProblem);

/// Places all the stamps of a file, in seconds since the Unix epoch. `repeats` is whether one time may
/// rightly have several rows.
pub(super) fn place(
    stamps: &[Stamp],
    order: Option<DateOrder>,
    zone: &TimeZone,
    repeats: bool,
) -> Result<Vec<i64>, Unplaced> {
    let order = order.map_or_else(|| date_order(stamps), Ok)?;
    let mut seconds: Vec<i64> = Vec::with_capacity(stamps.len());
    for (index, stamp) in stamps.iter().enumerate() {
        let (day, time, offset) = match *stamp {
            Stamp::Written { day, time, offset } => (day, time, offset),
            Stamp::Instant(second) => {
                seconds.push(second);
                continue;
            }
        };
        let impossible = |_| -> Unplaced { (index, RowProblem::Time) };
        let date = match (day, order) {
            (Day::Known(date), _) => Ok(date),
            (Day::Either { first, second, year, .. }, DateOrder::DayFirst) => {
                Date::new(year, second, first)
            }
            (Day::Either { first, second, year, .. }, DateOrder::MonthFirst) => {
                Date::new(year, first, second)
            }
            (Day::Either { is_short: false, .. }, DateOrder::YearFirst) => {
                return Err((index, RowProblem::Time));
            }
            (Day::Either { first, second, year, .. }, DateOrder::YearFirst) => {
                Date::new(2000 + i16::from(first), second, (year % 100) as i8)
            }
        };
        let local = date.map_err(impossible)?.to_datetime(time);
        let at = |offset: Offset| {
            offset.to_timestamp(local).map(Timestamp::as_second).map_err(impossible)
        };
        let offsets = offset.map_or_else(
            || zone.to_ambiguous_timestamp(local).offset(),
            |offset| AmbiguousOffset::Unambiguous { offset },
        );
        seconds.push(match offsets {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Gap { before: offset, .. } => at(offset)?,
            // In the hour that comes twice, a row belongs beside the one before it, in the file's direction.
            AmbiguousOffset::Fold { before, after } => {
                let (early, late) = (at(before)?, at(after)?);
                let Some(&previous) = seconds.last() else {
                    seconds.push(early);
                    continue;
                };
                let beside =
                    [early, late].into_iter().filter(|&second| repeats || second != previous);
                let before_that =
                    seconds.iter().rev().take(1000).find(|&&second| second != previous);
                let is_backwards = before_that.is_some_and(|&second| second > previous);
                let nearest = beside.min_by_key(|&second| {
                    (second.abs_diff(previous), (second < previous) != is_backwards)
                });
                nearest
                    .filter(|second| second.abs_diff(previous) <= 3600)
                    .ok_or((index, RowProblem::RepeatedHour as _))?
            }
        });
    }
    Ok(seconds)
}

/// The order that a day past the twelfth gives away. Dots are used only where the day comes first.
fn date_order(stamps: &[Stamp]) -> Result<DateOrder, Unplaced> {
    // Of three short numbers, the year is not the one that changes most.
    let (mut seen, mut dashed) = ([(); 3].map(|()| BTreeSet::new()), None);
    for (index, stamp) in stamps.iter().enumerate() {
        if let Stamp::Written { day, .. } = *stamp
            && let Day::Either { first, second, year, is_short: true, mark } = day
        {
            for (seen, number) in seen.iter_mut().zip([first.into(), second.into(), year]) {
                seen.insert(number);
            }
            dashed = dashed.or((mark == '-').then_some(index));
        }
    }
    match (seen.map(|numbers| numbers.len()), dashed) {
        ([first, second, last], _) if last > first && last >= second => {
            return Ok(DateOrder::YearFirst);
        }
        ([1, 1, 1], Some(index)) => return Err((index, RowProblem::DateOrder)),
        _ => {}
    }

    let mut doubtful = None;
    for (index, stamp) in stamps.iter().enumerate() {
        match *stamp {
            Stamp::Written { day: Day::Either { first: 13.., .. }, .. } => {
                return Ok(DateOrder::DayFirst);
            }
            Stamp::Written { day: Day::Either { second: 13.., .. }, .. } => {
                return Ok(DateOrder::MonthFirst);
            }
            Stamp::Written { day: Day::Either { first, second, mark, .. }, .. }
                if first != second && mark != '.' =>
            {
                doubtful = doubtful.or(Some(index));
            }
            _ => {}
        }
    }
    doubtful.map_or(Ok(DateOrder::DayFirst), |index| Err((index, RowProblem::DateOrder)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_time() {
        let expected: Timestamp = "2026-09-28T14:05:00Z".parse().unwrap();
        for cell in [
            "2026-09-28T14:05:00.0000000Z",
            "2026-09-28 16:05:00+02:00",
            "2026-09-28T09:05-0500",
            "2026/9/28 14:05",
            "9/28/2026, 2:05:00.512\u{202f}PM",
            "28/09/26 2:05 p.m.",
            "28.09.2026 14.05",
            "28-Sep-26 14:05",
            "Mon, 28 Sep 2026 14:05:00 GMT",
            "September 28th, 2026 at 2:05 pm",
            "Mon Sep 28 14:05:00 UTC 2026",
            "2026年9月28日 14:05",
            "1790604300",
            "1790604300000",
            "46293.58681",
        ] {
            let stamp = parse(cell).unwrap_or_else(|| panic!("{cell}"));
            assert_eq!(
                place(&[stamp], None, &TimeZone::UTC, false).unwrap(),
                [expected.as_second()],
                "{cell}"
            );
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
        ] {
            assert_eq!(parse(cell), None, "{cell}");
        }
    }
}
