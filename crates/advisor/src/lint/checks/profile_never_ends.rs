//! A recurring profile runs all week.

use autobus_engine::Recurrence;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::places::ProfileAt;
use crate::lint::schedules::{fixed_dates, likely_end, recurring};

pub(super) const CHECK: Check = Check {
    code: "profile-never-ends",
    severity: Severity::Note,
    title: "A recurring profile runs all week",
    about: "The setting has one recurring profile and no default. A recurrence has a start but no \
            end, so the profile is active on every day and at every hour. With a default profile \
            this is `default-profile- unreachable`.",
    run: check,
};

fn check(context: &Context<'_>) {
    let Some((profile, weekly)) = endless_profile(context) else { return };
    // Several start times get their own finding, which says the same.
    if weekly.times().count() > 1 {
        return;
    }
    let problem = format!(
        "{profile} never ends: a recurrence runs until another one starts, so this one is active \
         all week"
    );
    let remedy =
        format!("Add a profile that starts when it should end, such as {}.", likely_end(weekly));
    context.report(profile.path("recurrence"), problem).remedy(remedy);
}

/// The only recurring profile, if every other one has a fixed date.
pub(super) fn endless_profile<'a>(
    context: &Context<'a>,
) -> Option<(ProfileAt<'a>, &'a Recurrence)> {
    let only = recurring(context.draft).next()?;
    (1 + fixed_dates(context.draft).count() == context.draft.profiles.len()).then_some(only)
}
