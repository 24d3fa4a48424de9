//! The JSON tab: the setting as a resource, to copy, download or edit.

use autobus_arm::json::{Lookup, parse_value};
use autobus_arm::{ResourceId, autoscale};
use autobus_control::Resource;
use autobus_terraform::FileFormat;
use axum::extract::Query;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use super::document::{put, text};
use super::draft::Draft;
use super::{Editor, export};
use crate::portal::layout::prose;
use crate::portal::namespace::Namespace;
use crate::portal::{Error, Result};

const TARGET: &str = "properties.targetResourceUri";

pub(super) fn view(editor: &Editor) -> Markup {
    let Editor { namespace, draft, .. } = editor;
    let (setting, problem) = (draft.setting(), problem(draft));
    let shown = draft.typed.clone().unwrap_or_else(|| format!("{:#}", export::resource(&setting)));
    let actions = |source: &str, query: &str| {
        html! {
            button.plain type="button" data-copy=(source) { "Copy" }
            // A download is of what is saved.
            @if namespace.resource.is_some() && !editor.is_dirty() {
                a.plain href={ (namespace.url("/template.json")) (query) } download={ (namespace.name()) "-autoscale.json" } {
                    "Download as a template"
                }
            }
        }
    };
    html! {
        div.columns {
            section.card {
                div.heading { h2 { label for="json" { "Autoscale setting" } } (actions("json", "")) }
                p.hint { "Ready for a template's " code { "resources" } ". You can edit it here and save." }
                @if let Some(problem) = &problem { p.finding.error role="alert" { strong { "Error" } " " (prose(problem)) } }
                textarea #json name="json" rows="30" spellcheck="false" wrap="off"
                    aria-invalid=[problem.as_ref().map(|_| "true")] { (shown) }
            }
            aside.stack aria-label="About this setting" {
                (editor.findings().summary())
                @if let Some(saved) = namespace.resource.as_ref().filter(|_| !editor.is_dirty()) {
                    (sources(namespace, &saved.body))
                }
                @if let Some(azure) = export::for_azure(&setting, local(namespace)) {
                    section.card #for-azure {
                        h2 { label for="azure" { "Version for Azure" } }
                        ul { @for change in &azure.changes { li { (prose(change)) } } }
                        textarea #azure readonly rows="8" wrap="off" { (format!("{:#}", azure.resource)) }
                        div.row { (actions("azure", "?azure=true")) }
                    }
                }
            }
        }
    }
}

/// The saved setting as a file for Terraform or for Bicep.
fn sources(namespace: &Namespace, setting: &Value) -> Markup {
    html! {
        section.card #sources {
            h2 { "As code" }
            p.hint { "The saved setting as Azure would take it, to commit beside your namespace." }
            div.row {
                @for (format, language) in [(FileFormat::Terraform, "Terraform"), (FileFormat::Bicep, "Bicep")] {
                    @let extension = format.extension();
                    @match export::source(setting, local(namespace), format) {
                        Ok(_) => a.plain href={ (namespace.url("/setting.")) (extension) } download={ (namespace.name()) "-autoscale." (extension) } {
                            span.unseen { "Download for " } (language)
                        },
                        Err(error) => p.hint { (prose(&error.to_string())) "." },
                    }
                }
            }
        }
    }
}

/// Takes typed JSON as the draft's setting, as soon as it can be read.
pub(super) fn edit(draft: &mut Draft, typed: &str) {
    if let Ok(document) = read(typed, &draft.document) {
        draft.document = document;
    }
    draft.typed = Some(typed.to_owned());
}

/// Why what was typed cannot take the setting's place.
pub(super) fn problem(draft: &Draft) -> Option<String> {
    read(draft.typed.as_ref()?, &draft.document).err()
}

/// What `current` becomes with the text of a resource, of bare properties, or of a template.
fn read(typed: &str, current: &Value) -> Result<Value, String> {
    let typed = parse_value(typed).map_err(|error| format!("{error}."))?;
    let typed = export::out_of_template(&typed)?;
    let mut read = autoscale::normalize(typed);
    export::resolve(&mut read, &text(current, TARGET))?;
    if !typed.is_object() || !read["properties"].is_object() {
        return Err("a setting is a JSON object.".to_owned());
    }
    for (path, key, problem) in [
        ("name", "name", "a setting cannot be renamed"),
        (TARGET, "targetResourceUri", "a setting cannot be aimed elsewhere from here"),
    ] {
        let (given, own) = (text(&read, path), text(current, path));
        if given.is_empty() {
            put(&mut read, path, own);
        } else if !given.eq_ignore_ascii_case(&own) {
            return Err(format!("{problem}, so `{key}` must be `{own}`."));
        }
    }
    let (given, own) = (text(&read, "location"), text(current, "location"));
    if !given.is_empty() && !given.replace(' ', "").eq_ignore_ascii_case(&own.replace(' ', "")) {
        return Err(format!("a setting cannot move to {given}, so `location` must be `{own}`."));
    }
    // Bare properties say nothing of the tags, but a resource without any has none.
    let is_bare = typed.member("properties").is_none();
    let mut document = current.clone();
    for key in ["location", "tags", "properties"] {
        if !read[key].is_null() || key == "tags" && !is_bare {
            put(&mut document, key, read[key].clone());
        }
    }
    Ok(document)
}

#[derive(Deserialize)]
pub(super) struct Wanted {
    #[serde(default)]
    azure: bool,
}

/// The saved setting as a template.
pub(super) async fn download(
    namespace: Namespace,
    Query(wanted): Query<Wanted>,
) -> Result<impl IntoResponse> {
    let saved = saved(&namespace)?;
    let azure = export::for_azure(&saved.body, local(&namespace)).filter(|_| wanted.azure);
    let resource = azure.map_or_else(|| export::resource(&saved.body), |azure| azure.resource);
    Ok((
        [(header::CONTENT_TYPE, "application/json")],
        format!("{:#}\n", export::template(resource)),
    ))
}

/// The saved setting in another language.
pub(super) fn download_source(namespace: &Namespace, format: FileFormat) -> Result<String> {
    export::source(&saved(namespace)?.body, local(namespace), format).map_err(Error::bad_request)
}

fn saved(namespace: &Namespace) -> Result<&Resource> {
    let absent = || Error::new(StatusCode::NOT_FOUND, "This namespace has no autoscale setting.");
    namespace.resource.as_ref().ok_or_else(absent)
}

fn local(namespace: &Namespace) -> Option<&ResourceId> {
    namespace.overview.local.then(|| namespace.id())
}
