//! Backtests and tunings as one self-contained HTML page each.

use autobus_engine::words::{self, number};
use autobus_engine::{Policy, Setting};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::backtest::{Backtest, Conditions, Figures};
use crate::chart::{self, Chart, PLOTLY_JS};
use crate::tune::Tuning;

/// The page may run its own scripts and styles, and may fetch nothing.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:";

/// A backtest's report. `subject` names what was replayed, such as the two files.
pub fn backtest(backtest: &Backtest<'_>, subject: &str) -> String {
    let conditions = backtest.conditions;
    let best = backtest.best().filter(|_| backtest.runs.len() > 1).map(|run| run.policy);
    let rows = backtest.rows();
    let body = html! {
        div.cards {
            @for run in &backtest.runs {
                @let badge = (Some(run.policy) == best).then_some("best");
                (card(run.policy.name(), chart::colour(run.policy), badge, &run.outcome.figures, conditions))
            }
        }
        (timeline(&Chart::timeline(backtest)))
        section {
            h2 { "Against the yardsticks" }
            p.hint {
                "The clairvoyant optimum knows the future, and is short only above the largest size. \
                 The best policy and the best fixed size have the least bill plus "
                (words::count(conditions.overload_price, "unit-hour")) " for each overloaded minute."
            }
            (table(rows.iter().map(|(name, outcome)| (name.as_str(), outcome.figures)), conditions))
            (figure(&Chart::comparison(backtest), "Cost against overloaded minutes"))
        }
        section { h2 { "The setting" } (setting(backtest.setting)) }
    };
    page("Backtest", subject, &backtest.verdict(), backtest, &body, &backtest.caveats())
}

/// A tuning's report. `subject` names what was tuned.
pub fn tuning(tuning: &Tuning<'_>, subject: &str) -> String {
    let conditions = tuning.before.conditions;
    let colours = [Policy::Azure, Policy::Predictive].map(chart::colour);
    let body = html! {
        div.cards {
            (card("original", colours[0], None, &tuning.original().outcome.figures, conditions))
            (card("tuned", colours[1], Some("on unseen time"), &tuning.validation, conditions))
        }
        section {
            h2 { "What safety costs" }
            p.hint {
                "Each small dot is a setting that no other beats on both counts, over the whole \
                 history. A higher overload price moves the choice down and to the right."
            }
            (figure(&Chart::trade_off(tuning), "Cost against overloaded minutes"))
            (table(tuning.rows().into_iter(), conditions))
        }
        (timeline(&Chart::tuned_timeline(tuning)))
        div.columns {
            section { h2 { "The original" } (setting(tuning.before.setting)) }
            @if tuning.improved { section { h2 { "The tuned setting" } (setting(&tuning.setting)) } }
        }
    };
    page("Tuning", subject, &tuning.verdict(), &tuning.before, &body, &tuning.caveats())
}

fn page(
    kind: &str,
    subject: &str,
    verdict: &str,
    backtest: &Backtest<'_>,
    body: &Markup,
    caveats: &[String],
) -> String {
    let [start, end] = [backtest.history.start, backtest.history.end()]
        .map(|time| time.strftime("%-d %b %Y %H:%M").to_string());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_POLICY);
                title { (kind) ": " (subject) }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                main {
                    header {
                        p.eyebrow { "autobus · " (kind) }
                        h1 { (verdict) }
                        p.hint { (subject) " · " (start) " to " (end) " UTC" }
                    }
                    (body)
                    section {
                        h2 { "What this rests on" }
                        ul {
                            li { (backtest.conditions.describe()) }
                            li { "CPU is simulated as demand over units. Demand above the units is lost, not queued." }
                            @for caveat in caveats { li { (caveat) } }
                        }
                    }
                }
                script { (PreEscaped(PLOTLY_JS)) }
                script type="module" { (PreEscaped(include_str!("report.js"))) }
            }
        }
    };
    page.into_string()
}

fn card(
    name: &str,
    colour: &str,
    badge: Option<&str>,
    figures: &Figures,
    conditions: &Conditions,
) -> Markup {
    html! {
        div.card style={ "--accent: " (colour) } {
            h2 { (name) @if let Some(badge) = badge { " " span.badge { (badge) } } }
            dl {
                div { dt { "Cost" } dd { (conditions.money(figures.cost)) } }
                div { dt { "Overloaded" } dd { (number(figures.overload_minutes as f64, 0)) small { " min" } } }
                div { dt { "Changes" } dd { (number(figures.scale_actions as f64, 0)) } }
            }
        }
    }
}

fn timeline(chart: &Chart) -> Markup {
    html! {
        section {
            h2 { "Demand against units" }
            p.hint {
                "Demand is " span.key.demand { "grey" } " and overload is " span.key.overload { "red" }
                ". Drag to zoom, double-click to go back, and point at a change to read why."
            }
            (figure(chart, "Demand and units over time"))
        }
    }
}

fn figure(chart: &Chart, label: &str) -> Markup {
    html! {
        figure.chart aria-label=(label) {
            script type="application/json" { (PreEscaped(chart.to_json())) }
        }
    }
}

fn table<'a>(rows: impl Iterator<Item = (&'a str, Figures)>, conditions: &Conditions) -> Markup {
    html! {
        div.scroll tabindex="0" {
            table {
                thead { tr { td {} @for heading in Figures::HEADINGS { th scope="col" { (heading) } } } }
                tbody {
                    @for (name, figures) in rows {
                        tr { th scope="row" { (name) } @for cell in figures.cells(conditions) { td { (cell) } } }
                    }
                }
            }
        }
    }
}

fn setting(setting: &Setting) -> Markup {
    html! {
        @for profile in &setting.profiles {
            h3 { (profile.label()) }
            p.hint { (words::capitalised(&words::profile(profile))) "." }
            ul { @for rule in &profile.rules { li { (words::capitalised(&words::rule(rule))) } } }
        }
    }
}
