//! A profile scales in for as long as nothing fails.

use autobus_engine::{CPU, Direction, Metric};

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::places::RuleAt;

pub(super) const CHECK: Check = Check {
    code: "scales-in-until-throttled",
    severity: Severity::Warning,
    title: "A profile scales in for as long as nothing fails",
    about: "Every Decrease rule of a profile reads only throttling or errors. Those stay at zero \
            until the target is overloaded, so it scales in even at 94% CPU, and goes on until \
            requests fail.",
    run: check,
};

/// Parts of the names of metrics that count failures, in any service.
const FAILURE_WORDS: [&str; 5] = ["throttl", "error", "fail", "http4", "http5"];

fn check(context: &Context<'_>) {
    for profile in context.profiles().filter(|profile| !profile.is_fixed()) {
        let may_scale_in =
            |rule: &RuleAt<'_>| rule.direction.is_none_or(|it| it == Direction::Decrease);
        let mut scale_ins = profile.rules().filter(may_scale_in);
        let Some(first) = scale_ins.clone().find(|rule| rule.goes(Direction::Decrease)) else {
            continue;
        };
        if !scale_ins.all(|rule| rule.reads(counts_failures)) {
            continue;
        }
        let name = first.metric.as_ref().map_or("", |metric| &metric.name);
        let problem = format!(
            "{profile} scales in whenever `{name:.80}` is low, which it is at any load short of \
             overload, so it shrinks until requests fail"
        );
        let remedy = if context.is_service_bus() {
            format!(
                "Add a Decrease rule on `{CPU}`, such as below 25%, and an Increase rule above \
                 75%."
            )
        } else {
            "Add a pair of rules on a metric of load, such as CPU.".to_owned()
        };
        context.report(first.trigger_path("metricName"), problem).remedy(remedy);
    }
}

fn counts_failures(metric: &Metric) -> bool {
    let name = metric.name.to_lowercase();
    FAILURE_WORDS.iter().any(|word| name.contains(word))
}
