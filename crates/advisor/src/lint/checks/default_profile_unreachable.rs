//! The default profile never runs.

use autobus_engine::Schedule;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::schedules::{likely_end, recurring};

pub(super) const CHECK: Check = Check {
    code: "default-profile-unreachable",
    severity: Severity::Warning,
    title: "The default profile never runs",
    about: "A recurrence has no end: it runs until another one starts. So a single recurring \
            profile is active all week, and the profile with no schedule never is. With several \
            recurrences the week is at least shared, and this is a note; the copies that `az` \
            makes of the default are not reported.",
    run: check,
};

fn check(context: &Context<'_>) {
    let Some(default) =
        context.profiles().find(|profile| profile.schedule == Some(Schedule::Default))
    else {
        return;
    };
    let why = "a recurrence has no end: it runs until another recurrence starts";
    let is_certain = context.profiles().all(|profile| profile.schedule.is_some());
    match recurring(context.draft).collect::<Vec<_>>()[..] {
        [(only, weekly)] if is_certain => {
            let end = likely_end(weekly);
            let path = only.path("recurrence");
            let (only, default) = (only.quoted(), default.quoted());
            let problem = format!("{why}, so {only} is active all week and {default} never runs");
            context.report(path, problem).remedy(format!(
                "Give {default} a recurrence that starts when {only} should end, such as {end}."
            ));
        }
        [_, _, ..] if !recurring(context.draft).any(|(profile, _)| profile.ends().is_some()) => {
            let problem = format!(
                "{why}, so the recurring profiles share the whole week and {} never runs",
                default.quoted()
            );
            context
                .report(default.path("name"), problem)
                .remedy("Give it a recurrence of its own, or remove it.")
                .note();
        }
        _ => {}
    }
}
