//! Replays a recorded history through the engine, and scores each policy against yardsticks.

mod caveats;
mod conditions;
mod headroom;
mod hours;
mod lookout;
mod model;
mod namespace;
mod recorded;
mod rehearsal;
mod replay;
mod score;
mod sources;
mod verdict;
mod visible;
mod workload;

use autobus_engine::{Decision, Policy, Record, Setting, Units, words};
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use serde::Serialize;

pub use self::conditions::{Assumptions, Conditions};
pub use self::headroom::LessHeadroom;
pub use self::model::Model;
pub use self::rehearsal::{Cue, Measured, Played, Rehearsal};
pub(crate) use self::replay::Replay;
pub use self::score::Figures;
pub(crate) use self::score::Tally;
pub(crate) use self::verdict::HOURS_A_MONTH;
use crate::History;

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
    /// The model's percentages are out of order.
    #[error(
        "the idle CPU must be below the CPU at which throttling starts, and both from 0 to 100"
    )]
    Model,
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
    /// A rehearsal would start at a time that the history does not have.
    #[error("{time} is outside the history, which runs from {start} to {end}")]
    OutsideHistory {
        /// The time.
        time: Timestamp,
        /// When the first minute that can be replayed began.
        start: Timestamp,
        /// When the last ended.
        end: Timestamp,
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

/// What everything else is compared with first.
#[derive(Clone, Debug, PartialEq)]
pub struct Baseline {
    /// Where it comes from.
    pub kind: BaselineKind,
    /// Its units and figures.
    pub outcome: Outcome,
}

/// Where a baseline comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BaselineKind {
    /// The units that the namespace really had.
    Recorded,
    /// A simulation of Azure's own autoscale, since the units were not recorded.
    Azure,
}

/// The policies in a model with one guess wrong.
#[derive(Clone, Debug, PartialEq)]
pub struct Stress {
    /// What is different.
    pub name: &'static str,
    /// The figures of each policy that was asked for.
    pub policies: Vec<(Policy, Figures)>,
}

impl Stress {
    /// Its rows of a table, with their names.
    pub fn rows(&self) -> impl Iterator<Item = (String, Figures)> {
        self.policies.iter().map(|&(policy, figures)| (format!("{}: {policy}", self.name), figures))
    }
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
    /// What really happened, or else what Azure's own autoscale would have done.
    pub baseline: Baseline,
    /// The one size whose bill plus the price of its overload is least.
    pub fixed: Outcome,
    /// The smallest fixed size that is as safe as the baseline, if any is.
    pub safe_fixed: Option<Outcome>,
    /// The least units that cover the demand, for one who knows the future.
    pub optimum: Outcome,
    /// The units that the namespace really had, if they were recorded.
    pub recorded: Option<Outcome>,
    /// What `predictive` would come to with a higher scale-out threshold: see [`Self::run_all`].
    pub less_headroom: Option<LessHeadroom>,
    pub(crate) replay: Replay<'a>,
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
        let runs: Vec<_> = policies.par_iter().map(|&it| replay.run_of(setting, it)).collect();
        let recorded = replay.recorded_units().map(|units| replay.outcome(units));
        let baseline = match (&recorded, runs.iter().find(|run| run.policy == Policy::Azure)) {
            (Some(recorded), _) => (BaselineKind::Recorded, recorded.clone()),
            (None, Some(azure)) => (BaselineKind::Azure, azure.outcome.clone()),
            (None, None) => (BaselineKind::Azure, replay.run_of(setting, Policy::Azure).outcome),
        };
        let baseline = Baseline { kind: baseline.0, outcome: baseline.1 };

        let throughout = |size: Units| replay.outcome(vec![size; history.minutes()]);
        let sizes = replay.fixed_sizes().into_iter();
        let sizes: Vec<_> = sizes.map(|size| (size, throughout(size).figures)).collect();
        let objective = |figures: &Figures| figures.objective(conditions.overload_price);
        let best = sizes.iter().min_by(|a, b| objective(&a.1).total_cmp(&objective(&b.1)));
        let safe = sizes.iter().find(|(_, it)| it.is_as_safe_as(&baseline.outcome.figures));
        Ok(Self {
            setting,
            history,
            conditions,
            runs,
            fixed: throughout(best.map_or(conditions.least(), |&(size, _)| size)),
            safe_fixed: safe.map(|&(size, _)| throughout(size)),
            optimum: replay.outcome(replay.optimum()),
            baseline,
            recorded,
            less_headroom: None,
            replay,
        })
    }

    /// Replays `history` under every policy, and under `predictive` with less headroom too.
    pub fn run_all(
        setting: &'a Setting,
        history: &'a History,
        conditions: &'a Conditions,
    ) -> Result<Self, Error> {
        let (backtest, less_headroom) = rayon::join(
            || Self::run(setting, history, conditions, &Policy::ALL),
            || LessHeadroom::of(setting, history, conditions),
        );
        Ok(Self { less_headroom, ..backtest? })
    }

    /// The same policies in models that are less kind.
    pub fn stress(&self) -> Vec<Stress> {
        let stress = |(name, model): (&'static str, Model)| {
            let replay = self.replay.in_model(model);
            let figures =
                |run: &Run| (run.policy, replay.run_of(self.setting, run.policy).outcome.figures);
            Stress { name, policies: self.runs.par_iter().map(figures).collect() }
        };
        let models = self.conditions.model.stresses().into_par_iter();
        models.filter(|(_, model)| model.idle_cpu < model.throttle_at).map(stress).collect()
    }

    /// How many minutes were scored.
    pub fn scored_minutes(&self) -> usize {
        self.replay.workload.scored()
    }

    /// How many minutes are left out because their units were not recorded.
    pub fn unknown_minutes(&self) -> usize {
        self.replay.workload.unknown
    }

    /// What the figures rest on.
    pub fn assumptions(&self) -> Assumptions {
        self.conditions.assumptions()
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

    /// Every row of the comparison with its name: the record, the policies, then the yardsticks.
    pub fn rows(&self) -> Vec<(String, &Outcome)> {
        let mut rows = Vec::new();
        match self.baseline.kind {
            BaselineKind::Recorded => rows.push(("as recorded".to_owned(), &self.baseline.outcome)),
            BaselineKind::Azure if self.of(Policy::Azure).is_none() => {
                rows.push((Policy::Azure.to_string(), &self.baseline.outcome));
            }
            BaselineKind::Azure => {}
        }
        rows.extend(self.runs.iter().map(|run| (run.policy.to_string(), &run.outcome)));
        if let Some(safe) = self.cheaper_fixed().filter(|it| it.units[0] != self.fixed.units[0]) {
            rows.push((format!("fixed size ({})", safe.units[0]), safe));
        }
        rows.push((format!("best fixed size ({})", self.fixed.units[0]), &self.fixed));
        rows.push(("clairvoyant optimum".to_owned(), &self.optimum));
        rows
    }

    /// The fixed size that is as safe as the baseline, if it costs less.
    fn cheaper_fixed(&self) -> Option<&Outcome> {
        let baseline = self.baseline.outcome.figures.billed_unit_hours;
        self.safe_fixed.as_ref().filter(|it| it.figures.billed_unit_hours < baseline)
    }
}

impl Replay<'_> {
    fn outcome(&self, units: Vec<Units>) -> Outcome {
        Outcome { figures: self.score(&units), units }
    }

    /// Runs a setting, whether or not it is enabled.
    pub(crate) fn run_of(&self, setting: &Setting, policy: Policy) -> Run {
        let mut changes = Vec::new();
        let enabled = Setting { enabled: true, ..setting.clone() };
        let units = self.run(&enabled, policy, |change| changes.push(change));
        Run { policy, outcome: self.outcome(units), changes }
    }
}

/// A duration that is known not to be negative, in whole minutes.
fn minutes(duration: SignedDuration) -> usize {
    usize::try_from(duration.as_mins()).unwrap_or(0)
}
