//! An estate as one self-contained page, for a reader who knows neither autobus nor Service Bus.

use autobus_engine::words::{capitalised, count, number};
use jiff::Timestamp;
use maud::{Markup, html};

use super::assessment::{Kind, Offer};
use super::estate::{Estate, Row};
use crate::document::document;

/// The page has no scripts, and may fetch nothing.
const CONTENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// The page of a scan that was made at `time`.
pub fn page(estate: &Estate, time: Timestamp) -> String {
    let content = html! {
        main {
            header {
                p.eyebrow { "autobus · Azure Service Bus" }
                h1 { (estate.verdict()) }
                p.hint {
                    "From the " (count(estate.days as f64, "day")) " to " (time.strftime("%-d %b %Y"))
                    ". A namespace is overloaded while it has more work than its size can serve."
                }
            }
            (cards(estate))
            (overview(estate))
            section {
                h2 { "What to do" }
                p.hint { "Open a namespace for its options, its warnings and the commands." }
                @for row in &estate.namespaces { (details(estate, row)) }
            }
            section {
                h2 { "What this rests on" }
                ul {
                    @if let Some(invoice) = &estate.invoice { li { (invoice.text) } }
                    @for assumption in &estate.assumptions { li { (assumption) } }
                }
            }
        }
    };
    let title = "What Service Bus costs, and what it could";
    document(title, CONTENT_POLICY, include_str!("page.css"), &content)
}

fn cards(estate: &Estate) -> Markup {
    let how = |kind| match kind {
        Kind::Keep | Kind::Fixed => "One change of size, and nothing to run.",
        Kind::Azure => "Better rules for what Azure already offers.",
        Kind::Autobus => "A service that you run, which sizes by a forecast.",
    };
    html! {
        div.cards.options {
            @for (kind, rows, saving) in estate.savings_by_kind() {
                div.card.(class(kind)) {
                    h2 { @if kind == Kind::Autobus { (kind.words()) } @else { (capitalised(kind.words())) } }
                    p.hint { (how(kind)) }
                    dl {
                        div { dt { "Saves a month" } dd { (estate.money(saving)) } }
                        div { dt { "Namespaces" } dd { (rows) } }
                    }
                }
            }
        }
    }
}

fn overview(estate: &Estate) -> Markup {
    let dearest = estate.namespaces.iter().filter_map(|row| row.monthly_cost).fold(0.01, f64::max);
    let width = |amount: f64| format!("width: {:.1}%", 100.0 * amount / dearest);
    html! {
        section {
            h2 { "Each namespace, a month" }
            div.scroll tabindex="0" {
                table.estate {
                    thead { tr {
                        th.text scope="col" { "Namespace" }
                        th scope="col" { "Today" }
                        th.text scope="col" { "What stays, and what is saved" }
                        th scope="col" { "Saving" }
                        th.text scope="col" { "Advice" }
                        th scope="col" { "Overloaded minutes" }
                    } }
                    tbody {
                        @for row in &estate.namespaces {
                            tr {
                                th scope="row" { (row.name) @for kind in row.flag_kinds() { " " span.badge { (kind) } } }
                                td { (row.monthly_cost.map(|cost| estate.money(cost)).unwrap_or_default()) }
                                @if let Some(advice) = &row.advice {
                                    td.bar.(class(advice.kind)) aria-hidden="true" {
                                        div { span.stays style=(width(advice.outlook.monthly_cost)) {} span.saved style=(width(row.saving())) {} }
                                    }
                                    td { @if row.saving() > 0.0 { strong { (estate.money(row.saving())) } } }
                                    td.text { (row.headline()) }
                                    td { (minutes(row.overload_minutes.unwrap_or(0))) " → " (minutes(advice.outlook.overload_minutes)) }
                                } @else {
                                    td.text.hint colspan="4" { "No advice: its problem is told below." }
                                }
                            }
                        }
                    }
                    tfoot { tr {
                        th.text scope="row" { "Total" }
                        td { (estate.money(estate.monthly_cost)) } td {}
                        td { (estate.money(estate.monthly_saving)) } td colspan="2" {}
                    } }
                }
            }
        }
    }
}

fn details(estate: &Estate, row: &Row) -> Markup {
    let option = |name: String, offer: Offer| {
        html! {
            tr {
                th scope="row" { (name) }
                td { (estate.money(offer.outlook.monthly_cost)) }
                td { (minutes(offer.outlook.overload_minutes)) @if !offer.as_safe_as_today { ", more than today" } }
            }
        }
    };
    html! {
        details open[row.problem.is_some()] {
            summary { strong { (row.name) } ": " (row.headline()) }
            p.hint { (row.id) @if let Some(units) = row.units { " · " (row.region) " · " (format!("{units:#}")) " now" } }
            @if let Some(problem) = &row.problem { p { (capitalised(problem)) } }
            @if let (Some(options), Some(cost)) = (row.options, row.monthly_cost) {
                div.scroll tabindex="0" {
                    table {
                        thead { tr { td {} th scope="col" { "A month" } th scope="col" { "Overloaded minutes" } } }
                        tbody {
                            tr { th scope="row" { "Today" } td { (estate.money(cost)) } td { (minutes(row.overload_minutes.unwrap_or(0))) } }
                            (option(format!("Fixed at {:#}", options.fixed_units), options.fixed))
                            (option("Azure's autoscale, with tuned rules".to_owned(), options.azure))
                            (option("autobus".to_owned(), options.autobus))
                        }
                    }
                }
            }
            @if !row.flags.is_empty() { ul { @for flag in &row.flags { li { (flag.text) } } } }
            @if let Some(command) = row.advice.as_ref().and_then(|it| it.command.as_ref()) { pre { (command) } }
        }
    }
}

fn class(kind: Kind) -> &'static str {
    match kind {
        Kind::Keep | Kind::Fixed => "by-size",
        Kind::Azure => "by-azure",
        Kind::Autobus => "by-autobus",
    }
}

fn minutes(minutes: usize) -> String {
    number(minutes as f64, 0)
}
