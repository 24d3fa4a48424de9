//! Searches for better rules that Azure's own autoscale accepts.
//!
//! The history is cut into three parts, and each is run by the rules that a search found on the
//! other two. Only if that beats the user's setting does a search on everything get its way.
//! Holding out just the end would judge a week by its weekend.

mod search;
mod space;

use std::ops::Range;

use autobus_engine::words::{self, count};
use autobus_engine::{Policy, Schedule, Setting};
use jiff::Timestamp;

use self::search::{PARTS, Search};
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
    /// Whether the original's weekly schedule had to make way for another.
    pub replaced_schedule: bool,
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
        let parts = parts(history, conditions)?;
        let (zone, price) = (conditions.zone_for(original), conditions.overload_price);
        let has_schedule =
            original.profiles.iter().any(|it| matches!(it.schedule, Schedule::Recurrence(_)));
        let keeps_schedule = has_schedule && is_sound(original, history.start);
        let space = if keeps_schedule {
            Space::with_own_schedule(original, sizes)
        } else {
            Space::with_new_schedule(original, sizes, &zone)
        };

        let replay = Replay::new(original, history, conditions)?;
        let mut search = Search::new(&space, replay, policy, parts, &zone);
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
        let replaced_schedule = improved && has_schedule && !keeps_schedule;
        Ok(Self { before, setting, after, improved, replaced_schedule, validation, frontier })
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
                "Each third of the history was run by rules fitted to the other two: trust those \
                 figures. The setting that is written was refitted on everything, which flatters it."
                    .to_owned(),
            );
        }
        if self.replaced_schedule {
            caveats.push(
                "Your weekly schedule forces jumps or has a profile that barely runs, so it was \
                 replaced. Its highest maximum now holds all week."
                    .to_owned(),
            );
        }
        if self.before.scored_minutes() < 7 * 24 * 60 {
            caveats
                .push("The history is under a week, so some weekdays were never seen.".to_owned());
        }
        caveats.extend(self.before.caveats());
        caveats
    }
}

/// The scored minutes in parts of whole clock hours. Gaps do not count, so that each has data.
fn parts(history: &History, conditions: &Conditions) -> Result<[Range<usize>; PARTS], Error> {
    let scored = conditions.first_scored()..history.minutes();
    let measured =
        |minutes: &Range<usize>| history.demand[minutes.clone()].iter().flatten().count();
    if measured(&scored) < LEAST_MINUTES {
        return Err(Error::TooShort(measured(&scored)));
    }
    let hours: Vec<_> =
        backtest::clock_hours(history, scored.clone()).filter(|it| measured(it) > 0).collect();
    let start = |part: usize| match part {
        0 => scored.start,
        PARTS => scored.end,
        _ => hours[part * hours.len() / PARTS].start,
    };
    Ok(std::array::from_fn(|part| start(part)..start(part + 1)))
}

/// Whether a weekly schedule is worth building on: it has several profiles, each starts at one time
/// of day and runs for 5 minutes or more, and none cuts the maximum by over half.
fn is_sound(setting: &Setting, time: Timestamp) -> bool {
    let mut weekly = setting.clone();
    weekly.profiles.retain(|profile| matches!(profile.schedule, Schedule::Recurrence(_)));
    let starts_once = weekly.profiles.iter().all(|profile| {
        matches!(&profile.schedule, Schedule::Recurrence(starts) if starts.times().count() == 1)
    });
    // Two weeks hold every period whole, apart from the first and the last.
    let fortnight = time.checked_add(jiff::SignedDuration::from_hours(15 * 24)).unwrap_or(time);
    let periods = weekly.periods(time, fortnight);
    let maximum =
        |index: Option<usize>| index.map_or(0, |it| weekly.profiles[it].capacity.maximum.0);
    starts_once
        && periods.len() > 2
        && periods.windows(3).all(|three| {
            three[1].end.duration_since(three[1].start).as_mins() >= 5
                && maximum(three[1].profile).saturating_mul(2) >= maximum(three[0].profile)
        })
}
