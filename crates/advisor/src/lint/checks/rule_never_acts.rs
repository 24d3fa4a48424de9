//! A rule can never change the size.

use autobus_arm::metrics::Unit;
use autobus_engine::{Direction, Operator, ScaleType, Units};

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::places::RuleAt;

pub(super) const CHECK: Check = Check {
    code: "rule-never-acts",
    severity: Severity::Warning,
    title: "A rule can never change the size",
    about: "A rule waits for a namespace's metric to fall below 0 or a percentage to pass 100; or \
            its `ExactCount` scales out to the minimum or in to the maximum. One such Decrease \
            rule blocks every scale-in, since all of them must agree.",
    run: check,
};

fn check(context: &Context<'_>) {
    for rule in context.rules().filter(|rule| !rule.profile.is_fixed()) {
        never_fires(context, rule);
        goes_nowhere(context, rule);
    }
}

fn never_fires(context: &Context<'_>, rule: RuleAt<'_>) {
    let (Some(metric), Some(operator), Some(threshold)) =
        (context.definition(rule), rule.operator, rule.threshold)
    else {
        return;
    };
    let most = if metric.unit == Unit::Percent && rule.is_level() { 100.0 } else { f64::INFINITY };
    let (key, side, remedy, better) = match operator {
        Operator::LessThan if threshold == 0.0 && metric.unit != Unit::Percent => {
            ("operator", "below 0", "Use `LessThanOrEqual`.", Some(Operator::LessThanOrEqual))
        }
        Operator::LessThan if threshold <= 0.0 => {
            ("threshold", "below 0", "Raise the threshold.", None)
        }
        Operator::LessThanOrEqual if threshold < 0.0 => {
            ("threshold", "below 0", "Raise the threshold.", None)
        }
        Operator::GreaterThan if threshold >= most => {
            ("threshold", "above 100%", "Lower the threshold.", None)
        }
        Operator::GreaterThanOrEqual if threshold > most => {
            ("threshold", "above 100%", "Lower the threshold.", None)
        }
        _ => return,
    };
    let problem = format!(
        "{rule} needs `{}` {operator} {}, but it is never {side}, so {}",
        metric.name,
        rule.amount(threshold),
        consequence(rule)
    );
    let report = context.report(rule.trigger_path(key), problem).remedy(remedy);
    if let Some(better) = better {
        report.replace_text(better);
    }
}

fn goes_nowhere(context: &Context<'_>, rule: RuleAt<'_>) {
    let (Some(ScaleType::ExactCount), Some(count), Some((minimum, maximum))) =
        (rule.kind, rule.value.map(Units), rule.profile.range())
    else {
        return;
    };
    let (way, bound, better) = match rule.direction {
        Some(Direction::Increase) if count <= minimum => {
            ("out", format!("above the minimum of {minimum}"), maximum)
        }
        Some(Direction::Decrease) if count >= maximum => {
            ("in", format!("below the maximum of {maximum}"), minimum)
        }
        _ => return,
    };
    let problem = format!(
        "{rule} scales {way} to exactly {}, which is not {bound}, so {}",
        context.size(count),
        consequence(rule)
    );
    context.report(rule.action_path("value"), problem).remedy(format!(
        "`ExactCount` is the size to go to, not a step: use one such as {better}."
    ));
}

fn consequence(rule: RuleAt<'_>) -> &'static str {
    if rule.goes(Direction::Decrease) { "the profile never scales in" } else { "it never acts" }
}
