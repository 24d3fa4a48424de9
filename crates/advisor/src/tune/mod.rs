//! Searches for better rules that Azure's own autoscale accepts.
//!
//! The history's days are dealt into three parts, and each is run by the rules that a search found
//! on the other two. Only if that beats the user's setting does a search on everything get its way.

mod frame;
mod parts;
mod search;
mod space;
mod timetable;

use autobus_engine::words::{self, count};
use autobus_engine::{Policy, Setting};

pub use self::frame::Fate;
use self::frame::Frame;
use self::search::Search;
use self::space::Space;
use crate::History;
use crate::backtest::{self, Backtest, Conditions, Figures, Replay, Run};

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
    /// The predictive policy has no rules on CPU.
    #[error("the predictive policy has no CPU rules to tune; its one dial is the overload price")]
    Predictive,
    /// There are too few minutes of CPU.
    #[error(
        "tuning needs at least 2 days of CPU after the warm-up, and a week is better; the history has {}",
        words::span(*.0)
    )]
    TooShort(usize),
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
}

impl<'a> Tuning<'a> {
    /// Minimises the bill plus the price of overloaded minutes under `policy`, on all cores.
    /// `progress` is told what share is done, from 0 to 1.
    pub fn run(
        original: &'a Setting,
        history: &'a History,
        conditions: &'a Conditions,
        policy: Policy,
        progress: impl Fn(f64),
    ) -> Result<Self, Error> {
        let sizes = conditions.ladder.sizes().ok_or(Error::NotServiceBus)?;
        if policy == Policy::Predictive {
            return Err(Error::Predictive);
        }
        let before = Backtest::run(original, history, conditions, &[policy])?;
        let scored = conditions.first_scored()..history.minutes();
        let measured = history.demand[scored.clone()].iter().flatten().count();
        if measured < LEAST_MINUTES {
            return Err(Error::TooShort(measured));
        }
        let (zone, price) = (conditions.zone_for(original), conditions.overload_price);
        let frame = Frame::of(original, sizes, history.start);
        let fate = frame.fate;
        let space = Space::new(frame, sizes, &zone);

        let quieter = search::quieter(history);
        let replay = |history| Replay::new(original, history, conditions);
        let hours = parts::deal(history, scored, &zone);
        let mut search = Search::new(&space, replay(history)?, replay(&quieter)?, policy, hours);
        let validation = search.validate(|done| progress(0.8 * done));
        let tuned = search.fit(None, |done| progress(0.8 + 0.1 * done));
        let frontier = search.frontier();
        let after = Backtest::run(&tuned, history, conditions, &[policy])?.runs.swap_remove(0);
        progress(1.0);

        let beats =
            |it: &Figures| it.objective(price) < before.runs[0].outcome.figures.objective(price);
        let improved = beats(&validation) && beats(&after.outcome.figures);
        let (setting, after) =
            if improved { (tuned, after) } else { (original.clone(), before.runs[0].clone()) };
        let schedule = if improved { fate } else { Fate::Kept };
        Ok(Self { before, setting, after, improved, schedule, validation, frontier })
    }

    /// The original on the whole history.
    pub fn original(&self) -> &Run {
        &self.before.runs[0]
    }

    /// What the search found, in one sentence.
    pub fn verdict(&self) -> String {
        let minutes = self.before.scored_minutes();
        let span = words::span(minutes);
        if !self.improved {
            return format!(
                "Your setting is kept: over {span}, tuned rules did no better on time that their \
                 search had not seen."
            );
        }
        let original = &self.original().outcome.figures;
        let comparison = self.before.conditions.compare(&self.validation, original, minutes);
        format!("Over {span}, judged on time that the search had not seen, tuning {comparison}.")
    }

    /// The figures with their names, all for the whole history.
    pub fn rows(&self) -> Vec<(&'static str, Figures)> {
        let refitted = ("tuned, refitted on everything", self.after.outcome.figures);
        [("original", self.original().outcome.figures), ("tuned, on unseen time", self.validation)]
            .into_iter()
            .chain(self.improved.then_some(refitted))
            .collect()
    }

    /// What to keep in mind, a sentence each.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = vec![format!(
            "An overloaded minute is priced at {}.",
            count(self.before.conditions.overload_price, "unit-hour")
        )];
        if self.improved {
            caveats.push(
                "Each third of the days was run by rules fitted to the other two: trust those \
                 figures. The setting that is written was refitted on everything, which flatters it."
                    .to_owned(),
            );
        }
        let change = match self.schedule {
            Fate::Kept => None,
            Fate::Replaced => Some("it was replaced"),
            Fate::Mended => Some("any start that runs for under 5 minutes was dropped"),
        };
        caveats.extend(change.map(|change| {
            format!(
                "Your weekly schedule forces jumps or has a profile that barely runs, so {change}. \
                 Its highest maximum now holds all week."
            )
        }));
        if self.before.scored_minutes() < 7 * 24 * 60 {
            caveats
                .push("The history is under a week, so some weekdays were never seen.".to_owned());
        }
        caveats.extend(self.before.caveats());
        caveats
    }
}
