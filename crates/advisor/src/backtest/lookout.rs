//! Tells the minutes in which the engine cannot change the size, so that a replay need not ask it.
//!
//! In nearly every minute no rule fires, and `tune` replays a history thousands of times. The
//! lookout decides nothing: in any doubt it has the engine asked, and a property test holds it to
//! the same timeline as asking every minute.

use autobus_engine::{
    Aggregation, Capacity, Decision, Direction, Lessons, Limit, Load, Operator, Profile, Rule,
    State, Statistic,
};
use jiff::SignedDuration;

use super::namespace::Namespace;
use super::recorded::Recorded;

/// Running sums lose a few digits, so a value this near its threshold is left to the engine.
const DOUBT: f64 = 1e-3;

/// The visible samples of CPU, kept so that any window can be judged in a step or two.
pub(super) struct Lookout<'a> {
    recorded: &'a Recorded,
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
    /// The running profile. With none, nothing ever changes.
    capacity: Option<Capacity>,
    outs: Vec<Watch<'a>>,
    ins: Vec<Watch<'a>>,
    /// The minutes that must have no gap.
    reach: usize,
    /// Whether a rule may have no data at times that only the engine knows.
    may_be_blind: bool,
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
    /// The minute up to which samples have been compared, and that after the newest one that
    /// decides: for `Any` one that passes, and for `All` one that does not.
    compared: usize,
    after_decisive: usize,
}

/// What has to pass the threshold.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Mean,
    Any,
    All,
}

impl<'a> Lookout<'a> {
    pub(super) fn new(recorded: &'a Recorded, is_guarded: bool, minutes: usize) -> Self {
        let mut sums = Vec::with_capacity(minutes + 1);
        sums.push(0.0);
        Self {
            recorded,
            is_guarded,
            sums,
            after_gap: 0,
            after_strain: 0,
            ceiling: Load::SATURATED,
            settled_until: usize::MAX,
            held_until: 0,
            capacity: None,
            outs: Vec::new(),
            ins: Vec::new(),
            reach: 0,
            may_be_blind: false,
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
        self.may_be_blind = self.outs.iter().chain(&self.ins).any(|it| match it.source {
            Source::Cpu(_) => false,
            Source::Recorded(_) | Source::Opaque => true,
        });
    }

    /// Takes in the next minute that comes of age.
    #[inline]
    pub(super) fn see(&mut self, namespace: &Namespace<'_>) {
        let minute = self.sums.len() - 1;
        let served = namespace.served[minute];
        if !namespace.workload.minutes[minute].is_measured {
            self.after_gap = minute + 1;
        }
        let mut sample = served.cpu;
        if self.is_guarded {
            let units = f64::from(namespace.units[minute]);
            let is_full = namespace.memory(minute).is_some_and(|it| it >= Load::MEMORY_EXHAUSTED);
            if served.cpu >= self.ceiling || served.work > units || is_full {
                self.after_strain = minute + 1;
            }
            sample *= units;
        }
        self.sums.push(self.sums[minute] + sample);
    }

    /// Notes that the units have changed.
    pub(super) fn resized(&mut self) {
        self.held_until = 0;
        if self.is_guarded {
            for watch in self.outs.iter_mut().chain(&mut self.ins) {
                if let Source::Cpu(window) = &mut watch.source {
                    (window.compared, window.after_decisive) = (0, 0);
                }
            }
        }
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

    /// Whether the engine may change the size in `minute`, `rested` minutes after the last change.
    #[inline]
    pub(super) fn may_act(&mut self, minute: usize, rested: usize, state: &State) -> bool {
        let Some(Capacity { minimum, maximum, .. }) = self.capacity else { return self.is_guarded };
        let (units, end) = (state.units, self.sums.len() - 1);
        let is_doubtful = end < self.after_gap + self.reach
            || minute >= self.settled_until
            || self.after_strain == end
            || !(minimum..=maximum).contains(&units)
            || (rested == usize::MAX && !state.ladder.allows(units))
            || (self.may_be_blind && self.outs.iter().chain(&self.ins).any(|it| it.may_lack(end)));
        if is_doubtful {
            return true;
        }
        let scale = if self.is_guarded { f64::from(units) } else { 1.0 };
        let (sums, after_strain) = (&self.sums[..], self.after_strain);
        let may_fire = |watch: &mut Watch<'_>| {
            rested >= watch.cooldown && watch.may_fire(sums, scale, after_strain)
        };
        let may_shrink = units > minimum && minute >= self.held_until && !self.ins.is_empty();
        (units < maximum && self.outs.iter_mut().any(may_fire))
            || (may_shrink && self.ins.iter_mut().all(may_fire))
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
            Some((sign, needs)) => Source::Cpu(Window {
                minutes: super::minutes(trigger.window),
                threshold: trigger.threshold,
                sign,
                needs,
                compared: 0,
                after_decisive: 0,
            }),
            None => recorded.firings(trigger).map_or(Source::Opaque, Source::Recorded),
        };
        Self { cooldown: whole_minutes(action.cooldown), source }
    }

    /// Whether the rule may have no data, which raises the size to the default. Simulated metrics
    /// have none only in gaps, but one that is divided by the units may be recorded too.
    fn may_lack(&self, end: usize) -> bool {
        match self.source {
            Source::Cpu(_) => false,
            Source::Recorded(firings) => firings[end].is_none(),
            Source::Opaque => true,
        }
    }

    #[inline]
    fn may_fire(&mut self, sums: &[f64], scale: f64, after_strain: usize) -> bool {
        let end = sums.len() - 1;
        match &mut self.source {
            // An overloaded sample may be restated as more than it is kept as here.
            Source::Cpu(window) if window.sign > 0.0 && after_strain + window.minutes > end => true,
            Source::Cpu(window) => window.may_fire(sums, scale),
            Source::Recorded(firings) => firings[end] != Some(false),
            Source::Opaque => true,
        }
    }
}

impl Window {
    #[inline]
    fn may_fire(&mut self, sums: &[f64], scale: f64) -> bool {
        let (end, threshold) = (sums.len() - 1, self.threshold * scale);
        let start = end - self.minutes;
        let passes = |value: f64, threshold: f64| self.sign * (value - threshold) > -DOUBT;
        if self.needs == Needs::Mean {
            return passes(sums[end] - sums[start], threshold * self.minutes as f64);
        }
        let wanted = self.needs == Needs::Any;
        let mut fresh = self.compared.max(start)..end;
        if let Some(minute) =
            fresh.rfind(|&it| passes(sums[it + 1] - sums[it], threshold) == wanted)
        {
            self.after_decisive = minute + 1;
        }
        self.compared = end;
        (self.after_decisive > start) == wanted
    }
}

/// A duration in minutes, rounded up.
fn whole_minutes(duration: SignedDuration) -> usize {
    usize::try_from(duration.as_secs()).unwrap_or(0).div_ceil(60)
}
