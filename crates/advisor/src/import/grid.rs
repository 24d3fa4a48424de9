//! Lays recorded samples on a grid of whole minutes.

use std::collections::{BTreeSet, HashMap};

use autobus_arm::words::list;
use autobus_engine::{Sampling, Units, words};
use jiff::Timestamp;

use super::columns::{Aggregate, Quantity};
use super::{Error, Imported, Options};
use crate::{History, Series};

/// Azure keeps metrics for 93 days, and Log Analytics for two years.
const MAX_YEARS: i64 = 5;
const MAX_TRACKS: usize = 5000;
/// Minutes times series.
const MAX_VALUES: usize = 40_000_000;

/// What a file recorded.
#[derive(Default)]
pub(super) struct Recording {
    /// The time of each row, in seconds since the Unix epoch, whether or not it has values.
    pub(super) times: Vec<i64>,
    pub(super) tracks: Vec<Track>,
    /// How many minutes a row covers, if the file says.
    pub(super) step: Option<usize>,
    /// Whether rows of one time and metric are parts of one value, and not a contradiction.
    pub(super) pools: bool,
    pub(super) notes: Vec<String>,
}

/// The samples of one series under one aggregation.
pub(super) struct Track {
    pub(super) quantity: Quantity,
    dimensions: Vec<(String, String)>,
    aggregate: Option<Aggregate>,
    /// Each value with the index of its row.
    pub(super) samples: Vec<(usize, f64)>,
    /// Whether it turned out not to be numbers.
    pub(super) is_text: bool,
}

impl Track {
    pub(super) fn new(
        quantity: Quantity,
        dimensions: Vec<(String, String)>,
        aggregate: Option<Aggregate>,
    ) -> Self {
        Self { quantity, dimensions, aggregate, samples: Vec::new(), is_text: false }
    }

    /// How well it stands for a minute's value: 0 is best.
    fn rank(&self) -> usize {
        self.quantity
            .preference()
            .iter()
            .position(|&aggregate| Some(aggregate) == self.aggregate)
            .unwrap_or(0)
    }
}

struct Grid {
    /// The first minute, counted from the Unix epoch.
    first: i64,
    minutes: usize,
    step: usize,
}

impl Recording {
    pub(super) fn check_tracks(count: usize) -> Result<(), Error> {
        if count > MAX_TRACKS {
            Err(Error::TooLarge(format!("the file has more than {MAX_TRACKS} series")))
        } else {
            Ok(())
        }
    }

    pub(super) fn into_history(mut self, options: &Options) -> Result<Imported, Error> {
        let tracks = best_tracks(std::mem::take(&mut self.tracks));
        if tracks.iter().all(|track| track.quantity == Quantity::Units) {
            return Err(Error::Empty);
        }
        let grid = self.grid(tracks.len())?;
        let mut history = History::of_demand(minute(grid.first), Vec::new());
        let (mut demand, mut cpu) = (Vec::new(), Vec::new());
        for track in tracks {
            let values = self.lay(&track, &grid)?;
            match track.quantity {
                Quantity::Demand => demand.push(values),
                Quantity::Cpu => {
                    if let Some(aggregate) =
                        track.aggregate.filter(|&aggregate| aggregate != Aggregate::Average)
                    {
                        self.notes.push(format!(
                            "the file has no Average of CPU, so its {aggregate:?} is replayed"
                        ));
                    }
                    cpu.push(values);
                }
                Quantity::Units => {
                    history.units =
                        values.into_iter().map(|units| Some(Units(units?.round() as u32))).collect()
                }
                Quantity::Metric(name) => {
                    history.series.push(Series { name, dimensions: track.dimensions, values })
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

    fn grid(&self, tracks: usize) -> Result<Grid, Error> {
        let mut times = self.times.clone();
        times.sort_unstable();
        times.dedup_by_key(|second| second.div_euclid(60));
        let (first, last) = (times[0].div_euclid(60), times[times.len() - 1].div_euclid(60));
        if last - first > MAX_YEARS * 366 * 24 * 60 {
            let (first, last) = (minute(first), minute(last));
            return Err(Error::TooLarge(format!(
                "the times run from {first} to {last}, more than {MAX_YEARS} years"
            )));
        }
        // Gaps make some intervals longer and a stray row makes a few shorter, so take one near the least.
        let mut intervals: Vec<_> =
            times.windows(2).map(|pair| (pair[1] - pair[0] + 30) as usize / 60).collect();
        let tenth = intervals.len() / 10;
        let usual = (!intervals.is_empty()).then(|| *intervals.select_nth_unstable(tenth).1);
        let step = self.step.or(usual).unwrap_or(1).clamp(1, 24 * 60);
        let minutes = (last - first) as usize + step;
        if minutes * tracks > MAX_VALUES {
            return Err(Error::TooLarge(format!(
                "{tracks} series of {minutes} minutes are more than {MAX_VALUES} values"
            )));
        }
        Ok(Grid { first, minutes, step })
    }

    /// A track's value in each minute. A row gives its value to each minute that it covers, or, for a
    /// counter, a share of it.
    fn lay(&self, track: &Track, grid: &Grid) -> Result<Vec<Option<f64>>, Error> {
        let mut samples: Vec<_> =
            track.samples.iter().map(|&(row, value)| (self.times[row], value)).collect();
        samples.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        // Exports that overlap repeat their rows.
        samples.dedup();
        if let Some(pair) = samples.windows(2).find(|pair| pair[0].0 == pair[1].0 && !self.pools) {
            let time = Timestamp::from_second(pair[0].0).unwrap_or_default();
            return Err(Error::Conflict {
                metric: track.quantity.name().to_owned(),
                time,
                first: pair[0].1,
                second: pair[1].1,
            });
        }
        let adds_up = track.quantity.is_counter() && track.rank() == 0;
        let index = |sample: &(i64, f64)| (sample.0.div_euclid(60) - grid.first) as usize;
        let mut values = vec![None; grid.minutes];
        let mut minutes = samples.chunk_by(|a, b| index(a) == index(b)).peekable();
        while let Some(group) = minutes.next() {
            let start = index(&group[0]);
            // A row that comes a little late leaves no gap.
            let to_next = minutes.peek().map(|next| index(&next[0]) - start);
            let length = to_next.filter(|&length| 2 * length < 3 * grid.step).unwrap_or(grid.step);
            let sum: f64 = group.iter().map(|(_, value)| value).sum();
            let value = match track.quantity {
                Quantity::Units => group[group.len() - 1].1,
                _ => sum / if adds_up { length } else { group.len() } as f64,
            };
            values[start..start + length].fill(Some(value));
        }
        Ok(values)
    }

    /// The work behind each minute's CPU.
    fn demand(
        &mut self,
        cpu: &[Option<f64>],
        history: &mut History,
    ) -> Result<Vec<Option<f64>>, Error> {
        if history.units.is_empty() {
            return Err(Error::UnitsNeeded);
        }
        let minutes = || cpu.iter().zip(&history.units).map(|(&cpu, &units)| cpu.zip(units));
        let lost = cpu.iter().flatten().count() - minutes().flatten().count();
        if lost > 0 {
            let lost = words::count(lost as f64, "minute");
            self.notes.push(format!("CPU has no units beside it for {lost}, taken as missing; --recorded-units fills them in"));
        }
        history.saturated_minutes =
            minutes().flatten().filter(|&(cpu, _)| cpu >= Sampling::LOCAL.saturation).count();
        Ok(minutes()
            .map(|minute| minute.map(|(cpu, units)| cpu * f64::from(units) / 100.0))
            .collect())
    }
}

/// One track for each series: all the samples of its best aggregation that has any.
fn best_tracks(mut tracks: Vec<Track>) -> Vec<Track> {
    tracks.retain(|track| !track.is_text && !track.samples.is_empty());
    tracks.sort_by_key(Track::rank);
    let mut places = HashMap::new();
    let mut best: Vec<Track> = Vec::new();
    for track in tracks {
        let place =
            *places.entry((track.quantity.clone(), track.dimensions.clone())).or_insert(best.len());
        match best.get_mut(place) {
            Some(kept) if kept.rank() == track.rank() => kept.samples.extend(track.samples),
            Some(_) => {}
            None => best.push(track),
        }
    }
    best
}

/// The mean of several series, such as the CPU of each replica, in each minute.
fn mean(mut series: Vec<Vec<Option<f64>>>) -> Option<Vec<Option<f64>>> {
    if series.len() < 2 {
        return series.pop();
    }
    let at = |minute: usize| {
        let values = || series.iter().filter_map(|values| values[minute]);
        values().reduce(|sum, value| sum + value).map(|sum| sum / values().count() as f64)
    };
    Some((0..series[0].len()).map(at).collect())
}

fn minute(minute: i64) -> Timestamp {
    Timestamp::from_second(minute * 60).unwrap_or(Timestamp::MIN)
}

fn resource_name(resource: &str) -> &str {
    resource.rsplit('/').next().unwrap_or_default()
}

/// Whether rows about `resource`, a name or an id, are to be read.
pub(super) fn is_resource(resource: &str, options: &Options) -> bool {
    options
        .resource
        .as_deref()
        .is_none_or(|wanted| resource_name(wanted).eq_ignore_ascii_case(resource_name(resource)))
}

/// Refuses a file in which several resources, or none, would be read.
pub(super) fn choose_resource<'a>(
    resources: impl Iterator<Item = &'a str>,
    options: &Options,
) -> Result<(), Error> {
    let names: BTreeSet<_> =
        resources.map(|resource| resource_name(resource).to_lowercase()).collect();
    if names.is_empty() || names.iter().filter(|name| is_resource(name, options)).count() == 1 {
        return Ok(());
    }
    let more = (names.len() > 8).then(|| "more".to_owned());
    Err(Error::Resources(list(names.into_iter().take(8).chain(more), "and")))
}
