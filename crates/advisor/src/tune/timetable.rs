//! A new weekly schedule: a usual minimum, and stretches of hours that have a higher one.
//!
//! A size is given as its step on the ladder, and an hour is counted from Monday's local midnight.

use std::collections::BTreeMap;

use autobus_engine::Units;
use jiff::civil::Weekday;

use super::parts::Hour;
use crate::backtest::Replay;

const WEEK: usize = 7 * 24;
/// Enough for office hours, a nightly job and a weekly one.
const MOST_STRETCHES: usize = 3;

/// Days in a row, the first counted from Monday.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Days {
    first: usize,
    count: usize,
}

impl Days {
    /// Every day, a working week, a weekend or one day. The likelier come first, and win a tie.
    fn choices() -> impl Iterator<Item = Self> {
        let starting_any_day = |count| (0..7).map(move |first| Self { first, count });
        std::iter::once(Self { first: 0, count: 7 })
            .chain(starting_any_day(5))
            .chain([Self { first: 5, count: 2 }])
            .chain(starting_any_day(1))
    }

    /// The hours of the week that come `hour` hours after the start of each day.
    fn at(self, hour: usize) -> impl Iterator<Item = usize> {
        (self.first..self.first + self.count).map(move |day| (24 * day + hour) % WEEK)
    }
}

/// The same hours on each of some days, with a minimum of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Stretch {
    days: Days,
    from: usize,
    length: usize,
    step: usize,
}

impl Stretch {
    fn hours(self) -> impl Iterator<Item = usize> {
        (self.from..self.from + self.length).flat_map(move |hour| self.days.at(hour))
    }

    /// With one end moved, or the minimum lowered.
    fn neighbours(self) -> impl Iterator<Item = Self> {
        let moved = [-1, 1, -2, 2].into_iter().flat_map(move |hours| {
            let length = self.length.saturating_add_signed(hours);
            let from = (WEEK + self.from + self.length - length) % WEEK;
            [Self { length, ..self }, Self { from, length, ..self }]
        });
        let lowered = Self { step: self.step.saturating_sub(1), ..self };
        moved.chain([lowered]).filter(|it| (1..=24).contains(&it.length))
    }
}

/// The minimum of each hour of the week.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Timetable {
    pub(super) usual: usize,
    stretches: Vec<Stretch>,
}

impl Timetable {
    pub(super) fn flat(usual: usize) -> Self {
        Self { usual, stretches: Vec::new() }
    }

    pub(super) fn stretches(&self) -> usize {
        self.stretches.len()
    }

    fn steps(&self) -> [usize; WEEK] {
        let mut steps = [self.usual; WEEK];
        for stretch in &self.stretches {
            stretch.hours().for_each(|hour| steps[hour] = steps[hour].max(stretch.step));
        }
        steps
    }

    /// For each hour of the day and the step that the minimum then changes to, the days when it does.
    pub(super) fn changes(&self) -> BTreeMap<(u8, usize), Vec<Weekday>> {
        let (steps, mut changes) = (self.steps(), BTreeMap::<_, Vec<_>>::new());
        for hour in (0..WEEK).filter(|hour| steps[*hour] != steps[(hour + WEEK - 1) % WEEK]) {
            let day = Weekday::Monday.wrapping_add((hour / 24) as i64);
            changes.entry(((hour % 24) as u8, steps[hour])).or_default().push(day);
        }
        changes
    }

    /// Without each stretch, and with each changed a little.
    pub(super) fn neighbours(&self) -> impl Iterator<Item = Self> {
        self.stretches.iter().enumerate().flat_map(move |(index, stretch)| {
            std::iter::once(None).chain(stretch.neighbours().map(Some)).map(move |replacement| {
                let mut near = self.clone();
                near.stretches.splice(index..=index, replacement);
                near
            })
        })
    }
}

/// What each fixed size would have come to, for each time that an hour of the week was seen. It
/// leaves the rules out of account, so it only proposes timetables for a replay to judge.
pub(super) struct Week {
    costs: Vec<Vec<Vec<f64>>>,
    steps: usize,
}

impl Week {
    /// `price` is that of an overloaded minute, and `sizes` are those that a minimum may have.
    pub(super) fn new<'a>(
        replay: &Replay<'_>,
        hours: impl Iterator<Item = &'a Hour>,
        sizes: &[Units],
        price: f64,
    ) -> Self {
        let mut costs = vec![Vec::new(); WEEK];
        for hour in hours.filter(|hour| hour.needs(replay).next().is_some()) {
            let cost = |&size: &Units| {
                let overloaded = hour.needs(replay).filter(|&it| it > size.into()).count();
                f64::from(size) + price * overloaded as f64
            };
            let day = hour.start.weekday().to_monday_zero_offset() as usize;
            costs[24 * day + hour.start.hour() as usize].push(sizes.iter().map(cost).collect());
        }
        Self { costs, steps: sizes.len() }
    }

    /// Each usual minimum alone, and with the stretches that would save most, added one by one.
    pub(super) fn proposals(&self) -> Vec<Timetable> {
        let stretches: Vec<_> = Days::choices().flat_map(|days| self.stretches(days)).collect();
        let grown = |timetable: &Timetable| {
            let steps = timetable.steps();
            let savings = stretches.iter().map(|&it| (self.saving(it, &steps), it));
            let (saving, stretch) = savings.min_by(|a, b| b.0.total_cmp(&a.0))?;
            let mut grown = timetable.clone();
            grown.stretches.push(stretch);
            (saving > 0.0 && grown.stretches() <= MOST_STRETCHES).then_some(grown)
        };
        let on = |usual| std::iter::successors(Some(Timetable::flat(usual)), grown);
        (0..self.steps).flat_map(on).collect()
    }

    /// For each step, the longest runs of hours that all need it on these days.
    fn stretches(&self, days: Days) -> Vec<Stretch> {
        // From the evening before, so that a run through midnight is found whole.
        let needs: Vec<_> = (WEEK - 1..WEEK + 48).map(|hour| self.need(days, hour)).collect();
        let run = |step, from: usize| {
            let length = needs[from + 1..][..24].iter().take_while(|&&it| it >= step).count();
            let starts = needs[from] < step || from == 0;
            let is_partial = length > 0 && length * days.count < WEEK;
            (starts && is_partial).then_some(Stretch { days, from, length, step })
        };
        (1..self.steps).flat_map(|step| (0..24).filter_map(move |from| run(step, from))).collect()
    }

    /// The step that does best at an hour of these days. The day on which it helps most does not
    /// count, since what happened once is no reason for a schedule.
    fn need(&self, days: Days, hour: usize) -> usize {
        let saving = |step: usize| {
            let each = days.at(hour).flat_map(|it| &self.costs[it]).map(|it| it[0] - it[step]);
            let (sum, most) = each.fold((0.0, 0.0), |(sum, most), it| (sum + it, it.max(most)));
            sum - most
        };
        (0..self.steps).min_by(|&a, &b| saving(b).total_cmp(&saving(a))).unwrap_or_default()
    }

    /// What raising the minimums in `steps` to that of a stretch would have saved.
    fn saving(&self, stretch: Stretch, steps: &[usize; WEEK]) -> f64 {
        let raised = stretch.hours().filter(|&hour| steps[hour] < stretch.step);
        let savings = raised.flat_map(|hour| {
            self.costs[hour].iter().map(move |costs| costs[steps[hour]] - costs[stretch.step])
        });
        savings.sum()
    }
}
