//! Three weeks of a namespace's demand, in two bytes a minute.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use crate::{Load, Units};

/// The minutes that a forecast looks back over.
const SPAN: i64 = 21 * 24 * 60;

/// Minutes kept beyond the span, so that samples younger than the lag push out none that is read.
const SLACK: i64 = 24 * 60;

/// The demand that a saturated minute is taken to have had, as a multiple of its units. It
/// stands in where the throttled requests do not tell.
const BEYOND_SATURATION: f32 = 1.3;

/// One minute's demand in steps of `1 / PER_UNIT`, rounded to an even number, plus one if the
/// minute was saturated. Zero is a gap. Samples compare and add as plain integers, which keeps a
/// scan of three weeks to microseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sample(i16);

impl Sample {
    /// The largest namespace, 64 units, still fits when it is saturated.
    pub(super) const PER_UNIT: f32 = 390.0;

    fn new(demand: f32, saturated: bool) -> Self {
        let pairs = ((demand * Self::PER_UNIT / 2.0).round() as i16).clamp(1, i16::MAX / 2);
        Self(2 * pairs + i16::from(saturated))
    }

    pub(super) fn is_gap(self) -> bool {
        self.0 == 0
    }

    /// The units that it was measured on, if it saturated them.
    pub(super) fn saturated_on(self) -> Option<Units> {
        (self.0 % 2 == 1).then(|| Units((self.demand() / BEYOND_SATURATION).round() as u32))
    }

    /// The demand in steps of `1 / PER_UNIT`.
    pub(super) fn steps(self) -> f32 {
        self.0.into()
    }

    /// The same as an integer, which adds faster.
    pub(super) fn whole_steps(self) -> i32 {
        self.0.into()
    }

    /// The demand in units. Zero for a gap.
    pub(super) fn demand(self) -> f32 {
        self.steps() / Self::PER_UNIT
    }
}

/// The demand of some minutes, in units.
#[derive(Clone, Copy, Debug)]
pub(super) struct Summary {
    pub(super) mean: f32,
    pub(super) peak: f32,
    /// How many of the minutes were measured.
    pub(super) minutes: f32,
    /// Whether any of them was saturated.
    pub(super) is_saturated: bool,
}

impl Summary {
    /// `None` if there are only gaps.
    #[inline(always)]
    pub(super) fn of(samples: &[Sample]) -> Option<Self> {
        let (mut sum, mut peak, mut minutes, mut bits) = (0_i32, 0_i16, 0_i16, 0_i16);
        for &Sample(steps) in samples {
            sum += i32::from(steps);
            peak = peak.max(steps);
            minutes += i16::from(steps != 0);
            bits |= steps;
        }
        let minutes = f32::from(minutes);
        let mean = sum as f32 / (Sample::PER_UNIT * minutes);
        let is_saturated = bits % 2 == 1;
        (peak > 0).then_some(Self { mean, peak: Sample(peak).demand(), minutes, is_saturated })
    }
}

/// The part of a history that may be read, with no gap at either end.
#[derive(Clone, Copy)]
pub(super) struct Past<'a> {
    /// The minute after the newest sample, counted from the Unix epoch.
    pub(super) end: i64,
    pub(super) samples: &'a [Sample],
}

impl<'a> Past<'a> {
    /// The samples of those of `minutes` that it spans.
    pub(super) fn during(&self, minutes: Range<i64>) -> &'a [Sample] {
        let length = self.samples.len() as i64;
        let index = |minute: i64| (minute - self.end + length).clamp(0, length) as usize;
        &self.samples[index(minutes.start)..index(minutes.end)]
    }

    /// The summary of the `N` minutes before minute `end`, if it spans them. A fixed length lets
    /// the loop be unrolled.
    pub(super) fn before<const N: usize>(&self, end: i64) -> Option<Summary> {
        Summary::of(self.during(end - N as i64..end).last_chunk::<N>()?)
    }

    /// Whether it spans enough time to learn from.
    pub(super) fn is_long_enough(&self) -> bool {
        self.samples.len() as i64 >= DemandHistory::LEAST.as_mins()
    }
}

/// What a forecast learns from: each minute's CPU times the units that it was measured on, with
/// the part that was throttled.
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

    /// Records the load of a minute, in place of any earlier one for that minute. One that has no
    /// CPU, or is older than [`Self::SPAN`], is dropped.
    pub fn learn(&mut self, load: &Load) {
        let Some(cpu) = load.cpu.filter(|cpu| cpu.is_finite()) else { return };
        let minute = load.second.div_euclid(60);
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
        let share = if load.hides_demand() {
            BEYOND_SATURATION
        } else if cpu >= Load::BUSY {
            (cpu / 100.0 / load.served_share()) as f32
        } else {
            // Throttling with CPU to spare may be a quota, which is no demand for units.
            cpu as f32 / 100.0
        };
        self.samples[index] = Sample::new(share * load.units.0 as f32, load.hides_demand());
    }

    /// The start of the newest minute that was recorded.
    pub fn newest(&self) -> Option<Timestamp> {
        self.samples.last().and_then(|_| Timestamp::from_second((self.end() - 1) * 60).ok())
    }

    fn end(&self) -> i64 {
        self.first + self.samples.len() as i64
    }

    /// What may be read when minutes from `horizon` on are not visible.
    pub(super) fn before(&self, horizon: i64) -> Past<'_> {
        let all = Past { end: self.end(), samples: &self.samples };
        let visible = all.during(horizon - SPAN..horizon);
        let from = visible.iter().position(|sample| !sample.is_gap()).unwrap_or(0);
        let until = visible.iter().rposition(|sample| !sample.is_gap()).map_or(0, |last| last + 1);
        let end = horizon.min(all.end) - (visible.len() - until) as i64;
        Past { end, samples: &visible[from..until] }
    }
}
