//! Checks on whether a rule's numbers fit what they are compared with.

use autobus_arm::metrics::Unit;
use autobus_engine::{
    Aggregation, Direction, Metric, Operator, Rule, ScaleType, Statistic, Units, words,
};

use super::context::{Context, RuleAt};
use super::metrics::definition;
use super::{Check, Severity};

pub(super) const CHECKS: &[Check] = &[
    Check {
        code: "rule-never-acts",
        severity: Severity::Warning,
        title: "A rule can never change the size",
        about: "A rule waits for a namespace's metric to fall below 0 or a percentage to pass 100; or its \
                `ExactCount` scales out to the minimum or in to the maximum. One such Decrease rule blocks every \
                scale-in, since all of them must agree.",
        run: |context| {
            for rule in context.rules().filter(|rule| !rule.profile.is_fixed()) {
                never_fires(context, rule);
                goes_nowhere(context, rule);
            }
        },
    },
    Check {
        code: "percentage-misread",
        severity: Severity::Warning,
        title: "A rule does not compare a percentage with a percentage",
        about: "A namespace's CPU and memory run from 0 to 100, over all its units. A rule gives CPU's threshold as \
                a fraction such as 0.75, compares a `Total` or a `Count` with a percentage, or sets \
                `dividePerInstance`.",
        run: |context| {
            let is_load = |metric: &Metric| metric.is_cpu() || metric.is_memory();
            for rule in context.rules().filter(|it| it.reads(is_load) && !it.profile.is_fixed()) {
                fraction(context, rule);
                added_up(context, rule);
                divided(context, rule);
            }
        },
    },
];

/// Whether the rule's value is known to be on the scale of a single sample.
fn is_level(rule: RuleAt<'_>) -> bool {
    rule.statistic.is_some_and(|it| !matches!(it, Statistic::Sum | Statistic::Count))
        && rule.aggregation.is_some_and(|it| !matches!(it, Aggregation::Total | Aggregation::Count))
}

fn harm(rule: RuleAt<'_>) -> &'static str {
    if rule.goes(Direction::Decrease) { "the profile never scales in" } else { "it never acts" }
}

fn never_fires(context: &Context<'_>, rule: RuleAt<'_>) {
    let (Some(metric), Some(operator), Some(threshold)) =
        (definition(context, rule), rule.operator, rule.threshold)
    else {
        return;
    };
    let most = if metric.unit == Unit::Percent && is_level(rule) { 100.0 } else { f64::INFINITY };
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
        harm(rule)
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
        harm(rule)
    );
    context.report(rule.action_path("value"), problem).remedy(format!(
        "`ExactCount` is the size to go to, not a step: use one such as {better}."
    ));
}

fn fraction(context: &Context<'_>, rule: RuleAt<'_>) {
    let is_fraction = |threshold: &f64| 0.0 < *threshold && *threshold < 1.0;
    let on_cpu = |rule: &RuleAt<'_>| rule.reads(Metric::is_cpu) && is_level(*rule);
    // To scale in only below half a percent can be meant, but not to scale out above it.
    let mut outs = rule.profile.rules().filter(on_cpu).filter_map(RuleAt::out_above);
    let is_slip = on_cpu(&rule) && outs.any(|above| is_fraction(&above));
    let Some(threshold) = rule.threshold.filter(|it| is_slip && is_fraction(it)) else { return };
    let meant = words::number(100.0 * threshold, 2);
    context
        .report(
            rule.trigger_path("threshold"),
            format!("{rule} has a threshold of {threshold}% CPU, since CPU runs from 0 to 100"),
        )
        .remedy(format!("For {meant}%, write {meant}."))
        .replace(meant);
}

fn added_up(context: &Context<'_>, rule: RuleAt<'_>) {
    let Some(Rule { trigger, .. }) = rule.complete() else { return };
    let grains = trigger.window.div_duration_f64(trigger.grain);
    let (key, what) = match (trigger.statistic, trigger.aggregation) {
        (Statistic::Count, _) => {
            ("statistic", "counts samples, whatever load they show".to_owned())
        }
        (_, Aggregation::Count) => {
            ("timeAggregation", "counts grains, whatever load they show".to_owned())
        }
        // A threshold over 100 shows that a sum is meant.
        (_, Aggregation::Total) if grains >= 2.0 && trigger.threshold <= 100.0 => {
            let (count, level) =
                (words::number(grains, 0), rule.amount(trigger.threshold / grains));
            (
                "timeAggregation",
                format!(
                    "adds up {count} percentages, so a steady {level} reaches its threshold of {}",
                    trigger.threshold
                ),
            )
        }
        _ => return,
    };
    context
        .report(rule.trigger_path(key), format!("{rule} {what}"))
        .remedy("Use `Average`.")
        .replace_text(Aggregation::Average);
}

fn divided(context: &Context<'_>, rule: RuleAt<'_>) {
    let (Some(true), Some(threshold), Some((minimum, maximum))) =
        (rule.divide_per_instance, rule.threshold, rule.profile.range())
    else {
        return;
    };
    // The smallest size on which the rule can act, and on which dividing makes a difference.
    let units = match rule.direction {
        Some(Direction::Increase) => Some(minimum.max(Units(2))).filter(|&units| units < maximum),
        Some(Direction::Decrease) => Some(context.ladder.above(minimum)),
        _ => None,
    };
    let Some(units) = units else { return };
    let problem = format!(
        "{rule} divides a percentage of all the units by their number, so on {units:#} its threshold of {} stands for {}",
        rule.amount(threshold),
        rule.amount(threshold * f64::from(units))
    );
    context
        .report(rule.trigger_path("dividePerInstance"), problem)
        .remedy("Write false.")
        .replace(false);
}
