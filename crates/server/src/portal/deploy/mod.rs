//! Deploying a template by upload, with a form for its parameters.

mod report;

use std::collections::BTreeMap;
use std::path::Path;

use autobus_arm::template::{Arguments, Parameter, ParameterType, Template};
use autobus_control::{Control, DeployOptions, Deployed, Deployment};
use axum::Json;
use axum::extract::State;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::form::{Button, Field, Form, Notice, Posted, results};
use super::layout;
use super::wording::without_commands;
use super::{App, Result, session};
use crate::Role;
use crate::access::Caller;

/// The state of the form.
#[derive(Default, Serialize, Deserialize)]
struct Upload {
    file: String,
    text: String,
    group: String,
    /// What was typed for each parameter. The rest keep their defaults.
    values: BTreeMap<String, String>,
    /// The same for secure parameters. The browser sends them each time, and never gets them back.
    #[serde(skip)]
    secrets: BTreeMap<String, String>,
    /// The local namespace to aim the setting at, if not its own.
    namespace: String,
    /// Whether a rehearsal keeps the setting's recipients.
    notify: bool,
    skip_unsupported: bool,
    /// The losses that the last preview warned of. A deployment with any other stops to show it.
    warned_of: Vec<String>,
}

/// What came of a button: the changes, and whether they were made.
type Outcome = autobus_control::Result<(Deployed, bool)>;

pub(super) async fn page(caller: Caller) -> Result<Markup> {
    session::demand(&caller, Role::Owner)?;
    let upload = Upload { group: "default".to_owned(), ..Upload::default() };
    let content = html! {
        div.title { h1 { "Deploy a template" } }
        (upload.view(None))
    };
    Ok(layout::page(&caller, "Deploy", content))
}

pub(super) async fn update(
    State(shared): App,
    caller: Caller,
    Json(posted): Json<Posted>,
) -> Result<Markup> {
    session::demand(&caller, Role::Owner)?;
    let control = session::control_for(&shared, &caller);
    let (mut upload, mut outcome) = (posted.state::<Upload>()?, None);
    for (name, value) in posted.edits {
        match name.split_once('/').unwrap_or((&name, "")) {
            ("file", file) => {
                (upload.file, upload.text) = (file.to_owned(), value);
                upload.values.clear();
                upload.secrets.clear();
            }
            ("parameter", name) => drop(upload.values.insert(name.to_owned(), value)),
            ("secret", name) => drop(upload.secrets.insert(name.to_owned(), value)),
            ("group", _) => upload.group = value,
            ("namespace", _) => upload.namespace = value,
            ("notify", _) => upload.notify = value == "true",
            ("skip", _) => upload.skip_unsupported = value == "true",
            ("what-if", _) => outcome = Some(upload.preview(&control).await),
            ("deploy", _) => outcome = Some(upload.deploy(&control).await),
            _ => {}
        }
    }
    Ok(upload.view(outcome))
}

impl Upload {
    async fn preview(&mut self, control: &Control) -> Outcome {
        let deployed = control.what_if(&self.deployment()).await?;
        self.warned_of = deployed.losses();
        Ok((deployed, false))
    }

    async fn deploy(&mut self, control: &Control) -> Outcome {
        let known = std::mem::take(&mut self.warned_of);
        let preview = self.preview(control).await?;
        if self.warned_of.iter().any(|loss| !known.contains(loss)) {
            return Ok(preview);
        }
        Ok((control.deploy(&self.deployment()).await?, true))
    }

    fn deployment(&self) -> Deployment {
        let mut arguments = Arguments::default();
        for (name, value) in
            self.values.iter().chain(&self.secrets).filter(|(_, value)| !value.is_empty())
        {
            arguments.set_text(name, value);
        }
        Deployment {
            group: self.group.trim().to_owned(),
            name: Deployment::name_for(Path::new(&self.file)),
            text: self.text.clone(),
            arguments,
            options: DeployOptions {
                file: Some(self.file.clone()),
                notify: self.notify,
                create_group: true,
                namespace: Some(self.namespace.trim().to_owned()).filter(|name| !name.is_empty()),
                skip_unsupported: self.skip_unsupported,
            },
        }
    }

    fn view(&self, outcome: Option<Outcome>) -> Markup {
        // A setting alone has no parameters, and what is wrong with any file is told on deploying.
        let parameters = Template::parse(&self.text).map(|it| it.parameters()).unwrap_or_default();
        let focus = outcome.is_some().then_some("said");
        let content = html! {
            div.stack.narrow {
                section.card {
                    div.field {
                        label for="file" { "ARM template or autoscale setting" }
                        div.row {
                            input #file type="file" name="file" accept=".json,.jsonc,application/json";
                            strong { (self.file) }
                        }
                    }
                    p.hint {
                        "Namespaces and queues are made on this machine, not on Azure. A setting that is aimed at a "
                        "namespace on Azure scales the real one, unless that is only watched."
                    }
                }
                @if !parameters.is_empty() {
                    section.card #parameters {
                        h2 { "Parameters" }
                        @for parameter in &parameters { div.explained { (self.parameter(parameter)) } }
                    }
                }
                @if !self.file.is_empty() {
                    section.card #destination {
                        h2 { "Destination" }
                        (Field::new("group", "Resource group").input("text", &self.group))
                        div.explained {
                            (Field::new("namespace", "Rehearse on namespace").input("text", &self.namespace))
                            p.hint { "Optional. Takes only the file's setting, and aims it at this local namespace." }
                        }
                        @if !self.namespace.trim().is_empty() {
                            (Field::new("notify", "Keep the setting's recipients, who then hear of the rehearsal").checkbox(self.notify))
                        }
                        (Field::new("skip", "Leave out resources that autobus does not host").checkbox(self.skip_unsupported))
                    }
                    div.row {
                        (Button::new("deploy", "primary", "Deploy"))
                        (Button::new("what-if", "plain", "Preview changes"))
                    }
                }
                (results("said", html! { @match outcome {
                    Some(Ok((deployed, made))) => section.card #outcome {
                        (report::view(&deployed, made))
                        @if made {
                            div { a.primary href="/" { "Go to namespaces" } }
                        } @else if !self.warned_of.is_empty() {
                            div.row { (Button::new("deploy/anyway", "danger", "Deploy anyway")) span.hint { "Nothing has been changed yet." } }
                        }
                    },
                    Some(Err(error)) => (refusal(&error.message)),
                    None => {},
                } }))
            }
        };
        Form { action: "/deploy", state: self, is_dirty: false, focus }.around(content)
    }

    fn parameter(&self, parameter: &Parameter) -> Markup {
        let Parameter { name, kind, required, default, allowed, description } = parameter;
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let field = Field::new(format!("parameter/{name}"), name);
        let value = self.values.get(name).map_or("", String::as_str);
        let choices: Vec<_> = match kind {
            ParameterType::Bool => vec!["true".to_owned(), "false".to_owned()],
            ParameterType::Array => Vec::new(),
            _ => allowed.iter().map(plain).collect(),
        };
        html! {
            @if kind.is_secure() {
                (Field::new(format!("secret/{name}"), name).input("password", ""))
            } @else if choices.is_empty() {
                (field.input("text", value))
            } @else {
                (field.select(value, [""].into_iter().chain(choices.iter().map(String::as_str)).map(|it| (it, it))))
            }
            p.hint {
                @if *required { strong { "Required. " } }
                @if let Some(description) = description { (description) " " }
                @if let Some(default) = default { "Default: " code { (plain(default)) } }
            }
        }
    }
}

/// Why nothing was deployed, with a field of this form in the place of a command's flag.
fn refusal(message: &str) -> Notice {
    const FIELDS: [(&str, &str); 2] = [
        (
            "--skip-unsupported",
            " “Leave out resources that autobus does not host” deploys the rest.",
        ),
        ("--namespace", " To try its setting here, fill in “Rehearse on namespace”."),
    ];
    let advice = FIELDS.iter().find(|(flag, _)| message.contains(flag)).map_or("", |it| it.1);
    let problem = without_commands(message);
    Notice::Refused(format!("Nothing was changed: {}.{advice}", problem.trim_end_matches('.')))
}
