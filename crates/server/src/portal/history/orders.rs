//! Pausing and pinning: what someone on call does without touching the setting.

use std::num::ParseIntError;

use autobus_control::{Pause, Pin};
use autobus_engine::Units;
use axum::Json;
use axum::extract::State;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::portal::form::{Field, Form, Notice, Posted, button};
use crate::portal::namespace::Namespace;
use crate::portal::{App, Error, Result};

const HOURS: [(u16, &str); 5] =
    [(1, "1 hour"), (4, "4 hours"), (12, "12 hours"), (24, "1 day"), (168, "7 days")];

/// The state of the form: the pin that the button would set.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Choice {
    units: Units,
    hours: u16,
}

impl Choice {
    fn edit(&mut self, name: &str, value: &str) -> Result<(), ParseIntError> {
        match name {
            "units" => self.units = value.parse()?,
            "hours" => self.hours = value.parse()?,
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
    let (control, mut choice, mut refusal) = (&shared.control, posted.state::<Choice>()?, None);
    for (name, value) in &posted.edits {
        let (id, pause, on) = (namespace.id(), namespace.overview.pause, value == "true");
        let until = Timestamp::now() + SignedDuration::from_hours(choice.hours.into());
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
        refusal = done.err().map(|error| Notice::Refused(error.message)).or(refusal);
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
        hours: 4,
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
    let content = html! {
        section.card.orders aria-label="Pause and pin" {
            div.row #paused data-live {
                (Field::new("pause-out", "Pause scale-out").checkbox(pause.scale_out))
                (Field::new("pause-in", "Pause scale-in").checkbox(pause.scale_in))
            }
            div.row {
                (Field::new("units", "Pin at").select(&choice.units.to_string(), sizes.map(|it| (it, format!("{it:#}")))))
                (Field::new("hours", "for").select(&choice.hours.to_string(), HOURS))
                (button("pin", "plain", "Pin"))
            }
            div.row #pinned data-live {
                @if let Some(Pin { units, until }) = namespace.overview.pin {
                    p { "Pinned at " (format!("{units:#}")) " until " (zone.local(until).strftime("%a %-d %b %H:%M")) " (" (zone) ")." }
                    (button("unpin", "plain", "Unpin"))
                }
            }
            @if let Some(refusal) = refusal { (refusal) }
        }
    };
    Form { action: &namespace.url("/orders"), state: &choice, is_dirty: false, focus }
        .around(content)
}
