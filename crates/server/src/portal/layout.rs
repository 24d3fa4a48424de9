//! What every page has around it.

use autobus_engine::words::capitalised;
use maud::{DOCTYPE, Markup, html};

use super::assets;

/// A page for someone who has signed in.
pub(super) fn page(title: &str, content: Markup) -> Markup {
    let links = html! {
        nav aria-label="Portal" {
            a href="/" { "Namespaces" }
            a href="/deploy" { "Deploy" }
        }
        form method="post" action="/sign-out" { button.link { "Sign out" } }
    };
    document(title, links, content)
}

/// A page that only says why there is nothing to show.
pub(super) fn dead_end(title: &str, message: &str) -> Markup {
    let content = html! { section.card.empty { h1 { (title) } p #problem { (prose(message)) } } };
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

/// A message without its last clauses, if those send the reader to a command or one of its flags.
pub(super) fn without_commands(message: &str) -> String {
    let is_command =
        |clause: &str| ["`autobus ", "`az ", " --"].iter().any(|it| clause.contains(it));
    let mut ends =
        message.match_indices("; ").chain(message.match_indices(". ")).collect::<Vec<_>>();
    ends.sort_unstable();
    let stops = ends.iter().skip(1).map(|&(at, _)| at).chain([message.len()]);
    match ends.iter().zip(stops).find(|&(&(start, _), stop)| is_command(&message[start..stop])) {
        Some((&(start, _), _)) if message.ends_with('.') => format!("{}.", &message[..start]),
        Some((&(start, _), _)) => message[..start].to_owned(),
        None => message.to_owned(),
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
