//! A metric has no such dimension.

use autobus_arm::words::list;
use autobus_engine::Dimension;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "unknown-dimension",
    severity: Severity::Warning,
    title: "A metric has no such dimension",
    about: "A rule filters a namespace's metric by a dimension that it lacks. A queue or a topic \
            is `EntityName`, and CPU and memory cannot be told apart by it.",
    run: check,
};

fn check(context: &Context<'_>) {
    for rule in context.rules() {
        let Some((metric, known)) = rule.metric.as_ref().zip(context.definition(rule)) else {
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
