//! What a rule can see of a message.

use std::cell::RefCell;
use std::fmt;

use super::error::Failure;
use super::value::Value;
use crate::amqp::{self, Message};
use crate::time::{Millis, NEVER};

/// What all of a topic's `LIKE`s may take on one message. It is some tens of milliseconds.
const LIKE_STEPS: usize = 20_000_000;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Property {
    System(SystemProperty),
    /// An application property, by a name whose case does not count.
    User(String),
}

/// A public property of .NET's `BrokeredMessage`, by where AMQP keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SystemProperty {
    Field(Field),
    Annotation(&'static str),
    TimeToLive,
    EnqueuedTime,
    ExpiryTime,
    Size,
    DeliveryCount,
    /// One that a message gets only inside a subscription, and so is null to a rule.
    NotYetGiven,
}

/// The strings in AMQP's `properties` section, each with its place there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    MessageId = 0,
    To = 2,
    Label = 3,
    ReplyTo = 4,
    CorrelationId = 5,
    ContentType = 6,
    SessionId = 10,
    ReplyToSessionId = 12,
}

const SYSTEM_PROPERTIES: [(&str, SystemProperty); 22] = {
    use SystemProperty::{Annotation, NotYetGiven};
    [
        ("MessageId", SystemProperty::Field(Field::MessageId)),
        ("To", SystemProperty::Field(Field::To)),
        ("Label", SystemProperty::Field(Field::Label)),
        // The newer SDKs' name for the label.
        ("Subject", SystemProperty::Field(Field::Label)),
        ("ReplyTo", SystemProperty::Field(Field::ReplyTo)),
        ("CorrelationId", SystemProperty::Field(Field::CorrelationId)),
        ("ContentType", SystemProperty::Field(Field::ContentType)),
        ("SessionId", SystemProperty::Field(Field::SessionId)),
        ("ReplyToSessionId", SystemProperty::Field(Field::ReplyToSessionId)),
        ("PartitionKey", Annotation("x-opt-partition-key")),
        ("ViaPartitionKey", Annotation("x-opt-via-partition-key")),
        ("ScheduledEnqueueTimeUtc", Annotation("x-opt-scheduled-enqueue-time")),
        ("DeadLetterSource", Annotation("x-opt-deadletter-source")),
        ("TimeToLive", SystemProperty::TimeToLive),
        ("EnqueuedTimeUtc", SystemProperty::EnqueuedTime),
        ("ExpiresAtUtc", SystemProperty::ExpiryTime),
        ("Size", SystemProperty::Size),
        ("DeliveryCount", SystemProperty::DeliveryCount),
        ("SequenceNumber", NotYetGiven),
        ("EnqueuedSequenceNumber", NotYetGiven),
        ("LockToken", NotYetGiven),
        ("LockedUntilUtc", NotYetGiven),
    ]
};

impl SystemProperty {
    pub(super) fn named(name: &str) -> Result<Self, Failure> {
        let found = SYSTEM_PROPERTIES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let unknown = || Failure(format!("a message has no system property `{name:.40}`"));
        found.map(|&(_, property)| property).ok_or_else(unknown)
    }

    pub(super) fn is_writable(self) -> bool {
        matches!(self, Self::Field(_) | Self::TimeToLive)
    }
}

impl fmt::Display for SystemProperty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = SYSTEM_PROPERTIES.iter().find(|(_, property)| property == self);
        write!(f, "sys.{}", found.map_or("", |(name, _)| name))
    }
}

impl Property {
    /// Reads the argument of `property()`.
    pub(super) fn named(name: &str) -> Result<Self, Failure> {
        match name.split_once('.') {
            Some((scope, name)) if scope.eq_ignore_ascii_case("sys") => {
                SystemProperty::named(name).map(Self::System)
            }
            Some((scope, name)) if scope.eq_ignore_ascii_case("user") => {
                Ok(Self::User(name.into()))
            }
            _ => Ok(Self::User(name.into())),
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::User(name), Self::User(other)) => is_same_name(name.as_bytes(), other),
            _ => self == other,
        }
    }
}

/// Whether the key of an application property is `name`, in any case.
pub(super) fn is_same_name(key: &[u8], name: &str) -> bool {
    let is_same_in_lowercase = |key: &str| key.to_lowercase() == name.to_lowercase();
    key.eq_ignore_ascii_case(name.as_bytes())
        || (!name.is_ascii() && str::from_utf8(key).is_ok_and(is_same_in_lowercase))
}

/// A message as it arrives at a topic, with what an action has changed in it so far.
pub(super) struct Properties<'a> {
    pub(super) message: &'a Message<'a>,
    pub(super) enqueued_at: Millis,
    /// What is left of [`LIKE_STEPS`].
    pub(super) like_steps: RefCell<usize>,
    /// A user property that was removed is [`Value::Unknown`].
    changes: Vec<(Property, Value<'static>)>,
}

impl<'a> Properties<'a> {
    pub(super) fn new(message: &'a Message<'a>, enqueued_at: Millis) -> Self {
        Self { message, enqueued_at, like_steps: LIKE_STEPS.into(), changes: Vec::new() }
    }

    pub(super) fn get(&self, property: &Property) -> Value<'_> {
        if let Some((_, value)) = self.changes.iter().find(|(changed, _)| changed.is(property)) {
            return value.borrowed();
        }
        match property {
            Property::User(name) => self.sent(name).map_or(Value::Unknown, |(_, it)| it.into()),
            Property::System(property) => self.system(*property),
        }
    }

    pub(super) fn set(&mut self, property: &Property, value: Value<'static>) {
        match self.changes.iter_mut().find(|(changed, _)| changed.is(property)) {
            Some((_, old)) => *old = value,
            None => self.changes.push((property.clone(), value)),
        }
    }

    pub(super) fn changes(&self) -> &[(Property, Value<'static>)] {
        &self.changes
    }

    /// The key and the value of a user property, as they were sent.
    pub(super) fn sent(&self, name: &str) -> Option<(amqp::Value<'a>, amqp::Value<'a>)> {
        let mut entries = self.message.application_properties.entries();
        entries.find(|(key, _)| is_same_name(key.body(), name))
    }

    fn system(&self, property: SystemProperty) -> Value<'a> {
        let message = self.message;
        // A message with no time to live lasts until the last moment that there is.
        let time_to_live = || message.time_to_live().unwrap_or(NEVER);
        match property {
            SystemProperty::Field(field) => field_value(
                message.properties.items().nth(field as usize).unwrap_or(amqp::Value::NULL),
            ),
            SystemProperty::Annotation(key) => message.annotations.get(key).into(),
            SystemProperty::TimeToLive => Value::Duration(time_to_live()),
            SystemProperty::EnqueuedTime => Value::Timestamp(self.enqueued_at),
            SystemProperty::ExpiryTime => {
                Value::Timestamp(self.enqueued_at.saturating_add(time_to_live()).min(NEVER))
            }
            SystemProperty::Size => Value::Integer(message.encoded.len() as i64),
            SystemProperty::DeliveryCount => Value::Integer(0),
            SystemProperty::NotYetGiven => Value::Null,
        }
    }
}

/// AMQP lets an id be a number or a UUID, but to Service Bus every [`Field`] is a string.
pub(super) fn field_value(sent: amqp::Value<'_>) -> Value<'_> {
    match Value::from(sent) {
        text @ Value::Text(_) => text,
        other => other.to_text().map_or(Value::Null, |text| Value::Text(text.into_owned().into())),
    }
}
