//! When a setting's profiles run, and how to say it.

use autobus_arm::autoscale::Draft;
use autobus_arm::words::list;
use autobus_engine::{
    Capacity, FixedDate, Predictive, Profile, Recurrence, Schedule, Setting, Units,
};
use jiff::Timestamp;
use jiff::civil::{Date, Weekday, date};

use super::places::ProfileAt;

/// Any Monday far from a change of the clocks.
pub(super) const MONDAY: Date = date(2030, 1, 14);

pub(super) fn recurring(
    draft: &Draft,
) -> impl Iterator<Item = (ProfileAt<'_>, &Recurrence)> + Clone {
    ProfileAt::all(draft).filter_map(|profile| match &profile.draft().schedule {
        Some(Schedule::Recurrence(weekly)) => Some((profile, weekly)),
        _ => None,
    })
}

pub(super) fn fixed_dates(
    draft: &Draft,
) -> impl Iterator<Item = (ProfileAt<'_>, &FixedDate)> + Clone {
    ProfileAt::all(draft).filter_map(|profile| match &profile.draft().schedule {
        Some(Schedule::FixedDate(date)) => Some((profile, date)),
        _ => None,
    })
}

/// The setting with nothing but its schedules, if all are known.
pub(super) fn timetable(draft: &Draft) -> Option<Setting> {
    /// More starts in a week than this come only from lists of hours, which are reported as such.
    const MAX_STARTS: usize = 400;
    let skeleton = |profile: ProfileAt<'_>| {
        let capacity = Capacity { minimum: Units(1), maximum: Units(1), default: Units(1) };
        Some(Profile {
            name: String::new(),
            capacity,
            rules: Vec::new(),
            schedule: profile.schedule.clone()?,
        })
    };
    let profiles = ProfileAt::all(draft).map(skeleton).collect::<Option<_>>()?;
    let starts = recurring(draft).map(|(_, weekly)| weekly.days.len() * weekly.times().count());
    (starts.sum::<usize>() <= MAX_STARTS).then(|| Setting {
        enabled: true,
        profiles,
        predictive: Predictive::default(),
    })
}

/// A timetable as it is in a week with no fixed date.
pub(super) fn without_fixed_dates(mut setting: Setting) -> Setting {
    for profile in &mut setting.profiles {
        if let Schedule::FixedDate(_) = profile.schedule {
            profile.schedule = Schedule::Default;
        }
    }
    setting
}

/// A time as the author of a fixed date would write it.
pub(super) fn wall_clock(date: &FixedDate, time: Timestamp) -> String {
    date.zone.local(time).strftime("%Y-%m-%d %H:%M").to_string()
}

/// "Monday to Friday", "Saturday and Sunday".
pub(super) fn day_names(days: &[Weekday]) -> String {
    match days {
        [first, _, .., last] if days.windows(2).all(|pair| pair[0].next() == pair[1]) => {
            format!("{first:?} to {last:?}")
        }
        _ => list(days.iter().map(|day| format!("{day:?}")), "and"),
    }
}

/// A likely time for a recurrence to end, as an example: "at 17:00 on the same days", "on Monday".
pub(super) fn likely_end(weekly: &Recurrence) -> String {
    const WORKING_HOURS: i8 = 9;
    const EVENING: i8 = 15;
    let is_weekend = |day: &Weekday| matches!(day, Weekday::Saturday | Weekday::Sunday);
    if weekly.days.iter().all(is_weekend) {
        return "on Monday".to_owned();
    }
    match weekly.times().next().map_or(0, |start| start.hour()) {
        hour @ 1..EVENING => format!("at {:02}:00 on the same days", hour + WORKING_HOURS),
        EVENING.. => "at 06:00 on the following days".to_owned(),
        _ => {
            let mut days_after = weekly.days.iter().map(|day| day.next());
            match days_after.find(|day| !weekly.days.contains(day)) {
                Some(day) => format!("on {day:?}"),
                None => "at 06:00 on the same days".to_owned(),
            }
        }
    }
}
