//! Functions on dates, all in UTC.

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, Timestamp};

use super::scope::unknown_until_deployed;
use super::{Call, Function, Needs};
use crate::template::evaluate::Outcome;

const COMPACT: &str = "yyyyMMddTHHmmssZ";
const ISO: &str = "yyyy-MM-ddTHH:mm:ssZ";

pub(super) const ALL: &[Function] = &[
    Function("utcNow", 0..=1, Needs::Shape, |call| match call.frame.destination.now {
        Some(now) => written(call, now, call.optional(0, Call::text)?.unwrap_or(COMPACT)),
        None => unknown_until_deployed(call),
    }),
    Function("dateTimeAdd", 2..=3, Needs::Shape, |call| {
        let span: Span =
            call.text(1)?.parse().map_err(|_| call.wrong("needs an ISO 8601 duration"))?;
        let Some(time) = instant(call)? else { return unknown_until_deployed(call) };
        let sum = time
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
        written(call, sum.timestamp(), call.optional(2, Call::text)?.unwrap_or(like_base))
    }),
    Function("dateTimeToEpoch", 1..=1, Needs::Shape, |call| match instant(call)? {
        Some(time) => Ok(time.as_second().into()),
        None => unknown_until_deployed(call),
    }),
    Function("dateTimeFromEpoch", 1..=1, Needs::Shape, |call| {
        let time = Timestamp::from_second(call.integer(0)?)
            .map_err(|_| call.wrong("leaves the calendar"))?;
        written(call, time, ISO)
    }),
];

/// The first argument, if it is in ISO 8601. .NET reads many more forms, but none without a digit.
fn instant(call: &Call<'_>) -> Outcome<Option<Timestamp>> {
    let text = call.text(0)?;
    if !text.contains(|letter: char| letter.is_ascii_digit()) {
        return Err(call.wrong("needs a date and time"));
    }
    Ok(text.parse().or_else(|_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?)).ok())
}

fn written(call: &Call<'_>, time: Timestamp, pattern: &str) -> Outcome {
    format(time, pattern).map_or_else(|| unknown_until_deployed(call), |text| Ok(text.into()))
}

/// Writes a time by a .NET format string, in the invariant culture, if all its specifiers are known.
fn format(time: Timestamp, pattern: &str) -> Option<String> {
    let mut rest = match pattern {
        "u" => "yyyy-MM-dd HH:mm:ssZ",
        "s" => "yyyy-MM-ddTHH:mm:ss",
        "o" | "O" => "yyyy-MM-ddTHH:mm:ss.fffffffZ",
        "d" => "MM/dd/yyyy",
        "g" => "MM/dd/yyyy HH:mm",
        "G" => "MM/dd/yyyy HH:mm:ss",
        "t" => "HH:mm",
        "T" => "HH:mm:ss",
        "r" | "R" => "ddd, dd MMM yyyy HH:mm:ss 'GMT'",
        standard if standard.len() <= 1 => return None,
        custom => custom,
    };
    let mut text = String::new();
    while let Some(letter) = rest.chars().next() {
        let (literal, after) = match letter {
            '\'' | '"' => rest[1..].split_once(letter).filter(|(it, _)| !it.contains('\\'))?,
            '\\' => rest[1..].split_at(rest[1..].chars().next()?.len_utf8()),
            '%' => ("", &rest[1..]),
            _ => {
                let (run, after) =
                    rest.split_at(rest.len() - rest.trim_start_matches(letter).len());
                (&*format_specifier(time, letter, run)?, after)
            }
        };
        text.push_str(literal);
        rest = after;
    }
    Some(text)
}

/// What a run of one letter stands for.
fn format_specifier(time: Timestamp, letter: char, run: &str) -> Option<String> {
    match letter {
        'f' => format!("{:09}", time.subsec_nanosecond().abs()).get(..run.len()).map(str::to_owned),
        'd' | 'F' | 'g' | 'h' | 'H' | 'K' | 'm' | 'M' | 's' | 't' | 'y' | 'z' => {
            Some(time.strftime(conversion(run)?).to_string())
        }
        _ => Some(run.to_owned()),
    }
}

fn conversion(run: &str) -> Option<&'static str> {
    const CONVERSIONS: [(&str, &str); 21] = [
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
        ("m", "%-M"),
        ("ss", "%S"),
        ("s", "%-S"),
        ("tt", "%p"),
        ("zzz", "%:z"),
        ("K", "Z"),
    ];
    CONVERSIONS.iter().find(|(token, _)| *token == run).map(|(_, conversion)| *conversion)
}
