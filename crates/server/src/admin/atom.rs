//! Atom's entries and feeds, in which descriptions travel.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;

use super::xml::Element;

const ATOM: &str = "http://www.w3.org/2005/Atom";
const SERVICE_BUS: &str = "http://schemas.microsoft.com/netservices/2010/10/servicebus/connect";
const SCHEMA_INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// What an entry says besides its description.
pub(super) struct Heading<'a> {
    /// JavaScript takes an entity's name from this.
    pub(super) url: String,
    /// The other SDKs take it from this.
    pub(super) title: &'a str,
    pub(super) namespace: &'a str,
    pub(super) created: &'a str,
    pub(super) updated: &'a str,
}

pub(super) fn entry(heading: Heading, description: Element) -> Element {
    let description =
        description.attribute("xmlns", SERVICE_BUS).attribute("xmlns:i", SCHEMA_INSTANCE);
    Element::new("entry").with([
        Element::leaf("id", &heading.url),
        title(heading.title),
        Element::leaf("published", heading.created),
        Element::leaf("updated", heading.updated),
        Element::new("author").with([Element::leaf("name", heading.namespace)]),
        link("self", heading.url),
        Element::new("content").attribute("type", "application/xml").with([description]),
    ])
}

/// A page of a list, with the URL of the next if there is one.
pub(super) fn feed(
    name: &str,
    url: String,
    next: Option<String>,
    entries: Vec<Element>,
) -> Element {
    let updated = Element::leaf("updated", format!("{:.0}", Timestamp::now()));
    Element::new("feed")
        .with([title(name), Element::leaf("id", &url), updated, link("self", url)])
        .with(next.map(|next| link("next", next)))
        .with(entries)
}

/// How Azure says that there is no queue or topic of some name. The SDKs know it by its title.
pub(super) fn no_such_entity(url: String) -> Element {
    feed("Publicly Listed Services", url, None, Vec::new())
}

/// The description in an entry that a client has sent.
pub(super) fn description(entry: &Element) -> Option<&Element> {
    entry.child("content")?.children.first()
}

pub(super) fn reply(status: StatusCode, document: Element) -> Response {
    let kind = format!("application/atom+xml;type={};charset=utf-8", document.name);
    let body = document.attribute("xmlns", ATOM).to_bytes();
    (status, [(header::CONTENT_TYPE, kind.as_str()), (header::CACHE_CONTROL, "no-store")], body)
        .into_response()
}

fn title(text: &str) -> Element {
    Element::leaf("title", text).attribute("type", "text")
}

fn link(relation: &str, url: String) -> Element {
    Element::new("link").attribute("rel", relation).attribute("href", url)
}
