//! A scale-out rule always fires.

use autobus_arm::metrics::Unit;
use autobus_engine::{Direction, Operator};

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::places::RuleAt;

pub(super) const CHECK: Check = Check {
    code: "rule-always-fires",
    severity: Severity::Error,
    title: "A scale-out rule always fires",
    about: "No value of its metric could keep an Increase rule from firing, as with CPU above -75. \
            The target climbs to its maximum and stays there, since a rule that scales out also \
            forbids every scale-in. Percentages and the metrics of Service Bus are judged; another \
            metric may go below zero.",
    run: check,
};

fn check(context: &Context<'_>) {
    for rule in context.rules().filter(|&rule| always_fires(context, rule)) {
        let (Some(metric), Some(operator), Some(threshold)) =
            (&rule.metric, rule.operator, rule.threshold)
        else {
            continue;
        };
        let problem = format!(
            "{rule} scales out when `{:.80}` is {operator} {}, which it always is, so the profile \
             grows whatever the load and never scales in",
            metric.name,
            rule.amount(threshold),
        );
        let report = context.report(rule.trigger_path("threshold"), problem);
        if threshold < 0.0 && rule.fires_high() == Some(true) {
            report.remedy(format!("{} was probably meant.", -threshold)).replace(-threshold);
        } else {
            report.remedy(
                "Use a threshold that the metric is sometimes short of. To hold a size, make it \
                 the profile's `minimum`.",
            );
        }
    }
}

pub(super) fn always_fires(context: &Context<'_>, rule: RuleAt<'_>) -> bool {
    let (Some(operator), Some(threshold)) = (rule.operator, rule.threshold) else { return false };
    let is_of_service_bus =
        context.source_type(rule).is_some_and(|kind| kind.starts_with("microsoft.servicebus/"));
    let is_never_negative = is_of_service_bus || rule.reads_percentage();
    if !rule.goes(Direction::Increase) || rule.profile.is_fixed() || !is_never_negative {
        return false;
    }
    let is_bounded = context.definition(rule).is_some_and(|it| it.unit == Unit::Percent);
    let highest = if is_bounded && rule.is_level() { 100.0 } else { f64::INFINITY };
    match operator {
        Operator::GreaterThan => threshold < 0.0,
        Operator::GreaterThanOrEqual => threshold <= 0.0,
        Operator::LessThan => threshold > highest,
        Operator::LessThanOrEqual => threshold >= highest,
        Operator::NotEquals => !(0.0..=highest).contains(&threshold),
        Operator::Equals => false,
    }
}
