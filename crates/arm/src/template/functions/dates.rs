//! Functions on dates, all in UTC.

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, Timestamp};

use super::scope::unanswered;
use super::{Call, Function, Needs};
use crate::template::evaluate::Outcome;

const COMPACT: &str = "yyyyMMddTHHmmssZ";
const ISO: &str = "yyyy-MM-ddTHH:mm:ssZ";

pub(super) const ALL: &[Function] = &[
    Function("utcNow", 0..=1, Needs::Shape, |call| match call.frame.place.now {
        Some(now) => Ok(format(now, call.optional(0, Call::text)?.unwrap_or(COMPACT)).into()),
        None => unanswered(call),
    }),
    Function("dateTimeAdd", 2..=3, Needs::Shape, |call| {
        let span: Span =
            call.text(1)?.parse().map_err(|_| call.wrong("needs an ISO 8601 duration"))?;
        let sum = instant(call)?
            .to_zoned_datetime(TimeZone::UTC)
            .checked_add(span)
            .map_err(|_| call.wrong("leaves the calendar"))?;
        let base = call.text(0)?;
        let like_base = if base.contains(' ') {
            "u"
        } else if base.contains('-') {
            ISO
        } else {
            COMPACT
        };
        Ok(format(sum.timestamp(), call.optional(2, Call::text)?.unwrap_or(like_base)).into())
    }),
    Function("dateTimeToEpoch", 1..=1, Needs::Shape, |call| Ok(instant(call)?.as_second().into())),
    Function("dateTimeFromEpoch", 1..=1, Needs::Shape, |call| {
        let time = Timestamp::from_second(call.integer(0)?)
            .map_err(|_| call.wrong("leaves the calendar"))?;
        Ok(format(time, ISO).into())
    }),
];

fn instant(call: &Call<'_>) -> Outcome<Timestamp> {
    let text = call.text(0)?;
    let time = text.parse().or_else(|_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?));
    time.map_err(|_| call.wrong("needs an ISO 8601 date and time"))
}

/// Writes a time by a .NET format string, in the invariant culture.
fn format(time: Timestamp, pattern: &str) -> String {
    let mut rest = match pattern {
        "u" => "yyyy-MM-dd HH:mm:ssZ",
        "s" => "yyyy-MM-ddTHH:mm:ss",
        "o" | "O" => "yyyy-MM-ddTHH:mm:ss.fffffffZ",
        "d" => "MM/dd/yyyy",
        "r" | "R" => "ddd, dd MMM yyyy HH:mm:ss 'GMT'",
        custom => custom,
    };
    let mut text = String::new();
    while let Some(letter) = rest.chars().next() {
        if let Some((quoted, after)) =
            rest.strip_prefix('\'').and_then(|rest| rest.split_once('\''))
        {
            text.push_str(quoted);
            rest = after;
            continue;
        }
        let (run, after) = rest.split_at(rest.find(|other| other != letter).unwrap_or(rest.len()));
        match (letter, conversion(run)) {
            ('f', _) => text
                .extend(format!("{:09}", time.subsec_nanosecond().abs()).chars().take(run.len())),
            (_, Some(conversion)) => text.push_str(&time.strftime(conversion).to_string()),
            (_, None) => text.push_str(run),
        }
        rest = after;
    }
    text
}

fn conversion(run: &str) -> Option<&'static str> {
    const CONVERSIONS: [(&str, &str); 19] = [
        ("yyyy", "%Y"),
        ("yy", "%y"),
        ("MMMM", "%B"),
        ("MMM", "%b"),
        ("MM", "%m"),
        ("M", "%-m"),
        ("dddd", "%A"),
        ("ddd", "%a"),
        ("dd", "%d"),
        ("d", "%-d"),
        ("HH", "%H"),
        ("H", "%-H"),
        ("hh", "%I"),
        ("h", "%-I"),
        ("mm", "%M"),
        ("ss", "%S"),
        ("tt", "%p"),
        ("zzz", "%:z"),
        ("K", "Z"),
    ];
    CONVERSIONS.iter().find(|(token, _)| *token == run).map(|(_, conversion)| *conversion)
}
