//! Lays recorded samples on a grid of whole minutes.

use autobus_engine::words::{self, number};
use jiff::Timestamp;

use super::Error;
use super::columns::{Aggregate, Quantity};
use super::recording::Track;

/// Azure keeps metrics for 93 days, and Log Analytics for two years.
const MAX_YEARS: i64 = 5;
/// Minutes times series.
const MAX_VALUES: usize = 40_000_000;
const DAY: usize = 24 * 60;

pub(super) struct Grid {
    /// The first minute, counted from the Unix epoch.
    first: i64,
    pub(super) minutes: usize,
    /// How many minutes a row covers.
    pub(super) step: usize,
}

impl Grid {
    /// The grid under `times`, of which there is at least one, if it has room for `tracks`.
    pub(super) fn new(
        mut times: Vec<i64>,
        step: Option<usize>,
        tracks: usize,
    ) -> Result<Self, Error> {
        times.sort_unstable();
        times.dedup_by_key(|second| second.div_euclid(60));
        // Gaps make some intervals longer and a stray row makes a few shorter, so take one near the least.
        let mut intervals: Vec<_> =
            times.windows(2).map(|pair| (pair[1] - pair[0] + 30) as usize / 60).collect();
        refuse_stray(&times, &intervals)?;
        let tenth = intervals.len() / 10;
        let usual = (!intervals.is_empty()).then(|| *intervals.select_nth_unstable(tenth).1);
        let step = step.or(usual).unwrap_or(1).clamp(1, DAY);

        let (first, last) = (times[0].div_euclid(60), times[times.len() - 1].div_euclid(60));
        if last - first > MAX_YEARS * 366 * DAY as i64 {
            let (first, last) = (time(60 * first), time(60 * last));
            return Err(Error::TooLarge(format!(
                "the times run from {first} to {last}, more than {MAX_YEARS} years"
            )));
        }
        let minutes = (last - first) as usize + step;
        if minutes * tracks > MAX_VALUES {
            let [tracks, minutes, limit] =
                [tracks, minutes, MAX_VALUES].map(|count| number(count as f64, 0));
            return Err(Error::TooLarge(format!(
                "{tracks} series of {minutes} minutes are more than {limit} values"
            )));
        }
        Ok(Self { first, minutes, step })
    }

    pub(super) fn start(&self) -> Timestamp {
        time(60 * self.first)
    }

    /// A value for each minute, from `samples` of a track in order of time. A row gives its value to
    /// each minute that it covers, or, for a counter, a share of it.
    pub(super) fn lay(&self, track: &Track, samples: &[(i64, f64)]) -> Vec<Option<f64>> {
        let adds_up = track.adds_up();
        let index = |sample: &(i64, f64)| (sample.0.div_euclid(60) - self.first) as usize;
        let mut values = vec![None; self.minutes];
        let mut minutes = samples.chunk_by(|a, b| index(a) == index(b)).peekable();
        while let Some(group) = minutes.next() {
            let start = index(&group[0]);
            // A row that comes a little late leaves no gap.
            let to_next = minutes.peek().map(|next| index(&next[0]) - start);
            let length = to_next.filter(|&length| 2 * length < 3 * self.step).unwrap_or(self.step);
            let mut each = group.iter().map(|&(_, value)| value);
            let value = match (&track.quantity, track.aggregate) {
                (Quantity::Units, _) => each.next_back(),
                (_, Some(Aggregate::Minimum)) => each.reduce(f64::min),
                (_, Some(Aggregate::Maximum)) => each.reduce(f64::max),
                _ => Some(each.sum::<f64>() / if adds_up { length } else { group.len() } as f64),
            };
            values[start..start + length].fill(value);
        }
        values
    }
}

/// Refuses a few times that lie so far from the rest that much of the history would be one gap.
fn refuse_stray(times: &[i64], intervals: &[usize]) -> Result<(), Error> {
    let longest = intervals.iter().enumerate().max_by_key(|&(_, gap)| gap);
    let Some((before, &gap)) = longest.filter(|_| times.len() >= 10) else { return Ok(()) };
    let (earlier, later) = (before + 1, times.len() - before - 1);
    let is_far = gap > 2 * DAY && 3 * gap > intervals.iter().sum();
    if is_far && earlier.min(later) <= times.len().div_ceil(100) {
        let stray = times[if earlier < later { before } else { before + 1 }];
        return Err(Error::Stray { time: time(stray), gap: words::span(gap) });
    }
    Ok(())
}

pub(super) fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(Timestamp::MIN)
}
