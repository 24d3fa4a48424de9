//! Finds the correlation filters that a message matches, without looking at those that it does not.
//!
//! A condition is one property with one value, and each distinct one has a number. A filter is the path
//! through a tree that its conditions spell, in ascending order. A message looks up which conditions it
//! meets, and walks only along those.

use foldhash::HashMap;

use super::properties::{Field, field_value};
use super::value::Value;
use crate::CorrelationFilter;
use crate::amqp::Message;

type ConditionId = u32;
type NodeId = usize;

const ROOT: NodeId = 0;
/// Ends a name in a key. UTF-8 never has this byte, so no name starts like a field's key either.
const MARK: u8 = 0xff;

pub(super) struct Index {
    /// By the bytes that [`write_field_key`] or [`write_user_key`] gives.
    conditions: HashMap<Box<[u8]>, ConditionId>,
    children: HashMap<(NodeId, ConditionId), NodeId>,
    nodes: Vec<Node>,
    /// A bit for each place in the `properties` section that some filter looks at.
    fields_in_use: u16,
    /// The [`length_bit`] of each user property that some filter looks at. Most others are passed over
    /// by it, unread.
    name_lengths_in_use: u64,
}

#[derive(Default)]
struct Node {
    /// The rules whose last condition leads here.
    rules: Vec<usize>,
    has_children: bool,
}

impl Index {
    pub(super) fn new() -> Self {
        Self {
            conditions: HashMap::default(),
            children: HashMap::default(),
            nodes: vec![Node::default()],
            fields_in_use: 0,
            name_lengths_in_use: 0,
        }
    }

    /// A filter with no conditions matches every message.
    pub(super) fn add(&mut self, filter: &CorrelationFilter, rule: usize) {
        let (mut path, mut key) = (Vec::new(), Vec::new());
        for (field, wanted) in fields_of(filter) {
            let Some(wanted) = wanted else { continue };
            self.fields_in_use |= 1 << field as u16;
            write_field_key(field as usize, &Value::Text(wanted.into()), &mut key);
            path.push(self.condition(&key));
        }
        for (name, wanted) in &filter.properties {
            self.name_lengths_in_use |= length_bit(name.as_bytes());
            write_user_key(name.as_bytes(), &wanted.into(), &mut key);
            path.push(self.condition(&key));
        }
        path.sort_unstable();
        path.dedup();

        let mut node = ROOT;
        for condition in path {
            self.nodes[node].has_children = true;
            node = *self.children.entry((node, condition)).or_insert_with(|| {
                self.nodes.push(Node::default());
                self.nodes.len() - 1
            });
        }
        self.nodes[node].rules.push(rule);
    }

    fn condition(&mut self, key: &[u8]) -> ConditionId {
        let next = self.conditions.len() as ConditionId;
        *self.conditions.entry(key.into()).or_insert(next)
    }

    /// Calls `found` with each rule that matches, in no particular order.
    pub(super) fn find(&self, message: &Message, found: &mut impl FnMut(usize)) {
        self.walk(ROOT, &self.conditions_met(message), found);
    }

    /// In ascending order.
    fn conditions_met(&self, message: &Message) -> Vec<ConditionId> {
        /// Enough for most keys, so that the buffer is allocated once.
        const USUAL_KEY_BYTES: usize = 128;
        if self.conditions.is_empty() {
            return Vec::new();
        }
        let (mut met, mut key) = (Vec::new(), Vec::with_capacity(USUAL_KEY_BYTES));
        let places = (u16::BITS - self.fields_in_use.leading_zeros()) as usize;
        for (place, value) in message.properties.items().take(places).enumerate() {
            if self.fields_in_use & (1 << place) != 0 && !value.is_null() {
                write_field_key(place, &field_value(value), &mut key);
                met.extend(self.conditions.get(&key[..]));
            }
        }
        if self.name_lengths_in_use != 0 {
            for (name, value) in message.application_properties.entries() {
                if self.name_lengths_in_use & length_bit(name.body()) != 0 {
                    write_user_key(name.body(), &value.into(), &mut key);
                    met.extend(self.conditions.get(&key[..]));
                }
            }
        }
        met.sort_unstable();
        met.dedup();
        met
    }

    fn walk(&self, node: NodeId, met: &[ConditionId], found: &mut impl FnMut(usize)) {
        self.nodes[node].rules.iter().copied().for_each(&mut *found);
        if !self.nodes[node].has_children {
            return;
        }
        for (index, &condition) in met.iter().enumerate() {
            if let Some(&child) = self.children.get(&(node, condition)) {
                self.walk(child, &met[index + 1..], found);
            }
        }
    }
}

/// Outside ASCII, a name may have another length in another case.
fn length_bit(name: &[u8]) -> u64 {
    if name.is_ascii() { 1 << (name.len() % 64) } else { u64::MAX }
}

fn fields_of(filter: &CorrelationFilter) -> [(Field, &Option<String>); 8] {
    [
        (Field::MessageId, &filter.message_id),
        (Field::To, &filter.to),
        (Field::Label, &filter.label),
        (Field::ReplyTo, &filter.reply_to),
        (Field::CorrelationId, &filter.correlation_id),
        (Field::ContentType, &filter.content_type),
        (Field::SessionId, &filter.session_id),
        (Field::ReplyToSessionId, &filter.reply_to_session_id),
    ]
}

fn write_field_key(place: usize, value: &Value, key: &mut Vec<u8>) {
    key.clear();
    key.extend([MARK, MARK, place as u8]);
    write_value(value, key);
}

/// The case of a name does not count, as in SQL filters.
fn write_user_key(name: &[u8], value: &Value, key: &mut Vec<u8>) {
    key.clear();
    if name.is_ascii() {
        key.extend(name.iter().map(u8::to_ascii_lowercase));
    } else {
        key.extend(String::from_utf8_lossy(name).to_lowercase().bytes());
    }
    key.push(MARK);
    write_value(value, key);
}

/// Numbers are equal whatever their types, because the SDKs differ in which they send. Otherwise only
/// values of one type are.
fn write_value(value: &Value, key: &mut Vec<u8>) {
    let mut write = |kind: u8, bytes: &[u8]| {
        key.push(kind);
        key.extend_from_slice(bytes);
    };
    match *value {
        Value::Text(ref text) => write(b's', text.as_bytes()),
        Value::Bool(truth) => write(b'b', &[truth.into()]),
        Value::Integer(number) => write(b'i', &number.to_le_bytes()),
        Value::Float(number) if number as i64 as f64 == number => {
            write(b'i', &(number as i64).to_le_bytes());
        }
        Value::Float(number) => write(b'f', &number.to_le_bytes()),
        Value::Timestamp(time) => write(b't', &time.to_le_bytes()),
        Value::Duration(span) => write(b'd', &span.to_le_bytes()),
        // No filter can ask for a value of another type.
        _ => write(b'-', &[]),
    }
}
