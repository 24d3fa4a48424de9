//! What every page has around it.

use autobus_engine::words::capitalised;
use maud::{DOCTYPE, Markup, html};

use super::assets;
use crate::Role;
use crate::access::Caller;

/// A page for someone who has signed in.
pub(super) fn page(caller: &Caller, title: &str, content: Markup) -> Markup {
    let links = html! {
        nav aria-label="Portal" {
            a href="/" { "Namespaces" }
            @if caller.role == Role::Owner { a href="/deploy" { "Deploy" } }
        }
        @if caller.is_person() { span.caller { (caller.name) } }
        @if caller.is_person() || caller.role < Role::Owner { span.badge #role { (capitalised(caller.role.name())) } }
        form method="post" action="/sign-out" { button.link { "Sign out" } }
    };
    document(title, links, content)
}

/// A page that only says why there is nothing to show.
pub(super) fn dead_end(title: &str, message: &str, way_in: Option<&str>) -> Markup {
    let content = html! {
        section.card.empty {
            h1 { (title) }
            p #problem { (prose(message)) }
            @if let Some(address) = way_in { a.primary href=(address) { "Sign in" } }
        }
    };
    document(title, html! {}, content)
}

/// A message as the command line would print it, with what stands in backticks set as code.
pub(super) fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in capitalised(text).split('`').enumerate() {
            @if index % 2 == 0 { (part) } @else { code { (part) } }
        }
    }
}

fn document(title: &str, links: Markup, content: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · autobus" }
                link rel="icon" href=(assets::url("icon.svg"));
                link rel="stylesheet" href=(assets::url("portal.css"));
                script type="module" src=(assets::url("portal.js")) {}
            }
            body {
                header.top {
                    div {
                        a.brand href="/" { img src=(assets::url("icon.svg")) alt=""; "autobus" }
                        (links)
                    }
                }
                main { p #trouble.notice.error role="alert" hidden {} (content) }
            }
        }
    }
}
