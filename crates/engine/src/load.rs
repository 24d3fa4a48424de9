//! The signals side by side: what a namespace carried in each minute.

use jiff::{SignedDuration, Timestamp};

use crate::{Metrics, Point, Profile, Sampling, Signal, Units, series};

/// A retrying client makes the throttled share look larger than it is, and at 100% the demand would
/// have no bound. No ladder spans more than this.
const LEAST_SERVED_SHARE: f64 = 1.0 / 16.0;
/// From here a CPU reading cannot rise with the demand.
const PEGGED: f64 = 99.0;

/// What a namespace carried in one minute, or in one grain if that is shorter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Load {
    /// When the minute began, in seconds since the Unix epoch.
    pub second: i64,
    /// The units that it was measured on.
    pub units: Units,
    /// CPU, in percent.
    pub cpu: Option<f64>,
    /// Memory with its cache, in percent.
    pub memory: Option<f64>,
    /// Memory that is not cache, in percent.
    pub working_memory: Option<f64>,
    /// All requests, the throttled ones included. Zero if they were not counted.
    pub requests: f64,
    /// The throttled requests.
    pub throttled: f64,
}

impl Load {
    /// The CPU percentage from which a namespace is saturated.
    pub const SATURATED: f64 = 95.0;
    /// The CPU percentage from which throttling is put down to CPU. Azure does not say where it
    /// starts to throttle; Microsoft's guide scales out from 70%.
    pub const BUSY: f64 = 70.0;
    /// Microsoft's guide advises against a scale-in from this memory percentage.
    pub const MEMORY_TOO_FULL: f64 = 90.0;
    /// The memory percentage from which it has run out. Azure trims its cache near 80%.
    pub const MEMORY_EXHAUSTED: f64 = 95.0;
    /// The same for memory that is not cache. A local namespace refuses sends from 88%.
    pub const WORKING_MEMORY_EXHAUSTED: f64 = 80.0;
    /// The least share of throttled requests that is overload.
    pub const THROTTLED_SHARE: f64 = 0.01;

    /// The load of a point of CPU, with what two series counted at the same time.
    pub fn of(cpu: &Point, requests: &[Point], throttled: &[Point]) -> Self {
        let [requests, throttled] =
            [requests, throttled].map(|it| total(series::at(it, cpu.second)));
        let Point { second, units, .. } = *cpu;
        Self { second, units, cpu: Some(cpu.mean()), requests, throttled, ..Self::default() }
    }

    /// Whether enough requests were throttled to be overload. If all requests were not counted,
    /// any is enough.
    pub fn is_throttled(&self) -> bool {
        self.throttled > 0.0 && self.throttled >= Self::THROTTLED_SHARE * self.requests
    }

    /// The share of requests that were throttled, if it is known and is overload.
    pub fn throttled_share(&self) -> Option<f64> {
        let is_known = self.is_throttled() && self.requests > 0.0;
        is_known.then(|| (self.throttled / self.requests).min(1.0))
    }

    /// The share of the demand that was served, as far as the counts of requests tell.
    pub fn served_share(&self) -> f64 {
        self.throttled_share().map_or(1.0, |share| (1.0 - share).max(LEAST_SERVED_SHARE))
    }

    /// Whether CPU was saturated.
    pub fn is_saturated(&self) -> bool {
        self.cpu.is_some_and(|cpu| cpu >= Self::SATURATED)
    }

    /// Whether memory had run out.
    pub fn is_out_of_memory(&self) -> bool {
        match self.working_memory {
            Some(working) => working >= Self::WORKING_MEMORY_EXHAUSTED,
            None => self.memory.is_some_and(|memory| memory >= Self::MEMORY_EXHAUSTED),
        }
    }

    /// Whether CPU was saturated and nothing tells how much more demand there was. A reading that
    /// is not yet pegged is believed if requests were counted and none was throttled.
    pub fn hides_demand(&self) -> bool {
        let limit = if self.requests > 0.0 { PEGGED } else { Self::SATURATED };
        self.throttled_share().is_none() && self.cpu.is_some_and(|cpu| cpu >= limit)
    }

    /// The CPU that was used, in units.
    pub fn work(&self) -> Option<f64> {
        self.cpu.map(|cpu| cpu * f64::from(self.units) / 100.0)
    }
}

/// The points of each signal that a decision may read.
pub(crate) struct Signals<'a> {
    points: [&'a [Point]; Signal::ALL.len()],
    horizon: i64,
    /// The seconds that one [`Load`] covers.
    beat: i64,
}

impl<'a> Signals<'a> {
    pub(crate) fn new(
        metrics: &'a impl Metrics,
        profile: Option<&Profile>,
        sampling: &Sampling,
        now: Timestamp,
    ) -> Self {
        let horizon = sampling.horizon(now);
        let beat = profile.map_or(SignedDuration::from_mins(1), Profile::beat);
        let points = Signal::ALL.map(|signal| {
            let points = metrics.signal(signal);
            let end = points.iter().rposition(|point| point.second < horizon);
            &points[..end.map_or(0, |newest| newest + 1)]
        });
        Self { points, horizon, beat: beat.max(sampling.resolution).as_secs().max(1) }
    }

    /// So many minutes, or grains where those are shorter.
    pub(crate) fn beats(&self, count: usize) -> SignedDuration {
        SignedDuration::from_secs(self.beat * count as i64)
    }

    /// The loads of the last so many beats, newest first. Gaps are left out.
    pub(crate) fn loads(&self, beats: usize) -> impl Iterator<Item = Load> {
        let mut unread = self.points;
        (1..=beats as i64).filter_map(move |back| {
            let second = self.horizon - back * self.beat;
            let mut take = |signal: Signal| {
                let points = &mut unread[signal as usize];
                let newer = points.iter().rev().take_while(|it| it.second >= second).count();
                let (older, inside) = points.split_at(points.len() - newer);
                *points = older;
                inside
            };
            let cpu = Point::pooled_percentage(take(Signal::Cpu));
            let memory = Point::pooled_percentage(take(Signal::Memory));
            let working = Point::pooled_percentage(take(Signal::WorkingMemory));
            let (requests, throttled) = (take(Signal::Requests), take(Signal::Throttled));
            // An idle counter may read zero while Azure Monitor is silent, which proves nothing.
            let throttling = throttled.iter().copied().rfind(|point| point.sum > 0.0);
            Some(Load {
                second,
                units: cpu.or(memory).or(throttling)?.units,
                cpu: cpu.map(|point| point.mean()),
                memory: memory.map(|point| point.mean()),
                working_memory: working.map(|point| point.mean()),
                requests: total(requests),
                throttled: total(throttled),
            })
        })
    }

    /// The load of a point of CPU. The requests may have been counted in longer steps than it.
    pub(crate) fn load_of(&self, cpu: &Point) -> Load {
        let [requests, throttled] =
            [Signal::Requests, Signal::Throttled].map(|it| self.points[it as usize]);
        let counted = requests[..requests.partition_point(|it| it.second <= cpu.second)].last();
        let counted = counted.map(|it| it.second).filter(|&it| cpu.second - it < self.beat);
        Load::of(&Point { second: counted.unwrap_or(cpu.second), ..*cpu }, requests, throttled)
    }

    /// The newest count of stored messages.
    pub(crate) fn stored(&self) -> Option<f64> {
        self.points[Signal::Stored as usize].iter().rfind(|it| it.count > 0).map(Point::mean)
    }
}

fn total(points: &[Point]) -> f64 {
    points.iter().map(|point| point.sum).sum()
}
