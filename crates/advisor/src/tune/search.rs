//! Coordinate descent over a [`Space`], with each candidate replayed.

use std::collections::HashMap;

use autobus_engine::{Policy, Setting, Zone};
use rayon::prelude::*;

use super::space::{Candidate, Knob, Space};
use crate::backtest::{Figures, Replay};

/// What a resize counts as, in unit-hours, so that of two equal settings the calmer wins.
const RESIZE_PRICE: f64 = 0.02;
/// The share by which a schedule must beat no schedule. It has more ways to fit by chance.
const SCHEDULE_MARGIN: f64 = 0.01;
/// How many times a descent goes through the knobs, at most.
const ROUNDS: usize = 3;
/// The length of the busy part of a day that a search starts from.
const BUSY_HOURS: usize = 10;

/// Tries candidates on one stretch of history, and remembers what each came to.
pub(super) struct Search<'a> {
    space: &'a Space,
    replay: Replay<'a>,
    policy: Policy,
    seeds: Vec<Vec<Candidate>>,
    tried: HashMap<Candidate, Figures>,
}

impl<'a> Search<'a> {
    pub(super) fn new(space: &'a Space, replay: Replay<'a>, policy: Policy, zone: &Zone) -> Self {
        let seeds = space.seeds(busy_hours(&replay, zone));
        Self { space, replay, policy, seeds, tried: HashMap::new() }
    }

    /// The best setting at a price of overload. Each style of rules gets a descent of its own,
    /// because the best often lies in another valley than the best start. `progress` is told what
    /// share is done.
    pub(super) fn fit(&mut self, price: f64, progress: impl Fn(f64)) -> Setting {
        let styles = self.seeds.clone();
        let descents = styles.iter().enumerate().map(|(index, seeds)| {
            let start = self.best(seeds, price);
            self.descend(start, price, |done| progress((index as f64 + done) / styles.len() as f64))
        });
        let found: Vec<_> = descents.collect();
        let best = self.best(&found, price);
        self.space.setting(&best)
    }

    /// Searches briefly at other prices too, and returns the figures that no candidate beats on
    /// both bill and overload, cheapest first.
    pub(super) fn frontier(mut self, price: f64) -> Vec<Figures> {
        for price in [price / 10.0, price / 3.0, price * 4.0] {
            let mut known: Vec<_> = self.tried.keys().copied().collect();
            known.sort_unstable();
            let start = self.best(&known, price);
            self.descend(start, price, drop);
        }
        let mut figures: Vec<_> = self.tried.into_values().collect();
        let rest = |it: &Figures| (it.overload_minutes, it.scale_actions);
        figures.sort_by(|a, b| {
            a.billed_unit_hours.total_cmp(&b.billed_unit_hours).then(rest(a).cmp(&rest(b)))
        });
        figures.dedup_by(|dearer, kept| dearer.overload_minutes >= kept.overload_minutes);
        figures
    }

    /// The best of `candidates`, which are replayed side by side. The earliest wins a tie.
    fn best(&mut self, candidates: &[Candidate], price: f64) -> Candidate {
        let new = candidates.par_iter().filter(|it| !self.tried.contains_key(it));
        let results: Vec<_> = new
            .map(|candidate| {
                let units = self.replay.run(&self.space.setting(candidate), self.policy, drop);
                (*candidate, self.replay.score(&units))
            })
            .collect();
        self.tried.extend(results);

        let cost = |candidate: &Candidate| {
            let figures = &self.tried[candidate];
            let margin = if self.space.has_busy_hours(candidate) { SCHEDULE_MARGIN } else { 0.0 };
            (figures.objective(price) + RESIZE_PRICE * figures.scale_actions as f64)
                * (1.0 + margin)
        };
        let cheaper = |best, next: &Candidate| if cost(next) < cost(&best) { *next } else { best };
        candidates.iter().fold(candidates[0], cheaper)
    }

    /// Turns one knob at a time while that helps.
    fn descend(&mut self, mut best: Candidate, price: f64, progress: impl Fn(f64)) -> Candidate {
        let knobs = self.space.knobs();
        for round in 0..ROUNDS {
            let before = best;
            for &(knob, positions) in &knobs {
                if self.space.matters(knob, &best) {
                    let near = neighbours(knob, best.at(knob), positions);
                    let candidates: Vec<_> = near.map(|at| best.with(knob, at)).collect();
                    best = self.best(&candidates, price);
                }
            }
            progress((round + 1) as f64 / ROUNDS as f64);
            if best == before {
                break;
            }
        }
        best
    }
}

/// The local hours at which the busiest part of the day starts and ends.
fn busy_hours(replay: &Replay<'_>, zone: &Zone) -> (usize, usize) {
    let mut totals = [0.0; 24];
    for (time, demand) in replay.demand() {
        totals[zone.local(time).hour() as usize] += demand;
    }
    let total = |from: usize| (from..from + BUSY_HOURS).map(|hour| totals[hour % 24]).sum::<f64>();
    let from = (0..24).max_by(|&a, &b| total(a).total_cmp(&total(b))).unwrap_or_default();
    (from, (from + BUSY_HOURS) % 24)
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
