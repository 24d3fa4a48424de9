//! Text in the configuration file: a value that may be kept elsewhere, and the place of an error.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use serde::Deserialize;

/// Written out, or as `{ file = "PATH" }` or `{ env = "NAME" }`, which keep a secret out of the file.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text, { file = \"PATH\" } or { env = \"NAME\" }")]
pub(super) enum Text {
    Written(String),
    Elsewhere(Place),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Place {
    File(PathBuf),
    Env(String),
}

impl Text {
    /// A file is found from `folder`, and added to `files`. Its last line break is no part of it.
    pub(super) fn read(&self, folder: &Path, files: &mut Vec<PathBuf>) -> anyhow::Result<String> {
        match self {
            Self::Written(text) => Ok(text.clone()),
            Self::Elsewhere(Place::Env(name)) => {
                std::env::var(name).map_err(|_| anyhow!("the variable {name} is not set"))
            }
            Self::Elsewhere(Place::File(path)) => {
                let path = folder.join(path);
                files.push(path.clone());
                let text = std::fs::read_to_string(&path)
                    .with_context(|| format!("cannot read {}", path.display()))?;
                Ok(text.trim_end_matches(['\r', '\n']).to_owned())
            }
        }
    }
}

/// The number of the line that holds a byte.
pub(super) fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

/// The error's own rendering quotes the line, which may hold a password.
pub(super) fn toml_error(text: &str, error: &toml::de::Error) -> anyhow::Error {
    anyhow!(
        "line {}: {}",
        line_at(text, error.span().map_or(0, |span| span.start)),
        error.message()
    )
}
