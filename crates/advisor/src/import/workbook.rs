//! Reads an Excel workbook, such as the portal's "Download to Excel".

use std::io::{self, Cursor, Read};

use calamine::{DataRef, ExcelDateTime, Reader, Style, Xlsx, XlsxError};
use jiff::SignedDuration;
use jiff::civil::DateTime;
use zip::ZipArchive;

use super::layout::{Layout, MAX_HEADING_ROWS};
use super::limits::{self, MAX_BYTES, MAX_COLUMNS, MAX_NAME_LENGTH};
use super::recording::Recording;
use super::row::{Cell, Row};
use super::table::Table;
use super::{Error, Options};

/// The parts that are held in memory whole, at many times their size, and how large each may be.
/// Sheets are read a row at a time.
const PART_LIMITS: [(&str, usize); 4] = [
    ("sharedstrings.xml", 64 << 20),
    ("styles.xml", 4 << 20),
    ("workbook.xml", 4 << 20),
    (".rels", 4 << 20),
];
/// Counting the empty ones to the left of a row's last value, which take no room in the file.
const MAX_CELLS: usize = 100_000_000;

pub(super) fn is_workbook(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04")
}

/// Reads the first sheet that has a table of metrics. Failing that, the error is the first sheet's
/// that has a table at all.
pub(super) fn read(bytes: &[u8], options: &Options) -> Result<Recording, Error> {
    check_unpacked_size(bytes)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut failure = None;
    for name in workbook.sheet_names() {
        let mut sheet = match workbook.worksheet_cells_reader(&name) {
            Err(XlsxError::NotAWorksheet(_)) => continue,
            sheet => sheet.map_err(unreadable)?,
        };
        let percentage_styles = sheet.styles().iter().map(is_percentage).collect();
        let cells = std::iter::from_fn(|| sheet.next_cell_with_style_id().transpose()).fuse();
        let rows = Rows { cells, percentage_styles, waiting: None, cell_count: 0 };
        match read_sheet(rows, options) {
            Err(Error::NoTable) => {}
            Err(error @ (Error::Unnamed | Error::UnknownNames(_) | Error::Empty)) => {
                failure.get_or_insert(error);
            }
            outcome => return outcome,
        }
    }
    Err(failure.unwrap_or(Error::NoTable))
}

fn read_sheet<'a>(
    mut rows: Rows<'a, impl Iterator<Item = Result<StyledCell<'a>, XlsxError>>>,
    options: &Options,
) -> Result<Recording, Error> {
    let (mut top, mut row) = (Vec::new(), Row::default());
    while top.len() < MAX_HEADING_ROWS && rows.read(&mut row)? {
        if !row.is_blank() {
            top.push(row.clone());
        }
    }
    let (_, layout) = Layout::find(std::slice::from_ref(&top), options)?;
    let mut table = Table::new(&layout, options)?;
    top.iter().try_for_each(|row| table.add(row))?;
    while rows.read(&mut row)? {
        table.add(&row)?;
    }
    table.finish()
}

/// A workbook is a zip archive, which can unpack to a thousand times its size. The sizes that it
/// declares bind nobody, so each part is unpacked and counted.
fn check_unpacked_size(bytes: &[u8]) -> Result<(), Error> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut room = MAX_BYTES;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(unreadable)?;
        let name = String::from_utf8_lossy(part.name_raw()).to_lowercase();
        let size = io::copy(&mut part.take(room as u64 + 1), &mut io::sink());
        let size = size.map_err(unreadable)? as usize;
        let too_large = |what: &str, limit: usize| {
            Error::TooLarge(format!("{what} unpacks to more than {} MiB", limit >> 20))
        };
        room = room.checked_sub(size).ok_or_else(|| too_large("the workbook", MAX_BYTES))?;
        for (ending, limit) in PART_LIMITS {
            if name.ends_with(ending) && size > limit {
                return Err(too_large(&format!("the workbook's {ending}"), limit));
            }
        }
    }
    Ok(())
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::Malformed(format!("this is not an Excel workbook that can be read: {error}"))
}

/// A cell, and the index of its style.
type StyledCell<'a> = (calamine::Cell<DataRef<'a>>, usize);

/// Gathers the cells of a sheet into rows.
struct Rows<'a, Cells> {
    cells: Cells,
    /// For each style, whether it shows a number as a percentage.
    percentage_styles: Vec<bool>,
    /// The cell that ended the last row by being in another.
    waiting: Option<StyledCell<'a>>,
    cell_count: usize,
}

impl<'a, Cells: Iterator<Item = Result<StyledCell<'a>, XlsxError>>> Rows<'a, Cells> {
    /// Fills `row` with the next one that has a value. Returns whether there was one.
    fn read(&mut self, row: &mut Row) -> Result<bool, Error> {
        row.clear();
        while let Some(next) = self.waiting.take().map(Ok).or_else(|| self.cells.next()) {
            let (cell, style) = next.map_err(unreadable)?;
            let (row_index, column) = cell.get_position();
            let (line, column) = (row_index.saturating_add(1), column as usize);
            if row.len() > 0 && line != row.line {
                self.waiting = Some((cell, style));
                break;
            }
            if *cell.get_value() == DataRef::Empty || !(row.len()..MAX_COLUMNS).contains(&column) {
                continue;
            }
            row.line = line;
            (row.len()..column).for_each(|_| row.push_text(""));
            push(row, cell.get_value(), self.percentage_styles.get(style) == Some(&true));
        }
        self.cell_count += row.len();
        limits::check(self.cell_count, MAX_CELLS, "cells")?;
        Ok(row.len() > 0)
    }
}

fn push(row: &mut Row, value: &DataRef<'_>, is_percentage: bool) {
    let mut push_text =
        |text: &str| row.push_text(&text[..text.floor_char_boundary(MAX_NAME_LENGTH)]);
    match value {
        DataRef::SharedString(text) => push_text(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) => push_text(text),
        DataRef::Bool(_) | DataRef::DurationIso(_) | DataRef::Error(_) | DataRef::Empty => {
            push_text("");
        }
        DataRef::Float(number) if !number.is_finite() => push_text(""),
        DataRef::Float(number) if is_percentage => row.push_typed(percentage(*number)),
        DataRef::Float(number) => row.push_typed(Cell::Number(*number)),
        DataRef::Int(number) => row.push_typed(Cell::Number(*number as f64)),
        DataRef::DateTime(time) => row.push_typed(time_cell(time)),
    }
}

/// A cell that shows 41.5% holds 0.415. Rounding removes what the multiplication adds to it.
fn percentage(fraction: f64) -> Cell<'static> {
    Cell::Percentage((fraction * 1e12).round() / 1e10)
}

/// Whether a style's format multiplies by 100. A percent sign in quotes or after a backslash does not.
fn is_percentage(style: &Style) -> bool {
    style.number_format.as_ref().is_some_and(|format| {
        format.format_code.replace("\\%", "").split('"').step_by(2).any(|bare| bare.contains('%'))
    })
}

/// Excel counts days, so that a time of day alone is less than 1.
fn time_cell(time: &ExcelDateTime) -> Cell<'static> {
    /// 31 December 9999.
    const LAST_DAY: f64 = 2_958_465.0;
    let days = time.as_f64();
    if !(0.0..LAST_DAY).contains(&days) {
        return Cell::Number(days);
    }
    let (year, month, day, hour, minute, second, millisecond) = time.to_ymd_hms_milli();
    let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(|it| it as i8);
    // A stored time may fall a hair short of its second.
    let rounding = SignedDuration::from_secs((millisecond >= 500).into());
    let local = DateTime::new(year as i16, month, day, hour, minute, second, 0);
    match local.and_then(|local| local.checked_add(rounding)) {
        Ok(local) if days < 1.0 => Cell::TimeOfDay(local.time()),
        Ok(local) => Cell::DateTime(local),
        Err(_) => Cell::Number(days),
    }
}
