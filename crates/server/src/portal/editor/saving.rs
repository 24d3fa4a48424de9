//! Save, and the bar that says how the draft stands.

use autobus_advisor::lint::Severity;
use autobus_control::ErrorKind;
use autobus_engine::words::count;
use maud::{Markup, html};

use super::document::{get, put};
use super::draft::{Draft, ENABLED, PROFILES};
use super::findings::{Findings, Located};
use super::{Editor, json};
use crate::Role;
use crate::portal::form::{Button, Notice, results};
use crate::portal::namespace::Tab;
use crate::portal::wording::in_form_words;
use crate::portal::{Result, session};

impl Editor {
    /// Saves, unless the draft has new errors or what is stored has moved on from `revision`.
    pub(super) async fn save(&mut self, revision: i64) -> Result<()> {
        session::demand(&self.namespace.caller, self.role_to_save())?;
        if let Some(problem) = json::problem(&self.draft) {
            self.refuse(&problem);
            return Ok(());
        }
        let mut remarks = Vec::new();
        let hides_conditions = self.tab == Tab::Configure && !self.draft.is_enabled();
        let unsaved = self.draft.document.clone();
        if hides_conditions && !self.new_errors().is_empty() {
            put(&mut self.draft.document, PROFILES, get(&self.saved.document, PROFILES).clone());
            remarks
                .push("Your changes to the conditions had errors, and were left out.".to_owned());
        }
        if self.stop_at_errors() {
            return Ok(());
        }
        match self.store(revision).await {
            Ok((done, notes)) => {
                remarks.extend(notes);
                self.reopen(done, remarks).await?;
            }
            Err(error) => {
                self.draft.document = unsaved;
                self.explain(error);
            }
        }
        Ok(())
    }

    /// Scaling by hand, and handing back to autoscale, change nothing but whether the setting is on.
    fn role_to_save(&self) -> Role {
        let mut setting = self.draft.setting();
        put(&mut setting, ENABLED, get(&self.saved.document, ENABLED).clone());
        if setting == self.saved.setting() { Role::Operator } else { Role::Owner }
    }

    /// Save with nothing to save, after what is stored has changed.
    pub(super) fn catch_up(&mut self) {
        // The reply to an earlier Save may have been lost.
        let text = if self.draft.is_edited {
            "Saved. The setting was like this already."
        } else {
            "Someone else has changed this setting, and you had nothing to save. \
             The form now shows their change."
        };
        self.draft = self.saved.clone();
        self.notices = vec![Notice::Done(text.to_owned())];
    }

    fn new_errors(&self) -> Vec<Located> {
        let of = |draft: &Draft| Findings::of(draft, &self.namespace, self.tab);
        of(&self.draft).errors_since(&of(&self.saved))
    }

    /// Refuses, and leads to the first error, if there is one.
    fn stop_at_errors(&mut self) -> bool {
        let errors = self.new_errors();
        let Some(first) = errors.first() else { return false };
        self.draft.open_rule = first.rule.or(self.draft.open_rule);
        self.draft.focus = Some(first.id.clone());
        self.refuse(&format!("mend {} first.", count(errors.len() as f64, "error")));
        true
    }

    /// Stores the draft, and gives what was done and what is worth knowing about it.
    async fn store(&self, revision: i64) -> autobus_control::Result<(String, Vec<String>)> {
        let (mut done, mut notes) = ("Saved.".to_owned(), Vec::new());
        let setting = self.draft.setting();
        if !self.namespace.allows(Role::Owner) {
            // Their copy of the setting has no webhooks, so it must never be written.
            if self.draft.is_enabled() && !self.saved.is_enabled() {
                self.control.resume(self.namespace.id()).await?;
            }
        } else if setting != self.saved.setting() {
            let written = self.control.put(&self.id, setting, Some(revision)).await?;
            if self.draft.is_enabled() {
                notes.extend(written.notes.iter().map(|it| in_form_words(it, &[]) + "."));
            }
        }
        let moves = self.moves_by_hand();
        if let Some(units) = self.manual_units().filter(|_| moves || self.draft.is_edited) {
            self.control.scale(self.namespace.id(), units).await?;
            done = format!("Saved. {} {units:#}.", if moves { "Scaling to" } else { "Staying at" });
        }
        Ok((done, notes))
    }

    /// Starts afresh from what was just saved.
    async fn reopen(&mut self, done: String, remarks: Vec<String>) -> Result<()> {
        let (namespace, units) = (self.namespace.reload(&self.control).await?, self.draft.units);
        *self = Self::open(self.control.clone(), namespace, self.tab).await?;
        // The namespace may not be on its way to that size yet.
        self.draft.units = units;
        let remarks = self.what_checks_found().into_iter().chain(remarks).map(Notice::Warned);
        self.notices = [Notice::Done(done)].into_iter().chain(remarks).collect();
        Ok(())
    }

    /// How many errors and warnings a setting that runs has, if any.
    fn what_checks_found(&self) -> Option<String> {
        let findings = self.findings();
        let counts: Vec<_> = [(Severity::Error, "error"), (Severity::Warning, "warning")]
            .into_iter()
            .map(|(severity, noun)| (findings.count(severity), noun))
            .filter(|&(found, _)| found > 0)
            .map(|(found, noun)| count(found as f64, noun))
            .collect();
        let place = if self.tab == Tab::Notify { "Checks, on Configure" } else { "Checks" };
        (self.draft.is_enabled() && !counts.is_empty())
            .then(|| format!("The setting has {}: see {place}.", counts.join(" and ")))
    }

    /// Says why nothing was saved. If that is someone else's change, it may now be overwritten.
    fn explain(&mut self, error: autobus_control::Error) {
        if error.kind == ErrorKind::Stale {
            let before = self.draft.refused.replace(self.saved.revision);
            let again = before.is_some_and(|before| before != self.saved.revision);
            let again = if again { ", once more" } else { "" };
            return self.refuse(&format!("{error}{again}. Your edits are still here."));
        }
        let path = error.target.as_deref().unwrap_or_default();
        let message = format!("{}.", error.message.trim_start_matches(&format!("{path}: ")));
        if !path.is_empty() {
            self.draft.refusal = Some((path.to_owned(), message.clone()));
            self.stop_at_errors();
        }
        self.refuse(&if self.tab == Tab::Json { message } else { in_form_words(&message, &[]) });
    }

    fn refuse(&mut self, why: &str) {
        self.notices = vec![Notice::Refused(format!("Not saved: {why}"))];
    }

    pub(super) fn bar(&self) -> Markup {
        let (is_dirty, may_save) = (self.is_dirty(), self.namespace.allows(self.role_to_save()));
        html! {
            div.savebar {
                div.notices {
                    (results("said", html! { @for notice in &self.notices { (notice) } }))
                    p.hint #standing {
                        @if self.is_behind() { "Someone else has changed this setting since you opened it." }
                        @else if !self.namespace.allows(Role::Operator) { "As a reader you can try changes here, but not save them." }
                        @else if !may_save { "As an operator you can try such changes here, but not save them." }
                        @else if is_dirty { "You have unsaved changes." }
                        @else if self.notices.is_empty() { "No unsaved changes." }
                    }
                }
                div.row {
                    @if may_save && is_dirty && self.draft.refused.is_some() {
                        (Button::new("overwrite", "danger", "Overwrite their change"))
                    }
                    (Button::new("discard", "plain", "Discard").moving())
                    @if may_save { (Button::new("save", "primary", "Save")) }
                }
            }
        }
    }
}
