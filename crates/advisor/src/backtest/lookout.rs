//! Tells the minutes in which the engine cannot change the size, so that a replay need not ask it.
//!
//! In nearly every minute no rule fires, and `tune` replays a history thousands of times. The
//! lookout decides nothing: in any doubt it has the engine asked, and a property test holds it to
//! the same timeline as asking every minute.

use std::ops::Range;

use autobus_engine::{
    Aggregation, Capacity, Decision, Direction, Lessons, Limit, Load, Operator, Profile, Rule,
    State, Statistic, Units,
};
use jiff::SignedDuration;

use super::namespace::{Namespace, Served};
use super::recorded::Recorded;

/// Running sums lose a few digits, so a value this near its threshold is left to the engine.
const DOUBT: f64 = 1e-3;

/// The visible samples of CPU, kept so that any window can be judged in a step or two.
pub(super) struct Lookout<'a> {
    recorded: &'a Recorded,
    /// The windows of a minute end so many minutes before it.
    lag: usize,
    /// Whether the guards act, and so samples are restated.
    is_guarded: bool,
    /// For each minute, the sum of the samples before it. Restated samples are kept times their
    /// units.
    sums: Vec<f64>,
    /// The minute after the newest gap, and after the newest sample that may be overload.
    after_gap: usize,
    after_strain: usize,
    /// The CPU percentage from which a sample may be overload.
    ceiling: f64,
    /// The first minute in which a lesson may change by itself.
    settled_until: usize,
    /// A recent load forbids a scale-in before this minute.
    held_until: usize,
    /// The minute in which the last change landed.
    landed: Option<usize>,
    /// The running profile. With none, nothing ever changes.
    capacity: Option<Capacity>,
    outs: Vec<Watch<'a>>,
    ins: Vec<Watch<'a>>,
    /// The minutes that must have no gap.
    reach: usize,
}

/// One rule.
struct Watch<'a> {
    cooldown: usize,
    source: Source<'a>,
}

enum Source<'a> {
    Cpu(Window),
    /// For each end of the window, whether the rule fires. `None` if it has no data.
    Recorded(&'a [Option<bool>]),
    /// A rule that only the engine can judge.
    Opaque,
}

/// A rule on the plain minutes of CPU.
struct Window {
    minutes: usize,
    threshold: f64,
    /// 1 if it fires above its threshold, and -1 if below.
    sign: f64,
    needs: Needs,
}

/// What has to pass the threshold.
enum Needs {
    Mean,
    Any,
    All,
}

impl<'a> Lookout<'a> {
    pub(super) fn new(
        recorded: &'a Recorded,
        lag: usize,
        is_guarded: bool,
        minutes: usize,
    ) -> Self {
        let mut sums = Vec::with_capacity(minutes + 1);
        sums.push(0.0);
        Self {
            recorded,
            lag,
            is_guarded,
            sums,
            after_gap: 0,
            after_strain: 0,
            ceiling: Load::SATURATED,
            settled_until: usize::MAX,
            held_until: 0,
            landed: None,
            capacity: None,
            outs: Vec::new(),
            ins: Vec::new(),
            reach: 0,
        }
    }

    /// Starts to watch the rules of another profile.
    pub(super) fn enter(&mut self, profile: Option<&Profile>, state: &State) {
        self.capacity = profile.map(|profile| profile.capacity.on(state.ladder));
        let rules = profile.map_or(&[][..], |profile| &profile.rules);
        let watches = |direction| {
            let rules = rules.iter().filter(move |rule| rule.action.direction == direction);
            rules.map(|rule| Watch::new(rule, self.recorded)).collect::<Vec<_>>()
        };
        (self.outs, self.ins) = (watches(Direction::Increase), watches(Direction::Decrease));
        let windows = rules.iter().map(|rule| whole_minutes(rule.trigger.window));
        self.reach = windows.fold(Lessons::FRESH, usize::max);
    }

    /// Notes that the units have changed in a minute.
    pub(super) fn resized(&mut self, minute: usize) {
        (self.landed, self.held_until) = (Some(minute), 0);
    }

    /// Takes in what the engine answered. `minute_of` gives the minute of the history that holds a
    /// second.
    pub(super) fn hear(
        &mut self,
        decision: &Decision,
        state: &State,
        minute_of: impl Fn(i64) -> usize,
    ) {
        self.ceiling = state.lessons.ceiling();
        self.settled_until =
            state.lessons.settled_until().map_or(0, |it| minute_of(it.as_second()));
        self.held_until = match decision.limit {
            Some(Limit::RecentLoad { wanted, seen })
                if wanted == state.ladder.below(state.units) =>
            {
                minute_of(seen.as_second()) + Lessons::HOUR
            }
            _ => 0,
        };
    }

    /// The first of `minutes` in which the engine may change the size, or else their end. The
    /// namespace has served them all, on the units of `state`.
    pub(super) fn first_chance(
        &mut self,
        minutes: Range<usize>,
        namespace: &Namespace<'_>,
        state: &State,
    ) -> usize {
        let Some(capacity) = self.capacity else {
            return if self.is_guarded { minutes.start } else { minutes.end };
        };
        let visible = minutes.start.saturating_sub(self.lag);
        self.see(visible, namespace);
        let is_doubtful = visible < self.after_gap + self.reach
            || minutes.start >= self.settled_until
            || self.after_strain == visible
            || !(capacity.minimum..=capacity.maximum).contains(&state.units)
            || (self.landed.is_none() && !state.ladder.allows(state.units));
        if is_doubtful {
            return minutes.start;
        }

        // From here on, a minute is known by where its windows end.
        let last = minutes.end.min(self.settled_until) - self.lag - 1;
        let last = namespace.workload.next_gap(visible).map_or(last, |gap| gap.min(last));
        let last = (visible..last).find(|&it| self.is_strained(it, namespace)).unwrap_or(last);
        self.add_up(last, namespace);
        let chance = self.first_firing(visible..last + 1, capacity, state.units);
        // What comes after it may yet be served on other units.
        self.sums.truncate(chance + 1);
        chance + self.lag
    }

    /// Takes in the minutes before `end`.
    fn see(&mut self, end: usize, namespace: &Namespace<'_>) {
        for minute in self.sums.len() - 1..end {
            if !namespace.workload.minutes[minute].is_measured {
                self.after_gap = minute + 1;
            }
            if self.is_strained(minute, namespace) {
                self.after_strain = minute + 1;
            }
        }
        self.add_up(end, namespace);
    }

    /// Whether the guards may take a minute as overload.
    #[inline]
    fn is_strained(&self, minute: usize, namespace: &Namespace<'_>) -> bool {
        if !self.is_guarded {
            return false;
        }
        let Served { cpu, work } = namespace.served[minute];
        cpu >= self.ceiling
            || work > namespace.units[minute].into()
            || namespace.memory(minute).is_some_and(|it| it >= Load::MEMORY_EXHAUSTED)
    }

    /// Carries the sums on to `end`.
    fn add_up(&mut self, end: usize, namespace: &Namespace<'_>) {
        let (start, is_guarded) = (self.sums.len() - 1, self.is_guarded);
        let mut sum = self.sums[start];
        let minutes = namespace.served[start..end].iter().zip(&namespace.units[start..end]);
        self.sums.extend(minutes.map(move |(served, &units)| {
            sum += if is_guarded { served.cpu * f64::from(units) } else { served.cpu };
            sum
        }));
    }

    /// The first of `ends` at which the rules may call for a change, or else the end of those.
    fn first_firing(&self, ends: Range<usize>, capacity: Capacity, units: Units) -> usize {
        let scale = if self.is_guarded { f64::from(units) } else { 1.0 };
        let first = |watch: &Watch<'_>, ends: Range<usize>| {
            let rested = self.landed.map_or(0, |landed| landed.saturating_add(watch.cooldown));
            let start = ends.start.max(rested.saturating_sub(self.lag));
            watch.first_firing(start..ends.end, self, scale).unwrap_or(ends.end)
        };
        let Range { start, mut end } = ends;
        for watch in self.outs.iter().chain(&self.ins) {
            end = watch.first_lack(start..end).unwrap_or(end);
        }
        if units < capacity.maximum {
            end = self.outs.iter().fold(end, |end, watch| first(watch, start..end));
        }
        if units == capacity.minimum || self.ins.is_empty() {
            return end;
        }
        // All of these must fire at once.
        let mut at = start.max(self.held_until.saturating_sub(self.lag));
        loop {
            let next = self.ins.iter().fold(at, |at, watch| first(watch, at..end));
            if next == at {
                return at;
            }
            at = next;
        }
    }
}

impl<'a> Watch<'a> {
    fn new(Rule { trigger, action }: &Rule, recorded: &'a Recorded) -> Self {
        let sign = match trigger.operator {
            Operator::GreaterThan | Operator::GreaterThanOrEqual => Some(1.0),
            Operator::LessThan | Operator::LessThanOrEqual => Some(-1.0),
            Operator::Equals | Operator::NotEquals => None,
        };
        let needs = sign.and_then(|sign| match (trigger.aggregation, sign > 0.0) {
            (Aggregation::Average, _) => Some(Needs::Mean),
            (Aggregation::Maximum, true) | (Aggregation::Minimum, false) => Some(Needs::Any),
            (Aggregation::Maximum, false) | (Aggregation::Minimum, true) => Some(Needs::All),
            _ => None,
        });
        let is_plain = trigger.metric.is_cpu()
            && trigger.statistic == Statistic::Average
            && trigger.grain == SignedDuration::from_mins(1)
            && !trigger.divide_per_instance;
        let source = match sign.zip(needs).filter(|_| is_plain) {
            Some((sign, needs)) => {
                let minutes = super::minutes(trigger.window);
                Source::Cpu(Window { minutes, threshold: trigger.threshold, sign, needs })
            }
            None => recorded.firings(trigger).map_or(Source::Opaque, Source::Recorded),
        };
        Self { cooldown: whole_minutes(action.cooldown), source }
    }

    /// Where the rule may first have no data, which raises the size to the default. Simulated
    /// metrics have none only in gaps, but one that is divided by the units may be recorded too.
    fn first_lack(&self, mut ends: Range<usize>) -> Option<usize> {
        match self.source {
            Source::Cpu(_) => None,
            Source::Recorded(firings) => ends.find(|&end| firings[end].is_none()),
            Source::Opaque => ends.next(),
        }
    }

    fn first_firing(
        &self,
        mut ends: Range<usize>,
        lookout: &Lookout<'_>,
        scale: f64,
    ) -> Option<usize> {
        match &self.source {
            // An overloaded sample may be restated as more than it is kept as here.
            Source::Cpu(it) if it.sign > 0.0 && lookout.after_strain + it.minutes > ends.start => {
                ends.next()
            }
            Source::Cpu(window) => window.first_firing(ends, &lookout.sums, scale),
            Source::Recorded(firings) => ends.find(|&end| firings[end] != Some(false)),
            Source::Opaque => ends.next(),
        }
    }
}

impl Window {
    fn first_firing(&self, mut ends: Range<usize>, sums: &[f64], scale: f64) -> Option<usize> {
        let Self { minutes, sign, .. } = *self;
        let passes = |start: usize, minutes: usize| {
            let threshold = self.threshold * scale * minutes as f64;
            sign * (sums[start + minutes] - sums[start] - threshold) > -DOUBT
        };
        match self.needs {
            _ if ends.is_empty() => None,
            Needs::Mean => ends.find(|&end| passes(end - minutes, minutes)),
            Needs::Any => {
                let passing = (ends.start - minutes..ends.end - 1).find(|&it| passes(it, 1))?;
                Some(ends.start.max(passing + 1))
            }
            Needs::All => {
                // No window that holds a sample which fails need be looked at.
                let mut end = ends.start;
                while let Some(failing) = (end - minutes..end).rfind(|&it| !passes(it, 1)) {
                    end = Some(failing + 1 + minutes).filter(|&end| end < ends.end)?;
                }
                Some(end)
            }
        }
    }
}

/// A duration in minutes, rounded up.
fn whole_minutes(duration: SignedDuration) -> usize {
    usize::try_from(duration.as_secs()).unwrap_or(0).div_ceil(60)
}
