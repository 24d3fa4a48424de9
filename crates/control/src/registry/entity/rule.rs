//! A subscription's rule: a filter, and perhaps an action.
//!
//! ARM knows only strings as the values in a rule, and the administration API has types. So a value
//! is kept as text, and its XML Schema type in a map beside it, unless it is a string.

use std::collections::BTreeMap;

use autobus_arm::duration;
use autobus_broker::{CorrelationFilter, Filter, RuleConfig, Scalar, Sql};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, civil};
use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::registry::members::Members;

/// The rule that a subscription is made with, which selects every message.
pub const DEFAULT_RULE: &str = "$Default";
/// The one version of Service Bus's SQL that there has ever been.
const COMPATIBILITY_LEVEL: u32 = 20;

pub(super) fn read(name: String, properties: &mut Members) -> Result<RuleConfig> {
    let filter = read_filter(properties)?;
    let mut written = properties.object("action")?;
    let action = read_sql(&mut written)?;
    properties.set("action", written);
    Ok(RuleConfig { name, filter, action })
}

/// The properties that [`read`] takes a rule from. Its SQL has no parameters, as AMQP carries none.
pub(crate) fn properties(rule: &RuleConfig) -> Value {
    let sql = |expression: &str| json!({"sqlFilter": {"sqlExpression": expression}});
    let mut properties = match &rule.filter {
        Filter::True => sql("1=1"),
        Filter::False => sql("1=0"),
        Filter::Sql(filter) => sql(&filter.expression),
        Filter::Correlation(wanted) => {
            json!({"filterType": "CorrelationFilter", "correlationFilter": correlation(wanted)})
        }
    };
    if let Some(action) = &rule.action {
        properties["action"] = json!({"sqlExpression": action.expression});
    }
    properties
}

fn correlation(wanted: &CorrelationFilter) -> Value {
    let mut written = json!({"properties": {}, "propertyTypes": {}});
    let texts = [
        ("correlationId", &wanted.correlation_id),
        ("messageId", &wanted.message_id),
        ("to", &wanted.to),
        ("replyTo", &wanted.reply_to),
        ("label", &wanted.label),
        ("sessionId", &wanted.session_id),
        ("replyToSessionId", &wanted.reply_to_session_id),
        ("contentType", &wanted.content_type),
    ];
    for (key, text) in texts.into_iter().filter(|(_, text)| text.is_some()) {
        written[key] = json!(text);
    }
    for (name, value) in &wanted.properties {
        let (kind, text) = match value {
            Scalar::Text(text) => ("string", text.clone()),
            Scalar::Bool(value) => ("boolean", value.to_string()),
            Scalar::Integer(number) if i32::try_from(*number).is_ok() => {
                ("int", number.to_string())
            }
            Scalar::Integer(number) => ("long", number.to_string()),
            Scalar::Float(number) => ("double", number.to_string()),
            // One that is out of range is left empty, and so is refused when it is read.
            Scalar::Timestamp(time) => (
                "dateTime",
                Timestamp::from_millisecond(*time).map(|it| it.to_string()).unwrap_or_default(),
            ),
            Scalar::Duration(length) => {
                ("duration", duration::format(SignedDuration::from_millis(*length)))
            }
        };
        written["properties"][name] = text.into();
        written["propertyTypes"][name] = kind.into();
    }
    written
}

fn read_filter(properties: &mut Members) -> Result<Filter> {
    let mut sql = properties.object("sqlFilter")?;
    let mut correlation = properties.object("correlationFilter")?;
    // Before the API of 2017, one member held either kind.
    let old = properties.object("filter")?;
    if old.has("sqlExpression") {
        sql = old;
    } else if !old.is_empty() {
        correlation = old;
    }

    let has_expression = sql.has("sqlExpression");
    let (expression, wanted) = (read_sql(&mut sql)?, read_correlation(&mut correlation)?);
    let is_only_correlation = expression.is_none() && wanted != CorrelationFilter::default();
    if is_only_correlation && !properties.has("filterType") {
        properties.set("filterType", "CorrelationFilter");
    }
    if properties.word("filterType", &["SqlFilter", "CorrelationFilter"])? == "CorrelationFilter" {
        if expression.is_some() && wanted == CorrelationFilter::default() {
            return Err(properties.wrong("filterType", "must be SqlFilter for a `sqlFilter`"));
        }
        properties.set("correlationFilter", correlation);
        return Ok(Filter::Correlation(wanted.into()));
    }
    if is_only_correlation {
        let problem = "must be CorrelationFilter for a `correlationFilter`";
        return Err(properties.wrong("filterType", problem));
    }
    if has_expression && expression.is_none() {
        return Err(sql.wrong("sqlExpression", "is empty; to select every message, write 1=1"));
    }
    let expression = expression.unwrap_or_else(|| Sql::from("1=1"));
    sql.set("sqlExpression", expression.expression.as_str());
    sql.set("compatibilityLevel", COMPATIBILITY_LEVEL);
    properties.set("sqlFilter", sql);
    Ok(match expression.expression.as_str() {
        "1=1" => Filter::True,
        "1=0" => Filter::False,
        _ => Filter::Sql(expression),
    })
}

fn read_sql(written: &mut Members) -> Result<Option<Sql>> {
    let expression = written.kept_text("sqlExpression")?;
    let Some(expression) = expression.filter(|text| !text.trim().is_empty()) else {
        return Ok(None);
    };
    written.set("compatibilityLevel", COMPATIBILITY_LEVEL);
    Ok(Some(Sql { expression, parameters: read_values(written, "parameters", "parameterTypes")? }))
}

fn read_correlation(written: &mut Members) -> Result<CorrelationFilter> {
    Ok(CorrelationFilter {
        correlation_id: written.kept_text("correlationId")?,
        message_id: written.kept_text("messageId")?,
        to: written.kept_text("to")?,
        reply_to: written.kept_text("replyTo")?,
        label: written.kept_text("label")?,
        session_id: written.kept_text("sessionId")?,
        reply_to_session_id: written.kept_text("replyToSessionId")?,
        content_type: written.kept_text("contentType")?,
        properties: read_values(written, "properties", "propertyTypes")?,
    })
}

fn read_values(
    holder: &mut Members,
    key: &str,
    types_key: &str,
) -> Result<BTreeMap<String, Scalar>> {
    let (given, types) = (holder.object(key)?, Value::from(holder.object(types_key)?));
    let (mut values, mut texts, mut kept_types) = (BTreeMap::new(), Map::new(), Map::new());
    for (name, value) in given {
        let wrong = |problem: String| holder.wrong(&format!("{key}.{name}"), problem);
        let text = match value {
            Value::String(text) => text,
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => return Err(wrong("must be a string".to_owned())),
        };
        let kind = types[&name].as_str().unwrap_or("string");
        let value = scalar(kind, &text).ok_or_else(|| wrong(format!("is no valid {kind}")))?;
        if kind != "string" {
            kept_types.insert(name.clone(), kind.into());
        }
        texts.insert(name.clone(), text.into());
        values.insert(name, value);
    }
    for (key, members) in [(key, texts), (types_key, kept_types)] {
        if !members.is_empty() {
            holder.set(key, members);
        }
    }
    Ok(values)
}

/// A value of one of the XML Schema types that the SDKs write.
fn scalar(kind: &str, text: &str) -> Option<Scalar> {
    match kind {
        "string" | "anyURI" | "guid" => Some(Scalar::Text(text.to_owned())),
        "boolean" => text.to_lowercase().parse().ok().map(Scalar::Bool),
        "byte" | "short" | "int" | "long" | "unsignedByte" | "unsignedShort" | "unsignedInt"
        | "unsignedLong" => text.parse().ok().map(Scalar::Integer),
        "float" | "double" | "decimal" => {
            text.parse().ok().filter(|number: &f64| number.is_finite()).map(Scalar::Float)
        }
        "dateTime" => {
            let in_utc = |_| TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>()?);
            let time = text.parse::<Timestamp>().or_else(in_utc).ok()?;
            Some(Scalar::Timestamp(time.as_millisecond()))
        }
        "duration" => duration::parse(text).ok()?.as_millis().try_into().ok().map(Scalar::Duration),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn filter(properties: Value) -> Result<Filter> {
        Ok(read("r".to_owned(), &mut Members::of(properties)?)?.filter)
    }

    #[test]
    fn a_filter_is_known_without_its_type_and_in_the_old_form() {
        let sql = Filter::Sql("a = 1".into());
        assert_eq!(filter(json!({})).unwrap(), Filter::True);
        assert_eq!(filter(json!({"SqlFilter": {"SqlExpression": "a = 1"}})).unwrap(), sql);
        assert_eq!(filter(json!({"filter": {"sqlExpression": "a = 1"}})).unwrap(), sql);
        let red = CorrelationFilter { label: Some("red".into()), ..Default::default() };
        for key in ["filter", "correlationFilter"] {
            let read = filter(json!({key: {"label": "red", "to": ""}})).unwrap();
            assert_eq!(read, Filter::Correlation(red.clone().into()));
        }
    }

    #[test]
    fn a_filter_of_the_other_type_is_not_taken_to_select_everything() {
        for properties in [
            json!({"filterType": "SqlFilter", "correlationFilter": {"label": "red"}}),
            json!({"filterType": "CorrelationFilter", "sqlFilter": {"sqlExpression": "a = 1"}}),
        ] {
            assert_eq!(filter(properties).unwrap_err().target.as_deref(), Some("filterType"));
        }
    }

    #[test]
    fn an_expression_that_was_left_empty_is_not_taken_to_select_everything() {
        for blank in ["", " "] {
            let error = filter(json!({"sqlFilter": {"sqlExpression": blank}})).unwrap_err();
            assert_eq!(error.target.as_deref(), Some("sqlFilter.sqlExpression"));
        }
    }

    #[test]
    fn values_are_strings_unless_they_have_a_type() {
        let written = json!({"correlationFilter": {
            "properties": {"a": 1, "b": "1", "c": "1970-01-01T00:00:01"},
            "propertyTypes": {"b": "int", "c": "dateTime"},
        }});
        let Filter::Correlation(read) = filter(written).unwrap() else { panic!() };
        let expected = [Scalar::Text("1".into()), Scalar::Integer(1), Scalar::Timestamp(1000)];
        assert_eq!(read.properties.into_values().collect::<Vec<_>>(), expected);
    }
}
