//! The Entities tab of a local namespace: what each holds, and for an owner the messages themselves.

use std::sync::Arc;

use autobus_control::{Counts, Entity, Kind, PeekedMessage, entity_path};
use autobus_engine::Zone;
use axum::Router;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;
use url::form_urlencoded::byte_serialize;

use super::namespace::{Namespace, Tab};
use super::{App, Error, Result};
use crate::{Role, Shared};

const PAGE_ENTITIES: usize = 200;
const PAGE_MESSAGES: usize = 20;

pub(super) fn router() -> Router<Arc<Shared>> {
    Router::new().route("/entities", get(list)).route("/messages", get(messages))
}

#[derive(Deserialize)]
struct Listing {
    #[serde(default)]
    skip: usize,
}

/// Which messages are shown.
#[derive(Clone, Copy, Deserialize)]
struct Place {
    #[serde(default)]
    dead: bool,
    /// The first sequence number.
    #[serde(default)]
    from: u64,
}

#[derive(Deserialize)]
struct Named {
    /// An entity's path.
    entity: String,
}

impl Place {
    fn url(self, namespace: &Namespace, entity: &Entity) -> String {
        let path: String = byte_serialize(entity_path(entity.id()).as_bytes()).collect();
        namespace.url(&format!("/messages?entity={path}&dead={}&from={}", self.dead, self.from))
    }
}

async fn list(
    State(shared): App,
    namespace: Namespace,
    Query(Listing { skip }): Query<Listing>,
) -> Result<Markup> {
    let all = entities(&shared, &namespace).await?;
    let holders = all.iter().filter(|entity| entity.kind().holds_messages());
    let shown: Vec<_> = holders.clone().skip(skip).take(PAGE_ENTITIES).collect();
    let paths = shown.iter().map(|entity| entity_path(entity.id())).collect();
    let counts = shared.control.counts(namespace.id(), paths).await?;
    let (total, end) = (holders.count(), skip.saturating_add(PAGE_ENTITIES));
    let page = |label: &str, skip: usize| html! { a href=(namespace.url(&format!("/entities?skip={skip}"))) { (label) } };
    let content = html! {
        section.card #entities data-live {
            h2 { "Queues, topics and subscriptions" }
            @if counts.is_none() { p.notice.warning { "The counts are unknown: the namespace is down, or runs on another replica." } }
            @if total == 0 {
                p.hint { "There are none yet. Deploy a template, or create them with an SDK's administration client." }
            } @else {
                div.wide tabindex="0" role="region" aria-label="Entities" {
                    table.entities {
                        thead { tr {
                            @for title in ["Name", "Active", "Scheduled", "Dead letters", "Size"] { th scope="col" { (title) } }
                        } }
                        tbody { @for (at, entity) in shown.iter().enumerate() { (row(&namespace, entity, counts.as_ref().map(|all| &all[at]))) } }
                    }
                }
            }
            div.row {
                @if skip > 0 { (page("Previous", skip.saturating_sub(PAGE_ENTITIES))) }
                @if end < total { (page("Next", end)) }
            }
        }
    };
    Ok(namespace.page(Tab::Entities, content))
}

fn row(namespace: &Namespace, entity: &Entity, counts: Option<&Counts>) -> Markup {
    let (kind, status) = (entity.kind(), &entity.json()["properties"]["status"]);
    let count = |number: u64, dead: bool| {
        html! {
            td {
                @if number > 0 && namespace.allows(Role::Owner) {
                    a href=(Place { dead, from: 0 }.url(namespace, entity)) { (number) }
                } @else { (number) }
            }
        }
    };
    html! {
        tr {
            th.within[kind == Kind::Subscription] scope="row" {
                @if kind == Kind::Subscription { (entity.id().name()) } @else { (entity_path(entity.id())) }
                " " span.hint {
                    (kind.noun())
                    @if let Some(to) = entity.forward_to() { ", forwards to " (to) }
                    @if let Some(to) = entity.forward_dead_letters_to() { ", dead letters to " (to) }
                }
                @if let Some(status) = status.as_str().filter(|&it| it != "Active") { " " span.badge.warning { (status) } }
            }
            @if let Some(counts) = counts {
                // A topic holds only what is scheduled, and a subscription only what is not.
                @if kind == Kind::Topic { td {} } @else { (count(counts.active, false)) }
                @if kind == Kind::Subscription { td {} } @else { (count(counts.scheduled, false)) }
                @if kind == Kind::Topic { td {} } @else { (count(counts.dead_letters, true)) }
                td { (size(counts.size_bytes)) }
            } @else { td colspan="4" {} }
        }
    }
}

async fn messages(
    State(shared): App,
    namespace: Namespace,
    Query(Named { entity }): Query<Named>,
    Query(place): Query<Place>,
) -> Result<Markup> {
    if !namespace.allows(Role::Owner) {
        return Err(Error::new(StatusCode::FORBIDDEN, "Only an owner may see messages."));
    }
    let all = entities(&shared, &namespace).await?;
    let is_named = |it: &&Entity| {
        it.kind().holds_messages() && entity_path(it.id()).eq_ignore_ascii_case(&entity)
    };
    let entity = all.iter().find(is_named).ok_or_else(Error::no_page)?;
    let address = entity_path(entity.id()) + if place.dead { "/$DeadLetterQueue" } else { "" };
    let mut messages =
        shared.control.peek(namespace.id(), &address, place.from, PAGE_MESSAGES + 1).await?;
    let next = messages.get(PAGE_MESSAGES).map(|message| message.sequence);
    messages.truncate(PAGE_MESSAGES);

    let (zone, url) = (namespace.zone(), |place: Place| place.url(&namespace, entity));
    let content = html! {
        section.card {
            div.heading {
                h2 { (entity_path(entity.id())) }
                @if entity.kind() != Kind::Topic {
                    nav.pills aria-label="Kinds of message" {
                        @for (dead, label) in [(false, "Messages"), (true, "Dead letters")] {
                            a href=(url(Place { dead, from: 0 })) aria-current=[(dead == place.dead).then_some("true")] { (label) }
                        }
                    }
                }
            }
            p.hint {
                @if messages.is_empty() { "There are none." }
                @else { "Looking at a message does not lock it or count as a delivery. Times are in " (zone) "." }
            }
            @for peeked in &messages { (message(peeked, &zone)) }
            div.row {
                @if place.from > 0 { a href=(url(Place { from: 0, ..place })) { "First messages" } }
                @if let Some(from) = next { a href=(url(Place { from, ..place })) { "Later messages" } }
            }
        }
    };
    Ok(namespace.page(Tab::Entities, content))
}

fn message(message: &PeekedMessage, zone: &Zone) -> Markup {
    let enqueued = Timestamp::from_millisecond(message.enqueued_at).unwrap_or_default();
    let properties = message.system_properties.iter().chain(&message.properties);
    html! {
        article.rule {
            div.row {
                strong { "#" (message.sequence) }
                @if message.state != "active" { span.badge { (message.state) } }
                span.hint {
                    time datetime=(enqueued) { (zone.local(enqueued).strftime("%-d %b %H:%M:%S")) }
                    " · " (size(message.body_bytes)) " · delivery count " (message.delivery_count)
                }
            }
            dl.properties { @for (name, value) in properties { dt { (name) } dd { (value) } } }
            pre { (message.body) @if (message.body.len() as u64) < message.body_bytes { "…" } }
        }
    }
}

async fn entities(shared: &Shared, namespace: &Namespace) -> Result<Vec<Entity>> {
    if !namespace.overview.local {
        return Err(Error::new(
            StatusCode::NOT_FOUND,
            "Only a local namespace's entities are shown.",
        ));
    }
    Ok(shared.control.entities(namespace.id()).await?)
}

fn size(bytes: u64) -> String {
    match [("GiB", 30), ("MiB", 20), ("KiB", 10)].into_iter().find(|(_, bits)| bytes >> bits > 0) {
        Some((unit, bits)) => format!("{:.1} {unit}", bytes as f64 / f64::from(1 << bits)),
        None => format!("{bytes} B"),
    }
}
