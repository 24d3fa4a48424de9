//! Tries each size on the analogues: its bill, plus the price of the minutes that overload it.

use std::ops::Range;

use super::analogues::{Analogue, Evidence};
use super::history::{Past, Sample, Summary};

/// The weight of "it goes on as it is going, or rises as predicted", beside the analogues. It decides
/// alone when hardly any hour is alike: after a launch, or before a weekly job.
const PERSISTENCE_WEIGHT: f32 = 0.03;
/// The share that it has even when there are good analogues.
const PERSISTENCE_SHARE: f32 = 0.01;
/// A saturated minute hides its demand, which is taken to have a Pareto tail of this index: one in
/// three needed more than twice the units.
const HIDDEN_TAIL: f32 = 1.5;

/// What is being bought, and at which prices.
pub(super) struct Terms {
    /// The minutes to cover.
    pub(super) ahead: Range<i64>,
    /// The demand that each size can serve, smallest first.
    pub(super) capacities: [f32; 5],
    /// What each size costs for those minutes, in unit-hours.
    pub(super) bills: [f32; 5],
    /// The indices of the sizes that may be chosen.
    pub(super) choices: Range<usize>,
    /// The price of an overloaded minute, in unit-hours.
    pub(super) overload_price: f32,
    /// The minutes from an overload's start until a scale-out can end it.
    pub(super) reaction: f32,
    /// What was added to demand before analogues were scaled.
    pub(super) cushion: f32,
}

/// What to expect of one size.
#[derive(Clone, Copy, Default)]
pub(super) struct Prospect {
    /// The bill and the price of overload, in unit-hours, if a later scale-out may cut it short.
    pub(super) cost: f32,
    /// The overloaded minutes, if the size is kept.
    pub(super) overload: f32,
}

/// The prospect of each size that may be chosen.
pub(super) fn prospects(
    past: &Past<'_>,
    Evidence { level, analogues }: &Evidence<'_>,
    terms: &Terms,
) -> [Prospect; 5] {
    let total: f32 = analogues.iter().map(|analogue| analogue.weight).sum();
    let surprise: f32 = analogues.iter().map(|it| it.weight * it.surprise).sum();
    // A hundred analogues are few for a rare event, so a near miss counts as part of an overload.
    let blur = 0.01 + 0.22 * surprise / total.max(f32::MIN_POSITIVE);
    let persistence = PERSISTENCE_WEIGHT + PERSISTENCE_SHARE * total;

    let mut prospects = [Prospect::default(); 5];
    let mut add = |weight: f32, overload_above: &dyn Fn(f32) -> f32| {
        let weight = weight / (total + persistence);
        let mut larger: Option<Prospect> = None;
        for size in terms.choices.clone().rev() {
            let overload = overload_above(terms.capacities[size]);
            let kept = terms.bills[size] + terms.overload_price * overload;
            // The largest size is not charged for what it cannot serve. Otherwise demand above it
            // would overload every size alike, and the smallest would look best.
            let rescued = larger.map_or(terms.bills[size], |larger| {
                larger.cost
                    + terms.overload_price * (overload - larger.overload).min(terms.reaction)
            });
            let cost = kept.min(rescued);
            prospects[size].cost += weight * cost;
            prospects[size].overload += weight * overload;
            larger =
                Some(Prospect { cost, overload: if larger.is_some() { overload } else { 0.0 } });
        }
    };
    for analogue in analogues {
        add(analogue.weight, &|capacity| overload(analogue, capacity, blur, terms));
    }
    let trend = trend(past);
    add(persistence, &|capacity| {
        terms.ahead.clone().filter(|&minute| trend(minute).max(*level) > capacity).count() as f32
    });
    prospects
}

/// The minutes for which an analogue, scaled to today, would have been above `capacity`.
fn overload(analogue: &Analogue<'_>, capacity: f32, blur: f32, terms: &Terms) -> f32 {
    let threshold = (capacity + terms.cushion) * analogue.scale;
    let safe = threshold * (1.0 - blur) - terms.cushion;
    let Summary { peak, is_saturated, .. } = analogue.summary;
    if peak <= safe && !is_saturated {
        return 0.0;
    }
    let (safe, width) =
        (safe.max(0.0) * Sample::PER_UNIT, 2.0 * blur * threshold * Sample::PER_UNIT);
    let excess = |sample: &Sample| (sample.steps() - safe).max(0.0).min(width);
    let chance = |sample: &Sample| match sample.saturated_on() {
        Some(units) => (units.0 as f32 * Sample::PER_UNIT / (safe + width / 2.0)).powf(HIDDEN_TAIL),
        None => excess(sample) / width,
    };
    let minutes = match is_saturated {
        true => analogue.samples.iter().map(|sample| chance(sample).min(1.0)).sum(),
        // Nearly always, and this loop is vectorised.
        false => analogue.samples.iter().map(excess).sum::<f32>() / width,
    };
    minutes * (terms.ahead.end - terms.ahead.start) as f32 / analogue.summary.minutes
}

/// The demand in each coming minute if it stays as it is, or goes on rising at half its pace.
fn trend(past: &Past<'_>) -> impl Fn(i64) -> f32 {
    let end = past.end;
    let mean = |summary: Option<Summary>| summary.map(|summary| summary.mean);
    let (newest, recent) = (mean(past.before::<2>(end)), mean(past.before::<10>(end)));
    let (newest, recent) = (newest.unwrap_or(0.0), recent.unwrap_or(0.0));
    let earlier = mean(past.before::<30>(end - 10)).unwrap_or(recent);
    let slope = 0.5 * (recent - earlier).max(0.0) / 20.0;
    let start = newest.max(recent + 5.0 * slope);
    move |minute| start + slope * (minute - end) as f32
}
