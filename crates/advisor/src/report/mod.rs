//! Backtests, tunings and rehearsals as one self-contained HTML page each.

use autobus_engine::words::{self, number};
use autobus_engine::{Policy, Setting};
use maud::{Markup, PreEscaped, html};

use crate::backtest::{Backtest, Conditions, Figures, Rehearsal, Stress};
use crate::chart::{self, Chart, PLOTLY_JS};
use crate::document::document;
use crate::tune::Tuning;

/// The page may run its own scripts and styles, and may fetch nothing.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:";

/// A backtest's report. `subject` names what was replayed, such as the two files, and `stress`
/// may be empty.
pub fn backtest(backtest: &Backtest<'_>, stress: &[Stress], subject: &str) -> String {
    let conditions = backtest.conditions;
    let best = backtest.best().filter(|_| backtest.runs.len() > 1).map(|run| run.policy);
    let rows = backtest.rows();
    let body = html! {
        div.cards {
            (recorded_card(backtest))
            @for run in &backtest.runs {
                @let badge = (Some(run.policy) == best).then_some("best");
                (card(run.policy.name(), plainly(run.policy), chart::colour(run.policy), badge, &run.outcome.figures, conditions))
            }
        }
        (timeline(&Chart::timeline(backtest)))
        section {
            h2 { "Against the yardsticks" }
            p.hint {
                "The clairvoyant optimum knows the future, and is short only above the largest size. \
                 The best policy and the best fixed size have the least bill plus "
                (words::count(conditions.overload_price, "unit-hour")) " for each overloaded minute and each step that it was short. \
                 Longest is the most overloaded minutes in a row."
            }
            (table(rows.iter().map(|(name, outcome)| (name.as_str(), outcome.figures)), conditions))
            (figure(&Chart::comparison(backtest), "Cost against overloaded minutes"))
        }
        @if !stress.is_empty() {
            section {
                h2 { "If Azure is less kind" }
                p.hint { "Nobody has measured how Azure behaves under load. Here each guess is wrong in turn." }
                @let rows: Vec<_> = stress.iter().flat_map(Stress::rows).collect();
                (table(rows.iter().map(|(name, figures)| (name.as_str(), *figures)), conditions))
            }
        }
        section { h2 { "The setting" } (setting(backtest.setting)) }
    };
    page("Backtest", subject, &backtest.findings(), backtest, &body, &backtest.caveats())
}

/// A tuning's report. `subject` names what was tuned.
pub fn tuning(tuning: &Tuning<'_>, subject: &str) -> String {
    let conditions = tuning.before.conditions;
    let colours = [Policy::Azure, Policy::Predictive].map(chart::colour);
    let body = html! {
        div.cards {
            (recorded_card(&tuning.before))
            (card("original", "Your setting as it is, simulated.", colours[0], None, &tuning.original().outcome.figures, conditions))
            (card("tuned", "Tuned rules, on days that their search had not seen.", colours[1], None, &tuning.validation, conditions))
        }
        @if tuning.improved {
            section {
                h2 { "What changes" }
                ul { @for change in tuning.changes() { li { (change) } } }
            }
        }
        section {
            h2 { "What safety costs" }
            p.hint {
                "Each small dot is a setting that no other beats on both counts, with hindsight. \
                 A higher overload price moves the choice down and to the right."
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
    page("Tuning", subject, &tuning.findings(), &tuning.before, &body, &tuning.caveats())
}

/// A rehearsal's report. `subject` names what was played.
pub fn rehearsal(rehearsal: &Rehearsal<'_>, subject: &str) -> String {
    let (backtest, rows) = (&rehearsal.backtest, rehearsal.rows());
    let body = html! {
        (timeline(&Chart::rehearsed_units(rehearsal)))
        section {
            h2 { "CPU against the model" }
            p.hint { "Both lines are for the rehearsal's units." }
            (figure(&Chart::rehearsed_cpu(rehearsal), "Measured and simulated CPU over time"))
            (table(rows.into_iter().map(|(name, run)| (name, run.outcome.figures)), backtest.conditions))
        }
        section { h2 { "The setting" } (setting(backtest.setting)) }
    };
    let subject = format!("{subject}, the last {} played", words::span(rehearsal.span().len()));
    page("Rehearsal", &subject, &rehearsal.findings(), backtest, &body, &rehearsal.caveats())
}

fn page(
    kind: &str,
    subject: &str,
    findings: &[String],
    backtest: &Backtest<'_>,
    body: &Markup,
    caveats: &[String],
) -> String {
    let [start, end] = [backtest.history.start, backtest.history.end()]
        .map(|time| time.strftime("%-d %b %Y %H:%M").to_string());
    let content = html! {
        main {
            header {
                p.eyebrow { "autobus · " (kind) }
                h1 { (findings[0]) }
                @for finding in &findings[1..] { p { (finding) } }
                p.hint { (subject) " · " (start) " to " (end) " UTC" }
            }
            (body)
            section {
                h2 { "What this rests on" }
                ul {
                    li { (backtest.conditions.describe()) }
                    li { "A minute is overloaded if it asked for more than the units could serve. Applications then wait, or are refused." }
                    @for caveat in caveats { li { (caveat) } }
                }
            }
        }
        script { (PreEscaped(PLOTLY_JS)) }
        script type="module" { (PreEscaped(include_str!("report.js"))) }
    };
    document(&format!("{kind}: {subject}"), CONTENT_POLICY, "", &content)
}

/// A policy, for a reader who has never seen an autoscale setting.
fn plainly(policy: Policy) -> &'static str {
    match policy {
        Policy::Azure => "Azure's built-in autoscale, running your rules. Nothing to install.",
        Policy::Rules => {
            "autobus runs the same rules, adds units at once in an overload, and gives them back \
             only when that is safe."
        }
        Policy::Predictive => {
            "As rules, and autobus also learns the daily and weekly pattern, to add units before \
             they are needed."
        }
    }
}

fn recorded_card(backtest: &Backtest<'_>) -> Markup {
    let meaning = "The units that the namespace really had. All else is simulated.";
    html! {
        @if let Some(recorded) = &backtest.recorded {
            (card("as recorded", meaning, chart::GREY, None, &recorded.figures, backtest.conditions))
        }
    }
}

fn card(
    name: &str,
    meaning: &str,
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
                div { dt { "Longest" } dd { (number(figures.longest_overload_minutes as f64, 0)) small { " min" } } }
            }
            p.hint { (meaning) }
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
