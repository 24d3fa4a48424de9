//! What was typed into a field that cannot take it.
//!
//! Such text never reaches the setting. It is kept in the profile or the rule that the field belongs
//! to, where it follows every move, and the form shows it with its mistake until it is mended.

use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use serde_json::{Number, Value};

use super::document::put;
use crate::portal::zones;

/// The member that holds the text of each such field, by the field's name.
const TYPED: &str = "(typed)";
/// What the browser sends for a date or a time that is unfinished, or that does not exist.
const UNFINISHED: &str = "?";

/// Whether `field` can take `text`. If it cannot, `holder` keeps the text.
pub(super) fn accept(holder: &mut Value, field: &str, text: &str) -> bool {
    forget(holder, field);
    let is_wrong = mistake(field, text).is_some();
    if is_wrong && let Some(members) = holder.as_object_mut() {
        let kept = members.entry(TYPED).or_insert(Value::Null);
        if !kept.is_object() {
            *kept = Value::Null;
        }
        kept[field] = text.into();
    }
    !is_wrong
}

/// Drops what was typed into one field.
pub(super) fn forget(holder: &mut Value, field: &str) {
    if let Some(kept) = holder.get_mut(TYPED).and_then(Value::as_object_mut) {
        kept.shift_remove(field);
        if kept.is_empty() {
            forget_all(holder);
        }
    }
}

/// Drops all that was typed into a profile's or a rule's own fields.
pub(super) fn forget_all(holder: &mut Value) {
    if holder.is_object() {
        put(holder, TYPED, Value::Null);
    }
}

/// What a field shows: the text that it could not take, or else its `value`.
pub(super) fn shown(holder: &Value, field: &str, value: String) -> String {
    match holder[TYPED][field].as_str() {
        Some(UNFINISHED) => String::new(),
        Some(text) => text.to_owned(),
        None => value,
    }
}

/// Each field of `holder` that could not take its text, and why.
pub(super) fn mistakes(holder: &Value) -> impl Iterator<Item = (&str, String)> {
    let kept = holder[TYPED].as_object().into_iter().flatten();
    kept.filter_map(|(field, text)| Some((field.as_str(), mistake(field, text.as_str()?)?)))
}

fn mistake(field: &str, text: &str) -> Option<String> {
    const MINUTES: &str = "a number of minutes, such as 10";
    const DATE: &str = "a date that exists, with its time";
    const TIME: &str = "a whole time of day";
    let is_time = || text.parse::<Time>().is_ok();
    let (label, is_right, wanted) = match field {
        "name" => ("The condition", !text.trim().is_empty(), "a name"),
        "weekly/start" => ("Start time", is_time(), TIME),
        "weekly/end" => ("End time", text.is_empty() || is_time(), "a whole time of day, or none"),
        "dates/start" => ("Start date", text.parse::<DateTime>().is_ok(), DATE),
        "dates/end" => ("End date", text.parse::<DateTime>().is_ok(), DATE),
        "weekly/timeZone" | "dates/timeZone" => {
            ("Time zone", zones::find(text).is_some(), "a city or a zone from its list")
        }
        "metricTrigger.threshold" => {
            ("Threshold", threshold(text).is_some(), "a number from 0 up, such as 75 or 72.5")
        }
        "metricTrigger.timeWindow" => ("Duration", duration(text).is_some(), MINUTES),
        "metricTrigger.timeGrain" => ("Time grain", duration(text).is_some(), MINUTES),
        "scaleAction.cooldown" => ("Cool down", duration(text).is_some(), MINUTES),
        "scaleAction.value" => ("Amount", amount(text).is_some(), "a whole number, such as 2"),
        _ => return None,
    };
    (!is_right).then(|| format!("{label} needs {wanted}."))
}

/// No metric of a namespace is ever negative.
pub(super) fn threshold(text: &str) -> Option<Number> {
    let digits = text.trim().trim_end_matches('%').trim_end();
    let value = digits.parse::<f64>().ok().filter(|value| value.is_sign_positive())?;
    digits.parse().ok().or_else(|| Number::from_f64(value))
}

pub(super) fn amount(text: &str) -> Option<u32> {
    text.trim().parse().ok()
}

/// A bare number is minutes, as on Azure's page; `30s`, `2 hours` and `PT5M` are read too.
pub(super) fn duration(text: &str) -> Option<SignedDuration> {
    let duration = match text.trim().parse::<f64>() {
        Ok(minutes) => SignedDuration::try_from_secs_f64((minutes * 60.0).round()).ok()?,
        Err(_) => text.trim().parse().ok()?,
    };
    (!duration.is_negative()).then_some(duration)
}
