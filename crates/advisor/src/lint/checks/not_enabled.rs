//! The setting is not enabled.

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "not-enabled",
    severity: Severity::Warning,
    title: "The setting is not enabled",
    about: "`enabled` is false or absent. Azure takes an absent one as false, so the setting \
            deploys and no rule ever runs. Bare profiles, with no target, are not reported. It is \
            a note where autobus has taken over, which the tag `autobus` = `on` on the setting or \
            its namespace says.",
    run: check,
};

fn check(context: &Context<'_>) {
    let mut remedy = format!("Write `{}`.", context.found.dialect.assignment("enabled", "true"));
    if context.draft.enabled == Some(false) && context.is_handed_over() {
        let problem =
            "the setting is off, and its `autobus` tag says that autobus scales in its place";
        context.report("enabled", problem).note();
    } else if context.draft.enabled == Some(false) {
        if context.is_service_bus() {
            remedy += " If autobus has taken over, tag the setting `autobus` = `on` instead.";
        }
        context
            .report("enabled", "the setting has `enabled` false, so no rule or schedule runs")
            .remedy(remedy)
            .replace(true);
    } else if context.lacks("enabled") && !context.is_bare() {
        let problem =
            "the setting has no `enabled`, which Azure takes as off, so no rule would run";
        context.report("enabled", problem).remedy(remedy);
    }
}
