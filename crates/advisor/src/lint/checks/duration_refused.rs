//! Azure refuses this duration.

use autobus_arm::autoscale::ErrorKind;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "duration-refused",
    severity: Severity::Error,
    title: "Azure refuses this duration",
    about: "Azure takes a grain of whole minutes, a grain or a window of 1 minute to 12 hours, a \
            window no shorter than its grain, a cooldown of 1 minute to 1 week, and a look-ahead \
            of 1 to 60 minutes. A local namespace also runs durations of seconds; switch this \
            check off for a setting that is only for rehearsal.",
    run: check,
};

fn check(context: &Context<'_>) {
    let errors = context.draft.problems.iter().chain(&context.draft.refused_by_azure);
    for error in errors.filter(|error| error.kind == ErrorKind::Duration) {
        context
            .relay(error)
            .remedy(format!("Azure takes {}.", error.replacement.as_deref().unwrap_or("\"PT5M\"")));
    }
}
