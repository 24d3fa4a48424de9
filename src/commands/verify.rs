//! `autobus azure verify`: what autobus assumes of Azure, tested on one of the user's namespaces.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use autobus_arm::ResourceId;
use autobus_azure::{Check, VerifyOptions};
use comfy_table::ContentArrangement;
use serde::Serialize;

use super::cloud::Cloud;
use crate::output::{self, Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The namespace's resource id
    id: ResourceId,

    /// Also go up one size and back, which may be billed as an hour or two of the larger size
    #[arg(long)]
    resize: bool,

    /// Where to save the requests and replies, with names and secrets removed
    #[arg(long, value_name = "FILE", default_value = "autobus-verify.json")]
    transcript: PathBuf,

    #[command(flatten)]
    cloud: Cloud,
}

#[derive(Serialize)]
struct Document {
    checks: Vec<Check>,
    transcript: PathBuf,
}

pub(crate) fn run(
    Args { id, resize, transcript, cloud }: Args,
    format: Format,
) -> anyhow::Result<Status> {
    let (azure, lag) = cloud.connect()?;
    // A resize costs money, so its record must have somewhere to go before it begins.
    let cannot_write = || format!("cannot write {}", transcript.display());
    let mut file = File::create(&transcript).with_context(cannot_write)?;
    let verify = azure.verify(&id, VerifyOptions { lag, resize }, |step| eprintln!("{step}"));
    let found = tokio::runtime::Runtime::new()?.block_on(verify);
    writeln!(file, "{:#}", found.transcript).with_context(cannot_write)?;

    let all_hold = found.checks.iter().all(|check| check.holds);
    format.print(&Document { checks: found.checks, transcript }, |document| {
        let rows = document.checks.iter().map(|Check { name, holds, found, .. }| {
            [*name, if *holds { "yes" } else { "NO" }, found.as_str()]
        });
        let mut table = output::table(["Check", "Holds", "Found"], rows);
        let unwritten =
            if resize { "" } else { " Nothing was written to Azure; --resize tries that too." };
        format!(
            "{}\n\nThe transcript, with names and secrets removed, is in {}.{unwritten}",
            table.set_content_arrangement(ContentArrangement::Dynamic).trim_fmt(),
            document.transcript.display(),
        )
    })?;
    Ok(if all_hold { Status::Fine } else { Status::Refused })
}
