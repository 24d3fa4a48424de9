//! Checks on what rules do, alone and together.

use autobus_arm::autoscale::ErrorKind;
use autobus_engine::{Aggregation, Direction, Metric, Operator, PredictiveMode, words};

use super::context::{Context, RuleAt};
use super::{Check, Severity};

pub(super) const CHECKS: &[Check] = &[
    Check {
        code: "no-scale-in-rule",
        severity: Severity::Warning,
        title: "Nothing scales back in",
        about: "A profile with room between its bounds has an Increase rule and no Decrease rule. It keeps the \
                size of its highest peak, and is billed for it.",
        run: no_scale_in,
    },
    Check {
        code: "no-scale-out-rule",
        severity: Severity::Warning,
        title: "Nothing scales out",
        about: "A profile with room between its bounds has a Decrease rule, and neither a rule nor another profile \
                ever raises the size. A profile with room and no rules at all only bounds the size that it finds, \
                which is a note. Neither is reported if `scaleMode` is `Enabled`.",
        run: no_scale_out,
    },
    Check {
        code: "flapping-thresholds",
        severity: Severity::Warning,
        title: "The thresholds are too close for scale-in to happen",
        about: "Before it scales in, Azure works out what the metric would be on the smaller size, and stays put \
                if that would fire an Increase rule. A namespace's step halves it, so the scale-in threshold can \
                be at most half the scale-out one. For other targets the step down to the minimum is judged. \
                Of several Decrease rules on one metric the strictest counts. Memory is left to `memory-flapping-estimate`.",
        run: flapping,
    },
    Check {
        code: "inverted-rule",
        severity: Severity::Warning,
        title: "A rule scales the wrong way",
        about: "A Decrease rule fires on high load, or an Increase rule on low load, usually after one rule was \
                copied from the other. Metrics of what is available, free, idle or remaining are left alone.",
        run: inverted,
    },
    Check {
        code: "direction-none",
        severity: Severity::Warning,
        title: "A rule has no direction",
        about: "`direction` is `None`, as `az monitor autoscale rule create --scale to N` writes it. Azure \
                evaluates only Increase and Decrease rules.",
        run: direction_none,
    },
    Check {
        code: "duration-refused",
        severity: Severity::Error,
        title: "Azure refuses this duration",
        about: "Azure takes a grain of whole minutes, a grain or a window of 1 minute to 12 hours, a window no \
                shorter than its grain, a cooldown of 1 minute to 1 week, and a look-ahead of 1 to 60 minutes. A \
                local namespace also runs durations of seconds; switch this check off for a setting that is only \
                for rehearsal.",
        run: duration_refused,
    },
];

fn no_scale_in(context: &Context<'_>) {
    for profile in context.profiles().filter(|profile| !profile.is_fixed()) {
        let may_scale_in =
            profile.rules().any(|rule| rule.direction.is_none() || rule.goes(Direction::Decrease));
        let Some(out) =
            profile.rules().find(|rule| rule.goes(Direction::Increase)).filter(|_| !may_scale_in)
        else {
            continue;
        };
        let peak = profile
            .maximum
            .map_or_else(|| "its maximum".to_owned(), |maximum| context.size(maximum));
        let metric = out.metric.as_ref().map_or("the same metric", |metric| &metric.name);
        let below = out
            .out_above()
            .filter(|_| !out.reads(Metric::is_memory))
            .map(|threshold| format!(", such as below {}", out.amount((threshold / 3.0).ceil())));
        let until = match context.profiles().count() {
            1 => "from then on",
            _ => "for as long as that profile runs",
        };
        context
            .report(out.action_path("direction"), format!("{profile} can climb to {peak} and nothing brings it back, so the peak size is billed {until}"))
            .remedy(format!("Add a Decrease rule on {metric}{}.", below.unwrap_or_default()));
    }
}

fn no_scale_out(context: &Context<'_>) {
    if context.draft.predictive.mode == PredictiveMode::Enabled {
        return;
    }
    let only_scales_in = context.rules().all(|rule| rule.goes(Direction::Decrease));
    for profile in context.profiles() {
        let Some((minimum, maximum)) = profile.range() else { continue };
        let is_raised = context.profiles().any(|other| other.minimum.is_none_or(|it| it > minimum));
        let (least, most) = (context.size(minimum), context.size(maximum));
        match profile.rules().next() {
            None => context
                .report(profile.path("capacity.maximum"), format!("{profile} allows {minimum} to {most} but has no rules, so it keeps whatever size it finds in that range"))
                .remedy("Add rules, or make the minimum and the maximum the same.")
                .note_if(true),
            Some(rule) if only_scales_in && !is_raised => context
                .report(rule.action_path("direction"), format!("{profile} can sink to {least} and nothing brings it back, whatever the load"))
                .remedy(format!("Add an Increase rule, so that it can reach {most}.")),
            Some(_) => continue,
        };
    }
}

/// Whether another scale-in rule on the same metric is, or may be, the harder one to meet.
fn is_outdone(rule: RuleAt<'_>, below: f64) -> bool {
    let others = rule.profile.rules().filter(|other| other.goes(Direction::Decrease));
    others.filter(|other| other.fires_high() == Some(false)).any(|other| {
        scale_between(rule, other)
            .is_some_and(|scale| other.threshold.is_none_or(|it| it < below * scale))
    })
}

fn flapping(context: &Context<'_>) {
    for rule in context
        .rules()
        .filter(|rule| !rule.profile.is_fixed() && rule.reads(|metric| !metric.is_memory()))
    {
        let Some(below) = rule.in_below().filter(|&below| !is_outdone(rule, below)) else {
            continue;
        };
        let (ratio, step) = match rule.profile.minimum.map(|minimum| minimum.0.max(1)) {
            _ if context.is_service_bus() => (2.0, "halving the units".to_owned()),
            Some(least) => (
                f64::from(least + 1) / f64::from(least),
                format!("going from {} instances to {least}", least + 1),
            ),
            None => (1.0, "any step in".to_owned()),
        };
        let outs = rule
            .profile
            .rules()
            .filter_map(|out| Some((out, out.out_above()?, scale_between(rule, out)?)));
        let tightest = outs.min_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)));
        let Some((out, above, scale)) =
            tightest.filter(|(_, above, scale)| below * ratio * scale > above + 1e-9)
        else {
            continue;
        };
        let highest = (above / scale / ratio * 100.0).floor() / 100.0;
        let problem = format!(
            "{rule} scales in below {}, but {step} turns that into about {}, above the {} that scales out, so \
             that step is skipped until {} is at or under {}",
            rule.amount(below),
            out.amount(below * ratio * scale),
            out.amount(above),
            rule.metric.as_ref().map(words::metric).unwrap_or_default(),
            rule.amount(highest),
        );
        context
            .report(rule.trigger_path("threshold"), problem)
            .remedy(format!("The highest threshold that works is {highest}."))
            .replace(highest);
    }
}

/// What a value of one rule comes to as a value of the other, if both measure the same thing.
fn scale_between(from: RuleAt<'_>, to: RuleAt<'_>) -> Option<f64> {
    let (one, other) = (from.metric.as_ref()?, to.metric.as_ref()?);
    let is_same = one.name.eq_ignore_ascii_case(&other.name)
        && (&one.resource, &one.dimensions, from.divide_per_instance)
            == (&other.resource, &other.dimensions, to.divide_per_instance);
    let adds_up = |rule: RuleAt<'_>| {
        matches!(rule.aggregation, Some(Aggregation::Total | Aggregation::Count))
    };
    match (is_same, adds_up(from), adds_up(to)) {
        (true, false, false) => Some(1.0),
        (true, true, true) => {
            Some(to.window?.div_duration_f64(from.window.filter(|window| !window.is_zero())?))
        }
        _ => None,
    }
}

fn inverted(context: &Context<'_>) {
    let measures_load = |metric: &Metric| {
        let name = metric.name.to_lowercase();
        !["availab", "free", "idle", "remaining", "health"].iter().any(|word| name.contains(word))
    };
    for rule in context.rules().filter(|rule| rule.reads(measures_load)) {
        let (asks, side, harm) = match (rule.direction, rule.fires_high()) {
            (Some(Direction::Decrease), Some(true)) => {
                ("less", "above", "it never shrinks an idle target")
            }
            (Some(Direction::Increase), Some(false)) => {
                ("more", "below", "it never grows a busy target")
            }
            _ => continue,
        };
        let meant = match rule.operator {
            Some(Operator::GreaterThan) => Operator::LessThan,
            Some(Operator::GreaterThanOrEqual) => Operator::LessThanOrEqual,
            Some(Operator::LessThan) => Operator::GreaterThan,
            _ => Operator::GreaterThanOrEqual,
        };
        let metric = rule.metric.as_ref().map(words::metric).unwrap_or_default();
        let threshold = rule
            .threshold
            .map_or_else(|| "its threshold".to_owned(), |threshold| rule.amount(threshold));
        context
            .report(
                rule.trigger_path("operator"),
                format!(
                    "{rule} asks for {asks} capacity when {metric} is {side} {threshold}, so {harm}"
                ),
            )
            .remedy(format!("`{meant}` was probably meant."))
            .replace_text(meant);
    }
}

fn direction_none(context: &Context<'_>) {
    for rule in context.rules().filter(|rule| rule.goes(Direction::None)) {
        let meant = if rule.fires_high() == Some(false) {
            Direction::Decrease
        } else {
            Direction::Increase
        };
        context
            .report(rule.action_path("direction"), format!("{rule} is neither scale-out nor scale-in, and users report that Azure does not act on it"))
            .remedy(format!("Set `{meant}`."))
            .replace_text(meant);
    }
}

fn duration_refused(context: &Context<'_>) {
    let errors = context.draft.problems.iter().chain(&context.draft.refused_by_azure);
    for error in errors.filter(|error| error.kind == ErrorKind::Duration) {
        context
            .relay(error)
            .remedy(format!("Azure takes {}.", error.replacement.as_deref().unwrap_or("\"PT5M\"")));
    }
}
