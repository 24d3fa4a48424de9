//! A setting that is being edited, and what each field of the form does to it.

use autobus_arm::{NAMESPACE_TYPE, duration, metrics};
use autobus_engine::{CPU, Ladder, Units};
use jiff::civil::Time;
use jiff::{SignedDuration, Timestamp, ToSpan};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::conditions::{self, Condition, DAYS};
use super::document::{get, list, list_mut, put, remove, text};

pub(super) const PROFILES: &str = "properties.profiles";
pub(super) const ENABLED: &str = "properties.enabled";
pub(super) const SCALE_MODE: &str = "properties.predictiveAutoscalePolicy.scaleMode";
pub(super) const LIMITS: [&str; 3] = ["minimum", "maximum", "default"];

const OFFICE_HOURS: [Time; 2] = [Time::constant(9, 0, 0, 0), Time::constant(17, 0, 0, 0)];

/// The state of the form.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Draft {
    /// The setting as a resource.
    pub(super) setting: Value,
    /// The revision that it was opened at, or 0 if it is new.
    pub(super) revision: i64,
    /// The size chosen under manual scale.
    pub(super) units: Option<Units>,
    /// The positions of the condition and the rule whose editor is open.
    pub(super) open_rule: Option<(usize, usize)>,
    /// The JSON as it was typed, which is ahead of `setting` while it cannot be read.
    pub(super) typed: Option<String>,
}

/// What new parts of a setting are made from.
pub(super) struct Basis<'a> {
    /// The namespace's id.
    pub(super) target: &'a str,
    pub(super) ladder: Ladder,
    /// The namespace's size now.
    pub(super) units: Units,
    /// The profiles as they are saved.
    pub(super) saved: &'a [Value],
}

impl Basis<'_> {
    /// A default condition, with room to scale and no rules yet.
    pub(super) fn blank_profile(&self) -> Value {
        json!({"name": "Default", "capacity": self.range(), "rules": []})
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
                "type": "ServiceAllowedNextValue",
                "value": "1",
                "cooldown": "PT5M",
            },
        })
    }
}

impl Draft {
    pub(super) fn profiles(&self) -> &[Value] {
        list(&self.setting, PROFILES)
    }

    pub(super) fn is_enabled(&self) -> bool {
        get(&self.setting, ENABLED) == true
    }

    /// Makes the edit that a field of Configure stands for. `None` means that it did not apply.
    pub(super) fn edit(&mut self, name: &str, value: &str, basis: &Basis<'_>) -> Option<()> {
        if !self.profiles().iter().all(Value::is_object) {
            return None;
        }
        match name.split('/').collect::<Vec<_>>()[..] {
            ["enabled"] => put(&mut self.setting, ENABLED, value == "true"),
            ["units"] => self.units = value.parse().ok(),
            ["predictive"] => put(&mut self.setting, SCALE_MODE, value),
            ["add-default"] => self.restructure().insert(0, basis.blank_profile()),
            ["add-condition"] => self.add_condition(basis),
            // An end time moves profiles about as it is typed, but leaves each condition in its place.
            ["condition", position, ref field @ ..] => {
                self.edit_condition(position.parse().ok()?, field, value, basis)?;
            }
            _ => return None,
        }
        Some(())
    }

    fn edit_condition(
        &mut self,
        position: usize,
        field: &[&str],
        value: &str,
        basis: &Basis<'_>,
    ) -> Option<()> {
        let all = conditions::read(self.profiles());
        let condition = all.get(position)?;
        let index = condition.index();
        let profiles = list_mut(&mut self.setting, PROFILES);
        match *field {
            ["name"] => conditions::rename(profiles, condition, value),
            ["remove"] if !condition.is_default => {
                let profiles = self.restructure();
                let index = without_ending(profiles, condition);
                remove(profiles, index)?;
            }
            ["schedule"] if !condition.is_default => {
                let zone = self.zone();
                let profiles = self.restructure();
                let index = without_ending(profiles, condition);
                schedule(profiles, index, value == "weekly", &zone, basis);
            }
            ["weekly", "end"] if value.is_empty() || condition.ending.is_none() => {
                let profiles = self.restructure();
                let index = without_ending(profiles, condition);
                conditions::add_ending(profiles, index, value.parse().ok()?, basis.blank_profile());
            }
            ["weekly", field] => edit_weekly(profiles, condition, field, value)?,
            ["dates", "timeZone"] => put(&mut profiles[index], "fixedDate.timeZone", value),
            ["dates", key @ ("start" | "end")] => {
                let time = value.parse::<jiff::civil::DateTime>().ok()?;
                put(&mut profiles[index], &format!("fixedDate.{key}"), time.to_string());
            }
            ["rule", rule, "toggle"] => {
                let rule = Some((position, rule.parse().ok()?));
                self.open_rule = if self.open_rule == rule { None } else { rule };
            }
            _ => {
                for &each in &condition.profiles {
                    edit_scaling(&mut profiles[each], field, value, basis)?;
                }
                match *field {
                    ["add-rule"] => {
                        self.open_rule =
                            Some((position, list(&profiles[index], "rules").len() - 1));
                    }
                    ["mode"] | ["rule", _, "remove"] => self.open_rule = None,
                    _ => {}
                }
            }
        }
        Some(())
    }

    fn add_condition(&mut self, basis: &Basis<'_>) {
        let zone = self.zone();
        let profiles = self.restructure();
        let taken: Vec<_> = profiles.iter().map(conditions::name).collect();
        let name = (1..).map(|n| format!("Condition {n}")).find(|name| !taken.contains(name));
        let size = capacity([basis.ladder.above(basis.units); 3]);
        // Of two profiles that start at once the first runs, and that should not be an ending.
        let all = conditions::read(profiles);
        let index = all.iter().filter_map(|it| it.ending).min().unwrap_or(profiles.len());
        profiles.insert(index, json!({"name": name, "capacity": size, "rules": []}));
        schedule(profiles, index, true, &zone, basis);
    }

    /// The profiles, for a change that moves them about.
    fn restructure(&mut self) -> &mut Vec<Value> {
        self.open_rule = None;
        list_mut(&mut self.setting, PROFILES)
    }

    /// The zone that the setting's schedules use so far.
    fn zone(&self) -> String {
        let paths = ["recurrence.schedule.timeZone", "fixedDate.timeZone"];
        let mut zones = self.profiles().iter().flat_map(|it| paths.map(|path| text(it, path)));
        zones.find(|zone| !zone.is_empty()).unwrap_or_else(|| "UTC".to_owned())
    }
}

/// Whether a profile scales to a specific number of units, and not on a metric.
pub(super) fn is_fixed(profile: &Value) -> bool {
    list(profile, "rules").is_empty()
        && get(profile, "capacity.minimum") == get(profile, "capacity.maximum")
}

fn capacity(limits: [Units; 3]) -> Value {
    LIMITS.into_iter().zip(limits).map(|(key, units)| (key, units.to_string())).collect()
}

/// Takes away a condition's ending, and says where the condition's own profile then is.
fn without_ending(profiles: &mut Vec<Value>, condition: &Condition) -> usize {
    let (index, count) = (condition.index(), profiles.len());
    let Some(ending) = condition.ending else { return index };
    conditions::remove_ending(profiles, ending);
    index - usize::from(ending < index && profiles.len() < count)
}

/// Gives a profile a schedule to start from: office hours, or all of tomorrow.
fn schedule(profiles: &mut Vec<Value>, index: usize, weekly: bool, zone: &str, basis: &Basis<'_>) {
    let profile = &mut profiles[index];
    if weekly {
        let [start, end] = OFFICE_HOURS;
        put(profile, "fixedDate", Value::Null);
        put(profile, "recurrence", conditions::recurrence(zone, &DAYS[..5], start));
        conditions::add_ending(profiles, index, end, basis.blank_profile());
    } else {
        let day = (Timestamp::now() + 24.hours()).strftime("%Y-%m-%d").to_string();
        let (start, end) = (format!("{day}T00:00:00"), format!("{day}T23:59:00"));
        put(profile, "recurrence", Value::Null);
        put(profile, "fixedDate", json!({"timeZone": zone, "start": start, "end": end}));
    }
}

fn edit_weekly(
    profiles: &mut [Value],
    condition: &Condition,
    field: &str,
    value: &str,
) -> Option<()> {
    let mut end = condition.ending.and_then(|ending| conditions::start(&profiles[ending]));
    let profile = &mut profiles[condition.index()];
    match field {
        "timeZone" => put(profile, "recurrence.schedule.timeZone", value),
        "end" => end = Some(value.parse().ok()?),
        "start" => {
            let start: Time = value.parse().ok()?;
            put(profile, "recurrence.schedule.hours", [start.hour()]);
            put(profile, "recurrence.schedule.minutes", [start.minute()]);
        }
        day => {
            let before = conditions::days(profile);
            let stays =
                |each: &&str| if *each == day { value == "true" } else { before.contains(each) };
            put(
                profile,
                "recurrence.schedule.days",
                Value::from_iter(DAYS.into_iter().filter(stays)),
            );
        }
    }
    if let Some((ending, end)) = condition.ending.zip(end) {
        conditions::align(profiles, condition.index(), ending, end);
    }
    Some(())
}

/// Edits a profile's bounds or rules.
fn edit_scaling(profile: &mut Value, field: &[&str], value: &str, basis: &Basis<'_>) -> Option<()> {
    match *field {
        ["mode"] if value == "fixed" => {
            put(
                profile,
                "capacity",
                capacity([text(profile, "capacity.default").parse().ok()?; 3]),
            );
            list_mut(profile, "rules").clear();
        }
        ["mode"] => {
            // Someone who only looked at the other mode gets the saved rules back.
            let is_same = |it: &&Value| conditions::name(it) == conditions::name(profile);
            match basis.saved.iter().find(is_same).filter(|saved| !is_fixed(saved)) {
                Some(saved) => {
                    put(profile, "capacity", saved["capacity"].clone());
                    put(profile, "rules", list(saved, "rules"));
                }
                None => put(profile, "capacity", basis.range()),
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
    const DIMENSIONS: &str = "metricTrigger.dimensions";
    match *field {
        [path @ "metricTrigger.metricName"] => {
            let known = metrics::find(value).map_or(&[][..], |metric| metric.dimensions);
            list_mut(rule, DIMENSIONS).retain(|it| known.contains(&&*text(it, "DimensionName")));
            put(rule, path, value);
        }
        [path @ "metricTrigger.threshold"] => {
            let number =
                value.parse().ok().or_else(|| serde_json::Number::from_f64(value.parse().ok()?));
            put(rule, path, number.map_or_else(|| value.into(), Value::Number));
        }
        [path @ "metricTrigger.dividePerInstance"] => put(rule, path, value == "true"),
        [
            path
            @ ("metricTrigger.timeWindow" | "metricTrigger.timeGrain" | "scaleAction.cooldown"),
        ] => {
            put(
                rule,
                path,
                typed_duration(value).map_or_else(|| value.to_owned(), duration::format),
            );
        }
        ["operation"] => {
            let (direction, kind) = value.split_once(' ')?;
            put(rule, "scaleAction.direction", direction);
            put(rule, "scaleAction.type", kind);
        }
        ["dimension", name, key] => {
            let dimensions = list_mut(rule, DIMENSIONS);
            let found = dimensions
                .iter()
                .position(|it| text(it, "DimensionName").eq_ignore_ascii_case(name));
            let index = found.unwrap_or_else(|| {
                dimensions.push(json!({"DimensionName": name, "Operator": "Equals", "Values": []}));
                dimensions.len() - 1
            });
            match key {
                "Operator" => put(&mut dimensions[index], key, value),
                _ => put(&mut dimensions[index], "Values", Value::from_iter(items(value))),
            }
            dimensions.retain(|it| !list(it, "Values").is_empty());
        }
        [path] if path.matches('.').count() == 1 => put(rule, path, value),
        _ => return None,
    }
    Some(())
}

/// The items of a list as people type one.
pub(super) fn items(typed: &str) -> impl Iterator<Item = &str> {
    typed.split([',', ';']).map(str::trim).filter(|item| !item.is_empty())
}

/// A bare number is minutes, as on Azure's page; `30s`, `2 hours` and `PT5M` are read too.
fn typed_duration(typed: &str) -> Option<SignedDuration> {
    match typed.trim().parse::<f64>() {
        Ok(minutes) => SignedDuration::try_from_secs_f64((minutes * 60.0).round()).ok(),
        Err(_) => typed.trim().parse().ok(),
    }
}
