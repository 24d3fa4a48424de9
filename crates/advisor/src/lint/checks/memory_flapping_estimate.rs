//! Azure's flapping estimate turns a memory rule against scale-in.

use autobus_engine::{Direction, Metric};

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "memory-flapping-estimate",
    severity: Severity::Note,
    title: "Azure's flapping estimate turns a memory rule against scale-in",
    about: "By its documented formula, Azure doubles every metric when it weighs halving the \
            units. An Increase rule at 90% memory therefore blocks scale-in whenever memory is \
            above 45%, cache or not. The `rules` policy of autobus leaves memory out of that \
            estimate.",
    run: check,
};

fn check(context: &Context<'_>) {
    for rule in
        context.rules().filter(|rule| rule.reads(Metric::is_memory) && !rule.profile.is_fixed())
    {
        let scales_in = rule.profile.rules().any(|other| other.goes(Direction::Decrease));
        let (Some(above), true) = (rule.out_above(), scales_in) else { continue };
        let problem = format!(
            "Azure doubles memory when it weighs halving the units, so {rule}, which scales out \
             above {}, blocks every scale-in while memory is above {}",
            rule.amount(above),
            rule.amount(above / 2.0)
        );
        context.report(rule.trigger_path("threshold"), problem).remedy(
            "Remove the rule, or use the `rules` policy of autobus, which leaves memory out of the \
             estimate.",
        );
    }
}
