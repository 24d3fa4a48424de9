//! The target has a setting already.

use autobus_arm::json::Sketch;

use crate::lint::check::Check;
use crate::lint::context::{Context, TARGET};
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "several-settings",
    severity: Severity::Error,
    title: "The target has a setting already",
    about: "Two settings in one file have the same target. A resource can have only one, so Azure \
            refuses the second.",
    run: check,
};

fn check(context: &Context<'_>) {
    let is_certain = |id: &&Sketch| context.found.doubt.is_none() && id.is_exact();
    let Some((target, name)) = context.target().filter(is_certain).zip(context.found.name_sketch())
    else {
        return;
    };
    let mut targets = context.earlier.targets.borrow_mut();
    let first = targets.entry(target.key()).or_insert_with(|| name.clone());
    // Under one name they are one resource, deployed twice.
    if first.key() != name.key() {
        context
            .report(
                TARGET,
                format!(
                    "`{:.80}` has the setting `{first:.80}` already, and can have only one",
                    target.resource_name().unwrap_or_default()
                ),
            )
            .remedy("Put the profiles of both in one setting.");
    }
}
