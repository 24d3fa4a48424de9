//! No time zone has this name.

use autobus_arm::autoscale::ErrorKind;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "unknown-time-zone",
    severity: Severity::Error,
    title: "No time zone has this name",
    about: "`timeZone` is neither a Windows id nor an IANA name, so the schedule cannot be placed \
            in time. It is never taken as UTC.",
    run: check,
};

pub(super) const LIST_ZONES: &str =
    "`az monitor autoscale profile list-timezones` lists the names.";

fn check(context: &Context<'_>) {
    for error in context.draft.problems.iter().filter(|error| error.kind == ErrorKind::TimeZone) {
        context.relay(error).remedy(LIST_ZONES);
    }
}
