//! What is asked to be deployed, and what comes of it.

use autobus_arm::template::{self, Arguments};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::change::ResourceChange;
use crate::error::Error;
use crate::model::ChangeType;

/// The [code](Error::code) for a document that is not even JSON.
pub const UNREADABLE: &str = "InvalidTemplateSyntax";

/// A template, or an autoscale setting alone, to deploy.
#[derive(Clone, Default)]
pub struct Deployment {
    /// The resource group's name.
    pub group: String,
    /// The name to record it under.
    pub name: String,
    /// The document as it was written, so that errors can point into it.
    pub text: String,
    /// Values for its parameters.
    pub arguments: Arguments,
    /// What ARM's own deployments cannot ask for.
    pub options: DeployOptions,
}

/// What a [`Deployment`] can ask for beyond ARM's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeployOptions {
    /// What errors call the document.
    pub file: Option<String>,
    /// Make the resource group if it is not there.
    pub create_group: bool,
    /// Take only the document's setting, and aim it at the local namespace with this name.
    pub namespace: Option<String>,
    /// With `namespace`, keep the setting's notifications, which may page whoever is on call.
    pub notify: bool,
    /// Leave out what is not hosted here, rather than fail.
    pub skip_unsupported: bool,
}

/// What a deployment did, or would do. No secure parameter's value is in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deployed {
    /// What happens to each resource, in order.
    pub changes: Vec<ResourceChange>,
    /// What was accepted although Azure would not, or may surprise.
    pub notes: Vec<String>,
    /// The `Microsoft.Resources/deployments` resource, with the outputs.
    pub record: Value,
}

impl Deployed {
    /// The [losses](ResourceChange::losses) of all its changes.
    pub fn losses(&self) -> Vec<String> {
        self.changes.iter().flat_map(ResourceChange::losses).collect()
    }

    /// Whether its outputs may hold a connection string with no port yet. A new namespace gets its
    /// port only by starting.
    pub(crate) fn may_lack_ports(&self) -> bool {
        self.record["properties"]["outputs"].is_object()
            && self.changes.iter().any(|change| change.change_type == ChangeType::Create)
    }
}

impl Deployment {
    /// A name for the deployment of a file: its stem, as far as ARM allows it.
    pub fn name_for(file: &std::path::Path) -> String {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let name: String = stem
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .take(64)
            .collect();
        if name.is_empty() { "deployment".to_owned() } else { name }
    }

    /// An error in the document, with its place.
    pub(super) fn located(&self, code: &'static str, error: template::Error) -> Error {
        let code = if error.kind == template::ErrorKind::Syntax { UNREADABLE } else { code };
        let (line, column, message) = (error.span.line, error.span.column, &error.message);
        let message = match &self.options.file {
            Some(file) if line == 0 => format!("{file}: {message}"),
            Some(file) => format!("{file}:{line}:{column}: {message}"),
            None if line == 0 => error.message,
            None => format!("the template, {error}"),
        };
        Error::invalid(code, message)
    }

    pub(super) fn invalid(&self, error: template::Error) -> Error {
        self.located("InvalidTemplate", error)
    }
}
