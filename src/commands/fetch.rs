//! `autobus azure fetch`: a real namespace's setting and past, as files for `backtest` and `tune`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use autobus_advisor::{History, import};
use autobus_arm::ResourceId;
use autobus_azure::{Azure, Column, Fetched};
use autobus_engine::{Ladder, Units, words};
use autobus_server::write_private;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::SignedDuration;
use serde::Serialize;

use super::azure::Cloud;
use crate::output::{Format, Refusal, Status};

/// How long Azure Monitor keeps metrics.
const RETENTION_DAYS: i64 = 93;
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

    #[command(flatten)]
    cloud: Cloud,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    setting: Option<PathBuf>,
    metrics: PathBuf,
    minutes: usize,
    units: Units,
    units_source: autobus_azure::UnitsSource,
    next: String,
}

pub(crate) fn run(Args { id, out, days, cloud }: Args, format: Format) -> anyhow::Result<Status> {
    fs::create_dir_all(&out).with_context(|| format!("cannot make {}", out.display()))?;
    let fetched = download(&id, days, cloud)?;
    let history = history(&fetched).ok_or_else(|| {
        let days = words::count(days as f64, "day");
        Refusal(format!("Azure has no CPU metrics of `{}` for the last {days}", id.name()))
    })?;

    let mut csv = Vec::new();
    import::write_csv(&history, &mut csv)?;
    let metrics = save(&out, "metrics.csv", &csv)?;
    let setting = fetched.setting.as_ref().map(|setting| format!("{setting:#}\n"));
    let setting = setting.map(|text| save(&out, "setting.json", text.as_bytes())).transpose()?;

    for note in &fetched.notes {
        eprintln!("note: {note}");
    }
    if setting.is_none() {
        eprintln!("note: `{}` has no autoscale setting; backtest one of your own", id.name());
    }
    let document = Document {
        next: next_command(setting.as_deref(), &metrics, fetched.ladder),
        minutes: history.demand.iter().flatten().count(),
        units: fetched.units,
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

fn download(id: &ResourceId, days: i64, cloud: Cloud) -> anyhow::Result<Fetched> {
    let options = cloud.options();
    let style = ProgressStyle::with_template("Fetching {bar:40} {percent}%")?;
    let bar = ProgressBar::new(STEPS).with_style(style);
    bar.tick();
    let progress = |done: f64| bar.set_position((done * STEPS as f64) as u64);
    let span = SignedDuration::from_hours(24 * days);
    let azure = Azure::new(&options).map_err(|error| Refusal(error.to_string()))?;
    let fetched =
        tokio::runtime::Runtime::new()?.block_on(azure.fetch(id, span, options.lag, progress));
    bar.finish_and_clear();
    fetched.map_err(|failure| Refusal(failure.for_command()).into())
}

/// Only its owner may read the file: a setting's webhook URLs are secrets.
fn save(folder: &Path, name: &str, content: &[u8]) -> anyhow::Result<PathBuf> {
    let path = folder.join(name);
    write_private(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// The minutes from the first to the last that has CPU. `None` if none has.
fn history(fetched: &Fetched) -> Option<History> {
    let (cpu, others) = fetched.metrics.split_first()?;
    let mut history = History::of_cpu(&cpu.points)?;
    for Column { metric, dimensions, points, .. } in others {
        history.add(metric, dimensions.clone(), points);
    }
    Some(history)
}

fn next_command(setting: Option<&Path>, metrics: &Path, ladder: Ladder) -> String {
    let quote = |path: &Path| {
        let path = path.display().to_string();
        match path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
            true => path,
            false => format!("'{}'", path.replace('\'', r"'\''")),
        }
    };
    let setting = setting.map_or_else(|| "SETTING".to_owned(), quote);
    let partitions = match ladder {
        Ladder::ServiceBus { partitions: count @ 2.. } => format!(" --partitions {count}"),
        _ => String::new(),
    };
    format!("autobus backtest {setting} {}{partitions} --report report.html", quote(metrics))
}
