//! Functions on strings.

use super::{Call, Function, MANY, Needs, format};
use crate::json::{self, Data, Node};
use crate::template::budget::{NODE_BYTES, check_size};
use crate::template::evaluate::Outcome;

pub(super) const ALL: &[Function] = &[
    Function("concat", 0..=MANY, Needs::Sketch, concat),
    Function("format", 1..=MANY, Needs::Sketch, format::format),
    Function("string", 1..=1, Needs::Everything, |call| {
        // It is still the value that the user wrote, so a finding should point there.
        Ok(Node { span: call.values[0].span, ..display(&call.values[0]).into() })
    }),
    Function("json", 1..=1, Needs::Shape, |call| match json::parse_value(call.text(0)?) {
        Ok(value) => Ok(Node { span: call.values[0].span, ..Node::from(&value) }),
        Err(error) => Err(call.wrong(&format!("cannot read its argument: {}", error.problem))),
    }),
    Function("toLower", 1..=1, Needs::Sketch, |call| Ok(call.text(0)?.to_lowercase().into())),
    Function("toUpper", 1..=1, Needs::Sketch, |call| Ok(call.text(0)?.to_uppercase().into())),
    Function("trim", 1..=1, Needs::Sketch, |call| Ok(call.text(0)?.trim().into())),
    Function("startsWith", 2..=2, Needs::Shape, |call| {
        Ok(call.text(0)?.to_lowercase().starts_with(&call.text(1)?.to_lowercase()).into())
    }),
    Function("endsWith", 2..=2, Needs::Shape, |call| {
        Ok(call.text(0)?.to_lowercase().ends_with(&call.text(1)?.to_lowercase()).into())
    }),
    Function("replace", 3..=3, Needs::Shape, replace),
    Function("substring", 1..=3, Needs::Shape, substring),
    Function("padLeft", 2..=3, Needs::Shape, pad_left),
    Function("split", 2..=2, Needs::Shape, split),
    Function("join", 2..=2, Needs::Everything, |call| {
        let (elements, separator) = (call.array(0)?, call.text(1)?);
        check_size(elements.len() * separator.len())?;
        Ok(elements.iter().map(display).collect::<Vec<_>>().join(separator).into())
    }),
    Function("uri", 2..=2, Needs::Shape, uri),
];

/// A value as .NET turns it into text.
pub(super) fn display(value: &Node) -> String {
    match &value.data {
        Data::Null => String::new(),
        Data::Bool(true) => "True".to_owned(),
        Data::Bool(false) => "False".to_owned(),
        Data::String(text) => text.to_string(),
        _ => value.to_value().to_string(),
    }
}

fn concat(call: &Call<'_>) -> Outcome {
    let indexes = 0..call.values.len();
    if call.values.iter().any(|value| matches!(value.data, Data::Array(_))) {
        let arrays = indexes.map(|index| call.array(index)).collect::<Outcome<Vec<_>>>()?;
        return Ok(arrays.into_iter().flatten().cloned().collect());
    }
    let piece = |index: usize| match call.values[index].data {
        Data::Object(_) => Err(call.mismatch(index, "a string")),
        _ => Ok(display(&call.values[index])),
    };
    Ok(indexes.map(piece).collect::<Outcome<String>>()?.into())
}

fn replace(call: &Call<'_>) -> Outcome {
    let (text, old, new) = (call.text(0)?, call.text(1)?, call.text(2)?);
    if old.is_empty() {
        return Err(call.wrong("cannot replace an empty string"));
    }
    check_size(text.matches(old).count() * new.len())?;
    Ok(text.replace(old, new).into())
}

fn substring(call: &Call<'_>) -> Outcome {
    let text = call.text(0)?;
    let available = text.chars().count() as i64;
    let start = call.optional(1, Call::integer)?.unwrap_or(0);
    let length = call.optional(2, Call::integer)?.unwrap_or(available.saturating_sub(start));
    if start < 0 || length < 0 || start.saturating_add(length) > available {
        return Err(call
            .wrong(&format!("cannot take {length} characters from index {start} of {available}")));
    }
    Ok(text.chars().skip(start as usize).take(length as usize).collect::<String>().into())
}

fn pad_left(call: &Call<'_>) -> Outcome {
    let text = display(&call.values[0]);
    let width = usize::try_from(call.integer(1)?).unwrap_or(0);
    let padding = call.optional(2, Call::text)?.unwrap_or(" ");
    if padding.chars().count() != 1 {
        return Err(call.wrong("pads with exactly one character"));
    }
    check_size(width)?;
    Ok((padding.repeat(width.saturating_sub(text.chars().count())) + &text).into())
}

fn split(call: &Call<'_>) -> Outcome {
    let text = call.text(0)?;
    let delimiters: Vec<_> = match call.values[1].as_str() {
        Some(delimiter) => vec![delimiter],
        None => call.array(1)?.iter().filter_map(Node::as_str).collect(),
    };
    call.frame
        .budget()
        .charge(text.len().saturating_mul(delimiters.iter().map(|d| d.len() + 1).sum()))?;
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (at, _) in text.char_indices() {
        let stands_here = |delimiter: &&&str| {
            at >= start && !delimiter.is_empty() && text[at..].starts_with(**delimiter)
        };
        if let Some(delimiter) = delimiters.iter().find(stands_here) {
            pieces.push(&text[start..at]);
            start = at + delimiter.len();
            check_size(pieces.len() * NODE_BYTES)?;
        }
    }
    Ok(pieces.into_iter().chain([&text[start..]]).map(Node::from).collect())
}

/// The base up to its last slash, and then the relative part.
fn uri(call: &Call<'_>) -> Outcome {
    let (base, relative) = (call.text(0)?, call.text(1)?);
    let host = base.find("//").map_or(0, |at| at + 2);
    let folder = base[host..].rfind('/').map_or(base, |at| &base[..host + at]);
    Ok(format!("{folder}/{}", relative.trim_start_matches('/')).into())
}
