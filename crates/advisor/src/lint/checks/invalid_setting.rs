//! Azure refuses this value.

use autobus_arm::autoscale::ErrorKind;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "invalid-setting",
    severity: Severity::Error,
    title: "Azure refuses this value",
    about: "A required value is missing or malformed, a name is not one of its enum's, or there \
            are more than 20 profiles, more than 10 rules in one, or two profiles with no \
            schedule. Note that `statistic` says `Max` and `Sum` where `timeAggregation` says \
            `Maximum` and `Total`.",
    run: check,
};

fn check(context: &Context<'_>) {
    let errors = context.draft.problems.iter().chain(&context.draft.refused_by_azure);
    for error in errors.filter(|error| error.kind == ErrorKind::Invalid) {
        let report = context.relay(error);
        if let Some(replacement) = &error.replacement {
            report.remedy(format!("{replacement} was probably meant."));
        }
    }
}
