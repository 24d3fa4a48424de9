//! Writes a setting as a file to commit, in the language that the file's name asks for.

mod layout;
mod revise;
mod terraform;

use std::path::Path;

use autobus_arm::autoscale::export::{bicep, json};
use autobus_arm::json::Node;

use crate::Origin;

/// A language to write a setting in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    /// An ARM resource.
    Json,
    /// A Bicep file.
    Bicep,
    /// An `azurerm_monitor_autoscale_setting`.
    Terraform,
}

/// Why a setting cannot be written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExportError {
    /// The file's name does not say which language.
    #[error("cannot tell what to write to {0}: end its name in .tf, .bicep or .json")]
    Extension(String),
    /// The setting has something that the azurerm provider does not take.
    #[error("Terraform's azurerm provider cannot express {0}; write .bicep or .json instead")]
    Inexpressible(String),
}

impl FileFormat {
    /// Every format.
    pub const ALL: [Self; 3] = [Self::Terraform, Self::Bicep, Self::Json];

    /// The format that a file's extension names, in any letter case.
    pub fn of_path(path: &Path) -> Result<Self, ExportError> {
        let extension = path.extension().unwrap_or_default();
        let found = Self::ALL.into_iter().find(|it| extension.eq_ignore_ascii_case(it.extension()));
        // Terraform would read this one, and it is not what Terraform expects.
        let is_terraform_json = path.to_string_lossy().to_lowercase().ends_with(".tf.json");
        match found {
            Some(format) if !is_terraform_json => Ok(format),
            _ => Err(ExportError::Extension(path.display().to_string())),
        }
    }

    /// The extension of its files, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Bicep => "bicep",
            Self::Terraform => "tf",
        }
    }
}

/// The text of a file for a setting: a resource, the output of `az`, or bare properties. Whatever is
/// unknown in it becomes a parameter or a variable.
///
/// Terraform for a setting that has an `origin` is that same block, with new profiles.
pub fn export(
    resource: &Node,
    format: FileFormat,
    origin: Option<&Origin>,
) -> Result<String, ExportError> {
    match (format, origin) {
        (FileFormat::Json, _) => Ok(json(resource)),
        (FileFormat::Bicep, _) => Ok(bicep(resource)),
        (FileFormat::Terraform, None) => terraform::file(resource),
        (FileFormat::Terraform, Some(origin)) => revise::block(resource, origin),
    }
}
