//! The setting has no target.

use crate::lint::check::Check;
use crate::lint::context::{Context, TARGET};
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "no-target",
    severity: Severity::Error,
    title: "The setting has no target",
    about: "`targetResourceUri` is absent, and Azure refuses such a setting. For bare profiles \
            this is a note, and they are checked as if they were for Service Bus.",
    run: check,
};

fn check(context: &Context<'_>) {
    if context.lacks(TARGET) {
        let enabled = context.found.dialect.assignment("enabled", "true");
        let problem =
            "the setting has no `targetResourceUri`, and is checked as if it were for Service Bus";
        context
            .report(TARGET, problem)
            .remedy(format!("Azure needs the namespace's id there, and `{enabled}` beside it."))
            .note_if(context.is_bare());
    }
}
