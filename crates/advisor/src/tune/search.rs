//! Coordinate descent over a [`Space`], with each candidate replayed.

use std::array;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use autobus_engine::{Period, Policy, Setting};
use rayon::prelude::*;

use super::goal::{Goal, Parts, Scenario, sum};
use super::memo::Memo;
use super::parts::{Hour, PARTS};
use super::space::{Candidate, Space};
use super::timetable::{Timetable, Week};
use crate::backtest::{Figures, Replay};

/// How many times a descent goes through the moves. A round that changes nothing replays nothing.
const ROUNDS: usize = 3;

/// Tries candidates, and remembers what each came to in each part of the history, so that the
/// searches that leave out different parts share their replays.
pub(super) struct Search<'a> {
    space: &'a Space,
    /// One for each [`Scenario`].
    replays: [Replay<'a>; 3],
    policy: Policy,
    hours: Vec<Hour>,
    outcomes: Memo<(Candidate, Scenario), Parts>,
    /// When each profile runs, for each [`Candidate::schedule`]. Working that out in a time zone
    /// takes longer than a replay.
    periods: Memo<Timetable, Arc<[Period]>>,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        space: &'a Space,
        replay: &Replay<'a>,
        policy: Policy,
        hours: Vec<Hour>,
    ) -> Self {
        let replays = Scenario::ALL.map(|it| it.replay(replay));
        Self { space, replays, policy, hours, outcomes: Memo::new(), periods: Memo::new() }
    }

    /// The best setting, and what tuning comes to on time that it has not seen: each part of the
    /// history is run by the setting that was fitted to the others. `progress` is told what share is
    /// done.
    pub(super) fn fit(
        &self,
        overload_limit: Option<usize>,
        progress: impl Fn(f64) + Sync,
    ) -> (Setting, Figures) {
        let price = self.recorded().conditions.overload_price;
        let goals = array::from_fn(|part| {
            self.goal(price, (part < PARTS).then_some(part)).within(overload_limit)
        });
        let [without_part @ .., whole] = self.fit_each::<{ PARTS + 1 }>(&goals, progress);
        let runs = without_part.map(|setting| self.recorded().run(&setting, self.policy, drop));
        let mut stitched = Vec::new();
        for hour in &self.hours {
            stitched.extend_from_slice(&runs[hour.part][stitched.len()..hour.minutes.end]);
        }
        (whole, self.recorded().score(&stitched))
    }

    /// Searches briefly at other prices too, and returns the figures of the candidates that no
    /// other beats on both bill and overload, cheapest first.
    pub(super) fn frontier(&self) -> Vec<Figures> {
        for factor in [0.1, 0.3, 4.0] {
            let goal = self.goal(factor * self.recorded().conditions.overload_price, None);
            self.descend(self.best(&self.tried(), &goal), &goal);
        }
        let total = |it| (sum(&self.outcome(&it, Scenario::Recorded), None), it);
        let mut best: Vec<_> = self.tried().into_iter().map(total).collect();
        best.sort_by(|(a, _), (b, _)| {
            let by_bill = a.billed_unit_hours.total_cmp(&b.billed_unit_hours);
            by_bill.then(a.overload_minutes.cmp(&b.overload_minutes))
        });
        best.dedup_by(|(dearer, _), (kept, _)| dearer.overload_minutes >= kept.overload_minutes);
        let run = |it| self.recorded().run(&self.space.setting(it), self.policy, drop);
        best.par_iter().map(|(_, candidate)| self.recorded().score(&run(candidate))).collect()
    }

    fn goal(&self, price: f64, unseen: Option<usize>) -> Goal {
        let seen = self.hours.iter().filter(|hour| Some(hour.part) != unseen);
        let week = Week::new(self.recorded(), seen, self.space.minimums(0), price);
        Goal::new(&self.replays, &self.hours, price, unseen, week.proposals())
    }

    /// The best setting for each goal. Each style of rules gets a descent of its own, because the
    /// best often lies in another valley than the best start. The descents run side by side.
    fn fit_each<const N: usize>(
        &self,
        goals: &[Goal; N],
        progress: impl Fn(f64) + Sync,
    ) -> [Setting; N] {
        let (seeds, done) = (self.space.seeds(), AtomicUsize::new(0));
        let descend = |seed: &Candidate, goal| {
            let found = self.descend(seed.clone(), goal);
            progress((done.fetch_add(1, Ordering::Relaxed) + 1) as f64 / (seeds.len() * N) as f64);
            found
        };
        // Descents from one seed try much the same, so threads start on different seeds.
        let from = |seed| goals.par_iter().map(|goal| descend(seed, goal)).collect();
        let found: Vec<Vec<_>> = seeds.par_iter().map(from).collect();
        array::from_fn(|goal| {
            let found: Vec<_> = found.iter().map(|it| it[goal].clone()).collect();
            self.space.setting(&self.best(&found, &goals[goal]))
        })
    }

    /// Makes one move at a time while that helps.
    fn descend(&self, mut best: Candidate, goal: &Goal) -> Candidate {
        for change in self.space.moves().repeat(ROUNDS) {
            let mut candidates = self.space.neighbours(&best, change, &goal.proposals);
            candidates.insert(0, best);
            best = self.best(&candidates, goal);
        }
        best
    }

    /// The best of `candidates`. The earliest wins a tie.
    ///
    /// The one that may yet cost least is replayed in its next scenario, until it has been through
    /// all. Many fall behind for good after the first.
    fn best(&self, candidates: &[Candidate], goal: &Goal) -> Candidate {
        let start = |candidate| {
            let outcomes = vec![self.outcome(candidate, Scenario::Recorded)];
            (goal.cost(candidate, &outcomes), candidate, outcomes)
        };
        let mut race: Vec<_> = candidates.iter().map(start).collect();
        loop {
            let leader = race.iter_mut().min_by(|a, b| a.0.total_cmp(&b.0));
            let (cost, candidate, outcomes) = leader.expect("there is a candidate");
            let Some(&next) = Scenario::ALL.get(outcomes.len()) else { return candidate.clone() };
            outcomes.push(self.outcome(candidate, next));
            *cost = goal.cost(candidate, outcomes);
        }
    }

    fn outcome(&self, candidate: &Candidate, scenario: Scenario) -> Parts {
        self.outcomes.get((candidate.clone(), scenario), || {
            let (replay, setting) =
                (&self.replays[scenario as usize], self.space.setting(candidate));
            let periods =
                self.periods.get(candidate.schedule(), || replay.periods(&setting).into());
            let units = replay.run_in(&periods, &setting, self.policy, drop);
            let mut parts = Parts::default();
            for (tally, hour) in replay.tallies(&units).zip(&self.hours) {
                parts[hour.part].add(&tally);
            }
            parts
        })
    }

    /// Every candidate that has come up.
    fn tried(&self) -> Vec<Candidate> {
        let keys = self.outcomes.keys().into_iter();
        keys.filter(|&(_, scenario)| scenario == Scenario::Recorded).map(|(it, _)| it).collect()
    }

    fn recorded(&self) -> &Replay<'a> {
        &self.replays[Scenario::Recorded as usize]
    }
}
