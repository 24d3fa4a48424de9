//! The chart of run history: units and the forecast above, load and thresholds below.

use std::ops::Range;

use autobus_advisor::chart::{Chart, hover_text};
use autobus_control::Change;
use autobus_engine::{
    CPU, ForecastPoint, MEMORY, Metric, Period, Point, Policy, Schedule, Setting, Units, Zone,
};
use axum::Json;
use axum::extract::{Query, State};
use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::sizes::Sizes;
use crate::portal::namespace::{Namespace, demand};
use crate::portal::plot::{self, AMBER, BLUE, GREEN, VIOLET, date};
use crate::portal::{App, Error, Result};

/// About as many points as the chart has pixels. Zooming in asks for them anew.
const MOST_POINTS: i64 = 1_000;
/// Markers show where to hover, but more than this would hide the line.
const MOST_MARKERS: usize = 200;
/// Further back than anything is kept, and further ahead than anything is forecast.
const REACH: SignedDuration = SignedDuration::from_hours(45 * 24);

const LEAST_SPAN: SignedDuration = SignedDuration::from_mins(2);

#[derive(Deserialize)]
pub(super) struct Asked {
    minutes: u16,
    /// The part that was zoomed to, on the chart's clocks.
    from: Option<DateTime>,
    to: Option<DateTime>,
}

pub(super) async fn figure(
    State(shared): App,
    namespace: Namespace,
    Query(asked): Query<Asked>,
) -> Result<Json<Chart>> {
    let (control, zone, now) = (&shared.control, namespace.zone(), Timestamp::now());
    let span = SignedDuration::from_mins(asked.minutes.into());
    // A forecast's steps are a quarter of an hour, which says nothing on a short chart.
    let forecast =
        if span.as_hours() >= 6 { control.forecast(namespace.id()).await? } else { Vec::new() };
    let ahead = forecast
        .last()
        .map_or(SignedDuration::ZERO, |last| last.time.duration_since(now).min(span / 3));
    let place = |time: DateTime| zone.instant(time).clamp(now - REACH, now + REACH);
    let shown = asked.from.map_or(now - span, place)..asked.to.map_or(now + ahead, place);
    if shown.is_empty() {
        return Err(Error::bad_request("No history is kept for that time."));
    }

    let read = async |name, times, width_secs| {
        namespace.points(control, &Metric::named(name), times, width_secs).await
    };
    let (minutes, sizes) =
        tokio::join!(read(CPU, shown.clone(), 60), Sizes::read(control, &namespace, &shown, now));
    let (minutes, sizes) = (minutes?, sizes?);
    // A namespace that is younger than the range gets the whole width, and the detail to fill it.
    let first_reading = minutes.first().and_then(|it| Timestamp::from_second(it.second).ok());
    let first = first_reading.into_iter().chain(sizes.known_from()).min();
    let shown = match first {
        Some(first) if asked.from.is_none() => {
            first.min(now - LEAST_SPAN).max(shown.start)..shown.end
        }
        None if asked.from.is_none() => now - LEAST_SPAN..shown.end,
        _ => shown,
    };
    let step = step_secs(&shown, now, namespace.overview.local);
    let finest = if step < 60 { 1 } else { 60 };
    let cpu = if step < 60 { read(CPU, shown.clone(), finest).await? } else { minutes };
    let memory = read(MEMORY, shown.clone(), finest).await?;
    let steps = sizes.steps(&cpu, shown.start..shown.end.min(now));

    let line = |name: &str, points: &[Point], value: fn(&Point) -> f64, style: Value| {
        let mut line = plot::line(points, step, &zone, value);
        line["name"] = name.into();
        style.as_object().into_iter().flatten().for_each(|(key, value)| line[key] = value.clone());
        line
    };
    let lower = |colour, width: f64, opacity: f64| json!({"yaxis": "y2", "line": {"color": colour, "width": width}, "opacity": opacity});
    let mut data = vec![
        units(&steps, &zone),
        line("Demand", &cpu, demand, json!({"line": {"width": 1.5}})),
        line("CPU", &cpu, Point::mean, lower(AMBER, 1.5, 1.0)),
        line("Memory", &memory, |it| it.max, lower(VIOLET, 1.5, 1.0)),
    ];
    // A minute is a mean, which can hide a burst of seconds.
    if cpu.iter().any(|it| it.max - it.mean() > 0.1) {
        data.push(line("CPU bursts", &cpu, |it| it.max, lower(AMBER, 1.0, 0.45)));
    }
    if sizes.changes.len() <= MOST_MARKERS {
        data.push(markers(&sizes.changes, &zone));
    }
    data.extend(outlook(&forecast, &zone));
    let mut shapes = Vec::new();
    if let Some(setting) = namespace.setting.as_ref().filter(|setting| setting.enabled) {
        let periods = setting.periods(shown.start, shown.end);
        shapes = shading(setting, &periods, &zone);
        data.push(thresholds(setting, namespace.overview.policy, &periods, &zone));
    }

    let largest =
        steps.iter().map(|&(_, units)| units).chain(namespace.units()).max().map_or(1.0, f64::from);
    let top = 1.15 * forecast.iter().map(|it| it.high.min(2.0 * largest)).fold(largest, f64::max);
    let ticks = namespace
        .ladder()
        .sizes()
        .into_iter()
        .flatten()
        .filter(|&size| f64::from(size) > top / 12.0);
    let range = [shown.start, shown.end].map(|time| date(time, &zone));
    let layout = json!({
        "height": 440,
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "hovermode": "x unified",
        "hoversubplots": "axis",
        "showlegend": true,
        "legend": {"orientation": "h", "traceorder": "normal", "x": 0, "y": 1.02, "yanchor": "bottom", "itemclick": false, "itemdoubleclick": false},
        "xaxis": plot::axis(json!({"type": "date", "range": range, "anchor": "y2"})),
        "yaxis": plot::axis(json!({
            "title": {"text": "Units"}, "domain": [0.54, 1], "range": [0, top],
            "tickvals": ticks.collect::<Vec<_>>(), "hoverformat": ".2~f", "fixedrange": true,
        })),
        "yaxis2": plot::axis(json!({
            "title": {"text": "Load", "standoff": 14}, "domain": [0, 0.46], "range": [0, 104],
            "ticksuffix": "%", "dtick": 25, "hoverformat": ".1~f", "fixedrange": true,
        })),
        "shapes": shapes,
        "annotations": plot::remark(cpu.is_empty().then_some("No metrics for this time")),
    });
    Ok(Json(Chart::new(data, layout)))
}

/// The width of a bucket. Seconds are kept only for the last hour of a local namespace.
fn step_secs(shown: &Range<Timestamp>, now: Timestamp, is_local: bool) -> i64 {
    let step = shown.end.duration_since(shown.start).as_secs() / MOST_POINTS + 1;
    let has_seconds = is_local && now.duration_since(shown.start).as_secs() <= 3_600;
    if has_seconds && step < 60 { step } else { (step + 59) / 60 * 60 }
}

fn units(steps: &[(Timestamp, Units)], zone: &Zone) -> Value {
    let (x, y): (Vec<_>, Vec<_>) =
        steps.iter().map(|&(time, units)| (date(time, zone), units)).unzip();
    json!({
        "name": "Units", "x": x, "y": y, "mode": "lines",
        "line": {"color": BLUE, "width": 2, "shape": "hv"},
    })
}

/// A dot for each change, with its reason on hover.
fn markers(changes: &[(Timestamp, Change)], zone: &Zone) -> Value {
    let changes = changes
        .iter()
        .map(|(time, change)| (date(*time, zone), change.to, hover_text(&change.reason())));
    let (x, y, text): (Vec<_>, Vec<_>, Vec<_>) = changes.collect();
    json!({
        "x": x, "y": y, "text": text, "mode": "markers", "marker": {"color": BLUE, "size": 6},
        "hovertemplate": "%{text}<extra></extra>", "showlegend": false,
    })
}

/// The demand to expect, in its band.
fn outlook(forecast: &[ForecastPoint], zone: &Zone) -> [Value; 3] {
    let times: Vec<_> = forecast.iter().map(|point| date(point.time, zone)).collect();
    let line = |value: fn(&ForecastPoint) -> f64, is_edge: bool, fill: &str| {
        json!({
            "name": "Forecast", "x": times, "y": forecast.iter().map(value).collect::<Vec<_>>(),
            "mode": "lines", "line": {"color": GREEN, "width": if is_edge { 0.0 } else { 1.5 }},
            "fill": fill, "fillcolor": "rgba(18,161,130,0.18)",
            "showlegend": !is_edge, "hoverinfo": if is_edge { "skip" } else { "all" },
        })
    };
    [
        line(|it| it.low, true, "none"),
        line(|it| it.high, true, "tonexty"),
        line(|it| it.expected, false, "none"),
    ]
}

/// Each threshold on CPU or memory, for as long as its profile runs.
fn thresholds(setting: &Setting, policy: Policy, periods: &[Period], zone: &Zone) -> Value {
    let counts = |it: &Metric| it.is_memory() || it.is_cpu() && policy != Policy::Predictive;
    let (mut x, mut y) = (Vec::new(), Vec::new());
    for period in periods {
        let rules = period.profile.into_iter().flat_map(|index| &setting.profiles[index].rules);
        for rule in rules.filter(|it| counts(&it.trigger.metric)) {
            x.extend([Some(date(period.start, zone)), Some(date(period.end, zone)), None]);
            y.extend([Some(rule.trigger.threshold), Some(rule.trigger.threshold), None]);
        }
    }
    json!({
        "name": "Thresholds", "x": x, "y": y, "yaxis": "y2", "mode": "lines", "hoverinfo": "skip",
        "line": {"color": plot::RED, "width": 1, "dash": "dash"},
    })
}

/// A band for each period in which a scheduled condition runs, named where there is room.
fn shading(setting: &Setting, periods: &[Period], zone: &Zone) -> Vec<Value> {
    let band = |period: &Period| {
        let profile = &setting.profiles[period.profile?];
        let is_default = profile.schedule == Schedule::Default || profile.label() != profile.name;
        let label = if periods.len() <= 8 { hover_text(profile.label()) } else { String::new() };
        (!is_default).then(|| {
            json!({
                "type": "rect", "x0": date(period.start, zone), "x1": date(period.end, zone),
                "yref": "paper", "y0": 0, "y1": 1, "layer": "below",
                "fillcolor": "rgba(59,130,246,0.09)", "line": {"width": 0},
                "label": {"text": label, "textposition": "top left", "font": {"size": 12}},
            })
        })
    };
    periods.iter().filter_map(band).collect()
}
