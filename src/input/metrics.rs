//! A metric history, and the options that settle what its file leaves open.

use std::path::PathBuf;

use anyhow::Context;
use autobus_advisor::History;
use autobus_advisor::import::{self, CpuScale, DateOrder, DecimalMark, Options};
use autobus_engine::{Units, Zone};

use super::{Loaded, read_bytes};

/// A file of recorded metrics.
#[derive(clap::Args)]
pub(crate) struct MetricArgs {
    /// JSON from `az monitor metrics list` or Prometheus, the portal's Excel download, Log Analytics CSV,
    /// or CSV with `timestamp` and either `demand` or metric names (- for standard input)
    #[arg(value_name = "METRICS")]
    pub(crate) metrics: PathBuf,

    /// The messaging units on which CPU was measured, where the file has no `units`
    #[arg(long, value_name = "N", help_heading = HEADING, value_parser = clap::value_parser!(u32).range(1..))]
    recorded_units: Option<u32>,

    /// The zone of times that name none, as a Windows id or an IANA name. Tuning needs it, and so does a
    /// setting with a schedule [default: UTC]
    #[arg(long, visible_alias = "timezone", value_name = "ZONE", help_heading = HEADING)]
    pub(crate) time_zone: Option<Zone>,

    /// Which comes first in a date such as 01/02/2030, if the file does not show it
    #[arg(long, value_name = "ORDER", help_heading = HEADING, ignore_case = true)]
    date_order: Option<Order>,

    /// The decimal mark in a number such as 1,234 or 1.234, if the file does not show it
    #[arg(long, value_name = "MARK", help_heading = HEADING)]
    decimal: Option<Mark>,

    /// Whether a CPU of 75% is written 75 or 0.75, if no value passes 1
    #[arg(long, value_name = "SCALE", help_heading = HEADING)]
    cpu_as: Option<Scale>,

    /// Names for the columns after the time, in place of the file's own
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', help_heading = HEADING)]
    columns: Vec<String>,

    /// The namespace whose rows to read, if the file has several [default: the setting's target]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    resource: Option<String>,
}

const HEADING: &str = "Reading METRICS";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    Dmy,
    Mdy,
    Ymd,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Scale {
    Percent,
    Fraction,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mark {
    Point,
    Comma,
}

impl MetricArgs {
    /// Reads what a setting needs of the history, with notes on standard error about what was assumed.
    pub(crate) fn load(&self, loaded: &Loaded) -> anyhow::Result<History> {
        self.read(&self.options(loaded))
    }

    /// Likewise, for a command that may write a schedule, and so must know the zone of the times.
    pub(crate) fn load_to_tune(&self, loaded: &Loaded) -> anyhow::Result<History> {
        self.read(&Options { writes_schedule: true, ..self.options(loaded) })
    }

    fn options(&self, Loaded { setting, found, .. }: &Loaded) -> Options {
        Options {
            recorded_units: self.recorded_units.map(Units),
            zone: self.time_zone.clone(),
            writes_schedule: false,
            date_order: self.date_order.map(|order| match order {
                Order::Dmy => DateOrder::DayFirst,
                Order::Mdy => DateOrder::MonthFirst,
                Order::Ymd => DateOrder::YearFirst,
            }),
            decimal_mark: self.decimal.map(|mark| match mark {
                Mark::Point => DecimalMark::Point,
                Mark::Comma => DecimalMark::Comma,
            }),
            columns: self.columns.clone(),
            resource: self.resource.clone(),
            cpu_scale: self.cpu_as.map(|scale| match scale {
                Scale::Percent => CpuScale::Percent,
                Scale::Fraction => CpuScale::Fraction,
            }),
            setting: Some(setting.clone()),
            target: found.target_name(),
            ladder: Some(found.ladder),
        }
    }

    fn read(&self, options: &Options) -> anyhow::Result<History> {
        let bytes = read_bytes(&self.metrics, import::MAX_BYTES)?;
        let imported =
            import::read(&bytes, options).with_context(|| self.metrics.display().to_string())?;
        imported.notes.iter().for_each(|note| eprintln!("note: {note}"));
        Ok(imported.history)
    }
}
