//! A window is shorter than Azure documents.

use autobus_engine::words;

use super::scale_in_window_too_short::has_short_scale_in_window;
use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "short-window",
    severity: Severity::Warning,
    title: "A window is shorter than Azure documents",
    about: "A `timeWindow` is 1 to 4 minutes. Azure documents 5 minutes as the least; it has been \
            seen to take less, but so short a window may hold no data yet.",
    run: check,
};

fn check(context: &Context<'_>) {
    for rule in context.rules().filter(|&rule| !has_short_scale_in_window(context, rule)) {
        // A window of seconds is left to `duration-refused`.
        let Some(window) = rule.window.filter(|window| (1..5).contains(&window.as_mins())) else {
            continue;
        };
        let problem = format!(
            "{rule} has a window of {}; Azure documents 5 minutes as the least, and may refuse it \
             or find no data in it",
            words::duration(window)
        );
        context
            .report(rule.trigger_path("timeWindow"), problem)
            .remedy("Use 5 minutes or more.")
            .replace_text("PT5M");
    }
}
