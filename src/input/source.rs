//! A file of JSON, or one that compiles to it.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use autobus_arm::autoscale::{self, Survey};
use autobus_arm::json::{self, Span};
use autobus_arm::template::{self, Arguments};
use autobus_terraform::{MAX_PLAN_BYTES, is_plan, read_plan};

use super::{bicep, read_text, terraform, too_large};

/// The JSON text of a setting, a template, a parameter file, or Terraform's plan or state.
pub(crate) struct Source {
    /// The file as the user named it.
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    /// Whether the text came out of `bicep`, so that its lines are not the file's.
    pub(crate) is_compiled: bool,
}

impl Source {
    /// Reads a file, or standard input for `-`. Bicep goes through the user's `bicep`.
    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let compiled = bicep::compile(path)?;
        let is_compiled = compiled.is_some();
        let text = compiled.map_or_else(|| read_text(path, MAX_PLAN_BYTES), Ok)?;
        let source = Self { path: path.to_owned(), text, is_compiled };
        ensure!(
            source.text.len() <= json::MAX_BYTES || source.may_be_plan(),
            too_large(path, json::MAX_BYTES)
        );
        ensure!(
            !source.text.starts_with("PK\u{3}\u{4}"),
            "cannot read {}: it is an archive, as a saved plan is; give the output of \
             `terraform show -json` for it",
            path.display()
        );
        Ok(source)
    }

    /// Whether it seems to be Terraform's plan or state, in which secrets stand beside the settings.
    pub(crate) fn may_be_plan(&self) -> bool {
        /// Terraform writes these keys first. Further down, they may be a template's tags.
        const HEAD: usize = 100;
        let head = &self.text[..self.text.floor_char_boundary(HEAD)];
        ["\"terraform_version\"", "\"format_version\""].iter().any(|key| head.contains(key))
            // Unless its keys have been sorted since.
            || self.text.contains("\"terraform_version\"") && self.text.contains("\"provider_name\"")
    }

    /// Finds the settings in the text.
    pub(crate) fn survey(&self, arguments: &Arguments) -> Result<Survey, template::Error> {
        if self.may_be_plan() {
            let document = json::parse_within(&self.text, MAX_PLAN_BYTES)?;
            if is_plan(&document) {
                let beside = terraform::load_beside(&self.path);
                return Ok(read_plan(
                    &document,
                    beside.as_ref().map(|(files, root)| (files, *root)),
                ));
            }
        }
        autoscale::find(&self.text, arguments).map_err(|mut error| {
            let is_hcl = self.text.lines().any(|line| line.starts_with("resource \""));
            if is_hcl && error.kind == template::ErrorKind::Syntax {
                error.message =
                    "this is not JSON; Terraform is read from a .tf file or its folder".to_owned();
            }
            error
        })
    }

    /// An error at a place in this file, as editors understand it: `main.json:12:9: message`.
    pub(crate) fn error(&self, span: Span, message: impl std::fmt::Display) -> anyhow::Error {
        let path = self.path.display();
        if self.is_compiled {
            anyhow!("{path} (line {} of its compiled JSON): {message}", span.line)
        } else {
            anyhow!("{path}:{}:{}: {message}", span.line, span.column)
        }
    }
}
