//! What is wrong with a draft: text that a field could not take, and the findings of `check`. Each
//! is shown once, as near to its field as the form allows.

use std::collections::HashSet;

use autobus_advisor::lint::{self, Finding, Severity};
use autobus_arm::autoscale::Found;
use autobus_arm::json::Node;
use maud::{Markup, html};
use serde_json::Value;

use super::conditions::{self, Condition};
use super::document::list;
use super::draft::{Draft, Mistake, NOTIFICATIONS, PROFILES};
use crate::portal::form::{Field, Problem};
use crate::portal::layout::prose;
use crate::portal::namespace::{Namespace, Tab};
use crate::portal::wording::in_form_words;

/// The gravest come first.
pub(super) struct Findings {
    all: Vec<Remark>,
}

struct Remark {
    severity: Severity,
    /// The problem in a few words, which is the same for all of its kind.
    title: String,
    message: String,
    /// The value of the setting that it is about.
    path: String,
    /// The name of the field that holds that value, if there is one.
    field: Option<String>,
    is_shown: bool,
}

impl Remark {
    /// The id of its element. With the field in it, patching the page moves no field to make room.
    fn id(&self, index: usize) -> String {
        format!("finding/{}/{index}", self.field.as_deref().unwrap_or_default())
    }
}

/// An error that the form can lead someone to.
pub(super) struct Located {
    /// The id of the element that tells of it.
    pub(super) id: String,
    /// The positions of the condition and the rule that it is in.
    pub(super) rule: Option<(usize, usize)>,
}

impl Findings {
    /// Those of `draft`, in the words of `tab`.
    pub(super) fn of(draft: &Draft, namespace: &Namespace, tab: Tab) -> Self {
        let conditions = conditions::read(draft.profiles());
        let names: Vec<_> = draft.profiles().iter().map(conditions::name).collect();
        let words = |text: &str| match tab {
            Tab::Json => text.to_owned(),
            _ => in_form_words(text, &names),
        };
        let typed = draft.mistakes().into_iter().map(|Mistake { path, field, message }| Remark {
            severity: Severity::Error,
            title: message.clone(),
            message,
            path,
            field: Some(field),
            is_shown: false,
        });
        let refused = draft.refusal.iter().map(|(path, message)| Remark {
            severity: Severity::Error,
            title: words(message),
            message: words(message),
            path: path.clone(),
            field: field_of(path, &conditions),
            is_shown: false,
        });
        let checked = check(&draft.setting(), namespace).into_iter().map(|finding| Remark {
            severity: finding.severity,
            title: words(finding.check().title),
            message: words(&finding.message),
            field: field_of(&finding.path, &conditions),
            path: finding.path,
            is_shown: false,
        });
        Self { all: typed.chain(refused).chain(checked).collect() }
    }

    /// The errors that `before` does not have. The others were let in once, and stop no Save.
    pub(super) fn errors_since(&self, before: &Self) -> Vec<Located> {
        let is_new = |remark: &Remark| {
            remark.severity == Severity::Error
                && !before.all.iter().any(|old| old.message == remark.message)
        };
        let locate = |(index, remark): (usize, &Remark)| Located {
            id: remark.id(index),
            rule: remark.field.as_deref().and_then(rule_of),
        };
        self.all.iter().enumerate().filter(|(_, remark)| is_new(remark)).map(locate).collect()
    }

    pub(super) fn count(&self, severity: Severity) -> usize {
        self.all.iter().filter(|remark| remark.severity == severity).count()
    }

    /// A field, which shows the first error in its value.
    pub(super) fn field<'a>(&mut self, name: impl ToString, label: &'a str) -> Field<'a> {
        let name = name.to_string();
        let problem = self.error_at(&name).map(|index| {
            self.all[index].is_shown = true;
            Problem { id: self.all[index].id(index), message: self.all[index].message.clone() }
        });
        Field::new(name, label).with(problem)
    }

    /// Whether the field with this name has an error.
    pub(super) fn concern(&self, field: &str) -> bool {
        self.error_at(field).is_some()
    }

    fn error_at(&self, field: &str) -> Option<usize> {
        let is_there = |it: &Remark| it.field.as_deref() == Some(field);
        self.all.iter().position(|it| it.severity == Severity::Error && is_there(it))
    }

    /// Shows what has not been shown yet about the value at `path` and all within it.
    pub(super) fn at(&mut self, path: &str) -> Markup {
        html! {
            @for (index, remark) in self.all.iter_mut().enumerate() {
                @if is_within(&remark.path, path) && !std::mem::replace(&mut remark.is_shown, true) {
                    p.finding.(remark.severity) id=(remark.id(index)) tabindex="-1" {
                        strong { (label(remark.severity)) } " " (prose(&remark.message))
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
                @for (index, remark) in self.all.iter().enumerate() {
                    @if remark.is_shown && linked.insert(remark.title.clone()) {
                        p.finding.(remark.severity) {
                            strong { (label(remark.severity)) } " "
                            a href={ "#" (remark.id(index)) } { (prose(&remark.title)) }
                        }
                    }
                }
                (self.at(""))
            }
        }
    }
}

/// The findings of `check` that matter for this namespace, each once, the gravest first.
fn check(setting: &Value, namespace: &Namespace) -> Vec<Finding> {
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
        for (copy, part) in default.iter().flat_map(|copy| [(copy, "capacity"), (copy, "rules")]) {
            if let Some(rest) = finding.path.strip_prefix(&format!("{PROFILES}[{copy}].{part}")) {
                finding.path = format!("{PROFILES}[{}].{part}{rest}", default[0]);
            }
        }
    }
    let mut seen = HashSet::new();
    all.retain(|finding| seen.insert((finding.code, finding.path.clone())));
    all.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    all
}

/// The name of the field that holds the value at `path`.
fn field_of(path: &str, conditions: &[Condition]) -> Option<String> {
    if let Some((entry, rest)) = element(path, NOTIFICATIONS) {
        return rest.starts_with("email.customEmails").then(|| format!("notify/{entry}/addresses"));
    }
    let (profile, rest) = element(path, PROFILES)?;
    let position = conditions.iter().position(|it| it.profiles.contains(&profile))?;
    let field = match (element(rest, "rules"), rest.rsplit_once('.')?) {
        (Some((rule, "scaleAction.type" | "scaleAction.direction")), _) => {
            format!("rule/{rule}/operation")
        }
        (Some((rule, member)), _) => format!("rule/{rule}/{member}"),
        (None, ("capacity", limit)) => format!("capacity/{limit}"),
        (None, ("fixedDate", key)) => format!("dates/{key}"),
        (None, ("recurrence.schedule", key)) => format!("weekly/{key}"),
        _ => return None,
    };
    Some(format!("condition/{position}/{field}"))
}

/// Splits `list[3].rest` into the index and the rest.
fn element<'a>(path: &'a str, list: &str) -> Option<(usize, &'a str)> {
    let (index, rest) = path.strip_prefix(list)?.strip_prefix('[')?.split_once("].")?;
    Some((index.parse().ok()?, rest))
}

fn rule_of(field: &str) -> Option<(usize, usize)> {
    match field.split('/').collect::<Vec<_>>()[..] {
        ["condition", condition, "rule", rule, ..] => condition.parse().ok().zip(rule.parse().ok()),
        _ => None,
    }
}

fn label(severity: Severity) -> &'static str {
    match severity {
        Severity::Note => "Note",
        Severity::Warning => "Warning",
        Severity::Error => "Error",
    }
}

fn is_within(path: &str, outer: &str) -> bool {
    let rest = path.strip_prefix(outer);
    outer.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
