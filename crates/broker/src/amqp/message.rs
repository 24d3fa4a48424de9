//! A message's sections, and the few of them that the broker rewrites.

use std::ops::Range;

use super::{Descriptor, Item, Malformed, Value, encode};
use crate::time::Millis;

/// The message format of a transfer whose data sections are whole messages.
pub(crate) const BATCH_FORMAT: u32 = 0x8001_3700;

/// An application property.
pub(crate) type Property<'a> = (&'a str, Item<'a>);

/// A view of an encoded message. A section that it lacks is null.
#[derive(Clone, Copy)]
pub(crate) struct Message<'a> {
    pub(crate) encoded: &'a [u8],
    header: Value<'a>,
    delivery_annotations: Value<'a>,
    pub(crate) annotations: Value<'a>,
    pub(crate) properties: Value<'a>,
    pub(crate) application_properties: Value<'a>,
    /// The body's sections and the footer.
    body: &'a [u8],
    body_at: usize,
}

/// What the broker tells a receiver about a message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    pub(crate) sequence: u64,
    /// The id for a message that was sent without one. The JavaScript SDK cannot do without.
    pub(crate) default_id: u128,
    pub(crate) enqueued_at: Millis,
    pub(crate) expires_at: Option<Millis>,
    /// Deliveries so far that failed or were deferred.
    pub(crate) delivery_count: u32,
    /// 0 for active, 1 for deferred and 2 for scheduled.
    pub(crate) state: i32,
    /// The lock token, and when it lapses.
    pub(crate) lock: Option<([u8; 16], Millis)>,
}

impl Stamp {
    fn default_id(&self) -> String {
        format!("{:032x}", self.default_id)
    }
}

impl<'a> Message<'a> {
    /// Reads a message from a client, and checks every section.
    pub(crate) fn read(encoded: &'a [u8]) -> Result<Self, Malformed> {
        Self::split(encoded, Value::read)
    }

    /// Reads a message that has been checked before.
    pub(crate) fn skim(encoded: &'a [u8]) -> Result<Self, Malformed> {
        Self::split(encoded, Value::skim)
    }

    /// Sections may come in any order: the Python SDK writes delivery annotations last.
    fn split(
        encoded: &'a [u8],
        next: impl Fn(&mut &'a [u8]) -> Result<Value<'a>, Malformed>,
    ) -> Result<Self, Malformed> {
        let mut message = Self {
            encoded,
            header: Value::NULL,
            delivery_annotations: Value::NULL,
            annotations: Value::NULL,
            properties: Value::NULL,
            application_properties: Value::NULL,
            body: &[],
            body_at: 0,
        };
        let mut rest = encoded;
        let mut body = 0..0;
        while !rest.is_empty() {
            let start = encoded.len() - rest.len();
            let section = next(&mut rest)?;
            let is_map = section.is_map() || section.is_null();
            match section.descriptor().ok_or(Malformed)? {
                Descriptor::Header if section.is_list() => message.header = section,
                Descriptor::DeliveryAnnotations if is_map => message.delivery_annotations = section,
                Descriptor::MessageAnnotations if is_map => message.annotations = section,
                Descriptor::Properties if section.is_list() => message.properties = section,
                Descriptor::ApplicationProperties if is_map => {
                    message.application_properties = section;
                }
                Descriptor::Data
                | Descriptor::AmqpSequence
                | Descriptor::AmqpValue
                | Descriptor::Footer => {
                    if body.is_empty() {
                        body = start..start;
                    } else if body.end != start {
                        return Err(Malformed);
                    }
                    body.end = encoded.len() - rest.len();
                }
                _ => return Err(Malformed),
            }
        }
        (message.body_at, message.body) = (body.start, &encoded[body]);
        Ok(message)
    }

    pub(crate) fn id(&self) -> Value<'a> {
        let [id] = self.properties.fields();
        id
    }

    pub(crate) fn reply_to(&self) -> Option<&'a str> {
        self.properties.items().nth(4)?.text()
    }

    pub(crate) fn session_id(&self) -> Option<&'a str> {
        self.properties.items().nth(10)?.text()
    }

    pub(crate) fn time_to_live(&self) -> Option<Millis> {
        match self.header.items().nth(2)?.integer::<u32>()? {
            // The header holds 49 days at most. The SDKs give more as two of the properties.
            u32::MAX => {
                let [.., expires_at, created_at] = self.properties.fields::<10>();
                let span = expires_at.integer::<Millis>()?.checked_sub(created_at.integer()?)?;
                Some(span.max(u32::MAX.into()))
            }
            millis => Some(millis.into()),
        }
    }

    pub(crate) fn scheduled_for(&self) -> Option<Millis> {
        self.annotations.find("x-opt-scheduled-enqueue-time")?.integer()
    }

    /// The bytes of everything but the body.
    pub(crate) fn head_bytes(&self) -> usize {
        self.encoded.len() - self.body.len()
    }

    /// Where the body is in the encoded message. Whatever is written ends with it.
    pub(crate) fn body_range(&self) -> Range<usize> {
        self.body_at..self.body_at + self.body.len()
    }

    pub(crate) fn body_sections(&self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let mut rest = self.body;
        std::iter::from_fn(move || Value::skim(&mut rest).ok())
            .filter(|section| section.descriptor() != Some(Descriptor::Footer))
    }

    /// The first section of the body, which is all that a request has.
    pub(crate) fn value(&self) -> Value<'a> {
        self.body_sections().next().unwrap_or(Value::NULL)
    }

    /// The body's sections and the footer, as they came.
    pub(crate) fn body(&self) -> &'a [u8] {
        self.body
    }

    /// The same message with nothing where its body was.
    pub(crate) fn head(self) -> Self {
        Self { body: &[], ..self }
    }

    /// Writes a dead letter as it is forwarded, with its reasons and the path that it comes from. It
    /// keeps the id that it was given, and does not expire a second time.
    pub(crate) fn write_forwarded(
        &self,
        source: &str,
        stamp: &Stamp,
        reasons: &[Property],
        out: &mut Vec<u8>,
    ) {
        let mut header = self.header.fields::<5>().map(Value::raw);
        header[2] = Item::Null;
        Item::Composite(Descriptor::Header, &header).write(out);
        copy(self.delivery_annotations, out);
        let source = [("x-opt-deadletter-source", Item::Str(source))];
        write_annotations(Descriptor::MessageAnnotations, self.annotations, &source, out);
        let id = stamp.default_id();
        let mut properties = self.properties.fields::<13>().map(Value::raw);
        if self.id().is_null() {
            properties[0] = Item::Str(&id);
        }
        properties[8] = Item::Null;
        Item::Composite(Descriptor::Properties, &properties).write(out);
        self.write_rest(reasons, out);
    }

    /// The same message with an empty body.
    pub(crate) fn without_body(self) -> Self {
        Self { body: b"\x00\x53\x75\xa0\x00", ..self }
    }

    /// Writes the message with some application properties added or replaced.
    pub(crate) fn write_changed(&self, changes: &[Property], out: &mut Vec<u8>) {
        for section in [self.header, self.delivery_annotations, self.annotations, self.properties] {
            copy(section, out);
        }
        self.write_rest(changes, out);
    }

    /// Writes the message with other properties of both kinds and, if one is given, another lifetime.
    pub(crate) fn write_replacing<'b>(
        &self,
        lifetime: Option<Range<Millis>>,
        mut properties: [Item<'_>; 13],
        application_properties: impl Iterator<Item = (Item<'b>, Item<'b>)>,
        out: &mut Vec<u8>,
    ) {
        if let Some(Range { start, end }) = lifetime {
            let mut header = self.header.fields::<5>().map(Value::raw);
            header[2] = Item::Uint((end - start).try_into().unwrap_or(u32::MAX));
            Item::Composite(Descriptor::Header, &header).write(out);
            [properties[8], properties[9]] = [Item::Timestamp(end), Item::Timestamp(start)];
        } else {
            copy(self.header, out);
        }
        copy(self.delivery_annotations, out);
        copy(self.annotations, out);
        Item::Composite(Descriptor::Properties, &properties).write(out);
        encode::describe(out, Descriptor::ApplicationProperties);
        encode::map(out, application_properties);
        out.extend_from_slice(self.body);
    }

    /// Writes the message as a receiver gets it.
    pub(crate) fn write_stamped(&self, stamp: &Stamp, changes: &[Property], out: &mut Vec<u8>) {
        let [durable, priority, _, first_acquirer] = self.header.fields().map(Value::raw);
        let time_to_live = stamp.expires_at.map_or(Item::Null, |expires_at| {
            Item::Uint((expires_at - stamp.enqueued_at).try_into().unwrap_or(u32::MAX))
        });
        let header =
            [durable, priority, time_to_live, first_acquirer, Item::Uint(stamp.delivery_count)];
        Item::Composite(Descriptor::Header, &header).write(out);

        // A message that is received and sent again comes with stale values for all of these.
        let (token, locked_until) = match stamp.lock {
            Some((token, until)) => (Item::Uuid(token), Item::Timestamp(until)),
            None => (Item::Null, Item::Null),
        };
        let token = [("x-opt-lock-token", token)];
        write_annotations(Descriptor::DeliveryAnnotations, self.delivery_annotations, &token, out);
        let annotations = [
            ("x-opt-sequence-number", Item::Long(stamp.sequence.cast_signed())),
            ("x-opt-enqueued-time", Item::Timestamp(stamp.enqueued_at)),
            ("x-opt-locked-until", locked_until),
            // As on Azure, an active message does not say so.
            (
                "x-opt-message-state",
                if stamp.state == 0 { Item::Null } else { Item::Int(stamp.state) },
            ),
        ];
        write_annotations(Descriptor::MessageAnnotations, self.annotations, &annotations, out);

        self.write_properties(stamp, out);
        self.write_rest(changes, out);
    }

    fn write_properties(&self, stamp: &Stamp, out: &mut Vec<u8>) {
        let id = self.id().is_null().then(|| stamp.default_id());
        if id.is_none() && stamp.expires_at.is_none() {
            return copy(self.properties, out);
        }
        let mut properties = self.properties.fields::<13>().map(Value::raw);
        if let Some(id) = &id {
            properties[0] = Item::Str(id);
        }
        if let Some(expires_at) = stamp.expires_at {
            // The SDKs take the time to live to be the difference between these two.
            properties[8] = Item::Timestamp(expires_at);
            properties[9] = Item::Timestamp(stamp.enqueued_at);
        }
        Item::Composite(Descriptor::Properties, &properties).write(out);
    }

    fn write_rest(&self, changes: &[Property], out: &mut Vec<u8>) {
        if changes.is_empty() {
            copy(self.application_properties, out);
        } else {
            let changed = changes.iter().map(|&(name, value)| (Item::Str(name), value));
            encode::describe(out, Descriptor::ApplicationProperties);
            encode::map(out, except(self.application_properties, changes).chain(changed));
        }
        out.extend_from_slice(self.body);
    }
}

fn copy(section: Value, out: &mut Vec<u8>) {
    if !section.is_null() {
        section.raw().write(out);
    }
}

/// Writes the sender's annotations with the broker's in place of any of the same name. One of the
/// broker's that is null only removes.
fn write_annotations(section: Descriptor, sent: Value, own: &[Property], out: &mut Vec<u8>) {
    let present = own.iter().filter(|(_, value)| !matches!(value, Item::Null));
    encode::describe(out, section);
    encode::map(
        out,
        except(sent, own).chain(present.map(|&(name, value)| (Item::Symbol(name), value))),
    );
}

fn except<'a>(map: Value<'a>, left_out: &[Property]) -> impl Iterator<Item = (Item<'a>, Item<'a>)> {
    map.entries()
        .filter(|(key, _)| left_out.iter().all(|(name, _)| name.as_bytes() != key.body()))
        .map(|(key, value)| (key.raw(), value.raw()))
}
