//! What a deployment changes, with the old and the new values.

use autobus_control::{ChangeType, Deployed, Kind, ResourceChange};
use maud::{Markup, html};

use crate::portal::differences;
use crate::portal::layout::prose;
use crate::portal::wording::without_commands;

pub(super) fn view(deployed: &Deployed, is_made: bool) -> Markup {
    html! {
        h2 { @if is_made { "Deployed" } @else { "What would change" } }
        @for loss in deployed.losses() { p.finding.warning { strong { "Warning" } " " (prose(&loss)) "." } }
        ul.changes { @for change in &deployed.changes { li { (resource(change)) } } }
        @for note in &deployed.notes {
            p.finding.note { strong { "Note" } " " (prose(&without_commands(note))) "." }
        }
    }
}

fn resource(change: &ResourceChange) -> Markup {
    let id = &change.resource_id;
    html! {
        span.badge {
            @match change.change_type {
                ChangeType::Create => "New",
                ChangeType::Modify | ChangeType::Delete => "Changed",
                ChangeType::NoChange => "Unchanged",
                ChangeType::Ignore => "Left out",
            }
        }
        " " (Kind::of(id).map_or_else(|_| id.resource_type(), |kind| kind.noun().to_owned()))
        " " strong { (id.name()) }
        @if !change.delta.is_empty() { (differences::table(&change.delta, [&change.before, &change.after])) }
    }
}
