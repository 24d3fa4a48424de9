//! Coordinate descent over a [`Space`], with each candidate replayed.

use std::collections::BTreeMap;
use std::ops::Range;

use autobus_engine::{Policy, Setting, Units, Zone};
use rayon::prelude::*;

use super::space::{Candidate, Knob, Space};
use crate::backtest::{Figures, Replay, figures};

/// What a resize counts as, in unit-hours, so that of two equal settings the calmer wins.
const RESIZE_PRICE: f64 = 0.02;
/// The share by which a schedule must beat no schedule. It has more ways to fit by chance.
const SCHEDULE_MARGIN: f64 = 0.01;
/// How many times a descent goes through the knobs. A round that changes nothing replays nothing.
const ROUNDS: usize = 3;
/// The length of the busy part of a day that a search starts from.
const BUSY_HOURS: usize = 10;

/// How many parts a history is cut into, for each to be left out in turn.
pub(super) const PARTS: usize = 3;

/// What a descent minimises.
#[derive(Clone, Copy)]
struct Goal {
    /// The price of an overloaded minute.
    price: f64,
    /// The part of the history that does not count.
    unseen: Option<usize>,
}

/// Tries candidates, and remembers what each came to in each part of the history, so that the
/// searches that leave out different parts share their replays.
pub(super) struct Search<'a> {
    space: &'a Space,
    replay: Replay<'a>,
    policy: Policy,
    parts: [Range<usize>; PARTS],
    /// The demand of each part, summed by local hour of the day.
    hours: [[f64; 24]; PARTS],
    tried: BTreeMap<Candidate, [Figures; PARTS]>,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        space: &'a Space,
        replay: Replay<'a>,
        policy: Policy,
        parts: [Range<usize>; PARTS],
        zone: &Zone,
    ) -> Self {
        let history = replay.history;
        let hours = parts.clone().map(|part| {
            let mut totals = [0.0; 24];
            for minute in part {
                let hour = zone.local(history.time(minute)).hour();
                totals[hour as usize] += history.demand[minute].unwrap_or(0.0);
            }
            totals
        });
        Self { space, replay, policy, parts, hours, tried: BTreeMap::new() }
    }

    /// What tuning comes to on time that it has not seen: each part of the history is run by the
    /// setting that was fitted to the others. `progress` is told what share is done.
    pub(super) fn validate(&mut self, progress: impl Fn(f64)) -> Figures {
        let mut stitched = Vec::new();
        for part in 0..PARTS {
            let setting =
                self.fit(Some(part), |done| progress((part as f64 + done) / PARTS as f64));
            let units = self.replay.run(&setting, self.policy, drop);
            stitched.extend_from_slice(&units[stitched.len()..self.parts[part].end]);
        }
        self.replay.score(&stitched)
    }

    /// The best setting for all but the `unseen` part. Each style of rules gets a descent of its
    /// own, because the best often lies in another valley than the best start.
    pub(super) fn fit(&mut self, unseen: Option<usize>, progress: impl Fn(f64)) -> Setting {
        let goal = Goal { price: self.replay.conditions.overload_price, unseen };
        let styles = self.space.seeds(self.busy_hours(goal));
        let descents = styles.iter().enumerate().map(|(index, seeds)| {
            let start = self.best(seeds, goal);
            let found = self.descend(start, goal);
            progress((index + 1) as f64 / styles.len() as f64);
            found
        });
        let found: Vec<_> = descents.collect();
        let best = self.best(&found, goal);
        self.space.setting(&best)
    }

    /// Searches briefly at other prices too, and returns the figures of the candidates that no
    /// other beats on both bill and overload, cheapest first.
    pub(super) fn frontier(mut self) -> Vec<Figures> {
        let known = |search: &Self| search.tried.keys().copied().collect::<Vec<_>>();
        for factor in [0.1, 0.3, 4.0] {
            let goal = Goal { price: factor * self.replay.conditions.overload_price, unseen: None };
            let start = self.best(&known(&self), goal);
            self.descend(start, goal);
        }
        let bill =
            |it: &Candidate| self.tried[it].iter().map(|it| it.billed_unit_hours).sum::<f64>();
        let overload =
            |it: &Candidate| self.tried[it].iter().map(|it| it.overload_minutes).sum::<usize>();
        let mut best = known(&self);
        best.sort_by(|a, b| bill(a).total_cmp(&bill(b)).then(overload(a).cmp(&overload(b))));
        best.dedup_by(|dearer, kept| overload(dearer) >= overload(kept));
        best.par_iter().map(|candidate| self.replay.score(&self.run(candidate))).collect()
    }

    fn run(&self, candidate: &Candidate) -> Vec<Units> {
        self.replay.run(&self.space.setting(candidate), self.policy, drop)
    }

    /// The best of `candidates`, which are replayed side by side. The earliest wins a tie.
    fn best(&mut self, candidates: &[Candidate], goal: Goal) -> Candidate {
        let Replay { history, conditions, .. } = self.replay;
        let new = candidates.par_iter().filter(|it| !self.tried.contains_key(it));
        let results: Vec<_> = new
            .map(|candidate| {
                let units = self.run(candidate);
                (
                    *candidate,
                    self.parts.clone().map(|part| figures(history, conditions, &units, part)),
                )
            })
            .collect();
        self.tried.extend(results);

        let cost = |candidate: &Candidate| {
            let each =
                |it: &Figures| it.objective(goal.price) + RESIZE_PRICE * it.scale_actions as f64;
            let margin = if self.space.has_busy_hours(candidate) { SCHEDULE_MARGIN } else { 0.0 };
            goal.seen(&self.tried[candidate]).map(each).sum::<f64>() * (1.0 + margin)
        };
        let cheaper = |best, next: &Candidate| if cost(next) < cost(&best) { *next } else { best };
        candidates.iter().fold(candidates[0], cheaper)
    }

    /// Turns one knob at a time while that helps.
    fn descend(&mut self, mut best: Candidate, goal: Goal) -> Candidate {
        for (knob, positions) in self.space.knobs().repeat(ROUNDS) {
            if self.space.matters(knob, &best) {
                let near = neighbours(knob, best.at(knob), positions);
                let candidates: Vec<_> = near.map(|at| best.with(knob, at)).collect();
                best = self.best(&candidates, goal);
            }
        }
        best
    }

    /// The local hours at which the busiest part of the day starts and ends.
    fn busy_hours(&self, goal: Goal) -> (usize, usize) {
        let at = |hour: usize| goal.seen(&self.hours).map(|totals| totals[hour % 24]).sum::<f64>();
        let total = |from: usize| (from..from + BUSY_HOURS).map(at).sum::<f64>();
        let from = (0..24).max_by(|&a, &b| total(a).total_cmp(&total(b))).unwrap_or_default();
        (from, (from + BUSY_HOURS) % 24)
    }
}

impl Goal {
    /// Those of the parts' values that count.
    fn seen<T>(self, parts: &[T; PARTS]) -> impl Iterator<Item = &T> {
        (0..PARTS).filter(move |&part| Some(part) != self.unseen).map(|part| &parts[part])
    }
}

/// A position, then those near it. Hours wrap around midnight.
fn neighbours(knob: Knob, at: usize, positions: usize) -> impl Iterator<Item = usize> {
    let wraps = matches!(knob, Knob::BusyFrom | Knob::BusyUntil);
    [0, -1, 1, -2, 2].into_iter().filter_map(move |step| {
        if wraps {
            Some((at + positions).saturating_add_signed(step) % positions)
        } else {
            at.checked_add_signed(step).filter(|&at| at < positions)
        }
    })
}
