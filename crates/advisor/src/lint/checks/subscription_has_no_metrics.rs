//! A rule reads a topic's subscription.

use autobus_engine::Dimension;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::places::RuleAt;

pub(super) const CHECK: Check = Check {
    code: "subscription-has-no-metrics",
    severity: Severity::Warning,
    title: "A rule reads a topic's subscription",
    about: "`metricResourceUri` or an `EntityName` filter names a subscription. Azure Monitor has \
            metrics only for queues and topics (by its list of July 2026), so the rule gets no \
            data.",
    run: check,
};

const SUBSCRIPTION_TYPE: &str = "microsoft.servicebus/namespaces/topics/subscriptions";

fn check(context: &Context<'_>) {
    for rule in context.rules() {
        let Some(key) = key_naming_a_subscription(context, rule) else { continue };
        let problem = format!(
            "{rule} reads a topic's subscription, for which Azure Monitor has no metrics, so it \
             gets no data"
        );
        context.report(rule.trigger_path(&key), problem).remedy(
            "Read the namespace's `ActiveMessages` with the topic as its `EntityName`, or forward \
             the subscription to a queue and read that.",
        );
    }
}

fn key_naming_a_subscription(context: &Context<'_>, rule: RuleAt<'_>) -> Option<String> {
    if context.source_type(rule).as_deref() == Some(SUBSCRIPTION_TYPE) {
        return Some("metricResourceUri".to_owned());
    }
    context.definition(rule)?;
    let is_subscription = |entity: &String| entity.to_lowercase().contains("/subscriptions/");
    let names_one = |filter: &Dimension| filter.values.iter().any(is_subscription);
    let index = rule.metric.as_ref()?.dimensions.iter().position(names_one)?;
    Some(format!("dimensions[{index}].Values"))
}
