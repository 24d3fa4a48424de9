//! Why a file is refused.

use autobus_engine::Units;
use jiff::Timestamp;

/// Why a file is not a history.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// No rows of times and values were found.
    #[error(
        "found no table of times and values; expected the JSON of `az monitor metrics list` or of a \
         Prometheus range query, an Excel download, or CSV with a `timestamp` column and then `demand` or \
         metric names, which --columns can give"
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
    /// The columns have names, but none that is known or that a rule reads.
    #[error(
        "no metric is called {0}; say what each column after the time holds with --columns, such as \
         --columns NamespaceCpuUsage,units or --columns demand"
    )]
    UnknownNames(String),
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
    StrayTime {
        /// The time.
        time: Timestamp,
        /// How far it is from the others, in words.
        gap: String,
    },
    /// Some times are far from all the others.
    #[error(
        "{count} times, from {first} to {last}, lie {gap} or more from the rest; correct their rows or \
         remove them"
    )]
    StrayTimes {
        /// How many.
        count: usize,
        /// The earliest of them.
        first: Timestamp,
        /// The latest.
        last: Timestamp,
        /// How far the nearest is from the others, in words.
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

impl Error {
    pub(super) fn row(line: u32, problem: RowProblem) -> Self {
        Self::Row { line: line as usize, problem }
    }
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
    #[error(
        "`{0}` names no time zone, and a wrong one would shift a schedule by hours; give the zone of the \
         file's times, as in --time-zone UTC or --time-zone Europe/Berlin"
    )]
    NoZone(String),
    #[error("`{cell}` in the column `{column}` is not {wanted}")]
    Value { cell: String, column: String, wanted: &'static str },
    #[error(
        "the mark in `{0}` may be a decimal mark or a thousands separator; give --decimal comma or --decimal point"
    )]
    DecimalMark(String),
    #[error("the row has more cells than the header; put quotes around values that hold a comma")]
    TooManyCells,
}
