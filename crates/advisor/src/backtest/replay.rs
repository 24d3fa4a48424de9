//! The simulation: minute by minute, a change lands, the engine decides, the demand is served.

use autobus_engine::{
    DemandHistory, Metric, Metrics, Point, Policy, Setting, State, Units, decide_under,
};
use jiff::SignedDuration;

use super::{Change, Conditions, Error, Figures, minutes, recorded, score};
use crate::History;

/// A history made ready to be replayed any number of times.
pub(crate) struct Replay<'a> {
    pub(crate) history: &'a History,
    pub(crate) conditions: &'a Conditions,
    recorded: Vec<(Metric, Vec<Point>)>,
    demand_ranges: Vec<Option<[f64; 2]>>,
}

/// What a policy can see. Samples are added as they come of age, so it holds nothing younger than
/// the lag, and CPU stops at 100%, so it holds nothing about demand above saturation.
struct Visible<'a> {
    cpu: Vec<Point>,
    demand: Option<DemandHistory>,
    recorded: Vec<(&'a Metric, &'a [Point], usize)>,
}

impl Metrics for Visible<'_> {
    fn points(&self, metric: &Metric) -> &[Point] {
        if metric.is_cpu() {
            return &self.cpu;
        }
        let found = self.recorded.iter().find(|(known, ..)| *known == metric);
        found.map_or(&[], |&(_, points, visible)| &points[..visible])
    }

    fn demand(&self) -> Option<&DemandHistory> {
        self.demand.as_ref()
    }
}

impl<'a> Replay<'a> {
    /// Checks that `history` holds what `setting` needs. Any setting that reads no other metrics
    /// can then be run.
    pub(crate) fn new(
        setting: &Setting,
        history: &'a History,
        conditions: &'a Conditions,
    ) -> Result<Self, Error> {
        let Conditions { lag, delay, warmup, start_units, ladder, .. } = *conditions;
        for (name, duration) in [("lag", lag), ("delay", delay), ("warm-up", warmup)] {
            if duration.is_negative() || duration.as_nanos() % 60_000_000_000 != 0 {
                return Err(Error::NotWholeMinutes(name));
            }
        }
        if conditions.first_scored() >= history.minutes() {
            let history = history.end().duration_since(history.start);
            return Err(Error::NothingToScore { history, warmup });
        }
        if let Some(units) = start_units.filter(|&units| !ladder.allows(units) || units.0 == 0) {
            return Err(Error::NotASize(units));
        }
        let shortest = setting.rules().map(|rule| rule.trigger.window).min();
        if let Some(window) = shortest.filter(|&window| window < SignedDuration::from_mins(1)) {
            return Err(Error::WindowTooShort(window));
        }
        Ok(Self {
            history,
            conditions,
            recorded: recorded::points(setting, history)?,
            demand_ranges: recorded::demand_ranges(setting, history),
        })
    }

    /// The figures for the units in force in each minute, with the warm-up left out.
    pub(crate) fn score(&self, units: &[Units]) -> Figures {
        let scored = self.conditions.first_scored()..units.len();
        score::figures(self.history, self.conditions, units, scored)
    }

    /// The units in force in each minute under a policy.
    pub(crate) fn run(
        &self,
        setting: &Setting,
        policy: Policy,
        mut on_change: impl FnMut(Change),
    ) -> Vec<Units> {
        let Self { history, conditions, .. } = *self;
        let options = conditions.options(policy);
        let (lag, delay) = (minutes(conditions.lag), minutes(conditions.delay));
        let windows = || setting.rules().map(|rule| minutes(rule.trigger.window));
        let (shortest, longest) = (windows().min().unwrap_or(0), windows().max().unwrap_or(0));

        let mut visible = Visible {
            cpu: Vec::new(),
            demand: (policy == Policy::Predictive).then(DemandHistory::default),
            recorded: self.recorded.iter().map(|(it, points)| (it, &points[..], 0)).collect(),
        };
        let mut state = State::new(self.start_units(setting), conditions.ladder);
        let mut served: Vec<Units> = Vec::with_capacity(history.minutes());
        let mut pending: Option<Change> = None;
        let (mut profile, mut switch) = (None, Some(history.start));

        for minute in 0..history.minutes() {
            let now = history.time(minute);
            if let Some(aged) = minute.checked_sub(lag + 1) {
                let time = history.time(aged);
                if let Some(demand) = history.demand[aged] {
                    let units = served[aged];
                    let cpu_of = |it: f64| (100.0 * it / f64::from(units.max(Units(1)))).min(100.0);
                    let cpu = cpu_of(demand);
                    let range = self.demand_ranges.get(aged).copied().flatten();
                    let [min, max] = range.map_or([cpu; 2], |range| range.map(cpu_of));
                    if visible.cpu.len() > longest + 1024 {
                        visible.cpu.drain(..1024);
                    }
                    visible.cpu.push(Point {
                        min,
                        max,
                        ..Point::single(time.as_second(), cpu, units)
                    });
                    if let Some(demand) = &mut visible.demand {
                        demand.record(time, cpu, units, &options.sampling);
                    }
                }
                for (_, points, count) in &mut visible.recorded {
                    let due = points.get(*count).is_some_and(|it| it.second <= time.as_second());
                    *count += usize::from(due);
                }
            }

            let mut land = |pending: &mut Option<Change>, state: &mut State| {
                if let Some(change) = pending.take_if(|change| change.minute == minute) {
                    (state.units, state.last_change) = (change.decision.to, Some(now));
                    on_change(change);
                }
            };
            land(&mut pending, &mut state);
            if pending.is_none() {
                if switch.is_some_and(|switch| now >= switch) {
                    (profile, switch) = (setting.profile_at(now), setting.next_switch(now));
                }
                let decision = decide_under(profile, setting, &state, &visible, now, &options);
                // The namespace had a past before the history began. Until a window is full, its
                // value would be a guess, so only the bounds act.
                let premature = minute < lag + shortest && decision.reason.rule().is_some();
                if decision.is_change() && !premature {
                    pending = Some(Change { minute: minute.saturating_add(delay), decision });
                    land(&mut pending, &mut state);
                }
            }
            served.push(state.units);
        }
        served
    }

    fn start_units(&self, setting: &Setting) -> Units {
        let Conditions { start_units, ladder, .. } = *self.conditions;
        let recorded = || self.history.units.iter().find_map(|&units| units);
        let default = || {
            let index = setting.profile_at(self.history.start).unwrap_or(0);
            setting.profiles.get(index).map(|profile| profile.capacity.on(ladder).default)
        };
        start_units.or_else(recorded).or_else(default).unwrap_or(ladder.round_up(Units(1)))
    }
}
