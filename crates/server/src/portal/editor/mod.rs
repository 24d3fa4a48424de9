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
mod saving;
mod scaling;
#[cfg(test)]
mod tests;
mod typed;

use std::sync::Arc;

use autobus_arm::{ResourceId, SETTING_TYPE};
use autobus_control::{Control, ErrorKind, Mode};
use autobus_engine::Units;
use autobus_terraform::FileFormat;
use axum::extract::State;
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use maud::{Markup, html};
use serde_json::{Value, json};

use self::draft::{Draft, Version};
use self::findings::Findings;
use self::scaling::Basis;
use super::form::{Form, Notice, Posted};
use super::namespace::{Namespace, Tab};
use super::{App, Result, session};
use crate::{Role, Shared};

pub(super) fn router() -> Router<Arc<Shared>> {
    let source = |format| get(async move |it: Namespace| json::download_source(&it, format));
    Router::new()
        .route("/", tab(Tab::Configure, configure::view))
        .route("/json", tab(Tab::Json, json::view))
        .route("/notify", tab(Tab::Notify, notify::view))
        .route("/template.json", get(json::download))
        .route("/setting.tf", source(FileFormat::Terraform))
        .route("/setting.bicep", source(FileFormat::Bicep))
        .route("/backtest", post(replay::backtest))
        .route("/policies", post(replay::policies))
        .route("/rule-chart", get(rule::chart))
}

/// A tab's page, and the edits that it posts.
fn tab(tab: Tab, view: fn(&Editor) -> Markup) -> MethodRouter<Arc<Shared>> {
    let page = async move |State(shared): App, namespace: Namespace| {
        let mut editor = Editor::open(shared.control.clone(), namespace, tab).await?;
        let form = editor.form(view);
        Result::<_>::Ok(editor.namespace.page(tab, form))
    };
    let update =
        async move |State(shared): App, namespace: Namespace, Json(posted): Json<Posted>| {
            let control = session::control_for(&shared, &namespace.caller);
            let mut editor = Editor::open(control, namespace, tab).await?;
            editor.draft = posted.state()?;
            for (name, value) in &posted.edits {
                editor.edit(name, value).await?;
            }
            Result::<_>::Ok(editor.form(view))
        };
    get(page).post(update)
}

/// A draft, and all that is needed to show and save it.
struct Editor {
    control: Control,
    namespace: Namespace,
    tab: Tab,
    /// Where the setting is stored, or else where a new one would be.
    id: ResourceId,
    /// The setting as it is stored, or else as a new one starts.
    saved: Draft,
    draft: Draft,
    /// What came of the last button.
    notices: Vec<Notice>,
    /// How a test notification went for each recipient.
    tested: Vec<Notice>,
}

impl Editor {
    async fn open(control: Control, namespace: Namespace, tab: Tab) -> Result<Self> {
        let (id, document, revision) = match &namespace.resource {
            Some(resource) => (resource.id.clone(), resource.body.clone(), resource.revision),
            None => {
                let id = free_id(&control, namespace.id()).await?;
                let document = new_setting(id.name(), &namespace);
                (id, document, 0)
            }
        };
        let scaled_by_hand = namespace.overview.scaled_by_hand.filter(|_| tab == Tab::Configure);
        let saved =
            Draft { document, version: Version { revision, scaled_by_hand }, ..Draft::default() };
        let (draft, notices, tested) = (saved.clone(), Vec::new(), Vec::new());
        Ok(Self { control, namespace, tab, id, saved, draft, notices, tested })
    }

    async fn edit(&mut self, name: &str, value: &str) -> Result<()> {
        (self.draft.focus, self.draft.refusal) = (None, None);
        match name {
            "discard" => self.draft = self.saved.clone(),
            "save" if self.is_behind() && !self.is_dirty() => self.catch_up(),
            "save" => self.save(self.draft.version).await?,
            "overwrite" => {
                self.save(self.draft.refused.unwrap_or(self.draft.version)).await?;
                self.draft.focus.get_or_insert_with(|| "save".to_owned());
            }
            "test" => {
                session::demand(&self.namespace.caller, Role::Owner)?;
                self.tested = notify::test(self).await;
                self.draft.focus = Some("tested".to_owned());
            }
            _ => {
                let before = (self.draft.setting(), self.draft.units);
                self.change(name, value).await?;
                self.draft.is_edited |= (self.draft.setting(), self.draft.units) != before;
            }
        }
        Ok(())
    }

    async fn change(&mut self, name: &str, value: &str) -> Result<()> {
        match name {
            "tune" => self.notices = vec![replay::tune(self).await?],
            "json" => json::edit(&mut self.draft, value),
            // An edit that does not apply leaves the draft, and so the field, as it was.
            _ => {
                _ = match name.strip_prefix("notify/") {
                    Some(field) => notify::edit(&mut self.draft, field, value),
                    None => self.draft.edit(name, value, &basis(&self.namespace)),
                };
            }
        }
        Ok(())
    }

    /// The size that saving would keep by hand.
    fn manual_units(&self) -> Option<Units> {
        self.draft.units.filter(|_| !self.draft.is_enabled())
    }

    fn moves_by_hand(&self) -> bool {
        self.manual_units().is_some_and(|units| Some(units) != self.coming_units())
    }

    /// The size that the namespace has, or is on its way to.
    fn coming_units(&self) -> Option<Units> {
        self.namespace.overview.resizing_to.or(self.namespace.units())
    }

    /// Whether someone else has changed the setting, or scaled by hand, since the draft was opened.
    fn is_behind(&self) -> bool {
        self.draft.version != self.saved.version
    }

    fn is_dirty(&self) -> bool {
        let differs = self.draft.setting() != self.saved.setting() || self.moves_by_hand();
        let is_mistyped = json::problem(&self.draft).is_some() || !self.draft.mistakes().is_empty();
        self.draft.is_edited && differs || is_mistyped
    }

    fn findings(&self) -> Findings {
        Findings::of(&self.draft, &self.namespace, self.tab)
    }

    fn form(&mut self, view: fn(&Self) -> Markup) -> Markup {
        // The size that is shown is the one that Save keeps, however the namespace moves meanwhile.
        let shows_sizes = self.tab == Tab::Configure
            && !self.draft.is_enabled()
            && self.namespace.overview.mode != Mode::Watching;
        self.draft.units = self.draft.units.or(self.coming_units()).filter(|_| shows_sizes);

        let (action, focus) = (&self.namespace.url(self.tab.path()), self.draft.focus.as_deref());
        Form { action, state: &self.draft, is_dirty: self.is_dirty(), focus }
            .around(html! { (view(self)) (self.bar()) })
    }
}

fn basis(namespace: &Namespace) -> Basis<'_> {
    let (target, ladder) = (namespace.id().as_str(), namespace.ladder());
    Basis { target, ladder, units: namespace.units().unwrap_or_default() }
}

/// A new setting goes beside its namespace, which is local: one on Azure always has a setting.
async fn free_id(control: &Control, namespace: &ResourceId) -> Result<ResourceId> {
    let (subscription, group) = (namespace.subscription(), namespace.resource_group());
    let first = format!("{}-autoscale", namespace.name());
    let (mut name, mut number) = (first.clone(), 1);
    loop {
        let id = ResourceId::resource(subscription, group.unwrap_or_default(), SETTING_TYPE, &name);
        match control.get(&id).await {
            Ok(_) => number += 1,
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(id),
            Err(error) => return Err(error.into()),
        }
        name = format!("{first}-{number}");
    }
}

fn new_setting(name: &str, namespace: &Namespace) -> Value {
    json!({
        "name": name,
        "location": namespace.location,
        "properties": {
            "enabled": false,
            "targetResourceUri": namespace.id().as_str(),
            "profiles": [basis(namespace).blank_profile()],
        },
    })
}
