//! Save, and the bar that says how the draft stands.

use autobus_advisor::lint::Severity;
use autobus_control::ErrorKind;
use autobus_engine::Units;
use autobus_engine::words::count;
use maud::{Markup, html};

use super::document::{get, put};
use super::draft::{Draft, ENABLED, PROFILES, Version};
use super::findings::{Findings, Located};
use super::{Editor, json};
use crate::Role;
use crate::portal::form::{Button, Notice, results};
use crate::portal::namespace::Tab;
use crate::portal::wording::{in_form_words, without_commands};
use crate::portal::{Result, session};

impl Editor {
    /// Saves, unless the draft has new errors or what is stored has moved on from `version`.
    pub(super) async fn save(&mut self, version: Version) -> Result<()> {
        session::demand(&self.namespace.caller, self.role_to_save())?;
        if let Some(problem) = json::problem(&self.draft) {
            self.refuse(&problem);
            return Ok(());
        }
        if version != self.saved.version {
            self.refuse_as_behind();
            return Ok(());
        }
        let unsaved = self.draft.document.clone();
        let hides_conditions = self.tab == Tab::Configure && !self.draft.is_enabled();
        let leaves_out = hides_conditions && !self.new_errors().is_empty();
        if leaves_out {
            put(&mut self.draft.document, PROFILES, get(&self.saved.document, PROFILES).clone());
        }
        if self.stop_at_errors() {
            return Ok(());
        }
        match self.store().await {
            Ok(mut notices) => {
                if leaves_out {
                    let text = "Your changes to the conditions had errors, and were left out.";
                    notices.push(Notice::Warned(text.to_owned()));
                }
                self.reopen(notices).await?;
            }
            Err(error) => {
                self.draft.document = unsaved;
                self.explain(error);
            }
        }
        Ok(())
    }

    /// Whether the draft differs from what is saved in more than being switched on or off.
    fn rewrites_setting(&self) -> bool {
        let mut setting = self.draft.setting();
        put(&mut setting, ENABLED, get(&self.saved.document, ENABLED).clone());
        setting != self.saved.setting()
    }

    fn role_to_save(&self) -> Role {
        if self.rewrites_setting() { Role::Owner } else { Role::Operator }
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

    /// Stores the draft, and says what was done. After an error, nothing was.
    async fn store(&self) -> autobus_control::Result<Vec<Notice>> {
        let mut notices = vec![Notice::Done("Saved.".to_owned())];
        let units = self.manual_units().filter(|_| self.draft.is_edited || self.moves_by_hand());
        // An order to scale switches the setting off by itself.
        let is_switched = units.is_none() && self.draft.is_enabled() != self.saved.is_enabled();
        // Only an owner's copy of the setting has the webhooks, so no other may ever be written.
        let is_written =
            self.namespace.allows(Role::Owner) && (self.rewrites_setting() || is_switched);
        if is_written {
            let revision = Some(self.saved.version.revision);
            let written = self.control.put(&self.id, self.draft.setting(), revision).await?;
            if self.draft.is_enabled() {
                let notes = written.notes.iter().map(|note| in_form_words(note, &[]) + ".");
                notices.extend(notes.map(Notice::Warned));
            }
        } else if is_switched && self.draft.is_enabled() {
            self.control.resume(self.namespace.id()).await?;
        } else if is_switched {
            return Ok(vec![Notice::Refused("Not saved: choose a number of units.".to_owned())]);
        }
        match units {
            Some(units) => self.scale(units, is_written).await.map(|notice| vec![notice]),
            None => Ok(notices),
        }
    }

    async fn scale(&self, units: Units, is_written: bool) -> autobus_control::Result<Notice> {
        let way = if self.moves_by_hand() { "Scaling to" } else { "Staying at" };
        let seen = self.saved.version.scaled_by_hand;
        match self.control.scale_after(self.namespace.id(), units, seen).await {
            Ok(()) => Ok(Notice::Done(format!("Saved. {way} {units:#}."))),
            // Its message says whether the order stays in force.
            Err(error) if is_written || error.code == "OrderFailed" => {
                let saved = if is_written { "The setting was saved. " } else { "" };
                Ok(Notice::Refused(format!(
                    "{saved}Not scaled: {}",
                    without_commands(&error.message)
                )))
            }
            Err(error) => Err(error),
        }
    }

    /// Starts afresh from what is stored now.
    async fn reopen(&mut self, mut notices: Vec<Notice>) -> Result<()> {
        let (namespace, units) = (self.namespace.reload(&self.control).await?, self.draft.units);
        *self = Self::open(self.control.clone(), namespace, self.tab).await?;
        if let [Notice::Done(_), ..] = notices[..] {
            // The namespace may not be on its way to that size yet.
            self.draft.units = units;
            notices.extend(self.what_checks_found().map(Notice::Warned));
        }
        self.notices = notices;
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

    /// Someone else's change is in the way. That one, and no later one, may now be overwritten.
    fn refuse_as_behind(&mut self) {
        let (stored, opened) = (self.saved.version, self.draft.version);
        let before = self.draft.refused.replace(stored);
        let again = if before.is_some_and(|it| it != stored) { ", once more" } else { "" };
        let what = match self.coming_units() {
            Some(units) if stored.revision == opened.revision => format!("set to {units:#}"),
            _ => "changed".to_owned(),
        };
        self.refuse(&format!(
            "`{}` was {what} by someone else in the meantime{again}. Your edits are still here.",
            self.namespace.name()
        ));
    }

    /// Says why the controller stored nothing.
    fn explain(&mut self, error: autobus_control::Error) {
        if error.kind == ErrorKind::Stale {
            return self.refuse_as_behind();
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
        let (is_dirty, is_declared) = (self.is_dirty(), self.namespace.overview.declared);
        let may_save = !is_declared && self.namespace.allows(self.role_to_save());
        html! {
            div.savebar {
                div.notices {
                    (results("said", html! { @for notice in &self.notices { (notice) } }))
                    p.hint #standing {
                        @if self.is_behind() { "Someone else has changed this setting since you opened it." }
                        @else if is_declared { "The configuration file declares this namespace. Try changes here, and make them there." }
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
