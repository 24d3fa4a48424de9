//! Reads a table from text: CSV with any usual separator, or the aligned columns of `az -o table`.

use std::io::{Read, Take};

use csv::{Reader, ReaderBuilder};

use super::layout::{Layout, MAX_HEADING_ROWS};
use super::limits::{self, MAX_COLUMNS, MAX_ROW_BYTES};
use super::recording::Recording;
use super::row::Row;
use super::table::Table;
use super::{Error, Options, RowProblem};

/// In the order in which they are tried. A comma comes last because the others' cells may hold one.
const SEPARATORS: [u8; 4] = [b'\t', b';', b'|', b','];
/// How much of the text is searched for the start of the table.
const HEADING_BYTES: usize = 1 << 18;

pub(super) fn read(text: &str, options: &Options) -> Result<Recording, Error> {
    let tabbed = aligned_columns_to_tabs(text);
    let text = tabbed.as_deref().unwrap_or(text);
    let tops = SEPARATORS.iter().map(|&separator| top_rows(text, separator));
    let tops = tops.collect::<Result<Vec<_>, _>>()?;
    let (chosen, layout) = Layout::find(&tops, options)?;

    let mut table = Table::new(&layout, options)?;
    let (mut rows, mut row) = (Rows::new(text, SEPARATORS[chosen]), Row::default());
    while rows.read(&mut row)? {
        // A separator in a value that has no quotes shifts every cell after it.
        let has_extra_cells = (layout.headers.len()..row.len()).any(|at| !row.cell(at).is_empty());
        if has_extra_cells && row.line >= layout.first_line && layout.time_of(&row).is_some() {
            return Err(Error::row(row.line, RowProblem::TooManyCells));
        }
        table.add(&row)?;
    }
    table.finish()
}

/// The first rows that are not blank.
fn top_rows(text: &str, separator: u8) -> Result<Vec<Row>, Error> {
    let mut rows = Rows::new(&text[..text.floor_char_boundary(HEADING_BYTES)], separator);
    let (mut top, mut row) = (Vec::new(), Row::default());
    while top.len() < MAX_HEADING_ROWS && rows.read(&mut row)? {
        limits::check(row.len(), MAX_COLUMNS, "columns")?;
        if !row.is_blank() {
            top.push(row.clone());
        }
    }
    Ok(top)
}

/// The rows of a text, each with the line on which it starts.
struct Rows<'a> {
    text: &'a [u8],
    reader: Reader<Take<&'a [u8]>>,
    /// The byte at which the last row started, and its line.
    start: usize,
    line: u32,
}

impl<'a> Rows<'a> {
    fn new(text: &'a str, separator: u8) -> Self {
        let text = text.as_bytes();
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.take(0));
        Self { text, reader, start: 0, line: 1 }
    }

    /// Fills `row` with the next one. Returns whether there was one.
    fn read(&mut self, row: &mut Row) -> Result<bool, Error> {
        // The reader's own count of lines stops before any empty ones, and misses a lone `\r`.
        let mut start = self.reader.position().byte() as usize;
        while matches!(self.text.get(start), Some(b'\r' | b'\n')) {
            start += 1;
        }
        let passed = &self.text[self.start..start];
        let count = |ending: u8| passed.iter().filter(|&&byte| byte == ending).count() as u32;
        self.line += count(b'\n').max(count(b'\r'));
        (self.start, row.line) = (start, self.line);

        self.reader.get_mut().set_limit(MAX_ROW_BYTES as u64);
        let outcome = self.reader.read_record(&mut row.texts);
        if self.reader.get_ref().limit() == 0 {
            let (line, limit) = (self.line, MAX_ROW_BYTES >> 20);
            return Err(Error::TooLarge(format!("the row on line {line} is over {limit} MiB")));
        }
        outcome.map_err(|error| Error::Malformed(error.to_string()))
    }
}

/// The text with tabs between its columns, if a line of dashes shows where they start.
fn aligned_columns_to_tabs(text: &str) -> Option<String> {
    let is_underline = |line: &&str| {
        line.starts_with("--")
            && line.contains("  -")
            && line.bytes().all(|byte| b"- ".contains(&byte))
    };
    let top = &text[..text.floor_char_boundary(HEADING_BYTES)];
    let underline = top.lines().take(MAX_HEADING_ROWS).find(is_underline)?;
    let gaps: Vec<_> = underline.match_indices(" -").map(|(at, _)| at).collect();
    let tab_in_gap = |(at, c)| if gaps.binary_search(&at).is_ok() { '\t' } else { c };
    let mut tabbed = String::with_capacity(text.len() + 1);
    for line in text.lines() {
        if line != underline {
            tabbed.extend(line.chars().enumerate().map(tab_in_gap));
        }
        tabbed.push('\n');
    }
    Some(tabbed)
}
