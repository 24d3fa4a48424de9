//! Checks on the metrics of a namespace that rules read.

use autobus_arm::json::Sketch;
use autobus_arm::metrics::{Definition, Unit};
use autobus_arm::words::{closest, list};
use autobus_arm::{NAMESPACE_TYPE, metrics};
use autobus_engine::{CPU, Dimension, Direction, MEMORY, Metric};

use super::context::{Context, RuleAt};
use super::{Check, Severity};

/// Microsoft's threshold for memory, out and in ("Automatically update messaging units").
const MEMORY_THRESHOLD: f64 = 90.0;

pub(super) const CHECKS: &[Check] = &[
    Check {
        code: "unknown-metric",
        severity: Severity::Error,
        title: "A namespace has no such metric",
        about: "`metricName` is not a metric of the namespace in `metricResourceUri`, often because the rule came \
                from a setting for App Service or a scale set. Azure refuses it, or the rule never has data.",
        run: unknown_metric,
    },
    Check {
        code: "unknown-dimension",
        severity: Severity::Warning,
        title: "A metric has no such dimension",
        about: "A rule filters a namespace's metric by a dimension that it lacks. A queue or a topic is \
                `EntityName`, and CPU and memory cannot be told apart by it.",
        run: unknown_dimension,
    },
    Check {
        code: "load-of-another-namespace",
        severity: Severity::Note,
        title: "A rule reads the load of another namespace",
        about: "A rule reads the CPU or memory of another namespace than the target. That suits a standby which \
                follows its primary; otherwise the rule was copied from another setting.",
        run: another_namespace,
    },
    Check {
        code: "memory-blocks-scale-in",
        severity: Severity::Warning,
        title: "A memory rule can block scale-in on an idle namespace",
        about: "A Decrease rule on `NamespaceMemoryUsage` has a threshold below 90. All Decrease rules must hold \
                at once, and Service Bus keeps its message cache until memory is near 80%.",
        run: memory_blocks_scale_in,
    },
    Check {
        code: "memory-scale-out-too-low",
        severity: Severity::Warning,
        title: "The cache alone can scale the namespace out",
        about: "An Increase rule on `NamespaceMemoryUsage` has a threshold below 90. Most of that memory is \
                cache, which grows with no load behind it.",
        run: memory_scale_out_too_low,
    },
    Check {
        code: "memory-flapping-estimate",
        severity: Severity::Note,
        title: "Azure's flapping estimate turns a memory rule against scale-in",
        about: "By its documented formula, Azure doubles every metric when it weighs halving the units. An \
                Increase rule at 90% memory therefore blocks scale-in whenever memory is above 45%, cache or \
                not. The `rules` policy of autobus leaves memory out of that estimate.",
        run: memory_flapping_estimate,
    },
    Check {
        code: "dead-letters-block-scale-in",
        severity: Severity::Warning,
        title: "A scale-in rule counts dead letters",
        about: "A Decrease rule reads `Messages`, `DeadletteredMessages` or a queue's `MessageCount`. \
                All count dead-lettered messages, which stay until someone removes them, so a pile of them \
                blocks scale-in for good. `ActiveMessages` counts only what waits to be received.",
        run: dead_letters,
    },
];

/// Whether the rule reads a resource of this type, or a child of one.
fn is_of(context: &Context<'_>, rule: RuleAt<'_>, resource_type: impl Fn(&str) -> bool) -> bool {
    match &rule.source {
        None => context.is_service_bus() && resource_type(&NAMESPACE_TYPE.to_lowercase()),
        Some(id) => id.resource_type().is_some_and(|kind| resource_type(&kind.to_lowercase())),
    }
}

/// The metric that a rule reads, if it is one of a namespace's.
pub(super) fn definition(context: &Context<'_>, rule: RuleAt<'_>) -> Option<&'static Definition> {
    let metric = rule.metric.as_ref()?;
    metrics::find(&metric.name)
        .filter(|_| is_of(context, rule, |kind| kind.eq_ignore_ascii_case(NAMESPACE_TYPE)))
}

fn unknown_metric(context: &Context<'_>) {
    for rule in context.rules() {
        let is_unknown = |metric: &&Metric| {
            is_of(context, rule, |kind| kind.eq_ignore_ascii_case(NAMESPACE_TYPE))
                && metrics::find(&metric.name).is_none()
        };
        let Some(Metric { name, .. }) = rule.metric.as_ref().filter(is_unknown) else { continue };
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
        let report = context.report(
            rule.trigger_path("metricName"),
            format!(
                "{rule} reads `{name:.80}`, which a namespace does not have, so it gets no data"
            ),
        );
        match meant.or_else(|| closest(name, metrics::ALL.iter().map(|metric| metric.name))) {
            Some(meant) => report.remedy(format!("Use `{meant}`.")).replace_text(meant),
            None => report.remedy(format!(
                "The usual ones are `{CPU}`, `ThrottledRequests` and `ActiveMessages`."
            )),
        };
    }
}

fn unknown_dimension(context: &Context<'_>) {
    for rule in context.rules() {
        let Some((metric, known)) = rule.metric.as_ref().zip(definition(context, rule)) else {
            continue;
        };
        for (index, Dimension { name, .. }) in metric.dimensions.iter().enumerate() {
            if known.dimensions.iter().any(|known| known.eq_ignore_ascii_case(name)) {
                continue;
            }
            let report = context.report(
                rule.trigger_path(&format!("dimensions[{index}].DimensionName")),
                format!(
                    "{rule} filters `{}` by `{name:.80}`, a dimension that it does not have",
                    known.name
                ),
            );
            let names = list(known.dimensions.iter().map(|name| format!("`{name}`")), "and");
            match known.dimensions {
                [] => report.remedy("It has none; remove the filter."),
                ["EntityName"] => report.remedy("Use `EntityName`.").replace_text("EntityName"),
                _ => report.remedy(format!("It has only {names}.")),
            };
        }
    }
}

fn another_namespace(context: &Context<'_>) {
    let namespace_name = |id: &Sketch| {
        let name = id.resource_name().filter(|_| id.is_type(NAMESPACE_TYPE))?;
        name.known().map(str::to_owned)
    };
    let Some(target) = context.target().and_then(namespace_name) else { return };
    for rule in context.rules() {
        let load = definition(context, rule).filter(|known| known.unit == Unit::Percent);
        let other = rule.source.as_ref().and_then(namespace_name);
        let other = other.filter(|other| !other.eq_ignore_ascii_case(&target));
        let Some((load, other)) = load.zip(other) else { continue };
        let problem = format!(
            "{rule} scales `{target:.80}` on the `{}` of `{other:.80}`, which its units do not change",
            load.name,
        );
        context
            .report(rule.trigger_path("metricResourceUri"), problem)
            .remedy("Use the target's id, unless it is meant to follow the other.");
    }
}

fn memory_blocks_scale_in(context: &Context<'_>) {
    for rule in context.rules().filter(|rule| rule.reads(Metric::is_memory)) {
        let Some(below) = rule.in_below().filter(|&threshold| threshold < MEMORY_THRESHOLD) else {
            continue;
        };
        let problem = format!(
            "{rule} lets the namespace scale in only while memory is below {}; all Decrease rules must hold at \
             once, and Service Bus keeps its message cache until memory is near 80%, so this can block scale-in on \
             an idle namespace",
            rule.amount(below)
        );
        context
            .report(rule.trigger_path("threshold"), problem)
            .remedy("Use 90, or remove the rule.")
            .replace(MEMORY_THRESHOLD);
    }
}

fn memory_scale_out_too_low(context: &Context<'_>) {
    for rule in context.rules().filter(|rule| rule.reads(Metric::is_memory)) {
        let Some(above) = rule.out_above().filter(|&threshold| threshold < MEMORY_THRESHOLD) else {
            continue;
        };
        let problem = format!(
            "{rule} scales out when memory is above {}, which the cache alone can pass, so it buys units with no load behind them",
            rule.amount(above)
        );
        context
            .report(rule.trigger_path("threshold"), problem)
            .remedy("Use 90.")
            .replace(MEMORY_THRESHOLD);
    }
}

fn memory_flapping_estimate(context: &Context<'_>) {
    for rule in
        context.rules().filter(|rule| rule.reads(Metric::is_memory) && !rule.profile.is_fixed())
    {
        let scales_in = rule.profile.rules().any(|other| other.goes(Direction::Decrease));
        let Some(above) = rule.out_above().filter(|_| scales_in) else { continue };
        let problem = format!(
            "Azure doubles memory when it weighs halving the units, so {rule}, which scales out above {}, blocks \
             every scale-in while memory is above {}",
            rule.amount(above),
            rule.amount(above / 2.0)
        );
        context.report(rule.trigger_path("threshold"), problem).remedy("Remove the rule, or use the `rules` policy of autobus, which leaves memory out of the estimate.");
    }
}

fn dead_letters(context: &Context<'_>) {
    let counts_dead_letters = |rule: RuleAt<'_>, metric: &Metric| {
        ["Messages", "DeadletteredMessages", "MessageCount"]
            .iter()
            .any(|name| metric.name.eq_ignore_ascii_case(name))
            && is_of(context, rule, |kind| {
                match kind.strip_prefix(&NAMESPACE_TYPE.to_lowercase()) {
                    Some("") => metrics::find(&metric.name).is_some(),
                    child => child.is_some(),
                }
            })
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
            "{rule} scales in on `{name}`, which includes dead letters, so {many} of them block scale-in until someone removes them"
        );
        let report = context
            .report(rule.trigger_path("metricName"), problem)
            .remedy("Use the namespace's `ActiveMessages`.");
        if metrics::find(name).is_some() {
            report.replace_text("ActiveMessages");
        }
    }
}
