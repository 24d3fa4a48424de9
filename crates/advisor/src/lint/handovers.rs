//! Checks on what happens when one profile takes over from another.

use autobus_arm::words::list;
use autobus_engine::{
    Capacity, Predictive, Profile, Recurrence, Schedule, Setting, Units, Zone, words,
};
use jiff::civil::{Date, Time, Weekday, date};
use jiff::{SignedDuration, Timestamp, ToSpan};

use super::context::{Context, ProfileAt};
use super::schedules::{fixed, recurring, wall_clock};
use super::{Check, Severity};

pub(super) const CHECKS: &[Check] = &[
    Check {
        code: "profile-too-short",
        severity: Severity::Warning,
        title: "A profile runs for only a moment",
        about: "A recurring profile with other bounds than its neighbours runs for less than 5 minutes, as the \
                portal's end time of 23:59 makes one do. The target is resized and at once resized back.",
        run: too_short,
    },
    Check {
        code: "abrupt-capacity-jump",
        severity: Severity::Warning,
        title: "The schedule forces a jump of several steps",
        about: "Of two profiles that follow each other, the minimum of one is over twice the maximum of the other. \
                Bounds are enforced in one jump, with no look at the load.",
        run: abrupt_jump,
    },
    Check {
        code: "maximum-cuts-capacity",
        severity: Severity::Warning,
        title: "A profile's maximum can cut a busy namespace at once",
        about: "A profile's maximum is under half of the one before it. A profile meant to raise the floor, with \
                its minimum and maximum the same, is also a cap: 8 busy units drop to 2 when it starts.",
        run: maximum_cuts,
    },
];

/// One profile taking over from another.
pub(super) struct Handover {
    from: usize,
    to: usize,
    when: When,
}

enum When {
    /// Each week, on the clocks of the profile that starts, which then runs for `length`, until `next`.
    Weekly {
        day: Weekday,
        time: Time,
        length: SignedDuration,
        next: usize,
    },
    Once(String),
}

/// Any Monday far from a change of the clocks.
pub(super) const MONDAY: Date = date(2030, 1, 14);

/// The setting with nothing but its schedules, if all are known.
pub(super) fn timetable(context: &Context<'_>) -> Option<Setting> {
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
    let profiles = context.profiles().map(skeleton).collect::<Option<_>>()?;
    let starts = recurring(context).map(|(_, weekly)| weekly.days.len() * weekly.times().count());
    (starts.sum::<usize>() <= MAX_STARTS).then(|| Setting {
        enabled: true,
        profiles,
        predictive: Predictive::default(),
    })
}

/// A timetable as it is in a week with no fixed date.
pub(super) fn ordinary(mut setting: Setting) -> Setting {
    for profile in &mut setting.profiles {
        if let Schedule::FixedDate(_) = profile.schedule {
            profile.schedule = Schedule::Default;
        }
    }
    setting
}

/// Every handover of a week, and of each fixed date. None if a schedule is unknown.
pub(super) fn of(context: &Context<'_>) -> Vec<Handover> {
    let Some(setting) = timetable(context) else { return Vec::new() };
    let mut handovers = Vec::new();
    for (_, date) in fixed(context) {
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

    let setting = ordinary(setting);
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

/// The handovers that `is_wanted`, grouped by the two profiles.
fn between<'a>(
    context: &'a Context<'_>,
    is_wanted: impl Fn(&Handover) -> bool,
) -> Vec<(ProfileAt<'a>, ProfileAt<'a>, Vec<&'a When>)> {
    let mut wanted: Vec<_> =
        context.handovers().iter().filter(|handover| is_wanted(handover)).collect();
    wanted.sort_by_key(|handover| (handover.to, handover.from));
    let groups = wanted.chunk_by(|a, b| (a.to, a.from) == (b.to, b.from));
    groups
        .map(|group| {
            (
                context.profile(group[0].from),
                context.profile(group[0].to),
                group.iter().map(|handover| &handover.when).collect(),
            )
        })
        .collect()
}

/// "at 04:30 on Monday to Friday", by the first of the times.
fn times(whens: &[&When]) -> String {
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
        days(&whens.iter().filter_map(on_day).collect::<Vec<_>>())
    )
}

fn days(days: &[Weekday]) -> String {
    match days {
        [first, _, .., last] if days.windows(2).all(|pair| pair[0].next() == pair[1]) => {
            format!("{first:?} to {last:?}")
        }
        _ => list(days.iter().map(|day| format!("{day:?}")), "and"),
    }
}

fn bounds(context: &Context<'_>, profile: usize) -> Option<(Units, Units)> {
    let profile = context.profile(profile);
    profile.minimum.zip(profile.maximum).filter(|(minimum, maximum)| minimum <= maximum)
}

/// A profile's range: `4 units`, `1 to 8 units`.
fn range(context: &Context<'_>, profile: ProfileAt<'_>) -> String {
    match bounds(context, profile.index).unwrap_or_default() {
        (minimum, maximum) if minimum == maximum => context.size(maximum),
        (minimum, maximum) => format!("{minimum} to {}", context.size(maximum)),
    }
}

fn is_too_short(context: &Context<'_>, handover: &Handover) -> bool {
    let When::Weekly { length, next, .. } = handover.when else { return false };
    let differs = |other| {
        bounds(context, handover.to)
            .zip(bounds(context, other))
            .is_some_and(|(own, other)| own != other)
    };
    length < SignedDuration::from_mins(5) && differs(handover.from) && differs(next)
}

fn too_short(context: &Context<'_>) {
    for (from, to, whens) in between(context, |handover| is_too_short(context, handover)) {
        let When::Weekly { length, next, .. } = *whens[0] else { continue };
        let proper = context.handovers().iter().filter_map(|handover| match handover.when {
            When::Weekly { day, .. }
                if handover.to == to.index && !is_too_short(context, handover) =>
            {
                Some(day)
            }
            _ => None,
        });
        let remedy = match &proper.collect::<Vec<_>>()[..] {
            [] => format!("Remove {}, or move its start.", to.quoted()),
            proper => format!("Start {} on {} only.", to.quoted(), days(proper)),
        };
        let problem = format!(
            "{}, {to} sends the target from {} to {} for {}, and then {} takes over",
            times(&whens),
            range(context, from),
            range(context, to),
            words::duration(length),
            context.profile(next).quoted()
        );
        context.report(to.path("recurrence.schedule.days"), problem).remedy(remedy);
    }
}

/// The sizes nearest each other that a handover forces a jump between, if they are over a step apart.
fn jump(context: &Context<'_>, from: usize, to: usize) -> Option<(Units, Units)> {
    let ((least_before, most_before), (least, most)) =
        (bounds(context, from)?, bounds(context, to)?);
    // Scaling to nothing and back is a choice, not a slip.
    let is_far = |high: Units, low: Units| low.0 > 0 && high.0 > 2 * low.0;
    is_far(least_before, most)
        .then_some((least_before, most))
        .or(is_far(least, most_before).then_some((most_before, least)))
}

fn abrupt_jump(context: &Context<'_>) {
    for (from, to, whens) in between(context, |_| true) {
        let Some((before, after)) = jump(context, from.index, to.index) else { continue };
        let (verb, key) = if after < before {
            ("falls", "capacity.maximum")
        } else {
            ("rises", "capacity.minimum")
        };
        let problem = format!(
            "{}, when {to} follows {}, capacity {verb} from {before} to {} at once, whatever the load",
            times(&whens),
            from.quoted(),
            context.size(after)
        );
        context
            .report(to.path(key), problem)
            .remedy("Add profiles in between, or widen the range and let rules take the steps.");
    }
}

fn maximum_cuts(context: &Context<'_>) {
    let is_unreported = |handover: &Handover| {
        jump(context, handover.from, handover.to).is_none() && !is_too_short(context, handover)
    };
    for (from, to, whens) in
        between(context, |handover| context.is_service_bus() && is_unreported(handover))
    {
        let Some((before, after)) =
            from.maximum.zip(to.maximum).filter(|(before, after)| 2 * after.0 < before.0)
        else {
            continue;
        };
        let problem = format!(
            "{}, {to} caps the namespace at {after:#}, so one that is busy on {before} under {} is cut at once, whatever the load",
            times(&whens),
            from.quoted()
        );
        let remedy = format!(
            "Raise the maximum to {before} and give the profile rules to scale in by; its minimum still holds the floor."
        );
        context.report(to.path("capacity.maximum"), problem).remedy(remedy);
    }
}
