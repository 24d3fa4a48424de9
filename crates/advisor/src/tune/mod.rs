//! Searches for better rules that Azure's own autoscale accepts.
//!
//! The search runs twice. First it sees only the earlier part of the history, and what it finds is
//! judged on the rest. Then it sees everything, and its result is used only if the first one won.

mod search;
mod space;

use autobus_engine::words::{self, count};
use autobus_engine::{Policy, Schedule, Setting};
use jiff::Timestamp;
use serde::Serialize;

use self::search::Search;
use self::space::Space;
use crate::History;
use crate::backtest::{self, Backtest, Conditions, Figures, Replay, Run};

/// The least that can be split into a part to learn from and a part to judge by.
const LEAST_MINUTES: usize = 2 * 24 * 60;
/// The share of the history that the first search does not see: two days of a week.
const HELD_OUT: f64 = 2.0 / 7.0;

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

/// How the original and a tuned setting did on time that the search had not seen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Validation {
    /// When that time began. It lasts to the end of the history.
    pub from: Timestamp,
    /// How many minutes it has.
    pub minutes: usize,
    /// The original's figures.
    pub before: Figures,
    /// The figures of the setting that was found on the time before.
    pub after: Figures,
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
    /// Whether the original was beaten, both on unseen time and on the whole history.
    pub improved: bool,
    /// Whether the original's weekly schedule had to make way for another.
    pub replaced_schedule: bool,
    /// The figures to trust.
    pub validation: Validation,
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
        let split = split(history, conditions)?;
        let (zone, price) = (conditions.zone_for(original), conditions.overload_price);
        let has_schedule =
            original.profiles.iter().any(|it| matches!(it.schedule, Schedule::Recurrence(_)));
        let keeps_schedule = has_schedule && is_sound(original, history.start);
        let space = if keeps_schedule {
            Space::with_own_schedule(original, sizes)
        } else {
            Space::with_new_schedule(original, sizes, &zone)
        };

        let whole = Replay::new(original, history, conditions)?;
        let trial = Search::new(&space, whole.until(split), policy, &zone)
            .fit(price, |done| progress(0.35 * done));
        let unseen =
            |units: &[_]| backtest::figures(history, conditions, units, split..units.len());
        let validation = Validation {
            from: history.time(split),
            minutes: history.minutes() - split,
            before: unseen(&before.runs[0].outcome.units),
            after: unseen(&whole.run(&trial, policy, drop)),
        };

        let mut search = Search::new(&space, whole, policy, &zone);
        let tuned = search.fit(price, |done| progress(0.35 + 0.5 * done));
        let frontier = search.frontier(price);
        let after = Backtest::run(&tuned, history, conditions, &[policy])?.runs.swap_remove(0);
        progress(1.0);

        let beats = |new: &Figures, old: &Figures| new.objective(price) < old.objective(price);
        let improved = beats(&validation.after, &validation.before)
            && beats(&after.outcome.figures, &before.runs[0].outcome.figures);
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
        let Validation { minutes, before, after, .. } = &self.validation;
        let span = words::span(*minutes);
        if !self.improved {
            return format!(
                "Your setting is kept: the search found none that did better both on the whole \
                 history and on the last {span}, which it had not seen."
            );
        }
        let comparison = self.before.conditions.compare(after, before, *minutes);
        format!(
            "On the last {span}, which the search had not seen, the tuned setting {comparison}."
        )
    }

    /// The figures with their names: on unseen time, then on the whole history.
    pub fn rows(&self) -> [(&'static str, Figures); 4] {
        [
            ("unseen time: original", self.validation.before),
            ("unseen time: tuned", self.validation.after),
            ("whole history: original", self.original().outcome.figures),
            ("whole history: written", self.after.outcome.figures),
        ]
    }

    /// What to keep in mind, a sentence each.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = vec![format!(
            "An overloaded minute is priced at {}.",
            count(self.before.conditions.overload_price, "unit-hour")
        )];
        if self.improved {
            caveats.push(
                "The setting was then fitted again to the whole history, so its figures there \
                 flatter it. Trust those on unseen time."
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

/// The first minute that is held out. Gaps do not count, so that both parts have data.
fn split(history: &History, conditions: &Conditions) -> Result<usize, Error> {
    let scored = conditions.first_scored()..history.minutes();
    let measured: Vec<usize> = scored.filter(|&minute| history.demand[minute].is_some()).collect();
    if measured.len() < LEAST_MINUTES {
        return Err(Error::TooShort(measured.len()));
    }
    Ok(measured[measured.len() - (measured.len() as f64 * HELD_OUT).round() as usize])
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
