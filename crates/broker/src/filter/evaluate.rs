//! Evaluates a filter or an expression for a message, in the logic of three values.

use super::error::Failure;
use super::properties::{Properties, Property};
use super::syntax::{Expression, Predicate};
use super::value::{Comparison, Value};
use super::{like, parse};

/// True, false, or `None` for unknown.
type Truth = Result<Option<bool>, Failure>;

impl Predicate {
    pub(super) fn evaluate(&self, properties: &Properties) -> Truth {
        let evaluate = |part: &Self| part.evaluate(properties);
        match self {
            Self::Not(inner) => Ok(evaluate(inner)?.map(|truth| !truth)),
            Self::All(parts) => decided_by(false, parts.iter().map(evaluate)),
            Self::Any(parts) => decided_by(true, parts.iter().map(evaluate)),
            Self::Compare(left, operator, right) => {
                operator.apply(&left.evaluate(properties)?, &right.evaluate(properties)?)
            }
            Self::IsNull(property) => Ok(Some(properties.get(property).is_missing())),
            Self::Exists(property) => Ok(Some(properties.get(property) != Value::Unknown)),
            Self::In(wanted, items) => {
                let wanted = wanted.evaluate(properties)?;
                let is_wanted = |item: &Expression| {
                    Comparison::Equal.apply(&wanted, &item.evaluate(properties)?)
                };
                decided_by(true, items.iter().map(is_wanted))
            }
            Self::Like { text, pattern, escape } => {
                let escape = escape.as_ref().map(|it| it.evaluate(properties)).transpose()?;
                is_like(
                    &text.evaluate(properties)?,
                    &pattern.evaluate(properties)?,
                    escape.as_ref(),
                    &mut properties.like_steps.borrow_mut(),
                )
            }
        }
    }
}

/// `AND` is decided by the first part that is false, and `OR` by the first that is true. Failing that,
/// one unknown part makes the whole unknown.
fn decided_by(decisive: bool, parts: impl Iterator<Item = Truth>) -> Truth {
    let mut outcome = Some(!decisive);
    for part in parts {
        match part? {
            Some(truth) if truth == decisive => return Ok(Some(decisive)),
            Some(_) => {}
            None => outcome = None,
        }
    }
    Ok(outcome)
}

fn is_like(text: &Value, pattern: &Value, escape: Option<&Value>, steps: &mut usize) -> Truth {
    if text.is_missing() || pattern.is_missing() || escape.is_some_and(Value::is_missing) {
        return Ok(None);
    }
    let (Value::Text(text), Value::Text(pattern)) = (text, pattern) else {
        return Err(Failure(format!("LIKE cannot take {} and {}", text.kind(), pattern.kind())));
    };
    // A pattern may come from the message, and the time to match grows with its length.
    if pattern.len() > parse::MAX_LENGTH && pattern.chars().count() > parse::MAX_LENGTH {
        return Err(Failure(format!("a pattern is longer than {} characters", parse::MAX_LENGTH)));
    }
    let escape = match escape {
        None => None,
        Some(Value::Text(escape)) if escape.chars().count() == 1 => escape.chars().next(),
        Some(_) => return Err(Failure("ESCAPE takes exactly one character".into())),
    };
    let spent = || Failure("the topic's LIKE patterns take too long on this message".into());
    like::matches(text, pattern, escape, steps).ok_or_else(spent).map(Some)
}

impl Expression {
    pub(super) fn evaluate<'a>(&'a self, properties: &'a Properties) -> Result<Value<'a>, Failure> {
        match self {
            Self::Constant(value) => Ok(value.borrowed()),
            Self::Property(property) => Ok(properties.get(property)),
            Self::PropertyNamed(name) => match name.evaluate(properties)? {
                Value::Text(name) => Ok(properties.get(&Property::named(&name)?)),
                Value::Unknown | Value::Null => Ok(Value::Unknown),
                other => Err(Failure(format!("property() cannot take {}", other.kind()))),
            },
            Self::NewId => Ok(Value::Guid(random_guid())),
            Self::Arithmetic(first, operations) => {
                let mut value = first.evaluate(properties)?;
                for (operator, operand) in operations {
                    value = operator.apply(&value, &operand.evaluate(properties)?)?;
                }
                Ok(value)
            }
            Self::Negated(inner) => inner.evaluate(properties)?.negated(),
        }
    }
}

/// A UUID of version 4.
fn random_guid() -> [u8; 16] {
    let mut guid = fastrand::u128(..).to_be_bytes();
    guid[6] = guid[6] & 0x0f | 0x40;
    guid[8] = guid[8] & 0x3f | 0x80;
    guid
}
