//! A subscription's rules, as the SDKs' rule managers write and read them.

use super::requests::Reply;
use crate::amqp::Item;
use crate::{CorrelationFilter, Filter, RuleConfig, Scalar};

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
