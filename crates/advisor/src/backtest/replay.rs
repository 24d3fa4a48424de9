//! The simulation: minute by minute, a change lands, the engine decides, the demand is served.

use std::convert::Infallible;

use autobus_engine::{
    DemandHistory, Lessons, Options, Period, Policy, Setting, State, Units, decide_under,
};
use jiff::SignedDuration;

use super::hours::ClockHour;
use super::lookout::Lookout;
use super::namespace::Namespace;
use super::recorded::Recorded;
use super::visible::Visible;
use super::workload::Workload;
use super::{Change, Conditions, Error, Model, minutes};
use crate::History;

/// The most minutes that are served before the lookout has said that nothing happens in them.
const LONGEST_STRIDE: usize = 96;

/// A history made ready to be replayed any number of times.
#[derive(Clone, Debug)]
pub(crate) struct Replay<'a> {
    pub(crate) history: &'a History,
    pub(crate) conditions: Conditions,
    pub(crate) workload: Workload,
    pub(crate) hours: Vec<ClockHour>,
    recorded: Recorded,
    /// Whether every minute is put to the engine and scored, even where nothing can happen.
    pub(super) is_thorough: bool,
}

impl<'a> Replay<'a> {
    /// Checks that `history` holds what `setting` needs. Any setting that reads no other metrics
    /// can then be run.
    pub(crate) fn new(
        setting: &Setting,
        history: &'a History,
        conditions: &Conditions,
    ) -> Result<Self, Error> {
        let Conditions { lag, delay, warmup, start_units, ladder, model, .. } = *conditions;
        for (name, duration) in [("lag", lag), ("delay", delay), ("warm-up", warmup)] {
            if duration.is_negative() || duration.as_nanos() % 60_000_000_000 != 0 {
                return Err(Error::NotWholeMinutes(name));
            }
        }
        if !(0.0 <= model.idle_cpu
            && model.idle_cpu < model.throttle_at
            && model.throttle_at <= 100.0)
        {
            return Err(Error::Model);
        }
        if let Some(units) = start_units.filter(|&units| !ladder.allows(units) || units.0 == 0) {
            return Err(Error::NotASize(units));
        }
        let workload = Workload::new(setting, history, conditions);
        if workload.scored() == 0 {
            let history = history.end().duration_since(history.time(workload.first));
            return Err(Error::NothingToScore { history, warmup });
        }
        let shortest = setting.rules().map(|rule| rule.trigger.window).min();
        if let Some(window) = shortest.filter(|&window| window < SignedDuration::from_mins(1)) {
            return Err(Error::WindowTooShort(window));
        }
        let recorded = Recorded::new(setting, history, &workload)?;
        let (conditions, hours) = (conditions.clone(), ClockHour::all(&workload, history.start));
        Ok(Self { history, conditions, workload, hours, recorded, is_thorough: false })
    }

    /// The same history in another model.
    pub(crate) fn in_model(&self, model: Model) -> Self {
        Self { conditions: Conditions { model, ..self.conditions.clone() }, ..self.clone() }
    }

    /// The same history, with the engine asked in every minute.
    pub(super) fn thorough(&self) -> Self {
        Self { is_thorough: true, ..self.clone() }
    }

    /// The same history with its load multiplied.
    pub(crate) fn scaled(&self, factor: f64) -> Self {
        self.clone().reworked(|workload| workload.scale(factor))
    }

    /// The same history with another load.
    pub(super) fn reworked(mut self, change: impl FnOnce(&mut Workload)) -> Self {
        change(&mut self.workload);
        Self { hours: ClockHour::all(&self.workload, self.history.start), ..self }
    }

    /// When each profile of a setting runs in the minutes that are replayed.
    pub(crate) fn periods(&self, setting: &Setting) -> Vec<Period> {
        setting.periods(self.history.time(self.workload.first), self.history.end())
    }

    /// The units in force in each minute under a policy.
    pub(crate) fn run(
        &self,
        setting: &Setting,
        policy: Policy,
        on_change: impl FnMut(Change),
    ) -> Vec<Units> {
        self.run_in(&self.periods(setting), setting, policy, on_change)
    }

    /// [`Self::run`], for a caller that has the [`Self::periods`] already.
    pub(crate) fn run_in(
        &self,
        periods: &[Period],
        setting: &Setting,
        policy: Policy,
        on_change: impl FnMut(Change),
    ) -> Vec<Units> {
        let as_modelled = |_: &mut Namespace<'_>| Ok::<_, Infallible>(());
        let Ok(units) = self.run_with(periods, setting, policy, on_change, as_modelled);
        units
    }

    /// [`Self::run_in`], where `after_minute` may put right what the model has just served. Only a
    /// [thorough](Self::thorough) replay calls it for every minute.
    pub(super) fn run_with<E>(
        &self,
        periods: &[Period],
        setting: &Setting,
        policy: Policy,
        mut on_change: impl FnMut(Change),
        mut after_minute: impl FnMut(&mut Namespace<'_>) -> Result<(), E>,
    ) -> Result<Vec<Units>, E> {
        let mut run = Run::new(self, setting, policy);
        run.namespace.serve_until(self.workload.first, run.state.units);
        for &Period { end, profile, .. } in periods {
            run.lookout.enter(profile.map(|index| &setting.profiles[index]), &run.state);
            let end = self.minute_of(end.as_second() + 59).min(self.history.minutes());
            while let Some(minute) = run.coast(end) {
                run.land(minute, &mut on_change);
                if run.pending.is_none() {
                    run.decide(minute, profile);
                    run.land(minute, &mut on_change);
                }
                run.namespace.serve_until(minute + 1, run.state.units);
                after_minute(&mut run.namespace)?;
            }
        }
        Ok(run.namespace.units)
    }

    /// The minute of the history that holds a second.
    fn minute_of(&self, second: i64) -> usize {
        usize::try_from((second - self.history.start.as_second()) / 60).unwrap_or(0)
    }

    fn start_units(&self, setting: &Setting) -> Units {
        let Conditions { start_units, ladder, .. } = self.conditions;
        let default = || {
            let index = setting.profile_at(self.history.start).unwrap_or(0);
            setting.profiles.get(index).map(|profile| profile.capacity.on(ladder).default)
        };
        let least = self.conditions.least();
        start_units.or_else(|| self.history.first_units()).unwrap_or_else(|| match default() {
            Some(default) if self.conditions.floor.is_none() => default,
            default => default.unwrap_or(least).max(least),
        })
    }
}

/// One policy on its way through a replay.
struct Run<'a> {
    replay: &'a Replay<'a>,
    setting: &'a Setting,
    options: Options,
    state: State,
    namespace: Namespace<'a>,
    visible: Visible<'a>,
    lookout: Lookout<'a>,
    /// Whether the engine is asked in every minute. A forecast may act at any time.
    always_asks: bool,
    lag: usize,
    /// The first minute in which the shortest window is full.
    rules_start: usize,
    pending: Option<Box<Change>>,
}

impl<'a> Run<'a> {
    fn new(replay: &'a Replay<'a>, setting: &'a Setting, policy: Policy) -> Self {
        let Replay { history, conditions, workload, recorded, is_thorough, .. } = replay;
        let options = conditions.options(policy);
        let is_guarded = options.is_guarded(conditions.ladder);
        let windows = || setting.rules().map(|rule| minutes(rule.trigger.window));
        let reach = windows().fold(if is_guarded { Lessons::HOUR } else { 1 }, usize::max);
        let forecasts = policy == Policy::Predictive;
        let reads_signals = is_guarded || forecasts || recorded.simulates_throttling;
        let (start, demand) = (history.start.as_second(), forecasts.then(DemandHistory::default));
        let state = State::new(replay.start_units(setting), conditions.ladder);
        let lag = minutes(conditions.lag);
        Self {
            replay,
            setting,
            options,
            state: State { floor: conditions.floor, ..state },
            namespace: Namespace::new(workload, conditions.model, &history.units),
            visible: Visible::new(recorded, setting, start, reach, reads_signals, demand),
            lookout: Lookout::new(recorded, lag, is_guarded, history.minutes()),
            always_asks: forecasts || *is_thorough,
            lag,
            rules_start: (workload.first + windows().min().unwrap_or(0)).saturating_add(lag),
            pending: None,
        }
    }

    /// Serves the minutes before `end` in which nothing can happen, and gives the first in which
    /// something may. It serves ahead in growing strides, and takes back what was too much.
    fn coast(&mut self, end: usize) -> Option<usize> {
        let mut stride = 1;
        while self.namespace.minutes() < end {
            let start = self.namespace.minutes();
            if self.always_asks || self.pending.is_some() {
                return Some(start);
            }
            let ahead = start..end.min(start + stride);
            self.namespace.serve_until(ahead.end, self.state.units);
            let chance = self.lookout.first_chance(ahead.clone(), &self.namespace, &self.state);
            if ahead.contains(&chance) {
                self.namespace.rewind(chance);
                return Some(chance);
            }
            stride = LONGEST_STRIDE.min(4 * stride);
        }
        None
    }

    fn land(&mut self, minute: usize, on_change: &mut impl FnMut(Change)) {
        let Some(change) = self.pending.take_if(|change| change.minute == minute) else { return };
        self.state.units = change.decision.to;
        if change.decision.starts_cooldown() {
            self.state.last_change = Some(self.replay.history.time(minute));
        }
        self.state.lessons.record_resize(self.replay.conditions.resize_time());
        self.lookout.resized(minute);
        on_change(*change);
    }

    fn decide(&mut self, minute: usize, profile: Option<usize>) {
        let Self { replay, setting, options, state, visible, .. } = self;
        visible.advance(minute.saturating_sub(self.lag), &self.namespace);
        let now = replay.history.time(minute);
        let decision = decide_under(profile, setting, state, visible, now, options);
        state.lessons.adopt(&decision);
        self.lookout.hear(&decision, state, |second| replay.minute_of(second));
        // The namespace had a past before the history began. Until a window is full, its value
        // would be a guess, so only the bounds and the guards act.
        let is_premature = minute < self.rules_start && decision.reason.rule().is_some();
        if decision.is_change() && !is_premature {
            let minute = minute.saturating_add(minutes(replay.conditions.resize_time()));
            self.pending = Some(Box::new(Change { minute, decision }));
        }
    }
}

#[cfg(test)]
mod tests;
