//! Durations as Azure writes them: ISO 8601 (`PT5M`), or .NET's `d.hh:mm:ss` in logs.

use std::fmt::Write;

use jiff::SignedDuration;

/// .NET's longest duration, by which Service Bus means "never": `P10675199DT2H48M5.4775807S`.
pub const NEVER: SignedDuration = SignedDuration::new(922_337_203_685, 477_580_700);

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// Text that is not a duration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a duration; write it like PT5M (5 minutes), PT1H or P1D")]
pub struct Error(String);

/// Reads a duration in any letter case.
///
/// A month is 30 days and a year 365, as in .NET. Anything within a second of [`NEVER`] is that,
/// because the SDKs round its fraction.
pub fn parse(text: &str) -> Result<SignedDuration, Error> {
    let upper = text.trim().to_ascii_uppercase();
    let duration = match upper.strip_prefix('P') {
        Some(rest) => iso(rest),
        // Older versions of `az` print Python's form, `1 day, 0:05:00`.
        None => clock(&upper.replace(" DAYS, ", ".").replace(" DAY, ", ".")),
    };
    match duration {
        Some(duration) if duration.as_secs() < NEVER.as_secs() => Ok(duration),
        Some(duration) if duration.as_secs() == NEVER.as_secs() => Ok(NEVER),
        _ => Err(Error(text.to_owned())),
    }
}

/// Writes a duration as Azure does: `PT5M`, `P14D`, `PT0S`.
pub fn format(duration: SignedDuration) -> String {
    let seconds = duration.as_secs();
    let part =
        |count: i64, unit: char| if count == 0 { String::new() } else { format!("{count}{unit}") };
    let date = part(seconds / DAY, 'D');
    let mut time = part(seconds % DAY / HOUR, 'H') + &part(seconds % HOUR / MINUTE, 'M');
    if duration.subsec_nanos() != 0 {
        let fraction = format!("{:09}", duration.subsec_nanos());
        let _ = write!(time, "{}.{}S", seconds % MINUTE, fraction.trim_end_matches('0'));
    } else if seconds % MINUTE != 0 || seconds == 0 {
        let _ = write!(time, "{}S", seconds % MINUTE);
    }
    if time.is_empty() { format!("P{date}") } else { format!("P{date}T{time}") }
}

/// What follows the `P`. jiff's parser cannot serve: its spans end at 20,000 years, short of [`NEVER`].
fn iso(text: &str) -> Option<SignedDuration> {
    const DATE: &[(char, i64)] = &[('Y', 365 * DAY), ('M', 30 * DAY), ('W', 7 * DAY), ('D', DAY)];
    const TIME: &[(char, i64)] = &[('H', HOUR), ('M', MINUTE), ('S', 1)];
    if text.is_empty() || text.ends_with('T') {
        return None;
    }
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let mut total = SignedDuration::ZERO;
    for (mut rest, units) in [(date, DATE), (time, TIME)] {
        for &(letter, seconds) in units {
            if let Some((count, after)) = rest.split_once(letter) {
                total = total.checked_add(amount(count, seconds)?)?;
                rest = after;
            }
        }
        if !rest.is_empty() {
            return None;
        }
    }
    Some(total)
}

fn clock(text: &str) -> Option<SignedDuration> {
    let [head, minutes, seconds] = *text.split(':').collect::<Vec<_>>() else { return None };
    let (days, hours) = head.split_once('.').unwrap_or(("0", head));
    [(days, DAY), (hours, HOUR), (minutes, MINUTE), (seconds, 1)]
        .into_iter()
        .try_fold(SignedDuration::ZERO, |sum, (count, unit)| sum.checked_add(amount(count, unit)?))
}

/// A decimal count of a unit that is `seconds` long.
fn amount(count: &str, seconds: i64) -> Option<SignedDuration> {
    let (whole, fraction) = count.split_once('.').unwrap_or((count, ""));
    if !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let nanos: i64 = format!("{fraction:0<9.9}").parse().ok()?;
    SignedDuration::from_secs(whole.parse::<i64>().ok()?.checked_mul(seconds)?)
        .checked_add(SignedDuration::from_nanos(nanos * seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_comes_back_as_azures() {
        for (text, canonical) in [
            ("PT5M", "PT5M"),
            ("pt05m00s", "PT5M"),
            ("00:10:00", "PT10M"),
            ("1.02:00:00.5", "P1DT2H0.5S"),
            ("1 day, 0:05:00", "P1DT5M"),
            ("PT1.5H", "PT1H30M"),
            ("P2W", "P14D"),
            ("P1M", "P30D"),
            ("PT0S", "PT0S"),
            ("P10675199DT2H48M5.4775807S", "P10675199DT2H48M5.4775807S"),
            ("P10675199DT02H48M05.477539S", "P10675199DT2H48M5.4775807S"),
            ("10675199.02:48:05.4775807", "P10675199DT2H48M5.4775807S"),
        ] {
            assert_eq!(parse(text).map(format).as_deref(), Ok(canonical), "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "P", "PT", "5", "5m", "PT5", "PT-5M", "PT5S1M", "10:00", "P99999999999D"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
