//! Demand against units over time: one lane for each run, on one axis of time.

use std::ops::Range;

use autobus_engine::{Record, Setting};
use serde_json::{Value, json};

use super::{Chart, GREY, GRID, RED, axis, date, hover_text};
use crate::History;
use crate::backtest::{Backtest, Replay, Run};

/// The most points of demand in a lane: ten weeks of minutes. Beyond that, each is a peak of several.
const MOST_POINTS: usize = 100_800;
/// The height of a lane, and of the title above it, in pixels.
const LANE: f64 = 170.0;
const TITLE: f64 = 34.0;

/// One run, and the setting that explains its changes.
pub(super) struct Lane<'a> {
    pub(super) name: &'a str,
    pub(super) colour: &'a str,
    pub(super) setting: &'a Setting,
    pub(super) run: &'a Run,
    /// The work that the run faced.
    pub(super) replay: &'a Replay<'a>,
}

pub(super) fn draw(backtest: &Backtest<'_>, lanes: &[Lane<'_>]) -> Chart {
    draw_zoomed(backtest, lanes, 0..backtest.history.minutes())
}

/// As [`draw`], with the axes fitted to the minutes that are `shown`.
pub(super) fn draw_zoomed(
    backtest: &Backtest<'_>,
    lanes: &[Lane<'_>],
    shown: Range<usize>,
) -> Chart {
    let Backtest { history, conditions, .. } = *backtest;
    let height = lanes.len() as f64 * (LANE + TITLE) - TITLE;
    let largest = lanes.iter().flat_map(|lane| &lane.run.outcome.units[shown.clone()]).max();
    let largest = largest.map_or(1.0, |&units| f64::from(units));
    let peak =
        history.demand[shown.clone()].iter().flatten().fold(largest, |peak, &it| peak.max(it));
    // One huge spike must not flatten everything else.
    let top = 1.08 * peak.min(1.25 * largest);

    let mut time = axis("UTC");
    time["type"] = "date".into();
    time["range"] = json!([at(history, shown.start), at(history, shown.end)]);
    time["anchor"] = format!("y{}", suffix(lanes.len().saturating_sub(1))).into();
    time["hoverformat"] = "%a %-d %b %H:%M".into();
    let mut layout = json!({
        "height": height + 96.0,
        "margin": {"l": 56, "r": 16, "t": 44, "b": 52},
        "hovermode": "closest",
        "xaxis": time,
    });

    let (mut data, mut titles) = (Vec::new(), Vec::new());
    let demand = demand(history);
    for (index, lane) in lanes.iter().enumerate() {
        let upper = 1.0 - index as f64 * (LANE + TITLE) / height;
        let ticks = conditions.ladder.sizes().map(|sizes| {
            sizes.into_iter().filter(|&size| f64::from(size) > top / 12.0).collect::<Vec<_>>()
        });
        layout[format!("yaxis{}", suffix(index))] = json!({
            "domain": [(upper - LANE / height).max(0.0), upper],
            "range": [0, top], "fixedrange": true, "tickvals": ticks,
            "title": {"text": "Units"}, "gridcolor": GRID, "zerolinecolor": GRID,
        });
        titles.push(json!({
            "text": format!("<b>{}</b>", lane.name), "font": {"color": lane.colour, "size": 15},
            "xref": "paper", "x": 0, "xanchor": "left",
            "yref": "paper", "y": upper, "yanchor": "bottom", "showarrow": false,
        }));
        for mut trace in [demand.clone(), units(backtest, lane), overloads(lane)] {
            trace["yaxis"] = format!("y{}", suffix(index)).into();
            data.push(trace);
        }
    }

    let scored = backtest.replay.workload.minutes.iter().take_while(|it| !it.is_scored).count();
    if scored > 0 {
        layout["shapes"] = json!([{
            "type": "rect", "x0": at(history, 0), "x1": at(history, scored),
            "yref": "paper", "y0": 0, "y1": 1,
            "fillcolor": "rgba(138,148,163,0.12)", "line": {"width": 0}, "layer": "below",
            "label": {"text": "not scored", "textposition": "top right"},
        }]);
    }
    layout["annotations"] = titles.into();
    Chart::new(data, layout)
}

/// What follows `y` or `yaxis` in the name of a lane's axis.
fn suffix(lane: usize) -> String {
    if lane == 0 { String::new() } else { (lane + 1).to_string() }
}

fn at(history: &History, minute: usize) -> String {
    date(history.time(minute))
}

fn rounded(demand: f64) -> f64 {
    (demand * 100.0).round() / 100.0
}

fn demand(history: &History) -> Value {
    let step = history.minutes().div_ceil(MOST_POINTS).max(1);
    let peak = |minutes: &[Option<f64>]| minutes.iter().flatten().copied().reduce(f64::max);
    let values: Vec<_> = history.demand.chunks(step).map(|it| peak(it).map(rounded)).collect();
    json!({
        "x0": at(history, 0), "dx": step * 60_000, "y": values,
        "mode": "lines", "line": {"color": GREY, "width": 1},
        "hovertemplate": "%{x}<br>Demand: %{y} units<extra></extra>",
    })
}

/// The units as steps. Each corner carries the reason for its change.
fn units(backtest: &Backtest<'_>, Lane { colour, setting, run, .. }: &Lane<'_>) -> Value {
    let (history, units) = (backtest.history, &run.outcome.units);
    let options = backtest.conditions.options(run.policy);
    let changes = run.changes.iter().map(|change| {
        let record = Record::new(change.decision.clone(), setting, &options);
        (change.minute, change.decision.to, hover_text(&record.headline()))
    });
    let first = units.first().map(|&units| (0, units, format!("Starts on {units:#}.")));
    let last = units.last().map(|&last| (units.len(), last, format!("Ends on {last:#}.")));
    let corners = first.into_iter().chain(changes).chain(last);
    let (x, y, text): (Vec<_>, Vec<_>, Vec<_>) =
        corners.map(|(minute, units, text)| (at(history, minute), units, text)).collect();
    // Markers show where to hover, but thousands of them would slow the page and hide the line.
    let mode = if x.len() <= 400 { "lines+markers" } else { "lines" };
    json!({
        "x": x, "y": y, "text": text, "mode": mode,
        "line": {"color": colour, "width": 1.6, "shape": "hv", "simplify": false},
        "marker": {"size": 5},
        "hovertemplate": "%{x}<br>%{text}<extra></extra>",
    })
}

/// Each stretch of overload as a box from the units up to its peak demand.
fn overloads(Lane { run, replay, .. }: &Lane<'_>) -> Value {
    let (history, units) = (replay.history, &run.outcome.units);
    let work = replay.work(units);
    let demand = |minute: usize| work[minute];
    let overloaded: Vec<usize> =
        (0..units.len()).filter(|&minute| demand(minute) > units[minute].into()).collect();
    let (mut x, mut y) = (Vec::new(), Vec::new());
    for stretch in overloaded.chunk_by(|&a, &b| a + 1 == b && units[a] == units[b]) {
        let [start, end] = [stretch[0], stretch[0] + stretch.len()].map(|it| Some(at(history, it)));
        let floor = Some(f64::from(units[stretch[0]]));
        let peak = stretch.iter().map(|&minute| demand(minute)).reduce(f64::max).map(rounded);
        x.extend([start.clone(), start, end.clone(), end, None]);
        y.extend([floor, peak, peak, floor, None]);
    }
    json!({
        "x": x, "y": y, "mode": "lines", "line": {"color": RED, "width": 2},
        "fill": "toself", "fillcolor": "rgba(229,72,77,0.3)", "hoverinfo": "skip",
    })
}
