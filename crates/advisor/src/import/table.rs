//! Reads a table: a row for each time, or, as Log Analytics and `az` write, for each metric and time.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use csv::StringRecord;
use jiff::tz::TimeZone;

use super::columns::{Column, Quantity};
use super::grid::{Recording, Track, choose_resource, is_resource};
use super::layout::{self, Layout};
use super::number::{self, Cell};
use super::time::{self, Stamp};
use super::{Error, Options, RowProblem};

pub(super) fn read(text: &str, options: &Options) -> Result<Recording, Error> {
    let tabbed = layout::untabulate(text);
    let text = tabbed.as_deref().unwrap_or(text);
    let layout = Layout::find(text, options)?;
    let mut table = Table::new(text, &layout, options)?;
    let mut rows = layout::rows(&text[layout.start..], layout.separator);
    let mut row = StringRecord::new();
    while rows.read_record(&mut row).map_err(|error| Error::Malformed(error.to_string()))? {
        table.add(
            &row,
            layout.start + row.position().map_or(0, |position| position.byte() as usize),
        )?;
    }
    table.finish()
}

struct Table<'a> {
    text: &'a str,
    layout: &'a Layout,
    options: &'a Options,
    columns: Vec<Column>,
    /// The column of metric names, if there is a row for each metric.
    names: Option<usize>,
    /// The columns whose cells tell which series a row adds to.
    keys: Vec<usize>,
    resource: Option<usize>,
    count: Option<usize>,
    /// The tracks that a row adds to, by its cells in `keys`, joined.
    routes: HashMap<String, Range<usize>>,
    tracks: Vec<Track>,
    /// The column that each track is read from.
    sources: Vec<usize>,
    /// Each row's time, and the byte at which the row starts.
    stamps: Vec<Stamp>,
    starts: Vec<usize>,
    resources: BTreeSet<String>,
    /// Whether a point, and whether a comma, has been seen as a decimal mark.
    marks: [bool; 2],
    /// The track, the sample and the mark of each number that waits for `marks`.
    ambiguous: Vec<(usize, usize, char)>,
    /// The start of a row with no time, which is a footer unless more rows follow.
    footer: Option<usize>,
}

impl<'a> Table<'a> {
    fn new(text: &'a str, layout: &'a Layout, options: &'a Options) -> Result<Self, Error> {
        let column = |(index, header): (usize, &String)| {
            if index == layout.time { Column::Time } else { Column::named(header) }
        };
        let columns: Vec<_> = layout.headers.iter().enumerate().map(column).collect();
        let find = |wanted: Column| columns.iter().position(|column| *column == wanted);
        let names = find(Column::MetricName)
            .filter(|_| columns.iter().any(|column| matches!(column, Column::Value(_))));
        if names.is_none() && !columns.iter().any(|column| matches!(column, Column::Series { .. }))
        {
            return Err(Error::Unnamed);
        }
        let dimensions =
            (0..columns.len()).filter(|&index| matches!(columns[index], Column::Dimension(_)));
        Ok(Self {
            keys: names.into_iter().chain(dimensions).collect(),
            resource: find(Column::Resource),
            count: names.and(find(Column::Count)),
            routes: HashMap::new(),
            tracks: Vec::new(),
            sources: Vec::new(),
            stamps: Vec::new(),
            starts: Vec::new(),
            resources: BTreeSet::new(),
            marks: [false; 2],
            ambiguous: Vec::new(),
            footer: None,
            text,
            layout,
            options,
            columns,
            names,
        })
    }

    fn add(&mut self, row: &StringRecord, start: usize) -> Result<(), Error> {
        let cell = |index: usize| row.get(index).unwrap_or_default().trim();
        let written = self.layout.time_of(row);
        let Some(stamp) = time::parse(&written) else {
            // Files that were joined repeat their header.
            let is_header = cell(self.layout.time).trim_start_matches('\u{feff}')
                == self.layout.headers[self.layout.time];
            if written.starts_with(|c: char| c.is_ascii_digit()) || self.stamps.is_empty() {
                return Err(self.time_error(start, RowProblem::Time));
            } else if !(layout::is_blank(row)
                || (is_header && !written.is_empty())
                || cell(0).starts_with('#'))
            {
                self.footer = self.footer.or(Some(start));
            }
            return Ok(());
        };
        if let Some(footer) = self.footer {
            return Err(self.time_error(footer, RowProblem::Time));
        }
        if row.iter().skip(self.columns.len()).any(|extra| !extra.trim().is_empty()) {
            return Err(self.error(start, RowProblem::TooManyCells));
        }
        if let Some(resource) = self.resource.map(cell).filter(|resource| !resource.is_empty()) {
            if !self.resources.contains(resource) {
                self.resources.insert(resource.to_owned());
            }
            if !is_resource(resource, self.options) {
                return Ok(());
            }
        }
        self.stamps.push(stamp);
        self.starts.push(start);
        if self
            .count
            .is_some_and(|count| matches!(number::parse(cell(count)), Cell::Number(0.0, _)))
        {
            return Ok(());
        }
        let tracks = if self.keys.is_empty() && !self.tracks.is_empty() {
            0..self.tracks.len()
        } else {
            let key: String = self.keys.iter().flat_map(|&index| [cell(index), "\n"]).collect();
            self.routes.get(&key).cloned().map_or_else(|| self.route(key, row), Ok)?
        };
        tracks.into_iter().try_for_each(|track| self.value(cell(self.sources[track]), track, start))
    }

    /// Opens the tracks for a row of a kind not seen before.
    fn route(&mut self, key: String, row: &StringRecord) -> Result<Range<usize>, Error> {
        let cell = |index: usize| row.get(index).unwrap_or_default().trim();
        let split: Vec<_> = (self.columns.iter().enumerate())
            .filter_map(|(index, column)| match column {
                Column::Dimension(name) if !cell(index).is_empty() => {
                    Some(((*name).to_owned(), cell(index).to_owned()))
                }
                _ => None,
            })
            .collect();
        let track = |column: &Column| match (column, self.names) {
            (Column::Value(aggregate), Some(names)) => {
                Some(Track::new(Quantity::named(cell(names)), split.clone(), *aggregate))
            }
            (Column::Series { quantity: Quantity::Units, .. }, _) => {
                Some(Track::new(Quantity::Units, Vec::new(), None))
            }
            (Column::Series { quantity, dimensions, aggregate }, None) => {
                Some(Track::new(quantity.clone(), [&split[..], dimensions].concat(), *aggregate))
            }
            _ => None,
        };
        let first = self.tracks.len();
        for (index, column) in self.columns.iter().enumerate() {
            if let Some(track) = track(column) {
                self.sources.push(index);
                self.tracks.push(track);
            }
        }
        Recording::check_tracks(self.tracks.len())?;
        self.routes.insert(key, first..self.tracks.len());
        Ok(first..self.tracks.len())
    }

    fn value(&mut self, cell: &str, index: usize, start: usize) -> Result<(), Error> {
        let track = &mut self.tracks[index];
        let (value, mark) = match number::parse(cell) {
            Cell::Missing => return Ok(()),
            Cell::Number(value, mark) => (Some(value), mark),
            Cell::Ambiguous(value, mark) if track.quantity.is_small() => (Some(value), Some(mark)),
            Cell::Ambiguous(value, mark) => {
                self.ambiguous.push((index, track.samples.len(), mark));
                (Some(value), None)
            }
            // A column that we do not know may hold anything, such as remarks.
            Cell::Text if self.names.is_none() && !track.quantity.is_known() => {
                track.is_text = true;
                return Ok(());
            }
            Cell::Text => (None, None),
        };
        if let Some(mark) = mark {
            self.marks[usize::from(mark == ',')] = true;
        }
        if let Some(wanted) = value.map_or(Some("a number"), |value| track.quantity.refuses(value))
        {
            let (cell, column) =
                (excerpt(cell), excerpt(&self.layout.headers[self.sources[index]]));
            return Err(self.error(start, RowProblem::Value { cell, column, wanted }));
        }
        track.samples.extend(value.map(|value| (self.stamps.len() - 1, value)));
        Ok(())
    }

    fn finish(mut self) -> Result<Recording, Error> {
        choose_resource(self.resources.iter().map(String::as_str), self.options)?;
        self.settle_marks()?;
        let header = self.layout.headers[self.layout.time].to_lowercase();
        let named = self.options.zone.as_ref().filter(|_| !header.contains("utc"));
        let zone = named.map_or(TimeZone::UTC, |zone| zone.rules().clone());
        let times =
            time::place(&self.stamps, self.options.date_order, &zone, !self.keys.is_empty())
                .map_err(|(row, problem)| self.time_error(self.starts[row], problem))?;
        let mut notes = Vec::new();
        if named.is_none()
            && self.stamps.iter().any(|stamp| matches!(stamp, Stamp::Written { offset: None, .. }))
            && !header.contains("utc")
        {
            notes.push(
                "the times name no zone and are taken as UTC; --time-zone names another".to_owned(),
            );
        }
        notes.extend(self.footer.map(|start| {
            format!("the rows from line {} on have no time and are left out", self.line(start))
        }));
        Ok(Recording { times, tracks: self.tracks, step: None, pools: self.names.is_some(), notes })
    }

    /// Decides the numbers such as `1,234`, by the option, or else by the file's other numbers.
    fn settle_marks(&mut self) -> Result<(), Error> {
        for (track, sample, mark) in std::mem::take(&mut self.ambiguous) {
            let (row, value) = self.tracks[track].samples[sample];
            let decimal_comma = match (self.options.decimal_comma, self.marks) {
                (Some(given), _) => given,
                (None, [point, comma]) if point != comma => comma,
                (None, [false, false]) if mark == '.' => false,
                _ if self.tracks[track].is_text => continue,
                _ => {
                    let cell = format!("{value:.3}").replace('.', &mark.to_string());
                    return Err(self.error(self.starts[row], RowProblem::DecimalMark(cell)));
                }
            };
            if decimal_comma != (mark == ',') {
                self.tracks[track].samples[sample].1 = (value * 1000.0).round();
            }
        }
        Ok(())
    }

    fn time_error(&self, start: usize, problem: fn(String) -> RowProblem) -> Error {
        let row = layout::rows(&self.text[start..], self.layout.separator)
            .into_records()
            .find_map(Result::ok);
        self.error(start, problem(excerpt(&self.layout.time_of(&row.unwrap_or_default()))))
    }

    fn error(&self, start: usize, problem: RowProblem) -> Error {
        Error::Row { line: self.line(start), problem }
    }

    /// The line of the row that starts at a byte. A row's start is before any empty lines above it.
    fn line(&self, start: usize) -> usize {
        let above = &self.text
            [..self.text.len() - self.text[start..].trim_start_matches(['\r', '\n']).len()];
        1 + above.matches('\n').count().max(above.matches('\r').count())
    }
}

/// Enough of a cell to find it by.
fn excerpt(cell: &str) -> String {
    cell.chars().take(60).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
