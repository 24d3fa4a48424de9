//! The schedule forces a jump of several steps.

use autobus_engine::Units;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::handovers::describe_times;

pub(super) const CHECK: Check = Check {
    code: "abrupt-capacity-jump",
    severity: Severity::Warning,
    title: "The schedule forces a jump of several steps",
    about: "Of two profiles that follow each other, the minimum of one is over twice the maximum \
            of the other. Bounds are enforced in one jump, with no look at the load.",
    run: check,
};

fn check(context: &Context<'_>) {
    for (from, to, whens) in context.handovers_where(|_| true) {
        let Some((before, after)) = forced_jump(context, from.index, to.index) else { continue };
        let (verb, key) = if after < before {
            ("falls", "capacity.maximum")
        } else {
            ("rises", "capacity.minimum")
        };
        let problem = format!(
            "{}, when {to} follows {}, capacity {verb} from {before} to {} at once, whatever the \
             load",
            describe_times(&whens),
            from.quoted(),
            context.size(after)
        );
        context
            .report(to.path(key), problem)
            .remedy("Add profiles in between, or widen the range and let rules take the steps.");
    }
}

/// The sizes nearest each other that a handover forces a jump between, if they are over a step apart.
pub(super) fn forced_jump(context: &Context<'_>, from: usize, to: usize) -> Option<(Units, Units)> {
    let ((least_before, most_before), (least, most)) =
        (context.profile(from).bounds()?, context.profile(to).bounds()?);
    // Scaling to nothing and back is a choice, not a slip.
    let is_far = |high: Units, low: Units| low.0 > 0 && high.0 > 2 * low.0;
    is_far(least_before, most)
        .then_some((least_before, most))
        .or(is_far(least, most_before).then_some((most_before, least)))
}
