//! One evaluation, in the order of "Understand autoscale settings in Azure Monitor", with the
//! guards after the rules.

mod rules;

use jiff::Timestamp;

use self::rules::Evaluation;
use crate::decision::Wish;
use crate::forecast::Question;
use crate::guard::Guards;
use crate::load::Signals;
use crate::{
    Advice, Capacity, Decision, Fallback, Limit, Metrics, Options, Policy, PredictiveMode, Reading,
    Reason, Setting, State, Units,
};

/// Bounds the search for a size that may be scaled in to. The largest target that Azure scales has
/// 1,000 instances.
const MOST_SIZES_TRIED: usize = 100_000;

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
    let signals = Signals::new(metrics, active.filter(|_| setting.enabled), &options.sampling, now);
    let guards = Guards::new(&signals, state, options, now);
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
        overload: guards.overload,
        notice: None,
        learned: None,
    };

    let running = active.zip(decision.capacity).filter(|_| setting.enabled);
    let wish = match running {
        None if setting.enabled => Wish::new(state.units, Reason::NoProfile),
        None => Wish::new(state.units, Reason::Disabled),
        Some((profile, capacity)) => {
            let mut evaluation =
                Evaluation::new(profile, capacity, state, metrics, &signals, now, options);
            let (ladder, lessons) = (state.ladder, &guards.lessons);
            let question = Question { setting, profile, capacity, ladder, lessons, now, options };
            match advise(question, &evaluation, metrics) {
                Some(Ok(advice)) => decision.forecast = Some(advice),
                Some(Err(fallback)) => decision.fallback = Some(fallback),
                None => {}
            }
            let acting = decision.forecast.filter(|_| options.policy == Policy::Predictive);
            if acting.is_some() {
                evaluation.replace_cpu_scale_in();
            }
            let wish = by_bounds(capacity, state).unwrap_or_else(|| {
                let wish = evaluation.wish(acting.map(|advice| advice.units));
                let mut wish = guards.overrule(wish, profile, capacity);
                if options.single_steps {
                    wish = one_step(wish, evaluation.wish(None), state);
                }
                shorten_scale_in(wish, state, |size| {
                    evaluation.flaps(size).or_else(|| guards.forbids(size, wish.reason))
                })
            });
            decision.readings = evaluation.readings;
            wish
        }
    };

    Wish { units: decision.to, reason: decision.reason, limit: decision.limit } =
        restrain(wish, state);
    let may_grow = running.is_some_and(|(profile, capacity)| {
        let is_held = state.pinned.is_some() || state.pause.scale_out;
        state.units < capacity.maximum && guards.may_climb(profile) && !is_held
    });
    let is_growing = state.resizing.unwrap_or(decision.to) > state.units;
    (decision.notice, decision.learned) = guards.conclude(may_grow || is_growing);
    decision
}

/// The forecast's advice, or why there is none. `None` if none was asked for.
fn advise(
    question: Question<'_>,
    evaluation: &Evaluation<'_>,
    metrics: &impl Metrics,
) -> Option<Result<Advice, Fallback>> {
    let acts = match (question.options.policy, question.setting.predictive.mode) {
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
    let units = evaluation.state.units;
    Some(if acts { question.advise(history, units) } else { question.shadow(history) })
}

/// Cuts a jump of a guard or a forecast down to one size. What the rules ask for is the user's
/// `own`, and is never cut.
fn one_step(wish: Wish, own: Wish, &State { units, ladder, .. }: &State) -> Wish {
    let step = wish.units.clamp(ladder.below(units).min(units), ladder.above(units).max(units));
    let is_ours =
        matches!(wish.reason, Reason::Forecast | Reason::Overloaded | Reason::StepDidNotHelp);
    if is_ours && own.units > step.max(units) {
        own
    } else if is_ours && step != wish.units {
        Wish { units: step, limit: Some(Limit::SingleStep { wanted: wish.units }), ..wish }
    } else {
        wish
    }
}

/// Takes the smallest size from the wanted one upwards to which nothing objects.
fn shorten_scale_in(wish: Wish, state: &State, objection: impl Fn(Units) -> Option<Limit>) -> Wish {
    if wish.units >= state.units {
        return wish;
    }
    let Some(limit) = objection(wish.units) else { return wish };
    let units = std::iter::successors(Some(wish.units), |&units| Some(state.ladder.above(units)))
        .skip(1)
        .take_while(|&units| units < state.units)
        .take(MOST_SIZES_TRIED)
        .find(|&units| objection(units).is_none())
        .unwrap_or(state.units);
    Wish { units, limit: Some(limit), ..wish }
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
