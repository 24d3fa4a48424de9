//! Reads an Excel workbook, such as the portal's "Download to Excel", by way of the table reader.

use std::fmt::Write;
use std::io::Cursor;

use calamine::{DataRef, Reader, Style, Xlsx, XlsxError};

use super::recording::Recording;
use super::{Error, MAX_BYTES, Options, table};

pub(super) fn is_one(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04")
}

/// Reads the first sheet that has a table.
pub(super) fn read(bytes: &[u8], options: &Options) -> Result<Recording, Error> {
    let mut workbook = Xlsx::new(Cursor::new(bytes))?;
    for name in workbook.sheet_names() {
        match table::read(&sheet_as_text(&mut workbook, &name)?, options) {
            Err(Error::NoTable) => {}
            outcome => return outcome,
        }
    }
    Err(Error::NoTable)
}

impl From<XlsxError> for Error {
    fn from(error: XlsxError) -> Self {
        Self::Malformed(format!("this is not an Excel workbook that can be read: {error}"))
    }
}

/// Whether a style's format multiplies by 100. A percent sign in quotes or after a backslash does not.
fn is_percentage(style: &Style) -> bool {
    style.number_format.as_ref().is_some_and(|format| {
        format.format_code.replace("\\%", "").split('"').step_by(2).any(|bare| bare.contains('%'))
    })
}

/// A sheet with tabs between its cells and a line for each row, so that messages name the sheet's rows.
fn sheet_as_text(workbook: &mut Xlsx<Cursor<&[u8]>>, name: &str) -> Result<String, Error> {
    let mut cells = match workbook.worksheet_cells_reader(name) {
        Err(XlsxError::NotAWorksheet(_)) => return Ok(String::new()),
        cells => cells?,
    };
    let (mut text, mut row, mut column) = (String::new(), 0, 0);
    let percentages: Vec<_> = cells.styles().iter().map(is_percentage).collect();
    while let Some((cell, style)) = cells.next_cell_with_style_id()? {
        let (cell_row, cell_column) = cell.get_position();
        let down = cell_row.saturating_sub(row) as usize;
        let across = cell_column.saturating_sub(if down > 0 { 0 } else { column }) as usize;
        if text.len() + down + across > MAX_BYTES {
            return Err(Error::TooLarge(format!(
                "the sheet holds more than {} MiB",
                MAX_BYTES >> 20
            )));
        }
        text.extend(std::iter::repeat_n('\n', down).chain(std::iter::repeat_n('\t', across)));
        (row, column) = (cell_row, cell_column);
        let plain = |words: &str| words.replace(['\t', '\r', '\n', '"'], " ");
        let _ = match cell.get_value() {
            // A cell that shows 41.5% holds 0.415.
            DataRef::Float(number) if percentages.get(style) == Some(&true) => {
                write!(text, "{number}e2%")
            }
            DataRef::Int(number) => write!(text, "{number}"),
            // The exponent leaves no doubt that the point is a decimal one.
            DataRef::Float(number) if number.fract() != 0.0 => write!(text, "{number}e0"),
            DataRef::Float(number) => write!(text, "{number}"),
            DataRef::SharedString(words) => text.write_str(&plain(words)),
            DataRef::String(words) | DataRef::DateTimeIso(words) => text.write_str(&plain(words)),
            DataRef::DateTime(time) => {
                let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
                // A stored time may fall a hair short of its second.
                let local = jiff::civil::DateTime::new(
                    year as i16,
                    month as i8,
                    day as i8,
                    hour as i8,
                    minute as i8,
                    second as i8,
                    0,
                )
                .and_then(|local| {
                    local.checked_add(jiff::SignedDuration::from_secs((milli >= 500).into()))
                });
                local.map_or(Ok(()), |local| {
                    if time.as_f64() < 1.0 {
                        write!(text, "{}", local.time())
                    } else {
                        write!(text, "{local}")
                    }
                })
            }
            DataRef::Bool(_) | DataRef::DurationIso(_) | DataRef::Error(_) | DataRef::Empty => {
                Ok(())
            }
        };
    }
    Ok(text)
}
