//! A setting that is being edited, and what each field of the form does to it.

use autobus_arm::autoscale;
use autobus_engine::{Setting, Units};
use jiff::civil::Time;
use jiff::{Timestamp, ToSpan};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::conditions::{self, Condition, DAYS};
use super::document::{each_mut, get, list, list_mut, put, remove, retain, text};
use super::scaling::{self, Basis};
use super::typed;
use crate::portal::zones;

pub(super) const PROFILES: &str = "properties.profiles";
pub(super) const NOTIFICATIONS: &str = "properties.notifications";
pub(super) const ENABLED: &str = "properties.enabled";
pub(super) const SCALE_MODE: &str = "properties.predictiveAutoscalePolicy.scaleMode";

/// The member of a profile that holds its scale mode, and what it had under the mode and the kind of
/// schedule that are not chosen. There it follows the profile through every move and new name.
pub(super) const ASIDE: &str = "(aside)";
/// The values of a dimension, or the address of a webhook, whose field is empty.
pub(super) const BLANK: &str = "";

const OFFICE_HOURS: [Time; 2] = [Time::constant(9, 0, 0, 0), Time::constant(17, 0, 0, 0)];

/// The state of the form.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Draft {
    /// The setting as a resource, with what only the form needs: see [`ASIDE`] and [`BLANK`].
    pub(super) document: Value,
    /// What was stored when it was opened.
    pub(super) version: Version,
    /// The newer version for which Save was refused, and which alone may be overwritten.
    pub(super) refused: Option<Version>,
    /// Whether anything has been changed since it was opened.
    pub(super) is_edited: bool,
    /// The size that manual scale shows.
    pub(super) units: Option<Units>,
    /// The positions of the condition and the rule whose editor is open.
    pub(super) open_rule: Option<(usize, usize)>,
    /// Whether Tune may change maximums, fixed sizes and the schedule.
    pub(super) may_reshape: bool,
    /// What Tune changed, a sentence each.
    pub(super) tuned: Vec<String>,
    /// The JSON as it was typed, which is ahead of `setting` while it cannot be read.
    pub(super) typed: Option<String>,
    /// The control to which the last edit sends the keyboard.
    #[serde(skip)]
    pub(super) focus: Option<String>,
    /// The path of the value for which the last Save was refused, and why.
    #[serde(skip)]
    pub(super) refusal: Option<(String, String)>,
}

/// Tells one state of what is stored from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Version {
    /// The setting's, or 0 if there is none.
    pub(super) revision: i64,
    /// When the manual scale that stands was ordered. That changes no setting that is off already.
    pub(super) scaled_by_hand: Option<Timestamp>,
}

/// Text that a field could not take.
pub(super) struct Mistake {
    /// The part of the setting that the field belongs to.
    pub(super) path: String,
    /// The field's name.
    pub(super) field: String,
    pub(super) message: String,
}

impl Draft {
    /// The setting as it would be saved.
    pub(super) fn setting(&self) -> Value {
        let mut setting = self.document.clone();
        for profile in each_mut(&mut setting, PROFILES).filter(|it| it.is_object()) {
            put(profile, ASIDE, Value::Null);
            typed::forget_all(profile);
            for rule in each_mut(profile, "rules") {
                scaling::drop_blanks(rule);
                typed::forget_all(rule);
            }
        }
        for entry in each_mut(&mut setting, NOTIFICATIONS) {
            retain(entry, "webhooks", |webhook| webhook["serviceUri"] != BLANK);
        }
        setting
    }

    /// The setting in the engine's terms, unless it or one of its fields has an error.
    pub(super) fn understood(&self) -> Option<Setting> {
        let parsed = autoscale::parse(&self.setting()).ok()?;
        self.mistakes().is_empty().then_some(parsed.setting)
    }

    /// Each field that could not take its text. The kind of schedule that is not chosen has none.
    pub(super) fn mistakes(&self) -> Vec<Mistake> {
        let mut all = Vec::new();
        for (position, condition) in conditions::read(self.profiles()).iter().enumerate() {
            let profile = &self.profiles()[condition.index()];
            let path = format!("{PROFILES}[{}]", condition.index());
            let hidden = if conditions::is_weekly(profile) { "dates/" } else { "weekly/" };
            for (field, message) in typed::mistakes(profile).filter(|it| !it.0.starts_with(hidden))
            {
                let field = format!("condition/{position}/{field}");
                all.push(Mistake { path: path.clone(), field, message });
            }
            for (number, rule) in list(profile, "rules").iter().enumerate() {
                all.extend(typed::mistakes(rule).map(|(field, message)| Mistake {
                    path: format!("{path}.rules[{number}]"),
                    field: format!("condition/{position}/rule/{number}/{field}"),
                    message,
                }));
            }
        }
        for (index, entry) in list(&self.document, NOTIFICATIONS).iter().enumerate() {
            let webhooks = list(entry, "webhooks").iter().map(|it| text(it, "serviceUri"));
            for (position, _) in webhooks.enumerate().filter(|(_, it)| !is_webhook_or_blank(it)) {
                all.push(Mistake {
                    path: format!("{NOTIFICATIONS}[{index}]"),
                    field: format!("notify/{index}/webhook/{position}"),
                    message: format!(
                        "Webhook {} needs a whole address, starting with `https://` or `http://`.",
                        position + 1
                    ),
                });
            }
        }
        all
    }

    pub(super) fn profiles(&self) -> &[Value] {
        list(&self.document, PROFILES)
    }

    pub(super) fn is_enabled(&self) -> bool {
        get(&self.document, ENABLED) == true
    }

    /// Makes the edit that a field of Configure stands for. `None` means that it did not apply.
    pub(super) fn edit(&mut self, name: &str, value: &str, basis: &Basis<'_>) -> Option<()> {
        if !self.profiles().iter().all(Value::is_object) {
            return None;
        }
        match name.split('/').collect::<Vec<_>>()[..] {
            ["enabled"] => put(&mut self.document, ENABLED, value == "true"),
            ["units"] => self.units = value.parse().ok(),
            ["reshape"] => self.may_reshape = value == "true",
            ["predictive"] => put(&mut self.document, SCALE_MODE, value),
            ["add-default"] => {
                self.restructure().insert(0, basis.blank_profile());
                self.focus = Some("condition/0/name".to_owned());
            }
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
        let profiles = list_mut(&mut self.document, PROFILES);
        let mut is_accepted = true;
        for &each in &condition.profiles {
            is_accepted &= typed::accept(&mut profiles[each], &field.join("/"), value);
        }
        match *field {
            _ if !is_accepted => {}
            ["name"] => conditions::rename(profiles, condition, value),
            ["remove"] if !condition.is_default => {
                let profiles = self.restructure();
                let index = without_ending(profiles, condition);
                remove(profiles, index)?;
                self.focus = Some("add-condition".to_owned());
            }
            ["schedule"] if !condition.is_default => {
                let weekly = value == "weekly";
                if weekly != conditions::is_weekly(&profiles[index]) {
                    let zone = self.zone();
                    switch_schedule(self.restructure(), condition, weekly, &zone, basis);
                }
            }
            ["weekly", "end"] if value.is_empty() || condition.ending.is_none() => {
                let profiles = self.restructure();
                let index = without_ending(profiles, condition);
                conditions::add_ending(profiles, index, value.parse().ok()?, basis.blank_profile());
            }
            ["weekly", field] => edit_weekly(profiles, condition, field, value)?,
            ["dates", "timeZone"] => {
                put(&mut profiles[index], "fixedDate.timeZone", zones::find(value)?)
            }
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
                    scaling::edit(&mut profiles[each], field, value, basis)?;
                }
                match *field {
                    ["add-rule"] => {
                        let rule = list(&profiles[index], "rules").len() - 1;
                        self.open_rule = Some((position, rule));
                        self.focus = Some(format!("condition/{position}/rule/{rule}/toggle"));
                    }
                    ["rule", _, "remove"] => {
                        self.open_rule = None;
                        self.focus = Some(format!("condition/{position}/add-rule"));
                    }
                    ["mode"] => self.open_rule = None,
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
        let mut names = (1..).map(|n| format!("Condition {n}"));
        let name = names.find(|name| !taken.contains(name)).unwrap_or_default();
        let all = conditions::read(profiles);
        let default = all.first().filter(|it| it.is_default).map(|it| &profiles[it.index()]);
        let profile = basis.fixed_profile(&name, default);
        // Of two profiles that start at once the first runs, and that should not be an ending.
        let index = all.iter().filter_map(|it| it.ending).min().unwrap_or(profiles.len());
        profiles.insert(index, profile);
        schedule(profiles, index, true, &zone, basis);

        let is_new = |it: &Condition| profiles[it.index()]["name"] == name;
        let position = conditions::read(profiles).iter().position(is_new);
        self.focus = position.map(|position| format!("condition/{position}/name"));
    }

    /// The profiles, for a change that moves them about.
    fn restructure(&mut self) -> &mut Vec<Value> {
        self.open_rule = None;
        list_mut(&mut self.document, PROFILES)
    }

    /// The zone that the setting's schedules use so far.
    fn zone(&self) -> String {
        let paths = ["recurrence.schedule.timeZone", "fixedDate.timeZone"];
        let mut zones = self.profiles().iter().flat_map(|it| paths.map(|path| text(it, path)));
        zones.find(|zone| !zone.is_empty()).unwrap_or_else(|| "UTC".to_owned())
    }
}

fn is_webhook_or_blank(text: &str) -> bool {
    let is_web = |url: url::Url| matches!(url.scheme(), "http" | "https");
    text.trim() == BLANK || url::Url::parse(text).is_ok_and(is_web)
}

/// Sets a profile's members `keys` aside, and brings back those that were, if any.
pub(super) fn swap_aside(profile: &mut Value, keys: &[&str]) -> bool {
    let mut had_any = false;
    for key in keys {
        let path = format!("{ASIDE}.{key}");
        let (shown, aside) = (profile[key].clone(), get(profile, &path).clone());
        had_any |= !aside.is_null();
        put(profile, &path, shown);
        put(profile, key, aside);
    }
    had_any
}

/// Takes away a condition's ending, and says where the condition's own profile then is.
fn without_ending(profiles: &mut Vec<Value>, condition: &Condition) -> usize {
    let (index, count) = (condition.index(), profiles.len());
    let Some(ending) = condition.ending else { return index };
    conditions::remove_ending(profiles, ending);
    index - usize::from(ending < index && profiles.len() < count)
}

/// Changes a condition to the other kind of schedule, as it was when that was last chosen.
fn switch_schedule(
    profiles: &mut Vec<Value>,
    condition: &Condition,
    weekly: bool,
    zone: &str,
    basis: &Basis<'_>,
) {
    let end = condition.ending.and_then(|ending| conditions::start(&profiles[ending]));
    let index = without_ending(profiles, condition);
    let (profile, path) = (&mut profiles[index], format!("{ASIDE}.end"));
    let former_end = text(profile, &path).parse();
    put(profile, &path, end.map(|end| end.to_string()));
    if !swap_aside(profile, &["recurrence", "fixedDate"]) {
        schedule(profiles, index, weekly, zone, basis);
    } else if let Ok(end) = former_end {
        conditions::add_ending(profiles, index, end, basis.blank_profile());
    }
}

/// Gives a profile a schedule to start from: office hours, or all of tomorrow.
fn schedule(profiles: &mut Vec<Value>, index: usize, weekly: bool, zone: &str, basis: &Basis<'_>) {
    let profile = &mut profiles[index];
    if weekly {
        let [start, end] = OFFICE_HOURS;
        put(profile, "recurrence", conditions::recurrence(zone, &DAYS[..5], start));
        conditions::add_ending(profiles, index, end, basis.blank_profile());
    } else {
        let day = (Timestamp::now() + 24.hours()).strftime("%Y-%m-%d").to_string();
        let (start, end) = (format!("{day}T00:00:00"), format!("{day}T23:59:00"));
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
        "timeZone" => put(profile, "recurrence.schedule.timeZone", zones::find(value)?),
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
