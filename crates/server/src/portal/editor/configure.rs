//! The Configure tab: manual scale, or scale conditions with what they would lead to.

use autobus_arm::autoscale;
use autobus_control::Mode;
use autobus_engine::{Units, Zone};
use jiff::Timestamp;
use jiff::civil::Time;
use maud::{Markup, html};
use serde_json::Value;

use super::conditions::{self, Condition, DAYS};
use super::document::{list, text};
use super::draft::{PROFILES, SCALE_MODE};
use super::findings::Findings;
use super::scaling::{LIMITS, is_fixed};
use super::{Editor, calendar, rule};
use crate::portal::form::{Field, button};

const HOURS_A_MONTH: f64 = 730.0;

pub(super) fn view(editor: &Editor) -> Markup {
    let enabled = editor.draft.is_enabled();
    let ways = [
        (false, "Manual scale", "Keep a fixed number of messaging units."),
        (true, "Custom autoscale", "Scale on any schedule, based on any metrics."),
    ];
    html! {
        fieldset.ways {
            legend.unseen { "Choose how to scale your namespace" }
            @for (value, title, about) in ways {
                label.card {
                    input type="radio" name="enabled" value=(value) checked[value == enabled];
                    strong { (title) } span.hint { (about) }
                }
            }
        }
        @if enabled { (custom(editor)) } @else { (manual(editor)) }
    }
}

fn manual(editor: &Editor) -> Markup {
    let units = editor.draft.units.or(editor.coming_units());
    let hourly = editor.namespace.conditions.price;
    let current = units.map(|units| units.to_string()).unwrap_or_default();
    html! {
        section.card #manual {
            h2 { "Manual scale" }
            @if editor.namespace.overview.mode == Mode::Watching {
                p { "This namespace is only watched. To scale it from here, attach it with " code { "--apply" } "." }
            } @else {
                (Field::new("units", "Messaging units").radios(&current, sizes(editor)))
            }
            p.hint {
                @if let Some(units) = units {
                    (format!("{units:#}")) " for a month on Azure: " (editor.namespace.conditions.money(f64::from(units) * hourly * HOURS_A_MONTH)) ". "
                }
                @if editor.namespace.resource.is_some() { "Scale conditions are kept, switched off." }
            }
        }
    }
}

fn custom(editor: &Editor) -> Markup {
    let setting = &editor.draft.setting();
    let conditions = conditions::read(editor.draft.profiles());
    let mut findings = Findings::of(setting, &editor.namespace);
    let mode = Some(text(setting, SCALE_MODE)).filter(|mode| !mode.is_empty());
    let modes = [("Disabled", "Off"), ("ForecastOnly", "Forecast only"), ("Enabled", "On")];
    html! {
        div.columns {
            div.stack {
                @for position in 0..conditions.len() {
                    (card(editor, &conditions, position, &mut findings))
                }
                div.row {
                    (button("add-condition", "plain", "Add a scale condition"))
                    @if !conditions.iter().any(|condition| condition.is_default) {
                        (button("add-default", "plain", "Add a default condition"))
                    }
                }
                section.card #forecast {
                    h2 { "Predictive autoscale" }
                    p.hint {
                        "A forecast takes the place of the CPU rules, within each condition's limits. "
                        "Forecast only leaves the rules in charge, and records what it would have done."
                    }
                    (Field::new("predictive", "Mode").radios(mode.as_deref().unwrap_or("Disabled"), modes))
                    @if let Some(policy) = editor.namespace.forced_policy {
                        p.hint { "This namespace was told to run the " code { (policy) } " policy, which comes first." }
                    }
                    (findings.at("properties.predictiveAutoscalePolicy"))
                }
            }
            aside.stack.advice aria-label="Before you save" {
                (findings.summary())
                section.card #backtest {
                    h2 { "Backtest" }
                    div.panel data-panel=(editor.namespace.url("/backtest")) { p.hint { "Replaying…" } }
                    div.row {
                        (button("tune", "plain", "Tune"))
                        span.hint { "Search this history for better rules." }
                    }
                }
                section.card #week {
                    h2 { "The week ahead" }
                    @match autoscale::parse(setting) {
                        Ok(parsed) => (calendar::view(&parsed.setting, &conditions, Timestamp::now())),
                        Err(_) => p.hint { "The calendar is back once the errors are mended." },
                    }
                }
            }
        }
    }
}

fn card(
    editor: &Editor,
    conditions: &[Condition],
    position: usize,
    findings: &mut Findings,
) -> Markup {
    let (condition, hue) = (&conditions[position], calendar::hue(conditions, position));
    let index = condition.index();
    let profile = &editor.draft.profiles()[index];
    let (name, path) = (conditions::name(profile), format!("{PROFILES}[{index}]"));
    let edit = |field: &str| format!("condition/{position}/{field}");
    let size = |field: &str, label, limit: &str| {
        Field::new(edit(field), label)
            .select(&text(profile, &format!("capacity.{limit}")), sizes(editor))
    };
    let fixed = is_fixed(profile);
    let modes =
        [("metric", "Scale based on a metric"), ("fixed", "Scale to specific messaging units")];
    html! {
        section.card.condition.(hue) role="group" aria-label=(name) {
            div.heading {
                (Field::new(edit("name"), if condition.is_default { "Default condition" } else { "Scale condition" }).input("text", &name))
                @if !condition.is_default { (button(edit("remove"), "link", "Delete condition")) }
            }
            (Field::new(edit("mode"), "Scale mode").radios(if fixed { "fixed" } else { "metric" }, modes))
            @if fixed {
                div.fields { (size("units", "Messaging units", "default")) }
            } @else {
                div.rules {
                    h2.label { "Rules" }
                    @for (number, each) in list(profile, "rules").iter().enumerate() {
                        @let findings = findings.at(&format!("{path}.rules[{number}]"));
                        (rule::view(editor, (position, number), each, findings))
                    }
                    (findings.at(&format!("{path}.rules")))
                    div { (button(edit("add-rule"), "plain", "Add a rule")) }
                }
                div.fields.limits {
                    @for (limit, label) in LIMITS.into_iter().zip(["Minimum", "Maximum", "Default"]) {
                        (size(&format!("capacity/{limit}"), label, limit))
                    }
                }
            }
            (findings.at(&format!("{path}.capacity")))
            @if condition.is_default {
                p.hint { "This condition runs when none of the others does. Checks, reasons and the JSON call a condition a profile." }
            } @else {
                div.schedule { (schedule(editor.draft.profiles(), condition, position)) }
            }
            @for index in [index].into_iter().chain(condition.ending) {
                (findings.at(&format!("{PROFILES}[{index}]")))
            }
        }
    }
}

fn schedule(profiles: &[Value], condition: &Condition, position: usize) -> Markup {
    let profile = &profiles[condition.index()];
    let field = |name: &str, label| Field::new(format!("condition/{position}/{name}"), label);
    let zone = |name, path| field(name, "Time zone").select(&text(profile, path), zones());
    let weekly = conditions::is_weekly(profile);
    let kinds = [("dates", "Specify start/end dates"), ("weekly", "Repeat specific days")];
    let ending = condition.ending.map(|ending| &profiles[ending]);
    let (start, end) = (conditions::start(profile), ending.and_then(conditions::start));
    let clock =
        |time: Option<Time>| time.map(|it| it.strftime("%H:%M").to_string()).unwrap_or_default();
    // Whatever follows the minutes is kept in the draft until the field is touched.
    let minute = |path| format!("{:.16}", text(profile, path));
    html! {
        (field("schedule", "Schedule").radios(if weekly { "weekly" } else { "dates" }, kinds))
        @if weekly {
            fieldset.days {
                legend { "Repeat every" }
                @for day in DAYS {
                    (field(&format!("weekly/{day}"), &day[..3]).checkbox(conditions::days(profile).contains(&day)))
                }
            }
            div.fields {
                (field("weekly/start", "Start time").input("time", &clock(start)))
                @if start.is_some() { (field("weekly/end", "End time").input("time", &clock(end))) }
                (zone("weekly/timeZone", "recurrence.schedule.timeZone"))
            }
            @match (start, ending.zip(end)) {
                (None, _) => p.hint { "It has several start times, which the JSON tab shows. A time here replaces them." },
                (_, None) => p.hint { "With no end time, it runs until another weekly condition starts." },
                (_, Some((ending, end))) if conditions::days(ending) != conditions::end_days(profile, end) => p.hint {
                    "As written, it ends only on " (conditions::days(ending).join(", "))
                    ". Change the schedule to have it end after every start."
                },
                (Some(start), Some((_, end))) if end <= start => p.hint { "It ends on the next day." },
                _ => {},
            }
        } @else {
            div.fields {
                (field("dates/start", "Start date").input("datetime-local", &minute("fixedDate.start")))
                (field("dates/end", "End date").input("datetime-local", &minute("fixedDate.end")))
                (zone("dates/timeZone", "fixedDate.timeZone"))
            }
        }
    }
}

fn sizes(editor: &Editor) -> impl Iterator<Item = (Units, Units)> {
    editor.namespace.ladder().sizes().into_iter().flatten().map(|units| (units, units))
}

fn zones() -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut ids: Vec<_> = Zone::windows_ids().collect();
    ids.sort_unstable_by_key(|&id| (id != "UTC", id));
    ids.into_iter().map(|id| (id, id))
}
