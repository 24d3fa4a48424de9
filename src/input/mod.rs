//! The files that commands read: settings and templates, their parameters, and metric histories.

mod bicep;
mod duration;
mod metrics;
mod setting;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use autobus_arm::json::{self, Span};
use autobus_arm::template::Arguments;

pub(crate) use self::duration::duration;
pub(crate) use self::metrics::MetricArgs;
pub(crate) use self::setting::{Loaded, SettingArgs, check_names, partitions};

/// The JSON text of a setting, a template or a parameter file.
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
        let text = match compiled {
            Some(text) => text,
            None => encoding_rs::UTF_8.decode(&read_bytes(path, json::MAX_BYTES)?).0.into_owned(),
        };
        Ok(Self { path: path.to_owned(), text, is_compiled })
    }

    /// An error at a place in this file, as editors understand it: `main.json:12:9: message`.
    pub(crate) fn error(&self, span: Span, message: impl std::fmt::Display) -> anyhow::Error {
        let path = self.path.display();
        if self.is_compiled {
            anyhow::anyhow!("{path} (line {} of its compiled JSON): {message}", span.line)
        } else {
            anyhow::anyhow!("{path}:{}:{}: {message}", span.line, span.column)
        }
    }
}

/// Values for a template's parameters.
#[derive(clap::Args, Clone, Default)]
pub(crate) struct Parameters {
    /// A value for one of the template's parameters; it wins over a parameter file
    #[arg(short = 'p', long = "parameter", value_name = "NAME=VALUE")]
    parameter_values: Vec<String>,

    /// An ARM parameter file, or a .bicepparam file
    #[arg(long = "parameters", value_name = "FILE")]
    parameter_files: Vec<PathBuf>,
}

impl Parameters {
    /// Reads the files in order, and then the single values.
    pub(crate) fn arguments(&self) -> anyhow::Result<Arguments> {
        let mut arguments = Arguments::default();
        for path in &self.parameter_files {
            // `az` has people put an @ before the name.
            let path =
                path.to_str().and_then(|path| path.strip_prefix('@')).map_or(&**path, Path::new);
            let source = Source::read(path)?;
            let document = json::parse(&source.text)
                .map_err(|error| source.error(error.span, error.problem))?;
            let values = document.to_value();
            ensure!(
                values.is_object(),
                source.error(document.span, "a parameter file holds a JSON object")
            );
            arguments.merge(Arguments::from_json(&values));
        }
        for value in &self.parameter_values {
            // Checked here and not by clap, which would print back what may be a secret.
            let Some((name, text)) = value.split_once('=') else {
                bail!("-p takes NAME=VALUE, and one has no `=`")
            };
            arguments.set_text(name.trim(), text);
        }
        Ok(arguments)
    }
}

/// Reads at most `limit` bytes of a file, or of standard input for `-`, and refuses one that has more.
fn read_bytes(path: &Path, limit: usize) -> anyhow::Result<Vec<u8>> {
    let read = || -> io::Result<Option<Vec<u8>>> {
        let (reader, size): (Box<dyn Read>, _) = if path == Path::new("-") {
            (Box::new(io::stdin()), 0)
        } else {
            let file = File::open(path)?;
            let size = file.metadata()?.len();
            (Box::new(file), size)
        };
        if size > limit as u64 {
            return Ok(None);
        }
        let mut bytes = Vec::with_capacity(size as usize);
        reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        Ok(Some(bytes).filter(|bytes| bytes.len() <= limit))
    };
    let bytes = read().with_context(|| format!("cannot read {}", path.display()))?;
    bytes.with_context(|| {
        format!(
            "cannot read {}: it is larger than {} MiB, which is the limit",
            path.display(),
            limit >> 20
        )
    })
}
