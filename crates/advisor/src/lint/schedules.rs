//! Checks on when profiles run.

use autobus_arm::autoscale::ErrorKind;
use autobus_arm::words::list;
use autobus_engine::{FixedDate, Recurrence, Schedule};
use jiff::Timestamp;

use super::context::{Context, ProfileAt};
use super::{Check, Severity};

const LIST_ZONES: &str = "`az monitor autoscale profile list-timezones` lists the names.";

pub(super) const CHECKS: &[Check] = &[
    Check {
        code: "unknown-time-zone",
        severity: Severity::Error,
        title: "No time zone has this name",
        about: "`timeZone` is neither a Windows id nor an IANA name, so the schedule cannot be placed in time. It \
                is never taken as UTC.",
        run: unknown_zone,
    },
    Check {
        code: "iana-time-zone",
        severity: Severity::Warning,
        title: "Azure takes only Windows names for time zones",
        about: "`timeZone` is an IANA name such as `Europe/Berlin`. autobus runs it, but Azure documents only \
                Windows ids such as `W. Europe Standard Time`.",
        run: iana_zone,
    },
    Check {
        code: "default-profile-unreachable",
        severity: Severity::Warning,
        title: "The default profile never runs",
        about: "A recurrence has no end: it runs until another one starts. So a single recurring profile is active \
                all week, and the profile with no schedule never is. With several recurrences the week is at \
                least shared, and this is a note; the copies that `az` makes of the default are not reported.",
        run: default_unreachable,
    },
    Check {
        code: "uncovered-time",
        severity: Severity::Warning,
        title: "No profile covers most of the time",
        about: "Every profile has a fixed date. Outside those dates nothing scales, and the target keeps whatever \
                size it last had.",
        run: uncovered_time,
    },
    Check {
        code: "overlapping-fixed-dates",
        severity: Severity::Warning,
        title: "Two fixed dates overlap",
        about: "Where two fixed dates hold the same time, only the first in the list runs. One that ends just as \
                the next starts is not reported.",
        run: overlapping_dates,
    },
    Check {
        code: "several-start-times",
        severity: Severity::Warning,
        title: "Several hours or minutes are not a range",
        about: "`hours` or `minutes` has more than one entry, as in `[9, 17]` for office hours. Each is a start, \
                none is an end, and Azure has been seen to refuse such a list. An end is another profile's start.",
        run: several_start_times,
    },
    Check {
        code: "simultaneous-starts",
        severity: Severity::Warning,
        title: "Two recurrences start at the same time",
        about: "Two recurring profiles in one zone share a day, an hour and a minute. Azure does not document which \
                wins; autobus takes the first in the list, so the other does not run then. An end time that \
                gives way to a start is what was meant, and is not reported.",
        run: simultaneous_starts,
    },
];

pub(super) fn recurring<'a>(
    context: &Context<'a>,
) -> impl Iterator<Item = (ProfileAt<'a>, &'a Recurrence)> + Clone {
    context.profiles().filter_map(|profile| match &context.draft.profiles[profile.index].schedule {
        Some(Schedule::Recurrence(weekly)) => Some((profile, weekly)),
        _ => None,
    })
}

pub(super) fn fixed<'a>(
    context: &Context<'a>,
) -> impl Iterator<Item = (ProfileAt<'a>, &'a FixedDate)> + Clone {
    context.profiles().filter_map(|profile| match &context.draft.profiles[profile.index].schedule {
        Some(Schedule::FixedDate(date)) => Some((profile, date)),
        _ => None,
    })
}

/// A time as the author of a fixed date would write it.
pub(super) fn wall_clock(date: &FixedDate, time: Timestamp) -> String {
    date.zone.local(time).strftime("%Y-%m-%d %H:%M").to_string()
}

fn unknown_zone(context: &Context<'_>) {
    for error in context.draft.problems.iter().filter(|error| error.kind == ErrorKind::TimeZone) {
        context.relay(error).remedy(LIST_ZONES);
    }
}

fn iana_zone(context: &Context<'_>) {
    let weekly = recurring(context)
        .map(|(profile, weekly)| (profile, "recurrence.schedule.timeZone", &weekly.zone));
    let zones = weekly
        .chain(fixed(context).map(|(profile, date)| (profile, "fixedDate.timeZone", &date.zone)));
    for (profile, path, zone) in zones.filter(|(.., zone)| !zone.is_windows_id()) {
        let report = context.report(
            profile.path(path),
            format!("{profile} names its zone `{zone}`, and Azure takes only Windows ids"),
        );
        match zone.windows_id() {
            Some(id) => report.remedy(format!("Use `{id}`.")).replace_text(id),
            None => report.remedy(LIST_ZONES),
        };
    }
}

fn default_unreachable(context: &Context<'_>) {
    let Some(default) =
        context.profiles().find(|profile| profile.schedule == Some(Schedule::Default))
    else {
        return;
    };
    let why = "a recurrence has no end: it runs until another recurrence starts";
    let is_certain = context.profiles().all(|profile| profile.schedule.is_some());
    match recurring(context).collect::<Vec<_>>()[..] {
        [(only, weekly)] if is_certain => {
            let last = weekly
                .days
                .iter()
                .find(|day| !weekly.days.contains(&day.next()))
                .unwrap_or(&weekly.days[0]);
            let example = if matches!(last.to_monday_one_offset(), 6 | 7) {
                jiff::civil::Weekday::Monday
            } else {
                last.next()
            };
            context
                .report(
                    only.path("recurrence"),
                    format!(
                        "{why}, so {} is active all week and {} never runs",
                        only.quoted(),
                        default.quoted()
                    ),
                )
                .remedy(format!(
                    "Give {} a recurrence that starts when {} should end, such as on {example:?}.",
                    default.quoted(),
                    only.quoted()
                ));
        }
        [_, _, ..] if !recurring(context).any(|(profile, _)| profile.ends().is_some()) => {
            context
                .report(
                    default.path("name"),
                    format!(
                        "{why}, so the recurring profiles share the whole week and {} never runs",
                        default.quoted()
                    ),
                )
                .remedy("Give it a recurrence of its own, or remove it.")
                .note_if(true);
        }
        _ => {}
    }
}

fn uncovered_time(context: &Context<'_>) {
    let is_all_fixed = fixed(context).count() == context.draft.profiles.len();
    let Some((last, date)) =
        fixed(context).max_by_key(|(_, date)| date.end).filter(|_| is_all_fixed)
    else {
        return;
    };
    let problem = format!(
        "every profile has a fixed date, so outside them, and for good after {} ends on {}, nothing scales and the \
         last size stays",
        last.quoted(),
        wall_clock(date, date.end)
    );
    context.report(last.path("fixedDate.end"), problem).remedy("Add a profile with no schedule.");
}

fn overlapping_dates(context: &Context<'_>) {
    for (index, (later, date)) in fixed(context).enumerate() {
        let overlaps =
            |(_, other): &(_, &FixedDate)| other.start.max(date.start) < other.end.min(date.end);
        let Some((first, other)) = fixed(context).take(index).find(overlaps) else { continue };
        let (from, to) = (
            wall_clock(date, other.start.max(date.start)),
            wall_clock(date, other.end.min(date.end)),
        );
        let key = if date.start >= other.start { "fixedDate.start" } else { "fixedDate.end" };
        context
            .report(later.path(key), format!("{later} overlaps {} from {from} to {to}, and only {0} runs then, being first in the list", first.quoted()))
            .remedy("Move one of the dates, or put the profile that should win first.");
    }
}

fn several_start_times(context: &Context<'_>) {
    for (profile, weekly) in recurring(context) {
        let Some((key, _)) = [("hours", &weekly.hours), ("minutes", &weekly.minutes)]
            .into_iter()
            .find(|(_, all)| all.len() > 1)
        else {
            continue;
        };
        let mut times: Vec<_> =
            weekly.times().take(5).map(|time| time.strftime("%H:%M").to_string()).collect();
        times.iter_mut().skip(4).for_each(|more| "more".clone_into(more));
        let problem = format!(
            "{profile} starts at {}: several {key} are several starts, not a range, and Azure may refuse them",
            list(&times, "and")
        );
        context.report(profile.path(&format!("recurrence.schedule.{key}")), problem).remedy(
            format!("Keep {}, and start another profile when this one should end.", times[0]),
        );
    }
}

fn simultaneous_starts(context: &Context<'_>) {
    fn shared<T: PartialEq + Copy>(one: &[T], other: &[T]) -> Option<T> {
        one.iter().copied().find(|value| other.contains(value))
    }
    // An end time that loses leaves the profile which starts then to run, as was meant.
    let starts = recurring(context).enumerate().filter(|(_, (later, _))| later.ends().is_none());
    for (index, (later, weekly)) in starts {
        let clash = recurring(context).take(index).find_map(|(first, other)| {
            let start = (
                shared(&weekly.days, &other.days)?,
                shared(&weekly.hours, &other.hours)?,
                shared(&weekly.minutes, &other.minutes)?,
            );
            (weekly.zone == other.zone).then_some((first, start))
        });
        let Some((first, (day, hour, minute))) = clash else { continue };
        let problem = format!(
            "{later} and {} both start on {day:?} at {hour:02}:{minute:02}, and only one can run",
            first.quoted()
        );
        let remedy = match first.ends() {
            Some(ended) => format!(
                "End `{ended:.80}` a minute earlier, or put {} first in the list.",
                later.quoted()
            ),
            None => "Take that start out of one of them.".to_owned(),
        };
        context.report(later.path("recurrence.schedule.days"), problem).remedy(remedy);
    }
}
