//! The cache alone can scale the namespace out.

use autobus_engine::Metric;

use super::memory_blocks_scale_in::MEMORY_THRESHOLD;
use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "memory-scale-out-too-low",
    severity: Severity::Warning,
    title: "The cache alone can scale the namespace out",
    about: "An Increase rule on `NamespaceMemoryUsage` has a threshold below 90. Most of that \
            memory is cache, which grows with no load behind it.",
    run: check,
};

fn check(context: &Context<'_>) {
    for rule in context.rules().filter(|rule| rule.reads(Metric::is_memory)) {
        let Some(above) = rule.out_above().filter(|&threshold| threshold < MEMORY_THRESHOLD) else {
            continue;
        };
        let problem = format!(
            "{rule} scales out when memory is above {}, which the cache alone can pass, so it buys \
             units with no load behind them",
            rule.amount(above)
        );
        context
            .report(rule.trigger_path("threshold"), problem)
            .remedy("Use 90.")
            .replace(MEMORY_THRESHOLD);
    }
}
