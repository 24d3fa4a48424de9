//! A setting as it goes into a template, for autobus or for Azure.

use autobus_advisor::lint;
use autobus_arm::autoscale::export::API_VERSION;
use autobus_arm::json::{Lookup, Node};
use autobus_arm::{NAMESPACE_TYPE, ResourceId, SETTING_TYPE};
use autobus_terraform::{ExportError, FileFormat};
use serde_json::{Value, json};

use super::document::{get, put, rewrite, shown};

const PREDICTIVE: &str = "properties.predictiveAutoscalePolicy";

/// The checks whose replacement turns what Azure refuses into what it takes.
const REFUSALS: [&str; 5] = [
    "duration-refused",
    "short-window",
    "scale-in-window-too-short",
    "iana-time-zone",
    "administrator-mail",
];

/// The setting as an element of a template's `resources`.
pub(super) fn resource(setting: &Value) -> Value {
    let mut resource = json!({"type": SETTING_TYPE, "apiVersion": API_VERSION});
    for key in ["name", "location", "tags", "properties"] {
        put(&mut resource, key, setting[key].clone());
    }
    // A template would take `[eu]` for an expression.
    rewrite(&mut resource, &|text| is_bracketed(text).then(|| format!("[{text}")));
    resource
}

/// Undoes the quoting of [`resource`], and the way in which [`for_azure`] names the `target`. Any other
/// expression is refused: as text it would leave a rule with no data.
pub(super) fn resolve(resource: &mut Value, target: &str) -> Result<(), String> {
    let squeezed = |text: &str| text.replace(' ', "").to_lowercase();
    let own = target.parse().ok().map(|target| squeezed(&reference(&target)));
    rewrite(resource, &|text| (Some(squeezed(text)) == own).then(|| target.to_owned()));
    if let Some(expression) = expression(resource) {
        return Err(format!(
            "this has the expression `{expression}`. Write its value, or use the Deploy page."
        ));
    }
    rewrite(resource, &|text| text.strip_prefix('[').filter(|it| is_bracketed(it)).map(Into::into));
    Ok(())
}

/// The expression for a namespace in the resource group that a template is deployed to.
fn reference(namespace: &ResourceId) -> String {
    format!("[resourceId('{NAMESPACE_TYPE}', '{}')]", namespace.name())
}

fn is_bracketed(text: &str) -> bool {
    text.starts_with('[') && text.ends_with(']')
}

/// A whole template with one resource.
pub(super) fn template(resource: Value) -> Value {
    json!({
        "$schema": "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#",
        "contentVersion": "1.0.0.0",
        "resources": [resource],
    })
}

/// Undoes [`template`]. A document that is no template is taken to be the setting itself.
pub(super) fn out_of_template(document: &Value) -> Result<&Value, String> {
    let Some(resources) = document.member("resources") else { return Ok(document) };
    let is_setting = |resource: &Value| {
        resource.member("type").is_some_and(|it| shown(it).eq_ignore_ascii_case(SETTING_TYPE))
    };
    match resources.as_array().map(Vec::as_slice) {
        Some([only]) if is_setting(only) => Ok(only),
        _ => Err("this template has other resources than one autoscale setting, so it needs the \
                  Deploy page."
            .to_owned()),
    }
}

/// The first string in `value` that a template would evaluate. A name such as `[eu]` calls no function.
fn expression(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => {
            (is_bracketed(text) && !text.starts_with("[[") && text.contains('(')).then_some(text)
        }
        Value::Array(elements) => elements.iter().find_map(expression),
        Value::Object(members) => members.values().find_map(expression),
        _ => None,
    }
}

/// A [`resource`] that Azure takes.
pub(super) struct ForAzure {
    pub(super) resource: Value,
    /// What had to change, a sentence each.
    pub(super) changes: Vec<String>,
}

/// The version for Azure, unless it would be the same. `local` is a target that Azure does not have.
pub(super) fn for_azure(setting: &Value, local: Option<&ResourceId>) -> Option<ForAzure> {
    let (setting, mut changes) = acceptable(setting);
    let mut resource = resource(&setting);
    if let Some(local) = local {
        let expression = reference(local);
        rewrite(&mut resource, &|text| {
            text.eq_ignore_ascii_case(local.as_str()).then(|| expression.clone())
        });
        changes.push(format!(
            "It is aimed at the namespace `{}` of the resource group that it is deployed to.",
            local.name()
        ));
    }
    (!changes.is_empty()).then_some(ForAzure { resource, changes })
}

/// The version for Azure in another language. A `local` target becomes a parameter or a variable.
pub(super) fn source(
    setting: &Value,
    local: Option<&ResourceId>,
    format: FileFormat,
) -> Result<String, ExportError> {
    let (mut setting, _) = acceptable(setting);
    if let Some(local) = local {
        rewrite(&mut setting, &|text| text.eq_ignore_ascii_case(local.as_str()).then(String::new));
    }
    autobus_terraform::export(&Node::from(&setting), format, None)
}

/// The setting without what Azure would refuse, and what had to change for that.
fn acceptable(setting: &Value) -> (Value, Vec<String>) {
    let (mut setting, mut changes) = (setting.clone(), Vec::new());
    if get(&setting, PREDICTIVE)["scaleMode"].as_str().is_some_and(|mode| mode != "Disabled") {
        put(&mut setting, PREDICTIVE, Value::Null);
        changes.push(
            "`predictiveAutoscalePolicy` is left out: Azure has no forecast for Service Bus."
                .to_owned(),
        );
    }
    // One change can call for another: a longer grain needs a longer window.
    let original = setting.clone();
    let mut paths = Vec::new();
    for _ in 0..3 {
        for finding in
            lint::check_json(&setting).into_iter().filter(|it| REFUSALS.contains(&it.code))
        {
            let better = finding.replacement.and_then(|json| serde_json::from_str(&json).ok());
            if let Some((slot, better)) = setting.pointer_mut(&pointer(&finding.path)).zip(better) {
                *slot = better;
                paths.push(finding.path);
            }
        }
    }
    paths.sort();
    paths.dedup();
    changes.extend(paths.iter().map(|path| {
        let [old, new] = [&original, &setting]
            .map(|it| it.pointer(&pointer(path)).map(shown).unwrap_or_default());
        format!("`{}` is {new}, not {old}.", path.trim_start_matches("properties."))
    }));
    (setting, changes)
}

/// A finding's path as a JSON pointer.
fn pointer(path: &str) -> String {
    format!("/{}", path.replace(['.', '['], "/").replace(']', ""))
}
