//! Respells a loosely written setting as Azure's clients expect to get it back.

use autobus_engine::{
    Aggregation, DimensionOperator, Direction, Operator, PredictiveMode, ScaleType, Statistic,
};
use serde_json::Value;

use super::schedule::{DAYS, day_number};
use crate::duration;
use crate::json::{Data, Lookup, Node};

/// What a value should look like. An array is respelled element by element.
enum Shape {
    AsItIs,
    Object(&'static [(&'static str, Shape)]),
    /// One of an enum's names, as this function spells it.
    Name(fn(&str) -> Option<&'static str>),
    /// A whole number in a string.
    Count,
    Integer,
    Number,
    Flag,
    Duration,
    Day,
}

use Shape::{AsItIs, Count, Day, Duration, Flag, Integer, Name, Number, Object};

/// The members that stand beside `properties`, and not in it.
const ENVELOPE: &[(&str, Shape)] = &[
    ("id", AsItIs),
    ("name", AsItIs),
    ("type", AsItIs),
    ("apiVersion", AsItIs),
    ("location", AsItIs),
    ("tags", AsItIs),
    ("systemData", AsItIs),
    ("resourceGroup", AsItIs),
    ("properties", PROPERTIES),
];

const PROPERTIES: Shape = Object(&[
    ("name", AsItIs),
    ("enabled", Flag),
    ("targetResourceUri", AsItIs),
    ("targetResourceLocation", AsItIs),
    ("profiles", PROFILE),
    ("notifications", NOTIFICATION),
    (
        "predictiveAutoscalePolicy",
        Object(&[
            ("scaleMode", Name(|name| PredictiveMode::from_name(name).map(PredictiveMode::name))),
            ("scaleLookAheadTime", Duration),
        ]),
    ),
]);

const PROFILE: Shape = Object(&[
    ("name", AsItIs),
    ("capacity", Object(&[("minimum", Count), ("maximum", Count), ("default", Count)])),
    ("rules", Object(&[("metricTrigger", TRIGGER), ("scaleAction", ACTION)])),
    ("fixedDate", Object(&[("timeZone", AsItIs), ("start", AsItIs), ("end", AsItIs)])),
    (
        "recurrence",
        Object(&[
            ("frequency", Name(|name| name.eq_ignore_ascii_case("Week").then_some("Week"))),
            (
                "schedule",
                Object(&[
                    ("timeZone", AsItIs),
                    ("days", Day),
                    ("hours", Integer),
                    ("minutes", Integer),
                ]),
            ),
        ]),
    ),
]);

const TRIGGER: Shape = Object(&[
    ("metricName", AsItIs),
    ("metricNamespace", AsItIs),
    ("metricResourceUri", AsItIs),
    ("metricResourceLocation", AsItIs),
    ("timeGrain", Duration),
    ("statistic", Name(|name| Statistic::from_name(name).map(Statistic::name))),
    ("timeWindow", Duration),
    ("timeAggregation", Name(|name| Aggregation::from_name(name).map(Aggregation::name))),
    ("operator", Name(|name| Operator::from_name(name).map(Operator::name))),
    ("threshold", Number),
    ("dividePerInstance", Flag),
    (
        "dimensions",
        Object(&[
            ("DimensionName", AsItIs),
            (
                "Operator",
                Name(|name| DimensionOperator::from_name(name).map(DimensionOperator::name)),
            ),
            ("Values", AsItIs),
        ]),
    ),
]);

const ACTION: Shape = Object(&[
    ("direction", Name(|name| Direction::from_name(name).map(Direction::name))),
    ("type", Name(|name| ScaleType::from_name(name).map(ScaleType::name))),
    ("value", Count),
    ("cooldown", Duration),
]);

const NOTIFICATION: Shape = Object(&[
    ("operation", Name(|name| name.eq_ignore_ascii_case("Scale").then_some("Scale"))),
    (
        "email",
        Object(&[
            ("sendToSubscriptionAdministrator", Flag),
            ("sendToSubscriptionCoAdministrators", Flag),
            ("customEmails", AsItIs),
        ]),
    ),
    ("webhooks", Object(&[("serviceUri", AsItIs), ("properties", AsItIs)])),
]);

/// The setting as a resource with `properties`, its keys and enum values in Azure's spelling and its
/// numbers of Azure's types. Whatever is not understood stays as it came.
pub fn normalize(setting: &Value) -> Value {
    normalized(&Node::from(setting)).to_value()
}

/// [`normalize`] for a setting that may have unknowns, which stay.
pub(super) fn normalized(setting: &Node) -> Node {
    let is_bare = setting.member("properties").is_none() || setting.member("profiles").is_some();
    if !is_bare || !matches!(setting.data, Data::Object(_)) {
        return respell(setting, &Object(ENVELOPE));
    }
    let is_envelope = |key: &str| ENVELOPE.iter().any(|(name, _)| name.eq_ignore_ascii_case(key));
    let (resource, properties): (Vec<_>, Vec<_>) =
        setting.members().iter().cloned().partition(|(key, _)| is_envelope(key));
    let resource = Node::from_iter(resource).with("properties", Some(Node::from_iter(properties)));
    respell(&resource, &Object(ENVELOPE))
}

fn respell(value: &Node, shape: &Shape) -> Node {
    let respelled = match (shape, &value.data) {
        (AsItIs, _) => None,
        (_, Data::Array(elements)) => {
            Some(elements.iter().map(|element| respell(element, shape)).collect())
        }
        (Object(known), Data::Object(members)) => {
            let members = members.iter().map(|(key, value)| {
                match known.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
                    Some((name, shape)) => ((*name).into(), respell(value, shape)),
                    None => (key.clone(), value.clone()),
                }
            });
            Some(members.collect())
        }
        (Name(spell), Data::String(name)) => spell(name.trim()).map(Node::from),
        (Count, _) => value.as_integer().map(|count| count.to_string().into()),
        (Integer, _) => value.as_integer().map(Node::from),
        (Number, Data::String(_)) => value.as_number().map(|it| Node::from(&Value::from(it))),
        (Flag, _) => value.as_flag().map(Node::from),
        // Terraform compares the text with what it sent, so a proper spelling is left alone.
        (Duration, Data::String(text))
            if !text.starts_with('P') || **text != *text.to_uppercase() =>
        {
            duration::parse(text).ok().map(|period| duration::format(period).into())
        }
        (Day, _) => day_number(value).map(|day| DAYS[day].into()),
        _ => None,
    };
    respelled.unwrap_or_else(|| value.clone())
}
