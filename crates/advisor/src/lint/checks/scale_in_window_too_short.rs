//! A scale-in rule looks at too little time.

use autobus_engine::{Direction, words};
use jiff::SignedDuration;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::places::RuleAt;

pub(super) const CHECK: Check = Check {
    code: "scale-in-window-too-short",
    severity: Severity::Warning,
    title: "A scale-in rule looks at too little time",
    about: "A Decrease rule for a namespace has a `timeWindow` under 10 minutes. Its metrics can \
            be 5 to 10 minutes old, so a pause between two bursts removes units just before they \
            are needed.",
    run: check,
};

fn check(context: &Context<'_>) {
    for rule in context.rules().filter(|&rule| has_short_scale_in_window(context, rule)) {
        // A window of seconds is left to `duration-refused`.
        let Some(window) = rule.window.filter(|window| window.as_mins() >= 1) else { continue };
        let problem = format!(
            "{rule} scales in on {} of data; metrics can be 5 to 10 minutes old, so a pause \
             between two bursts removes units just before they are needed",
            words::duration(window)
        );
        context
            .report(rule.trigger_path("timeWindow"), problem)
            .remedy("Use more than 10 minutes.")
            .replace_text("PT20M");
    }
}

pub(super) fn has_short_scale_in_window(context: &Context<'_>, rule: RuleAt<'_>) -> bool {
    context.is_service_bus()
        && rule.goes(Direction::Decrease)
        && rule.window.is_some_and(|window| window < SignedDuration::from_mins(10))
}
