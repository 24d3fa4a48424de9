//! Reads a profile's `recurrence` or `fixedDate`.

use autobus_engine::{FixedDate, Recurrence, Schedule, Zone};
use jiff::civil::Weekday;
use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, Timestamp};

use super::ErrorKind;
use super::cursor::Cursor;
use crate::json::Node;

/// The days as Azure spells and numbers them.
pub(super) const DAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

pub(super) fn read(profile: &Cursor<'_>) -> Option<Schedule> {
    profile.node()?;
    let (fixed, weekly) = (profile.get("fixedDate"), profile.get("recurrence"));
    match (fixed.node(), weekly.node()) {
        (None, None) => Some(Schedule::Default),
        (Some(_), None) => fixed_date(&fixed.object()).map(Schedule::FixedDate),
        (None, Some(_)) => recurrence(&weekly.object()).map(Schedule::Recurrence),
        (Some(one), Some(other)) => {
            // An unknown may well come to null.
            match (one.unknown(), other.unknown()) {
                (None, None) => {
                    weekly.invalid("a profile has a `fixedDate` or a `recurrence`, not both")
                }
                _ => drop((fixed.object(), weekly.object())),
            }
            None
        }
    }
}

fn recurrence(recurrence: &Cursor<'_>) -> Option<Recurrence> {
    let frequency = recurrence.get("frequency").choice(&["Week"]);
    let schedule = recurrence.get("schedule").object();
    let zone = zone(&schedule.get("timeZone"));
    let numbers =
        |key, most| set(&schedule.get(key), |number| number.integer(0, most)?.try_into().ok());
    let days = set(&schedule.get("days"), |day| match day.node().and_then(day_number) {
        Some(number) => Some(number),
        None => day.choice(&DAYS).and_then(|name| day_number(&name.into())),
    });
    let (hours, minutes) = (numbers("hours", 23), numbers("minutes", 59));
    let days = days?.into_iter().map(|day| Weekday::Sunday.wrapping_add(day as i64)).collect();
    frequency.and(Some(Recurrence { zone: zone?, days, hours: hours?, minutes: minutes? }))
}

/// The index in [`DAYS`] of a day, given by its name or, as in the API's own example, by that index.
pub(super) fn day_number(day: &Node) -> Option<usize> {
    let by_name = || {
        DAYS.iter()
            .position(|name| day.as_str().is_some_and(|day| name.eq_ignore_ascii_case(day.trim())))
    };
    day.as_integer()
        .and_then(|number| usize::try_from(number).ok())
        .filter(|&number| number < 7)
        .or_else(by_name)
}

/// The values of a list that may not be empty, each once.
fn set<T: PartialEq>(list: &Cursor<'_>, read: impl Fn(&Cursor<'_>) -> Option<T>) -> Option<Vec<T>> {
    let items: Vec<_> = list.items().iter().map(read).collect();
    if items.is_empty() {
        list.invalid(format!("`{}` is empty, so the profile never starts", list.name()));
        return None;
    }
    let mut values = Vec::new();
    for item in items {
        values.extend(Some(item?).filter(|value| !values.contains(value)));
    }
    Some(values)
}

fn fixed_date(date: &Cursor<'_>) -> Option<FixedDate> {
    let named = date.get("timeZone");
    let is_unnamed = named.node().is_some_and(|name| name.as_str() == Some(""));
    let zone = if is_unnamed { Some(Zone::utc()) } else { named.or(Zone::utc(), zone) };
    let [start, end] = ["start", "end"].map(|key| {
        let place = |node: &Node| instant(node.as_str()?, &zone.clone().unwrap_or_else(Zone::utc));
        date.get(key).read("a date and time such as \"2030-11-29T06:00:00\"", place)
    });
    let (zone, start, end) = (zone?, start?, end?);
    if end < start {
        date.get("end").invalid("`end` is before `start`, so the profile never runs");
        return None;
    }
    if end.duration_since(start) > SignedDuration::from_hours(366 * 24) {
        date.note_for_azure(
            date.get("end").error(
                ErrorKind::Invalid,
                "Azure takes a fixed date of 365 days at most".to_owned(),
            ),
        );
    }
    Some(FixedDate { zone, start, end })
}

/// `az` and Azure itself put `Z` or `+00:00` after a wall-clock time, so only another offset is believed.
fn instant(text: &str, zone: &Zone) -> Option<Timestamp> {
    let pieces = Pieces::parse(text.trim()).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    match pieces.to_numeric_offset().filter(|offset| offset.seconds() != 0) {
        Some(offset) => offset.to_timestamp(local).ok(),
        None => Some(zone.instant(local)),
    }
}

fn zone(name: &Cursor<'_>) -> Option<Zone> {
    let unknown = match Zone::named(name.text()?) {
        Ok(zone) => return Some(zone),
        Err(unknown) => unknown,
    };
    let message = format!(
        "no time zone is called `{:.80}`, so the schedule cannot be placed in time; the nearest name is `{}`",
        unknown.name, unknown.nearest
    );
    name.note(name.error(ErrorKind::TimeZone, message).suggesting(Some(unknown.nearest)));
    None
}
