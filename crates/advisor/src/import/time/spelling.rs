//! Reads a time from text: ISO 8601, or else a date, a time of day and an offset in a usual format.

use std::borrow::Cow;

use jiff::civil::Time;
use jiff::fmt::strtime::{self, Meridiem};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::words::{self, Translated, split_where};
use super::{DateNumbers, WrittenDate, WrittenTime};

const CLOCK_FORMATS: [&str; 8] =
    ["%H:%M:%S%.f", "%H:%M", "%H:%M:%S:%f", "%H.%M.%S%.f", "%H.%M", "%H %M %S", "%H %M", "%H"];
const OFFSET_FORMATS: [&str; 2] = ["%:::z", "%z"];
/// No time is written this long.
const MAX_LENGTH: usize = 100;

pub(super) fn parse(text: &str) -> Option<WrittenTime> {
    if text.len() > MAX_LENGTH {
        return None;
    }
    parse_iso(text).or_else(|| parse_local_style(&words::translate(text)?))
}

fn parse_iso(text: &str) -> Option<WrittenTime> {
    // Failing is slow, so it is tried only on what starts with a year.
    if !text.get(..4)?.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let pieces = Pieces::parse(text).ok()?;
    let offset = pieces.to_numeric_offset();
    if offset.is_none() && pieces.time_zone_annotation().is_some() {
        return None;
    }
    Some(WrittenTime::known(pieces.date().to_datetime(pieces.time().unwrap_or_default()), offset))
}

fn parse_local_style(translated: &Translated) -> Option<WrittenTime> {
    let (first, rest) = field(&translated.text);
    let separator = rest.bytes().next()?;
    let (second, rest) = field(rest);
    let (third, rest) = field(rest);
    if rest.starts_with(':') && third.len() <= 2 {
        // The third field is the hour, so the year is last, as the `date` command prints it.
        let (before_year, year) = translated.text.trim_end().rsplit_once(' ')?;
        let (_, after_day) = field(field(before_year).1);
        let (time, offset) = clock(after_day, translated)?;
        let date = date([first, second, year], separator).filter(|_| year.len() == 4)?;
        return Some(WrittenTime::new(date, time, offset));
    }
    let (time, offset) = clock(rest, translated)?;
    Some(WrittenTime::new(date([first, second, third], separator)?, time, offset))
}

/// The next number or word, and what follows it.
fn field(text: &str) -> (&str, &str) {
    let (_, from_field) = split_where(text, |c| c.is_ascii_alphanumeric());
    split_where(from_field, |c| !c.is_ascii_alphanumeric())
}

fn date(fields: [&str; 3], separator: u8) -> Option<WrittenDate> {
    let is_month = |field: &str| field.starts_with(char::is_alphabetic);
    let format = match fields {
        [year, month, _] if year.len() == 4 && is_month(month) => "%Y %b %d",
        [year, _, _] if year.len() == 4 => "%Y %m %d",
        [_, month, year] if is_month(month) && year.len() == 4 => "%d %b %Y",
        [_, month, _] if is_month(month) => "%d %b %y",
        [month, _, year] if is_month(month) && year.len() == 4 => "%b %d %Y",
        [month, _, _] if is_month(month) => "%b %d %y",
        [first, second, last] if b"./- ".contains(&separator) && matches!(last.len(), 2 | 4) => {
            let (first, second) = (first.parse().ok()?, second.parse().ok()?);
            let numbers = DateNumbers { first, second, last: last.parse().ok()?, separator };
            return Some(WrittenDate::Numbers(numbers));
        }
        _ => return None,
    };
    strtime::parse(format, fields.join(" ")).ok()?.to_date().ok().map(WrittenDate::Known)
}

/// Reads a time of day that stands alone.
pub(super) fn parse_clock(text: &str) -> Option<(Time, Option<Offset>)> {
    let translated = words::translate(text)?;
    clock(&translated.text, &translated)
}

/// The time of day and the offset in `text`, which is the part of `whole` after the date.
fn clock(text: &str, whole: &Translated) -> Option<(Time, Option<Offset>)> {
    let (_, from_hour) = split_where(text, |c| c.is_ascii_alphanumeric());
    let (clock, offset) = split_where(from_hour, |c| c == '+' || c == '-');
    let offset = match offset {
        "" => whole.says_utc.then_some(Offset::UTC),
        offset => Some(parse_offset(offset)?),
    };
    let clock = clock.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
    let clock: Cow<'_, str> =
        if clock.contains(',') { clock.replace(',', ".").into() } else { clock.into() };
    if clock.is_empty() {
        return Some((Time::MIN, offset));
    }
    let parsed = CLOCK_FORMATS.iter().find_map(|format| strtime::parse(format, &*clock).ok())?;
    let hour = match (parsed.hour()?, whole.meridiem) {
        (12, Some(Meridiem::AM)) => 0,
        (hour @ 0..12, Some(Meridiem::PM)) => hour + 12,
        (hour, _) => hour,
    };
    let time = Time::new(hour, parsed.minute().unwrap_or(0), parsed.second().unwrap_or(0), 0);
    Some((time.ok()?, offset))
}

/// Reads `+05:30`, `-0500` or `+2`.
pub(super) fn parse_offset(text: &str) -> Option<Offset> {
    let mut text = text.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()).to_owned();
    let has_short_hour = text.split(':').next()?.len() == 2;
    if has_short_hour && text.is_ascii() {
        text.insert(1, '0');
    }
    OFFSET_FORMATS.iter().find_map(|format| strtime::parse(format, &text).ok()?.offset())
}
