//! What a search minimises: a candidate's bill and overload, in three replays of the history.

use jiff::SignedDuration;

use super::parts::{Hour, PARTS};
use super::space::Candidate;
use super::timetable::Timetable;
use crate::backtest::{Model, Replay, Tally};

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
/// Taken off a floor, so that rounding never lifts it above a cost that reaches it.
const ROUNDING: f64 = 1e-6;

/// One way to replay the history.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scenario {
    Recorded,
    Quieter,
    Harsh,
}

impl Scenario {
    pub(super) const ALL: [Self; 3] = [Self::Recorded, Self::Quieter, Self::Harsh];

    pub(super) fn replay<'a>(self, recorded: &Replay<'a>) -> Replay<'a> {
        match self {
            Self::Recorded => recorded.clone(),
            Self::Quieter => recorded.scaled(QUIETER_DEMAND),
            Self::Harsh => {
                let model = recorded.conditions.model;
                let throttle_at = model.throttle_at.min(HARSH_THROTTLE_AT);
                let harsh = Model {
                    throttle_at,
                    idle_cpu: model.idle_cpu * throttle_at / model.throttle_at,
                    slow_resize: Some(recorded.conditions.delay.max(HARSH_RESIZE)),
                    ..model
                };
                recorded.in_model(harsh).scaled(HARSH_DEMAND)
            }
        }
    }
}

/// What a candidate came to in each part of the history, in one scenario.
pub(super) type Parts = [Tally; PARTS];

/// What a descent minimises.
pub(super) struct Goal {
    /// The price of an overloaded minute.
    price: f64,
    /// The most overloaded minutes that the parts that count may have.
    limit: Option<f64>,
    /// The part of the history that does not count.
    unseen: Option<usize>,
    /// What no candidate can get below, in the quieter scenario and in the harsh one.
    floors: [f64; 2],
    /// The timetables that suit the other parts at that price.
    pub(super) proposals: Vec<Timetable>,
}

impl Goal {
    pub(super) fn new(
        replays: &[Replay<'_>; 3],
        hours: &[Hour],
        price: f64,
        unseen: Option<usize>,
        proposals: Vec<Timetable>,
    ) -> Self {
        let floors = [Scenario::Quieter, Scenario::Harsh].map(|scenario| {
            let hours = replays[scenario as usize].least_objectives(price).zip(hours);
            let seen = hours.filter(|(_, hour)| Some(hour.part) != unseen);
            seen.map(|(least, _)| least).sum::<f64>() - ROUNDING
        });
        Self { price, limit: None, unseen, floors, proposals }
    }

    /// The same, with its share of a limit on the overloaded minutes of the whole history.
    pub(super) fn within(self, limit: Option<usize>) -> Self {
        let seen_share = if self.unseen.is_some() { 1.0 - 1.0 / PARTS as f64 } else { 1.0 };
        Self { limit: limit.map(|limit| limit as f64 * seen_share), ..self }
    }

    /// What a candidate costs, given its outcome in each scenario. Given only the first one or two,
    /// it is the least that the candidate may turn out to cost.
    pub(super) fn cost(&self, candidate: &Candidate, outcomes: &[Parts]) -> f64 {
        let recorded = sum(&outcomes[Scenario::Recorded as usize], self.unseen);
        let tally = |it: Scenario| outcomes.get(it as usize).map(|parts| sum(parts, self.unseen));
        let cost = |it: Tally| {
            it.billed_unit_hours
                + self.price * it.weighted_overload_minutes as f64
                + RESIZE_PRICE * it.scale_actions as f64
        };
        let [quieter_floor, harsh_floor] = self.floors;
        let quieter = tally(Scenario::Quieter).map_or(quieter_floor, cost);
        let harsh = tally(Scenario::Harsh).map_or(harsh_floor, cost);
        let excess = self.limit.map_or(0.0, |it| (recorded.overload_minutes as f64 - it).max(0.0));
        (cost(recorded) + QUIETER_WEIGHT * quieter + HARSH_WEIGHT * harsh)
            * (1.0 + STRETCH_MARGIN * candidate.stretches() as f64)
            + PAST_LIMIT_PRICE * excess
    }
}

/// The total of the parts, but for any one.
pub(super) fn sum(parts: &Parts, without: Option<usize>) -> Tally {
    let mut total = Tally::default();
    (0..PARTS).filter(|&part| Some(part) != without).for_each(|part| total.add(&parts[part]));
    total
}
