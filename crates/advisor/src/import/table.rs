//! Reads the rows of a table: one for each time, or, as Log Analytics and `az` write, for each metric
//! and time.

use std::collections::HashMap;
use std::ops::Range;

use autobus_engine::CPU;
use jiff::tz::TimeZone;

use super::columns::{Aggregate, Column, Quantity};
use super::layout::Layout;
use super::limits::{self, MAX_NAME_LENGTH, MAX_ROWS, MAX_VALUES};
use super::number::{self, MarksSeen, Number};
use super::recording::{self, Recording, Track};
use super::row::{Cell, Row, excerpt};
use super::time::{self, WrittenTime};
use super::{DecimalMark, Error, Options, RowProblem, names};

/// A table as far as it has been read.
pub(super) struct Table<'a> {
    layout: &'a Layout,
    options: &'a Options,
    columns: Vec<Column>,
    /// The column of metric names, if there is a row for each metric.
    metric_column: Option<usize>,
    resource_column: Option<usize>,
    count_column: Option<usize>,
    /// The columns whose cells tell which series a row adds to.
    key_columns: Vec<usize>,
    /// The current row's cells in `key_columns`, joined.
    key: String,
    tracks_by_key: HashMap<String, Range<usize>>,
    tracks: Vec<Track>,
    /// The column that each track is read from.
    track_columns: Vec<usize>,
    /// Each track of totals that should be averages, or the reverse, and the track of its counts.
    tracks_with_counts: Vec<(usize, usize)>,
    /// The line and the time of each row of values.
    rows: Vec<(u32, WrittenTime)>,
    value_count: usize,
    drops_spare_parts: bool,
    cpu_has_percent_sign: bool,
    decimal_marks: MarksSeen,
    ambiguous: Vec<AmbiguousNumber>,
    /// The line of a row with no time, and what it has instead. It is a footer unless more rows follow.
    footer: Option<(u32, String)>,
}

/// A number such as `1,234`. Until the file's decimal mark is known, its sample holds 1.234.
struct AmbiguousNumber {
    track: u32,
    sample: u32,
    mark: DecimalMark,
}

impl<'a> Table<'a> {
    pub(super) fn new(layout: &'a Layout, options: &'a Options) -> Result<Self, Error> {
        let mut columns: Vec<_> = layout.headers.iter().map(|it| Column::named(it)).collect();
        columns[layout.time_column] = Column::Time;
        let find = |wanted: Column| columns.iter().position(|column| *column == wanted);
        let has_values = columns.iter().any(|column| matches!(column, Column::Value(_)));
        let has_series = columns.iter().any(|column| matches!(column, Column::Series { .. }));
        let metric_column = if has_values { find(Column::MetricName) } else { None };
        if metric_column.is_none() && !has_series {
            return Err(Error::Unnamed);
        }
        let resource_column = find(Column::Resource);
        let dimensions =
            (0..columns.len()).filter(|&index| matches!(columns[index], Column::Dimension(_)));
        Ok(Self {
            layout,
            options,
            metric_column,
            resource_column,
            count_column: metric_column.and(find(Column::Count)),
            key_columns: dimensions.chain(metric_column).chain(resource_column).collect(),
            columns,
            key: String::new(),
            tracks_by_key: HashMap::new(),
            tracks: Vec::new(),
            track_columns: Vec::new(),
            tracks_with_counts: Vec::new(),
            rows: Vec::new(),
            value_count: 0,
            drops_spare_parts: false,
            cpu_has_percent_sign: false,
            decimal_marks: MarksSeen::default(),
            ambiguous: Vec::new(),
            footer: None,
        })
    }

    /// Takes the next row of the file. Those of the heading are passed over.
    pub(super) fn add(&mut self, row: &Row) -> Result<(), Error> {
        if row.line < self.layout.first_line {
            return Ok(());
        }
        let Some(time) = self.layout.time_of(row) else { return self.add_without_time(row) };
        if let Some((line, text)) = self.footer.take() {
            return Err(Error::row(line, RowProblem::Time(text)));
        }
        self.rows.push((row.line, time));
        limits::check(self.rows.len(), MAX_ROWS, "rows")?;

        let tracks = self.tracks_of(row)?;
        let count = self.count_column.map(|column| number::read(row.cell(column)));
        if matches!(count, Some(Number::Certain(0.0, _))) {
            return Ok(());
        }
        for track in tracks {
            let column = self.track_columns[track];
            if column < row.len() {
                self.add_value(track, row.cell(column))
                    .map_err(|problem| Error::row(row.line, problem))?;
            }
        }
        if self.value_count > MAX_VALUES {
            self.drop_spare_parts();
        }
        limits::check(self.value_count, MAX_VALUES, "values")
    }

    /// Makes room by leaving out what only the policies would read, and of that only the split series.
    fn drop_spare_parts(&mut self) {
        self.drops_spare_parts = true;
        for track in
            self.tracks.iter_mut().filter(|it| it.is_read && it.is_spare_part(self.options))
        {
            self.value_count -= track.samples.len();
            track.is_read = false;
            track.samples.truncate(1);
            track.samples.shrink_to_fit();
        }
        self.ambiguous.retain(|number| self.tracks[number.track as usize].is_read);
    }

    fn add_without_time(&mut self, row: &Row) -> Result<(), Error> {
        if row.is_blank() || row.cell(0).text().starts_with('#') {
            return Ok(());
        }
        let text = excerpt(self.layout.time_text(row));
        if self.rows.is_empty() || text.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(Error::row(row.line, RowProblem::Time(text)));
        }
        // Files that were joined repeat their header.
        let cell = row.cell(self.layout.time_column).text().trim_start_matches('\u{feff}');
        if cell.is_empty() || cell != self.layout.headers[self.layout.time_column] {
            self.footer.get_or_insert((row.line, text));
        }
        Ok(())
    }

    /// The tracks that a row adds to.
    fn tracks_of(&mut self, row: &Row) -> Result<Range<usize>, Error> {
        if self.key_columns.is_empty() && !self.tracks.is_empty() {
            return Ok(0..self.tracks.len());
        }
        self.key.clear();
        for &column in &self.key_columns {
            match row.cell(column) {
                Cell::Text(text) => self.key.push_str(text),
                other => self.key.push_str(&other.to_string()),
            }
            self.key.push('\n');
        }
        if let Some(tracks) = self.tracks_by_key.get(&self.key) {
            return Ok(tracks.clone());
        }
        limits::check(self.key.len(), MAX_NAME_LENGTH, "bytes of names in one row")?;
        let tracks = self.open_tracks(row);
        recording::check_count(&self.tracks)?;
        if !tracks.is_empty() {
            self.tracks_by_key.insert(self.key.clone(), tracks.clone());
        }
        Ok(tracks)
    }

    /// Opens the tracks for a row whose key has not been seen before.
    fn open_tracks(&mut self, row: &Row) -> Range<usize> {
        let text = |column: usize| row.cell(column).to_string();
        if self.metric_column.is_some_and(|column| row.cell(column).is_empty()) {
            return 0..0;
        }
        let row_metric = self.metric_column.map(|column| Quantity::named(&text(column)));
        let row_resource = self.resource_column.map(text);
        let mut row_dimensions = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            if let Column::Dimension(name) = column
                && !row.cell(index).is_empty()
            {
                row_dimensions.push(((*name).to_owned(), text(index)));
            }
        }

        let first = self.tracks.len();
        for (index, column) in self.columns.iter().enumerate() {
            let (quantity, dimensions, aggregate, resource) = match (column, &row_metric) {
                (Column::Value(aggregate), Some(metric)) => {
                    (metric, row_dimensions.clone(), aggregate, &None)
                }
                (Column::Series { quantity: Quantity::Units, aggregate, resource, .. }, _) => {
                    (&Quantity::Units, Vec::new(), aggregate, resource)
                }
                (Column::Series { quantity, dimensions, aggregate, resource }, None) => {
                    (quantity, [&row_dimensions[..], dimensions].concat(), aggregate, resource)
                }
                _ => continue,
            };
            let resource = resource.as_deref().or(row_resource.as_deref());
            let mut track =
                Track::new(quantity.clone(), dimensions, *aggregate, resource, self.options);
            track.is_read &= !(self.drops_spare_parts && track.is_spare_part(self.options));
            self.tracks.push(track);
            self.track_columns.push(index);
        }
        if let Some(metric) = &row_metric {
            self.open_counts(metric, first);
        }
        first..self.tracks.len()
    }

    /// Adds a track of counts to those from `first` on, if it makes up for the aggregation that
    /// `metric` is best read by: a total is an average times its count.
    fn open_counts(&mut self, metric: &Quantity, first: usize) {
        let find = |aggregate| {
            let is_it = |it: &Track| it.quantity == *metric && it.aggregate == Some(aggregate);
            (first..self.tracks.len()).find(|&index| is_it(&self.tracks[index]))
        };
        let (wanted, other) = if metric.is_counter() {
            (Aggregate::Total, Aggregate::Average)
        } else {
            (Aggregate::Average, Aggregate::Total)
        };
        if let (Some(column), None, Some(index)) = (self.count_column, find(wanted), find(other)) {
            let counts = Quantity::Metric("Count".to_owned());
            let mut counts = Track::new(counts, Vec::new(), None, None, self.options);
            counts.is_read = self.tracks[index].is_read;
            self.tracks[index].aggregate = Some(wanted);
            self.tracks_with_counts.push((index, self.tracks.len()));
            self.tracks.push(counts);
            self.track_columns.push(column);
        }
    }

    fn add_value(&mut self, index: usize, cell: Cell<'_>) -> Result<(), RowProblem> {
        let track = &mut self.tracks[index];
        let refuse = |wanted| {
            let column = excerpt(&self.layout.headers[self.track_columns[index]]);
            Err(RowProblem::Value { cell: excerpt(cell), column, wanted })
        };
        let (value, decimal_mark) = match number::read(cell) {
            Number::Missing => return Ok(()),
            Number::Certain(value, mark) => (value, mark),
            Number::Ambiguous(value, mark) if track.quantity.is_under_a_thousand() => {
                (value, Some(mark))
            }
            Number::Ambiguous(value, mark) => {
                if track.is_read {
                    let (track, sample) = (index as u32, track.samples.len() as u32);
                    self.ambiguous.push(AmbiguousNumber { track, sample, mark });
                }
                (value, None)
            }
            // A column that we do not know may hold anything, such as remarks.
            Number::Text if self.metric_column.is_none() && !track.quantity.is_known() => {
                track.is_text = true;
                return Ok(());
            }
            Number::Text if track.is_read => return refuse("a number"),
            Number::Text => return Ok(()),
        };
        if let Some(wanted) = track.quantity.refuses(value) {
            return refuse(wanted);
        }
        if let Some(mark) = decimal_mark {
            self.decimal_marks.add(mark);
        }
        if track.quantity == Quantity::Cpu {
            self.cpu_has_percent_sign |=
                matches!(cell, Cell::Percentage(_)) || cell.text().ends_with('%');
        }
        self.value_count += usize::from(track.is_read);
        track.push(self.rows.len() - 1, value);
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Recording, Error> {
        self.settle_ambiguous_numbers()?;
        self.apply_counts();
        let has_row_per_metric = self.metric_column.is_some();
        if !has_row_per_metric {
            names::check(&self.tracks, self.options)?;
        }
        let mut notes = Vec::new();
        let zone = self.zone(&mut notes)?;
        let may_repeat = has_row_per_metric || self.tracks_by_key.len() > 1;
        let times = time::place(&self.rows, self.options.date_order, &zone, may_repeat)?;
        if self.drops_spare_parts {
            let note =
                "the file has too many values, so split series that no rule reads are left out";
            notes.push(note.to_owned());
        }
        if let Some((line, _)) = self.footer {
            notes.push(format!("the rows from line {line} on have no time and are left out"));
        }
        let has_azures_name = self.layout.headers.iter().any(|header| header.contains(CPU));
        Ok(Recording {
            times,
            tracks: self.tracks,
            step: None,
            rows_are_parts: has_row_per_metric,
            is_percent: has_row_per_metric || has_azures_name || self.cpu_has_percent_sign,
            notes,
        })
    }

    /// The zone of the times that name none. UTC is a harmless guess only while no schedule depends on it.
    fn zone(&self, notes: &mut Vec<String>) -> Result<TimeZone, Error> {
        let header = &self.layout.headers[self.layout.time_column];
        if let Some(zone) = time::zone_of_column(header, self.options.zone.as_ref()) {
            return Ok(zone);
        }
        if let Some(&(line, time)) = self.rows.iter().find(|(_, time)| time.offset().is_none()) {
            let has_schedule = self.options.setting.as_ref().is_some_and(|it| it.zone().is_some());
            if has_schedule || self.options.writes_schedule {
                return Err(Error::row(line, RowProblem::NoZone(time.to_string())));
            }
            let note = "the times name no zone and are taken as UTC; --time-zone names another";
            notes.push(note.to_owned());
        }
        Ok(TimeZone::UTC)
    }

    /// Decides the numbers such as `1,234`, by the option, or else by the file's other numbers.
    fn settle_ambiguous_numbers(&mut self) -> Result<(), Error> {
        let decimal_mark = self.options.decimal_mark.or(self.decimal_marks.only());
        for AmbiguousNumber { track, sample, mark } in std::mem::take(&mut self.ambiguous) {
            let track = &mut self.tracks[track as usize];
            let (row, value) = &mut track.samples[sample as usize];
            match decimal_mark {
                Some(decimal_mark) if decimal_mark == mark => {}
                Some(_) => *value = (*value * 1000.0).round(),
                None if track.is_text => {}
                None => {
                    let cell = format!("{value:.3}").replace('.', &mark.symbol().to_string());
                    return Err(Error::row(self.rows[*row].0, RowProblem::DecimalMark(cell)));
                }
            }
        }
        Ok(())
    }

    fn apply_counts(&mut self) {
        for &(index, counts) in &self.tracks_with_counts {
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
}
