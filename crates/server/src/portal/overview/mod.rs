//! The first page: every namespace at a glance, those in trouble first.

mod listing;
mod savings;

use autobus_advisor::backtest::Conditions;
use autobus_control::{Mode, Overview, Pause};
use autobus_engine::Policy;
use autobus_engine::words::{capitalised, number};
use axum::extract::{Query, State};
use maud::{Markup, html};

use self::listing::{ANY_TROUBLE, Listing, PAGE_SIZE, Page, Sort};
use super::layout::{self, prose};
use super::wording::without_flags;
use super::{App, Result, namespace};
use crate::Role;
use crate::access::Caller;

/// So many namespaces are taken in at a glance, with no search or sorting.
const FEW: usize = 8;

pub(super) async fn page(
    State(shared): App,
    caller: Caller,
    Query(listing): Query<Listing>,
) -> Result<Markup> {
    let all = shared.control.overview().await?;
    let prices = Conditions { price: shared.control.options().price, ..Conditions::default() };
    let page = listing.select(&all);
    let savings = savings::cards(&shared.control).await?;
    let content = html! {
        div.title {
            h1 { "Namespaces" }
            @if all.len() > FEW {
                form role="search" {
                    input type="search" name="name" value=(listing.name) aria-label="Find a namespace" placeholder="Find a namespace";
                    input type="hidden" name="sort" value=(listing.sort_name());
                }
            }
            @if caller.role == Role::Owner {
                div.row.last { a.plain href="/attach" { "Attach from Azure" } a.plain href="/deploy" { "Deploy a template" } }
            }
        }
        (savings)
        div.stack #namespaces data-live {
            @if all.is_empty() { (empty(&caller)) } @else { (choices(&listing, &page, all.len() > FEW)) }
            @for each in &page.shown {
                section.card.summary id=(each.id.key()) {
                    div.title { h2 { a href=(namespace::url(key(each, &all))) { (each.id.name()) } } (badges(each)) }
                    (facts(each, &prices))
                }
            }
            @if page.found == 0 && !all.is_empty() { p.hint { "No namespace matches." } }
            @if page.found > PAGE_SIZE { (pager(&listing, &page)) }
        }
    };
    Ok(layout::page(&caller, "Namespaces", content))
}

/// A namespace's name, or its id if it shares the name, as one on Azure and its local stand-in may.
fn key<'a>(namespace: &'a Overview, all: &[Overview]) -> &'a str {
    let name = namespace.id.name().to_lowercase();
    let first = all.partition_point(|each| each.id.name().to_lowercase() < name);
    let is_shared = all.get(first + 1).is_some_and(|next| next.id.name().to_lowercase() == name);
    if is_shared { namespace.id.as_str() } else { namespace.id.name() }
}

/// The counts of trouble, each of which filters, and the orders to sort by.
fn choices(listing: &Listing, page: &Page<'_>, is_long: bool) -> Markup {
    let filter = |label: &str, trouble: &str, count: usize| {
        let url = Listing { trouble: trouble.to_owned(), page: 1, ..listing.clone() }.url();
        html! {
            a href=(url) aria-current=[(listing.trouble == trouble).then_some("true")] {
                (label) " " span.count.failed[!trouble.is_empty() && count > 0] { (number(count as f64, 0)) }
            }
        }
    };
    html! {
        div.row.choices {
            @if is_long || page.troubled > 0 || !listing.trouble.is_empty() {
                nav.pills aria-label="Filter" {
                    (filter("All", "", page.named))
                    (filter("Needs attention", ANY_TROUBLE, page.troubled))
                    @for (kind, &count) in &page.kinds { (filter(kind.label(), kind.name(), count)) }
                }
            }
            @if is_long {
                nav.pills aria-label="Sort" {
                    @for (sort, _, label) in Sort::ALL {
                        a href=(Listing { sort, page: 1, ..listing.clone() }.url()) aria-current=[(sort == listing.sort).then_some("true")] { (label) }
                    }
                }
            }
        }
    }
}

fn pager(listing: &Listing, page: &Page<'_>) -> Markup {
    let url = |page| Listing { page, ..listing.clone() }.url();
    let before = (page.number - 1) * PAGE_SIZE;
    let last = before + page.shown.len();
    let [first_shown, last_shown, found] =
        [before + 1, last, page.found].map(|it| number(it as f64, 0));
    html! {
        nav.row aria-label="Pages" {
            @if page.number > 1 { a.plain href=(url(page.number - 1)) rel="prev" { "Previous" } }
            @if last < page.found { a.plain href=(url(page.number + 1)) rel="next" { "Next" } }
            span.hint { (first_shown) " to " (last_shown) " of " (found) }
        }
    }
}

fn empty(caller: &Caller) -> Markup {
    html! {
        section.card.empty {
            h2 { "No namespaces yet" }
            @if caller.role == Role::Owner {
                p { "Rehearse on this machine: deploy the ARM template that you would deploy to Azure." }
                a.primary href="/deploy" { "Upload a template" }
                p { "Or watch a real namespace. Nothing on Azure changes until you say so." }
                a.plain href="/attach" { "Attach a namespace" }
            }
        }
    }
}

/// Where a namespace is, and who decides its size.
pub(super) fn badges(overview: &Overview) -> Markup {
    html! {
        span.badge { @if overview.local { "Local" } @else { "Azure" } }
        span.badge.good[overview.mode == Mode::Acting] { (capitalised(overview.mode.name())) }
        @if overview.declared { span.badge { "Declared" } }
        @if overview.policy == Policy::Predictive { span.badge.good { "Predictive" } }
        @if overview.mode == Mode::Acting && overview.pause != Pause::default() { span.badge.warning { "Paused" } }
        @if overview.pin.is_some() { span.badge.warning { "Pinned" } }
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
    // A reason opens with the trouble, which has a notice of its own here.
    let reason = overview.troubles.iter().fold(overview.reason.as_str(), |reason, trouble| {
        reason.strip_prefix(&trouble.text).unwrap_or(reason).trim_start()
    });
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
                dt {
                    @if let Some(since) = overview.cost_since { (since.strftime("Cost since %-d %b")) } @else { "Cost this month" }
                    @if overview.local { ", if on Azure" }
                }
                dd { (prices.money(overview.cost)) }
            }
            @if let Some(saving) = overview.forecast_saving {
                div { dt { "The forecast would " @if saving < 0.0 { "add" } @else { "save" } } dd { (prices.money(saving.abs())) } }
            }
            div { dt { "Active condition" } dd.words { (overview.profile_label().unwrap_or("–")) } }
        }
        @if !reason.is_empty() { p.reason { (prose(reason)) } }
        @for trouble in &overview.troubles { p.notice.error { (prose(&without_flags(&trouble.text))) } }
    }
}
