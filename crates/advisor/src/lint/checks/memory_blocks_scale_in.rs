//! A memory rule can block scale-in on an idle namespace.

use autobus_engine::Metric;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "memory-blocks-scale-in",
    severity: Severity::Warning,
    title: "A memory rule can block scale-in on an idle namespace",
    about: "A Decrease rule on `NamespaceMemoryUsage` has a threshold below 90. All Decrease rules \
            must hold at once, and Service Bus keeps its message cache until memory is near 80%.",
    run: check,
};

/// Microsoft's threshold for memory, out and in ("Automatically update messaging units").
pub(super) const MEMORY_THRESHOLD: f64 = 90.0;

fn check(context: &Context<'_>) {
    for rule in context.rules().filter(|rule| rule.reads(Metric::is_memory)) {
        let Some(below) = rule.in_below().filter(|&threshold| threshold < MEMORY_THRESHOLD) else {
            continue;
        };
        let problem = format!(
            "{rule} lets the namespace scale in only while memory is below {}; all Decrease rules \
             must hold at once, and Service Bus keeps its message cache until memory is near 80%, \
             so this can block scale-in on an idle namespace",
            rule.amount(below)
        );
        context
            .report(rule.trigger_path("threshold"), problem)
            .remedy("Use 90, or remove the rule.")
            .replace(MEMORY_THRESHOLD);
    }
}
