//! When the forecast is asked, and about which minutes.
//!
//! Time is cut into periods that are bought whole. With hourly billing they are the clock hours: a
//! scale-in saves nothing until the hour ends, so it lands just before, and a scale-out lands as
//! the next begins. In between there is only the question of whether to scale out.
//!
//! Everything here goes by whole minutes, so the second at which the loop calls does not matter.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::cost::{self, Headroom, Terms};
use super::history::Past;
use super::{Advice, Basis, Billing, DemandHistory, analogues, instant};
use crate::{
    Aggregation, Capacity, Direction, Fallback, Ladder, Lessons, Operator, Options, Profile, Rule,
    Setting, Units,
};

/// How many minutes older than the lag the newest sample may be.
const STALE: i64 = 10;
/// The share of the units in force from which demand is worth a look between plans.
const WARM: f32 = 0.85;
/// The most minutes by which a scale-in is early.
const LONGEST_MARGIN: i64 = 10;
/// The most minutes of one overload that a plan pays to avoid. Slow resizes make every step that is
/// forced dearer already, and would otherwise be insured against twice.
const LONGEST_REACTION: i64 = 12;
/// The part of the overload price that a plan bids. It is not the only defence: the user's rule
/// keeps headroom and the guards end an overload, and both are paid for too. Chosen on public
/// traces.
const SHARE_OF_PRICE: f32 = 0.6;

/// All that a forecast may know beside the history.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub(crate) setting: &'a Setting,
    pub(crate) profile: &'a Profile,
    pub(crate) capacity: Capacity,
    pub(crate) ladder: Ladder,
    pub(crate) lessons: &'a Lessons,
    pub(crate) now: Timestamp,
    pub(crate) options: &'a Options,
}

/// A question with the past that it may read, and its times in minutes since the Unix epoch.
struct Planner<'a> {
    question: Question<'a>,
    past: Past<'a>,
    sizes: [Units; 5],
    /// The mean demand of the newest minutes.
    demand: f32,
    minute: i64,
    /// When a change that is decided now would be in force.
    landing: i64,
    /// The length of a period.
    period: i64,
}

impl Question<'_> {
    /// The size to have, given the units in force.
    pub(crate) fn advise(
        &self,
        history: &DemandHistory,
        current: Units,
    ) -> Result<Advice, Fallback> {
        Planner::new(*self, history)?
            .advise(current.clamp(self.capacity.minimum, self.capacity.maximum))
    }

    /// The size that the forecast would have now, had it been in charge: its plan for this period,
    /// or what it would make of that plan in this minute.
    pub(crate) fn shadow(&self, history: &DemandHistory) -> Result<Advice, Fallback> {
        let planner = Planner::new(*self, history)?;
        let period = planner.period_at(planner.landing);
        let planned_at = instant(planner.minute - (planner.landing - period.start));
        let then = Planner::new(Question { now: planned_at, ..*self }, history)?;
        let plan = then.choose(period, self.capacity.minimum, None)?;
        let advice = planner.advise(plan.units)?;
        Ok(if advice.units > plan.units { advice } else { plan })
    }
}

impl<'a> Planner<'a> {
    fn new(question: Question<'a>, history: &'a DemandHistory) -> Result<Self, Fallback> {
        let Question { ladder, lessons, now, options, .. } = question;
        let sizes = ladder.sizes().ok_or(Fallback::NotServiceBus)?;
        let minute = now.as_second().div_euclid(60);
        let horizon = minute - whole_minutes(options.sampling.lag);
        let past = history.before(horizon);
        if !past.is_long_enough() {
            return Err(Fallback::HistoryTooShort);
        }
        let newest = past.before::<3>(past.end).filter(|_| horizon - past.end < STALE);
        let demand = newest.ok_or(Fallback::MetricsMissing)?.mean;
        let period = match options.forecast.billing {
            Billing::HourlyPeak => 60,
            // Nothing is bought whole, but planning more often would only add resizes.
            Billing::Prorated => 10,
        };
        let landing = minute + whole_minutes(lessons.resize_time(options.forecast.delay));
        Ok(Self { question, past, sizes, demand, minute, landing, period })
    }

    fn advise(&self, current: Units) -> Result<Advice, Fallback> {
        let this = self.period_at(self.landing);
        let mut advice = self.advice(current, &this, Basis::Enough);
        let look_ahead = self.question.setting.predictive.look_ahead.map_or(0, whole_minutes);
        let early = self.landing + look_ahead;

        let Capacity { minimum, maximum, .. } = self.question.capacity;
        let scale_in = self.scale_in_for(&this);
        if let Some(next) = scale_in.filter(|next| current > minimum || next.start == self.landing)
        {
            // A scale-in must not undo a scale-out that was made early for a later period.
            let mut plan = self.choose(self.landing..next.end, Units(0), Some(current))?;
            for start in (next.end..=early).step_by(self.period as usize) {
                let later = self.choose(self.period_at(start), Units(0), Some(current))?;
                plan = if later.units > plan.units { later } else { plan };
            }
            // More units wait for the period that needs them, unless it is the one now starting.
            if plan.units <= current || next.start == self.landing {
                advice = plan;
            }
        } else if current < maximum
            && (self.is_warm(current) || self.landing == this.start || self.is_new_profile(&this))
        {
            advice = self.choose(self.landing..this.end, current, Some(current))?;
        }
        if look_ahead > 0 && early % self.period == 0 {
            let plan = self.choose(self.period_at(early), current, Some(current))?;
            if plan.units > advice.units.max(current) {
                advice = plan;
            }
        }
        Ok(advice)
    }

    /// Whether a period begins with another profile, which may have raised the maximum.
    fn is_new_profile(&self, this: &Range<i64>) -> bool {
        let profile_at = |minute| self.question.setting.profile_at(instant(minute));
        self.minute == this.start && profile_at(self.minute - 1) != profile_at(self.minute)
    }

    /// The period that a scale-in would be for, if now is the time to make one.
    fn scale_in_for(&self, this: &Range<i64>) -> Option<Range<i64>> {
        match self.question.options.forecast.billing {
            Billing::HourlyPeak => {
                // A resize that runs a second into the next hour costs all of that hour.
                let margin = (1 + (self.landing - self.minute) / 2).min(LONGEST_MARGIN);
                (self.landing + margin >= this.end).then(|| self.period_at(this.end))
            }
            Billing::Prorated => (self.landing == this.start).then(|| this.clone()),
        }
    }

    /// Whether there is news since the last plan: saturation, or a new high that is near it.
    fn is_warm(&self, current: Units) -> bool {
        let Some(newest) = self.past.before::<2>(self.past.end) else { return false };
        let is_high =
            || self.past.before::<20>(self.past.end - 2).is_none_or(|it| it.peak < newest.peak);
        let share = newest.peak / self.serves(current);
        share > 1.0 || (share > WARM && is_high())
    }

    /// The size of at least `least` that is expected to cost least in the minutes `ahead`.
    fn choose(
        &self,
        ahead: Range<i64>,
        least: Units,
        current: Option<Units>,
    ) -> Result<Advice, Fallback> {
        let Question { setting, options, .. } = self.question;
        let period = self.period_at(ahead.end - 1);
        let (minimum, maximum) = self.bounds(&period);
        let index = |units| self.sizes[..4].partition_point(|&size| size < units);
        let (lowest, highest) = (index(minimum.max(least)), index(maximum.max(least)));

        let cushion = self.sizes[0].0 as f32 / 2.0;
        let zone = options.forecast.zone_for(setting);
        let evidence = analogues::find(&self.past, &ahead, zone, cushion);
        let evidence = evidence.ok_or(Fallback::HistoryTooShort)?;
        let billed = match options.forecast.billing {
            Billing::HourlyPeak => 60,
            Billing::Prorated => ahead.end - ahead.start,
        };
        // A resize is charged a minute of the units in force, so that a near tie changes nothing.
        let resize = |size| current.filter(|&it| it != size).map_or(0, |it| it.0);
        let explained = lowest.saturating_sub(1).max(index(minimum));
        let terms = Terms {
            capacities: self.sizes.map(|size| self.serves(size)),
            headroom: self.headroom(),
            bills: self.sizes.map(|it| (it.0 * billed as u32 + resize(it)) as f32 / 60.0),
            choices: explained..highest + 1,
            overload_price: SHARE_OF_PRICE * options.forecast.overload_price as f32,
            reaction: (self.landing - self.past.end + 1).min(LONGEST_REACTION) as f32,
            cushion,
            ahead,
        };
        let prospects = cost::prospects(&self.past, &evidence, &terms);

        let cheaper = |&a: &usize, &b: &usize| prospects[a].cost.total_cmp(&prospects[b].cost);
        let best = (lowest..=highest).min_by(cheaper).unwrap_or(lowest);
        let smaller = best.saturating_sub(1).max(explained);
        let minutes = (f64::from(prospects[smaller].overload) * 100.0).round() / 100.0;
        let basis = Basis::Risk { units: self.sizes[smaller], minutes };
        let period = period.start.max(terms.ahead.start)..period.end;
        Ok(self.advice(self.sizes[best], &period, basis))
    }

    /// The bounds now, narrowed towards those of the profile that a coming period starts under.
    fn bounds(&self, period: &Range<i64>) -> (Units, Units) {
        let Question { setting, capacity, ladder, .. } = self.question;
        let coming =
            (period.start > self.minute).then(|| setting.profile_at(instant(period.start)));
        let then = coming.flatten().map_or(capacity, |it| setting.profiles[it].capacity.on(ladder));
        let within = |units: Units| units.clamp(capacity.minimum, capacity.maximum);
        (within(then.minimum), within(then.maximum))
    }

    /// The demand at which a size counts as saturated.
    fn serves(&self, size: Units) -> f32 {
        size.0 as f32 * self.question.lessons.ceiling() as f32 / 100.0
    }

    /// Where the profile's most eager scale-out rule on CPU fires.
    fn headroom(&self) -> Option<Headroom> {
        let is_on_cpu = |Rule { trigger, action }: &&Rule| {
            action.direction == Direction::Increase
                && trigger.metric.is_cpu()
                && !trigger.divide_per_instance
                && matches!(trigger.operator, Operator::GreaterThan | Operator::GreaterThanOrEqual)
        };
        let triggers = self.question.profile.rules.iter().filter(is_on_cpu).map(|it| &it.trigger);
        let trigger = triggers.min_by(|a, b| a.threshold.total_cmp(&b.threshold))?;
        let minutes = match trigger.aggregation {
            Aggregation::Maximum | Aggregation::Last => 1,
            _ => whole_minutes(trigger.window).max(1) as usize,
        };
        let demands = self.sizes.map(|size| (f64::from(size) * trigger.threshold / 100.0) as f32);
        Some(Headroom { demands, minutes })
    }

    fn period_at(&self, minute: i64) -> Range<i64> {
        let start = minute - minute.rem_euclid(self.period);
        start..start + self.period
    }

    fn advice(&self, units: Units, period: &Range<i64>, basis: Basis) -> Advice {
        let demand = (f64::from(self.demand) * 100.0).round() / 100.0;
        Advice { units, from: instant(period.start), until: instant(period.end), demand, basis }
    }
}

/// A duration in minutes, rounded up, and no more than a day.
fn whole_minutes(duration: SignedDuration) -> i64 {
    (duration.as_secs().clamp(0, 86_400) + 59) / 60
}
