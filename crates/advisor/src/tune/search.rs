//! Coordinate descent over a [`Space`], with each candidate replayed.

use std::collections::BTreeMap;

use autobus_engine::{Policy, Setting};
use rayon::prelude::*;

use super::parts::{Hour, PARTS};
use super::space::{Candidate, Space};
use super::timetable::{Timetable, Week};
use crate::History;
use crate::backtest::{Figures, Replay, figures};

/// What a resize counts as, in unit-hours, so that of two equal settings the calmer wins.
const RESIZE_PRICE: f64 = 0.02;
/// The share that each stretch of a new schedule must save. It is one more way to fit by chance.
const STRETCH_MARGIN: f64 = 0.04;
/// A high minimum often just wins on the load that was seen, and is paid for in full when the load
/// falls. So each candidate is also replayed on this share of the demand, which counts half as much.
const QUIETER_DEMAND: f64 = 0.75;
const QUIETER_WEIGHT: f64 = 0.5;
/// How many times a descent goes through the moves. A round that changes nothing replays nothing.
const ROUNDS: usize = 3;

/// What a descent minimises.
struct Goal {
    /// The price of an overloaded minute.
    price: f64,
    /// The part of the history that does not count.
    unseen: Option<usize>,
    /// The timetables that suit the other parts at that price.
    proposals: Vec<Timetable>,
}

impl Goal {
    fn cost(&self, tallies: &[Tally; PARTS]) -> f64 {
        let seen = (0..PARTS).filter(|&part| Some(part) != self.unseen).map(|part| tallies[part]);
        seen.map(|it| it.bill + self.price * it.overload as f64 + RESIZE_PRICE * it.resizes as f64)
            .sum()
    }
}

/// What a candidate came to in some hours.
#[derive(Clone, Copy, Default)]
struct Tally {
    bill: f64,
    overload: usize,
    resizes: usize,
}

/// What a candidate came to in each part of the history.
struct Trial {
    recorded: [Tally; PARTS],
    quieter: [Tally; PARTS],
}

/// Tries candidates, and remembers what each came to in each part of the history, so that the
/// searches that leave out different parts share their replays.
pub(super) struct Search<'a> {
    space: &'a Space,
    replay: Replay<'a>,
    /// A replay of the [`quieter`] history.
    quieter: Replay<'a>,
    policy: Policy,
    hours: Vec<Hour>,
    tried: BTreeMap<Candidate, Trial>,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        space: &'a Space,
        replay: Replay<'a>,
        quieter: Replay<'a>,
        policy: Policy,
        hours: Vec<Hour>,
    ) -> Self {
        Self { space, replay, quieter, policy, hours, tried: BTreeMap::new() }
    }

    /// What tuning comes to on time that it has not seen: each part of the history is run by the
    /// setting that was fitted to the others. `progress` is told what share is done.
    pub(super) fn validate(&mut self, progress: impl Fn(f64)) -> Figures {
        let runs: [_; PARTS] = std::array::from_fn(|part| {
            let setting =
                self.fit(Some(part), |done| progress((part as f64 + done) / PARTS as f64));
            self.replay.run(&setting, self.policy, drop)
        });
        let mut stitched = Vec::new();
        for hour in &self.hours {
            stitched.extend_from_slice(&runs[hour.part][stitched.len()..hour.minutes.end]);
        }
        self.replay.score(&stitched)
    }

    /// The best setting for all but the `unseen` part. Each style of rules gets a descent of its
    /// own, because the best often lies in another valley than the best start.
    pub(super) fn fit(&mut self, unseen: Option<usize>, progress: impl Fn(f64)) -> Setting {
        let goal = self.goal(self.replay.conditions.overload_price, unseen);
        let seeds = self.space.seeds();
        let descents = seeds.iter().enumerate().map(|(index, seed)| {
            let found = self.descend(seed.clone(), &goal);
            progress((index + 1) as f64 / seeds.len() as f64);
            found
        });
        let found: Vec<_> = descents.collect();
        let best = self.best(&found, &goal);
        self.space.setting(&best)
    }

    /// Searches briefly at other prices too, and returns the figures of the candidates that no
    /// other beats on both bill and overload, cheapest first.
    pub(super) fn frontier(mut self) -> Vec<Figures> {
        let known = |search: &Self| search.tried.keys().cloned().collect::<Vec<_>>();
        for factor in [0.1, 0.3, 4.0] {
            let goal = self.goal(factor * self.replay.conditions.overload_price, None);
            let start = self.best(&known(&self), &goal);
            self.descend(start, &goal);
        }
        let tallies = |it: &Candidate| self.tried[it].recorded.into_iter();
        let bill = |it: &Candidate| tallies(it).map(|it| it.bill).sum::<f64>();
        let overload = |it: &Candidate| tallies(it).map(|it| it.overload).sum::<usize>();
        let mut best = known(&self);
        best.sort_by(|a, b| bill(a).total_cmp(&bill(b)).then(overload(a).cmp(&overload(b))));
        best.dedup_by(|dearer, kept| overload(dearer) >= overload(kept));
        let run = |it| self.replay.run(&self.space.setting(it), self.policy, drop);
        best.par_iter().map(|candidate| self.replay.score(&run(candidate))).collect()
    }

    fn goal(&self, price: f64, unseen: Option<usize>) -> Goal {
        let seen = self.hours.iter().filter(|hour| Some(hour.part) != unseen);
        let week = Week::new(self.replay.history, seen, self.space.minimums(0), price);
        Goal { price, unseen, proposals: week.proposals() }
    }

    /// Makes one move at a time while that helps.
    fn descend(&mut self, mut best: Candidate, goal: &Goal) -> Candidate {
        for change in self.space.moves().repeat(ROUNDS) {
            let mut candidates = self.space.neighbours(&best, change, &goal.proposals);
            candidates.insert(0, best);
            best = self.best(&candidates, goal);
        }
        best
    }

    /// The best of `candidates`, which are replayed side by side. The earliest wins a tie.
    fn best(&mut self, candidates: &[Candidate], goal: &Goal) -> Candidate {
        let new: Vec<_> = candidates.iter().filter(|it| !self.tried.contains_key(it)).collect();
        let results: Vec<_> = new.par_iter().map(|&it| (it.clone(), self.trial(it))).collect();
        self.tried.extend(results);

        let cost = |candidate: &Candidate| {
            let Trial { recorded, quieter } = &self.tried[candidate];
            (goal.cost(recorded) + QUIETER_WEIGHT * goal.cost(quieter))
                * (1.0 + STRETCH_MARGIN * candidate.stretches() as f64)
        };
        let cheaper = |best, next| if cost(next) < cost(best) { next } else { best };
        candidates.iter().fold(&candidates[0], cheaper).clone()
    }

    fn trial(&self, candidate: &Candidate) -> Trial {
        let setting = self.space.setting(candidate);
        let tallies = |replay: &Replay<'_>| {
            let units = replay.run(&setting, self.policy, drop);
            let mut tallies = [Tally::default(); PARTS];
            for Hour { minutes, part, .. } in &self.hours {
                let hour = figures(replay.history, replay.conditions, &units, minutes.clone());
                tallies[*part].bill += hour.billed_unit_hours;
                tallies[*part].overload += hour.overload_minutes;
                tallies[*part].resizes += hour.scale_actions;
            }
            tallies
        };
        Trial { recorded: tallies(&self.replay), quieter: tallies(&self.quieter) }
    }
}

/// The history as it would be if the load fell.
pub(super) fn quieter(history: &History) -> History {
    let mut quieter = history.clone();
    quieter.demand.iter_mut().flatten().for_each(|demand| *demand *= QUIETER_DEMAND);
    quieter
}
