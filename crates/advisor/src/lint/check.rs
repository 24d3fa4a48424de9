//! What every check consists of.

use super::context::Context;
use super::finding::{Finding, Severity};
use autobus_arm::json::Span;

/// One kind of mistake.
#[derive(Debug)]
pub struct Check {
    /// Its stable name, by which it can be switched off.
    pub code: &'static str,
    /// How serious its findings are. A harmless form of the mistake may be only a note.
    pub severity: Severity,
    /// The problem in a few words.
    pub title: &'static str,
    /// When it is reported and why that hurts, in Markdown.
    pub about: &'static str,
    /// Looks at one setting, and reports what it finds.
    pub(super) run: fn(&Context<'_>),
}

impl Check {
    /// A finding of this check that is about a file, and not about one of its settings.
    pub(super) fn finding(&self, span: Span, problem: &str) -> Finding {
        Finding::new(self.code, self.severity, span, problem)
    }
}
