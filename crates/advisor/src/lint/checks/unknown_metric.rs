//! A namespace has no such metric.

use autobus_arm::metrics;
use autobus_arm::words::closest;
use autobus_engine::{CPU, MEMORY, Metric};

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "unknown-metric",
    severity: Severity::Error,
    title: "A namespace has no such metric",
    about: "`metricName` is not a metric of the namespace in `metricResourceUri`, often because \
            the rule came from a setting for App Service or a scale set. Azure refuses it, or the \
            rule never has data.",
    run: check,
};

fn check(context: &Context<'_>) {
    for rule in context.rules() {
        let Some(Metric { name, .. }) = &rule.metric else { continue };
        if !context.reads_a_namespace(rule) || metrics::find(name).is_some() {
            continue;
        }
        let lower = name.to_lowercase();
        let by_word = [
            ("cpu", CPU),
            ("processor", CPU),
            ("memory", MEMORY),
            ("messagecount", "ActiveMessages"),
            ("queue", "ActiveMessages"),
        ];
        let meant =
            by_word.into_iter().find(|(word, _)| lower.contains(word)).map(|(_, meant)| meant);
        let problem = format!(
            "{rule} reads `{name:.80}`, which a namespace does not have, so it gets no data"
        );
        let report = context.report(rule.trigger_path("metricName"), problem);
        match meant.or_else(|| closest(name, metrics::ALL.iter().map(|metric| metric.name))) {
            Some(meant) => report.remedy(format!("Use `{meant}`.")).replace_text(meant),
            None => report.remedy(format!(
                "The usual ones are `{CPU}`, `ThrottledRequests` and `ActiveMessages`."
            )),
        };
    }
}
