//! Rules run on encoded messages.

mod actions;
mod correlation;
mod fuzz;
mod sql;

use super::{Router, Selection};
use crate::amqp::{Descriptor, Item, Message};
use crate::time::Millis;
use crate::{Filter, RuleConfig};

const NOW: Millis = 1_800_000_000_000;

/// A message with the id `m-1`, the label `order`, and these application properties.
fn message(properties: &[(&str, Item)]) -> Vec<u8> {
    let fields = [Item::Str("m-1"), Item::Null, Item::Null, Item::Str("order")];
    let entries: Vec<_> =
        properties.iter().map(|&(name, value)| (Item::Str(name), value)).collect();
    let mut encoded = Item::Composite(Descriptor::Properties, &fields).to_vec();
    Item::Described(Descriptor::ApplicationProperties, &Item::Map(&entries)).write(&mut encoded);
    Item::Described(Descriptor::Data, &Item::Binary(b"body")).write(&mut encoded);
    encoded
}

/// A message with a property of each type.
fn order() -> Vec<u8> {
    let one_minute = Item::Long(600_000_000);
    message(&[
        ("color", Item::Str("blue")),
        ("quantity", Item::Int(10)),
        ("price", Item::Double(2.5)),
        ("rush", Item::Bool(true)),
        ("note", Item::Null),
        ("placed", Item::Timestamp(NOW - 60_000)),
        ("patience", Item::DescribedBySymbol("com.microsoft:timespan", &one_minute)),
        ("id", Item::Uuid([0xab; 16])),
        ("blob", Item::Binary(b"?")),
        ("HR-Größe]", Item::Str("it's 100%")),
    ])
}

fn rule(filter: Filter, action: Option<&str>) -> RuleConfig {
    RuleConfig { name: "r".into(), filter, action: action.map(Into::into) }
}

fn sql(filter: &str) -> RuleConfig {
    rule(Filter::Sql(filter.into()), None)
}

fn route(subscriptions: &[&[RuleConfig]], encoded: &[u8]) -> Vec<(usize, Selection)> {
    let mut selections = Vec::new();
    let router = Router::new(subscriptions).unwrap();
    let Ok(()) = router.route(&Message::read(encoded).unwrap(), NOW, |at, selection| {
        selections.push((at, selection));
        Ok::<_, std::convert::Infallible>(())
    });
    selections
}

/// What a subscription with one rule gets.
fn select(rule: RuleConfig, encoded: &[u8]) -> Option<Selection> {
    route(&[&[rule]], encoded).pop().map(|(_, selection)| selection)
}

/// Whether a filter is true, false or unknown. An unknown one selects nothing, and nor does its negation.
fn truth(filter: &str, encoded: &[u8]) -> Option<bool> {
    match [filter, &format!("NOT ({filter})")].map(|filter| select(sql(filter), encoded)) {
        [Some(Selection::Unchanged), None] => Some(true),
        [None, Some(Selection::Unchanged)] => Some(false),
        [None, None] => None,
        other => panic!("{filter}: {other:?}"),
    }
}

#[test]
fn a_rule_fails_on_a_message_that_would_stall_its_topic_or_its_sessions() {
    let (text, pattern) = ("a".repeat(32_000), format!("%{}b", "a".repeat(1000)));
    let message = message(&[("a", Item::Str(&text)), ("b", Item::Str(&pattern))]);
    for (rule, cause) in [
        (sql("a LIKE b"), "take too long"),
        (rule(Filter::True, Some("SET sys.SessionId = b")), "128 characters at most"),
    ] {
        let selection = select(rule, &message);
        assert!(
            matches!(&selection, Some(Selection::Failed(why)) if why.contains(cause)),
            "{cause}"
        );
    }
}
