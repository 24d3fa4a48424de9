//! Finds the mistakes that make a setting fail silently.
//!
//! A [`Check`] holds its own documentation beside its logic, and the [`reference()`] page is built from
//! them. Checks look at drafts, so a value that is wrong or unknown silences only those that need it.

mod capacity;
mod context;
mod endings;
mod handovers;
mod lag;
mod metrics;
mod rules;
mod schedules;
mod setting;
mod target;
mod thresholds;

use std::collections::HashMap;
use std::fmt;

use autobus_arm::autoscale::{Dialect, Found, Survey};
use autobus_arm::json::{Node, Span};
use autobus_arm::words::list;
use serde::Serialize;
use serde_json::Value;

use self::context::{Context, Earlier};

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

    /// With the names that the user's file has for Azure's.
    fn respelled(self, dialect: Dialect) -> Self {
        let problem = dialect.respell(&self.message[..self.remedy_at]);
        let remedy_at = problem.len();
        Self { message: problem + &dialect.respell(self.remedy()), remedy_at, ..self }
    }

    /// Says which of a document's settings it is about, if there are several.
    fn naming(mut self, survey: &Survey, mut settings: Vec<usize>) -> Self {
        const MOST: usize = 3;
        if survey.settings.len() == 1 {
            return self;
        }
        settings.dedup();
        let name =
            |&index: &usize| format!("{} ({:.80})", index + 1, survey.settings[index].label());
        let more = (settings.len() > MOST).then(|| format!("{} more", settings.len() - MOST));
        let names = list(settings.iter().take(MOST).map(name).chain(more), "and");
        let noun = if settings.len() == 1 { "setting" } else { "settings" };
        let sentence = format!(" This is in {noun} {names}.");
        self.message.insert_str(self.problem().len(), &sentence);
        self.remedy_at += sentence.len();
        self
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

const GROUPS: [(&str, &[Check]); 10] = [
    ("The setting", setting::CHECKS),
    ("The target", target::CHECKS),
    ("Capacity", capacity::CHECKS),
    ("Rules", rules::CHECKS),
    ("Metrics", metrics::CHECKS),
    ("Thresholds", thresholds::CHECKS),
    ("Metric lag", lag::CHECKS),
    ("Schedules", schedules::CHECKS),
    ("End times", endings::CHECKS),
    ("From one profile to the next", handovers::CHECKS),
];

/// Checks all that a document holds. The findings are in the order of the text.
pub fn check_all(survey: &Survey) -> Vec<Finding> {
    let remarks = survey
        .remarks
        .iter()
        .map(|remark| Finding::new(&setting::NOT_JUDGED, remark.span, &remark.message));
    let earlier = Earlier::default();
    let (mut findings, mut places) = (Vec::new(), HashMap::new());
    for (index, found) in survey.settings.iter().enumerate() {
        for finding in Context::run(found, &earlier, checks()) {
            // The turns of a copy loop repeat each other.
            let place =
                *places.entry((finding.span, finding.message.clone())).or_insert_with(|| {
                    findings.push((finding, Vec::new()));
                    findings.len() - 1
                });
            findings[place].1.push(index);
        }
    }
    let named = findings.into_iter().map(|(finding, settings)| finding.naming(survey, settings));
    let mut findings: Vec<_> = named.chain(remarks).collect();
    findings.sort_by_key(|finding| finding.span);
    findings.dedup();
    findings
}

/// Checks one setting.
pub fn check(found: &Found) -> Vec<Finding> {
    Context::run(found, &Earlier::default(), checks())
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
