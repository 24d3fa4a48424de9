//! The thresholds are too close for scale-in to happen.

use autobus_engine::{Aggregation, Direction, Operator, words};

use super::rule_always_fires::always_fires;
use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::places::RuleAt;

pub(super) const CHECK: Check = Check {
    code: "flapping-thresholds",
    severity: Severity::Warning,
    title: "The thresholds are too close for scale-in to happen",
    about: "Before it scales in, Azure works out what the metric would be on the smaller size, and \
            stays put if that would fire an Increase rule. A namespace's step halves it, so the \
            scale-in threshold can be at most half the scale-out one. For other targets the step \
            down to the minimum is judged. Of several Decrease rules on one metric the strictest \
            counts. Memory is left to `memory-flapping-estimate`.",
    run: check,
};

const ROUNDING_ERROR: f64 = 1e-9;

fn check(context: &Context<'_>) {
    for rule in context
        .rules()
        .filter(|rule| !rule.profile.is_fixed() && rule.reads(|metric| !metric.is_memory()))
    {
        let Some(below) = rule.in_below().filter(|&below| !has_stricter_rule(rule, below)) else {
            continue;
        };
        let (ratio, step) = match rule.profile.minimum.map(|minimum| minimum.0.max(1)) {
            _ if context.is_service_bus() => (2.0, "halving the units".to_owned()),
            Some(least) => (
                f64::from(least + 1) / f64::from(least),
                format!("going from {} instances to {least}", least + 1),
            ),
            None => (1.0, "any step in".to_owned()),
        };
        // A rule that always fires has its own finding, and no threshold would work beside it.
        let outs = rule.profile.rules().filter(|&out| !always_fires(context, out));
        let outs = outs.filter_map(|out| Some((out, out.out_above()?, scale_between(rule, out)?)));
        let tightest = outs.min_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)));
        let Some((out, above, scale)) = tightest else { continue };
        // A count that is below 1 is 0, on any size.
        let waits_for_none = below <= 1.0
            && rule.operator == Some(Operator::LessThan)
            && rule.aggregation == Some(Aggregation::Total)
            && context.definition(rule).is_some_and(|metric| metric.is_counter);
        if waits_for_none || below * ratio * scale <= above + ROUNDING_ERROR {
            continue;
        }
        let highest = (above / scale / ratio * 100.0).floor() / 100.0;
        let problem = format!(
            "{rule} scales in below {}, but {step} turns that into about {}, above the {} that \
             scales out, so that step is skipped until {} is at or under {}",
            rule.amount(below),
            out.amount(below * ratio * scale),
            out.amount(above),
            rule.metric.as_ref().map(words::metric).unwrap_or_default(),
            rule.amount(highest),
        );
        let report = context.report(rule.trigger_path("threshold"), problem);
        if highest > 0.0 {
            report
                .remedy(format!("The highest threshold that works is {highest}."))
                .replace(highest);
        } else {
            let enough = out.amount(below * ratio * scale);
            report.remedy(format!("Raise the threshold that scales out to {enough} or more."));
        }
    }
}

/// Whether another scale-in rule on the same metric is, or may be, the harder one to meet.
fn has_stricter_rule(rule: RuleAt<'_>, below: f64) -> bool {
    let others = rule.profile.rules().filter(|other| other.goes(Direction::Decrease));
    others.filter(|other| other.fires_high() == Some(false)).any(|other| {
        scale_between(rule, other)
            .is_some_and(|scale| other.threshold.is_none_or(|it| it < below * scale))
    })
}

/// What a value of one rule comes to as a value of the other, if both measure the same thing.
fn scale_between(from: RuleAt<'_>, to: RuleAt<'_>) -> Option<f64> {
    let (one, other) = (from.metric.as_ref()?, to.metric.as_ref()?);
    let is_same = one.name.eq_ignore_ascii_case(&other.name)
        && (&one.resource, &one.dimensions, from.divide_per_instance)
            == (&other.resource, &other.dimensions, to.divide_per_instance);
    let adds_up = |rule: RuleAt<'_>| {
        matches!(rule.aggregation, Some(Aggregation::Total | Aggregation::Count))
    };
    match (is_same, adds_up(from), adds_up(to)) {
        (true, false, false) => Some(1.0),
        (true, true, true) => {
            Some(to.window?.div_duration_f64(from.window.filter(|window| !window.is_zero())?))
        }
        _ => None,
    }
}
