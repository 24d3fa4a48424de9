//! Checks on what follows from a namespace's metrics being 5 to 10 minutes old.

use autobus_arm::words::list;
use autobus_engine::{
    Capacity, Direction, Ladder, Policy, Predictive, Profile, Rule, Schedule, Setting, Units, words,
};
use jiff::{SignedDuration, Timestamp};

use super::context::{Context, RuleAt};
use super::{Check, Severity};
use crate::History;
use crate::backtest::{Conditions, Replay};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);

pub(super) const CHECKS: &[Check] = &[
    Check {
        code: "scale-in-window-too-short",
        severity: Severity::Warning,
        title: "A scale-in rule looks at too little time",
        about: "A Decrease rule for a namespace has a `timeWindow` under 10 minutes. Its metrics can be 5 to 10 \
                minutes old, so a pause between two bursts removes units just before they are needed.",
        run: scale_in_window,
    },
    Check {
        code: "short-window",
        severity: Severity::Warning,
        title: "A window is shorter than Azure documents",
        about: "A `timeWindow` is 1 to 4 minutes. Azure documents 5 minutes as the least; it has been seen to \
                take less, but so short a window may hold no data yet.",
        run: short_window,
    },
    Check {
        code: "lag-oscillation",
        severity: Severity::Note,
        title: "On Azure these rules can swing for ever under a constant load",
        about: "Azure does not clear a rule's window when it scales, so with a cooldown shorter than the window \
                plus the lag it acts twice on the same old data, overshoots, and comes back. The profile's CPU \
                rules are replayed under constant loads, at lags of 5 and 10 minutes, and the first load on which \
                they do not settle is reported. The `rules` policy of autobus restates old samples, and settles.",
        run: oscillation,
    },
];

fn has_short_scale_in_window(context: &Context<'_>, rule: RuleAt<'_>) -> bool {
    context.is_service_bus()
        && rule.goes(Direction::Decrease)
        && rule.window.is_some_and(|window| window < 10 * MINUTE)
}

/// The rules with their windows, but for those of seconds, which `duration-refused` reports.
fn windows<'a>(context: &Context<'a>) -> impl Iterator<Item = (RuleAt<'a>, SignedDuration)> {
    context.rules().filter_map(|rule| Some((rule, rule.window.filter(|&window| window >= MINUTE)?)))
}

fn scale_in_window(context: &Context<'_>) {
    for (rule, window) in
        windows(context).filter(|&(rule, _)| has_short_scale_in_window(context, rule))
    {
        let problem = format!(
            "{rule} scales in on {} of data; metrics can be 5 to 10 minutes old, so a pause between two bursts \
             removes units just before they are needed",
            words::duration(window)
        );
        context
            .report(rule.trigger_path("timeWindow"), problem)
            .remedy("Use more than 10 minutes.")
            .replace_text("PT20M");
    }
}

fn short_window(context: &Context<'_>) {
    for (rule, window) in windows(context)
        .filter(|&(rule, window)| window < 5 * MINUTE && !has_short_scale_in_window(context, rule))
    {
        let problem = format!(
            "{rule} has a window of {}; Azure documents 5 minutes as the least, and may refuse it or find no data in it",
            words::duration(window)
        );
        context
            .report(rule.trigger_path("timeWindow"), problem)
            .remedy("Use 5 minutes or more.")
            .replace_text("PT5M");
    }
}

fn oscillation(context: &Context<'_>) {
    // The portal repeats a profile once for each recurrence that it ends.
    let mut tried = Vec::new();
    for profile in
        context.profiles().filter(|profile| context.is_service_bus() && !profile.is_fixed())
    {
        let on_cpu = || {
            profile
                .rules()
                .filter(|rule| rule.reads(|metric| metric.is_cpu() && metric.dimensions.is_empty()))
        };
        let rules: Option<Vec<_>> = on_cpu().map(|rule| rule.complete()).collect();
        let is_sound = on_cpu().all(|rule| {
            rule.out_above().or(rule.in_below()).is_some() || rule.goes(Direction::None)
        });
        let scale_in = on_cpu().find(|rule| rule.in_below().is_some());
        let (Some(rules), Some(capacity), Some(scale_in), true) =
            (rules, profile.capacity(), scale_in, is_sound)
        else {
            continue;
        };
        if tried.contains(&(capacity, rules.clone())) {
            continue;
        }
        if let Some(Swing { load, lag, sizes, period }) = swing(context, capacity, &rules) {
            let problem = format!(
                "once {profile} is on {:#}, a constant load of {}% of one unit sends it through {} units and round \
                 again every {period} minutes, because Azure acts twice on metrics that are {lag} minutes old",
                capacity.on(context.ladder).maximum,
                words::number(100.0 * load, 0),
                list(sizes, "and"),
            );
            let enough = scale_in.window.unwrap_or_default() + 10 * MINUTE;
            let remedy = format!(
                "Make each cooldown as long as its rule's window plus the lag ({} here). The `rules` policy of autobus settles without that.",
                words::duration(enough)
            );
            context.report(scale_in.action_path("cooldown"), problem).remedy(remedy);
        }
        tried.push((capacity, rules));
    }
}

/// A profile that has been replayed, and what came of it.
pub(super) struct Trial {
    of: (Ladder, Capacity, Vec<Rule>),
    swing: Option<Swing>,
}

/// A cycle that a constant load sets off.
#[derive(Clone)]
struct Swing {
    load: f64,
    lag: i32,
    sizes: Vec<Units>,
    period: usize,
}

fn swing(context: &Context<'_>, capacity: Capacity, rules: &[Rule]) -> Option<Swing> {
    let (mut trials, of) =
        (context.earlier.trials.borrow_mut(), (context.ladder, capacity, rules.to_vec()));
    match trials.iter().find(|trial| trial.of == of) {
        Some(trial) => trial.swing.clone(),
        None => {
            trials.push_mut(Trial { of, swing: find_swing(context, capacity, rules) }).swing.clone()
        }
    }
}

fn find_swing(context: &Context<'_>, capacity: Capacity, rules: &[Rule]) -> Option<Swing> {
    let capacity = capacity.on(context.ladder);
    let profile = Profile {
        name: String::new(),
        capacity,
        rules: rules.to_vec(),
        schedule: Schedule::Default,
    };
    let setting =
        Setting { enabled: true, profiles: vec![profile], predictive: Predictive::default() };
    // To overshoot on the way in takes three sizes, or else the flapping estimate sees it coming.
    let sizes = context
        .ladder
        .sizes()?
        .into_iter()
        .filter(|size| (capacity.minimum..=capacity.maximum).contains(size));
    let longest = rules.iter().map(|rule| rule.trigger.window.max(rule.action.cooldown)).max()?;
    if sizes.count() < 3 || longest > 120 * MINUTE {
        return None;
    }
    let minutes = 16 * (longest.as_mins() as usize + 10);
    let loads = (2..)
        .map(|step| f64::from(step * capacity.minimum.0) / 10.0)
        .take_while(|&load| load < f64::from(capacity.maximum) / 2.0);
    for lag in [5, 10] {
        let hasty = |rule: &Rule| {
            rule.action.direction == Direction::Decrease
                && rule.action.cooldown < rule.trigger.window + lag * MINUTE
        };
        let conditions = Conditions {
            lag: lag * MINUTE,
            start_units: Some(capacity.maximum),
            ladder: context.ladder,
            ..Conditions::default()
        };
        for load in loads.clone().filter(|_| rules.iter().any(hasty)) {
            let history = History::of_demand(Timestamp::UNIX_EPOCH, vec![Some(load); minutes]);
            let mut changes = Vec::new();
            let replay = Replay::new(&setting, &history, &conditions).ok()?;
            replay.run(&setting, Policy::Azure, |change| {
                changes.push((change.minute, change.decision.to))
            });
            if let Some((sizes, period)) = last_cycle(&changes, minutes) {
                return Some(Swing { load, lag, sizes, period });
            }
        }
    }
    None
}

/// The sizes and the minutes of the cycle that the changes end in, if they went round it twice alike
/// and were still going at the end.
fn last_cycle(changes: &[(usize, Units)], minutes: usize) -> Option<(Vec<Units>, usize)> {
    let steps: Vec<_> = changes.windows(2).map(|pair| (pair[1].0 - pair[0].0, pair[1].1)).collect();
    let cycle = (2..=steps.len() / 2).find_map(|length| {
        let (earlier, last) = steps[steps.len() - 2 * length..].split_at(length);
        (earlier == last).then_some(last)
    })?;
    let period = cycle.iter().map(|(wait, _)| wait).sum();
    let mut sizes: Vec<_> = cycle.iter().map(|&(_, size)| size).collect();
    let top = (0..sizes.len()).max_by_key(|&index| sizes[index])?;
    sizes.rotate_left(top);
    (changes.last()?.0 + period >= minutes).then_some((sizes, period))
}
