//! Pausing and pinning: what someone on call does without touching the setting.

use std::num::ParseIntError;

use autobus_control::{Author, Mode, Pause, Pin};
use autobus_engine::Units;
use axum::Json;
use axum::extract::State;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::Role;
use crate::portal::form::{Button, Field, Form, Notice, Posted, results};
use crate::portal::namespace::Namespace;
use crate::portal::wording::without_commands;
use crate::portal::{App, Error, Result, session};

/// How long a pin can last, in minutes.
const SPANS: [(u16, &str); 8] = [
    (5, "5 minutes"),
    (15, "15 minutes"),
    (30, "30 minutes"),
    (60, "1 hour"),
    (4 * 60, "4 hours"),
    (12 * 60, "12 hours"),
    (24 * 60, "1 day"),
    (7 * 24 * 60, "7 days"),
];

/// The state of the form: the pin that the button would set, and why.
#[derive(Serialize, Deserialize)]
struct Choice {
    units: Units,
    minutes: u16,
    /// For the next order only.
    reason: String,
}

impl Choice {
    fn edit(&mut self, name: &str, value: &str) -> Result<(), ParseIntError> {
        match name {
            "units" => self.units = value.parse()?,
            "minutes" => self.minutes = value.parse()?,
            "reason" => value.clone_into(&mut self.reason),
            _ => {}
        }
        Ok(())
    }
}

pub(super) async fn update(
    State(shared): App,
    mut namespace: Namespace,
    Json(posted): Json<Posted>,
) -> Result<Markup> {
    session::demand(&namespace.caller, Role::Operator)?;
    let (mut choice, mut refusal) = (posted.state::<Choice>()?, None);
    for (name, value) in &posted.edits {
        let reason = Some(choice.reason.trim().to_owned()).filter(|it| !it.is_empty());
        let control = &shared.control.by(Author { reason, ..session::author(&namespace.caller) });
        let (id, pause, on) = (namespace.id(), namespace.overview.pause, value == "true");
        let until = Timestamp::now() + SignedDuration::from_mins(choice.minutes.into());
        let done = match name.as_str() {
            "pause-in" => control.pause(id, Pause { scale_in: on, ..pause }).await,
            "pause-out" => control.pause(id, Pause { scale_out: on, ..pause }).await,
            "pin" => control.pin(id, Some(Pin { units: choice.units, until })).await,
            "unpin" => control.pin(id, None).await,
            _ => {
                choice.edit(name, value).map_err(Error::bad_request)?;
                continue;
            }
        };
        match done {
            Ok(()) => choice.reason.clear(),
            Err(error) => refusal = Some(Notice::Refused(without_commands(&error.message) + ".")),
        }
        namespace = namespace.reload(control).await?;
    }
    // That button is gone once it has done its work.
    let has_unpinned = posted.edits.last().is_some_and(|(name, _)| name == "unpin");
    Ok(form(&namespace, choice, refusal, has_unpinned.then_some("pin")))
}

/// The form as a page starts with it.
pub(super) fn view(namespace: &Namespace) -> Markup {
    let choice = Choice {
        units: namespace.units().unwrap_or(namespace.ladder().round_up(Units(1))),
        minutes: 4 * 60,
        reason: String::new(),
    };
    form(namespace, choice, None, None)
}

/// What is in force is live, since orders also come from elsewhere and a pin runs out.
fn form(
    namespace: &Namespace,
    choice: Choice,
    refusal: Option<Notice>,
    focus: Option<&str>,
) -> Markup {
    let (pause, sizes) =
        (namespace.overview.pause, namespace.ladder().sizes().into_iter().flatten());
    let zone = namespace.zone();
    let is_watched = namespace.overview.mode == Mode::Watching;
    let content = html! {
        fieldset.card.orders aria-label="Pause and pin" disabled[!namespace.allows(Role::Operator)] {
            @if !is_watched { (Field::new("reason", "Reason (optional)").input("text", &choice.reason)) }
            div.row #paused data-live {
                @if is_watched { p.hint { "This namespace is only watched, so no pause or pin holds it." } }
                // An order from before can still be lifted.
                @if !is_watched || pause != Pause::default() {
                    (Field::new("pause-out", "Pause scale-out").switch(pause.scale_out))
                    (Field::new("pause-in", "Pause scale-in").switch(pause.scale_in))
                }
            }
            @if !is_watched {
                div.row {
                    (Field::new("units", "Pin at").select(&choice.units.to_string(), sizes.map(|it| (it, format!("{it:#}")))))
                    (Field::new("minutes", "for").select(&choice.minutes.to_string(), SPANS))
                    (Button::new("pin", "plain", "Pin"))
                }
            }
            div.row #pinned data-live {
                @if let Some(Pin { units, until }) = namespace.overview.pin {
                    p { "Pinned at " (format!("{units:#}")) " until " (zone.local(until).strftime("%a %-d %b %H:%M")) " (" (zone) ")." }
                    (Button::new("unpin", "plain", "Unpin"))
                }
            }
            (results("said", html! { @if let Some(refusal) = refusal { (refusal) } }))
        }
    };
    Form { action: &namespace.url("/orders"), state: &choice, is_dirty: false, focus }
        .around(content)
}
