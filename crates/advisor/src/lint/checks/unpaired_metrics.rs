//! A profile scales out on one metric and in on another.

use autobus_engine::Direction;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::places::RuleAt;

pub(super) const CHECK: Check = Check {
    code: "unpaired-metrics",
    severity: Severity::Warning,
    title: "A profile scales out on one metric and in on another",
    about: "No metric is read by both an Increase rule and a Decrease rule of a profile. Nothing \
            then scales out when the scale-in metric is at its limit, and Azure's flapping \
            estimate cannot tell that a scale-in would bring the first metric straight back. \
            Microsoft advises a pair of rules on the same metric.",
    run: check,
};

fn check(context: &Context<'_>) {
    // A rule whose metric is unknown or misspelled may be the missing half of a pair.
    let is_clear = |rule: RuleAt<'_>| {
        let is_misspelled = context.reads_a_namespace(rule) && context.definition(rule).is_none();
        rule.direction.is_some() && rule.metric.is_some() && !is_misspelled
    };
    for profile in context.profiles().filter(|it| !it.is_fixed() && it.rules().all(is_clear)) {
        let going = |direction| profile.rules().filter(move |rule| rule.goes(direction));
        let (Some(out), Some(scale_in)) =
            (going(Direction::Increase).next(), going(Direction::Decrease).next())
        else {
            continue;
        };
        let is_paired = |rule| going(Direction::Decrease).any(|other| same_metric(rule, other));
        if going(Direction::Increase).any(is_paired) {
            continue;
        }
        let (out_metric, in_metric) = (metric_name(out), metric_name(scale_in));
        let problem = format!(
            "{profile} scales out on `{out_metric:.80}` but in on `{in_metric:.80}`, so nothing \
             scales it out however high `{in_metric:.80}` goes"
        );
        context
            .report(scale_in.trigger_path("metricName"), problem)
            .remedy(format!("Add an Increase rule on `{in_metric:.80}`."));
    }
}

fn metric_name(rule: RuleAt<'_>) -> String {
    rule.metric.as_ref().map(|metric| metric.name.clone()).unwrap_or_default()
}

fn same_metric(one: RuleAt<'_>, other: RuleAt<'_>) -> bool {
    metric_name(one).eq_ignore_ascii_case(&metric_name(other))
}
