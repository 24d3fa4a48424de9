//! Coordinate descent over a [`Space`], with each candidate replayed.

use std::collections::{BTreeMap, BTreeSet};

use autobus_engine::{Period, Policy, Setting};
use jiff::SignedDuration;
use rayon::prelude::*;

use super::parts::{Hour, PARTS};
use super::space::{Candidate, Space};
use super::timetable::{Timetable, Week};
use crate::backtest::{Figures, Model, Replay, Tally};

/// What a resize counts as, in unit-hours, so that of two equal settings the calmer wins.
const RESIZE_PRICE: f64 = 0.02;
/// The share that each stretch of a new schedule must save. It is one more way to fit by chance.
const STRETCH_MARGIN: f64 = 0.04;
/// A high minimum often just wins on the load that was seen, and is paid for in full when the load
/// falls. So each candidate is also replayed on this share of the demand, which counts half as much.
const QUIETER_DEMAND: f64 = 0.75;
const QUIETER_WEIGHT: f64 = 0.5;
/// Rules that leave no margin win as long as CPU reads 100% before anything is throttled and a resize
/// is quick. So each candidate is also replayed on a namespace where neither holds, at a third level
/// of demand, so that no size fits all three by chance.
const HARSH_DEMAND: f64 = 0.85;
const HARSH_THROTTLE_AT: f64 = 85.0;
const HARSH_RESIZE: SignedDuration = SignedDuration::from_mins(12);
const HARSH_WEIGHT: f64 = 0.25;
/// What a minute past the limit on overload counts as, in unit-hours: more than any saving.
const PAST_LIMIT_PRICE: f64 = 1000.0;
/// How many times a descent goes through the moves. A round that changes nothing replays nothing.
const ROUNDS: usize = 3;

/// What a descent minimises.
struct Goal {
    /// The price of an overloaded minute.
    price: f64,
    /// The most overloaded minutes that the parts that count may have.
    limit: Option<f64>,
    /// The part of the history that does not count.
    unseen: Option<usize>,
    /// The timetables that suit the other parts at that price.
    proposals: Vec<Timetable>,
}

/// What a candidate came to in each part of the history: as recorded, quieter, and in the harsh
/// model.
type Trial = [[Tally; PARTS]; 3];

impl Goal {
    fn cost(&self, candidate: &Candidate, trial: &Trial) -> f64 {
        let [recorded, quieter, harsh] = trial.each_ref().map(|parts| sum(parts, self.unseen));
        let cost = |it: Tally| {
            it.billed_unit_hours
                + self.price * it.weighted_overload_minutes as f64
                + RESIZE_PRICE * it.scale_actions as f64
        };
        let excess = self.limit.map_or(0.0, |it| (recorded.overload_minutes as f64 - it).max(0.0));
        (cost(recorded) + QUIETER_WEIGHT * cost(quieter) + HARSH_WEIGHT * cost(harsh))
            * (1.0 + STRETCH_MARGIN * candidate.stretches() as f64)
            + PAST_LIMIT_PRICE * excess
    }
}

fn sum(parts: &[Tally; PARTS], without: Option<usize>) -> Tally {
    let mut total = Tally::default();
    (0..PARTS).filter(|&part| Some(part) != without).for_each(|part| total.add(&parts[part]));
    total
}

/// Tries candidates, and remembers what each came to in each part of the history, so that the
/// searches that leave out different parts share their replays.
pub(super) struct Search<'a> {
    space: &'a Space,
    /// In the order of a [`Trial`].
    replays: [Replay<'a>; 3],
    policy: Policy,
    overload_limit: Option<usize>,
    hours: Vec<Hour>,
    tried: BTreeMap<Candidate, Trial>,
    /// When each profile runs, for each [`Candidate::schedule`]. Working that out in a time zone
    /// takes longer than a replay.
    periods: BTreeMap<Timetable, Vec<Period>>,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        space: &'a Space,
        replay: &Replay<'a>,
        policy: Policy,
        overload_limit: Option<usize>,
        hours: Vec<Hour>,
    ) -> Self {
        let model = replay.conditions.model;
        let throttle_at = model.throttle_at.min(HARSH_THROTTLE_AT);
        let harsh = Model {
            throttle_at,
            idle_cpu: model.idle_cpu * throttle_at / model.throttle_at,
            slow_resize: Some(replay.conditions.delay.max(HARSH_RESIZE)),
            ..model
        };
        let harsh = replay.in_model(harsh).scaled(HARSH_DEMAND);
        let replays = [replay.clone(), replay.scaled(QUIETER_DEMAND), harsh];
        let (tried, periods) = (BTreeMap::new(), BTreeMap::new());
        Self { space, replays, policy, overload_limit, hours, tried, periods }
    }

    /// What tuning comes to on time that it has not seen: each part of the history is run by the
    /// setting that was fitted to the others. `progress` is told what share is done.
    pub(super) fn validate(&mut self, progress: impl Fn(f64)) -> Figures {
        let runs: [_; PARTS] = std::array::from_fn(|part| {
            let setting =
                self.fit(Some(part), |done| progress((part as f64 + done) / PARTS as f64));
            self.replays[0].run(&setting, self.policy, drop)
        });
        let mut stitched = Vec::new();
        for hour in &self.hours {
            stitched.extend_from_slice(&runs[hour.part][stitched.len()..hour.minutes.end]);
        }
        self.replays[0].score(&stitched)
    }

    /// The best setting for all but the `unseen` part. Each style of rules gets a descent of its
    /// own, because the best often lies in another valley than the best start.
    pub(super) fn fit(&mut self, unseen: Option<usize>, progress: impl Fn(f64)) -> Setting {
        let mut goal = self.goal(self.replays[0].conditions.overload_price, unseen);
        let seen_share = if unseen.is_some() { 1.0 - 1.0 / PARTS as f64 } else { 1.0 };
        goal.limit = self.overload_limit.map(|limit| limit as f64 * seen_share);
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
            let goal = self.goal(factor * self.replays[0].conditions.overload_price, None);
            let start = self.best(&known(&self), &goal);
            self.descend(start, &goal);
        }
        let bill = |it: &Candidate| sum(&self.tried[it][0], None).billed_unit_hours;
        let overload = |it: &Candidate| sum(&self.tried[it][0], None).overload_minutes;
        let mut best = known(&self);
        best.sort_by(|a, b| bill(a).total_cmp(&bill(b)).then(overload(a).cmp(&overload(b))));
        best.dedup_by(|dearer, kept| overload(dearer) >= overload(kept));
        let replay = &self.replays[0];
        let run = |it| replay.run(&self.space.setting(it), self.policy, drop);
        best.par_iter().map(|candidate| replay.score(&run(candidate))).collect()
    }

    fn goal(&self, price: f64, unseen: Option<usize>) -> Goal {
        let seen = self.hours.iter().filter(|hour| Some(hour.part) != unseen);
        let week = Week::new(&self.replays[0], seen, self.space.minimums(0), price);
        Goal { price, limit: None, unseen, proposals: week.proposals() }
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
        let new: BTreeSet<_> =
            candidates.iter().filter(|it| !self.tried.contains_key(it)).collect();
        let unscheduled = new.iter().filter(|it| !self.periods.contains_key(&it.schedule()));
        let unscheduled: BTreeMap<_, _> = unscheduled.map(|&it| (it.schedule(), it)).collect();
        let periods = unscheduled
            .into_par_iter()
            .map(|(schedule, it)| (schedule, self.replays[0].periods(&self.space.setting(it))));
        self.periods.extend(periods.collect::<Vec<_>>());
        let trials: Vec<_> = new.par_iter().map(|&it| (it.clone(), self.trial(it))).collect();
        self.tried.extend(trials);

        let cost = |candidate: &Candidate| goal.cost(candidate, &self.tried[candidate]);
        let cheaper = |best, next| if cost(next) < cost(best) { next } else { best };
        candidates.iter().fold(&candidates[0], cheaper).clone()
    }

    fn trial(&self, candidate: &Candidate) -> Trial {
        let (setting, periods) =
            (self.space.setting(candidate), &self.periods[&candidate.schedule()]);
        let mut trial = Trial::default();
        trial.par_iter_mut().zip(&self.replays).for_each(|(parts, replay)| {
            let units = replay.run_in(periods, &setting, self.policy, drop);
            for (tally, hour) in replay.tallies(&units).zip(&self.hours) {
                parts[hour.part].add(&tally);
            }
        });
        trial
    }
}
