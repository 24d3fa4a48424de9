//! The moments at which one profile takes over from another.

use autobus_arm::autoscale::Draft;
use autobus_engine::{Recurrence, Schedule, Zone};
use jiff::civil::{Time, Weekday};
use jiff::{SignedDuration, Timestamp, ToSpan};

use super::schedules::{
    MONDAY, day_names, fixed_dates, timetable, wall_clock, without_fixed_dates,
};

/// One profile taking over from another.
pub(super) struct Handover {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) when: When,
}

pub(super) enum When {
    /// Each week, on the clocks of the profile that starts, which then runs for `length`, until `next`.
    Weekly { day: Weekday, time: Time, length: SignedDuration, next: usize },
    /// At the start or the end of a fixed date, as its author would write that time.
    Once(String),
}

/// Every handover of a week, and of each fixed date. None if a schedule is unknown.
pub(super) fn of(draft: &Draft) -> Vec<Handover> {
    let Some(setting) = timetable(draft) else { return Vec::new() };
    let mut handovers = Vec::new();
    for (_, date) in fixed_dates(draft) {
        for (time, shift) in [(date.start, -1), (date.end, 0)] {
            let profile_at =
                |seconds: i64| setting.profile_at(time.checked_add(seconds.seconds()).ok()?);
            if let Some((from, to)) =
                profile_at(shift).zip(profile_at(shift + 1)).filter(|(from, to)| from != to)
            {
                handovers.push(Handover { from, to, when: When::Once(wall_clock(date, time)) });
            }
        }
    }

    let setting = without_fixed_dates(setting);
    let zone = setting.zone().cloned().unwrap_or_else(Zone::utc);
    let midnight =
        |days: i64| -> Timestamp { zone.instant(MONDAY.saturating_add(days.days()).into()) };
    for periods in setting.periods(midnight(-1), midnight(15)).windows(3) {
        let ([before, period, after], week) = (periods, midnight(0)..midnight(7)) else { continue };
        if let (Some(from), Some(to), Some(next)) = (before.profile, period.profile, after.profile)
            && let Schedule::Recurrence(Recurrence { zone, .. }) = &setting.profiles[to].schedule
            && week.contains(&period.start)
        {
            let (local, length) =
                (zone.local(period.start), period.end.duration_since(period.start));
            handovers.push(Handover {
                from,
                to,
                when: When::Weekly { day: local.weekday(), time: local.time(), length, next },
            });
        }
    }
    handovers
}

/// "at 04:30 on Monday to Friday", by the first of the times.
pub(super) fn describe_times(whens: &[&When]) -> String {
    let first = match whens[0] {
        When::Once(time) => return format!("on {time}"),
        When::Weekly { time, .. } => time,
    };
    let on_day = |when: &&When| match when {
        When::Weekly { day, time, .. } if time == first => Some(*day),
        _ => None,
    };
    format!(
        "at {} on {}",
        first.strftime("%H:%M"),
        day_names(&whens.iter().filter_map(on_day).collect::<Vec<_>>())
    )
}
