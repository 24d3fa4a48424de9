//! Searches for better rules that Azure's own autoscale accepts.
//!
//! The history's days are dealt into three parts, and each is run by the rules that a search found
//! on the other two. Only if that beats the user's setting does a search on everything get its way.

mod changes;
mod frame;
mod goal;
mod memo;
mod parts;
mod search;
mod space;
mod timetable;

use autobus_engine::words::{self, capitalised, count};
use autobus_engine::{Direction, Policy, Setting};

pub use self::frame::Fate;
use self::frame::Frame;
use self::search::Search;
use self::space::Space;
use crate::History;
use crate::backtest::{self, Backtest, BaselineKind, Conditions, Figures, Run};

/// The least that can be cut into parts to learn from and to judge by.
const LEAST_MINUTES: usize = 2 * 24 * 60;

/// Why a setting cannot be tuned.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The history cannot be replayed.
    #[error(transparent)]
    Replay(#[from] backtest::Error),
    /// The target has no ladder of messaging units.
    #[error("only a setting for a Service Bus namespace can be tuned")]
    NotServiceBus,
    /// The predictive policy needs no search.
    #[error(
        "the predictive policy is not tuned; its dials are the scale-out threshold and the overload price"
    )]
    Predictive,
    /// There are too few minutes of CPU.
    #[error(
        "tuning needs at least 2 days of CPU after the warm-up, and a week is better; the history has {}",
        words::span(*.0)
    )]
    TooShort(usize),
}

/// What to search for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aim {
    /// Who will run the setting: [`Policy::Azure`] or [`Policy::Rules`].
    pub policy: Policy,
    /// Whether maximums, fixed sizes and a weekly schedule that forces jumps may be changed.
    pub reshape: bool,
    /// The most overloaded minutes over the whole history. The search pays whatever it takes to stay
    /// within them, but may not manage: see [`Tuning::validation`].
    pub overload_limit: Option<usize>,
    /// Whether to look for the [`Tuning::frontier`] too, which takes a little longer.
    pub frontier: bool,
}

impl Aim {
    /// The least bill plus price of overload, within the user's own maximums and schedule.
    pub fn new(policy: Policy) -> Self {
        Self { policy, reshape: false, overload_limit: None, frontier: false }
    }
}

/// What a search found.
#[derive(Clone, Debug)]
pub struct Tuning<'a> {
    /// The original on the whole history, with the yardsticks.
    pub before: Backtest<'a>,
    /// The setting to use: the original, unless it was beaten.
    pub setting: Setting,
    /// That setting on the whole history.
    pub after: Run,
    /// Whether the original was beaten, both on unseen time and after the refit.
    pub improved: bool,
    /// What became of the original's weekly schedule.
    pub schedule: Fate,
    /// The figures to trust: each part of the history under rules that were fitted without it.
    pub validation: Figures,
    /// The settings tried that no other beats on both bill and overload, cheapest first.
    pub frontier: Vec<Figures>,
    /// Whether a profile with a fixed size was left as it was.
    keeps_fixed_size: bool,
}

impl<'a> Tuning<'a> {
    /// [`Self::search`] with the usual [`Aim`] for `policy`.
    pub fn run(
        original: &'a Setting,
        history: &'a History,
        conditions: &'a Conditions,
        policy: Policy,
        progress: impl Fn(f64) + Sync,
    ) -> Result<Self, Error> {
        Self::search(original, history, conditions, Aim::new(policy), progress)
    }

    /// Minimises the bill plus the price of overload, on all cores. `progress` is told what share
    /// is done, from 0 to 1.
    pub fn search(
        original: &'a Setting,
        history: &'a History,
        conditions: &'a Conditions,
        aim: Aim,
        progress: impl Fn(f64) + Sync,
    ) -> Result<Self, Error> {
        let sizes = conditions.ladder.sizes().ok_or(Error::NotServiceBus)?;
        if aim.policy == Policy::Predictive {
            return Err(Error::Predictive);
        }
        let before = Backtest::run(original, history, conditions, &[aim.policy])?;
        let zone = conditions.zone_for(original);
        let hours = parts::deal(&before.replay, &zone);
        let measured = hours.iter().map(|hour| hour.needs(&before.replay).count()).sum();
        if measured < LEAST_MINUTES {
            return Err(Error::TooShort(measured));
        }
        let frame = Frame::of(original, sizes, history.start, aim.reshape);
        let fate = frame.fate;
        let keeps_fixed_size = frame.profiles.iter().any(|it| frame.leaves_alone(it));
        let space = Space::new(frame, sizes.map(|size| size.max(conditions.least())), &zone);

        let search = Search::new(&space, &before.replay, aim.policy, hours);
        let (tuned, validation) = search.fit(aim.overload_limit, |done| progress(0.9 * done));
        let frontier = if aim.frontier { search.frontier() } else { Vec::new() };
        let after = before.replay.run_of(&tuned, aim.policy);
        progress(1.0);

        let rank = |it: &Figures| {
            let excess =
                aim.overload_limit.map_or(0, |most| it.overload_minutes.saturating_sub(most));
            (excess, it.objective(conditions.overload_price))
        };
        let beats = |it: &Figures| rank(it) < rank(&before.runs[0].outcome.figures);
        let improved = beats(&validation) && beats(&after.outcome.figures);
        let (setting, after) =
            if improved { (tuned, after) } else { (original.clone(), before.runs[0].clone()) };
        let schedule = if improved || fate == Fate::KeptUnsound { fate } else { Fate::Kept };
        Ok(Self {
            before,
            setting,
            after,
            improved,
            schedule,
            validation,
            frontier,
            keeps_fixed_size,
        })
    }

    /// The original on the whole history.
    pub fn original(&self) -> &Run {
        &self.before.runs[0]
    }

    /// What was done to the setting, a sentence each.
    pub fn changes(&self) -> Vec<String> {
        changes::between(self.before.setting, &self.setting)
    }

    /// What the search found, in a few sentences.
    pub fn verdict(&self) -> String {
        self.findings().join(" ")
    }

    /// The sentences of the verdict. The first can stand alone.
    pub fn findings(&self) -> Vec<String> {
        let baseline = &self.before.baseline;
        let minutes = self.before.scored_minutes();
        let (span, original) = (words::span(minutes), &self.original().outcome.figures);
        let against = |old: &Figures| self.before.compare(&self.validation, old);
        let mut findings = match (self.improved, baseline.kind) {
            (false, _) => vec![format!(
                "Your setting is kept: over {span}, tuned rules did no better on time that their \
                 search had not seen."
            )],
            (true, BaselineKind::Recorded) => vec![
                format!(
                    "Over {span}, against {}, the tuned setting {}.",
                    self.before.the_record(),
                    against(&baseline.outcome.figures)
                ),
                format!("Against a simulation of your setting, it {}.", against(original)),
            ],
            (true, BaselineKind::Azure) => vec![format!(
                "Over {span}, against a simulation of your setting, the tuned one {}.",
                against(original)
            )],
        };
        if !self.improved && baseline.kind == BaselineKind::Recorded {
            let comparison = self.before.compare(original, &baseline.outcome.figures);
            findings.push(capitalised(&format!(
                "against {}, it {comparison}.",
                self.before.the_record()
            )));
        }
        findings.extend(self.before.other_limit());
        findings
    }

    /// The figures with their names, all for the whole history.
    pub fn rows(&self) -> Vec<(&'static str, Figures)> {
        let recorded = self.before.recorded.iter().map(|it| ("as recorded", it.figures));
        let simulated = [("original", self.original().outcome.figures), ("tuned", self.validation)];
        recorded.chain(simulated).collect()
    }

    /// What to keep in mind, a sentence or two each.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = vec![format!(
            "An overloaded minute is priced at {} for each step that the namespace is short.",
            count(self.before.conditions.overload_price, "unit-hour")
        )];
        if self.improved {
            caveats.push(
                "The tuned figures are of time that the search had not seen: each third of the days \
                 was run by rules fitted to the other two. The setting that is written was then \
                 fitted to all, so a backtest of it on this history flatters it."
                    .to_owned(),
            );
            caveats.extend(self.long_cooldown());
        }
        let unsound = "Your weekly schedule forces jumps or has a profile that barely runs";
        let lifted = "Its highest maximum now holds all week.";
        caveats.extend(match self.schedule {
            Fate::Kept if self.keeps_fixed_size => {
                Some("A profile with a fixed size is kept; --reshape lets it scale.".to_owned())
            }
            Fate::Kept => None,
            Fate::KeptUnsound => {
                Some(format!("{unsound}. It is kept; --reshape lets it and its maximums change."))
            }
            Fate::Replaced => Some(format!("{unsound}, so it was replaced. {lifted}")),
            Fate::Mended => Some(format!(
                "{unsound}, so any start that runs for under 5 minutes was dropped. {lifted}"
            )),
        });
        if self.before.scored_minutes() < 7 * 24 * 60 {
            caveats
                .push("The history is under a week, so some weekdays were never seen.".to_owned());
        }
        caveats.extend(self.before.caveats());
        caveats
    }

    /// Warns of a scale-in cooldown that is longer than that of a scale-out, if Azure is to run it.
    fn long_cooldown(&self) -> Option<String> {
        let cooldowns = |direction| {
            let rules = self.setting.rules().filter(move |it| it.action.direction == direction);
            rules.map(|rule| rule.action.cooldown)
        };
        let longest = cooldowns(Direction::Decrease).max()?;
        let matters = self.after.policy == Policy::Azure;
        (matters && longest > cooldowns(Direction::Increase).min()?).then(|| {
            format!(
                "Microsoft's pages disagree on whether a scale-in's cooldown also delays a \
                 scale-out. These figures assume that it does not. If it does, a scale-out after a \
                 scale-in may wait {}.",
                words::duration(longest)
            )
        })
    }
}
