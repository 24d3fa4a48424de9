//! The week as a calendar of which condition runs when.

use autobus_engine::{Period, Setting, Zone, words};
use jiff::civil::{Date, Time};
use jiff::{Timestamp, ToSpan};
use maud::{Markup, html};

use super::conditions::Condition;

/// How many colours the style sheet has for conditions other than the default.
const HUES: usize = 6;

/// The class that colours the condition at `position`, on its card and here.
pub(super) fn hue(conditions: &[Condition], position: usize) -> String {
    match conditions[..position].iter().filter(|it| !it.is_default).count() {
        _ if conditions[position].is_default => "hue-default".to_owned(),
        earlier => format!("hue-{}", earlier % HUES),
    }
}

/// The seven days from today.
pub(super) fn view(setting: &Setting, conditions: &[Condition], now: Timestamp) -> Markup {
    let zone = setting.zone().cloned().unwrap_or_else(Zone::utc);
    let midnight = |date: Date| zone.instant(date.to_datetime(Time::midnight()));
    let clock = |time| zone.local(time).strftime("%H:%M").to_string();
    let look = |profile: Option<usize>| {
        let position =
            conditions.iter().position(|it| profile.is_some_and(|p| it.profiles.contains(&p)));
        match profile.and_then(|index| setting.profiles.get(index)).zip(position) {
            Some((profile, position)) => (profile.label(), hue(conditions, position)),
            None => ("No condition", "hue-none".to_owned()),
        }
    };
    html! {
        div.week {
            div.hours aria-hidden="true" { @for hour in ["00", "06", "12", "18", "24"] { span { (hour) } } }
            @for date in zone.local(now).date().series(1.day()).take(7) {
                @let (first, last) = (midnight(date), midnight(date.saturating_add(1.day())));
                span { (date.strftime("%a %-d")) }
                ol.day aria-label=(date.strftime("%A")) {
                    @for Period { start, end, profile } in setting.periods(first, last) {
                        @let (name, hue) = look(profile);
                        @let told = format!("{name}, {} to {}", clock(start), clock(end));
                        li class=(hue) title=(told) style={ "flex-grow:" (end.duration_since(start).as_mins()) } {
                            span.unseen { (told) }
                        }
                    }
                }
            }
        }
        ul.legend {
            @for (position, condition) in conditions.iter().enumerate() {
                @if let Some(profile) = setting.profiles.get(condition.index()) {
                    li class=(hue(conditions, position)) {
                        (profile.label()) " " span.hint { (words::bounds(profile.capacity)) }
                    }
                }
            }
        }
        p.hint { "Times are in " (zone) "." }
    }
}
