//! Nothing scales back in.

use autobus_engine::{Direction, Metric};

use super::profile_never_ends::endless_profile;
use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::places::RuleAt;
use crate::lint::schedules::likely_end;

pub(super) const CHECK: Check = Check {
    code: "no-scale-in-rule",
    severity: Severity::Warning,
    title: "Nothing scales back in",
    about: "A profile with room between its bounds has an Increase rule and no Decrease rule. It \
            keeps the size of its highest peak, and is billed for it.",
    run: check,
};

fn check(context: &Context<'_>) {
    for profile in context.profiles().filter(|profile| !profile.is_fixed()) {
        if profile.rules().any(|rule| rule.direction.is_none_or(|it| it == Direction::Decrease)) {
            continue;
        }
        let Some(out) = profile.rules().find(|rule| rule.goes(Direction::Increase)) else {
            continue;
        };
        let peak = profile.maximum.map_or("its maximum".to_owned(), |units| context.size(units));
        let until = match context.profiles().count() {
            1 => "from then on",
            _ => "for as long as that profile runs",
        };
        let problem = format!(
            "{profile} can climb to {peak} and nothing brings it back, so the peak size is billed \
             {until}"
        );
        context.report(out.action_path("direction"), problem).remedy(remedy(context, out));
    }
}

fn remedy(context: &Context<'_>, out: RuleAt<'_>) -> String {
    // A rule that fires at any load stands in for a schedule, and no Decrease rule could outvote it.
    if out.out_above().is_some_and(|threshold| threshold <= 0.0) && out.reads_percentage() {
        let end = match endless_profile(context) {
            Some((profile, weekly)) if profile.index == out.profile.index => {
                format!(
                    "Start that one {}, since this one never ends by itself.",
                    likely_end(weekly)
                )
            }
            _ => "Or raise the threshold, and add a Decrease rule.".to_owned(),
        };
        return format!(
            "Its rule fires at any load. To scale by the clock, raise its `minimum` instead, and \
             add a profile with a lower `maximum`. {end}"
        );
    }
    let metric = out.metric.as_ref().map_or("the same metric", |metric| &metric.name);
    match example_threshold(out) {
        Some(below) => {
            format!("Add a Decrease rule on {metric}, such as below {}.", out.amount(below))
        }
        None => format!("Add a Decrease rule on {metric}."),
    }
}

/// About a third of the threshold that scales out, if that is far enough from it not to flap.
fn example_threshold(out: RuleAt<'_>) -> Option<f64> {
    let above = out.out_above()?;
    let below = (above / 3.0).ceil();
    (below > 0.0 && 2.0 * below <= above && !out.reads(Metric::is_memory)).then_some(below)
}
