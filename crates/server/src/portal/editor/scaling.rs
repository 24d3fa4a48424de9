//! How a condition scales: what the fields for its mode, bounds and rules do to a profile.

use autobus_arm::{NAMESPACE_TYPE, duration, metrics};
use autobus_engine::{CPU, Ladder, Units};
use serde_json::{Value, json};

use super::document::{get, list, list_mut, put, remove, retain, text};
use super::draft::{ASIDE, BLANK, swap_aside};
use super::typed;

pub(super) const LIMITS: [&str; 3] = ["minimum", "maximum", "default"];
pub(super) const AMOUNT: &str = "scaleAction.value";
pub(super) const NEXT_SIZE: &str = "ServiceAllowedNextValue";
pub(super) const DIMENSIONS: &str = "metricTrigger.dimensions";

/// What new parts of a setting are made from.
pub(super) struct Basis<'a> {
    /// The namespace's id.
    pub(super) target: &'a str,
    pub(super) ladder: Ladder,
    /// The namespace's size now.
    pub(super) units: Units,
}

impl Basis<'_> {
    /// A default condition, with room to scale and no rules yet.
    pub(super) fn blank_profile(&self) -> Value {
        json!({"name": "Default", "capacity": self.range(), "rules": []})
    }

    /// A further condition. It is a step up from now, but no jump from the maximum of `default`.
    pub(super) fn fixed_profile(&self, name: &str, default: Option<&Value>) -> Value {
        let ladder = self.ladder;
        let maximum = default.and_then(|it| text(it, "capacity.maximum").parse().ok());
        let maximum = maximum.unwrap_or(self.units);
        let units = ladder.above(self.units).max(ladder.below(maximum)).min(ladder.above(maximum));
        json!({"name": name, "capacity": capacity([units; 3]), "rules": []})
    }

    fn range(&self) -> Value {
        let (ladder, default) = (self.ladder, self.ladder.round_up(self.units));
        let minimum = ladder.round_up(Units(1));
        capacity([minimum, default.max(Units(4 * minimum.0)), default])
    }

    /// The two rules of Microsoft's guide: out above 75% CPU, and in below 25%.
    fn rule(&self, out: bool) -> Value {
        let (operator, threshold, direction) =
            if out { ("GreaterThan", 75, "Increase") } else { ("LessThan", 25, "Decrease") };
        json!({
            "metricTrigger": {
                "metricName": CPU,
                "metricNamespace": NAMESPACE_TYPE.to_lowercase(),
                "metricResourceUri": self.target,
                "timeGrain": "PT1M",
                "statistic": "Average",
                "timeWindow": "PT10M",
                "timeAggregation": "Average",
                "operator": operator,
                "threshold": threshold,
            },
            "scaleAction": {
                "direction": direction,
                "type": NEXT_SIZE,
                "value": "1",
                "cooldown": "PT5M",
            },
        })
    }
}

/// Whether a profile scales to a specific number of units, and not on a metric.
pub(super) fn is_fixed(profile: &Value) -> bool {
    profile[ASIDE]["isFixed"].as_bool().unwrap_or_else(|| {
        list(profile, "rules").is_empty()
            && get(profile, "capacity.minimum") == get(profile, "capacity.maximum")
    })
}

fn capacity(limits: [Units; 3]) -> Value {
    LIMITS.into_iter().zip(limits).map(|(key, units)| (key, units.to_string())).collect()
}

/// Edits a profile's bounds or rules.
pub(super) fn edit(
    profile: &mut Value,
    field: &[&str],
    value: &str,
    basis: &Basis<'_>,
) -> Option<()> {
    // Equal bounds and no rules may be only a step on the way, so the mode is noted and not inferred.
    let was_fixed = is_fixed(profile);
    let fixed = if field == ["mode"] { value == "fixed" } else { was_fixed };
    put(profile, &format!("{ASIDE}.isFixed"), fixed);
    match *field {
        ["mode"] if fixed != was_fixed => {
            let units = text(profile, "capacity.default").parse().unwrap_or(basis.units);
            if !swap_aside(profile, &["capacity", "rules"]) {
                put(profile, "capacity", if fixed { capacity([units; 3]) } else { basis.range() });
                put(profile, "rules", json!([]));
            }
        }
        ["units"] => put(profile, "capacity", capacity([value.parse().ok()?; 3])),
        ["capacity", limit] => put(profile, &format!("capacity.{limit}"), value),
        ["add-rule"] => {
            let rules = list_mut(profile, "rules");
            let going =
                |way| rules.iter().filter(|it| get(it, "scaleAction.direction") == way).count();
            let rule = basis.rule(going("Increase") <= going("Decrease"));
            rules.push(rule);
        }
        ["rule", rule, "remove"] => drop(remove(list_mut(profile, "rules"), rule.parse().ok()?)),
        ["rule", rule, ref field @ ..] => {
            edit_rule(
                list_mut(profile, "rules").get_mut(rule.parse::<usize>().ok()?)?,
                field,
                value,
            )?;
        }
        _ => return None,
    }
    Some(())
}

fn edit_rule(rule: &mut Value, field: &[&str], value: &str) -> Option<()> {
    match *field {
        [path] if !typed::accept(rule, path, value) => {}
        [path @ "metricTrigger.metricName"] => {
            let known = metrics::find(value).map_or(&[][..], |metric| metric.dimensions);
            list_mut(rule, DIMENSIONS).retain(|it| known.contains(&&*text(it, "DimensionName")));
            put(rule, path, value);
        }
        [path @ "metricTrigger.threshold"] => put(rule, path, typed::threshold(value)?),
        [AMOUNT] => put(rule, AMOUNT, typed::amount(value)?.to_string()),
        [path @ "metricTrigger.dividePerInstance"] => put(rule, path, value == "true"),
        [
            path
            @ ("metricTrigger.timeWindow" | "metricTrigger.timeGrain" | "scaleAction.cooldown"),
        ] => put(rule, path, duration::format(typed::duration(value)?)),
        ["operation"] => {
            let (direction, kind) = value.split_once(' ')?;
            put(rule, "scaleAction.direction", direction);
            put(rule, "scaleAction.type", kind);
            // The next size needs no amount, and a mistake in a field that is gone must not stay.
            if kind == NEXT_SIZE {
                typed::forget(rule, AMOUNT);
                put(rule, AMOUNT, "1");
            }
        }
        ["dimension", name, key] => {
            let dimensions = list_mut(rule, DIMENSIONS);
            let found = dimensions
                .iter()
                .position(|it| text(it, "DimensionName").eq_ignore_ascii_case(name));
            let index = found.unwrap_or_else(|| {
                dimensions
                    .push(json!({"DimensionName": name, "Operator": "Equals", "Values": BLANK}));
                dimensions.len() - 1
            });
            match key {
                "Operator" => put(&mut dimensions[index], key, value),
                _ if items(value).next().is_none() => put(&mut dimensions[index], "Values", BLANK),
                _ => put(&mut dimensions[index], "Values", Value::from_iter(items(value))),
            }
        }
        [path] if path.matches('.').count() == 1 => put(rule, path, value),
        _ => return None,
    }
    Some(())
}

/// Takes out a rule's dimensions that have no values. The form keeps them for their operators.
pub(super) fn drop_blanks(rule: &mut Value) {
    retain(rule, DIMENSIONS, |dimension| dimension["Values"] != BLANK);
}

/// The items of a list as people type one.
fn items(typed: &str) -> impl Iterator<Item = &str> {
    typed.split([',', ';']).map(str::trim).filter(|item| !item.is_empty())
}
