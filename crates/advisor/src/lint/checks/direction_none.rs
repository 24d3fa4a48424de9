//! A rule has no direction.

use autobus_engine::Direction;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "direction-none",
    severity: Severity::Warning,
    title: "A rule has no direction",
    about: "`direction` is `None`, as `az monitor autoscale rule create --scale to N` writes it. \
            Azure evaluates only Increase and Decrease rules.",
    run: check,
};

fn check(context: &Context<'_>) {
    for rule in context.rules().filter(|rule| rule.goes(Direction::None)) {
        let meant = if rule.fires_high() == Some(false) {
            Direction::Decrease
        } else {
            Direction::Increase
        };
        let problem = format!(
            "{rule} is neither scale-out nor scale-in, and users report that Azure does not act on \
             it"
        );
        context
            .report(rule.action_path("direction"), problem)
            .remedy(format!("Set `{meant}`."))
            .replace_text(meant);
    }
}
