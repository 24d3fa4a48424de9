//! A profile stops before its end time.

use autobus_engine::{Period, Recurrence, Zone};
use jiff::{SignedDuration, Timestamp, ToSpan};

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::places::ProfileAt;
use crate::lint::schedules::{MONDAY, recurring, timetable, without_fixed_dates};

pub(super) const CHECK: Check = Check {
    code: "profile-cut-short",
    severity: Severity::Warning,
    title: "A profile stops before its end time",
    about: "Another profile's end time falls within this one's hours. An end time starts the \
            default profile, not the one that ran before: with 09:00 to 17:00 and 12:00 to 13:00, \
            the default runs from 13:00.",
    run: check,
};

fn check(context: &Context<'_>) {
    let Some(setting) = timetable(context.draft).map(without_fixed_dates) else { return };
    for (profile, weekly) in recurring(context.draft) {
        let ending = recurring(context.draft)
            .find(|(other, _)| other.ends().as_ref() == Some(&profile.name));
        let Some((_, ending)) = ending else { continue };
        let cut = stretches(weekly, ending).find_map(|(start, end)| {
            interruption(context, profile, &weekly.zone, &setting.periods(start, end))
        });
        if let Some((problem, remedy)) = cut {
            context.report(profile.path("recurrence"), problem).remedy(remedy);
        }
    }
}

/// Each start of a week with its end. `az` leaves an end past midnight on the day of the start, so one
/// that is over a day away is not the one that was meant.
fn stretches(
    weekly: &Recurrence,
    ending: &Recurrence,
) -> impl Iterator<Item = (Timestamp, Timestamp)> {
    let days = MONDAY.series(1.day()).take(7).filter(|day| weekly.days.contains(&day.weekday()));
    days.flat_map(move |day| {
        weekly.times().map(move |time| weekly.zone.instant(day.to_datetime(time)))
    })
    .filter_map(|start| Some((start, ending.next_start(start)?)))
    .filter(|&(start, end)| end.duration_since(start) <= SignedDuration::from_hours(24))
}

/// The problem and its remedy, if the default runs in the periods from a profile's start to its end.
fn interruption(
    context: &Context<'_>,
    profile: ProfileAt<'_>,
    zone: &Zone,
    periods: &[Period],
) -> Option<(String, String)> {
    let (own, rest) =
        periods.split_first().filter(|(own, _)| own.profile == Some(profile.index))?;
    let running = |period: &Period| Some(context.profile(period.profile?));
    // The portal ends a profile a minute before the next one starts.
    let (gap, ended) = rest
        .iter()
        .filter(|period| period.end.duration_since(period.start) > SignedDuration::from_mins(1))
        .find_map(|period| Some((period, running(period)?.ends()?)))?;
    let [start, stop, from, until, end] =
        [own.start, own.end, gap.start, gap.end, rest.last()?.end]
            .map(|time| zone.local(time).strftime("%H:%M").to_string());
    let next = running(rest.first()?)?;
    let (cause, remedy) = match next.ends() {
        Some(_) => (format!("`{ended:.80}` ends"), format!("End `{ended:.80}` by {start}.")),
        None => (
            format!("{} starts", next.quoted()),
            format!("Split it in two: {start} to {stop}, and {from} to {end}."),
        ),
    };
    let problem = format!(
        "on {:?}, {profile} stops at {stop}, when {cause}, and does not resume: the default runs \
         from {from} to {until}",
        zone.local(own.start).weekday()
    );
    Some((problem, remedy))
}
