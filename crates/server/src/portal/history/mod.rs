//! The Run history tab: a chart of what happened, and under it each event with its evidence.

mod chart;
mod orders;
mod sizes;
mod spreadsheet;

use std::sync::Arc;

use autobus_control::{Delivery, DeliveryStatus, Event, Happening, HistoryQuery};
use autobus_engine::Zone;
use autobus_engine::words::count;
use axum::Router;
use axum::extract::{Query, State};
use axum::routing::{get, post};
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use super::layout::prose;
use super::namespace::{Namespace, Tab};
use super::wording::without_flags;
use super::{App, Result, differences};
use crate::Shared;

const PAGE_EVENTS: u32 = 50;

/// The stretches of time on offer, in minutes.
const SPANS: [(u16, &str); 6] = [
    (10, "10 minutes"),
    (60, "1 hour"),
    (6 * 60, "6 hours"),
    (24 * 60, "1 day"),
    (7 * 24 * 60, "7 days"),
    (30 * 24 * 60, "30 days"),
];

pub(super) fn router() -> Router<Arc<Shared>> {
    Router::new()
        .route("/history", get(page))
        .route("/history.csv", get(spreadsheet::download))
        .route("/chart", get(chart::figure))
        .route("/orders", post(orders::update))
}

/// Which part of the history is shown.
#[derive(Clone, Copy, Deserialize)]
struct View {
    /// How far back the chart goes.
    minutes: Option<u16>,
    /// Leave out all events but changes of size.
    #[serde(default)]
    changes: bool,
    /// Only events before this time.
    before: Option<Timestamp>,
}

impl View {
    fn url(self, namespace: &Namespace) -> String {
        let minutes = self.minutes.map(|it| format!("&minutes={it}")).unwrap_or_default();
        let before = self.before.map(|it| format!("&before={it}")).unwrap_or_default();
        namespace.url(&format!("/history?changes={}{minutes}{before}", self.changes))
    }
}

async fn page(
    State(shared): App,
    namespace: Namespace,
    Query(view): Query<View>,
) -> Result<Markup> {
    let query = HistoryQuery {
        from: None,
        to: view.before,
        changes_only: view.changes,
        limit: Some(PAGE_EVENTS),
    };
    let events = shared.control.history(namespace.id(), query).await?;
    let older = events.first().filter(|_| events.len() == PAGE_EVENTS as usize);
    let minutes = view.minutes.unwrap_or_else(|| fitting_minutes(&namespace, &events));
    let zone = namespace.zone();
    let link = |label: &str, current: bool, view: View| {
        html! { a href=(view.url(&namespace)) aria-current=[current.then_some("true")] { (label) } }
    };
    let content = html! {
        div.stack {
            section.card {
                div.heading {
                    h2 { "Units and load" }
                    nav.pills aria-label="Time range" {
                        @for (span, label) in SPANS { (link(label, span == minutes, View { minutes: Some(span), ..view })) }
                    }
                }
                figure.chart aria-label="Messaging units, CPU and memory over time"
                    data-chart=(namespace.url(&format!("/chart?minutes={minutes}"))) {}
                p.hint { "Drag to zoom, and double-click to go back. Times are in " (zone) "." }
            }
            (orders::view(&namespace))
            section.card #events data-live {
                div.heading {
                    h2 { "Events" }
                    nav.pills aria-label="Kinds of event" {
                        @for (changes, label) in [(false, "Everything"), (true, "Changes only")] {
                            (link(label, changes == view.changes, View { changes, before: None, ..view }))
                        }
                    }
                    a.plain href=(namespace.url("/history.csv")) download={ (namespace.name()) "-history.csv" } { "Export CSV" }
                }
                @if events.is_empty() { p.hint { "Nothing has happened yet." } }
                ol.events { @for event in events.iter().rev() { (entry(event, &zone)) } }
                div.row {
                    @if view.before.is_some() { (link("Newest events", false, View { before: None, ..view })) }
                    @if let Some(oldest) = older { (link("Older events", false, View { before: Some(oldest.time), ..view })) }
                }
            }
        }
    };
    Ok(namespace.page(Tab::History, content))
}

/// A day, or less for a rehearsal that began a short while ago.
fn fitting_minutes(namespace: &Namespace, events: &[Event]) -> u16 {
    let age =
        events.first().map_or(SignedDuration::ZERO, |it| Timestamp::now().duration_since(it.time));
    let fits = |&minutes: &u16| namespace.overview.local && age.as_mins() < minutes.into();
    SPANS[..3].iter().map(|it| it.0).find(fits).unwrap_or(SPANS[3].0)
}

fn entry(Event { id, time, what, deliveries, by, differences }: &Event, zone: &Zone) -> Markup {
    let (tone, label) = match what {
        Happening::Changed(change) => ("change", format!("{} → {}", change.from, change.to)),
        Happening::Started(_) => ("", "Resizing".to_owned()),
        Happening::Held(_) => ("", "No change".to_owned()),
        Happening::Watched(_) => ("warning", "Would scale".to_owned()),
        Happening::Failed(..) => ("error", "Failed".to_owned()),
        Happening::MetricsMissing(_) => ("warning", "No metrics".to_owned()),
        Happening::Yielded(_) => ("warning", "Watching".to_owned()),
        Happening::Alerted(trouble) => ("error", trouble.kind.label().to_owned()),
        Happening::Recovered
        | Happening::Lapsed
        | Happening::MetricsBack
        | Happening::Cleared(_) => ("good", "Recovered".to_owned()),
        Happening::Noted(_) => ("", "Note".to_owned()),
    };
    html! {
        li id={ "event-" (id) } {
            time datetime=(format!("{time:.0}")) { (zone.local(*time).strftime("%-d %b %H:%M:%S")) }
            span.badge.(tone) { (label) }
            div {
                @if let Some(record) = what.decision() {
                    details {
                        summary { (prose(&what.reason())) }
                        // The first is the headline again.
                        ul.hint { @for reason in record.reasons().iter().skip(1) { li { (reason) } } }
                    }
                } @else {
                    p { (prose(&without_flags(&what.reason()))) }
                }
                @if let Some(author) = by { p.hint { "By " (author) } }
                @if !differences.is_empty() {
                    details { summary.hint { "Old and new values" } (differences::table(differences, [&Value::Null; 2])) }
                }
                @for delivery in deliveries {
                    p.hint.failed[delivery.status == DeliveryStatus::Failed] { (without_flags(&outcome(delivery))) }
                }
            }
        }
    }
}

/// How a notification went, in a sentence.
fn outcome(Delivery { to, status, attempts, problem }: &Delivery) -> String {
    let tried = |problem| format!(" after {}: {problem}", count((*attempts).into(), "attempt"));
    let problem = problem.as_ref().map(tried).unwrap_or_default();
    match status {
        DeliveryStatus::Delivered => format!("Notified {to}."),
        DeliveryStatus::Pending => format!("Still trying to notify {to}{problem}."),
        DeliveryStatus::Failed => format!("Could not notify {to}{problem}."),
    }
}
