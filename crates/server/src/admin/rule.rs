//! A `RuleDescription`, to and from the properties that the registry keeps.

use serde_json::{Map, Value, json};

use super::error::{Error, Result};
use super::xml::Element;

const SCHEMA: &str = "http://www.w3.org/2001/XMLSchema";
/// The fields of a correlation filter, in XML and in JSON.
const CORRELATED: [(&str, &str); 8] = [
    ("CorrelationId", "correlationId"),
    ("MessageId", "messageId"),
    ("To", "to"),
    ("ReplyTo", "replyTo"),
    ("Label", "label"),
    ("SessionId", "sessionId"),
    ("ReplyToSessionId", "replyToSessionId"),
    ("ContentType", "contentType"),
];

pub(super) fn read(description: &Element) -> Result<Value> {
    let boolean = |sql: &str| json!({"sqlFilter": {"sqlExpression": sql, "isBoolean": true}});
    let filter = description.child("Filter");
    let mut properties = match filter.map(|filter| (filter.schema_type(), filter)) {
        None | Some((Some("TrueFilter"), _)) => boolean("1=1"),
        Some((Some("FalseFilter"), _)) => boolean("1=0"),
        Some((Some("SqlFilter"), filter))
            if filter.text_of("SqlExpression").is_none_or(|text| text.trim().is_empty()) =>
        {
            return Err(Error::bad_request("a SqlFilter needs an expression"));
        }
        Some((Some("SqlFilter"), filter)) => json!({"sqlFilter": read_sql(filter)}),
        Some((Some("CorrelationFilter"), filter)) => {
            let (values, types) = read_values(filter.child("Properties"));
            let mut wanted = json!({"properties": values, "propertyTypes": types});
            for (element, key) in CORRELATED {
                wanted[key] = filter.text_of(element).into();
            }
            json!({"filterType": "CorrelationFilter", "correlationFilter": wanted})
        }
        Some(_) => {
            return Err(Error::bad_request(
                "a filter's type is SqlFilter, CorrelationFilter, TrueFilter or FalseFilter",
            ));
        }
    };
    properties["action"] = description.child("Action").map(read_sql).into();
    Ok(properties)
}

fn read_sql(holder: &Element) -> Value {
    let (values, types) = read_values(holder.child("Parameters"));
    let expression = holder.text_of("SqlExpression");
    let mut sql = json!({"sqlExpression": expression});
    if expression.is_some() {
        (sql["parameters"], sql["parameterTypes"]) = (values.into(), types.into());
    }
    sql
}

/// The text and the type of each value.
fn read_values(list: Option<&Element>) -> (Map<String, Value>, Map<String, Value>) {
    let pairs = list.iter().flat_map(|list| &list.children);
    let pairs = pairs.filter_map(|pair| Some((pair.text_of("Key")?, pair.child("Value")?)));
    pairs
        .map(|(name, value)| {
            let kind = value.schema_type().unwrap_or("string");
            ((name.to_owned(), value.text.as_str().into()), (name.to_owned(), kind.into()))
        })
        .unzip()
}

pub(super) fn describe(name: &str, properties: &Value) -> Element {
    let (sql, wanted) = (&properties["sqlFilter"], &properties["correlationFilter"]);
    let filter = if wanted.is_object() {
        let field = |(element, key)| Some(Element::leaf(element, wanted[key].as_str()?));
        typed("Filter", "CorrelationFilter")
            .with(CORRELATED.into_iter().filter_map(field))
            .with(describe_values("Properties", &wanted["properties"], &wanted["propertyTypes"]))
    } else {
        let kind = match sql["sqlExpression"].as_str() {
            Some("1=1") if sql["isBoolean"] == true => "TrueFilter",
            Some("1=0") if sql["isBoolean"] == true => "FalseFilter",
            _ => "SqlFilter",
        };
        describe_sql(typed("Filter", kind), sql)
    };
    let action = match &properties["action"] {
        action if action["sqlExpression"].is_string() => {
            describe_sql(typed("Action", "SqlRuleAction"), action)
        }
        _ => typed("Action", "EmptyRuleAction"),
    };
    let created = properties["createdAt"].as_str().map(|time| Element::leaf("CreatedAt", time));
    Element::new("RuleDescription")
        .with([filter, action])
        .with(created)
        .with([Element::leaf("Name", name)])
}

fn typed(name: &str, kind: &str) -> Element {
    Element::new(name).attribute("i:type", kind)
}

fn describe_sql(holder: Element, sql: &Value) -> Element {
    holder
        .with([
            Element::leaf("SqlExpression", sql["sqlExpression"].as_str().unwrap_or_default()),
            Element::leaf("CompatibilityLevel", &sql["compatibilityLevel"]),
        ])
        .with(describe_values("Parameters", &sql["parameters"], &sql["parameterTypes"]))
}

fn describe_values(name: &str, values: &Value, types: &Value) -> Option<Element> {
    let pairs = values.as_object()?.iter().map(|(key, text)| {
        // JavaScript takes the prefix to be five characters long, as Azure's is.
        let value = Element::leaf("Value", text.as_str().unwrap_or_default())
            .attribute("i:type", format!("d6p1:{}", types[key].as_str().unwrap_or("string")))
            .attribute("xmlns:d6p1", SCHEMA);
        Element::new("KeyValueOfstringanyType").with([Element::leaf("Key", key), value])
    });
    Some(Element::new(name).with(pairs))
}
