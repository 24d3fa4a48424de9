//! One namespace's past under each way of sizing it, and the choice among those.

use autobus_engine::{DemandHistory, Policy, Setting, Units};
use jiff::SignedDuration;
use serde::Serialize;

use super::Flag;
use super::flags::{resized, settled_size};
use crate::History;
use crate::backtest::{Backtest, Conditions, Error, Figures, HOURS_A_MONTH};
use crate::tune::{Aim, Tuning};

/// So many more overloaded minutes a month than today still count as no more.
pub(super) const SLACK_MINUTES_A_MONTH: f64 = 30.0;
/// A simpler option wins if it gets this share of the best saving.
pub(super) const NEARLY_ALL: f64 = 0.9;
/// A saving below this share of the bill is within the model's error, and not worth a change.
const LEAST_SAVING: f64 = 0.03;
/// A forecast has seen each hour twice by then. Its overload before that is not held against it.
const FORECAST_FIRST_DAYS: SignedDuration = DemandHistory::LEAST.saturating_mul(2);
/// If a forecast is overloaded for too long, it is tried again with overload priced so many times higher.
const CAUTION: f64 = 8.0;

/// A namespace to assess.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// Its past, with the units that it had.
    pub history: &'a History,
    /// Its size now.
    pub units: Units,
    /// Its autoscale setting, if it has one that can be read.
    pub setting: Option<&'a Setting>,
    /// Its sizes, its price and all else that a replay assumes.
    pub conditions: &'a Conditions,
    /// In how many regions its units are billed.
    pub regions: u32,
}

/// The ways of sizing a namespace, the simplest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Change nothing.
    Keep,
    /// One size, and no autoscale.
    Fixed,
    /// Azure's own autoscale, with tuned rules.
    Azure,
    /// autobus, with its forecast.
    Autobus,
}

/// What a way of sizing comes to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Outlook {
    /// The bill for 730 hours.
    pub monthly_cost: f64,
    /// The overloaded minutes in the time that was replayed.
    pub overload_minutes: usize,
}

/// What one option comes to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Offer {
    /// Its bill and overload.
    #[serde(flatten)]
    pub outlook: Outlook,
    /// Whether it has no more overload than today, give or take the slack.
    pub as_safe_as_today: bool,
}

/// What each option comes to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Options {
    /// The smallest fixed size that is as safe as today, or else the largest.
    pub fixed_units: Units,
    /// That size.
    pub fixed: Offer,
    /// Azure's own autoscale with tuned rules, on days that their search had not seen.
    pub azure: Offer,
    /// autobus. Its overload is counted after the forecast's first days.
    pub autobus: Offer,
}

/// One namespace's options, and the one to take.
#[derive(Clone, Debug)]
pub struct Assessment {
    /// What really happened.
    pub today: Outlook,
    /// How many minutes were replayed.
    pub minutes: usize,
    /// `None` if the history is too short to tell.
    pub options: Option<Options>,
    /// The simplest option that is as safe as today and gets nearly all of the saving.
    pub kind: Kind,
    /// The rules for [`Kind::Azure`].
    pub tuned: Setting,
    /// Whether [`Kind::Autobus`] ran the starter, and not the namespace's own setting.
    pub runs_starter: bool,
    /// The overload price that [`Kind::Autobus`] needs, if the usual one is too low.
    pub overload_price: Option<f64>,
    /// What explains the figures.
    pub flags: Vec<Flag>,
}

impl Assessment {
    /// The least history to advise from, in minutes.
    pub const LEAST_MINUTES: usize = 2 * 24 * 60;

    /// Replays a namespace under each option.
    pub fn of(subject: Subject<'_>) -> Result<Self, Error> {
        let Subject { history, units, conditions, .. } = subject;
        let starter = conditions.starter(Some(units));
        // A setting that reads what could not be fetched cannot be replayed, and so not improved.
        let own = subject.setting.and_then(|own| Backtest::run(own, history, conditions, &[]).ok());
        let record = own.map_or_else(|| Backtest::run(&starter, history, conditions, &[]), Ok)?;
        let judge = Judge::new(&record, subject.regions);
        let is_scaled = subject.setting.is_some_and(|it| it.enabled);
        let settled = settled_size(history).filter(|_| !is_scaled);
        let memory = record.full_memory().map(|text| Flag::new("memory", text));
        let mut assessment = Self {
            today: judge.outlook(&record.baseline.outcome.figures),
            minutes: record.scored_minutes(),
            options: None,
            kind: Kind::Keep,
            tuned: starter.clone(),
            runs_starter: true,
            overload_price: None,
            flags: settled.map(resized).into_iter().chain(memory).collect(),
        };

        let aim =
            Aim { reshape: true, overload_limit: Some(judge.limit()), ..Aim::new(Policy::Azure) };
        let Ok(tuning) = Tuning::search(record.setting, history, conditions, aim, drop) else {
            return Ok(assessment);
        };
        let rules =
            if tuning.improved { tuning.validation } else { tuning.original().outcome.figures };
        let (fixed_units, fixed) = judge.fixed();
        let azure = judge.offer(&rules);
        assessment.tuned = conditions.within_quota(tuning.setting);

        // What runs now may be newer than the record, and a saving that it has made is no advice.
        let mut to_beat = assessment.today.monthly_cost;
        if settled.is_some() {
            to_beat = to_beat.min(judge.outlook(&throughout(&record, units)).monthly_cost);
        } else if is_scaled && subject.setting == Some(record.setting) && !tuning.improved {
            to_beat = to_beat.min(azure.outlook.monthly_cost);
        }

        // A setting that never lets it get small would hide what a forecast can do.
        let least = conditions.least();
        let own = subject.setting.filter(|&own| own == record.setting).filter(|own| {
            own.profiles.iter().any(|it| it.capacity.minimum <= least && !it.rules.is_empty())
        });
        assessment.runs_starter = own.is_none();
        let forecast = |overload_price| judge.forecast(own.unwrap_or(&starter), overload_price);
        let mut options =
            Options { fixed_units, fixed, azure, autobus: forecast(conditions.overload_price)? };

        let if_safe =
            Options { autobus: Offer { as_safe_as_today: true, ..options.autobus }, ..options };
        if !options.autobus.as_safe_as_today && if_safe.choose(to_beat) == Kind::Autobus {
            let overload_price = CAUTION * conditions.overload_price;
            let cautious = forecast(overload_price)?;
            if cautious.as_safe_as_today {
                (options.autobus, assessment.overload_price) = (cautious, Some(overload_price));
            }
        }
        Ok(Self { kind: options.choose(to_beat), options: Some(options), ..assessment })
    }

    /// What the option to take comes to.
    pub fn outlook(&self) -> Outlook {
        let offer =
            self.options.and_then(|it| it.all().into_iter().find(|&(kind, _)| kind == self.kind));
        offer.map_or(self.today, |(_, offer)| offer.outlook)
    }
}

impl Options {
    /// Each, the simplest first.
    pub fn all(&self) -> [(Kind, Offer); 3] {
        [(Kind::Fixed, self.fixed), (Kind::Azure, self.azure), (Kind::Autobus, self.autobus)]
    }

    fn choose(&self, to_beat: f64) -> Kind {
        let safe = self.all().into_iter().filter(|(_, offer)| offer.as_safe_as_today);
        let mut savings = safe.map(|(kind, it)| (kind, to_beat - it.outlook.monthly_cost));
        let best = savings.clone().map(|(_, saving)| saving).fold(0.0, f64::max);
        if best <= LEAST_SAVING * to_beat {
            return Kind::Keep;
        }
        savings
            .find(|&(_, saving)| saving >= NEARLY_ALL * best)
            .map_or(Kind::Keep, |(kind, _)| kind)
    }
}

/// Holds options up against what really happened.
struct Judge<'a> {
    record: &'a Backtest<'a>,
    /// What one billed unit-hour of the replay adds to a month's bill.
    monthly_price: f64,
}

impl<'a> Judge<'a> {
    fn new(record: &'a Backtest<'a>, regions: u32) -> Self {
        Self { record, monthly_price: record.monthly_price() * f64::from(regions) }
    }

    /// The most overloaded minutes that count as no more than today.
    fn limit(&self) -> usize {
        self.record.baseline.outcome.figures.overload_minutes + slack(self.record)
    }

    fn outlook(&self, figures: &Figures) -> Outlook {
        Outlook {
            monthly_cost: cents(figures.billed_unit_hours * self.monthly_price),
            overload_minutes: figures.overload_minutes,
        }
    }

    fn offer(&self, figures: &Figures) -> Offer {
        Offer { outlook: self.outlook(figures), as_safe_as_today: is_as_safe(figures, self.record) }
    }

    fn fixed(&self) -> (Units, Offer) {
        let (ladder, mut size) = (self.record.conditions.ladder, self.record.conditions.least());
        loop {
            let offer = self.offer(&throughout(self.record, size));
            if offer.as_safe_as_today || ladder.above(size) == size {
                return (size, offer);
            }
            size = ladder.above(size);
        }
    }

    /// The bill is that of all the days, the first included.
    fn forecast(&self, setting: &Setting, overload_price: f64) -> Result<Offer, Error> {
        let Backtest { history, conditions, .. } = *self.record;
        let half = SignedDuration::from_mins(self.record.scored_minutes() as i64 / 2);
        let warmup = FORECAST_FIRST_DAYS.min(half);
        let conditions = Conditions { warmup, overload_price, ..conditions.clone() };
        let later = Backtest::run(setting, history, &conditions, &[Policy::Predictive])?;
        let outcome = &later.runs[0].outcome;
        let whole = self.outlook(&self.record.replay.score(&outcome.units));
        Ok(Offer {
            outlook: Outlook { overload_minutes: outcome.figures.overload_minutes, ..whole },
            as_safe_as_today: is_as_safe(&outcome.figures, &later),
        })
    }
}

fn throughout(record: &Backtest<'_>, size: Units) -> Figures {
    record.replay.score(&vec![size; record.history.minutes()])
}

fn slack(record: &Backtest<'_>) -> usize {
    (SLACK_MINUTES_A_MONTH * record.scored_minutes() as f64 / (60.0 * HOURS_A_MONTH)) as usize
}

/// Overload that lasts no longer than today's but goes far deeper is not the same overload.
fn is_as_safe(figures: &Figures, record: &Backtest<'_>) -> bool {
    let (today, slack) = (&record.baseline.outcome.figures, slack(record));
    figures.overload_minutes <= today.overload_minutes + slack
        && figures.weighted_overload_minutes <= today.weighted_overload_minutes + 2 * slack
}

pub(super) fn cents(amount: f64) -> f64 {
    (100.0 * amount).round() / 100.0
}
