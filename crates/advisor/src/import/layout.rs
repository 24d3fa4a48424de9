//! Finds the table in a text: its separator, its header, and where its rows start.

use csv::{Reader, ReaderBuilder, StringRecord};

use super::columns::{Column, names_time};
use super::number::{self, Cell};
use super::{Error, Options, time};

/// How far down the table may start.
const MAX_HEADING_ROWS: usize = 200;
const MAX_COLUMNS: usize = 2000;

pub(super) struct Layout {
    pub(super) separator: u8,
    /// The byte at which the first row of values starts.
    pub(super) start: usize,
    /// The column of the time, or of its date if a `clock` column has the rest.
    pub(super) time: usize,
    pub(super) clock: Option<usize>,
    pub(super) headers: Vec<String>,
}

pub(super) fn rows(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

pub(super) fn is_blank(row: &StringRecord) -> bool {
    row.iter().all(|cell| cell.trim().is_empty())
}

impl Layout {
    pub(super) fn find(text: &str, options: &Options) -> Result<Self, Error> {
        // A comma comes last because the others' cells may hold one.
        let tops = [b'\t', b';', b'|', b','].map(|separator| {
            let top = &text[..text.floor_char_boundary(1 << 18)];
            let rows = rows(top, separator)
                .into_records()
                .map_while(Result::ok)
                .filter(|row| !is_blank(row));
            (
                separator,
                rows.take(MAX_HEADING_ROWS)
                    .filter(|row| row.len() <= MAX_COLUMNS)
                    .collect::<Vec<_>>(),
            )
        });
        let first = |find: fn(u8, &[StringRecord]) -> Option<Self>| {
            tops.iter().find_map(|(separator, rows)| find(*separator, rows))
        };
        let mut layout = first(Self::under_header)
            .or_else(|| first(Self::from_first_time))
            .or_else(|| first(Self::by_header_alone))
            .ok_or_else(|| {
                let is_header = |row: &StringRecord| row.len() > 1 && row.iter().any(names_time);
                let is_header_alone =
                    tops.iter().any(|(_, rows)| rows.last().is_some_and(is_header));
                if is_header_alone { Error::Empty } else { Error::NoTable }
            })?;
        if !options.columns.is_empty() {
            let after = layout.clock.unwrap_or(0).max(layout.time) + 1;
            layout
                .headers
                .resize(layout.headers.len().max(after + options.columns.len()), String::new());
            layout
                .headers
                .splice(after..after + options.columns.len(), options.columns.iter().cloned());
        }
        Ok(layout)
    }

    /// A row with a time, below one that names its column. A row or two of units may lie between.
    fn under_header(separator: u8, rows: &[StringRecord]) -> Option<Self> {
        rows.iter().enumerate().find_map(|(index, first)| {
            let mut headers = rows[..index].iter().rev().take(3);
            let mut layout = headers.find_map(|header| Self::headed(separator, header, first))?;
            time::parse(&layout.time_of(first))?;
            for (column, header) in layout.headers.iter_mut().enumerate().skip(layout.time + 1) {
                if header.is_empty() {
                    *header = from_heading(&rows[..index], column).unwrap_or_default();
                }
            }
            Some(layout)
        })
    }

    /// A header with no time under it, so that the row's fault can be told.
    fn by_header_alone(separator: u8, rows: &[StringRecord]) -> Option<Self> {
        rows.windows(2).find_map(|pair| Self::headed(separator, &pair[0], &pair[1]))
    }

    fn headed(separator: u8, header: &StringRecord, first: &StringRecord) -> Option<Self> {
        let mut times = (0..header.len()).filter(|&index| names_time(&header[index]));
        let (mut time, mut clock) = (times.next().filter(|_| header.len() > 1)?, times.next());
        let is_time = |index| first.get(index).and_then(|cell| time::parse(cell.trim())).is_some();
        match clock {
            Some(other) if is_time(other) && !is_time(time) => (time, clock) = (other, Some(time)),
            Some(other) if is_time(other) => clock = None,
            _ => {}
        }
        let headers = header.iter().map(|cell| cell.trim().to_owned()).collect();
        Some(Self { separator, start: first.position()?.byte() as usize, time, clock, headers })
    }

    /// The portal's download has a heading of no fixed form. The table starts with the first row that
    /// has a time and then a number, and each column is named by a metric above it, or by what is nearest.
    fn from_first_time(separator: u8, rows: &[StringRecord]) -> Option<Self> {
        let time_column = |row: &StringRecord| {
            let is_number =
                |cell| matches!(number::parse(cell), Cell::Number(..) | Cell::Ambiguous(..));
            let at = row
                .iter()
                .position(|cell| !is_number(cell) && time::parse(cell.trim()).is_some())?;
            let is_value = |cell| number::parse(cell) != Cell::Text;
            (row.iter().take(at).all(is_value) && row.iter().skip(at + 1).any(is_value))
                .then_some(at)
        };
        let starts_table = |index: usize| {
            let column = time_column(&rows[index])?;
            rows.get(index + 1)
                .is_none_or(|next| time_column(next) == Some(column))
                .then_some((index, column))
        };
        let (first, time) = (0..rows.len()).find_map(starts_table)?;
        let header = |column: usize| {
            let nearest = rows[..first].iter().rev().find_map(|row| row.get(column));
            from_heading(&rows[..first], column)
                .unwrap_or_else(|| nearest.unwrap_or_default().trim().to_owned())
        };
        let headers = (0..rows[first].len()).map(header).collect();
        Some(Self {
            separator,
            start: rows[first].position()?.byte() as usize,
            time,
            clock: None,
            headers,
        })
    }

    pub(super) fn time_of<'a>(&self, row: &'a StringRecord) -> std::borrow::Cow<'a, str> {
        let cell = |index| row.get(index).unwrap_or_default().trim();
        match self.clock {
            Some(clock) => format!("{} {}", cell(self.time), cell(clock)).into(),
            None => cell(self.time).into(),
        }
    }
}

/// A header for a column that has a metric's name somewhere above it. An aggregation and a resource
/// may have rows of their own there.
fn from_heading(heading: &[StringRecord], column: usize) -> Option<String> {
    let above = |test: &dyn Fn(&StringRecord, Column) -> bool| {
        heading.iter().rev().find_map(|row| {
            row.get(column).map(str::trim).filter(|cell| test(row, Column::named(cell)))
        })
    };
    let metric = above(&|_, cell| cell.is_known_series())?;
    let aggregate = above(&|_, cell| matches!(cell, Column::Value(Some(_))));
    let resource = above(&|row, _| Column::named(&row[0]) == Column::Resource);
    Some(match (aggregate, resource) {
        (Some(aggregate), Some(resource)) => format!("{metric} ({aggregate}), {resource}"),
        (Some(aggregate), None) => format!("{metric} ({aggregate})"),
        (None, _) => metric.to_owned(),
    })
}

/// The aligned columns of `az ... -o table` with tabs between them, if that is what the text is.
pub(super) fn untabulate(text: &str) -> Option<String> {
    let is_rule = |line: &&str| {
        line.starts_with("--")
            && line.contains("  -")
            && line.bytes().all(|byte| b"- ".contains(&byte))
    };
    let rule = text.lines().take(MAX_HEADING_ROWS).find(is_rule)?;
    let starts: Vec<_> = rule.match_indices(" -").map(|(at, _)| at).collect();
    let mut tabbed = String::with_capacity(text.len());
    for line in text.lines() {
        let characters = line.chars().enumerate().filter(|_| line != rule);
        tabbed.extend(
            characters.map(|(at, c)| if starts.binary_search(&at).is_ok() { '\t' } else { c }),
        );
        tabbed.push('\n');
    }
    Some(tabbed)
}
