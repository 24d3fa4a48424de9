//! A rule scales the wrong way.

use autobus_engine::{Direction, Metric, Operator, words};

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "inverted-rule",
    severity: Severity::Warning,
    title: "A rule scales the wrong way",
    about: "A Decrease rule fires on high load, or an Increase rule on low load, usually after one \
            rule was copied from the other. Metrics of what is available, free, idle or remaining \
            are left alone.",
    run: check,
};

fn check(context: &Context<'_>) {
    let measures_load = |metric: &Metric| {
        let name = metric.name.to_lowercase();
        !["availab", "free", "idle", "remaining", "health"].iter().any(|word| name.contains(word))
    };
    for rule in context.rules().filter(|rule| rule.reads(measures_load)) {
        let (asks, side, harm) = match (rule.direction, rule.fires_high()) {
            (Some(Direction::Decrease), Some(true)) => {
                ("less", "above", "it never shrinks an idle target")
            }
            (Some(Direction::Increase), Some(false)) => {
                ("more", "below", "it never grows a busy target")
            }
            _ => continue,
        };
        let meant = match rule.operator {
            Some(Operator::GreaterThan) => Operator::LessThan,
            Some(Operator::GreaterThanOrEqual) => Operator::LessThanOrEqual,
            Some(Operator::LessThan) => Operator::GreaterThan,
            _ => Operator::GreaterThanOrEqual,
        };
        let metric = rule.metric.as_ref().map(words::metric).unwrap_or_default();
        let threshold = rule
            .threshold
            .map_or_else(|| "its threshold".to_owned(), |threshold| rule.amount(threshold));
        let problem = format!(
            "{rule} asks for {asks} capacity when {metric} is {side} {threshold}, so {harm}"
        );
        context
            .report(rule.trigger_path("operator"), problem)
            .remedy(format!("`{meant}` was probably meant."))
            .replace_text(meant);
    }
}
