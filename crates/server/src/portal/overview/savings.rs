//! What autobus saved this month and the last, above the namespaces.

use autobus_advisor::backtest::Conditions;
use autobus_control::{Control, Month, Savings};
use autobus_engine::words::number;
use jiff::Timestamp;
use maud::{Markup, html};

use crate::portal::Result;

/// How many namespaces a month lists, the largest saving first.
const MOST: usize = 20;

/// Nothing, until a namespace on Azure has figures.
pub(super) async fn cards(control: &Control) -> Result<Markup> {
    let this = Month::of(Timestamp::now());
    let mut months =
        vec![control.savings(this, None).await?, control.savings(this.previous(), None).await?];
    months.retain(|month| !month.namespaces.is_empty());
    Ok(html! {
        @if let Some(first) = months.first() {
            section.card #savings style="margin-bottom: 1rem" {
                h2 { "Savings" }
                @for month in &months { (details(month)) }
                details { summary { "What this assumes" } p.hint { (first.assumptions) } }
            }
        }
    })
}

fn details(savings: &Savings) -> Markup {
    let prices = Conditions::default();
    let mut rows: Vec<_> = savings.namespaces.iter().collect();
    rows.sort_by(|a, b| b.amount().total_cmp(&a.amount()));
    let figures = |cost: f64, overload: i64, is_simulated: bool| {
        html! {
            td {
                (prices.money(cost)) ", " (number(overload as f64, 0)) " min overloaded"
                @if is_simulated { " (simulated)" }
            }
        }
    };
    html! {
        details {
            summary { (savings.verdict()) }
            table {
                thead { tr { td {} th { "Since" } th { "Without autobus" } th { "With autobus" } th { "Saving" } } }
                tbody {
                    @for row in rows.iter().take(MOST) {
                        tr {
                            th scope="row" { (row.name) }
                            td { (row.since.strftime("%-d %b %H:%M UTC")) }
                            (figures(row.baseline_cost, row.baseline_overload_minutes, row.acting))
                            (figures(row.cost, row.overload_minutes, !row.acting))
                            td { (prices.money(row.amount())) }
                        }
                    }
                }
            }
            @if rows.len() > MOST { p.hint { code { "autobus savings" } " lists all " (rows.len()) "." } }
        }
    }
}
