//! The minimum, default and maximum are out of order.

use autobus_arm::autoscale::ErrorKind;
use autobus_arm::words::list;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "capacity-out-of-order",
    severity: Severity::Error,
    title: "The minimum, default and maximum are out of order",
    about: "Azure requires minimum <= default <= maximum. The usual cause is a minimum that was \
            raised while the default stayed.",
    run: check,
};

fn check(context: &Context<'_>) {
    for error in
        context.draft.problems.iter().filter(|error| error.kind == ErrorKind::CapacityOrder)
    {
        let profile = context
            .profiles()
            .find(|profile| error.path.ends_with(&profile.path("capacity.default")));
        let bounds = profile.and_then(|profile| profile.minimum.zip(profile.maximum));
        let allowed = bounds.and_then(|(minimum, maximum)| match context.ladder.sizes() {
            Some(sizes) => Some(list(
                sizes.into_iter().filter(|size| (minimum..=maximum).contains(size)),
                "or",
            ))
            .filter(|sizes| !sizes.is_empty()),
            None => Some(format!("from {minimum} to {maximum}")),
        });
        context.relay(error).remedy(match allowed {
            Some(allowed) => format!("`default` must be {allowed}."),
            None => "Keep minimum <= default <= maximum.".to_owned(),
        });
    }
}
