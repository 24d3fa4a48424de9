//! A value that Azure's schema requires is left out.

use std::fmt::Display;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "implied-value",
    severity: Severity::Note,
    title: "A value that Azure's schema requires is left out",
    about: "A profile has no `rules`, or a rule no `statistic` or `timeAggregation`. They are \
            taken as none and `Average`. Azure does not document whether it does the same.",
    run: check,
};

fn check(context: &Context<'_>) {
    let report = |holder: &dyn Display, path: String, implied: &str| {
        let key = path.rsplit('.').next().unwrap_or_default();
        if context.lacks(&path) {
            context
                .report(&path, format!("{holder} has no `{key}`, which Azure's schema requires"))
                .remedy(format!(
                    "Write `{}`, which is how it is read here.",
                    context.found.dialect.assignment(key, implied)
                ));
        }
    };
    for profile in context.profiles() {
        report(&profile, profile.path("rules"), "[]");
    }
    for rule in context.rules() {
        for key in ["statistic", "timeAggregation"] {
            report(&rule, rule.trigger_path(key), "\"Average\"");
        }
    }
}
