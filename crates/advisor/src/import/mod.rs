//! Reads the metric files that people have into a [`History`].
//!
//! Each format's reader yields samples as they were recorded. `assemble` then makes a history of
//! them, the same way for all.

mod assemble;
mod azure;
mod columns;
mod grid;
mod layout;
mod number;
mod recording;
mod resource;
mod table;
mod time;
mod workbook;
mod write;

use autobus_engine::{Ladder, Setting, Units, Zone};
use jiff::Timestamp;

pub use self::write::write_csv;
use crate::History;

/// The largest file that is read.
pub const MAX_BYTES: usize = 256 << 20;

/// What a file may leave unsaid.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The units on which CPU was measured, wherever the file does not say.
    pub recorded_units: Option<Units>,
    /// The zone of times that name none. UTC by default.
    pub zone: Option<Zone>,
    /// Which comes first in a date such as 01/02/2030.
    pub date_order: Option<DateOrder>,
    /// Whether the comma in a number such as 1,234 is a decimal one.
    pub decimal_comma: Option<bool>,
    /// Names for the columns after the time, in place of the file's own.
    pub columns: Vec<String>,
    /// The resource whose rows to read, in a file that has several.
    pub resource: Option<String>,
    /// How CPU is written.
    pub cpu_scale: Option<CpuScale>,
    /// The setting that will be replayed. The values of series that it cannot read are left out.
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

/// Why a file is not a history.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// No rows of times and values were found.
    #[error(
        "found no table of times and values; expected the JSON of `az monitor metrics list`, an Excel download, \
         or CSV with a `timestamp` column and either `demand` or metric names"
    )]
    NoTable,
    /// There are rows, but no values in them.
    #[error("the file has no metric values")]
    Empty,
    /// No column has a name that says what it holds.
    #[error(
        "the columns have no names; give those after the time with --columns, such as --columns NamespaceCpuUsage,units"
    )]
    Unnamed,
    /// The file is not what its format requires.
    #[error("{0}")]
    Malformed(String),
    /// One row cannot be read.
    #[error("line {line}: {problem}")]
    Row {
        /// Its line, or its row in a sheet, from 1.
        line: usize,
        /// What is wrong with it.
        problem: RowProblem,
    },
    /// CPU was recorded, but not the units.
    #[error(
        "CPU is a share of the messaging units in force, and the file does not say how many there were; \
         give --recorded-units N, or add a `units` column"
    )]
    UnitsNeeded,
    /// The rows are of more than one resource, or not of the one named.
    #[error("the file has metrics of {0}; choose one with --resource NAME")]
    Resources(String),
    /// The units come from more than one autoscale setting.
    #[error("the file has the units of {0}; keep only those of the namespace's own setting")]
    Observers(String),
    /// The units that were given are not a size.
    #[error(
        "a namespace cannot have {0:#}; correct --recorded-units, or give --partitions if it has several"
    )]
    NotASize(Units),
    /// CPU may be a percentage or a fraction.
    #[error(
        "CPU never passes 1, so it may be a fraction (0.75 for 75%) or the percentage of an idle \
         namespace; give --cpu-as fraction or --cpu-as percent"
    )]
    CpuScale,
    /// A time is far from all the others.
    #[error("the time {time} lies {gap} from the rest; correct its row or remove it")]
    Stray {
        /// The time.
        time: Timestamp,
        /// How far it is from the others, in words.
        gap: String,
    },
    /// Two rows disagree.
    #[error(
        "{metric} has two values for {time}, {first} and {second}; remove one, or if the clocks went back then, \
         name the zone with --time-zone"
    )]
    Conflict {
        /// The series.
        metric: String,
        /// The time that both rows have.
        time: Timestamp,
        /// One value.
        first: f64,
        /// The other.
        second: f64,
    },
    /// The history passes a limit.
    #[error("{0}, which is the limit")]
    TooLarge(String),
}

/// What is wrong with a row.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum RowProblem {
    #[error("`{0}` is not a date and time; write it like 2030-01-31T09:00:00Z")]
    Time(String),
    #[error("in `{0}` the day cannot be told from the rest; give --date-order dmy, mdy or ymd")]
    DateOrder(String),
    #[error(
        "`{0}` came twice when the clocks went back, and the rows are not in order to tell which this is; sort them or export in UTC"
    )]
    RepeatedHour(String),
    #[error("`{cell}` in the column `{column}` is not {wanted}")]
    Value { cell: String, column: String, wanted: &'static str },
    #[error(
        "the mark in `{0}` may be a decimal one or part thousands; give --decimal comma or --decimal point"
    )]
    DecimalMark(String),
    #[error("the row has more cells than the header; put quotes around values that hold a comma")]
    TooManyCells,
}

/// Reads a metric file of any known format.
pub fn read(bytes: &[u8], options: &Options) -> Result<Imported, Error> {
    if let Some((units, ladder)) = options.recorded_units.zip(options.ladder)
        && !ladder.allows(units)
    {
        return Err(Error::NotASize(units));
    }
    let recording = if workbook::is_one(bytes) {
        workbook::read(bytes, options)?
    } else {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        if azure::is_json(&text) {
            azure::read(&text, options)?
        } else {
            table::read(&text, options)?
        }
    };
    recording.into_history(options)
}
