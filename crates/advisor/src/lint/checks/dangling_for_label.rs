//! A `for` label names no profile.

use autobus_arm::words::closest;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "dangling-for-label",
    severity: Severity::Note,
    title: "A `for` label names no profile",
    about: "The portal and `az` end a recurrence with a profile named `{\"name\": ..., \"for\": \
            ...}`. Only start times decide what runs, but the portal pairs profiles by that label \
            to show an end time.",
    run: check,
};

fn check(context: &Context<'_>) {
    let names = || context.draft.profiles.iter().map(|profile| profile.name.as_str());
    for profile in context.profiles() {
        let Some(label) = profile.ends().filter(|label| !names().any(|name| name == label)) else {
            continue;
        };
        let problem = format!(
            "the name of profile {} says that it ends `{label:.80}`, but no profile has that name; \
             the schedule is not affected",
            profile.index + 1
        );
        let report = context.report(profile.path("name"), problem);
        if let Some(meant) = closest(&label, names().filter(|name| *name != profile.name)) {
            report.remedy(format!("`{meant:.80}` was probably meant."));
        }
    }
}
