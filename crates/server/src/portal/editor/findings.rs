//! The findings of `check`, each shown once, as near to its field as the form allows.

use std::collections::HashSet;

use autobus_advisor::lint::{self, Finding, Severity};
use autobus_arm::autoscale::Found;
use autobus_arm::json::Node;
use maud::{Markup, html};
use serde_json::Value;

use super::conditions;
use super::document::list;
use super::draft::PROFILES;
use crate::portal::layout::prose;
use crate::portal::namespace::Namespace;

pub(super) struct Findings {
    /// Each finding, and whether it has been shown.
    all: Vec<(Finding, bool)>,
}

impl Findings {
    pub(super) fn of(setting: &Value, namespace: &Namespace) -> Self {
        let mut found = Found::alone(&Node::from(setting));
        found.ladder = namespace.ladder();
        let mut all = lint::check(&found);
        if namespace.overview.local {
            // Seconds are what a rehearsal is for, so one note stands for all that Azure refuses.
            let refused = &found.draft.refused_by_azure;
            let runs_here = |it: &mut Finding| refused.iter().any(|error| error.path == it.path);
            let first = all.extract_if(.., runs_here).collect::<Vec<_>>().into_iter().next();
            all.extend(first.map(|mut finding| {
                finding.severity = Severity::Note;
                finding
            }));
        }
        // Each ending repeats the default's bounds and rules, and so their mistakes.
        let conditions = conditions::read(list(setting, PROFILES));
        let default = conditions.first().map_or(&[][..], |default| &default.profiles);
        for finding in &mut all {
            for (copy, part) in
                default.iter().flat_map(|copy| [(copy, "capacity"), (copy, "rules")])
            {
                if let Some(rest) = finding.path.strip_prefix(&format!("{PROFILES}[{copy}].{part}"))
                {
                    finding.path = format!("{PROFILES}[{}].{part}{rest}", default[0]);
                }
            }
        }
        let mut seen = HashSet::new();
        all.retain(|finding| seen.insert((finding.code, finding.path.clone())));
        all.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        Self { all: all.into_iter().map(|finding| (finding, false)).collect() }
    }

    /// Shows what has not been shown yet about the value at `path` and all within it.
    pub(super) fn at(&mut self, path: &str) -> Markup {
        html! {
            @for (index, (finding, shown)) in self.all.iter_mut().enumerate() {
                @if is_within(finding, path) && !std::mem::replace(shown, true) {
                    p.finding.(finding.severity) id={ "finding-" (index) } {
                        strong { (label(finding.severity)) } " " (prose(&finding.message))
                    }
                }
            }
        }
    }

    /// A link to each kind of finding that has been shown, and the rest in full.
    pub(super) fn summary(&mut self) -> Markup {
        let mut linked = HashSet::new();
        html! {
            section.card #checks {
                h2 { "Checks" }
                @if self.all.is_empty() { p.notice.good { "No mistakes found." } }
                @for (index, (finding, shown)) in self.all.iter().enumerate() {
                    @if *shown && linked.insert(finding.code) {
                        p.finding.(finding.severity) {
                            strong { (label(finding.severity)) } " "
                            a href={ "#finding-" (index) } { (prose(finding.check().title)) }
                        }
                    }
                }
                (self.at(""))
            }
        }
    }
}

fn label(severity: Severity) -> &'static str {
    match severity {
        Severity::Note => "Note",
        Severity::Warning => "Warning",
        Severity::Error => "Error",
    }
}

fn is_within(finding: &Finding, path: &str) -> bool {
    let rest = finding.path.strip_prefix(path);
    path.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
