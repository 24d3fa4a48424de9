//! Runs a rule's action, and writes the copy of the message that results.

use super::error::Failure;
use super::properties::{Field, Properties, Property, SystemProperty, is_same_name};
use super::syntax::Statement;
use super::value::Value;
use crate::amqp::{Item, Message};
use crate::queue::is_too_long;
use crate::time::{Millis, NEVER};

/// The user property that tells a receiver which rule made its copy.
const RULE_NAME: &str = "RuleName";
/// Azure's limit on all of a message's properties, here on those that one action sets.
const MAX_CHANGED_BYTES: usize = 64 * 1024;

/// The whole encoded copy that the rule called `rule` makes of a message.
pub(super) fn run(
    rule: &str,
    statements: &[Statement],
    message: &Message,
    enqueued_at: Millis,
) -> Result<Vec<u8>, Failure> {
    let mut properties = Properties::new(message, enqueued_at);
    properties.set(&Property::User(RULE_NAME.into()), Value::Text(rule.to_owned().into()));
    for statement in statements {
        match statement {
            Statement::Remove(name) => {
                properties.set(&Property::User(name.clone()), Value::Unknown)
            }
            Statement::Set(property, expression) => {
                let value = expression.evaluate(&properties)?.into_owned();
                // Microsoft says only that this does not fail. We chose to leave the property alone.
                if value == Value::Unknown {
                    continue;
                }
                let value = match property {
                    Property::System(system) => for_system_property(*system, value)?,
                    Property::User(_) => {
                        converted(&value, &properties.get(property)).unwrap_or(value)
                    }
                };
                properties.set(property, value);
            }
        }
    }
    write(&properties)
}

fn for_system_property(property: SystemProperty, value: Value) -> Result<Value<'static>, Failure> {
    let fitting = match (property, &value) {
        (SystemProperty::TimeToLive, _) => {
            converted(&value, &Value::Duration(0)).filter(|it| matches!(it, Value::Duration(1..)))
        }
        (_, Value::Null) => Some(Value::Null),
        _ => converted(&value, &Value::Text("".into())),
    };
    let is_id = matches!(property, SystemProperty::Field(Field::MessageId | Field::SessionId));
    let fitting = fitting.filter(|it| !matches!(it, Value::Text(id) if is_id && is_too_long(id)));
    let wanted = match property {
        _ if is_id => "a string of 128 characters at most",
        SystemProperty::TimeToLive => "a duration such as '0:02:00'",
        _ => "a string",
    };
    fitting.ok_or_else(|| Failure(format!("{property} takes {wanted}")))
}

/// `value` in the type of the `old` one that it replaces, if it can be had without loss.
fn converted(value: &Value, old: &Value) -> Option<Value<'static>> {
    match (old, value) {
        (Value::Text(_), _) => Some(Value::Text(value.to_text()?.into_owned().into())),
        (Value::Float(_), Value::Integer(_)) => value.as_float().map(Value::Float),
        (Value::Float(_), Value::Text(text)) => text.parse().ok().map(Value::Float),
        (Value::Integer(_), Value::Text(text)) => text.parse().ok().map(Value::Integer),
        (Value::Bool(_), Value::Text(text)) => text.to_lowercase().parse().ok().map(Value::Bool),
        (Value::Duration(_), Value::Text(text)) => parse_time_span(text).map(Value::Duration),
        (Value::Duration(_), &Value::Duration(span)) => Some(Value::Duration(span)),
        (Value::Guid(_), Value::Text(text)) => {
            let digits = Some(text.replace('-', "")).filter(|digits| digits.len() == 32)?;
            Some(Value::Guid(u128::from_str_radix(&digits, 16).ok()?.to_be_bytes()))
        }
        _ => None,
    }
}

/// Reads .NET's `[days.]hours:minutes[:seconds[.fraction]]`.
fn parse_time_span(text: &str) -> Option<Millis> {
    let (days_and_hours, rest) = text.trim().split_once(':')?;
    let (days, hours) = days_and_hours.split_once('.').unwrap_or(("0", days_and_hours));
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "0"));
    let below = |limit: f64, text: &str| text.parse().ok().filter(|it| (0.0..limit).contains(it));
    let hours = 24.0 * f64::from(days.parse::<u32>().ok()?) + below(24.0, hours)?;
    let seconds = 3600.0 * hours + 60.0 * below(60.0, minutes)? + below(60.0, seconds)?;
    Some((1000.0 * seconds).round() as Millis)
}

fn write(properties: &Properties) -> Result<Vec<u8>, Failure> {
    let (message, changes) = (properties.message, properties.changes());
    let encoded: Vec<_> = changes.iter().map(|(it, value)| encode(properties, it, value)).collect();
    if encoded.iter().map(Vec::len).sum::<usize>() > MAX_CHANGED_BYTES {
        return Err(Failure(format!("it sets more than {MAX_CHANGED_BYTES} bytes of properties")));
    }

    let mut fields = message.properties.fields().map(|field| field.raw());
    let mut lifetime = None;
    let mut user: Vec<_> =
        message.application_properties.entries().map(|(k, v)| (k, Some(v.raw()))).collect();
    let mut added = Vec::new();
    for ((property, value), encoded) in changes.iter().zip(&encoded) {
        match (property, value) {
            (Property::System(SystemProperty::Field(field)), _) => {
                fields[*field as usize] = Item::Raw(encoded);
            }
            (Property::System(_), &Value::Duration(span)) => {
                let start = properties.enqueued_at;
                lifetime = Some(start..start.saturating_add(span).min(NEVER));
            }
            (Property::System(_), _) => {}
            (Property::User(name), _) => {
                let new = (*value != Value::Unknown).then_some(Item::Raw(encoded));
                match user.iter_mut().find(|(key, _)| is_same_name(key.body(), name)) {
                    Some((_, old)) => *old = new,
                    None => added.extend(new.map(|new| (Item::Str(name), new))),
                }
            }
        }
    }
    let kept = user.into_iter().filter_map(|(key, value)| Some((key.raw(), value?)));
    let mut copy = Vec::with_capacity(message.encoded.len() + 256);
    message.write_replacing(lifetime, fields, kept.chain(added), &mut copy);
    Ok(copy)
}

fn encode(properties: &Properties, property: &Property, value: &Value) -> Vec<u8> {
    match (property, value) {
        (Property::System(SystemProperty::Field(Field::ContentType)), Value::Text(text)) => {
            Item::Symbol(text).to_vec()
        }
        // A receiver in .NET or Java casts a property to the type that was sent.
        (Property::User(name), &Value::Integer(number))
            if properties.sent(name).is_some_and(|(_, sent)| sent.is_int()) =>
        {
            number.try_into().map_or(Item::Long(number), Item::Int).to_vec()
        }
        _ => value.encode(),
    }
}
