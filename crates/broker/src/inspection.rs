//! What a namespace's owner can see of its entities without being a client.

use serde::{Deserialize, Serialize};

use crate::amqp::Value;
use crate::queue::Delivery;

/// No more of a body or of a property's value is shown.
const SHOWN_BYTES: usize = 4 << 10;

/// What an entity holds at this moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// The bytes that count towards its maximum size. A topic's include its subscriptions'.
    pub size_bytes: u64,
    /// Messages that are ready, locked or deferred. A topic has none of its own.
    pub active: u64,
    /// Messages that wait for their scheduled time.
    pub scheduled: u64,
    /// Messages in its dead-letter queue.
    pub dead_letters: u64,
    /// Dead letters that could not be forwarded.
    pub transfer_dead_letters: u64,
    /// When it was last used or changed, or the namespace started, in milliseconds since 1970.
    /// `None` for a queue or a topic that shows no sign of use.
    pub accessed_at: Option<i64>,
}

/// A message as text. All of it comes from a client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PeekedMessage {
    /// Its place in its entity.
    pub sequence: u64,
    /// When it was or will be enqueued, in milliseconds since 1970.
    pub enqueued_at: i64,
    /// `active`, `deferred` or `scheduled`.
    pub state: String,
    /// Deliveries so far that failed or were deferred.
    pub delivery_count: u32,
    /// Those of its id, subject, session id and so on that it has, under the SDKs' names.
    pub system_properties: Vec<(String, String)>,
    /// Its application properties, with a dead letter's reason and description.
    pub properties: Vec<(String, String)>,
    /// The first 4 KiB of its body, with U+FFFD for whatever is not UTF-8.
    pub body: String,
    /// The length of its whole body.
    pub body_bytes: u64,
}

impl PeekedMessage {
    pub(crate) fn of(delivery: &Delivery) -> Self {
        const NAMES: [(usize, &str); 8] = [
            (0, "MessageId"),
            (2, "To"),
            (3, "Subject"),
            (4, "ReplyTo"),
            (5, "CorrelationId"),
            (6, "ContentType"),
            (10, "SessionId"),
            (12, "ReplyToSessionId"),
        ];
        let mut head = Vec::new();
        delivery.write_head(&mut head);
        let head = crate::amqp::Message::skim(&head).unwrap_or(delivery.message);
        let fields = head.properties.fields::<13>();
        let present = NAMES.into_iter().filter(|&(at, _)| !fields[at].is_null());
        let properties = head.application_properties.entries();
        let sections = || delivery.message.body_sections().map(Value::body);
        let body: Vec<u8> = sections().flatten().copied().take(SHOWN_BYTES).collect();
        Self {
            sequence: delivery.stamp.sequence,
            enqueued_at: delivery.stamp.enqueued_at,
            state: ["active", "deferred", "scheduled"][delivery.stamp.state as usize].to_owned(),
            delivery_count: delivery.stamp.delivery_count,
            system_properties: present.map(|(at, name)| (name.into(), text(fields[at]))).collect(),
            properties: properties.map(|(name, value)| (text(name), text(value))).collect(),
            body: String::from_utf8_lossy(&body).into_owned(),
            body_bytes: sections().map(|section| section.len() as u64).sum(),
        }
    }
}

/// A string, number or truth value as itself, and anything else in hexadecimal.
fn text(value: Value) -> String {
    if let Some(text) = value.text() {
        return text[..text.floor_char_boundary(SHOWN_BYTES)].to_owned();
    }
    let number = value.integer::<i128>().map(|it| it.to_string());
    (number.or_else(|| value.float().map(|it| it.to_string())))
        .or_else(|| value.boolean().map(|it| it.to_string()))
        .or_else(|| value.is_null().then(|| "null".to_owned()))
        .unwrap_or_else(|| {
            value.body().iter().take(SHOWN_BYTES / 2).map(|it| format!("{it:02x}")).collect()
        })
}
