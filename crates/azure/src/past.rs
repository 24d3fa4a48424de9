//! The sizes that a namespace has had. No metric of its own says, yet CPU means nothing without.
//!
//! Each record fills the minutes that better ones left open. A minute that none of them reaches
//! stays unknown: a guess would go into bills and forecasts as if it had happened.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use autobus_arm::ResourceId;
use autobus_engine::{Point, Units, words};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::activity_log;
use crate::client::Azure;
use crate::failure::Failure;
use crate::monitor::Query;
use crate::observation::Observation;
use crate::sizes::{Scale, Sizes};

/// A setting records its capacity each minute while it is enabled. A shorter silence is only
/// missing data.
const SILENCE_SECS: i64 = 3_600;
/// A namespace's `updatedAt` and the log's entry for the same write are at most this far apart.
const SAME_WRITE_SECS: i64 = 30 * 60;

/// Where past units came from, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum UnitsSource {
    /// The `ObservedCapacity` metric of the namespace's autoscale setting.
    ObservedCapacity,
    /// The history of an autobus that watched or scaled the namespace.
    Autobus,
    /// The activity log: autoscale's scales, and the times of all other writes.
    ActivityLog,
    /// The present units, which are certain back to the namespace's last write.
    Present,
    /// The user's word.
    Given,
}

impl UnitsSource {
    fn describe(self) -> &'static str {
        match self {
            Self::ObservedCapacity => "the setting's ObservedCapacity metric",
            Self::Autobus => "autobus's own history",
            Self::ActivityLog => "the activity log",
            Self::Present => "the present size, back to the namespace's last write",
            Self::Given => "--recorded-units",
        }
    }
}

/// What is known of past sizes beside Azure's records.
#[derive(Clone, Debug, Default)]
pub struct Testimony {
    /// The seconds for which autobus's own history tells the size.
    pub history: Vec<(Range<i64>, Units)>,
    /// The size that the user vouches for, wherever there is no record.
    pub vouched: Option<Units>,
}

/// What is known of the sizes in a stretch of time.
pub struct PastSizes {
    /// The sizes. Over a time that is not known, the size before it goes on.
    pub sizes: Sizes,
    /// The best record that was used.
    pub source: UnitsSource,
    /// How many minutes each record gave.
    minutes: BTreeMap<UnitsSource, usize>,
    /// Oldest first.
    unknown: Vec<Range<i64>>,
}

impl PastSizes {
    /// Drops the points whose units nothing records.
    pub fn keep_known(&self, points: &mut Vec<Point>) {
        points.retain(|point| {
            let next = self.unknown.partition_point(|gap| gap.end <= point.second);
            self.unknown.get(next).is_none_or(|gap| !gap.contains(&point.second))
        });
    }

    fn unknown_minutes(&self) -> usize {
        self.unknown.iter().map(|gap| (gap.end - gap.start) as usize / 60).sum()
    }

    /// A sentence, unless nothing is known.
    pub(crate) fn describe_sources(&self) -> Option<String> {
        let each = |(source, &minutes): (&UnitsSource, _)| {
            format!("{} ({})", source.describe(), words::span(minutes))
        };
        let sources: Vec<_> = self.minutes.iter().map(each).collect();
        (!sources.is_empty()).then(|| format!("Past units come from {}.", sources.join("; ")))
    }
}

impl fmt::Display for PastSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sentences = Vec::from_iter(self.describe_sources());
        if !self.unknown.is_empty() {
            sentences.push(format!(
                "For {} nothing records the size, so any CPU of that time is left out.",
                words::span(self.unknown_minutes())
            ));
        }
        f.write_str(&sentences.join(" "))
    }
}

/// The size in each minute of a range, as far as it is known yet.
struct Timeline {
    start: i64,
    units: Vec<Option<Units>>,
    minutes: BTreeMap<UnitsSource, usize>,
}

impl Timeline {
    fn new(seconds: &Range<i64>) -> Self {
        let units = vec![None; ((seconds.end - seconds.start).max(0) as usize).div_ceil(60)];
        Self { start: seconds.start, units, minutes: BTreeMap::new() }
    }

    /// The minute that begins nearest to a second, or the end.
    fn index(&self, second: i64) -> usize {
        ((second - self.start + 30).max(0) as usize / 60).min(self.units.len())
    }

    fn second(&self, index: usize) -> i64 {
        self.start + 60 * index as i64
    }

    /// Gives a size to those of the minutes that have none.
    fn fill(&mut self, minutes: Range<usize>, units: Units, source: UnitsSource) {
        for slot in self.units.get_mut(minutes).into_iter().flatten().filter(|it| it.is_none()) {
            *slot = Some(units);
            *self.minutes.entry(source).or_default() += 1;
        }
    }

    fn fill_seconds(&mut self, seconds: Range<i64>, units: Units, source: UnitsSource) {
        self.fill(self.index(seconds.start)..self.index(seconds.end), units, source);
    }

    /// The runs of minutes that have no size.
    fn gaps(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let runs = self.units.chunk_by(|a, b| a.is_some() == b.is_some());
        runs.filter_map(|run| {
            end += run.len();
            run[0].is_none().then_some(end - run.len()..end)
        })
        .collect()
    }

    fn add_observed(&mut self, points: &[Point]) {
        for (index, point) in points.iter().enumerate() {
            let next = points.get(index + 1).map(|next| next.second);
            let end = next.filter(|next| next - point.second <= SILENCE_SECS);
            // The mean of a minute with a change in it is no size, but its peak is.
            let units = Units(point.max.round() as u32);
            let seconds = point.second..end.unwrap_or(point.second + 60);
            self.fill_seconds(seconds, units, UnitsSource::ObservedCapacity);
        }
    }

    /// The present size holds back to the last write, or to a record that says otherwise.
    fn add_present(&mut self, present: &Observation) {
        let Some(updated) = present.updated else { return };
        let other = self.units.iter().rposition(|it| it.is_some_and(|it| it != present.units));
        let since = self.index(updated.as_second()).max(other.unwrap_or(0));
        self.fill(since..self.units.len(), present.units, UnitsSource::Present);
    }

    /// A size holds from one write to the next, so what is known on either side of a gap reaches
    /// into it as far as the nearest write.
    fn add_log(&mut self, log: &Log, present: &Observation) {
        const SOURCE: UnitsSource = UnitsSource::ActivityLog;
        for &Scale { second, from, to } in &log.scales {
            self.fill_seconds(second - 60..second, from, SOURCE);
            self.fill_seconds(second..second + 60, to, SOURCE);
        }
        self.add_present(present);

        let scales = log.scales.iter().map(|scale| scale.second);
        let mut writes: Vec<_> = log.writes.iter().copied().chain(scales).collect();
        // A log that misses the last write may miss others, as it does for one who may not read it.
        // Then any minute between its last entry and that write may have had one.
        if let Some(updated) = present.updated.map(Timestamp::as_second)
            && !writes.iter().any(|write| (write - updated).abs() <= SAME_WRITE_SECS)
        {
            let believed_until = writes.iter().copied().max().unwrap_or(log.start);
            writes.extend((believed_until..updated).step_by(60).chain([updated]));
        }
        let mut writes: Vec<_> = writes.into_iter().map(|second| self.index(second)).collect();
        writes.sort_unstable();

        for gap in self.gaps() {
            let start = gap.start.max(self.index(log.start));
            let before = gap.start.checked_sub(1).filter(|_| start == gap.start);
            let before = before.and_then(|minute| self.units[minute]);
            let after = self.units.get(gap.end).copied().flatten().unwrap_or(present.units);
            let within = &writes[writes.partition_point(|&write| write < start)..];
            match &within[..within.partition_point(|&write| write <= gap.end)] {
                // Otherwise the size changed, and nothing says when.
                [] if before.is_none_or(|before| before == after) => {
                    self.fill(start..gap.end, after, SOURCE);
                }
                [] => {}
                within => {
                    if let Some(before) = before {
                        self.fill(start..within[0], before, SOURCE);
                    }
                    self.fill(within[within.len() - 1]..gap.end, after, SOURCE);
                }
            }
        }
    }

    fn finish(self, present: &Observation) -> PastSizes {
        let mut sizes = Sizes::default();
        for (index, units) in self.units.iter().enumerate() {
            units.iter().for_each(|&units| sizes.push(self.second(index), units));
        }
        let end = self.second(self.units.len());
        sizes.push(present.updated.map_or(end, Timestamp::as_second).max(end), present.units);
        let unknown =
            self.gaps().into_iter().map(|gap| self.second(gap.start)..self.second(gap.end));
        PastSizes {
            sizes,
            source: self.minutes.keys().next().copied().unwrap_or(UnitsSource::Present),
            unknown: unknown.collect(),
            minutes: self.minutes,
        }
    }
}

/// What the activity log has from the second `start` on.
struct Log {
    start: i64,
    scales: Vec<Scale>,
    writes: Vec<i64>,
}

impl Azure {
    /// What Azure records of the sizes in a range, ending with the `present` one.
    pub async fn past_sizes(
        &self,
        id: &ResourceId,
        setting: Option<&ResourceId>,
        present: &Observation,
        seconds: Range<i64>,
    ) -> Result<PastSizes, Failure> {
        self.past_with(id, setting, present, seconds, &Testimony::default()).await
    }

    /// [`Self::past_sizes`], with what others know.
    pub async fn past_with(
        &self,
        id: &ResourceId,
        setting: Option<&ResourceId>,
        present: &Observation,
        seconds: Range<i64>,
        testimony: &Testimony,
    ) -> Result<PastSizes, Failure> {
        let mut timeline = Timeline::new(&seconds);
        if let Some(setting) = setting {
            match self.observed_capacity(setting, seconds.clone()).await {
                Ok(points) => timeline.add_observed(&points),
                // A record that we may not read is as good as none; one out of reach for now is not.
                Err(failure) if failure.kind.passes() => return Err(failure),
                Err(_) => {}
            }
        }
        for (seconds, units) in &testimony.history {
            timeline.fill_seconds(seconds.clone(), *units, UnitsSource::Autobus);
        }
        let certain_from =
            timeline.index(present.updated.map_or(seconds.end, Timestamp::as_second));
        // The log of a large subscription may never answer in time, and it is only a second best.
        if timeline.units[..certain_from].contains(&None)
            && let Ok(log) = self.log(id, seconds.start).await
        {
            timeline.add_log(&log, present);
        }
        timeline.add_present(present);
        if let Some(units) = testimony.vouched {
            timeline.fill_seconds(seconds, units, UnitsSource::Given);
        }
        Ok(timeline.finish(present))
    }

    async fn observed_capacity(
        &self,
        setting: &ResourceId,
        seconds: Range<i64>,
    ) -> Result<Vec<Point>, Failure> {
        let mut points = Vec::new();
        let query = Query::minutes(setting, &["ObservedCapacity"], seconds);
        for part in query.only(&["average", "maximum"]).parts() {
            points
                .extend(self.metrics(part, &Sizes::default()).await?.remove(0).unwrap_or_default());
        }
        points.retain(|point| point.max >= 1.0);
        Ok(points)
    }

    async fn log(&self, id: &ResourceId, start: i64) -> Result<Log, Failure> {
        let start = start.max(Timestamp::now().as_second() - activity_log::RETENTION_SECS);
        let scales = self.logged_scales(id, start).await?;
        Ok(Log { start, scales, writes: self.logged_writes(id, start).await? })
    }
}

#[cfg(test)]
mod tests {
    use autobus_engine::Ladder;

    use super::*;
    use crate::observation::Activity;

    const DAY: i64 = 86_400;

    /// The size at noon of each of eight days, with 0 for unknown. The namespace has 4 units now.
    fn noons(
        observed: &[(Range<i64>, u32)],
        scales: &[Scale],
        writes: &[i64],
        updated: i64,
    ) -> Vec<u32> {
        let present = Observation {
            units: Units(4),
            ladder: Ladder::SERVICE_BUS,
            activity: Activity::AtRest,
            region: String::new(),
            regions: 1,
            updated: Timestamp::from_second(updated * DAY).ok(),
        };
        let mut timeline = Timeline::new(&(0..8 * DAY));
        let points = observed.iter().flat_map(|(days, units)| {
            let seconds = (days.start * DAY..days.end * DAY).step_by(60);
            seconds.map(|second| Point::single(second, f64::from(*units), Units(0)))
        });
        timeline.add_observed(&points.collect::<Vec<_>>());
        let writes = writes.iter().map(|day| day * DAY).collect();
        timeline.add_log(&Log { start: 0, scales: scales.to_vec(), writes }, &present);
        let past = timeline.finish(&present);
        let noon = |day| {
            let mut points = vec![Point::single(day * DAY + DAY / 2, 50.0, Units(0))];
            past.keep_known(&mut points);
            points.first().map_or(0, |point| past.sizes.at(point.second).unwrap().0)
        };
        (0..8).map(noon).collect()
    }

    #[test]
    fn with_no_record_the_present_size_goes_back_to_the_last_write() {
        assert_eq!(noons(&[], &[], &[5], 5), [0, 0, 0, 0, 0, 4, 4, 4]);
        assert_eq!(noons(&[], &[], &[], 5), [0, 0, 0, 0, 0, 4, 4, 4]);
        assert_eq!(noons(&[], &[], &[], -100), [4; 8]);
    }

    #[test]
    fn a_silence_is_not_bridged_across_writes_though_the_size_is_the_same_after_it() {
        assert_eq!(noons(&[(0..2, 4)], &[], &[3, 4, 6], 6), [4, 4, 4, 0, 0, 0, 4, 4]);
        // The log shows none of those writes, not even the last.
        assert_eq!(noons(&[(0..2, 4)], &[], &[], 6), [4, 4, 0, 0, 0, 0, 4, 4]);
    }

    #[test]
    fn one_write_in_a_silence_tells_when_the_size_changed() {
        assert_eq!(noons(&[(0..2, 2)], &[], &[5], 5), [2, 2, 2, 2, 2, 4, 4, 4]);
    }

    #[test]
    fn a_logged_scale_reaches_to_the_nearest_write_by_hand() {
        let scale = |day, from, to| Scale { second: day * DAY, from: Units(from), to: Units(to) };
        let scales = [scale(3, 1, 2), scale(6, 2, 4)];
        assert_eq!(noons(&[], &scales, &[], 6), [1, 1, 1, 2, 2, 2, 4, 4]);
        assert_eq!(noons(&[], &scales, &[1, 4, 5], 6), [0, 1, 1, 2, 0, 2, 4, 4]);
    }
}
