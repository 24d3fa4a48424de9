//! A row of a table, from a text file or from a sheet.

use std::fmt;

use csv::StringRecord;
use jiff::civil::{DateTime, Time};

/// One cell. A text file has only text; a sheet says what each of its cells holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cell<'a> {
    /// Without the spaces around it. An empty cell is empty text.
    Text(&'a str),
    Number(f64),
    /// A number that the sheet shows with a percent sign, as it is shown: 41.5.
    Percentage(f64),
    DateTime(DateTime),
    TimeOfDay(Time),
}

impl<'a> Cell<'a> {
    pub(super) const EMPTY: Self = Self::Text("");

    /// Its text, which is empty if it holds something else.
    pub(super) fn text(self) -> &'a str {
        match self {
            Self::Text(text) => text,
            _ => "",
        }
    }

    pub(super) fn is_empty(self) -> bool {
        self == Self::EMPTY
    }
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => write!(f, "{number}"),
            Self::Percentage(number) => write!(f, "{number}%"),
            Self::DateTime(time) => write!(f, "{time}"),
            Self::TimeOfDay(time) => write!(f, "{time}"),
        }
    }
}

/// Readers fill one row again and again, so that reading allocates nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    /// Its line, or its row in a sheet, from 1.
    pub(super) line: u32,
    /// The text of every cell.
    pub(super) texts: StringRecord,
    /// For a sheet, what each cell holds if that is not text.
    typed: Vec<Option<Cell<'static>>>,
}

impl Row {
    pub(super) fn len(&self) -> usize {
        self.texts.len()
    }

    /// A cell past the end of the row is empty.
    pub(super) fn cell(&self, column: usize) -> Cell<'_> {
        match self.typed.get(column) {
            Some(&Some(cell)) => cell,
            _ => Cell::Text(self.texts.get(column).unwrap_or_default().trim()),
        }
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.len()).map(|column| self.cell(column))
    }

    pub(super) fn is_blank(&self) -> bool {
        self.cells().all(Cell::is_empty)
    }

    pub(super) fn clear(&mut self) {
        self.texts.clear();
        self.typed.clear();
    }

    pub(super) fn push_text(&mut self, text: &str) {
        self.texts.push_field(text);
        self.typed.push(None);
    }

    pub(super) fn push_typed(&mut self, cell: Cell<'static>) {
        self.texts.push_field("");
        self.typed.push(Some(cell));
    }
}

/// Enough of a cell to find it by.
pub(super) fn excerpt(cell: impl fmt::Display) -> String {
    format!("{cell:.60}").replace(char::is_control, " ")
}
