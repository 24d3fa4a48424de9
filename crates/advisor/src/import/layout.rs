//! Finds the table among the first rows of a file: its header, its times, and where its values start.

use super::columns::{Column, names_time};
use super::limits::MAX_NAME_LENGTH;
use super::number::{self, Number};
use super::row::{Cell, Row};
use super::time::{self, WrittenTime};
use super::{Error, Options};

/// How far down the table may start.
pub(super) const MAX_HEADING_ROWS: usize = 200;
/// How far above the first values their header may be. A row or two of units may lie between.
const MAX_HEADER_DISTANCE: usize = 3;

pub(super) struct Layout {
    /// The line of the first row of values.
    pub(super) first_line: u32,
    /// The column of the time, or of its date if `clock_column` has the rest.
    pub(super) time_column: usize,
    clock_column: Option<usize>,
    pub(super) headers: Vec<String>,
}

impl Layout {
    /// Each of `candidates` is the top of the file, split into cells in one way, without blank rows.
    /// Returns the index of the one that holds a table, and that table's layout.
    pub(super) fn find(candidates: &[Vec<Row>], options: &Options) -> Result<(usize, Self), Error> {
        let find = |method: fn(&[Row]) -> Option<Self>| {
            candidates.iter().enumerate().find_map(|(index, rows)| Some((index, method(rows)?)))
        };
        let found = find(Self::with_header)
            .or_else(|| find(Self::with_free_heading))
            .or_else(|| find(Self::with_header_and_no_time));
        let Some((index, mut layout)) = found else {
            let is_header = |row: &Row| row.len() > 1 && row.texts.iter().any(names_time);
            let ends_at_header = candidates.iter().any(|rows| rows.last().is_some_and(is_header));
            return Err(if ends_at_header { Error::Empty } else { Error::NoTable });
        };
        layout.rename(&options.columns);
        Ok((index, layout))
    }

    /// A row with a time, below one that names its column.
    fn with_header(rows: &[Row]) -> Option<Self> {
        rows.iter().enumerate().find_map(|(index, first)| {
            let heading = &rows[..index];
            let mut headers = heading.iter().rev().take(MAX_HEADER_DISTANCE);
            let mut layout = headers.find_map(|header| Self::under(header, first))?;
            layout.time_of(first)?;
            let after_time = layout.time_column + 1;
            for (column, header) in layout.headers.iter_mut().enumerate().skip(after_time) {
                if header.is_empty() {
                    *header = metric_above(heading, column).unwrap_or_default();
                }
            }
            Some(layout)
        })
    }

    /// The portal's download has a heading of no fixed form. The table starts with the first row that
    /// has a time and then a number, and each column is named by a metric above it, or by what is nearest.
    fn with_free_heading(rows: &[Row]) -> Option<Self> {
        let starts_table = |index: usize| {
            let column = time_among_numbers(&rows[index])?;
            let next = rows.get(index + 1);
            next.is_none_or(|next| time_among_numbers(next) == Some(column))
                .then_some((index, column))
        };
        let (first, time_column) = (0..rows.len()).find_map(starts_table)?;
        let heading = &rows[..first];
        let header = |column: usize| {
            let nearest = heading.iter().rev().find(|row| column < row.len());
            metric_above(heading, column)
                .or_else(|| Some(name(nearest?.cell(column))))
                .unwrap_or_default()
        };
        // A sheet's row ends at its last value, so the first may be shorter than the rest.
        let width = rows[first.saturating_sub(1)..].iter().take(2).map(Row::len).max()?;
        let headers = (0..width).map(header).collect();
        Some(Self { first_line: rows[first].line, time_column, clock_column: None, headers })
    }

    /// A header with no time under it. Reading on tells what is wrong with the first row.
    fn with_header_and_no_time(rows: &[Row]) -> Option<Self> {
        rows.windows(2).find_map(|pair| Self::under(&pair[0], &pair[1]))
    }

    /// The layout of a table that starts with `first`, if `header` names a column of times.
    fn under(header: &Row, first: &Row) -> Option<Self> {
        if header.len() < 2 {
            return None;
        }
        let mut named = (0..header.len()).filter(|&at| names_time(header.cell(at).text()));
        let has_date = |column| time::read(first.cell(column)).is_some();
        let (time_column, clock_column) = match (named.next()?, named.next()) {
            (one, Some(other)) if has_date(one) && has_date(other) => (one, None),
            (clock, Some(date)) if has_date(date) => (date, Some(clock)),
            columns => columns,
        };
        let headers = header.cells().map(name).collect();
        Some(Self { first_line: first.line, time_column, clock_column, headers })
    }

    /// Gives new names to the columns after the time.
    fn rename(&mut self, names: &[String]) {
        let first = self.time_column.max(self.clock_column.unwrap_or(0)) + 1;
        let end = first + names.len();
        self.headers.resize(self.headers.len().max(end), String::new());
        self.headers[first..end].clone_from_slice(names);
    }

    pub(super) fn time_of(&self, row: &Row) -> Option<WrittenTime> {
        let date = row.cell(self.time_column);
        match self.clock_column {
            Some(clock) => time::read_date_and_clock(date, row.cell(clock)),
            None => time::read(date),
        }
    }

    /// What stands where a row's time should.
    pub(super) fn time_text(&self, row: &Row) -> String {
        let date = row.cell(self.time_column);
        match self.clock_column {
            Some(clock) => format!("{date} {}", row.cell(clock)).trim().to_owned(),
            None => date.to_string(),
        }
    }
}

fn name(cell: Cell<'_>) -> String {
    format!("{cell:.MAX_NAME_LENGTH$}")
}

/// The column of a row's time, if only numbers come before it, and there is one before or after. A
/// count of days or seconds passes for a time only in the first column.
fn time_among_numbers(row: &Row) -> Option<usize> {
    let is_value = |cell| number::read(cell) != Number::Text;
    let column = row.cells().position(|cell| !is_value(cell) && time::read(cell).is_some());
    let column = column.or_else(|| time::read(row.cell(0)).map(|_| 0))?;
    let (mut before, mut after) = (row.cells().take(column), row.cells().skip(column + 1));
    let has_values = after.any(is_value) || row.cells().take(column).any(|cell| !cell.is_empty());
    (before.all(is_value) && has_values).then_some(column)
}

/// A header for a column that has a metric's name somewhere above it. An aggregation and a resource
/// may have rows of their own there.
fn metric_above(heading: &[Row], column: usize) -> Option<String> {
    let nearest = |is_wanted: &dyn Fn(&Row, Column) -> bool| {
        let is_wanted = |row: &&Row| is_wanted(row, Column::named(row.cell(column).text()));
        heading.iter().rev().find(is_wanted).map(|row| name(row.cell(column)))
    };
    let metric = nearest(&|_, named| named.is_known_series())?;
    let aggregate = nearest(&|_, named| matches!(named, Column::Value(Some(_))));
    let resource = nearest(&|row, _| Column::named(row.cell(0).text()) == Column::Resource);
    Some(match (aggregate, resource) {
        (Some(aggregate), Some(resource)) => format!("{metric} ({aggregate}), {resource}"),
        (Some(aggregate), None) => format!("{metric} ({aggregate})"),
        (None, _) => metric,
    })
}
