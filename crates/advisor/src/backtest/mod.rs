//! Replays a recorded history through the engine, and scores each policy against yardsticks.

mod caveats;
mod recorded;
mod replay;
mod score;
mod verdict;

use autobus_engine::{
    Billing, Decision, Direction, ForecastOptions, Ladder, Metric, Options, Policy, Record,
    Sampling, Setting, Trigger, Units, Zone, words,
};
use jiff::SignedDuration;
use rayon::prelude::*;

pub(crate) use self::replay::Replay;
pub use self::score::Figures;
pub(crate) use self::score::{clock_hours, figures};
use crate::History;

/// The world that a replay assumes.
#[derive(Clone, Debug, PartialEq)]
pub struct Conditions {
    /// How old the newest visible sample is, in whole minutes.
    pub lag: SignedDuration,
    /// How long a change takes to come into force, in whole minutes.
    pub delay: SignedDuration,
    /// The units at the start. By default the recorded ones, or else the profile's default.
    pub start_units: Option<Units>,
    /// The time at the start that is replayed but left out of the figures.
    pub warmup: SignedDuration,
    /// How a part of an hour is billed.
    pub billing: Billing,
    /// The price of one unit for one hour.
    pub price: f64,
    /// How many unit-hours it is worth paying to avoid one overloaded minute.
    pub overload_price: f64,
    /// The sizes that the target can have.
    pub ladder: Ladder,
    /// The zone whose clocks the load follows. By default the setting's, or else UTC.
    pub zone: Option<Zone>,
}

impl Conditions {
    /// Azure's list price of a messaging unit for an hour, in US dollars. It varies by region.
    pub const LIST_PRICE: f64 = 0.928;

    /// What the engine is told when it runs `policy` under these conditions.
    pub fn options(&self, policy: Policy) -> Options {
        let Self { delay, billing, overload_price, .. } = *self;
        let forecast = ForecastOptions { delay, billing, overload_price, zone: self.zone.clone() };
        Options { policy, sampling: Sampling::replay(self.lag), forecast }
    }

    /// The zone in which to tell times for `setting`.
    pub fn zone_for(&self, setting: &Setting) -> Zone {
        self.zone.as_ref().or(setting.zone()).cloned().unwrap_or_else(Zone::utc)
    }

    /// The first minute that is scored.
    pub(crate) fn first_scored(&self) -> usize {
        minutes(self.warmup)
    }
}

impl Default for Conditions {
    fn default() -> Self {
        let ForecastOptions { delay, billing, overload_price, zone } = ForecastOptions::default();
        Self {
            lag: SignedDuration::from_mins(5),
            delay,
            start_units: None,
            warmup: SignedDuration::ZERO,
            billing,
            price: Self::LIST_PRICE,
            overload_price,
            ladder: Ladder::SERVICE_BUS,
            zone,
        }
    }
}

/// Why a history cannot be replayed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A rule reads a metric that the history lacks.
    #[error("the setting reads {metric}, which the history lacks; it has {available}")]
    MissingMetric {
        /// The metric, with its dimensions.
        metric: String,
        /// What the history has instead.
        available: String,
    },
    /// A rule's window is shorter than the history's step.
    #[error("a window of {} cannot be replayed from a history of minutes", words::duration(*.0))]
    WindowTooShort(SignedDuration),
    /// The lag, the delay or the warm-up is negative or has seconds.
    #[error("the {0} must be a whole number of minutes, zero or more")]
    NotWholeMinutes(&'static str),
    /// The warm-up leaves nothing to score.
    #[error(
        "nothing is left to score: the history spans {} and the warm-up {}",
        words::duration(*.history),
        words::duration(*.warmup)
    )]
    NothingToScore {
        /// How long the history is.
        history: SignedDuration,
        /// How long the warm-up is.
        warmup: SignedDuration,
    },
    /// The replay would start on a size that does not exist.
    #[error("a namespace cannot have {0:#}")]
    NotASize(Units),
}

/// A change that a policy made.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// The minute of the history from which it was in force.
    pub minute: usize,
    /// The decision, made one delay earlier.
    pub decision: Decision,
}

/// The units in force in each minute of a history, and what they came to.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// The units in each minute.
    pub units: Vec<Units>,
    /// The figures, with the warm-up left out.
    pub figures: Figures,
}

impl Outcome {
    /// The first minute and each at which the units changed, with the units from then on.
    pub fn steps(&self) -> impl Iterator<Item = (usize, Units)> {
        let minutes = self.units.iter().copied().enumerate();
        minutes.filter(|&(minute, units)| minute == 0 || self.units[minute - 1] != units)
    }
}

/// One policy's way through a history.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// The policy.
    pub policy: Policy,
    /// Its units and figures.
    pub outcome: Outcome,
    /// Its changes, oldest first.
    pub changes: Vec<Change>,
}

/// Policies side by side with the yardsticks.
#[derive(Clone, Debug)]
pub struct Backtest<'a> {
    /// The setting that was run.
    pub setting: &'a Setting,
    /// The history that was replayed.
    pub history: &'a History,
    /// What was assumed.
    pub conditions: &'a Conditions,
    /// Each policy that was asked for, in that order.
    pub runs: Vec<Run>,
    /// The one size whose bill plus the price of its overloaded minutes is least.
    pub fixed: Outcome,
    /// The least units that cover the demand, for one who knows the future.
    pub optimum: Outcome,
    /// The units that the namespace really had, if they were recorded.
    pub recorded: Option<Outcome>,
}

impl<'a> Backtest<'a> {
    /// Replays `history` under each of `policies`, whether or not the setting is enabled.
    pub fn run(
        setting: &'a Setting,
        history: &'a History,
        conditions: &'a Conditions,
        policies: &[Policy],
    ) -> Result<Self, Error> {
        let replay = Replay::new(setting, history, conditions)?;
        let enabled = Setting { enabled: true, ..setting.clone() };
        let outcome = |units: Vec<Units>| Outcome { figures: replay.score(&units), units };
        let run = |&policy: &Policy| {
            let mut changes = Vec::new();
            let units = replay.run(&enabled, policy, |change| changes.push(change));
            Run { policy, outcome: outcome(units), changes }
        };
        Ok(Self {
            setting,
            history,
            conditions,
            runs: policies.par_iter().map(run).collect(),
            fixed: outcome(score::best_fixed(history, conditions)),
            optimum: outcome(score::optimum(history, conditions)),
            recorded: score::recorded(history).map(outcome),
        })
    }

    /// One policy's run, if it was asked for.
    pub fn of(&self, policy: Policy) -> Option<&Run> {
        self.runs.iter().find(|run| run.policy == policy)
    }

    /// A change with all that is needed to explain it.
    pub fn record(&self, change: &Change) -> Record {
        let options = self.conditions.options(change.decision.policy);
        Record::new(change.decision.clone(), self.setting, &options)
    }

    /// Every row of the comparison with its name: the policies, then the yardsticks.
    pub fn rows(&self) -> Vec<(String, &Outcome)> {
        let policies = self.runs.iter().map(|run| (run.policy.to_string(), &run.outcome));
        let recorded = self.recorded.iter().map(|outcome| ("as recorded".to_owned(), outcome));
        let fixed = (format!("best fixed size ({})", self.fixed.units[0]), &self.fixed);
        let optimum = ("clairvoyant optimum".to_owned(), &self.optimum);
        policies.chain(recorded).chain([fixed, optimum]).collect()
    }
}

/// The trigger of each rule that does anything.
fn triggers(setting: &Setting) -> impl Iterator<Item = &Trigger> {
    let acting = setting.rules().filter(|rule| rule.action.direction != Direction::None);
    acting.map(|rule| &rule.trigger)
}

fn metrics_read(setting: &Setting) -> impl Iterator<Item = &Metric> {
    triggers(setting).map(|trigger| &trigger.metric)
}

/// A duration that is known not to be negative, in whole minutes.
fn minutes(duration: SignedDuration) -> usize {
    usize::try_from(duration.as_mins()).unwrap_or(0)
}
