//! Finds the mistakes that make a setting fail silently.
//!
//! A [`Check`] holds its own documentation beside its logic, and the [`reference()`] page is built from
//! them. Checks look at drafts, so a value that is wrong or unknown silences only those that need it.

mod capacity;
mod context;
mod handovers;
mod lag;
mod metrics;
mod rules;
mod schedules;
mod setting;

use std::collections::HashSet;
use std::fmt;

use autobus_arm::autoscale::{Found, Survey};
use autobus_arm::json::{Node, Span};
use serde::Serialize;
use serde_json::Value;

use self::context::Context;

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
    run: fn(&Context<'_>),
}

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
    /// The code of its [`Check`].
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

    /// The check that found it.
    pub fn check(&self) -> &'static Check {
        checks().find(|check| check.code == self.code).unwrap_or(&setting::NOT_JUDGED)
    }

    /// That a file could not be read at all.
    pub fn unreadable(span: Span, cause: &str) -> Self {
        Self::new(&setting::UNREADABLE, span, cause)
    }

    fn new(check: &Check, span: Span, problem: &str) -> Self {
        let message =
            format!("{}.", autobus_engine::words::capitalised(problem.trim_end_matches('.')))
                .replace("?.", "?");
        let Check { code, severity, .. } = *check;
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

/// Every check, in the order of the reference page.
pub fn checks() -> impl Iterator<Item = &'static Check> {
    GROUPS.iter().flat_map(|(_, checks)| checks.iter())
}

const GROUPS: [(&str, &[Check]); 7] = [
    ("The setting", setting::CHECKS),
    ("Capacity", capacity::CHECKS),
    ("Rules", rules::CHECKS),
    ("Metrics", metrics::CHECKS),
    ("Metric lag", lag::CHECKS),
    ("Schedules", schedules::CHECKS),
    ("From one profile to the next", handovers::CHECKS),
];

/// Checks all that a document holds. The findings are in the order of the text.
pub fn check_all(survey: &Survey) -> Vec<Finding> {
    let remarks = survey
        .remarks
        .iter()
        .map(|remark| Finding::new(&setting::NOT_JUDGED, remark.span, &remark.message));
    let mut findings: Vec<_> = survey.settings.iter().flat_map(check).chain(remarks).collect();
    // The turns of a copy loop repeat each other.
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert((finding.span, finding.message.clone())));
    findings.sort_by_key(|finding| finding.span);
    findings
}

/// Checks one setting.
pub fn check(found: &Found) -> Vec<Finding> {
    Context::run(found, checks())
}

/// Checks one setting given as JSON: a resource, the output of `az`, or bare properties.
pub fn check_json(setting: &Value) -> Vec<Finding> {
    check(&Found::alone(&Node::from(setting)))
}

/// The reference for every check, in Markdown.
pub fn reference() -> String {
    let row = |check: &Check| {
        format!("| [`{0}`](#{0}) | {1} | {2} |\n", check.code, check.severity, check.title)
    };
    let entry = |check: &Check| {
        format!(
            "\n### {}\n\n{} ({}).\n\n{}\n",
            check.code, check.title, check.severity, check.about
        )
    };
    let group = |(name, checks): &(&str, &[Check])| {
        format!("\n## {name}\n{}", checks.iter().map(entry).collect::<String>())
    };
    let (rows, groups): (String, String) =
        (checks().map(row).collect(), GROUPS.iter().map(group).collect());
    format!("| Code | Severity | Finds |\n|---|---|---|\n{rows}{groups}")
}
