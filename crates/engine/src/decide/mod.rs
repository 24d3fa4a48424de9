//! One evaluation, in the order of "Understand autoscale settings in Azure Monitor".

mod rules;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::rules::{Evaluation, Wish};
use crate::forecast::Question;
use crate::{
    Advice, Capacity, Decision, Fallback, ForecastOptions, Ladder, Limit, Metrics, Policy,
    PredictiveMode, Reading, Reason, Sampling, Setting, Units,
};

/// What is true of the target now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    /// The units in force.
    pub units: Units,
    /// The sizes that the target can have.
    pub ladder: Ladder,
    /// When the last change by autoscale took effect. `None` if no cooldown can be running.
    pub last_change: Option<Timestamp>,
    /// The size that is on its way, while a change has not finished.
    pub resizing: Option<Units>,
    /// The least size whose quota holds the namespace's entities. It stops a scale-in, even one to
    /// the maximum, and never causes a scale-out.
    pub floor: Option<Units>,
    /// The directions in which nothing may move, bounds included.
    pub pause: Pause,
    /// A size to go to and keep, whatever the setting says.
    pub pinned: Option<Units>,
}

impl State {
    /// A target at rest, with nothing holding it back.
    pub fn new(units: Units, ladder: Ladder) -> Self {
        let pause = Pause::default();
        Self { units, ladder, last_change: None, resizing: None, floor: None, pause, pinned: None }
    }
}

/// Which directions are paused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pause {
    /// No scale-in.
    pub scale_in: bool,
    /// No scale-out.
    pub scale_out: bool,
}

/// How a setting is run for one target.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The policy. [`Setting::policy`] gives the one that the setting asks for.
    pub policy: Policy,
    /// How the target's metrics are measured.
    pub sampling: Sampling,
    /// What a forecast needs to know beyond the samples.
    pub forecast: ForecastOptions,
}

impl Options {
    /// Options with the forecast's defaults.
    pub fn new(policy: Policy, sampling: Sampling) -> Self {
        Self { policy, sampling, forecast: ForecastOptions::default() }
    }
}

/// Decides how many units the target should have at `now`.
///
/// The answer depends on the arguments alone, so a restart changes nothing, and a backtest decides
/// as the live loop does.
pub fn decide(
    setting: &Setting,
    state: &State,
    metrics: &impl Metrics,
    now: Timestamp,
    options: &Options,
) -> Decision {
    decide_under(setting.profile_at(now), setting, state, metrics, now, options)
}

/// [`decide`], for a caller that already knows [`Setting::profile_at`] for `now`.
pub fn decide_under(
    profile: Option<usize>,
    setting: &Setting,
    state: &State,
    metrics: &impl Metrics,
    now: Timestamp,
    options: &Options,
) -> Decision {
    let active = profile.and_then(|index| setting.profiles.get(index));
    let mut decision = Decision {
        time: now,
        policy: options.policy,
        profile,
        capacity: active.map(|active| active.capacity.on(state.ladder)),
        from: state.units,
        to: state.units,
        reason: Reason::Steady,
        limit: None,
        readings: Vec::new(),
        forecast: None,
        fallback: None,
    };

    let wish = match active.zip(decision.capacity) {
        _ if !setting.enabled => Wish::new(state.units, Reason::Disabled),
        None => Wish::new(state.units, Reason::NoProfile),
        Some((active, capacity)) => {
            let mut evaluation = Evaluation::new(active, capacity, state, metrics, now, options);
            match advise(setting, &evaluation, metrics, now, options) {
                Some(Ok(advice)) => decision.forecast = Some(advice),
                Some(Err(fallback)) => decision.fallback = Some(fallback),
                None => {}
            }
            let acting = decision.forecast.filter(|_| options.policy == Policy::Predictive);
            if acting.is_some() {
                evaluation.replace_cpu_rules();
            }
            let wish = by_bounds(capacity, state)
                .unwrap_or_else(|| evaluation.wish(acting.map(|advice| advice.units)));
            decision.readings = evaluation.readings;
            wish
        }
    };

    Wish { units: decision.to, reason: decision.reason, limit: decision.limit } =
        restrain(wish, state);
    decision
}

/// The forecast's advice, or why there is none. `None` if none was asked for.
fn advise(
    setting: &Setting,
    evaluation: &Evaluation<'_>,
    metrics: &impl Metrics,
    now: Timestamp,
    options: &Options,
) -> Option<Result<Advice, Fallback>> {
    let acts = match (options.policy, setting.predictive.mode) {
        (Policy::Predictive, _) => true,
        (Policy::Rules, PredictiveMode::ForecastOnly) => false,
        _ => return None,
    };
    if evaluation.readings.contains(&Reading::Missing) {
        return Some(Err(Fallback::MetricsMissing));
    }
    let Some(history) = metrics.demand() else {
        return Some(Err(Fallback::HistoryTooShort));
    };
    let Evaluation { capacity, state, .. } = *evaluation;
    let question = Question { history, setting, capacity, ladder: state.ladder, now, options };
    Some(if acts { question.advise(state.units) } else { question.shadow() })
}

/// The move, if any, that the bounds force. It is one jump, and no cooldown holds it back.
fn by_bounds(capacity: Capacity, state: &State) -> Option<Wish> {
    let State { units, ladder, .. } = *state;
    if units < capacity.minimum {
        Some(Wish::new(capacity.minimum, Reason::BelowMinimum))
    } else if units > capacity.maximum {
        Some(Wish::new(capacity.maximum, Reason::AboveMaximum))
    } else if !ladder.allows(units) {
        Some(Wish::new(ladder.round_up(units), Reason::NotASize))
    } else if capacity.minimum == capacity.maximum {
        Some(Wish::new(units, Reason::FixedSize))
    } else {
        None
    }
}

/// Applies what overrules the setting: a change in flight, a pin, a pause and the entity quota.
fn restrain(wish: Wish, state: &State) -> Wish {
    if let Some(to) = state.resizing {
        return Wish::new(state.units, Reason::Resizing { to });
    }
    let wish = match state.pinned {
        Some(pinned) => Wish::new(state.ladder.round_up(pinned), Reason::Pinned),
        None => wish,
    };
    let wanted = wish.units;
    let paused = (wanted < state.units && state.pause.scale_in)
        || (wanted > state.units && state.pause.scale_out);
    let floor = state.floor.map(|floor| state.ladder.round_up(floor).min(state.units));
    if paused && state.pinned.is_none() {
        Wish { units: state.units, limit: Some(Limit::Paused { wanted }), ..wish }
    } else if let Some(floor) = floor.filter(|&floor| wanted < floor) {
        Wish { units: floor, limit: Some(Limit::Floor { wanted }), ..wish }
    } else {
        wish
    }
}
