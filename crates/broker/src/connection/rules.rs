//! A subscription's rules, as the SDKs' rule managers write and read them.

use super::Peer;
use super::link::Node;
use super::requests::Reply;
use crate::access::Right;
use crate::amqp::{Item, Message, Value};
use crate::entities::Entities;
use crate::refusal::Refusal;
use crate::time::Millis;
use crate::{CorrelationFilter, Filter, RuleChange, RuleConfig, RuleRequest, Scalar, Sql, Ticket};

/// A connection may wait for this many changes, each for this long.
const MAX_AWAITED: usize = 64;
const PATIENCE: Millis = 60_000;
/// Far more than a rule within its limits takes.
const MAX_REQUEST_BYTES: usize = 64 << 10;

/// The descriptors that the SDKs know these by.
const RULE: u64 = 0x137_0000_0004;
const NO_ACTION: u64 = 0x137_0000_0005;
const SQL_ACTION: u64 = 0x137_0000_0006;
const SQL_FILTER: u64 = 0x13_7000_0006;
const TRUE_FILTER: u64 = 0x13_7000_0007;
const FALSE_FILTER: u64 = 0x13_7000_0008;
const CORRELATION_FILTER: u64 = 0x13_7000_0009;
/// The only compatibility level that there has been.
const LEVEL: Item = Item::Int(20);

/// A request to change rules, which is replied to once the namespace's owner has answered.
pub(super) struct Awaited {
    pub(super) ticket: Ticket,
    pub(super) channel: u16,
    pub(super) node: Node,
    pub(super) request: Vec<u8>,
    pub(super) until: Millis,
}

/// Asks the owner for the change that a request wants. `None` if it is a request of another kind.
pub(super) fn ask_owner(
    request: &Message,
    node: &Node,
    channel: u16,
    peer: &mut Peer,
    entities: &mut Entities,
) -> Option<Result<(), Refusal>> {
    let adds = match request.application_properties.get("operation").text()? {
        "com.microsoft:add-rule" => true,
        "com.microsoft:remove-rule" => false,
        _ => return None,
    };
    let mut ask = || {
        node.check(Right::Listen, &peer.grants, entities)?;
        if peer.awaited.len() == MAX_AWAITED || entities.allowance.memory_is_short() {
            return Err(Refusal::Busy);
        }
        if request.encoded.len() > MAX_REQUEST_BYTES {
            return Err(Refusal::Limit("a rule is 64 KB at most"));
        }
        let (topic, subscription) = entities.subscription(node.entity)?;
        let subscription = (topic.name.clone(), subscription.name.clone());
        let body = request.value();
        let name = text(body, "rule-name").ok_or(Refusal::Argument("a rule needs a name"))?;
        let change = if adds {
            RuleChange::Add(read(name, body.get("rule-description"))?)
        } else {
            RuleChange::Remove(name)
        };
        let ticket = Ticket { connection: peer.id.0, nonce: fastrand::u64(..) };
        entities.rule_requests.push(RuleRequest { ticket, subscription, change });
        let (node, request) = (node.clone(), request.encoded.to_vec());
        peer.awaited.push(Awaited {
            ticket,
            channel,
            node,
            request,
            until: entities.now + PATIENCE,
        });
        Ok(())
    };
    Some(ask())
}

fn read(name: String, description: Value) -> Result<RuleConfig, Refusal> {
    let sql = |key| text(description.get(key), "expression").map(|it| Sql::from(it.as_str()));
    let wanted = description.get("correlation-filter");
    let filter = match sql("sql-filter") {
        Some(sql) if sql.expression.trim().is_empty() => {
            return Err(Refusal::Argument("a SQL filter needs an expression"));
        }
        Some(sql) => Filter::Sql(sql),
        None if wanted.is_map() => Filter::Correlation(Box::new(read_correlation(wanted)?)),
        None => return Err(Refusal::Argument("a rule needs a SQL or a correlation filter")),
    };
    Ok(RuleConfig { name, filter, action: sql("sql-rule-action") })
}

fn read_correlation(wanted: Value) -> Result<CorrelationFilter, Refusal> {
    let properties = wanted.get("properties").entries();
    let properties =
        properties.map(|(name, value)| Some((name.text()?.to_owned(), scalar(value)?)));
    Ok(CorrelationFilter {
        correlation_id: text(wanted, "correlation-id"),
        message_id: text(wanted, "message-id"),
        to: text(wanted, "to"),
        reply_to: text(wanted, "reply-to"),
        label: text(wanted, "label"),
        session_id: text(wanted, "session-id"),
        reply_to_session_id: text(wanted, "reply-to-session-id"),
        content_type: text(wanted, "content-type"),
        properties: properties.collect::<Option<_>>().ok_or(Refusal::Argument(
            "a filter's values must be strings, numbers, truth values or times",
        ))?,
    })
}

fn text(map: Value, key: &str) -> Option<String> {
    map.get(key).text().map(str::to_owned)
}

fn scalar(value: Value) -> Option<Scalar> {
    if value.is_timestamp() {
        return value.integer().map(Scalar::Timestamp);
    }
    (value.text().map(|text| Scalar::Text(text.to_owned())))
        .or_else(|| value.integer().map(Scalar::Integer))
        .or_else(|| value.boolean().map(Scalar::Bool))
        .or_else(|| value.float().filter(|number| number.is_finite()).map(Scalar::Float))
}

pub(super) fn listing(rules: &[RuleConfig]) -> Reply {
    let entry =
        |rule| Item::Map(&[(Item::Str("rule-description"), Item::Raw(&encode(rule)))]).to_vec();
    let entries: Vec<_> = rules.iter().map(entry).collect();
    let entries: Vec<_> = entries.iter().map(|entry| Item::Raw(entry)).collect();
    Reply::with("rules", Item::List(&entries))
}

fn encode(rule: &RuleConfig) -> Vec<u8> {
    let filter = match &rule.filter {
        Filter::True => described(TRUE_FILTER, &[]),
        Filter::False => described(FALSE_FILTER, &[]),
        Filter::Sql(sql) => described(SQL_FILTER, &[Item::Str(&sql.expression), LEVEL]),
        Filter::Correlation(filter) => encode_correlation(filter),
    };
    let action = match &rule.action {
        Some(sql) => described(SQL_ACTION, &[Item::Str(&sql.expression), LEVEL]),
        None => described(NO_ACTION, &[]),
    };
    described(RULE, &[Item::Raw(&filter), Item::Raw(&action), Item::Str(&rule.name)])
}

fn encode_correlation(filter: &CorrelationFilter) -> Vec<u8> {
    let texts = [
        &filter.correlation_id,
        &filter.message_id,
        &filter.to,
        &filter.reply_to,
        &filter.label,
        &filter.session_id,
        &filter.reply_to_session_id,
        &filter.content_type,
    ];
    let properties: Vec<_> =
        filter.properties.iter().map(|(name, value)| (Item::Str(name), item(value))).collect();
    let mut fields = texts.map(|text| text.as_deref().map_or(Item::Null, Item::Str)).to_vec();
    fields.push(Item::Map(&properties));
    described(CORRELATION_FILTER, &fields)
}

fn item(value: &Scalar) -> Item<'_> {
    match value {
        Scalar::Bool(value) => Item::Bool(*value),
        Scalar::Integer(value) => i32::try_from(*value).map_or(Item::Long(*value), Item::Int),
        Scalar::Float(value) => Item::Double(*value),
        Scalar::Text(value) => Item::Str(value),
        Scalar::Timestamp(value) => Item::Timestamp(*value),
        Scalar::Duration(milliseconds) => Item::Long(*milliseconds),
    }
}

fn described(descriptor: u64, fields: &[Item]) -> Vec<u8> {
    let mut out = vec![0];
    Item::Ulong(descriptor).write(&mut out);
    Item::List(fields).write(&mut out);
    out
}
