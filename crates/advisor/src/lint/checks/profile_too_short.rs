//! A profile runs for only a moment.

use autobus_engine::words;
use jiff::SignedDuration;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::handovers::{Handover, When, describe_times};
use crate::lint::places::ProfileAt;
use crate::lint::schedules::day_names;

pub(super) const CHECK: Check = Check {
    code: "profile-too-short",
    severity: Severity::Warning,
    title: "A profile runs for only a moment",
    about: "A recurring profile with other bounds than its neighbours runs for less than 5 \
            minutes, as the portal's end time of 23:59 makes one do. The target is resized and at \
            once resized back.",
    run: check,
};

fn check(context: &Context<'_>) {
    for (from, to, whens) in context.handovers_where(|handover| is_too_short(context, handover)) {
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
            proper => format!("Start {} on {} only.", to.quoted(), day_names(proper)),
        };
        let problem = format!(
            "{}, {to} sends the target from {} to {} for {}, and then {} takes over",
            describe_times(&whens),
            range(context, from),
            range(context, to),
            words::duration(length),
            context.profile(next).quoted()
        );
        context.report(to.path("recurrence.schedule.days"), problem).remedy(remedy);
    }
}

pub(super) fn is_too_short(context: &Context<'_>, handover: &Handover) -> bool {
    let When::Weekly { length, next, .. } = handover.when else { return false };
    let differs = |other| {
        context
            .profile(handover.to)
            .bounds()
            .zip(context.profile(other).bounds())
            .is_some_and(|(own, other)| own != other)
    };
    length < SignedDuration::from_mins(5) && differs(handover.from) && differs(next)
}

/// A profile's range: `4 units`, `1 to 8 units`.
fn range(context: &Context<'_>, profile: ProfileAt<'_>) -> String {
    match profile.bounds().unwrap_or_default() {
        (minimum, maximum) if minimum == maximum => context.size(maximum),
        (minimum, maximum) => format!("{minimum} to {}", context.size(maximum)),
    }
}
