//! A scale-in rule counts dead letters.

use autobus_arm::metrics;
use autobus_engine::{Direction, Metric};

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::places::RuleAt;

pub(super) const CHECK: Check = Check {
    code: "dead-letters-block-scale-in",
    severity: Severity::Warning,
    title: "A scale-in rule counts dead letters",
    about: "A Decrease rule reads `Messages`, `DeadletteredMessages` or a queue's `MessageCount`. \
            All count dead-lettered messages, which stay until someone removes them, so a pile of \
            them blocks scale-in for good. `ActiveMessages` counts only what waits to be received.",
    run: check,
};

fn check(context: &Context<'_>) {
    let reads_an_entity = |rule: RuleAt<'_>| {
        let kind = context.source_type(rule).unwrap_or_default();
        kind.starts_with("microsoft.servicebus/namespaces/")
    };
    let counts_dead_letters = |rule: RuleAt<'_>, metric: &Metric| {
        ["Messages", "DeadletteredMessages", "MessageCount"]
            .iter()
            .any(|name| metric.name.eq_ignore_ascii_case(name))
            && (context.definition(rule).is_some() || reads_an_entity(rule))
    };
    for rule in context.rules().filter(|rule| rule.goes(Direction::Decrease)) {
        let Some(Metric { name, .. }) =
            rule.metric.as_ref().filter(|metric| counts_dead_letters(rule, metric))
        else {
            continue;
        };
        let many = rule
            .threshold
            .map_or_else(|| "enough".to_owned(), |threshold| rule.amount(threshold.max(1.0)));
        let problem = format!(
            "{rule} scales in on `{name}`, which includes dead letters, so {many} of them block \
             scale-in until someone removes them"
        );
        let report = context
            .report(rule.trigger_path("metricName"), problem)
            .remedy("Use the namespace's `ActiveMessages`.");
        if metrics::find(name).is_some() {
            report.replace_text("ActiveMessages");
        }
    }
}
