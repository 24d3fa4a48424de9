//! What `backtest`, `tune` and `rehearse` share: their inputs, the conditions of a replay and its output files.

use std::fs;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use autobus_advisor::History;
use autobus_advisor::backtest::{Conditions, Figures, Model, Outcome};
use autobus_engine::{Billing, Ladder, Units, Zone};
use comfy_table::CellAlignment;
use jiff::SignedDuration;

use crate::input::{Loaded, MetricArgs, SettingArgs, duration};
use crate::output;

const HEADING: &str = "The replay";

#[derive(clap::Args)]
pub(super) struct ReplayArgs {
    #[command(flatten)]
    setting: SettingArgs,

    #[command(flatten)]
    metrics: MetricArgs,

    #[command(flatten)]
    conditions: ConditionArgs,

    /// Write one policy's units over time, as `timestamp,units`
    #[arg(long, value_name = "CSV", help_heading = HEADING)]
    pub(super) timeline: Option<PathBuf>,

    /// Write a self-contained page with charts
    #[arg(long, value_name = "HTML", help_heading = HEADING)]
    pub(super) report: Option<PathBuf>,
}

/// What a replay assumes.
#[derive(clap::Args)]
pub(super) struct ConditionArgs {
    /// How old the newest visible sample is
    #[arg(long, default_value = "5m", value_name = "TIME", value_parser = duration, help_heading = HEADING)]
    lag: SignedDuration,

    /// How long a resize takes
    #[arg(long, default_value = "2m", value_name = "TIME", value_parser = duration, help_heading = HEADING)]
    delay: SignedDuration,

    /// The CPU at full load, where throttling starts. It never reads more
    #[arg(long, default_value_t = 100.0, value_name = "PERCENT", value_parser = percent, help_heading = HEADING)]
    throttle_at: f64,

    /// The CPU with no load
    #[arg(long, default_value_t = 0.0, value_name = "PERCENT", value_parser = percent, help_heading = HEADING)]
    idle_cpu: f64,

    /// Work that is not served queues up, and is not lost
    #[arg(long, help_heading = HEADING)]
    backlog: bool,

    /// Guards and forecasts go one size at a time, as with `serve --single-steps`
    #[arg(long, help_heading = HEADING)]
    single_steps: bool,

    /// The namespace's queues and topics. Each unit holds 1,000, which limits a scale-in
    #[arg(long, value_name = "N", help_heading = HEADING)]
    entities: Option<u32>,

    /// The units at the start [default: as recorded, or else the profile's default]
    #[arg(long, value_name = "N", help_heading = HEADING)]
    start_units: Option<Units>,

    /// The time at the start that is replayed but left out of the figures, such as 7d
    #[arg(long, default_value = "0", value_name = "TIME", value_parser = duration, help_heading = HEADING)]
    warmup: SignedDuration,

    /// How a part of an hour is billed
    #[arg(long, value_enum, default_value_t, help_heading = HEADING)]
    billing: BillingArg,

    /// The price of one unit for one hour
    #[arg(long, default_value_t = Conditions::LIST_PRICE, value_name = "X", value_parser = price, help_heading = HEADING)]
    price: f64,

    /// The sign or the code of the price's currency
    #[arg(long, default_value = "$", value_name = "SIGN", help_heading = HEADING)]
    currency: String,

    /// How many unit-hours it is worth paying to avoid one overloaded minute [default: 2, or 1 if prorated]
    #[arg(long, value_name = "UNIT_HOURS", value_parser = price, help_heading = HEADING)]
    overload_price: Option<f64>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub(super) enum BillingArg {
    /// Each clock hour at the most units that were in force in it
    #[default]
    HourlyPeak,
    /// By the minute
    Prorated,
}

impl From<BillingArg> for Billing {
    fn from(billing: BillingArg) -> Self {
        match billing {
            BillingArg::HourlyPeak => Self::HourlyPeak,
            BillingArg::Prorated => Self::Prorated,
        }
    }
}

impl ConditionArgs {
    pub(super) fn conditions(&self, ladder: Ladder, zone: Option<Zone>) -> Conditions {
        let billing = Billing::from(self.billing);
        Conditions {
            lag: self.lag,
            delay: self.delay,
            model: Model {
                throttle_at: self.throttle_at,
                idle_cpu: self.idle_cpu,
                backlog: self.backlog,
                slow_resize: None,
            },
            start_units: self.start_units,
            floor: self.entities.map(Units::for_entities),
            single_steps: self.single_steps,
            warmup: self.warmup,
            billing,
            price: self.price,
            currency: self.currency.clone(),
            overload_price: self.overload_price.unwrap_or(billing.overload_price()),
            ladder,
            zone,
        }
    }
}

impl ReplayArgs {
    /// Reads the inputs, once it is sure that no output, `out` included, would overwrite one.
    pub(super) fn load(&self, out: Option<&Path>) -> anyhow::Result<(Loaded, History, Conditions)> {
        let outputs = [out, self.timeline.as_deref(), self.report.as_deref()].into_iter().flatten();
        check_outputs([&*self.setting.setting, &self.metrics.metrics], outputs)?;
        let loaded = self.setting.load_to_run()?;
        let history = match out {
            Some(_) => self.metrics.load_to_tune(&loaded)?,
            None => self.metrics.load(&loaded)?,
        };
        let zone = loaded.setting.zone().or(self.metrics.time_zone.as_ref()).cloned();
        let conditions = self.conditions.conditions(loaded.found.ladder, zone);
        Ok((loaded, history, conditions))
    }

    /// Writes the timeline, if one was asked for.
    pub(super) fn write_timeline(
        &self,
        history: &History,
        outcome: &Outcome,
    ) -> anyhow::Result<()> {
        let Some(path) = &self.timeline else { return Ok(()) };
        let rows =
            outcome.steps().map(|(minute, units)| format!("{},{units}\n", history.time(minute)));
        write(
            path,
            &std::iter::once("timestamp,units\n".to_owned()).chain(rows).collect::<String>(),
        )
    }

    /// Writes the page that `render` makes of its subject, if a report was asked for.
    pub(super) fn write_report(&self, render: impl FnOnce(&str) -> String) -> anyhow::Result<()> {
        let Some(path) = &self.report else { return Ok(()) };
        // A report gets passed around, so it names the files without their folders.
        let [setting, metrics] = [&self.setting.setting, &self.metrics.metrics]
            .map(|path| path.file_name().unwrap_or_default().to_string_lossy());
        write(path, &render(&format!("{setting} on {metrics}")))
    }
}

/// Makes sure, before the work, that each output can be written and would overwrite nothing else.
pub(super) fn check_outputs<'a>(
    inputs: impl IntoIterator<Item = &'a Path>,
    outputs: impl IntoIterator<Item = &'a Path>,
) -> anyhow::Result<()> {
    let identity = |path: &Path| fs::canonicalize(path).or_else(|_| std::path::absolute(path));
    let mut taken = inputs.into_iter().map(identity).collect::<Result<Vec<_>, _>>()?;
    for path in outputs {
        let file = identity(path).context("an output file needs a name")?;
        ensure!(
            !taken.contains(&file),
            "{} is already an input or an output; choose another file",
            path.display()
        );
        ensure!(
            file.parent().is_some_and(Path::is_dir) && !file.is_dir(),
            "cannot write {}: name a file in a folder that exists",
            path.display()
        );
        taken.push(file);
    }

    Ok(())
}

/// Writes an output file, and says so on standard error.
pub(super) fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    eprintln!("Wrote {}", path.display());
    Ok(())
}

/// As [`write`], for text with secrets. Only its owner may read the file, even if it replaces one
/// that all could.
pub(super) fn write_private(path: &Path, text: &str) -> anyhow::Result<()> {
    let replace = || -> std::io::Result<()> {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(text.as_bytes())?;
        Ok(file.persist(path).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))?;
    eprintln!("Wrote {}, for you alone to read: its webhooks may hold secrets", path.display());
    Ok(())
}

/// Figures as a table, a row for each name.
pub(super) fn table<'a>(
    rows: impl Iterator<Item = (&'a str, Figures)>,
    conditions: &Conditions,
) -> String {
    let rows = rows.map(|(name, figures)| {
        std::iter::once(name.to_owned()).chain(figures.cells(conditions)).collect::<Vec<_>>()
    });
    let mut table = output::table([&[""], &Figures::HEADINGS[..]].concat(), rows);
    table.column_iter_mut().skip(1).for_each(|it| it.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

/// What was found, a paragraph each, and then what it rests on.
pub(super) fn summary(found: &[String], conditions: &Conditions, caveats: &[String]) -> String {
    format!("{}\n\n{}\n{}", found.join("\n\n"), conditions.describe(), caveats.join("\n"))
}

fn percent(text: &str) -> anyhow::Result<f64> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|it| (0.0..=100.0).contains(it)).context("write a percentage from 0 to 100")
}

pub(super) fn price(text: &str) -> anyhow::Result<f64> {
    let price = text.parse().ok().filter(|price| (0.0..=1e9).contains(price));
    price.context("write a number from 0 to 1000000000")
}
