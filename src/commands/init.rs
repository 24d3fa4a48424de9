//! `autobus init`: a first setting for a namespace.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use autobus_advisor::tune::Aim;
use autobus_arm::autoscale::{self, Found};
use autobus_arm::json::Node;
use autobus_arm::{NAMESPACE_TYPE, ResourceId};
use autobus_engine::words::{self, capitalised};
use autobus_engine::{Ladder, Policy, Setting, Units};
use autobus_terraform::FileFormat;
use serde_json::json;

use super::replay::{self, ConditionArgs};
use super::tune;
use crate::input::{Loaded, MetricArgs, partitions};
use crate::output::{Format, Status};

#[derive(clap::Args)]
#[command(mut_arg("metrics", |arg| arg.long("metrics").required(false).help("Tune it on these metrics")))]
pub(crate) struct Args {
    /// The namespace's resource id
    id: ResourceId,

    /// Where to write the setting: a .json, .bicep or .tf file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,

    /// Replace that file if it exists
    #[arg(long)]
    force: bool,

    /// The size to go up to when metrics are missing [default: the last recorded, or else the smallest]
    #[arg(long, value_name = "N")]
    units: Option<Units>,

    /// The namespace's partitions, which multiply its sizes
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = partitions)]
    partitions: u8,

    /// The namespace's region [default: left for the deployment to say]
    #[arg(long, value_name = "REGION")]
    location: Option<String>,

    #[command(flatten)]
    metrics: Option<MetricArgs>,

    #[command(flatten)]
    conditions: ConditionArgs,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let (id, ladder) = (&args.id, Ladder::ServiceBus { partitions: args.partitions });
    ensure!(id.is_type(NAMESPACE_TYPE), "`{id}` is not the id of a Service Bus namespace");
    if let Some(units) = args.units {
        ensure!(
            ladder.allows(units),
            "the namespace cannot have {units:#}; if it has partitions, give --partitions"
        );
    }
    let file_format = FileFormat::of_path(&args.out)?;
    replay::check_outputs(args.metrics.as_ref().map(|it| &*it.metrics), [&*args.out])?;
    let resource =
        |setting: &Setting| Node::from(&autoscale::resource(setting, id, args.location.as_deref()));
    let save = |setting: &Setting| {
        write(
            &args.out,
            &autobus_terraform::export(&resource(setting), file_format, None)?,
            args.force,
        )
    };

    let zone = args.metrics.as_ref().and_then(|metrics| metrics.time_zone.clone());
    let conditions = args.conditions.conditions(ladder, zone);
    let starter = conditions.starter(args.units);
    let Some(metrics) = &args.metrics else {
        save(&starter)?;
        let document = json!({"setting": args.out, "improved": false});
        format.print(&document, |_| {
            let heading = format!(
                "A cautious start for `{}`. With --metrics it would be tuned to your load.",
                id.name()
            );
            format!("{heading}\n\n{}", describe(&starter))
        })?;
        return Ok(Status::Fine);
    };

    let found = Found { ladder, ..Found::alone(&resource(&starter)) };
    let history = metrics.load_to_tune(&Loaded::new(found, starter))?;
    let recorded = history.units.iter().rev().find_map(|&units| units);
    let starter = conditions.starter(args.units.or(recorded));
    let tuning = tune::search(&starter, &history, &conditions, Aim::new(Policy::Azure))?;
    save(&tuning.setting)?;
    eprintln!("note: the search began from the starter, which is called your setting below");
    tune::print(&tuning, Some(describe(&tuning.setting)), format)?;
    Ok(Status::Fine)
}

/// A first setting may well be aimed at a file that holds something else, such as `main.tf`.
fn write(path: &Path, text: &str, force: bool) -> anyhow::Result<()> {
    let would_lose = fs::read(path).is_ok_and(|old| !old.is_empty() && old != text.as_bytes());
    ensure!(
        force || !would_lose,
        "{} exists; choose another file, or give --force",
        path.display()
    );
    replay::write(path, text)
}

fn describe(setting: &Setting) -> String {
    let mut lines = Vec::new();
    for profile in &setting.profiles {
        lines.push(format!("{}: {}", profile.label(), words::profile(profile)));
        lines.extend(
            profile.rules.iter().map(|rule| format!("  - {}", capitalised(&words::rule(rule)))),
        );
    }
    lines.join("\n")
}
