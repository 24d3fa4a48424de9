//! Tries each size on the analogues: its bill, plus the price of the minutes that overload it.
//!
//! A size is rarely kept through an overload: the guards or the user's rule add units, and the hour
//! is billed for those. So a size that is too small often saves nothing, and only comes late.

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
/// The overloaded minutes in a row after which the guards add units.
const GUARD_MINUTES: usize = 2;
/// What a step that is forced costs, as a multiple of one that is planned. It is one more resize,
/// and may run into the next hour.
const FORCED_STEP: f32 = 1.05;
/// A hundred analogues are few for a rare event, so a near miss counts as part of an overload. How
/// near is this share of the capacity, plus this part of the regression's usual error.
const LEAST_BLUR: f32 = 0.01;
const BLUR_PER_SURPRISE: f32 = 0.22;

/// The user's scale-out rule on CPU, which acts whatever the forecast says.
pub(super) struct Headroom {
    /// The demand above which it fires on each size.
    pub(super) demands: [f32; 5],
    /// The minutes that it takes the mean of.
    pub(super) minutes: usize,
}

/// What is being bought, and at which prices.
pub(super) struct Terms {
    /// The minutes to cover.
    pub(super) ahead: Range<i64>,
    /// The demand that each size can serve, smallest first.
    pub(super) capacities: [f32; 5],
    /// Where the user's rule would add units.
    pub(super) headroom: Option<Headroom>,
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
    /// The bill and the price of overload, in unit-hours, with the scale-outs that it would force.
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
    let blur = LEAST_BLUR + BLUR_PER_SURPRISE * surprise / total.max(f32::MIN_POSITIVE);
    let persistence = PERSISTENCE_WEIGHT + PERSISTENCE_SHARE * total;

    let mut prospects = [Prospect::default(); 5];
    let mut add = |weight: f32, fate_of: &dyn Fn(usize) -> Fate| {
        let weight = weight / (total + persistence);
        // What falling short costs on this size and on each larger one that it would be driven to.
        // A minute is thus charged once for each step that it is short.
        let mut shortfall = 0.0;
        for size in terms.choices.clone().rev() {
            let Fate { overload, outgrown } = fate_of(size);
            // The largest size is not charged for what no choice could serve.
            if size + 1 < terms.choices.end {
                let step = terms.bills[size + 1] - terms.bills[size];
                shortfall += outgrown * FORCED_STEP * step
                    + terms.overload_price * overload.min(terms.reaction);
            }
            prospects[size].cost += weight * (terms.bills[size] + shortfall);
            prospects[size].overload += weight * overload;
        }
    };
    for analogue in analogues {
        let lasting = busiest(analogue.samples, GUARD_MINUTES);
        let sustained =
            terms.headroom.as_ref().map(|it| (it, busiest(analogue.samples, it.minutes)));
        let passes = |demand: f32, limit: f32| {
            let threshold = (limit + terms.cushion) * analogue.scale;
            ((demand + terms.cushion - threshold) / (2.0 * blur * threshold) + 0.5).clamp(0.0, 1.0)
        };
        add(analogue.weight, &|size| {
            let by_rule = sustained.map_or(0.0, |(rule, mean)| passes(mean, rule.demands[size]));
            Fate {
                overload: overload(analogue, terms.capacities[size], blur, terms),
                outgrown: passes(lasting, terms.capacities[size]).max(by_rule),
            }
        });
    }
    let trend = trend(past);
    let expected = |minute| trend(minute).max(*level);
    add(persistence, &|size| {
        let capacity = terms.capacities[size];
        let limit = terms.headroom.as_ref().map_or(capacity, |it| it.demands[size].min(capacity));
        Fate {
            overload: terms.ahead.clone().filter(|&it| expected(it) > capacity).count() as f32,
            outgrown: f32::from(u8::from(expected(terms.ahead.end - 1) > limit)),
        }
    });
    prospects
}

/// What becomes of one size in one possible future.
struct Fate {
    /// The overloaded minutes, if the size is kept.
    overload: f32,
    /// The chance that a guard or the user's rule adds units.
    outgrown: f32,
}

/// The highest mean demand of so many minutes in a row.
fn busiest(samples: &[Sample], minutes: usize) -> f32 {
    let minutes = minutes.min(samples.len());
    let steps = |sample: &Sample| sample.whole_steps();
    let mut sum: i32 = samples[..minutes].iter().map(steps).sum();
    let mut highest = sum;
    for (leaving, entering) in samples.iter().zip(&samples[minutes..]) {
        sum += steps(entering) - steps(leaving);
        highest = highest.max(sum);
    }
    highest as f32 / (Sample::PER_UNIT * minutes as f32)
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
