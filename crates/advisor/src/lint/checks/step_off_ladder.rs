//! A rule can ask for a size that does not exist.

use autobus_arm::words::list;
use autobus_engine::{Action, ScaleType, Units};

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::places::RuleAt;

pub(super) const CHECK: Check = Check {
    code: "step-off-ladder",
    severity: Severity::Warning,
    title: "A rule can ask for a size that does not exist",
    about: "From some size within the profile's bounds, the action asks a namespace for a size \
            such as 3. `ServiceAllowedNextValue` always goes to the next one that exists.",
    run: check,
};

fn check(context: &Context<'_>) {
    for rule in context.rules() {
        let (Some(steps), Some(kind), Some(value)) =
            (steps_off_ladder(context, rule), rule.kind, rule.value)
        else {
            continue;
        };
        if kind == ScaleType::ExactCount {
            let (below, above) =
                (context.ladder.round_down(Units(value)), context.ladder.round_up(Units(value)));
            let problem =
                format!("{rule} asks for exactly {value} units, which a namespace cannot have");
            context
                .report(rule.action_path("value"), problem)
                .remedy(format!("Use {below} or {above}, or the type `ServiceAllowedNextValue`."))
                .replace_text(above);
        } else {
            let steps =
                list(steps.iter().map(|(from, to)| format!("from {from:#} for {to}")), "and");
            let problem =
                format!("with {kind} {value}, {rule} asks {steps}, which a namespace cannot have");
            context
                .report(rule.action_path("type"), problem)
                .remedy("Use `ServiceAllowedNextValue`.")
                .replace_text(ScaleType::ServiceAllowedNextValue);
        }
    }
}

/// Each size within the bounds from which a rule asks for one that does not exist, with that one.
pub(super) fn steps_off_ladder(
    context: &Context<'_>,
    rule: RuleAt<'_>,
) -> Option<Vec<(Units, Units)>> {
    let (ladder, sizes @ [smallest, .., largest]) = (context.ladder, context.ladder.sizes()?);
    let action = Action {
        direction: rule.direction?,
        kind: rule.kind?,
        value: rule.value?,
        cooldown: Default::default(),
    };
    let least = ladder.round_up(rule.profile.minimum.unwrap_or(smallest));
    let most = ladder.round_down(rule.profile.maximum.unwrap_or(largest)).max(least);
    let steps = sizes
        .into_iter()
        .filter(|size| (least..=most).contains(size))
        .map(|from| (from, action.asks_for(from, ladder).clamp(least, most)));
    Some(steps.filter(|&(_, to)| !ladder.allows(to)).collect())
        .filter(|steps: &Vec<_>| !steps.is_empty())
}
