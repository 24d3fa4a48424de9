//! Nothing scales out.

use autobus_engine::{Direction, PredictiveMode};

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "no-scale-out-rule",
    severity: Severity::Warning,
    title: "Nothing scales out",
    about: "A profile with room between its bounds has a Decrease rule, and neither a rule nor \
            another profile ever raises the size. A profile with room and no rules at all only \
            bounds the size that it finds, which is a note. Neither is reported if `scaleMode` is \
            `Enabled`.",
    run: check,
};

fn check(context: &Context<'_>) {
    if context.draft.predictive.mode == PredictiveMode::Enabled {
        return;
    }
    let only_scales_in = context.rules().all(|rule| rule.goes(Direction::Decrease));
    for profile in context.profiles() {
        let Some((minimum, maximum)) = profile.range() else { continue };
        let is_raised = context.profiles().any(|other| other.minimum.is_none_or(|it| it > minimum));
        let (least, most) = (context.size(minimum), context.size(maximum));
        match profile.rules().next() {
            None => {
                let problem = format!(
                    "{profile} allows {minimum} to {most} but has no rules, so it keeps whatever \
                     size it finds in that range"
                );
                context
                    .report(profile.path("capacity.maximum"), problem)
                    .remedy("Add rules, or make the minimum and the maximum the same.")
                    .note();
            }
            Some(rule) if only_scales_in && !is_raised => {
                let problem = format!(
                    "{profile} can sink to {least} and nothing brings it back, whatever the load"
                );
                context
                    .report(rule.action_path("direction"), problem)
                    .remedy(format!("Add an Increase rule, so that it can reach {most}."));
            }
            Some(_) => {}
        }
    }
}
