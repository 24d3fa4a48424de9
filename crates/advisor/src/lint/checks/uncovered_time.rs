//! No profile covers most of the time.

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::schedules::{fixed_dates, wall_clock};

pub(super) const CHECK: Check = Check {
    code: "uncovered-time",
    severity: Severity::Warning,
    title: "No profile covers most of the time",
    about: "Every profile has a fixed date. Outside those dates nothing scales, and the target \
            keeps whatever size it last had.",
    run: check,
};

fn check(context: &Context<'_>) {
    if fixed_dates(context.draft).count() < context.draft.profiles.len() {
        return;
    }
    let Some((last, date)) = fixed_dates(context.draft).max_by_key(|(_, date)| date.end) else {
        return;
    };
    let problem = format!(
        "every profile has a fixed date, so outside them, and for good after {} ends on {}, \
         nothing scales and the last size stays",
        last.quoted(),
        wall_clock(date, date.end)
    );
    context.report(last.path("fixedDate.end"), problem).remedy("Add a profile with no schedule.");
}
