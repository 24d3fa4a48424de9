//! Two fixed dates overlap.

use autobus_engine::FixedDate;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::schedules::{fixed_dates, wall_clock};

pub(super) const CHECK: Check = Check {
    code: "overlapping-fixed-dates",
    severity: Severity::Warning,
    title: "Two fixed dates overlap",
    about: "Where two fixed dates hold the same time, only the first in the list runs. One that \
            ends just as the next starts is not reported.",
    run: check,
};

fn check(context: &Context<'_>) {
    for (index, (later, date)) in fixed_dates(context.draft).enumerate() {
        let overlaps =
            |(_, other): &(_, &FixedDate)| other.start.max(date.start) < other.end.min(date.end);
        let Some((first, other)) = fixed_dates(context.draft).take(index).find(overlaps) else {
            continue;
        };
        let (from, to) = (
            wall_clock(date, other.start.max(date.start)),
            wall_clock(date, other.end.min(date.end)),
        );
        let key = if date.start >= other.start { "fixedDate.start" } else { "fixedDate.end" };
        let problem = format!(
            "{later} overlaps {} from {from} to {to}, and only {0} runs then, being first in the \
             list",
            first.quoted()
        );
        context
            .report(later.path(key), problem)
            .remedy("Move one of the dates, or put the profile that should win first.");
    }
}
