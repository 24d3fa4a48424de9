//! What a reader yields: samples as they were recorded, a track for each series and aggregation.

use std::collections::HashMap;

use autobus_engine::{Signal, Statistic, Trigger};

use super::columns::{Aggregate, Quantity};
use super::{Error, Options, limits};
use crate::Series;

/// Tracks that no rule reads cost only their names, so this is far above what a grid can hold.
const MAX_TRACKS: usize = 100_000;

/// What a file recorded.
#[derive(Default)]
pub(super) struct Recording {
    /// The time of each row, in seconds since the Unix epoch, whether or not it has values.
    pub(super) times: Vec<i64>,
    pub(super) tracks: Vec<Track>,
    /// How many minutes a row covers, if the file says.
    pub(super) step: Option<usize>,
    /// Whether rows of one time and metric are parts of one value, and not a contradiction.
    pub(super) rows_are_parts: bool,
    /// Whether the file shows that its CPU is a percentage, by a sign or by being Azure's own.
    pub(super) is_percent: bool,
    pub(super) notes: Vec<String>,
}

/// The samples of one series under one aggregation.
pub(super) struct Track {
    pub(super) quantity: Quantity,
    pub(super) dimensions: Vec<(String, String)>,
    pub(super) aggregate: Option<Aggregate>,
    /// The resource that it was measured on, by name or id, if the file says.
    pub(super) resource: Option<String>,
    /// Each value with the index of its row.
    pub(super) samples: Vec<(usize, f64)>,
    /// Whether it turned out not to be numbers.
    pub(super) is_text: bool,
    /// Whether a replay needs it. If not, it keeps one sample, to show that it had any.
    pub(super) is_read: bool,
}

/// The tracks of one series.
pub(super) struct Bundle {
    /// The one that stands best for a minute's value.
    pub(super) best: Track,
    /// Its lowest and highest samples, unless `best` is that or no rule asks for them.
    pub(super) extremes: Vec<Track>,
}

impl Bundle {
    pub(super) fn is_replayed(&self) -> bool {
        self.best.is_read && !self.best.samples.is_empty()
    }
}

impl Track {
    pub(super) fn new(
        quantity: Quantity,
        dimensions: Vec<(String, String)>,
        aggregate: Option<Aggregate>,
        resource: Option<&str>,
        options: &Options,
    ) -> Self {
        let mut track = Self {
            quantity,
            dimensions,
            aggregate,
            resource: resource.filter(|it| !it.is_empty()).map(str::to_owned),
            samples: Vec::new(),
            is_text: false,
            is_read: true,
        };
        if track.dimensions.iter().any(|(name, _)| name == Series::RESOURCE) {
            track.quantity = track.quantity.of_another_resource();
        }
        track.is_read = track.is_watched() || track.is_read_by(options, |_| true);
        track
    }

    fn is_watched(&self) -> bool {
        let is_signal = |name| Signal::ON_AZURE.iter().any(|signal| signal.name() == name);
        matches!(&self.quantity, Quantity::Metric(name) if is_signal(name))
    }

    /// Whether it is one part of a watched metric, such as one queue's, that no rule reads.
    pub(super) fn is_spare_part(&self, options: &Options) -> bool {
        self.is_watched() && !self.dimensions.is_empty() && !self.is_read_by(options, |_| true)
    }

    /// Whether a rule that passes `test` may read it. The load and the units are always read.
    fn is_read_by(&self, options: &Options, test: impl Fn(&Trigger) -> bool) -> bool {
        let (Quantity::Metric(name), Some(setting)) = (&self.quantity, &options.setting) else {
            return true;
        };
        let series = self.series(Vec::new());
        setting.rules().map(|rule| &rule.trigger).filter(|it| test(it)).any(|it| {
            series.is_read_by(&it.metric)
                || (series.is_total() && name.eq_ignore_ascii_case(&it.metric.name))
        })
    }

    pub(super) fn push(&mut self, row: usize, value: f64) {
        if self.is_read || self.samples.is_empty() {
            self.samples.push((row, value));
        }
    }

    /// Whether its rows add up to a minute's value, as the totals of a counter do.
    pub(super) fn adds_up(&self) -> bool {
        self.quantity.is_counter() && self.rank() == 0
    }

    pub(super) fn series(&self, values: Vec<Option<f64>>) -> Series {
        let name = self.quantity.name().to_owned();
        Series { name, dimensions: self.dimensions.clone(), values }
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

pub(super) fn check_count(tracks: &[Track]) -> Result<(), Error> {
    limits::check(tracks.len(), MAX_TRACKS, "series")
}

/// Gathers the tracks of each series, and joins those of one aggregation. A counter with no samples
/// stays, because that is how an idle one looks.
pub(super) fn bundle(mut tracks: Vec<Track>, options: &Options) -> Vec<Bundle> {
    tracks.retain(|it| !it.is_text && (it.quantity.is_counter() || !it.samples.is_empty()));
    tracks.sort_by_key(|track| (track.samples.is_empty(), track.rank()));
    let mut places = HashMap::new();
    let mut bundles: Vec<Bundle> = Vec::new();
    for track in tracks {
        let key = (track.quantity.clone(), track.dimensions.clone());
        let place = *places.entry(key).or_insert(bundles.len());
        let Some(Bundle { best, extremes }) = bundles.get_mut(place) else {
            bundles.push(Bundle { best: track, extremes: Vec::new() });
            continue;
        };
        let is_asked_for = |statistic| track.is_read_by(options, |it| it.statistic == statistic);
        let is_extreme = match (&track.quantity, track.aggregate) {
            (Quantity::Demand | Quantity::Units, _) => false,
            (_, Some(Aggregate::Minimum)) => is_asked_for(Statistic::Min),
            (_, Some(Aggregate::Maximum)) => is_asked_for(Statistic::Max),
            _ => false,
        };
        match std::iter::once(best).chain(&mut *extremes).find(|it| it.rank() == track.rank()) {
            Some(same) => same.samples.extend(track.samples),
            None if is_extreme && !track.samples.is_empty() => extremes.push(track),
            None => {}
        }
    }
    bundles
}
