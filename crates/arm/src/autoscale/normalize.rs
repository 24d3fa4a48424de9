//! Respells a loosely written setting as Azure's clients expect to get it back.

use autobus_engine::{
    Aggregation, DimensionOperator, Direction, Operator, PredictiveMode, ScaleType, Statistic,
};
use serde_json::{Map, Value};

use super::schedule::{DAYS, day_number};
use crate::duration;
use crate::json::{Lookup, Node};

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
    let is_bare = setting.member("properties").is_none() || setting.member("profiles").is_some();
    let Some(members) = setting.as_object().filter(|_| is_bare) else {
        return respell(setting, &Object(ENVELOPE));
    };
    let is_envelope = |key: &str| ENVELOPE.iter().any(|(name, _)| name.eq_ignore_ascii_case(key));
    let (mut resource, properties): (Map<_, _>, Map<_, _>) =
        members.clone().into_iter().partition(|(key, _)| is_envelope(key));
    resource.insert("properties".to_owned(), properties.into());
    respell(&resource.into(), &Object(ENVELOPE))
}

fn respell(value: &Value, shape: &Shape) -> Value {
    let respelled = match (shape, value) {
        (AsItIs, _) => None,
        (_, Value::Array(elements)) => {
            Some(elements.iter().map(|element| respell(element, shape)).collect())
        }
        (Object(known), Value::Object(members)) => {
            let member = |(key, value): (&String, &Value)| match known
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(key))
            {
                Some((name, shape)) => ((*name).to_owned(), respell(value, shape)),
                None => (key.clone(), value.clone()),
            };
            Some(members.iter().map(member).collect())
        }
        (Name(spell), Value::String(name)) => spell(name.trim()).map(Value::from),
        (Count, _) => Node::from(value).as_integer().map(|count| count.to_string().into()),
        (Integer, _) => Node::from(value).as_integer().map(Value::from),
        (Number, Value::String(_)) => Node::from(value).as_number().map(Value::from),
        (Flag, _) => Node::from(value).as_flag().map(Value::from),
        // Terraform compares the text with what it sent, so a proper spelling is left alone.
        (Duration, Value::String(text))
            if !text.starts_with('P') || *text != text.to_uppercase() =>
        {
            duration::parse(text).ok().map(|period| duration::format(period).into())
        }
        (Day, _) => day_number(&Node::from(value)).map(|day| DAYS[day].into()),
        _ => None,
    };
    respelled.unwrap_or_else(|| value.clone())
}
