//! The first page: every namespace at a glance.

use std::collections::HashMap;

use autobus_advisor::backtest::Conditions;
use autobus_control::{Mode, Overview, Pause};
use autobus_engine::Policy;
use autobus_engine::words::{capitalised, number};
use axum::extract::{Query, State};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, prose};
use super::{App, Result, namespace};
use crate::access::Caller;

/// How many namespaces are shown before the rest are left to a search.
const MOST: usize = 50;

#[derive(Deserialize)]
pub(super) struct Search {
    #[serde(default)]
    name: String,
}

pub(super) async fn page(
    State(shared): App,
    caller: Caller,
    Query(search): Query<Search>,
) -> Result<Markup> {
    let all = shared.control.overview().await?;
    let prices = Conditions { price: shared.control.options().price, ..Conditions::default() };
    let lowercase = |each: &Overview| each.id.name().to_lowercase();
    let mut bearers = HashMap::<_, usize>::new();
    all.iter().for_each(|each| *bearers.entry(lowercase(each)).or_default() += 1);
    let wanted = search.name.trim().to_lowercase();
    let mut found: Vec<_> = all.iter().filter(|each| lowercase(each).contains(&wanted)).collect();
    found.sort_by_key(|each| each.troubles.is_empty());

    let content = html! {
        div.title {
            h1 { "Namespaces" }
            @if all.len() > 8 {
                form role="search" {
                    input type="search" name="name" value=(search.name) aria-label="Find a namespace" placeholder="Find a namespace";
                }
            }
            a.plain.last href="/deploy" { "Deploy a template" }
        }
        div.stack #namespaces data-live {
            @if all.is_empty() { (empty()) }
            @for each in found.iter().take(MOST) {
                // A namespace on Azure and its local stand-in may well share a name.
                @let key = if bearers[&lowercase(each)] > 1 { each.id.as_str() } else { each.id.name() };
                section.card.summary id=(each.id.key()) {
                    div.title { h2 { a href=(namespace::url(key)) { (each.id.name()) } } (badges(each)) }
                    (facts(each, &prices))
                }
            }
            @if found.len().min(MOST) < all.len() {
                p.hint { "Showing " (found.len().min(MOST)) " of " (all.len()) " namespaces." }
            }
        }
    };
    Ok(layout::page(&caller, "Namespaces", content))
}

fn empty() -> Markup {
    html! {
        section.card.empty {
            h2 { "No namespaces yet" }
            p { "Rehearse on this machine: deploy the ARM template that you would deploy to Azure." }
            a.primary href="/deploy" { "Upload a template" }
            p { "Or watch a real namespace. Nothing on Azure changes until you add " code { "--apply" } "." }
            pre { "autobus azure attach NAMESPACE_ID" }
        }
    }
}

/// Where a namespace is, and who decides its size.
pub(super) fn badges(overview: &Overview) -> Markup {
    html! {
        span.badge { @if overview.local { "Local" } @else { "Azure" } }
        span.badge.good[overview.mode == Mode::Acting] { (capitalised(overview.mode.name())) }
        @if overview.policy == Policy::Predictive { span.badge.good { "Predictive" } }
        @if overview.mode == Mode::Acting && overview.pause != Pause::default() { span.badge.warning { "Paused" } }
        @if overview.mode != Mode::Watching && overview.pin.is_some() { span.badge.warning { "Pinned" } }
    }
}

/// A namespace's size, load and cost, and why it has that size.
pub(super) fn facts(overview: &Overview, prices: &Conditions) -> Markup {
    let load = |label, percent: Option<f64>| {
        html! {
            div {
                dt { (label) }
                dd {
                    @if let Some(percent) = percent {
                        (number(percent, 0)) "%"
                        span.gauge.hot[percent >= 90.0] style={ "--share:" (percent.round()) "%" } {}
                    } @else { "–" }
                }
            }
        }
    };
    html! {
        dl.facts {
            div {
                dt { "Messaging units" }
                dd {
                    @if let Some(units) = overview.units { (units) } @else { "–" }
                    @if let Some(units) = overview.resizing_to { " → " (units) }
                }
            }
            (load("CPU", overview.cpu))
            (load("Memory", overview.memory))
            div {
                dt { "This month" @if overview.local { ", if on Azure" } }
                dd { (prices.money(overview.cost)) }
            }
            @if let Some(saving) = overview.forecast_saving {
                div { dt { "The forecast would " @if saving < 0.0 { "add" } @else { "save" } } dd { (prices.money(saving.abs())) } }
            }
            div { dt { "Active condition" } dd.words { (overview.profile_label().unwrap_or("–")) } }
        }
        @if overview.troubles.iter().all(|it| it.text != overview.reason) { p.reason { (prose(&overview.reason)) } }
        @for trouble in &overview.troubles { p.notice.error { (prose(&trouble.text)) } }
    }
}
