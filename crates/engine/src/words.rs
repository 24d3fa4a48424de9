//! Numbers, durations and rules as a person would say them, for every page that shows them.

use jiff::SignedDuration;

use crate::{
    Aggregation, Capacity, DimensionOperator, Direction, FixedDate, Metric, Operator, Profile,
    Rule, ScaleType, Schedule, Statistic, Trigger, Units,
};

/// A number with thousands separated and at most `decimals` decimals: `1,234.5`.
pub fn number(value: f64, decimals: usize) -> String {
    let fixed = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = fixed.split_once('.').unwrap_or((&fixed, ""));
    let mut text = String::new();
    for (index, digit) in whole.chars().enumerate() {
        if index > 0 && (whole.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    let fraction = fraction.trim_end_matches('0');
    if !fraction.is_empty() {
        text = format!("{text}.{fraction}");
    }
    if value < 0.0 && text != "0" { format!("-{text}") } else { text }
}

/// A count with its noun: `1 minute`, `2.5 minutes`.
pub fn count(value: f64, noun: &str) -> String {
    let number = number(value, usize::from(value.abs() < 10.0));
    let plural = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// A duration in the largest unit that divides it: `10 minutes`, `2 days`.
pub fn duration(duration: SignedDuration) -> String {
    let seconds = duration.as_secs();
    let (length, noun) = [(86_400, "day"), (3_600, "hour"), (60, "minute")]
        .into_iter()
        .find(|(length, _)| seconds != 0 && seconds % length == 0)
        .unwrap_or((1, "second"));
    count((seconds / length) as f64, noun)
}

/// A stretch of minutes, roughly: `45 minutes`, `6.5 hours`, `28 days`.
pub fn span(minutes: usize) -> String {
    match minutes {
        0..120 => count(minutes as f64, "minute"),
        120..2880 => count(minutes as f64 / 60.0, "hour"),
        _ => count(minutes as f64 / 1440.0, "day"),
    }
}

/// A profile's name as a person would say it. The portal and `az` name the profile that ends a
/// recurrence `{"name":"default","for":"weekend"}`, which is a copy of `default`.
pub fn profile_label(name: &str) -> &str {
    match name.split('"').collect::<Vec<_>>()[..] {
        [open, "name", _, label, _, "for", ..] if open.trim() == "{" => label,
        _ => name,
    }
}

/// A profile's bounds: `1 to 8 units`, `only 2 units`.
pub fn bounds(Capacity { minimum, maximum, .. }: Capacity) -> String {
    if minimum == maximum {
        format!("only {maximum:#}")
    } else {
        format!("{minimum} to {maximum:#}")
    }
}

/// A profile's bounds and schedule: `1 to 8 units, starting Sat, Sun at 18:00 (UTC)`.
pub fn profile(profile: &Profile) -> String {
    let when = match &profile.schedule {
        Schedule::Default => "whenever no other profile runs".to_owned(),
        Schedule::FixedDate(FixedDate { zone, start, end }) => {
            let [start, end] = [start, end].map(|&it| zone.local(it).strftime("%-d %b %Y %H:%M"));
            format!("from {start} to {end} ({zone})")
        }
        Schedule::Recurrence(weekly) => {
            let days: Vec<_> =
                weekly.days.iter().map(|day| format!("{day:?}")[..3].to_owned()).collect();
            let days = if days.len() == 7 { "daily".to_owned() } else { days.join(", ") };
            let times: Vec<_> = weekly.times().map(|it| it.strftime("%H:%M").to_string()).collect();
            format!("starting {days} at {} ({})", times.join(", "), weekly.zone)
        }
    };
    format!("{}, {when}", bounds(profile.capacity))
}

/// A metric with what narrows it: `CPU`, `ActiveMessages (EntityName orders)`.
pub fn metric(metric: &Metric) -> String {
    let name = match metric {
        _ if metric.is_cpu() => "CPU",
        _ if metric.is_memory() => "memory",
        _ => &metric.name,
    };
    format!("{name}{}", dimensions(metric))
}

/// A metric's dimensions, to follow its name: ` (EntityName orders or invoices)`. Another resource
/// than the target is written as one more, as in a metric file's header: ` (Resource jobs)`.
pub fn dimensions(metric: &Metric) -> String {
    let each = metric.dimensions.iter().map(|dimension| {
        let not = if dimension.operator == DimensionOperator::NotEquals { "not " } else { "" };
        format!(" ({} {not}{})", dimension.name, dimension.values.join(" or "))
    });
    let resource = metric.resource.as_deref().map(resource_name);
    each.chain(resource.map(|name| format!(" (Resource {name})"))).collect()
}

/// The name of a resource that is given by name or by id.
pub fn resource_name(resource: &str) -> &str {
    resource.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

/// What a trigger measures: `average CPU over 10 minutes`.
pub fn measure(trigger: &Trigger) -> String {
    let aggregation = match trigger.aggregation {
        Aggregation::Average => "average",
        Aggregation::Minimum => "lowest",
        Aggregation::Maximum => "highest",
        Aggregation::Total => "total",
        Aggregation::Count => "count of",
        Aggregation::Last => "latest",
    };
    let statistic = match (trigger.statistic, trigger.aggregation) {
        (Statistic::Average, _)
        | (Statistic::Min, Aggregation::Minimum)
        | (Statistic::Max, Aggregation::Maximum)
        | (Statistic::Sum, Aggregation::Total) => "",
        (Statistic::Min, _) => "minimum ",
        (Statistic::Max, _) => "peak ",
        (Statistic::Sum, _) => "summed ",
        (Statistic::Count, _) => "sample count of ",
    };
    let per = if trigger.divide_per_instance { " per unit" } else { "" };
    let (metric, window) = (metric(&trigger.metric), duration(trigger.window));
    format!("{aggregation} {statistic}{metric}{per} over {window}")
}

/// A value of a trigger's measure: `82.5%`. It gets the decimals that it needs to be told from the
/// threshold.
pub fn value(trigger: &Trigger, value: f64) -> String {
    let apart = |&decimals: &usize| number(value, decimals) != number(trigger.threshold, decimals);
    let counted =
        trigger.statistic == Statistic::Count || trigger.aggregation == Aggregation::Count;
    let percent = !counted && (trigger.metric.is_cpu() || trigger.metric.is_memory());
    let decimals = (1..6).find(apart).unwrap_or(6);
    format!("{}{}", number(value, decimals), if percent { "%" } else { "" })
}

/// A trigger's condition: `above 75%`.
pub fn condition(trigger: &Trigger) -> String {
    let operator = match trigger.operator {
        Operator::Equals => "exactly",
        Operator::NotEquals => "other than",
        Operator::GreaterThan => "above",
        Operator::GreaterThanOrEqual => "at least",
        Operator::LessThan => "below",
        Operator::LessThanOrEqual => "at most",
    };
    format!("{operator} {}", value(trigger, trigger.threshold))
}

/// A whole rule: `out one step when average CPU over 10 minutes is above 75% (cooldown 5 minutes)`.
pub fn rule(Rule { trigger, action }: &Rule) -> String {
    let step = match action.kind {
        ScaleType::ChangeCount => format!("by {}", action.value),
        ScaleType::PercentChangeCount => format!("by {}%", action.value),
        ScaleType::ExactCount => format!("to {:#}", Units(action.value)),
        ScaleType::ServiceAllowedNextValue => "one step".to_owned(),
    };
    let change = match action.direction {
        Direction::Increase => format!("out {step}"),
        Direction::Decrease => format!("in {step}"),
        Direction::None => "nothing (direction None)".to_owned(),
    };
    let (measure, condition) = (measure(trigger), condition(trigger));
    format!("{change} when {measure} is {condition} (cooldown {})", duration(action.cooldown))
}

/// Text with its first letter in upper case.
pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!(number(1_234_567.891, 1), "1,234,567.9");
        assert_eq!(number(-100.0, 2), "-100");
        assert_eq!(number(-0.001, 1), "0");
        assert_eq!(count(1.04, "minute"), "1 minute");
        assert_eq!(duration(SignedDuration::from_mins(90)), "90 minutes");
    }

    #[test]
    fn a_generated_profile_name_reads_as_the_profile_it_copies() {
        assert_eq!(profile_label(r#"{"name": "default", "for": "Thursdays"}"#), "default");
        assert_eq!(profile_label(r#"the "big" sale"#), r#"the "big" sale"#);
    }
}
