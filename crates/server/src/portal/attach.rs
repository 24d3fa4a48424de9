//! Attaching a namespace on Azure: to watch it, or to scale it.

use autobus_arm::{NAMESPACE_TYPE, ResourceId};
use autobus_control::{Attachment, Control, Permission};
use axum::Json;
use axum::extract::State;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::form::{Button, Field, Form, Notice, Posted, Problem, results};
use super::wording::without_flags;
use super::{App, Result, layout, namespace, session};
use crate::Role;
use crate::access::Caller;

/// The state of the form.
#[derive(Default, Serialize, Deserialize)]
struct Choice {
    id: String,
    /// Absent until someone chooses, so that attaching again takes no namespace from autobus unasked.
    applies: Option<bool>,
}

pub(super) async fn page(caller: Caller) -> Result<Markup> {
    session::demand(&caller, Role::Owner)?;
    let content = html! {
        div.title { h1 { "Attach a namespace on Azure" } }
        (Choice::default().view(None))
    };
    Ok(layout::page(&caller, "Attach", content))
}

pub(super) async fn update(
    State(shared): App,
    caller: Caller,
    Json(posted): Json<Posted>,
) -> Result<Markup> {
    session::demand(&caller, Role::Owner)?;
    let (mut choice, mut outcome) = (posted.state::<Choice>()?, None);
    for (name, value) in posted.edits {
        match name.as_str() {
            "id" => choice.id = value,
            "applies" => choice.applies = Some(value == "true"),
            "attach" => {
                outcome = Some(choice.attach(&session::control_for(&shared, &caller)).await)
            }
            _ => {}
        }
    }
    Ok(choice.view(outcome))
}

impl Choice {
    fn namespace(&self) -> Option<ResourceId> {
        self.id.trim().parse().ok().filter(|id: &ResourceId| id.is_type(NAMESPACE_TYPE))
    }

    async fn attach(&self, control: &Control) -> Markup {
        let Some(id) = self.namespace() else {
            return html! { (Notice::Refused("Not attached: it needs a namespace's resource id.".to_owned())) };
        };
        let permission =
            self.applies.map(|applies| if applies { Permission::Apply } else { Permission::Watch });
        match control.attach(&id, Attachment { permission, ..Attachment::default() }).await {
            Ok(notes) => html! {
                (Notice::Done(format!("`{}` is attached.", id.name())))
                @for note in notes { (Notice::Warned(sentence(&note))) }
                div { a.primary href=(namespace::url(id.as_str())) { "Open " (id.name()) } }
            },
            Err(error) => {
                html! { (Notice::Refused(sentence(&format!("Not attached: {error}")))) }
            }
        }
    }

    fn view(&self, outcome: Option<Markup>) -> Markup {
        let problem = (!self.id.trim().is_empty() && self.namespace().is_none()).then(|| Problem {
            id: "wrong-id".to_owned(),
            message: format!(
                "It starts with `/subscriptions/` and ends with `{NAMESPACE_TYPE}/NAME`."
            ),
        });
        let chosen = self.applies.map(|applies| applies.to_string()).unwrap_or_default();
        let focus = outcome.is_some().then_some("said");
        let content = html! {
            div.stack.narrow {
                section.card {
                    (Field::new("id", "Resource id").with(problem).input("text", &self.id))
                    p.hint { "Azure's portal has it on the namespace's Properties page." }
                    (Field::new("applies", "What autobus does").radios(&chosen, [(false, "Only watch"), (true, "Scale it")]))
                    p.hint {
                        "It takes a copy of the namespace's autoscale setting, or a starter if there is none. Unless you "
                        "choose to scale it, nothing on Azure changes. Scaling needs Azure's own setting to be off."
                    }
                }
                div.row { (Button::new("attach", "primary", "Attach").slow("Asking Azure…")) }
                (results("said", outcome.unwrap_or_default()))
            }
        };
        Form { action: "/attach", state: self, is_dirty: false, focus }.around(content)
    }
}

fn sentence(message: &str) -> String {
    format!("{}.", without_flags(message).trim_end_matches('.'))
}
