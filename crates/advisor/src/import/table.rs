//! Reads a table: a row for each time, or, as Log Analytics and `az` write, for each metric and time.

use std::collections::HashMap;
use std::ops::Range;

use autobus_engine::CPU;
use csv::StringRecord;
use jiff::tz::TimeZone;

use super::columns::{Aggregate, Column, Quantity};
use super::layout::{self, Layout};
use super::number::{self, Cell};
use super::recording::{self, Recording, Track};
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
    /// Each track of totals that should be averages, or the reverse, and the track of its counts.
    counted: Vec<(usize, usize)>,
    /// Whether a value of CPU has had a percent sign.
    has_percent_sign: bool,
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
            keys: names.into_iter().chain(dimensions).chain(find(Column::Resource)).collect(),
            resource: find(Column::Resource),
            count: names.and(find(Column::Count)),
            routes: HashMap::new(),
            tracks: Vec::new(),
            sources: Vec::new(),
            stamps: Vec::new(),
            starts: Vec::new(),
            counted: Vec::new(),
            has_percent_sign: false,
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
        self.stamps.push(stamp);
        self.starts.push(start);
        let tracks = if self.keys.is_empty() && !self.tracks.is_empty() {
            0..self.tracks.len()
        } else {
            let key: String = self.keys.iter().flat_map(|&index| [cell(index), "\n"]).collect();
            self.routes.get(&key).cloned().map_or_else(|| self.route(key, row), Ok)?
        };
        let count = self.count.map(|count| number::parse(cell(count)));
        if matches!(count, Some(Cell::Number(0.0, _))) {
            return Ok(());
        }
        tracks.into_iter().try_for_each(|track| self.value(cell(self.sources[track]), track, start))
    }

    /// Opens the tracks for a row of a kind not seen before.
    fn route(&mut self, key: String, row: &StringRecord) -> Result<Range<usize>, Error> {
        let cell = |index: usize| row.get(index).unwrap_or_default().trim();
        if self.names.is_some_and(|names| cell(names).is_empty()) {
            return Ok(0..0);
        }
        let split: Vec<_> = (self.columns.iter().enumerate())
            .filter_map(|(index, column)| match column {
                Column::Dimension(name) if !cell(index).is_empty() => {
                    Some(((*name).to_owned(), cell(index).to_owned()))
                }
                _ => None,
            })
            .collect();
        let (metric, of_row) =
            (self.names.map(|it| Quantity::named(cell(it))), self.resource.map(cell));
        let track = |column: &Column| {
            let (quantity, dimensions, aggregate, resource) = match (column, &metric) {
                (Column::Value(aggregate), Some(metric)) => {
                    (metric, split.clone(), *aggregate, &None)
                }
                (
                    Column::Series {
                        quantity: units @ Quantity::Units, aggregate, resource, ..
                    },
                    _,
                ) => (units, Vec::new(), *aggregate, resource),
                (Column::Series { quantity, dimensions, aggregate, resource }, None) => {
                    (quantity, [&split[..], dimensions].concat(), *aggregate, resource)
                }
                _ => return None,
            };
            let resource = resource.as_deref().or(of_row);
            Some(Track::new(quantity.clone(), dimensions, aggregate, resource, self.options))
        };
        let first = self.tracks.len();
        for (index, column) in self.columns.iter().enumerate() {
            if let Some(track) = track(column) {
                self.sources.push(index);
                self.tracks.push(track);
            }
        }
        if let Some(metric) = &metric {
            self.open_counts(metric, first);
        }
        recording::check_count(&self.tracks)?;
        self.routes.insert(key, first..self.tracks.len());
        Ok(first..self.tracks.len())
    }

    /// Adds a track of counts to those from `first` on, if it makes up for the aggregation that
    /// `metric` is best read by: a total is an average times its count.
    fn open_counts(&mut self, metric: &Quantity, first: usize) {
        let find = |aggregate| {
            let is_it = |it: &Track| it.quantity == *metric && it.aggregate == Some(aggregate);
            (first..self.tracks.len()).find(|&index| is_it(&self.tracks[index]))
        };
        let (wanted, other) = match metric.is_counter() {
            true => (Aggregate::Total, Aggregate::Average),
            false => (Aggregate::Average, Aggregate::Total),
        };
        if let (Some(column), None, Some(index)) = (self.count, find(wanted), find(other)) {
            let counts = Quantity::Metric("Count".to_owned());
            let mut counts = Track::new(counts, Vec::new(), None, None, self.options);
            counts.is_read = self.tracks[index].is_read;
            self.tracks[index].aggregate = Some(wanted);
            self.counted.push((index, self.tracks.len()));
            self.sources.push(column);
            self.tracks.push(counts);
        }
    }

    fn apply_counts(&mut self) {
        for &(index, counts) in &self.counted {
            let counts = std::mem::take(&mut self.tracks[counts].samples);
            let is_total = self.tracks[index].aggregate == Some(Aggregate::Total);
            self.tracks[index].samples.retain_mut(|(row, value)| {
                let found = counts.binary_search_by_key(row, |&(row, _)| row).ok();
                let Some(count) = found.map(|at| counts[at].1).filter(|&it| it > 0.0) else {
                    return false;
                };
                *value = if is_total { *value * count } else { *value / count };
                true
            });
        }
    }

    fn value(&mut self, cell: &str, index: usize, start: usize) -> Result<(), Error> {
        let track = &mut self.tracks[index];
        let (value, mark) = match number::parse(cell) {
            Cell::Missing => return Ok(()),
            Cell::Number(value, mark) => (Some(value), mark),
            Cell::Ambiguous(value, mark) if track.quantity.is_small() => (Some(value), Some(mark)),
            Cell::Ambiguous(value, _) if !track.is_read => (Some(value), None),
            Cell::Ambiguous(value, mark) => {
                self.ambiguous.push((index, track.samples.len(), mark));
                (Some(value), None)
            }
            // A column that we do not know may hold anything, such as remarks.
            Cell::Text if self.names.is_none() && !track.quantity.is_known() => {
                track.is_text = true;
                return Ok(());
            }
            Cell::Text if !track.is_read => return Ok(()),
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
        self.has_percent_sign |= track.quantity == Quantity::Cpu && cell.ends_with('%');
        value.into_iter().for_each(|value| track.push(self.stamps.len() - 1, value));
        Ok(())
    }

    fn finish(mut self) -> Result<Recording, Error> {
        self.settle_marks()?;
        self.apply_counts();
        let zone = time::zone(&self.layout.headers[self.layout.time], self.options.zone.as_ref());
        let repeats = self.names.is_some() || self.routes.len() > 1;
        let rules = zone.clone().unwrap_or(TimeZone::UTC);
        let times = time::place(&self.stamps, self.options.date_order, &rules, repeats)
            .map_err(|(row, problem)| self.time_error(self.starts[row], problem))?;
        let mut notes = Vec::new();
        if zone.is_none()
            && self.stamps.iter().any(|stamp| matches!(stamp, Stamp::Written { offset: None, .. }))
        {
            notes.push(
                "the times name no zone and are taken as UTC; --time-zone names another".to_owned(),
            );
        }
        notes.extend(self.footer.map(|start| {
            format!("the rows from line {} on have no time and are left out", self.line(start))
        }));
        let pools = self.names.is_some();
        let has_azures_name = self.layout.headers.iter().any(|header| header.contains(CPU));
        let is_percent = pools || has_azures_name || self.has_percent_sign;
        Ok(Recording { times, tracks: self.tracks, step: None, pools, is_percent, notes })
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
