//! The values of properties and expressions. Operators bind to them as they do in C#.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::error::Failure;
use crate::Scalar;
use crate::amqp::{self, Item};
use crate::time::Millis;

/// Azure's limit on one property. Without it, an action could double a text in each statement.
const MAX_TEXT_BYTES: usize = 32 * 1024;
/// .NET sends these two types as a described count of ticks.
const TIME_SPAN: &str = "com.microsoft:timespan";
const DATE_TIME_OFFSET: &str = "com.microsoft:datetime-offset";
const TICKS_PER_MILLISECOND: i64 = 10_000;
/// From the year 1, where .NET's ticks start, to 1970.
const UNIX_EPOCH_MILLISECONDS: Millis = 62_135_596_800_000;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value<'a> {
    /// That of a user property that the message lacks.
    Unknown,
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Cow<'a, str>),
    Timestamp(Millis),
    Duration(Millis),
    Guid([u8; 16]),
    /// An encoded value of any other type. It can be copied, but no operator takes it.
    Other(Cow<'a, [u8]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl<'a> From<&'a Scalar> for Value<'a> {
    fn from(scalar: &'a Scalar) -> Self {
        match *scalar {
            Scalar::Bool(value) => Self::Bool(value),
            Scalar::Integer(value) => Self::Integer(value),
            Scalar::Float(value) => Self::Float(value),
            Scalar::Text(ref text) => Self::Text(text.into()),
            Scalar::Timestamp(time) => Self::Timestamp(time),
            Scalar::Duration(span) => Self::Duration(span),
        }
    }
}

impl<'a> From<amqp::Value<'a>> for Value<'a> {
    fn from(value: amqp::Value<'a>) -> Self {
        if let Some(text) = value.text() {
            Self::Text(text.into())
        } else if let Some(number) = value.integer::<i64>() {
            match value.descriptor_symbol() {
                Some(TIME_SPAN) => Self::Duration(number / TICKS_PER_MILLISECOND),
                Some(DATE_TIME_OFFSET) => {
                    Self::Timestamp(number / TICKS_PER_MILLISECOND - UNIX_EPOCH_MILLISECONDS)
                }
                _ if value.is_timestamp() => Self::Timestamp(number),
                _ => Self::Integer(number),
            }
        } else if value.is_null() {
            Self::Null
        } else if let Some(truth) = value.boolean() {
            Self::Bool(truth)
        } else if let Some(number) = value.float().or(value.integer::<u64>().map(|it| it as f64)) {
            Self::Float(number)
        } else {
            value.uuid().map_or(Self::Other(value.encoded().into()), Self::Guid)
        }
    }
}

impl Value<'_> {
    pub(super) fn encode(&self) -> Vec<u8> {
        match *self {
            Self::Unknown | Self::Null => Item::Null.to_vec(),
            Self::Bool(truth) => Item::Bool(truth).to_vec(),
            Self::Integer(number) => Item::Long(number).to_vec(),
            Self::Float(number) => Item::Double(number).to_vec(),
            Self::Text(ref text) => Item::Str(text).to_vec(),
            Self::Timestamp(time) => Item::Timestamp(time).to_vec(),
            Self::Duration(span) => {
                let ticks = Item::Long(span.saturating_mul(TICKS_PER_MILLISECOND));
                Item::DescribedBySymbol(TIME_SPAN, &ticks).to_vec()
            }
            Self::Guid(guid) => Item::Uuid(guid).to_vec(),
            Self::Other(ref encoded) => encoded.to_vec(),
        }
    }

    pub(super) fn into_owned(self) -> Value<'static> {
        match self {
            Self::Unknown => Value::Unknown,
            Self::Null => Value::Null,
            Self::Bool(truth) => Value::Bool(truth),
            Self::Integer(number) => Value::Integer(number),
            Self::Float(number) => Value::Float(number),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Timestamp(time) => Value::Timestamp(time),
            Self::Duration(span) => Value::Duration(span),
            Self::Guid(guid) => Value::Guid(guid),
            Self::Other(encoded) => Value::Other(encoded.into_owned().into()),
        }
    }

    /// The same value, without copying what it holds.
    pub(super) fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
            Self::Other(encoded) => Value::Other(Cow::Borrowed(encoded)),
            other => other.clone(),
        }
    }

    /// Microsoft does not say what an operator makes of a null. We chose unknown, as SQL-92 does.
    pub(super) fn is_missing(&self) -> bool {
        matches!(self, Self::Unknown | Self::Null)
    }

    /// Its type, as a message names it.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Unknown | Self::Null => "nothing",
            Self::Bool(_) => "a boolean",
            Self::Integer(_) | Self::Float(_) => "a number",
            Self::Text(_) => "a string",
            Self::Timestamp(_) => "a time",
            Self::Duration(_) => "a duration",
            Self::Guid(_) => "a GUID",
            Self::Other(_) => "a value of a type that rules cannot read",
        }
    }

    pub(super) fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// It as .NET would write it, for the types whose spelling does not depend on a locale.
    pub(super) fn to_text(&self) -> Option<Cow<'_, str>> {
        Some(match *self {
            Self::Text(ref text) => Cow::Borrowed(text),
            Self::Bool(true) => "True".into(),
            Self::Bool(false) => "False".into(),
            Self::Integer(number) => number.to_string().into(),
            Self::Float(number) => number.to_string().into(),
            Self::Guid(guid) => {
                let digits = format!("{:032x}", u128::from_be_bytes(guid));
                [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-").into()
            }
            _ => return None,
        })
    }

    pub(super) fn negated(&self) -> Result<Value<'static>, Failure> {
        match *self {
            Self::Unknown | Self::Null => Ok(Value::Unknown),
            Self::Integer(number) => Ok(Value::Integer(number.wrapping_neg())),
            Self::Float(number) => Ok(Value::Float(-number)),
            Self::Duration(span) => Ok(Value::Duration(span.wrapping_neg())),
            _ => Err(Failure(format!("{} has no negative", self.kind()))),
        }
    }
}

impl Comparison {
    pub(super) const SYMBOLS: [(&str, Self); 7] = [
        ("=", Self::Equal),
        ("<>", Self::NotEqual),
        ("!=", Self::NotEqual),
        ("<", Self::Less),
        ("<=", Self::LessOrEqual),
        (">", Self::Greater),
        (">=", Self::GreaterOrEqual),
    ];

    /// `None` is unknown. C# gives strings no order; we chose that of their code points.
    pub(super) fn apply(self, left: &Value, right: &Value) -> Result<Option<bool>, Failure> {
        let is_equality = matches!(self, Self::Equal | Self::NotEqual);
        let order = match (left, right) {
            _ if left.is_missing() || right.is_missing() => return Ok(None),
            (Value::Text(left), Value::Text(right)) => left.partial_cmp(right),
            (Value::Integer(left), Value::Integer(right))
            | (Value::Timestamp(left), Value::Timestamp(right))
            | (Value::Duration(left), Value::Duration(right)) => left.partial_cmp(right),
            (Value::Bool(left), Value::Bool(right)) if is_equality => left.partial_cmp(right),
            (Value::Guid(left), Value::Guid(right)) if is_equality => left.partial_cmp(right),
            _ => match left.as_float().zip(right.as_float()) {
                Some((left, right)) => left.partial_cmp(&right),
                None => return Err(mismatch(&Self::SYMBOLS, self, left, right)),
            },
        };
        Ok(Some(match self {
            Self::Equal => order.is_some_and(Ordering::is_eq),
            Self::NotEqual => order.is_none_or(Ordering::is_ne),
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::LessOrEqual => order.is_some_and(Ordering::is_le),
            Self::Greater => order.is_some_and(Ordering::is_gt),
            Self::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
        }))
    }
}

impl Arithmetic {
    pub(super) const OF_SUMS: [(&str, Self); 2] = [("+", Self::Add), ("-", Self::Subtract)];
    pub(super) const OF_PRODUCTS: [(&str, Self); 3] =
        [("*", Self::Multiply), ("/", Self::Divide), ("%", Self::Remainder)];

    pub(super) fn apply(self, left: &Value, right: &Value) -> Result<Value<'static>, Failure> {
        use Value::{Duration, Integer, Text, Timestamp};
        let mismatch =
            || mismatch(&[&Self::OF_SUMS[..], &Self::OF_PRODUCTS].concat(), self, left, right);
        match (left, self, right) {
            _ if left.is_missing() || right.is_missing() => Ok(Value::Unknown),
            (&Integer(left), _, &Integer(right)) => self.on_integers(left, right).map(Integer),
            (&Timestamp(left), Self::Subtract, &Timestamp(right))
            | (&Duration(left), Self::Add | Self::Subtract, &Duration(right)) => {
                self.on_integers(left, right).map(Duration)
            }
            (&Timestamp(left), Self::Add | Self::Subtract, &Duration(right)) => {
                self.on_integers(left, right).map(Timestamp)
            }
            (Text(_), Self::Add, _) | (_, Self::Add, Text(_)) => {
                let (left, right) = left.to_text().zip(right.to_text()).ok_or_else(mismatch)?;
                if left.len() + right.len() > MAX_TEXT_BYTES {
                    return Err(Failure(format!("a string grew past {MAX_TEXT_BYTES} bytes")));
                }
                Ok(Text([left, right].concat().into()))
            }
            _ => {
                let (left, right) = left.as_float().zip(right.as_float()).ok_or_else(mismatch)?;
                Ok(Value::Float(self.on_floats(left, right)))
            }
        }
    }

    fn on_integers(self, left: i64, right: i64) -> Result<i64, Failure> {
        match self {
            Self::Add => Ok(left.wrapping_add(right)),
            Self::Subtract => Ok(left.wrapping_sub(right)),
            Self::Multiply => Ok(left.wrapping_mul(right)),
            Self::Divide | Self::Remainder if right == 0 => Err(Failure("division by zero".into())),
            Self::Divide => Ok(left.wrapping_div(right)),
            Self::Remainder => Ok(left.wrapping_rem(right)),
        }
    }

    fn on_floats(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Remainder => left % right,
        }
    }
}

fn mismatch<T: PartialEq>(
    symbols: &[(&str, T)],
    operator: T,
    left: &Value,
    right: &Value,
) -> Failure {
    let symbol = symbols.iter().find(|(_, it)| *it == operator).map_or("", |(symbol, _)| symbol);
    Failure(format!("`{symbol}` cannot take {} and {}", left.kind(), right.kind()))
}
