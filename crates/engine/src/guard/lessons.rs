//! What a namespace has shown about itself, and has to be remembered between decisions.
//!
//! All but the resize times is learned from metrics, never from what was decided, so it stays true
//! if a resize fails, or if the namespace is only watched.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::overload::{Judge, Strain};
use super::{Notice, Recent};
use crate::{Decision, Load, Units};

const HOUR: usize = Lessons::HOUR;
const DAY: usize = 24 * HOUR;
/// A ceiling is kept until the load of every weekday has had a chance to confirm it.
const WEEK: usize = 7 * DAY;
/// How many resizes are remembered, and how many it takes before the starting value is dropped.
const RESIZES_KEPT: usize = 5;
const RESIZES_TRUSTED: usize = 3;
/// A resize that seems to have taken longer was not watched to its end.
const LONGEST_RESIZE: SignedDuration = SignedDuration::from_mins(45);
/// A step helped if it cut the throttled share to this part, or raised what is served by this much.
const LESSENED: f64 = 0.8;
const MORE_SERVED: f64 = 1.25;
/// A ceiling is dropped once CPU has been so many points above it with nothing throttled.
const CEILING_REFUTED: f64 = 5.0;
/// A lower one may be what an idle namespace reads on any size, so that nothing could refute it.
const LOWEST_CEILING: f64 = 10.0;
/// The stored messages have fallen when they are down to this part.
const FALLEN: f64 = 0.5;

/// What is known of one namespace beyond its recent metrics. It is stored, and the default knows
/// nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lessons {
    /// The seconds that its last resizes took, newest first.
    resizes: [Option<u16>; RESIZES_KEPT],
    #[serde(skip_serializing_if = "Option::is_none")]
    ceiling: Option<Ceiling>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trial: Option<Trial>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) quota: Option<Quota>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) memory_ran_out: Option<MemoryRanOut>,
    /// Whether people were told that it cannot grow, and so are owed word of the recovery.
    pub(super) is_stuck: bool,
}

/// The CPU percentage at which it throttles, where that is short of saturation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Ceiling {
    cpu: f64,
    until: Timestamp,
}

/// Throttling with CPU and memory to spare, to compare with what a larger size makes of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Trial {
    units: Units,
    requests: f64,
    throttled: f64,
    until: Timestamp,
}

/// Throttling that more units did not lessen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Quota {
    until: Timestamp,
    /// The size from before the step that was tried, until it has been gone back to.
    pub(super) back_to: Option<Units>,
}

/// The largest size on which memory ran out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct MemoryRanOut {
    pub(super) units: Units,
    /// The messages that were stored then. Where none were counted, `until` ends the lesson.
    stored: Option<f64>,
    until: Timestamp,
}

impl Lessons {
    /// How far back the guards read, in [beats](crate::Profile::beat).
    pub const HOUR: usize = 60;
    /// How old the newest load may be, in beats beyond the lag. Azure's metrics are often late.
    pub const FRESH: usize = 10;

    /// Takes over what a decision has learned, and answers whether there was anything.
    pub fn adopt(&mut self, decision: &Decision) -> bool {
        if let Some(learned) = &decision.learned {
            *self = Self { resizes: self.resizes, ..**learned };
        }
        decision.learned.is_some()
    }

    /// Has an overload that cannot grow told again, for those who did not hear of it.
    pub fn retell(&mut self) {
        self.is_stuck = false;
    }

    /// Notes how long a resize took, from the request until the new size was in force.
    pub fn record_resize(&mut self, took: SignedDuration) {
        if !took.is_negative() && took <= LONGEST_RESIZE {
            self.resizes.rotate_right(1);
            self.resizes[0] = u16::try_from(took.as_secs()).ok();
        }
    }

    /// The time to allow for a resize: the slowest of the last few. `assumed` counts as one of
    /// them until there are enough.
    pub fn resize_time(&self, assumed: SignedDuration) -> SignedDuration {
        let seen = self.resizes.iter().flatten().map(|&it| SignedDuration::from_secs(it.into()));
        let is_trusted = self.resizes[RESIZES_TRUSTED - 1].is_some();
        seen.fold(if is_trusted { SignedDuration::ZERO } else { assumed }, Ord::max)
    }

    /// The CPU percentage from which it is overloaded.
    pub fn ceiling(&self) -> f64 {
        self.ceiling.map_or(Load::SATURATED, |ceiling| ceiling.cpu)
    }

    /// Until when no lesson would change, and no guard act on one, while CPU stays under the
    /// [ceiling](Self::ceiling) and nothing is overloaded. `None` if one might at any time.
    pub fn settled_until(&self) -> Option<Timestamp> {
        let is_open = self.trial.is_some() || self.quota.is_some() || self.memory_ran_out.is_some();
        (!is_open).then(|| self.ceiling.map_or(Timestamp::MAX, |ceiling| ceiling.until))
    }

    pub(super) fn judge(&self) -> Judge {
        Judge { ceiling: self.ceiling(), has_quota: self.quota.is_some() }
    }

    /// Learns from the newest loads. Returns a notice if it has found a quota.
    pub(super) fn learn(&mut self, recent: &Recent<'_>) -> Option<Notice> {
        self.forget(recent);
        let notice = self.judge_trial(recent);
        if let Some([newest, _]) = recent.on_present_size()
            && recent.is_lasting(self.judge())
        {
            self.learn_from_overload(&newest, recent);
        }
        notice
    }

    fn learn_from_overload(&mut self, newest: &Load, recent: &Recent<'_>) {
        let Some(strain) = self.judge().strain(newest) else { return };
        match strain {
            Strain::Unexplained => {
                let Load { units, requests, throttled, .. } = *newest;
                self.trial = Some(Trial { units, requests, throttled, until: recent.after(HOUR) });
            }
            Strain::Throttled => {
                let cpu = newest.cpu.filter(|&cpu| cpu >= Load::BUSY).unwrap_or(self.ceiling());
                self.ceiling = Some(Ceiling { cpu, until: recent.after(WEEK) });
            }
            Strain::Cpu | Strain::Memory | Strain::Quota => {}
        }
        let is_memory = newest.is_out_of_memory() || strain == Strain::Memory;
        let is_news = self.memory_ran_out.is_none_or(|known| known.units < newest.units);
        if is_memory && is_news && newest.working_memory.is_none() {
            let stored = recent.signals.stored().filter(|&stored| stored > 0.0);
            let until = recent.after(DAY);
            self.memory_ran_out = Some(MemoryRanOut { units: newest.units, stored, until });
        }
    }

    /// Drops what has run its time, or has been shown wrong.
    fn forget(&mut self, recent: &Recent<'_>) {
        let Recent { now, units, .. } = *recent;
        // A time that is further ahead than was ever set shows that the clock has jumped back.
        let is_over = |until: Timestamp, beats| now >= until || until > recent.after(beats + HOUR);
        let unthrottled = recent.newest[0].filter(|it| it.requests > 0.0 && !it.is_throttled());
        let carried = unthrottled.and_then(|load| load.cpu).unwrap_or(0.0);
        self.ceiling.take_if(|it| is_over(it.until, WEEK) || carried > it.cpu + CEILING_REFUTED);
        self.trial.take_if(|it| is_over(it.until, HOUR) || units < it.units);
        self.quota.take_if(|it| is_over(it.until, DAY));
        if let Some(quota) = &mut self.quota {
            let is_stale = quota.until < recent.after(DAY - HOUR);
            quota.back_to.take_if(|&mut size| units <= size || is_stale);
        }
        self.memory_ran_out.take_if(|it| match it.stored.zip(recent.signals.stored()) {
            // A count that never falls may be of dead letters, which take no memory.
            Some((then, stored)) => {
                stored <= FALLEN * then
                    || now.duration_since(it.until) >= recent.signals.beats(WEEK - DAY)
            }
            None => is_over(it.until, DAY),
        });
    }

    /// Once a larger size has been measured, says what it did to the throttling.
    fn judge_trial(&mut self, recent: &Recent<'_>) -> Option<Notice> {
        let trial = self.trial.filter(|trial| trial.units < recent.units)?;
        let loads = recent.on_present_size()?;
        let judge = self.judge();
        let is_unexplained = |load: &Load| judge.strain(load) == Some(Strain::Unexplained);
        if loads.iter().all(|load| is_unexplained(load) && !trial.is_helped(load)) {
            let until = recent.after(DAY);
            (self.trial, self.ceiling) = (None, None);
            // More than a step was somebody else's doing, and is not ours to take back.
            let is_one_step = recent.units.0 <= 2 * trial.units.0;
            self.quota = Some(Quota { until, back_to: is_one_step.then_some(trial.units) });
            return Some(Notice::Quota { tried: recent.units, until });
        }
        // Throttling that had ended by itself before the resize proves nothing, and may come back.
        let before = recent.signals.loads(HOUR).find(|load| load.units == trial.units);
        let cpu = before.filter(is_unexplained)?.cpu?;
        if loads.iter().all(|load| !load.is_throttled() || trial.is_helped(load)) {
            self.trial = None;
            self.ceiling =
                (cpu >= LOWEST_CEILING).then(|| Ceiling { cpu, until: recent.after(WEEK) });
        }
        None
    }
}

impl Trial {
    /// Whether a load on more units fares better. The share alone would mislead if the demand has
    /// risen since.
    fn is_helped(&self, load: &Load) -> bool {
        match load.throttled_share().filter(|_| self.requests > 0.0) {
            Some(share) => {
                let served = (load.requests - load.throttled, self.requests - self.throttled);
                share < LESSENED * self.throttled / self.requests
                    || served.0 > MORE_SERVED * served.1.max(0.0)
            }
            None => load.throttled < LESSENED * self.throttled,
        }
    }
}
