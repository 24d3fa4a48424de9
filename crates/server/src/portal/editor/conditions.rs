//! Profiles as Azure's portal shows them: as scale conditions, which can have an end time.
//!
//! A recurrence has only a start. The portal and `az` end one with a second recurring profile, a
//! copy of the default named `{"name":"<the default>","for":"<the profile that it ends>"}`; see
//! "Autoscale with multiple profiles". Here that profile is an *ending*. Conditions are only a view
//! of the profiles, so whatever does not fit the pattern shows as a condition of its own.

use autobus_engine::words::profile_label;
use jiff::civil::Time;
use serde_json::{Value, json};

use super::document::{get, list, put, text};

/// The days as Azure spells them, in the order in which they are shown.
pub(super) const DAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

const ZONE: &str = "recurrence.schedule.timeZone";

/// One card of the form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Condition {
    /// The profiles that hold its bounds and rules, all alike. Only the default has several.
    pub(super) profiles: Vec<usize>,
    /// Whether it runs when no other does.
    pub(super) is_default: bool,
    /// The profile that ends it, which belongs to the default.
    pub(super) ending: Option<usize>,
}

impl Condition {
    /// The profile that stands for it.
    pub(super) fn index(&self) -> usize {
        self.profiles[0]
    }
}

/// The conditions that `profiles` amount to, the default first.
pub(super) fn read(profiles: &[Value]) -> Vec<Condition> {
    let plain = profiles.iter().position(|it| !is_weekly(it) && it["fixedDate"].is_null());
    let mut others: Vec<_> = (0..profiles.len())
        .filter(|&index| Some(index) != plain)
        .map(|index| Condition { profiles: vec![index], is_default: false, ending: None })
        .collect();
    let mut default = Vec::from_iter(plain);

    // Microsoft's own guide has a `for` that names no profile, and `az` does not move the days of
    // an end that passes midnight. So either the name or the days will do, but both come first.
    for (by_name, by_days) in [(true, true), (true, false), (false, true)] {
        for (index, ending) in profiles.iter().enumerate() {
            let is_copy = default.first().is_none_or(|&first| is_alike(&profiles[first], ending));
            let (Some(ended), Some(end)) = (ended_name(ending), start(ending)) else { continue };
            let is_ended = |condition: &&mut Condition| {
                let profile = &profiles[condition.index()];
                condition.ending.is_none()
                    && ended_name(profile).is_none()
                    && start(profile).is_some()
                    && get(profile, ZONE) == get(ending, ZONE)
                    && (!by_name || profile["name"] == ended)
                    && (!by_days || days(ending) == end_days(profile, end))
            };
            if is_copy
                && !default.contains(&index)
                && let Some(condition) = others.iter_mut().find(is_ended)
            {
                condition.ending = Some(index);
                default.push(index);
            }
        }
    }
    others.retain(|condition| !default.contains(&condition.index()));
    let has_default = !default.is_empty();
    let default = Condition { profiles: default, is_default: true, ending: None };
    has_default.then_some(default).into_iter().chain(others).collect()
}

/// A condition's name.
pub(super) fn name(profile: &Value) -> String {
    label(profile, "name").unwrap_or_else(|| profile_label(&text(profile, "name")).to_owned())
}

/// Renames a condition, and the mentions of it in endings.
pub(super) fn rename(profiles: &mut [Value], condition: &Condition, new: &str) {
    for &index in &condition.profiles {
        let ended = ended_name(&profiles[index]);
        profiles[index]["name"] = ended.map_or(new.into(), |ended| ending_name(new, &ended));
    }
    if let Some(ending) = condition.ending {
        profiles[ending]["name"] = ending_name(&name(&profiles[ending]), new);
    }
}

/// Makes the weekly profile at `index` end at `end` on each of its days, or on the day after if
/// that passes midnight. `blank` becomes the default if there is none to hand over to.
pub(super) fn add_ending(profiles: &mut Vec<Value>, index: usize, end: Time, blank: Value) {
    let default = read(profiles).into_iter().find(|it| it.is_default).map(|it| it.index());
    let mut ending = default.map_or(blank, |default| profiles[default].clone());
    ending["name"] = ending_name(&name(&ending), &text(&profiles[index], "name"));
    profiles.push(ending);
    let last = profiles.len() - 1;
    align(profiles, index, last, end);
    // Beside a recurrence a plain default never runs, and Azure's portal leaves none.
    if let Some(plain) = default.filter(|&default| !is_weekly(&profiles[default])) {
        profiles.remove(plain);
    }
}

/// Takes an ending away. The default's last profile stays, as a plain default.
pub(super) fn remove_ending(profiles: &mut Vec<Value>, ending: usize) {
    if read(profiles).iter().any(|condition| condition.profiles == [ending]) {
        profiles[ending]["name"] = name(&profiles[ending]).into();
        put(&mut profiles[ending], "recurrence", Value::Null);
    } else {
        profiles.remove(ending);
    }
}

/// Gives an ending the days and zone of the profile that it ends, and the time `end`.
pub(super) fn align(profiles: &mut [Value], index: usize, ending: usize, end: Time) {
    let (zone, days) = (text(&profiles[index], ZONE), end_days(&profiles[index], end));
    profiles[ending]["recurrence"] = recurrence(&zone, &days, end);
}

/// A `recurrence` with one start on each of `days`.
pub(super) fn recurrence(zone: &str, days: &[&str], start: Time) -> Value {
    let (hours, minutes) = ([start.hour()], [start.minute()]);
    let schedule = json!({"timeZone": zone, "days": days, "hours": hours, "minutes": minutes});
    json!({"frequency": "Week", "schedule": schedule})
}

pub(super) fn is_weekly(profile: &Value) -> bool {
    profile["recurrence"].is_object()
}

/// The time at which a weekly profile starts, unless it has several.
pub(super) fn start(profile: &Value) -> Option<Time> {
    let only = |path| match list(profile, path) {
        [number] => number.as_i64()?.try_into().ok(),
        _ => None,
    };
    Time::new(only("recurrence.schedule.hours")?, only("recurrence.schedule.minutes")?, 0, 0).ok()
}

/// The days on which a weekly profile starts.
pub(super) fn days(profile: &Value) -> Vec<&'static str> {
    let listed = list(profile, "recurrence.schedule.days");
    DAYS.into_iter().filter(|day| listed.iter().any(|listed| listed == day)).collect()
}

/// The days on which a weekly profile that runs until `end` is over.
pub(super) fn end_days(profile: &Value, end: Time) -> Vec<&'static str> {
    let (starts, overnight) = (days(profile), start(profile).is_some_and(|start| end <= start));
    let started = |day: usize| starts.contains(&DAYS[(day + 7 - usize::from(overnight)) % 7]);
    (0..7).filter(|&day| started(day)).map(|day| DAYS[day]).collect()
}

fn is_alike(one: &Value, other: &Value) -> bool {
    one["capacity"] == other["capacity"] && list(one, "rules") == list(other, "rules")
}

fn ending_name(default: &str, ended: &str) -> Value {
    json!({"name": default, "for": ended}).to_string().into()
}

fn ended_name(profile: &Value) -> Option<String> {
    label(profile, "for")
}

/// A member of a name that is JSON.
fn label(profile: &Value, key: &str) -> Option<String> {
    let label: Value = serde_json::from_str(profile["name"].as_str()?).ok()?;
    label.get("for").and(label[key].as_str()).map(str::to_owned)
}
