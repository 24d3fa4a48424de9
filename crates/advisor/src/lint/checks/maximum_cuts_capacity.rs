//! A profile's maximum can cut a busy namespace at once.

use super::abrupt_capacity_jump::forced_jump;
use super::profile_too_short::is_too_short;
use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::handovers::{Handover, describe_times};

pub(super) const CHECK: Check = Check {
    code: "maximum-cuts-capacity",
    severity: Severity::Warning,
    title: "A profile's maximum can cut a busy namespace at once",
    about: "A profile's maximum is under half of the one before it. A profile meant to raise the \
            floor, with its minimum and maximum the same, is also a cap: 8 busy units drop to 2 \
            when it starts.",
    run: check,
};

fn check(context: &Context<'_>) {
    let is_unreported = |handover: &Handover| {
        forced_jump(context, handover.from, handover.to).is_none()
            && !is_too_short(context, handover)
    };
    for (from, to, whens) in
        context.handovers_where(|handover| context.is_service_bus() && is_unreported(handover))
    {
        let Some((before, after)) =
            from.maximum.zip(to.maximum).filter(|(before, after)| 2 * after.0 < before.0)
        else {
            continue;
        };
        let problem = format!(
            "{}, {to} caps the namespace at {after:#}, so one that is busy on {before} under {} is \
             cut at once, whatever the load",
            describe_times(&whens),
            from.quoted()
        );
        let remedy = format!(
            "Raise the maximum to {before} and give the profile rules to scale in by; its minimum \
             still holds the floor."
        );
        context.report(to.path("capacity.maximum"), problem).remedy(remedy);
    }
}
