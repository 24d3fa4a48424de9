//! One rule: a sentence that opens into its fields, beside a chart of its metric.

use autobus_advisor::chart::{Chart, hover_text};
use autobus_arm::{duration, metrics};
use autobus_engine::{Aggregation, Rule, Statistic, Trigger, words};
use axum::Json;
use axum::extract::{Query, State};
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{get, list, shown, text};
use super::findings::Findings;
use super::scaling::{self, AMOUNT, DIMENSIONS, NEXT_SIZE};
use super::{Editor, typed};
use crate::portal::form::{Button, Field};
use crate::portal::namespace::Namespace;
use crate::portal::plot::{self, BLUE, RED};
use crate::portal::wording::{OPERATORS, read_rule};
use crate::portal::{App, Error, Result};

/// A direction and a type of action, which Azure's page offers as one choice.
const OPERATIONS: [(&str, &str); 8] = [
    ("Increase ServiceAllowedNextValue", "Increase to the next size"),
    ("Increase ExactCount", "Increase count to"),
    ("Increase ChangeCount", "Increase count by"),
    ("Increase PercentChangeCount", "Increase percent by"),
    ("Decrease ServiceAllowedNextValue", "Decrease to the next size"),
    ("Decrease ExactCount", "Decrease count to"),
    ("Decrease ChangeCount", "Decrease count by"),
    ("Decrease PercentChangeCount", "Decrease percent by"),
];

/// The rule at `place`, which is the position of its condition and its own, and at `path` in the JSON.
pub(super) fn view(
    editor: &Editor,
    place: (usize, usize),
    path: &str,
    rule: &Value,
    findings: &mut Findings,
) -> Markup {
    let (condition, position) = place;
    let prefix = format!("condition/{condition}/rule/{position}");
    let toggle = format!("{prefix}/toggle");
    let understood = understand(rule, editor.namespace.id().as_str());
    let open = editor.draft.open_rule == Some(place);
    let number = position + 1;
    let out = get(rule, "scaleAction.direction") == "Increase";
    html! {
        div.rule.open[open] {
            div.heading {
                span.arrow.out[out] aria-hidden="true" { @if out { "↑" } @else { "↓" } }
                p {
                    @match &understood {
                        Some(understood) if typed::mistakes(rule).next().is_none() => { "Scale " (words::rule(understood)) },
                        _ => "This rule is not complete",
                    }
                }
                div.row {
                    button.link type="button" id=(toggle) name=(toggle) aria-expanded=(open) {
                        @if open { "Done" } @else { "Edit" } span.unseen { " rule " (number) }
                    }
                    (Button::new(format!("{prefix}/remove"), "link", "Delete").on(format!("rule {number}")).moving())
                }
            }
            @if open {
                div.opened {
                    div.stack { (fields(&prefix, rule, findings)) }
                    @if let Some(rule) = &understood {
                        @let trigger = json!(rule.trigger).to_string();
                        @let query = url::form_urlencoded::byte_serialize(trigger.as_bytes());
                        figure.chart.small aria-label="The rule's metric, with its threshold"
                            data-chart={ (editor.namespace.url("/rule-chart?trigger=")) (query.collect::<String>()) } {}
                    }
                }
            }
            (findings.at(path))
        }
    }
}

/// The rule in the engine's terms, whatever is wrong with the rest of the setting.
fn understand(rule: &Value, target: &str) -> Option<Rule> {
    let mut rule = rule.clone();
    scaling::drop_blanks(&mut rule);
    read_rule(&rule, target)
}

fn fields(prefix: &str, rule: &Value, findings: &mut Findings) -> Markup {
    const GRAIN: &str = "metricTrigger.timeGrain";
    const DIVIDED: &str = "metricTrigger.dividePerInstance";
    let is_unfolded =
        !list(rule, DIMENSIONS).is_empty() || findings.concern(&format!("{prefix}/{GRAIN}"));
    let mut field = |path: &str, label| findings.field(format!("{prefix}/{path}"), label);
    let number = |path| typed::shown(rule, path, text(rule, path));
    let minutes = |path| typed::shown(rule, path, in_minutes(&text(rule, path)));
    // Where either is left out, Azure averages.
    let reduction = |path| get(rule, path).as_str().unwrap_or("Average");
    let aggregations = Aggregation::ALL.iter().map(|it| (it.name(), it.name()));
    let statistics = Statistic::ALL.iter().map(|it| (it.name(), it.name()));
    let (metric, kind) = (text(rule, "metricTrigger.metricName"), text(rule, "scaleAction.type"));
    let known = metrics::ALL.iter().map(|it| (it.name, it.display_name.trim_end_matches('.')));
    let operation = format!("{} {kind}", text(rule, "scaleAction.direction"));
    html! {
        div.fields {
            (field("metricTrigger.metricName", "Metric").select(&metric, known))
            (field("metricTrigger.timeAggregation", "Time aggregation").select(reduction("metricTrigger.timeAggregation"), aggregations))
            (field("metricTrigger.operator", "Operator").select(&text(rule, "metricTrigger.operator"), OPERATORS))
            (field("metricTrigger.threshold", "Threshold").number(&number("metricTrigger.threshold")))
            (field("metricTrigger.timeWindow", "Duration (minutes)").input("text", &minutes("metricTrigger.timeWindow")))
            (field("scaleAction.cooldown", "Cool down (minutes)").input("text", &minutes("scaleAction.cooldown")))
            (field("operation", "Operation").select(&operation, OPERATIONS))
            @if kind != NEXT_SIZE { (field(AMOUNT, "Amount").number(&number(AMOUNT))) }
        }
        details open[is_unfolded] {
            summary { "Dimensions and time grain" }
            div.fields {
                @for name in metrics::find(&metric).map_or(&[][..], |metric| metric.dimensions) {
                    (dimension(prefix, rule, name))
                }
                (field(GRAIN, "Time grain (minutes)").input("text", &minutes(GRAIN)))
                (field("metricTrigger.statistic", "Time grain statistic").select(reduction("metricTrigger.statistic"), statistics))
            }
            (Field::new(format!("{prefix}/{DIVIDED}"), "Divide the metric by the number of units").checkbox(get(rule, DIVIDED) == true))
            p.hint { "Separate a dimension's values with commas. A local namespace also takes times such as " code { "30s" } "." }
        }
    }
}

fn dimension(prefix: &str, rule: &Value, name: &str) -> Markup {
    let is_named = |it: &&Value| text(it, "DimensionName").eq_ignore_ascii_case(name);
    let dimension = list(rule, DIMENSIONS).iter().find(is_named);
    let values = dimension.map_or(&[][..], |it| list(it, "Values"));
    let values = values.iter().map(shown).collect::<Vec<_>>().join(", ");
    let edit = |key| format!("{prefix}/dimension/{name}/{key}");
    html! {
        (Field::new(edit("Values"), name).input("text", &values))
        @if let Some(dimension) = dimension {
            (Field::new(edit("Operator"), &format!("{name} operator"))
                .select(&text(dimension, "Operator"), [("Equals", "Only these"), ("NotEquals", "All but these")]))
        }
    }
}

/// An ISO 8601 duration as its field shows it.
fn in_minutes(written: &str) -> String {
    match duration::parse(written).map(|period| period.as_secs()) {
        Ok(seconds) if seconds % 60 == 0 => (seconds / 60).to_string(),
        Ok(seconds) => format!("{seconds}s"),
        Err(_) => written.to_owned(),
    }
}

#[derive(Deserialize)]
pub(super) struct Asked {
    trigger: String,
}

/// A trigger's metric, grain by grain, over the last day or the part of it that has data.
pub(super) async fn chart(
    State(shared): App,
    namespace: Namespace,
    Query(asked): Query<Asked>,
) -> Result<Json<Chart>> {
    let trigger: Trigger = serde_json::from_str(&asked.trigger).map_err(Error::bad_request)?;
    let span = SignedDuration::from_mins(if trigger.grain.as_secs() < 60 { 15 } else { 24 * 60 });
    let now = Timestamp::now();
    let step = trigger.grain.as_secs().clamp(1, span.as_secs());
    let points = namespace.points(&shared.control, &trigger.metric, now - span..now, step).await?;
    let mut line = plot::line(&points, step, &namespace.zone(), |point| {
        let value = match trigger.statistic {
            Statistic::Average => point.mean(),
            Statistic::Min => point.min,
            Statistic::Max => point.max,
            Statistic::Sum => point.sum,
            Statistic::Count => point.count.into(),
        };
        if trigger.divide_per_instance { value / f64::from(point.units).max(1.0) } else { value }
    });
    line["line"] = json!({"color": BLUE, "width": 1.5});
    line["name"] = hover_text(&words::metric(&trigger.metric)).into();
    let layout = json!({
        "height": 270,
        "margin": {"l": 8, "r": 8, "t": 16, "b": 8},
        "hovermode": "x unified",
        "xaxis": plot::axis(json!({"type": "date", "fixedrange": true, "tickformat": if step < 60 { "%X" } else { "%H:%M" }, "nticks": 5, "visible": !points.is_empty()})),
        // The threshold's label stands above it, and needs room there.
        "yaxis": plot::axis(json!({"rangemode": "tozero", "fixedrange": true, "autorangeoptions": {"include": 1.12 * trigger.threshold}})),
        "annotations": plot::remark(points.is_empty().then_some("No recent data for this metric")),
        "shapes": [{
            "type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": trigger.threshold, "y1": trigger.threshold,
            "line": {"color": RED, "width": 1.5, "dash": "dash"},
            "label": {"text": words::condition(&trigger), "textposition": "start", "yanchor": "bottom", "font": {"color": RED}},
        }],
    });
    Ok(Json(Chart::new(vec![line], layout)))
}
