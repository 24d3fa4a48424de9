//! Checks on sizes, and on the steps between them.

use autobus_arm::autoscale::ErrorKind;
use autobus_arm::json::Lookup;
use autobus_arm::words::list;
use autobus_engine::{Action, Direction, Ladder, ScaleType, Units};

use super::context::{Context, RuleAt};
use super::setting::is_handed_over;
use super::{Check, Severity};

pub(super) const CHECKS: &[Check] = &[
    Check {
        code: "invalid-messaging-units",
        severity: Severity::Error,
        title: "A namespace cannot have this size",
        about: "A minimum, maximum or default for a namespace is not 1, 2, 4, 8 or 16, times its partitions. The \
                partitions are read from the namespace in the same template, or else from `--partitions`.",
        run: invalid_units,
    },
    Check {
        code: "capacity-out-of-order",
        severity: Severity::Error,
        title: "The minimum, default and maximum are out of order",
        about: "Azure requires minimum <= default <= maximum. The usual cause is a minimum that was raised while \
                the default stayed.",
        run: out_of_order,
    },
    Check {
        code: "step-off-ladder",
        severity: Severity::Warning,
        title: "A rule can ask for a size that does not exist",
        about: "From some size within the profile's bounds, the action asks a namespace for a size such as 3. \
                `ServiceAllowedNextValue` always goes to the next one that exists.",
        run: step_off_ladder,
    },
    Check {
        code: "step-exceeds-range",
        severity: Severity::Warning,
        title: "A rule's step is wider than its profile's range",
        about: "A `ChangeCount` is more than the maximum less the minimum. Azure has been seen to refuse that.",
        run: step_exceeds_range,
    },
    Check {
        code: "capacity-in-template",
        severity: Severity::Warning,
        title: "Each deployment resets the namespace's units",
        about: "The template states `sku.capacity` for a namespace that it also autoscales. Every deployment puts \
                that size back, even at peak load, and the rules must climb again one cooldown at a time. \
                autobus keeps the units that a template leaves out; Azure does not document whether it does. In \
                Terraform, which needs a `capacity`, write `ignore_changes = [capacity]`.",
        run: capacity_in_template,
    },
];

fn invalid_units(context: &Context<'_>) {
    let Some(sizes) = context.ladder.sizes() else { return };
    for profile in context.profiles() {
        for (key, units) in [
            ("minimum", profile.minimum),
            ("maximum", profile.maximum),
            ("default", profile.default),
        ] {
            let Some(units) = units.filter(|&units| !context.ladder.allows(units)) else {
                continue;
            };
            let mut nearest =
                vec![context.ladder.round_down(units), context.ladder.round_up(units)];
            let better = nearest[usize::from(key != "maximum")];
            nearest.dedup();
            let partitions = [2, 4]
                .into_iter()
                .find(|&partitions| Ladder::ServiceBus { partitions }.allows(units));
            let hint = match partitions.filter(|_| context.ladder == Ladder::SERVICE_BUS) {
                Some(partitions) => format!(
                    " If the namespace has {partitions} partitions, say so with --partitions {partitions}."
                ),
                None => String::new(),
            };
            let problem = format!(
                "the {key} of {profile} is {units}, but the namespace can have only {} units",
                list(sizes, "or")
            );
            context
                .report(profile.path(&format!("capacity.{key}")), problem)
                .remedy(format!("Use {}.{hint}", list(nearest, "or")))
                .replace_text(better);
        }
    }
}

fn out_of_order(context: &Context<'_>) {
    for error in
        context.draft.problems.iter().filter(|error| error.kind == ErrorKind::CapacityOrder)
    {
        let profile = context
            .profiles()
            .find(|profile| error.path.ends_with(&profile.path("capacity.default")));
        let bounds = profile.and_then(|profile| profile.minimum.zip(profile.maximum));
        let allowed = bounds.and_then(|(minimum, maximum)| match context.ladder.sizes() {
            Some(sizes) => Some(list(
                sizes.into_iter().filter(|size| (minimum..=maximum).contains(size)),
                "or",
            ))
            .filter(|sizes| !sizes.is_empty()),
            None => Some(format!("from {minimum} to {maximum}")),
        });
        context.relay(error).remedy(match allowed {
            Some(allowed) => format!("`default` must be {allowed}."),
            None => "Keep minimum <= default <= maximum.".to_owned(),
        });
    }
}

/// Each size within the bounds from which a rule asks for one that does not exist, with that one.
fn missteps(context: &Context<'_>, rule: RuleAt<'_>) -> Option<Vec<(Units, Units)>> {
    let (ladder, sizes @ [smallest, .., largest]) = (context.ladder, context.ladder.sizes()?);
    let action = Action {
        direction: rule.direction?,
        kind: rule.kind?,
        value: rule.value?,
        cooldown: Default::default(),
    };
    let least = ladder.round_up(rule.profile.minimum.unwrap_or(smallest));
    let most = ladder.round_down(rule.profile.maximum.unwrap_or(largest)).max(least);
    let steps = sizes
        .into_iter()
        .filter(|size| (least..=most).contains(size))
        .map(|from| (from, action.asks_for(from, ladder).clamp(least, most)));
    Some(steps.filter(|&(_, to)| !ladder.allows(to)).collect())
        .filter(|steps: &Vec<_>| !steps.is_empty())
}

fn step_off_ladder(context: &Context<'_>) {
    for rule in context.rules() {
        let (Some(steps), Some(kind), Some(value)) =
            (missteps(context, rule), rule.kind, rule.value)
        else {
            continue;
        };
        if kind == ScaleType::ExactCount {
            let (below, above) =
                (context.ladder.round_down(Units(value)), context.ladder.round_up(Units(value)));
            context
                .report(
                    rule.action_path("value"),
                    format!("{rule} asks for exactly {value} units, which a namespace cannot have"),
                )
                .remedy(format!("Use {below} or {above}, or the type `ServiceAllowedNextValue`."))
                .replace_text(above);
        } else {
            let steps =
                list(steps.iter().map(|(from, to)| format!("from {from:#} for {to}")), "and");
            context
                .report(
                    rule.action_path("type"),
                    format!(
                        "with {kind} {value}, {rule} asks {steps}, which a namespace cannot have"
                    ),
                )
                .remedy("Use `ServiceAllowedNextValue`.")
                .replace_text(ScaleType::ServiceAllowedNextValue);
        }
    }
}

fn step_exceeds_range(context: &Context<'_>) {
    let steps = context
        .rules()
        .filter(|rule| rule.kind == Some(ScaleType::ChangeCount) && !rule.goes(Direction::None));
    for rule in steps.filter(|&rule| !rule.profile.is_fixed() && missteps(context, rule).is_none())
    {
        let (Some(minimum), Some(maximum), Some(value)) =
            (rule.profile.minimum, rule.profile.maximum, rule.value)
        else {
            continue;
        };
        let range = maximum.0 - minimum.0;
        if value > range {
            context
                .report(rule.action_path("value"), format!("{rule} changes the count by {value}, but the profile only spans {minimum} to {maximum}"))
                .remedy(format!("Use {range} or less."))
                .replace_text(range);
        }
    }
}

fn capacity_in_template(context: &Context<'_>) {
    let is_scaled = context.draft.enabled != Some(false) || is_handed_over(context);
    let Some(namespace) = context.found.namespace.as_ref().filter(|_| is_scaled) else { return };
    let Some(capacity) = namespace.at("sku.capacity") else { return };
    let size = capacity
        .as_integer()
        .map_or_else(|| "that size".to_owned(), |units| context.size(Units(units as u32)));
    let span = namespace.locate("sku.capacity");
    if !context.found.dialect.is_terraform() {
        context
            .report_at(span, format!("the template states `sku.capacity` for a namespace that it autoscales, so each deployment sends it back to {size}, whatever the load"))
            .remedy("Leave `capacity` out of the `sku`, and let the profile's `minimum` hold the floor.");
        return;
    }
    let problem = if context.found.may_keep_size {
        format!(
            "a plan or a state does not show whether the namespace ignores changes to `capacity`; unless it does, each apply sends it back to {size}, whatever the load"
        )
    } else {
        format!(
            "Terraform manages the `capacity` of a namespace that is autoscaled, so each apply sends it back to {size}, whatever the load"
        )
    };
    let is_azapi = namespace.member("apiVersion").is_some();
    let ignored = if is_azapi { "body.sku.capacity" } else { "capacity" };
    context
        .report_at(span, problem)
        .remedy(format!("Give the namespace `lifecycle {{ ignore_changes = [{ignored}] }}`."))
        .note_if(context.found.may_keep_size);
}
