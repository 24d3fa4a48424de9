//! Makes a history of a recording.

use std::collections::HashSet;

use autobus_engine::words::{count, number};
use autobus_engine::{CPU, Ladder, Load, Units};

use super::columns::{Aggregate, Quantity};
use super::grid::{self, Grid};
use super::recording::{self, Bundle, Recording, Track};
use super::{CpuScale, Error, Imported, Options, resource};
use crate::{History, Series};

type Values = Vec<Option<f64>>;

impl Recording {
    pub(super) fn into_history(mut self, options: &Options) -> Result<Imported, Error> {
        let is_partial = resource::choose(&mut self, options)?;
        self.scale_cpu(options.cpu_scale)?;
        let (times, repeats) = (self.own_times(is_partial), self.repeated_times());
        let mut bundles = recording::bundle(std::mem::take(&mut self.tracks), options);
        if bundles
            .iter()
            .all(|it| it.best.quantity == Quantity::Units || it.best.samples.is_empty())
        {
            return Err(Error::Empty);
        }
        let grid = Grid::new(times, self.step)?;
        self.fit_on_grid(&mut bundles, &grid, options)?;
        let (read, unread): (Vec<_>, Vec<_>) = bundles.into_iter().partition(Bundle::is_replayed);

        let mut history = History::of_demand(grid.start(), Vec::new());
        history.grain = grid.step;
        history.series.extend(unread.iter().map(|it| it.best.series(Vec::new())));
        let (mut demand, mut cpu) = (Vec::new(), Vec::new());
        for Bundle { best, extremes } in read {
            let values = grid.lay(&best, &self.samples(&best, &repeats)?);
            for track in &extremes {
                let values = grid.lay(track, &self.samples(track, &repeats)?);
                keep_if_extreme(&mut history, track, &values);
            }
            keep_if_extreme(&mut history, &best, &values);
            match best.quantity {
                Quantity::Demand => demand.push(values),
                Quantity::Units => history.units = self.sizes(values, options.ladder),
                Quantity::Metric(_) => history.series.push(best.series(values)),
                Quantity::Cpu => {
                    if let Some(other) = best.aggregate.filter(|&it| it != Aggregate::Average) {
                        self.notes.push(format!(
                            "the file has no Average of CPU, so its {other:?} is replayed"
                        ));
                    }
                    if !best.dimensions.is_empty() {
                        history.series.push(best.series(values.clone()));
                    }
                    cpu.push(values);
                }
            }
        }
        if let Some(recorded) = options.recorded_units {
            history.units.resize(grid.minutes, None);
            history.units.iter_mut().for_each(|units| *units = units.or(Some(recorded)));
        }
        history.demand = match (mean(demand), mean(cpu)) {
            (Some(demand), _) => demand,
            (None, Some(cpu)) => self.demand(&cpu, &mut history)?,
            (None, None) => vec![None; grid.minutes],
        };
        history.series.sort_by_cached_key(Series::label);
        self.notes.dedup();
        Ok(Imported { history, notes: self.notes })
    }

    /// Leaves out the parts of watched metrics, if the grid has no room for them beside what rules read.
    fn fit_on_grid(
        &mut self,
        bundles: &mut [Bundle],
        grid: &Grid,
        options: &Options,
    ) -> Result<(), Error> {
        let check_room = |bundles: &[Bundle]| {
            let replayed = bundles.iter().filter(|it| it.is_replayed());
            grid.check_room(replayed.map(|it| 1 + it.extremes.len()).sum())
        };
        if check_room(bundles).is_ok() {
            return Ok(());
        }
        for bundle in bundles.iter_mut().filter(|it| it.best.is_spare_part(options)) {
            bundle.best.is_read = false;
        }
        let note =
            "the file has too many series, so the split ones that no rule reads are left out";
        self.notes.push(note.to_owned());
        check_room(bundles)
    }

    /// The times of all rows or, if some were about other resources, of those that gave a sample.
    fn own_times(&self, is_partial: bool) -> Vec<i64> {
        if !is_partial {
            return self.times.clone();
        }
        let samples = self.tracks.iter().flat_map(|track| &track.samples);
        samples.map(|&(row, _)| self.times[row]).collect()
    }

    /// Turns fractions into percentages. CPU that never passes 1 may be either.
    fn scale_cpu(&mut self, scale: Option<CpuScale>) -> Result<(), Error> {
        let cpu = self.tracks.iter_mut().filter(|track| track.quantity == Quantity::Cpu);
        let values = cpu.flat_map(|track| &mut track.samples).map(|(_, value)| value);
        match scale {
            Some(CpuScale::Percent) => {}
            Some(CpuScale::Fraction) => values.for_each(|value| *value *= 100.0),
            None => match values.fold(0.0, |peak, value| value.max(peak)) {
                peak if peak == 0.0 || peak > 1.0 => {}
                _ if self.is_percent => self.notes.push(
                    "CPU never passes 1%; if the values are fractions, give --cpu-as fraction"
                        .to_owned(),
                ),
                _ => return Err(Error::CpuScale),
            },
        }
        Ok(())
    }

    /// The times at which a row of CPU comes twice, which shows that exports overlap there.
    fn repeated_times(&self) -> HashSet<i64> {
        let has_parts = self.rows_are_parts && self.tracks.iter().any(Track::adds_up);
        if !has_parts {
            return HashSet::new();
        }
        let cpu = self.tracks.iter().filter(|it| it.quantity == Quantity::Cpu);
        let repeats = |track| {
            let samples = self.in_order(track);
            let pairs = samples.windows(2).filter(|pair| pair[0] == pair[1]);
            pairs.map(|pair| pair[0].0).collect::<Vec<_>>()
        };
        cpu.flat_map(repeats).collect()
    }

    fn in_order(&self, track: &Track) -> Vec<(i64, f64)> {
        let mut samples: Vec<_> =
            track.samples.iter().map(|&(row, value)| (self.times[row], value)).collect();
        samples.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        samples
    }

    /// A track's samples in order of time, without those that overlapping exports repeat. Where rows
    /// are parts of a count, two equal ones are both parts, except at the times of `repeats`.
    fn samples(&mut self, track: &Track, repeats: &HashSet<i64>) -> Result<Vec<(i64, f64)>, Error> {
        let (name, are_parts) = (track.quantity.name(), self.rows_are_parts && track.adds_up());
        let mut samples = self.in_order(track);
        samples.dedup_by(|a, b| a == b && (!are_parts || a.1 == 0.0 || repeats.contains(&a.0)));
        if samples.windows(2).any(|pair| pair[0] == pair[1]) {
            self.notes.push(format!(
                "equal rows of {name} for one time are added up; if exports overlap, remove the repeats"
            ));
        }
        match samples.windows(2).find(|pair| pair[0].0 == pair[1].0 && !self.rows_are_parts) {
            Some(&[(second, first), (_, other)]) => Err(Error::Conflict {
                metric: name.to_owned(),
                time: grid::time(second),
                first,
                second: other,
            }),
            _ => Ok(samples),
        }
    }

    /// The units in each minute. An average over a resize lies between two sizes, and is the nearer.
    fn sizes(&mut self, values: Values, ladder: Option<Ladder>) -> Vec<Option<Units>> {
        let (ladder, mut between) = (ladder.unwrap_or(Ladder::Any), 0);
        let mut size = |value: f64| {
            let (below, above) = (ladder.round_down(Units(value as u32)), ladder.cover(value));
            let (over, under) = (value - f64::from(below), f64::from(above) - value);
            if over <= 0.0 || under <= 0.0 {
                return Units(value.round() as u32);
            }
            between += 1;
            if over < under { below } else { above }
        };
        let units = values.into_iter().map(|value| value.map(&mut size)).collect();
        if between > 0 {
            let minutes = count(between.into(), "minute");
            self.notes.push(format!(
                "the units lie between two sizes for {minutes}; the nearer is taken"
            ));
        }
        units
    }

    /// The work behind each minute's CPU.
    fn demand(&mut self, cpu: &[Option<f64>], history: &mut History) -> Result<Values, Error> {
        /// A reading a little past 100, or one in a hundred that is further, is only saturation.
        const HIGHEST_PERCENT: f64 = 105.0;
        let excessive = || (0..cpu.len()).filter(|&minute| cpu[minute] > Some(HIGHEST_PERCENT));
        let recorded = cpu.iter().flatten().count();
        if let Some(first) = excessive().next().filter(|_| 100 * excessive().count() > recorded) {
            let value = number(cpu[first].unwrap_or_default(), 1);
            return Err(Error::Malformed(format!(
                "{CPU} is {value} at {}, but a percentage stops at 100; export its Average, or if \
                 it is summed over the units, divide it by 100 and name the column `demand`",
                history.time(first)
            )));
        }
        if history.units.is_empty() {
            return Err(Error::UnitsNeeded);
        }
        let minutes = || cpu.iter().zip(&history.units).map(|(&cpu, &units)| cpu.zip(units));
        let lost = recorded - minutes().flatten().count();
        if lost > 0 {
            let lost = count(lost as f64, "minute");
            self.notes.push(format!("CPU has no units beside it for {lost}, taken as missing; --recorded-units fills them in"));
        }
        history.saturated_minutes =
            minutes().flatten().filter(|&(cpu, _)| cpu >= Load::SATURATED).count();
        Ok(minutes()
            .map(|minute| minute.map(|(cpu, units)| cpu * f64::from(units) / 100.0))
            .collect())
    }
}

fn keep_if_extreme(history: &mut History, track: &Track, values: &[Option<f64>]) {
    let kept = match (&track.quantity, track.aggregate) {
        (Quantity::Demand | Quantity::Units, _) => return,
        (_, Some(Aggregate::Minimum)) => &mut history.minima,
        (_, Some(Aggregate::Maximum)) => &mut history.maxima,
        _ => return,
    };
    kept.push(track.series(values.to_vec()));
}

/// The mean of several series, such as the CPU of each replica, in each minute.
fn mean(mut series: Vec<Values>) -> Option<Values> {
    if series.len() < 2 {
        return series.pop();
    }
    let at = |minute: usize| {
        let values = || series.iter().filter_map(|values| values[minute]);
        values().reduce(|sum, value| sum + value).map(|sum| sum / values().count() as f64)
    };
    Some((0..series[0].len()).map(at).collect())
}
