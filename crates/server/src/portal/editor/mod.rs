//! The tabs that change a setting: Configure, JSON and Notify. Each is a view of one [`Draft`].

mod calendar;
mod conditions;
mod configure;
mod document;
mod draft;
mod export;
mod findings;
mod json;
mod notify;
mod replay;
mod rule;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use autobus_arm::{ResourceId, SETTING_TYPE};
use autobus_control::{Control, ErrorKind};
use axum::extract::State;
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use maud::{Markup, html};
use serde_json::{Value, json};

use self::draft::{Basis, Draft, PROFILES};
use super::form::{self, Notice, Posted, button};
use super::namespace::{Namespace, Tab};
use super::{App, Result};
use crate::Shared;

pub(super) fn router() -> Router<Arc<Shared>> {
    Router::new()
        .route("/", tab(Tab::Configure, configure::view))
        .route("/json", tab(Tab::Json, json::view))
        .route("/notify", tab(Tab::Notify, notify::view))
        .route("/template.json", get(json::download))
        .route("/backtest", post(replay::backtest))
        .route("/rule-chart", get(rule::chart))
}

/// A tab's page, and the edits that it posts.
fn tab(tab: Tab, view: fn(&Editor) -> Markup) -> MethodRouter<Arc<Shared>> {
    let page = async move |State(shared): App, namespace: Namespace| {
        let editor = Editor::open(shared.control.clone(), namespace);
        editor.namespace.page(tab, editor.form(tab, view))
    };
    let update =
        async move |State(shared): App, namespace: Namespace, Json(posted): Json<Posted>| {
            let mut editor = Editor::open(shared.control.clone(), namespace);
            editor.draft = posted.state()?;
            for (name, value) in &posted.edits {
                editor.edit(name, value).await?;
            }
            Result::<_>::Ok(editor.form(tab, view))
        };
    get(page).post(update)
}

/// A draft, and all that is needed to show and save it.
struct Editor {
    control: Control,
    namespace: Namespace,
    /// The setting as it is stored, or else as a new one starts.
    saved: Draft,
    draft: Draft,
    /// What came of the last button.
    notices: Vec<Notice>,
}

impl Editor {
    fn open(control: Control, namespace: Namespace) -> Self {
        let (setting, revision) = match &namespace.resource {
            Some(resource) => (resource.body.clone(), resource.revision),
            None => (new_setting(&namespace), 0),
        };
        let saved = Draft { setting, revision, ..Draft::default() };
        Self { control, namespace, draft: saved.clone(), saved, notices: Vec::new() }
    }

    async fn edit(&mut self, name: &str, value: &str) -> Result<()> {
        match name {
            "discard" => self.draft = self.saved.clone(),
            "save" => self.save(self.draft.revision).await?,
            "overwrite" => self.save(self.saved.revision).await?,
            "tune" => self.notices = vec![replay::tune(self).await?],
            "test" => self.notices = notify::test(self).await,
            "json" => json::edit(&mut self.draft, value),
            _ => {
                let basis = basis(&self.namespace, document::list(&self.saved.setting, PROFILES));
                // An edit that does not apply leaves the draft, and so the field, as it was.
                _ = match name.strip_prefix("notify/") {
                    Some(field) => notify::edit(&mut self.draft.setting, field, value),
                    None => self.draft.edit(name, value, &basis),
                };
            }
        }
        Ok(())
    }

    /// Saves, unless the stored setting has moved on from `revision`.
    async fn save(&mut self, revision: i64) -> Result<()> {
        match self.store(revision).await {
            Ok(notes) => {
                let namespace = self.namespace.reload(&self.control).await?;
                *self = Self::open(self.control.clone(), namespace);
                self.notices = notes.into_iter().map(Notice::Done).collect();
            }
            Err(refusal) => self.notices = vec![Notice::Refused(format!("Not saved: {refusal}"))],
        }
        Ok(())
    }

    /// Stores the draft and says what was done, or else why nothing was.
    async fn store(&self, revision: i64) -> Result<Vec<String>, String> {
        let explain = |error: autobus_control::Error| match error.kind {
            ErrorKind::Stale => format!("{error}. Your edits are still here."),
            // The finding beside the field says where better than a path does.
            _ => {
                let path =
                    error.target.as_ref().map(|path| format!("{path}: ")).unwrap_or_default();
                format!("{}.", error.message.trim_start_matches(&path))
            }
        };
        if let Some(problem) = json::problem(&self.draft) {
            return Err(problem);
        }
        let mut said = vec!["Saved.".to_owned()];
        if self.draft.setting != self.saved.setting {
            let (id, setting) = (self.setting_id(), self.draft.setting.clone());
            let written = self.control.put(&id, setting, Some(revision)).await.map_err(explain)?;
            let notes = written.notes.iter().filter(|_| self.draft.is_enabled());
            said.extend(notes.map(|note| format!("Note: {note}.")));
        }
        if let Some(units) = self.manual_units() {
            self.control.scale(self.namespace.id(), units).await.map_err(explain)?;
            said[0] = format!("Saved. Scaling to {units:#}.");
        }
        Ok(said)
    }

    /// The size that saving would scale to by hand.
    fn manual_units(&self) -> Option<autobus_engine::Units> {
        self.draft.units.filter(|_| !self.draft.is_enabled())
    }

    /// A new setting goes beside its namespace, which is local: one on Azure always has a setting.
    fn setting_id(&self) -> ResourceId {
        let id = self.namespace.id();
        self.namespace.overview.setting.clone().unwrap_or_else(|| {
            let group = id.resource_group().unwrap_or_default();
            ResourceId::resource(id.subscription(), group, SETTING_TYPE, &new_name(&self.namespace))
        })
    }

    fn is_dirty(&self) -> bool {
        self.draft.setting != self.saved.setting
            || self.manual_units().is_some()
            || json::problem(&self.draft).is_some()
    }

    fn form(&self, tab: Tab, view: fn(&Self) -> Markup) -> Markup {
        let dirty = self.is_dirty();
        let is_stale = dirty && self.draft.revision != self.saved.revision;
        let content = html! {
            (view(self))
            div.savebar {
                div.notices {
                    @for notice in &self.notices { (notice) }
                    @if self.notices.is_empty() {
                        p.hint {
                            @if is_stale { "Someone else has changed this setting since you opened it." }
                            @else if dirty { "You have unsaved changes." }
                            @else { "No unsaved changes." }
                        }
                    }
                }
                div.row {
                    @if is_stale { (button("overwrite", "danger", "Overwrite their change")) }
                    (button("discard", "plain", "Discard"))
                    (button("save", "primary", "Save"))
                }
            }
        };
        form::form(&self.namespace.url(tab.path()), &self.draft, dirty, content)
    }
}

fn basis<'a>(namespace: &'a Namespace, saved: &'a [Value]) -> Basis<'a> {
    let (target, ladder) = (namespace.id().as_str(), namespace.ladder());
    Basis { target, ladder, units: namespace.units().unwrap_or_default(), saved }
}

fn new_name(namespace: &Namespace) -> String {
    format!("{}-autoscale", namespace.name())
}

fn new_setting(namespace: &Namespace) -> Value {
    json!({
        "name": new_name(namespace),
        "location": namespace.location,
        "properties": {
            "enabled": false,
            "targetResourceUri": namespace.id().as_str(),
            "profiles": [basis(namespace, &[]).blank_profile()],
        },
    })
}
