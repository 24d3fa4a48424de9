//! `autobus azure fetch`: a real namespace's setting and past, as files for `backtest` and `tune`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use autobus_arm::{ResourceId, autoscale};
use autobus_azure::{FetchOptions, Testimony, UnitsSource, patiently};
use autobus_engine::{Ladder, Units};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::SignedDuration;
use serde::Serialize;

use super::cloud::{Cloud, refusal};
use super::fetched::{self, RETENTION_DAYS, quote};
use crate::client::Data;
use crate::output::{Format, Refusal, Status};

/// The steps of the progress bar.
const STEPS: u64 = 100;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The namespace's resource id
    id: ResourceId,

    /// The folder for setting.json and metrics.csv
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// How far back to go
    #[arg(long, default_value_t = RETENTION_DAYS, value_parser = 1..=RETENTION_DAYS)]
    days: i64,

    /// The units that it had wherever nothing records them [default: leave those minutes out]
    #[arg(long, value_name = "N")]
    recorded_units: Option<Units>,

    #[command(flatten)]
    cloud: Cloud,

    #[command(flatten)]
    data: Data,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    setting: PathBuf,
    /// Whether the setting is the starter, since the namespace has none.
    starter: bool,
    metrics: PathBuf,
    minutes: usize,
    minutes_left_out: usize,
    units: Units,
    units_source: UnitsSource,
    next: String,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let Args { id, out, days, recorded_units, cloud, data } = args;
    fs::create_dir_all(&out).with_context(|| format!("cannot make {}", out.display()))?;
    let (azure, lag) = cloud.connect()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let present = runtime.block_on(patiently(|| azure.namespace(&id))).map_err(refusal)?;
    if let Some(units) = recorded_units {
        ensure!(present.ladder.allows(units), "`{}` cannot have had {units:#}", id.name());
    }
    let own = runtime.block_on(patiently(|| azure.own_setting(&id))).map_err(refusal)?;

    let history = data.connect().map(|client| fetched::own_history(&client, &id));
    let options = FetchOptions {
        span: SignedDuration::from_hours(24 * days),
        lag,
        testimony: Testimony { history: history.unwrap_or_default(), vouched: recorded_units },
    };
    let style = ProgressStyle::with_template("Fetching {bar:40} {percent}%")?;
    let bar = ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.tick();
    let progress = move |done: f64| bar.set_position((done * STEPS as f64) as u64);
    let fetched =
        runtime.block_on(azure.fetch(&id, &present, own, &options, progress)).map_err(refusal)?;

    let history = fetched::history(&fetched, &id, days).map_err(Refusal)?;
    let metrics = fetched::save_metrics(&out, &history)?;
    let starter = || {
        let starter = autoscale::starter(present.ladder, Some(present.units));
        autoscale::resource(&starter, &id, Some(&present.region))
    };
    let is_starter = fetched.setting.is_none();
    let setting = fetched::save_setting(&out, &fetched.setting.unwrap_or_else(starter))?;

    for note in fetched.units_note.iter().chain(&fetched.left_out) {
        eprintln!("note: {note}");
    }
    if is_starter {
        eprintln!(
            "note: `{}` has no autoscale setting, so {} is the starter of `autobus init`",
            id.name(),
            setting.display()
        );
    }
    let document = Document {
        next: next_command(&setting, &metrics, present.ladder),
        starter: is_starter,
        minutes: history.demand.iter().flatten().count(),
        minutes_left_out: fetched.minutes_left_out,
        units: present.units,
        units_source: fetched.units_source,
        setting,
        metrics,
    };
    format.print(&document, |Document { minutes, next, .. }| {
        let days = *minutes as f64 / 1_440.0;
        format!("Saved {days:.1} days of `{}` in {}. Next:\n  {next}", id.name(), out.display())
    })?;
    Ok(Status::Fine)
}

fn next_command(setting: &Path, metrics: &Path, ladder: Ladder) -> String {
    let [setting, metrics] = [setting, metrics].map(|path| quote(path.display()));
    let partitions = match ladder {
        Ladder::ServiceBus { partitions: count @ 2.. } => format!(" --partitions {count}"),
        _ => String::new(),
    };
    format!("autobus backtest {setting} {metrics}{partitions} --report report.html")
}
