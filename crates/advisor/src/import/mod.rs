//! Reads the metric files that people have into a [`History`].
//!
//! Each format's reader yields samples as they were recorded. `assemble` then makes a history of
//! them, the same way for all.

mod assemble;
mod azure;
mod columns;
mod delimited;
mod error;
mod grid;
mod invoice;
mod layout;
mod limits;
mod names;
mod number;
mod prometheus;
mod recording;
mod resource;
mod row;
mod table;
mod time;
mod workbook;
mod write;

use autobus_engine::{Ladder, Setting, Units, Zone};

pub use self::error::{Error, RowProblem};
pub use self::invoice::{Charges, Invoice, InvoiceError};
pub use self::limits::MAX_BYTES;
pub use self::write::write_csv;
use crate::History;

/// What a file may leave unsaid.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The units on which CPU was measured, wherever the file does not say.
    pub recorded_units: Option<Units>,
    /// The zone of times that name none. It is needed if a schedule is judged or written from them,
    /// and is otherwise UTC by default.
    pub zone: Option<Zone>,
    /// Whether a schedule may be written from the history, as in tuning.
    pub writes_schedule: bool,
    /// Which comes first in a date such as 01/02/2030.
    pub date_order: Option<DateOrder>,
    /// The decimal mark, which settles a number such as 1,234 or 1.234.
    pub decimal_mark: Option<DecimalMark>,
    /// Names for the columns after the time, in place of the file's own.
    pub columns: Vec<String>,
    /// The resource whose rows to read, in a file that has several.
    pub resource: Option<String>,
    /// How CPU is written.
    pub cpu_scale: Option<CpuScale>,
    /// The setting that will be replayed. The values of series that a replay cannot use are left out.
    pub setting: Option<Setting>,
    /// The id of its target, whose rows are read unless `resource` names another.
    pub target: Option<String>,
    /// The sizes that the target can have.
    pub ladder: Option<Ladder>,
}

/// How a file writes a CPU of 75%.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CpuScale {
    /// 75.
    Percent,
    /// 0.75.
    Fraction,
}

/// What parts a number's fraction from the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// 1,234.5.
    Point,
    /// 1.234,5.
    Comma,
}

/// Which comes first in a date that does not start with a year of four digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// 31/12/2030.
    DayFirst,
    /// 12/31/2030.
    MonthFirst,
    /// 30-12-31.
    YearFirst,
}

/// A history, and what its user should know about how it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Imported {
    /// The history.
    pub history: History,
    /// What was assumed or left out.
    pub notes: Vec<String>,
}

/// Reads a metric file of any known format.
pub fn read(bytes: &[u8], options: &Options) -> Result<Imported, Error> {
    if let Some((units, ladder)) = options.recorded_units.zip(options.ladder)
        && !ladder.allows(units)
    {
        return Err(Error::NotASize(units));
    }
    let recording = if workbook::is_workbook(bytes) {
        workbook::read(bytes, options)?
    } else {
        read_text(&encoding_rs::UTF_8.decode(bytes).0, options)?
    };
    recording.into_history(options)
}

fn read_text(text: &str, options: &Options) -> Result<recording::Recording, Error> {
    let start = text.trim_start();
    let is_json = start.strip_prefix('[').unwrap_or(start).trim_start().starts_with('{');
    let has_key = |key: &str| text.contains(&format!("\"{key}\""));
    if !is_json {
        delimited::read(text, options)
    } else if !has_key("timeseries")
        && ["values", "resultType", "errorType"].into_iter().any(has_key)
    {
        prometheus::read(text, options)
    } else {
        azure::read(text, options)
    }
}
