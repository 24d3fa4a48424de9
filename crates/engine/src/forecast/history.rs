//! Three weeks of a namespace's demand, in two bytes a minute.

use jiff::{SignedDuration, Timestamp};

use crate::{Sampling, Units};

/// The minutes that a forecast looks back over.
pub(super) const SPAN: i64 = 21 * 24 * 60;

/// Minutes kept beyond the span, so that samples younger than the lag push out none that is read.
const SLACK: i64 = 24 * 60;

/// Steps to a unit. The largest namespace, 64 units, fits in 15 bits.
const STEPS: f32 = 500.0;

/// One minute: zero for a gap, or else demand plus one step, with the top bit set if saturated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sample(u16);

impl Sample {
    const SATURATED: u16 = 1 << 15;

    fn new(demand: f64, saturated: bool) -> Self {
        let steps = ((demand * f64::from(STEPS)).round() as u16).min(Self::SATURATED - 2);
        Self((steps + 1) | if saturated { Self::SATURATED } else { 0 })
    }

    pub(super) fn is_gap(self) -> bool {
        self.0 == 0
    }

    /// Whether there may have been more demand than was measured.
    pub(super) fn is_saturated(self) -> bool {
        self.0 & Self::SATURATED != 0
    }

    /// The demand that was served, in units. Zero for a gap.
    pub(super) fn served(self) -> f32 {
        f32::from((self.0 & !Self::SATURATED).saturating_sub(1)) / STEPS
    }
}

/// What a forecast learns from: each minute's CPU times the units that it was measured on.
///
/// It holds nothing but the samples, so the order in which they arrive makes no difference, and
/// feeding the last [`Self::SPAN`] again after a restart gives the same decisions.
#[derive(Clone, Debug, Default)]
pub struct DemandHistory {
    /// The minute of `samples[0]`, counted from the Unix epoch.
    first: i64,
    samples: Vec<Sample>,
}

impl DemandHistory {
    /// How far back a store must keep minutes to rebuild the history.
    pub const SPAN: SignedDuration = SignedDuration::from_mins(SPAN + SLACK);

    /// How much history a forecast needs. Until then the rules decide.
    pub const LEAST: SignedDuration = SignedDuration::from_hours(24);

    /// Records the mean CPU percentage of the minute that holds `time`, in place of any earlier
    /// value for that minute. A minute older than [`Self::SPAN`] is dropped.
    pub fn record(&mut self, time: Timestamp, cpu: f64, units: Units, sampling: &Sampling) {
        if !cpu.is_finite() {
            return;
        }
        let minute = time.as_second().div_euclid(60);
        let oldest = (self.end() - 1).max(minute) - SPAN - SLACK;
        if self.samples.is_empty() || self.end() <= oldest {
            self.samples.clear();
            self.first = minute;
        } else if minute < oldest {
            return;
        } else if minute < self.first {
            let gap = std::iter::repeat_n(Sample::default(), (self.first - minute) as usize);
            self.samples.splice(..0, gap);
            self.first = minute;
        } else if self.first < oldest - SLACK {
            self.samples.drain(..(oldest - self.first) as usize);
            self.first = oldest;
        }

        let index = (minute - self.first) as usize;
        if index >= self.samples.capacity() {
            // Doubling would leave half of a full history unused, for every namespace.
            self.samples.reserve_exact(index + SLACK as usize - self.samples.len());
        }
        if index >= self.samples.len() {
            self.samples.resize(index + 1, Sample::default());
        }
        let saturated = cpu >= sampling.saturation;
        let share = if saturated { 1.0 } else { cpu / 100.0 };
        self.samples[index] = Sample::new(share * f64::from(units), saturated);
    }

    /// The start of the newest minute that was recorded.
    pub fn newest(&self) -> Option<Timestamp> {
        self.samples.last().and_then(|_| Timestamp::from_second((self.end() - 1) * 60).ok())
    }

    fn end(&self) -> i64 {
        self.first + self.samples.len() as i64
    }

    /// What may be read when minutes from `horizon` on are not visible: the first minute, and the
    /// samples from there, with no gap at either end.
    pub(super) fn before(&self, horizon: i64) -> (i64, &[Sample]) {
        let index =
            |minute: i64| (minute - self.first).clamp(0, self.samples.len() as i64) as usize;
        let (start, end) = (index(horizon - SPAN), index(horizon));
        let visible = &self.samples[start..end];
        let from = visible.iter().position(|sample| !sample.is_gap()).unwrap_or(0);
        let until = visible.iter().rposition(|sample| !sample.is_gap()).map_or(0, |last| last + 1);
        (self.first + (start + from) as i64, &visible[from..until])
    }
}
