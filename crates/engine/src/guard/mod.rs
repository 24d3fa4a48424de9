//! The guards, which keep `rules` and `predictive` at least as safe as Azure's own autoscale.
//!
//! They do not trust the setting to name the right metrics, nor the forecast to be right. `overload`
//! reads one load, `lessons` remembers what loads have shown, and this module acts on both. Times
//! are in beats: minutes, or grains where those are shorter.

mod lessons;
mod overload;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::lessons::Lessons;
use self::overload::{Judge, WORKING_MEMORY_FITS};
pub use self::overload::{Overload, Strain};
use crate::decision::Wish;
use crate::load::Signals;
use crate::{
    Capacity, Direction, Ladder, Limit, Load, Options, Policy, Profile, Reason, State, Units,
};

/// An overload is over after so many beats without, so that one that comes and goes is told once.
const CALM: usize = 10;

/// What people should be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Notice {
    /// The namespace is overloaded, and nothing will give it more units.
    CannotGrow,
    /// That overload is over.
    Recovered,
    /// Throttling went on as before on more units, so it is put down to a quota.
    Quota {
        /// The size that was tried.
        tried: Units,
        /// Until when such throttling moves nothing.
        until: Timestamp,
    },
}

/// The present, as the signals show it.
struct Recent<'a> {
    signals: &'a Signals<'a>,
    now: Timestamp,
    units: Units,
    /// The two newest loads, newest first.
    newest: [Option<Load>; 2],
}

impl Recent<'_> {
    fn after(&self, beats: usize) -> Timestamp {
        self.now.checked_add(self.signals.beats(beats)).unwrap_or(Timestamp::MAX)
    }

    /// The two newest loads, if both were measured on the units now in force.
    fn on_present_size(&self) -> Option<[Load; 2]> {
        let loads = [self.newest[0]?, self.newest[1]?];
        loads.iter().all(|load| load.units == self.units).then_some(loads)
    }

    /// Whether a load is overload on the units now in force. One that was measured on fewer says so
    /// only if its throttled requests prove it, or an overload would be acted on twice.
    fn is_overload(&self, load: &Load, judge: Judge) -> bool {
        if load.units >= self.units {
            judge.strain(load).is_some()
        } else {
            judge.needed(load).is_some_and(|needed| needed > self.units.into())
        }
    }

    /// Whether both of the newest loads are overload now. One alone may be a blip.
    fn is_lasting(&self, judge: Judge) -> bool {
        self.newest.iter().all(|load| load.is_some_and(|load| self.is_overload(&load, judge)))
    }

    /// The overload that the newest load shows.
    fn overload(&self, judge: Judge) -> Option<Overload> {
        let newest = self.newest[0].filter(|load| self.is_overload(load, judge))?;
        let strain = judge.strain(&newest)?;
        let beats =
            self.signals.loads(Lessons::HOUR).take_while(|it| judge.strain(it).is_some()).count();
        let needs = self.newest.iter().flatten().filter_map(|load| judge.needed(load));
        let rounded = |value: f64| (value * 100.0).round() / 100.0;
        Some(Overload {
            strain,
            lasted: self.signals.beats(beats),
            lasted_longer: self.signals.loads(Lessons::HOUR).nth(beats).is_none(),
            cpu: newest.cpu.map(rounded),
            memory: newest.memory.map(rounded),
            throttled: newest.throttled_share().map(rounded),
            needed: judge.needed(&newest).map(|it| rounded(needs.fold(it, f64::max))),
        })
    }
}

/// The guards of one decision.
pub(crate) struct Guards<'a> {
    recent: Recent<'a>,
    state: &'a State,
    /// Whether they may change the size. Under `azure` they only tell of overload.
    act: bool,
    is_predictive: bool,
    notice: Option<Notice>,
    pub(crate) lessons: Lessons,
    pub(crate) overload: Option<Overload>,
}

impl<'a> Guards<'a> {
    pub(crate) fn new(
        signals: &'a Signals<'a>,
        state: &'a State,
        options: &Options,
        now: Timestamp,
    ) -> Self {
        let mut loads = signals.loads(if state.ladder == Ladder::Any { 0 } else { Lessons::FRESH });
        let recent =
            Recent { signals, now, units: state.units, newest: [loads.next(), loads.next()] };
        let (act, mut lessons) = (options.is_guarded(state.ladder), state.lessons);
        let notice = if act { lessons.learn(&recent) } else { None };
        let overload = recent.overload(lessons.judge());
        let is_predictive = options.policy == Policy::Predictive;
        Self { recent, state, act, is_predictive, notice, lessons, overload }
    }

    /// The overload that units may cure.
    fn curable(&self) -> Option<Overload> {
        self.overload.filter(|overload| overload.strain != Strain::Quota)
    }

    /// Whether anything may add units. What a forecast may take away, an overload must get back.
    pub(crate) fn may_climb(&self, profile: &Profile) -> bool {
        profile.scales_out() || self.is_predictive
    }

    /// What to do instead of what the rules and the forecast wish, if that is not safe.
    pub(crate) fn overrule(&self, wish: Wish, profile: &Profile, capacity: Capacity) -> Wish {
        let units = self.state.units;
        if !self.act {
            return wish;
        }
        let Some(overload) = self.curable() else { return self.step_back(wish, profile, capacity) };
        let climbs = self.may_climb(profile) && self.recent.is_lasting(self.lessons.judge());
        let least = if climbs { self.size_for(overload).min(capacity.maximum) } else { units };
        let says_enough = match wish.reason {
            Reason::AtMaximum { .. } | Reason::MetricsMissing { .. } => wish.units >= least,
            _ => wish.units > units && wish.units >= least,
        };
        if says_enough { wish } else { Wish::new(least, Reason::Overloaded) }
    }

    /// The size that ends an overload.
    fn size_for(&self, overload: Overload) -> Units {
        let State { units, ladder, .. } = *self.state;
        let next = ladder.above(units);
        match (overload.strain, overload.needed) {
            (Strain::Unexplained, _) => next,
            (_, Some(needed)) => ladder.cover(needed * 100.0 / Load::SATURATED).max(next),
            (_, None) => ladder.above(next),
        }
    }

    /// Takes back a step that did not lessen the throttling, unless a scale-out rule fires or a
    /// metric is missing.
    fn step_back(&self, wish: Wish, profile: &Profile, capacity: Capacity) -> Wish {
        let back_to = self.lessons.quota.and_then(|quota| quota.back_to);
        let must_hold = match wish.reason {
            Reason::MetricsMissing { .. } | Reason::AtMaximum { .. } => true,
            Reason::CoolingDown { rule, .. } => {
                profile.rules[rule].action.direction == Direction::Increase
            }
            _ => false,
        };
        match back_to.map(|size| size.max(capacity.minimum)) {
            Some(size) if size < wish.units && wish.units <= self.state.units && !must_hold => {
                Wish::new(size, Reason::StepDidNotHelp)
            }
            _ => wish,
        }
    }

    /// Why the namespace may not be scaled in to `wanted`, if it may not.
    pub(crate) fn forbids(&self, wanted: Units, reason: Reason) -> Option<Limit> {
        if !self.act {
            return None;
        }
        // A forecast has weighed the last hour, and knows when a busy day ends.
        let Recent { signals, now, newest, .. } = self.recent;
        let beats = if reason == Reason::Forecast { 0 } else { Lessons::HOUR };
        // Counted in whole beats, so that the second at which the loop looks makes no difference.
        let beat_began = now.as_second() - now.as_second().rem_euclid(signals.beats(1).as_secs());
        let hour_ago = beat_began - signals.beats(Lessons::HOUR).as_secs();
        let last_hour = signals.loads(beats).take_while(|load| load.second >= hour_ago);
        let judge = self.lessons.judge();
        let heavy =
            newest.into_iter().flatten().chain(last_hour).find(|it| judge.overloads(it, wanted));
        match heavy.and_then(|load| Timestamp::from_second(load.second).ok()) {
            Some(seen) => Some(Limit::RecentLoad { wanted, seen }),
            None => self.lacks_memory(wanted),
        }
    }

    fn lacks_memory(&self, wanted: Units) -> Option<Limit> {
        // The newest reading alone can mislead: a system that is short of memory pages a process
        // out for a while, and it then looks smaller than it is.
        let loads = self.recent.signals.loads(Lessons::HOUR);
        let working = loads.filter_map(|it| Some(it.working_memory? * f64::from(it.units)));
        if let Some(peak) = working.reduce(f64::max) {
            let projected = peak / f64::from(wanted);
            let limit = Limit::WorkingMemory { wanted, projected };
            return (projected > WORKING_MEMORY_FITS).then_some(limit);
        }
        let used = self.recent.newest.iter().flatten().find_map(|load| load.memory);
        if let Some(used) = used.filter(|&used| used >= Load::MEMORY_TOO_FULL) {
            return Some(Limit::FullMemory { wanted, used });
        }
        let ran_out = self.lessons.memory_ran_out.filter(|it| wanted <= it.units)?;
        Some(Limit::MemoryRanOut { wanted, on: ran_out.units })
    }

    /// What people should be told, and the lessons if they have changed.
    pub(crate) fn conclude(mut self, may_grow: bool) -> (Option<Notice>, Option<Box<Lessons>>) {
        if self.notice.is_none() {
            self.notice = self.stuck_or_recovered(may_grow);
        }
        match self.notice {
            Some(Notice::CannotGrow) => self.lessons.is_stuck = true,
            Some(Notice::Recovered) => self.lessons.is_stuck = false,
            Some(Notice::Quota { .. }) | None => {}
        }
        (self.notice, (self.lessons != self.state.lessons).then(|| Box::new(self.lessons)))
    }

    fn stuck_or_recovered(&self, may_grow: bool) -> Option<Notice> {
        let judge = self.lessons.judge();
        if self.lessons.is_stuck {
            let calm = self
                .recent
                .signals
                .loads(Lessons::HOUR)
                .take_while(|it| judge.strain(it).is_none());
            return (calm.take(CALM).count() == CALM).then_some(Notice::Recovered);
        }
        let is_stuck = !may_grow && self.curable().is_some() && self.recent.is_lasting(judge);
        is_stuck.then_some(Notice::CannotGrow)
    }
}
