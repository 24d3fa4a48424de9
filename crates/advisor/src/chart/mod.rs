//! Charts as plotly.js figures, for the reports and the portal.
//!
//! Backgrounds are transparent and colours are mid-tones, so a chart suits a light or a dark page.

mod rehearsal;
mod timeline;

use autobus_engine::words::{count, number};
use autobus_engine::{ForecastPoint, Policy};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use self::timeline::Lane;
use crate::backtest::{Backtest, Conditions, Figures, Outcome};
use crate::tune::Tuning;

/// plotly.js, minified. It is about 4.5 MB, so a server should send it once, compressed and cached.
pub const PLOTLY_JS: &str = include_str!(concat!(env!("OUT_DIR"), "/plotly.min.js"));

pub(crate) const GREY: &str = "#8a94a3";
const RED: &str = "#e5484d";
const AMBER: &str = "#c77d0a";
const BLUE: &str = "#3b82f6";
const GREEN: &str = "#12a182";
const GRID: &str = "rgba(138,148,163,0.22)";

/// The colour that stands for a policy wherever it is drawn.
pub fn colour(policy: Policy) -> &'static str {
    match policy {
        Policy::Azure => AMBER,
        Policy::Rules => BLUE,
        Policy::Predictive => GREEN,
    }
}

/// A figure. As JSON it is the second argument of `Plotly.newPlot`.
#[derive(Clone, Debug, Serialize)]
pub struct Chart {
    data: Vec<Value>,
    layout: Value,
    config: Value,
}

impl Chart {
    /// A figure in the house style. The members of `layout` take the place of the style's.
    pub fn new(data: Vec<Value>, layout: Value) -> Self {
        let mut style = json!({
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "font": {"family": "system-ui, sans-serif", "size": 13},
            "margin": {"l": 56, "r": 16, "t": 32, "b": 48},
            "hoverlabel": {"align": "left", "bgcolor": "#1a2230", "font": {"color": "#fff"}},
            "modebar": {"bgcolor": "rgba(0,0,0,0)", "color": GREY, "activecolor": BLUE},
            "showlegend": false,
            "height": 380,
        });
        for (name, value) in layout.as_object().into_iter().flatten() {
            style[name] = value.clone();
        }
        let config = json!({
            "responsive": true,
            "displaylogo": false,
            "showTips": false,
            "modeBarButtonsToRemove": ["select2d", "lasso2d", "autoScale2d"],
        });
        Self { data, layout: style, config }
    }

    /// The figure as JSON that is safe inside a `<script>` element.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default().replace('<', "\\u003c")
    }

    /// Demand against each policy's units, with overloads marked and each change's reason on hover.
    pub fn timeline(backtest: &Backtest<'_>) -> Self {
        let lanes = backtest.runs.iter().map(|run| Lane {
            name: run.policy.name(),
            colour: colour(run.policy),
            setting: backtest.setting,
            run,
            replay: &backtest.replay,
        });
        timeline::draw(backtest, &lanes.collect::<Vec<_>>())
    }

    /// [`Self::timeline`] for a setting before and after tuning.
    pub fn tuned_timeline(tuning: &Tuning<'_>) -> Self {
        let Tuning { before, setting, after, .. } = tuning;
        let lanes = [
            Lane {
                name: "original",
                colour: AMBER,
                setting: before.setting,
                run: tuning.original(),
                replay: &before.replay,
            },
            Lane { name: "tuned", colour: GREEN, setting, run: after, replay: &before.replay },
        ];
        timeline::draw(before, &lanes[..=usize::from(tuning.improved)])
    }

    /// Cost against overload, for each policy and yardstick.
    pub fn comparison(backtest: &Backtest<'_>) -> Self {
        let mark = |(name, outcome): (String, &Outcome)| {
            let colour = name.parse().map_or(GREY, colour);
            (name, outcome.figures, colour)
        };
        let marks: Vec<_> = backtest.rows().into_iter().map(mark).collect();
        cost_against_overload(backtest.conditions, &[], &marks)
    }

    /// The trade-off between cost and overload that a search found, with the original and its choice.
    pub fn trade_off(tuning: &Tuning<'_>) -> Self {
        let mut marks = vec![
            ("original".to_owned(), tuning.original().outcome.figures, AMBER),
            ("clairvoyant optimum".to_owned(), tuning.before.optimum.figures, GREY),
        ];
        marks.extend(
            tuning.before.recorded.iter().map(|it| ("as recorded".to_owned(), it.figures, GREY)),
        );
        marks.push(("tuned".to_owned(), tuning.validation, GREEN));
        // Settings that are overloaded most of the time would squash the rest into the axis.
        let worst = marks.iter().map(|(_, it, _)| it.overload_minutes).max().unwrap_or_default();
        let shown = tuning.frontier.partition_point(|it| it.overload_minutes > 3 * worst + 120);
        cost_against_overload(tuning.before.conditions, &tuning.frontier[shown..], &marks)
    }

    /// A forecast of demand with its band.
    pub fn forecast(points: &[ForecastPoint]) -> Self {
        let times: Vec<_> = points.iter().map(|point| date(point.time)).collect();
        let line = |name: &str, value: fn(&ForecastPoint) -> f64, width: u8, fill: &str| {
            json!({
                "name": name, "x": times, "y": points.iter().map(value).collect::<Vec<_>>(),
                "mode": "lines", "line": {"color": GREEN, "width": width},
                "fill": fill, "fillcolor": "rgba(18,161,130,0.18)",
            })
        };
        let data = vec![
            line("low", |point| point.low, 0, "none"),
            line("high", |point| point.high, 0, "tonexty"),
            line("expected", |point| point.expected, 2, "none"),
        ];
        let mut time = axis("UTC");
        time["type"] = "date".into();
        Self::new(
            data,
            json!({"hovermode": "x unified", "xaxis": time, "yaxis": from_zero("Demand in units")}),
        )
    }
}

fn cost_against_overload(
    conditions: &Conditions,
    frontier: &[Figures],
    marks: &[(String, Figures, &str)],
) -> Chart {
    let hover = |figures: &Figures| {
        format!(
            "{} for {} unit-hours<br>overloaded for {}<br>{}",
            hover_text(&conditions.money(figures.cost)),
            number(figures.billed_unit_hours, 0),
            count(figures.overload_minutes as f64, "minute"),
            count(figures.scale_actions as f64, "change"),
        )
    };
    let curve = json!({
        "x": frontier.iter().map(|it| it.cost).collect::<Vec<_>>(),
        "y": frontier.iter().map(|it| it.overload_minutes).collect::<Vec<_>>(),
        "hovertext": frontier.iter().map(hover).collect::<Vec<_>>(),
        "hoverinfo": "text", "mode": "lines+markers",
        "line": {"color": BLUE, "width": 1.5}, "marker": {"size": 5},
    });
    let points = marks.iter().enumerate().map(|(index, (name, figures, colour))| {
        // Labels of marks that nearly coincide go on different sides.
        let near = |other: &Figures| (other.cost - figures.cost).abs() < 0.04 * figures.cost;
        let earlier = marks[..index].iter().filter(|(_, other, _)| near(other)).count();
        let position = ["top center", "middle left", "middle right"][earlier % 3];
        json!({
            "x": [figures.cost], "y": [figures.overload_minutes],
            "text": [name], "textposition": position, "textfont": {"color": colour, "weight": 600}, "cliponaxis": false,
            "hovertext": [format!("<b>{name}</b><br>{}", hover(figures))],
            "hoverinfo": "text", "mode": "markers+text", "marker": {"color": colour, "size": 13},
        })
    });
    let mut cost = axis("Cost");
    cost["tickformat"] = ",~f".into();
    cost["tickprefix"] = hover_text(&conditions.currency).into();
    let layout = json!({
        "xaxis": cost,
        "yaxis": from_zero("Overloaded minutes"),
        "margin": {"l": 56, "r": 40, "t": 40, "b": 48},
    });
    Chart::new(std::iter::once(curve).chain(points).collect(), layout)
}

/// A time in UTC as a date with no zone, which plotly shows as it stands in any browser.
fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

fn axis(title: &str) -> Value {
    json!({"title": {"text": title}, "gridcolor": GRID, "zerolinecolor": GRID, "automargin": true})
}

fn from_zero(title: &str) -> Value {
    let mut axis = axis(title);
    axis["rangemode"] = "tozero".into();
    axis
}

/// A user's text as plotly shows it: with no tags of its own, in lines that fit a tooltip.
pub fn hover_text(text: &str) -> String {
    let (mut wrapped, mut width) = (String::new(), 0);
    for word in text.split_whitespace() {
        if width > 0 && width + word.len() > 56 {
            wrapped += "<br>";
            width = 0;
        } else if width > 0 {
            wrapped += " ";
        }
        wrapped += &word.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        width += word.len() + 1;
    }
    wrapped
}
