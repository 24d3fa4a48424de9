//! Lays recorded samples on a grid of whole minutes.

use autobus_engine::words::{self, number};
use jiff::Timestamp;

use super::Error;
use super::columns::{Aggregate, Quantity};
use super::limits::MAX_VALUES;
use super::recording::Track;

/// Azure keeps metrics for 93 days, and Log Analytics for two years.
const MAX_YEARS: i64 = 5;
const DAY: usize = 24 * 60;

pub(super) struct Grid {
    /// The first minute, counted from the Unix epoch.
    first: i64,
    pub(super) minutes: usize,
    /// How many minutes a row covers.
    pub(super) step: usize,
}

impl Grid {
    /// The grid under `times`, of which there is at least one.
    pub(super) fn new(mut times: Vec<i64>, step: Option<usize>) -> Result<Self, Error> {
        times.sort_unstable();
        times.dedup_by_key(|second| second.div_euclid(60));
        // Gaps make some intervals longer and a stray row makes a few shorter, so take one near the least.
        let mut intervals: Vec<_> =
            times.windows(2).map(|pair| (pair[1] - pair[0] + 30) as usize / 60).collect();
        refuse_strays(&times, &intervals)?;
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
        Ok(Self { first, minutes: (last - first) as usize + step, step })
    }

    /// Refuses to hold so many series that their values would pass the limit.
    pub(super) fn check_room(&self, series: usize) -> Result<(), Error> {
        if self.minutes * series > MAX_VALUES {
            let [series, minutes, limit] =
                [series, self.minutes, MAX_VALUES].map(|count| number(count as f64, 0));
            return Err(Error::TooLarge(format!(
                "{series} series of {minutes} minutes are more than {limit} values"
            )));
        }
        Ok(())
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

/// Refuses times that bring far more empty time into the history than they fill, as rows in the wrong
/// year do. The gap would be replayed and billed like the rest. `intervals` are the minutes between them.
fn refuse_strays(times: &[i64], intervals: &[usize]) -> Result<(), Error> {
    /// An outage of the metrics may last this long, however little comes after it.
    const LONGEST_OUTAGE: usize = 2 * DAY;
    /// How many times longer than what lies beyond it a gap may be.
    const MAX_GAP_RATIO: usize = 10;

    let mut gaps =
        intervals.iter().enumerate().filter(|&(_, &gap)| gap > LONGEST_OUTAGE).peekable();
    if gaps.peek().is_none() {
        return Ok(());
    }
    let median = *intervals.to_vec().select_nth_unstable(intervals.len() / 2).1;
    let beyond = gaps.map(|(index, &gap)| {
        let (earlier, later) = times.split_at(index + 1);
        (if earlier.len() < later.len() { earlier } else { later }, gap)
    });
    let strays = beyond.filter(|(times, gap)| *gap > MAX_GAP_RATIO * times.len() * median.max(1));
    match strays.max_by_key(|(times, _)| times.len()) {
        Some((&[only], gap)) => Err(Error::StrayTime { time: time(only), gap: words::span(gap) }),
        Some((all @ &[first, .., last], gap)) => Err(Error::StrayTimes {
            count: all.len(),
            first: time(first),
            last: time(last),
            gap: words::span(gap),
        }),
        _ => Ok(()),
    }
}

pub(super) fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(Timestamp::MIN)
}
