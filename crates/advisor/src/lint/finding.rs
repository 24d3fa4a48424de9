//! What a check finds.

use std::fmt;

use autobus_arm::autoscale::{Dialect, Survey};
use autobus_arm::json::Span;
use autobus_arm::words::list;
use autobus_engine::words::capitalised;
use serde::Serialize;

/// How serious a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing; nothing need change.
    Note,
    /// The setting can be deployed, but does not do what was likely meant.
    Warning,
    /// Azure refuses the setting, or it cannot work.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// One mistake in one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The code of its check.
    pub code: &'static str,
    /// How serious it is.
    pub severity: Severity,
    /// The problem with its numbers, and then what to do.
    pub message: String,
    /// The value concerned, from the top of the setting: `properties.profiles[0].capacity.maximum`.
    pub path: String,
    /// Where that value is written, if the setting came from a text.
    pub span: Span,
    /// JSON to put in the value's place, if one change plainly mends it.
    pub replacement: Option<String>,
    /// Where in `message` the remedy starts.
    remedy_at: usize,
}

impl Finding {
    /// The first part of the message: what is wrong.
    pub fn problem(&self) -> &str {
        self.message[..self.remedy_at].trim_end()
    }

    /// The rest of the message, which may be empty: what to do.
    pub fn remedy(&self) -> &str {
        &self.message[self.remedy_at..]
    }

    /// With the names that the user's file has for Azure's.
    pub(super) fn respelled(self, dialect: Dialect) -> Self {
        let problem = dialect.respell(&self.message[..self.remedy_at]);
        let remedy_at = problem.len();
        Self { message: problem + &dialect.respell(self.remedy()), remedy_at, ..self }
    }

    /// Says which of a document's settings it is about, if there are several.
    pub(super) fn naming_settings(mut self, survey: &Survey, mut settings: Vec<usize>) -> Self {
        const MAX_NAMED: usize = 3;
        if survey.settings.len() == 1 {
            return self;
        }
        settings.dedup();
        let name =
            |&index: &usize| format!("{} ({:.80})", index + 1, survey.settings[index].label());
        let more =
            (settings.len() > MAX_NAMED).then(|| format!("{} more", settings.len() - MAX_NAMED));
        let names = list(settings.iter().take(MAX_NAMED).map(name).chain(more), "and");
        let noun = if settings.len() == 1 { "setting" } else { "settings" };
        let sentence = format!(" This is in {noun} {names}.");
        self.message.insert_str(self.problem().len(), &sentence);
        self.remedy_at += sentence.len();
        self
    }

    pub(super) fn add_remedy(&mut self, remedy: &str) {
        self.message.push(' ');
        self.remedy_at = self.message.len();
        self.message.push_str(remedy);
    }

    pub(super) fn new(code: &'static str, severity: Severity, span: Span, problem: &str) -> Self {
        let message = format!("{}.", capitalised(problem.trim_end_matches('.'))).replace("?.", "?");
        Self {
            code,
            severity,
            remedy_at: message.len(),
            message,
            path: String::new(),
            span,
            replacement: None,
        }
    }
}
