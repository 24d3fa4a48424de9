//! `autobus azure`: namespaces on Azure.

use std::path::PathBuf;

use autobus_arm::ResourceId;
use autobus_engine::{Policy, Units};
use autobus_server::wire::{Attach, Attached, Namespace};
use serde_json::json;

use super::orders::Why;
use super::{fetch, scan, status, verify};
use crate::client::{Data, Method};
use crate::input::{Loaded, Parameters};
use crate::output::{Format, Status};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Tell what every Premium namespace costs, what it could cost, and how to get there
    Scan(Box<scan::Args>),
    /// Save a namespace's setting, metrics and past units, for `backtest` and `tune`
    Fetch(fetch::Args),
    /// Test what autobus assumes of Azure on one namespace, and save a transcript
    Verify(verify::Args),
    /// Watch a namespace on Azure; with --apply, scale it
    Attach(AttachArgs),
    /// Stop watching or scaling a namespace on Azure. Its size stays as it is
    Detach(DetachArgs),
}

#[derive(clap::Args)]
pub(crate) struct AttachArgs {
    /// The namespace's resource id
    id: ResourceId,

    /// The setting to run, in place of the namespace's own on Azure
    #[arg(long, value_name = "FILE")]
    setting: Option<PathBuf>,

    #[command(flatten)]
    parameters: Parameters,

    /// azure, rules or predictive [default: as before, or as `serve` or the setting says]
    #[arg(long)]
    policy: Option<Policy>,

    /// Change the namespace's size. Without this, nothing is written to Azure
    #[arg(long)]
    apply: bool,

    /// Go back to watching a namespace that autobus scales
    #[arg(long, conflicts_with = "apply")]
    watch: bool,

    /// The units that it had wherever nothing records them, for the forecast to learn from
    #[arg(long, value_name = "N")]
    recorded_units: Option<Units>,

    #[command(flatten)]
    why: Why,

    #[command(flatten)]
    data: Data,
}

#[derive(clap::Args)]
pub(crate) struct DetachArgs {
    /// The namespace's name or resource id
    name: String,

    #[command(flatten)]
    why: Why,

    #[command(flatten)]
    data: Data,
}

impl Command {
    pub(crate) fn run(self, format: Format) -> anyhow::Result<Status> {
        match self {
            Self::Scan(args) => scan::run(*args, format),
            Self::Fetch(args) => fetch::run(args, format),
            Self::Verify(args) => verify::run(args, format),
            Self::Attach(args) => attach(args, format),
            Self::Detach(args) => detach(args, format),
        }
    }
}

fn attach(
    AttachArgs { id, setting, parameters, policy, apply, watch, recorded_units, why, data }: AttachArgs,
    format: Format,
) -> anyhow::Result<Status> {
    let loaded = setting.map(|file| Loaded::read_for(&id, &file, &parameters)).transpose()?;
    let order = Attach {
        id,
        setting: loaded.map(|loaded| loaded.found.to_json()),
        policy,
        apply,
        watch,
        recorded_units,
    };
    let Attached { namespace, notes } =
        data.connect()?.own(Method::POST, &["namespaces"]).query(&why).body(&order).send()?;
    for note in notes {
        eprintln!("note: {note}");
    }
    if !apply && !watch {
        eprintln!("note: Attach it again with --apply to let autobus scale it.");
    }
    status::show(namespace, format)
}

fn detach(args: DetachArgs, format: Format) -> anyhow::Result<Status> {
    let client = args.data.connect()?;
    let Namespace { id, name, mode, .. } = client
        .own(Method::DELETE, &["namespaces", &args.name, "attachment"])
        .query(&args.why)
        .send()?;
    format.print(&json!({"detached": id}), |_| format!("Detached `{name}`."))?;
    if mode != "watching" {
        eprintln!(
            "note: nothing scales it until Azure's own autoscale setting is switched on again"
        );
    }
    Ok(Status::Fine)
}
