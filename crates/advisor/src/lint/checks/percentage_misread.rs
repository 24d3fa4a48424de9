//! A rule does not compare a percentage with a percentage.

use autobus_engine::{Aggregation, Direction, Metric, Rule, Statistic, Units, words};

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::places::RuleAt;

pub(super) const CHECK: Check = Check {
    code: "percentage-misread",
    severity: Severity::Warning,
    title: "A rule does not compare a percentage with a percentage",
    about: "A namespace's CPU and memory run from 0 to 100, over all its units. A rule gives CPU's \
            threshold as a fraction such as 0.75, compares a `Total` or a `Count` with a \
            percentage, or sets `dividePerInstance`.",
    run: check,
};

fn check(context: &Context<'_>) {
    let is_load = |metric: &Metric| metric.is_cpu() || metric.is_memory();
    for rule in context.rules().filter(|it| it.reads(is_load) && !it.profile.is_fixed()) {
        threshold_is_a_fraction(context, rule);
        percentages_are_added_up(context, rule);
        percentage_is_divided(context, rule);
    }
}

fn threshold_is_a_fraction(context: &Context<'_>, rule: RuleAt<'_>) {
    let is_fraction = |threshold: &f64| 0.0 < *threshold && *threshold < 1.0;
    let on_cpu = |rule: &RuleAt<'_>| rule.reads(Metric::is_cpu) && rule.is_level();
    // To scale in only below half a percent can be meant, but not to scale out above it.
    let mut outs = rule.profile.rules().filter(on_cpu).filter_map(RuleAt::out_above);
    let is_slip = on_cpu(&rule) && outs.any(|above| is_fraction(&above));
    let Some(threshold) = rule.threshold.filter(|it| is_slip && is_fraction(it)) else { return };
    let meant = words::number(100.0 * threshold, 2);
    let problem =
        format!("{rule} has a threshold of {threshold}% CPU, since CPU runs from 0 to 100");
    context
        .report(rule.trigger_path("threshold"), problem)
        .remedy(format!("For {meant}%, write {meant}."))
        .replace(meant);
}

fn percentages_are_added_up(context: &Context<'_>, rule: RuleAt<'_>) {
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

fn percentage_is_divided(context: &Context<'_>, rule: RuleAt<'_>) {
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
        "{rule} divides a percentage of all the units by their number, so on {units:#} its \
         threshold of {} stands for {}",
        rule.amount(threshold),
        rule.amount(threshold * f64::from(units))
    );
    context
        .report(rule.trigger_path("dividePerInstance"), problem)
        .remedy("Write false.")
        .replace(false);
}
