//! `autobus backup`: a copy of the control database, taken while `serve` runs.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde_json::json;

use crate::client::DataFolder;
use crate::output::{Format, Refusal, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to write, which must not exist, or - for standard output
    file: PathBuf,

    #[command(flatten)]
    data: DataFolder,
}

pub(crate) fn run(Args { file, data }: Args, format: Format) -> anyhow::Result<Status> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let data = data.folder()?;
    let back_up = |to: &Path| {
        runtime
            .block_on(autobus_control::back_up(&data, to))
            .map_err(|error| Refusal(error.message))
    };
    if file == Path::new("-") {
        ensure!(!io::stdout().is_terminal(), "a backup is not text; send it to a file");
        // In a container, the data folder may be the only place that can be written.
        let scratch = tempfile::TempDir::new_in(&data)
            .with_context(|| format!("cannot use {}", data.display()))?;
        let copy = scratch.path().join("copy");
        back_up(&copy)?;
        io::copy(&mut File::open(copy)?, &mut io::stdout().lock())?;
        return Ok(Status::Fine);
    }
    let bytes = back_up(&file)?;
    format.print(&json!({"file": file, "bytes": bytes}), |_| {
        format!("Wrote {}. It holds keys and webhook addresses, and no messages.", file.display())
    })?;
    Ok(Status::Fine)
}
