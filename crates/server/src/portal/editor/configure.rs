//! The Configure tab: manual scale, or scale conditions with what they would lead to.

use autobus_control::Mode;
use autobus_engine::Units;
use jiff::Timestamp;
use jiff::civil::Time;
use maud::{Markup, html};
use serde_json::Value;

use super::conditions::{self, Condition, DAYS};
use super::document::{list, text};
use super::draft::{PROFILES, SCALE_MODE};
use super::findings::Findings;
use super::scaling::{LIMITS, is_fixed};
use super::{Editor, calendar, rule, typed};
use crate::portal::form::{Button, Field};
use crate::portal::zones;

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
                p { "This namespace is only watched, so it cannot be scaled from here." }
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
    let mut findings = editor.findings();
    let mode = Some(text(setting, SCALE_MODE)).filter(|mode| !mode.is_empty());
    let modes = [("Disabled", "Off"), ("ForecastOnly", "Forecast only"), ("Enabled", "On")];
    html! {
        div.columns {
            div.stack {
                @if !editor.draft.tuned.is_empty() {
                    section.card #tuned tabindex="-1" {
                        h2 { "What Tune changed" }
                        ul { @for change in &editor.draft.tuned { li { (change) } } }
                        p.hint { "The rules were fitted to this history, so the backtest shows them at their best." }
                    }
                }
                @for position in 0..conditions.len() {
                    (card(editor, &conditions, position, &mut findings))
                }
                div.row {
                    (Button::new("add-condition", "plain", "Add a scale condition"))
                    @if !conditions.iter().any(|condition| condition.is_default) {
                        (Button::new("add-default", "plain", "Add a default condition").moving())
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
                    div.panel #policies data-panel=(editor.namespace.url("/policies")) {}
                }
                @if conditions.iter().any(|it| !it.is_default) { (zones::list(Timestamp::now())) }
            }
            aside.stack.advice aria-label="Before you save" {
                (findings.summary())
                section.card #backtest {
                    h2 { "Backtest" }
                    div.panel data-panel=(editor.namespace.url("/backtest")) { p.hint { "Replaying…" } }
                    div.row {
                        (Button::new("tune", "plain", "Tune").moving().slow("Searching…"))
                        span.hint { "Search this history for better rules." }
                    }
                    (Field::new("reshape", "Let it change maximums, fixed sizes and the schedule").checkbox(editor.draft.may_reshape))
                }
                section.card #week {
                    h2 { "The week ahead" }
                    @match editor.draft.understood() {
                        Some(setting) => (calendar::view(&setting, &conditions, Timestamp::now())),
                        None => p.hint { "The calendar is back once the errors are mended." },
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
    let size = |field: Field<'_>, limit: &str| {
        field.select(&text(profile, &format!("capacity.{limit}")), sizes(editor))
    };
    let fixed = is_fixed(profile);
    let modes =
        [("metric", "Scale based on a metric"), ("fixed", "Scale to specific messaging units")];
    html! {
        section.card.condition.(hue) role="group" aria-label=(name) {
            div.heading {
                (findings.field(edit("name"), if condition.is_default { "Default condition" } else { "Scale condition" }).input("text", &typed::shown(profile, "name", name.clone())))
                @if !condition.is_default { (Button::new(edit("remove"), "link", "Delete condition").moving()) }
            }
            (Field::new(edit("mode"), "Scale mode").radios(if fixed { "fixed" } else { "metric" }, modes))
            @if fixed {
                div.fields { (size(Field::new(edit("units"), "Messaging units"), "default")) }
            } @else {
                div.rules {
                    h2.label { "Rules" }
                    @for (number, each) in list(profile, "rules").iter().enumerate() {
                        (rule::view(editor, (position, number), &format!("{path}.rules[{number}]"), each, findings))
                    }
                    (findings.at(&format!("{path}.rules")))
                    div { (Button::new(edit("add-rule"), "plain", "Add a rule")) }
                }
                div.fields.limits {
                    @for (limit, label) in LIMITS.into_iter().zip(["Minimum", "Maximum", "Default"]) {
                        (size(findings.field(edit(&format!("capacity/{limit}")), label), limit))
                    }
                }
            }
            (findings.at(&format!("{path}.capacity")))
            @if condition.is_default {
                p.hint { "This condition runs when none of the others does. Reasons and the JSON call a condition a profile." }
            } @else {
                div.schedule { (schedule(editor.draft.profiles(), condition, position, findings)) }
            }
            @for index in [index].into_iter().chain(condition.ending) {
                (findings.at(&format!("{PROFILES}[{index}]")))
            }
        }
    }
}

fn schedule(
    profiles: &[Value],
    condition: &Condition,
    position: usize,
    findings: &mut Findings,
) -> Markup {
    let profile = &profiles[condition.index()];
    let mut field =
        |name: &str, label| findings.field(format!("condition/{position}/{name}"), label);
    let shown = |name, value| typed::shown(profile, name, value);
    let weekly = conditions::is_weekly(profile);
    let (zone_field, zone) = match weekly {
        true => ("weekly/timeZone", text(profile, "recurrence.schedule.timeZone")),
        false => ("dates/timeZone", text(profile, "fixedDate.timeZone")),
    };
    let zone = shown(zone_field, zone);
    let zone_input =
        field(zone_field, "Time zone").suggesting(zones::LIST, "A city, such as Rome", &zone);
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
                (field("weekly/start", "Start time").input("time", &shown("weekly/start", clock(start))))
                @if start.is_some() { (field("weekly/end", "End time").input("time", &shown("weekly/end", clock(end)))) }
                (zone_input)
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
                (field("dates/start", "Start date").input("datetime-local", &shown("dates/start", minute("fixedDate.start"))))
                (field("dates/end", "End date").input("datetime-local", &shown("dates/end", minute("fixedDate.end"))))
                (zone_input)
            }
        }
        @if let Some(about) = zones::describe(&zone, Timestamp::now()) { p.hint { (about) } }
    }
}

fn sizes(editor: &Editor) -> impl Iterator<Item = (Units, Units)> {
    editor.namespace.ladder().sizes().into_iter().flatten().map(|units| (units, units))
}
