//! A setting as a Bicep file.

use std::fmt::Write;

use super::API_VERSION;
use super::json::scope;
use super::portable::{Input, InputKind, Portable, completed, in_own_group};
use crate::json::{Data, Hole, Lookup, Node, Piece, Sketch};
use crate::{NAMESPACE_TYPE, SETTING_TYPE};

/// The symbolic name of the resource.
const SYMBOL: &str = "autoscale";

/// Names that a parameter must not have: keywords, and what the file itself refers to.
const RESERVED: &[&str] =
    &[SYMBOL, "true", "false", "null", "json", "resourceId", "resourceGroup", "subscription"];

/// The resource as a Bicep file, laid out as `bicep format` does.
pub fn bicep(resource: &Node) -> String {
    let Portable { resource, inputs } = Portable::new(&completed(resource), true);
    let mut text = String::new();
    for Input { name, kind } in &inputs {
        let (decorator, kind) = match kind {
            InputKind::Text => ("", "string"),
            InputKind::SecretText => ("@secure()\n", "string"),
            InputKind::Flag => ("", "bool"),
            InputKind::List => ("", "array"),
            InputKind::Map => ("", "object"),
        };
        _ = writeln!(text, "{decorator}param {} {kind}", identifier(name));
    }
    if !inputs.is_empty() {
        text.push('\n');
    }
    // Every rule repeats the target's id, so it gets a name.
    let target = resource.at("properties.targetResourceUri").and_then(Node::sketch);
    let target = target.filter(|target| target.as_hole().is_none()).map(|target| {
        let mut name =
            if target.is_type(NAMESPACE_TYPE) { "namespaceId" } else { "targetId" }.to_owned();
        while inputs.iter().any(|input| identifier(&input.name).eq_ignore_ascii_case(&name)) {
            name.push('_');
        }
        _ = writeln!(text, "var {name} = {}\n", string(&target));
        (target, name)
    });
    let body = Writer { target }.value(&resource, 0);
    text + &format!("resource {SYMBOL} '{SETTING_TYPE}@{API_VERSION}' = {body}\n")
}

struct Writer {
    /// The target's id, and the variable that holds it.
    target: Option<(Sketch, String)>,
}

impl Writer {
    fn value(&self, node: &Node, depth: usize) -> String {
        let indent = "  ".repeat(depth);
        let block = |open, close, lines: Vec<String>| {
            if lines.is_empty() {
                return format!("{open}{close}");
            }
            let lines: String = lines.iter().map(|line| format!("{indent}  {line}\n")).collect();
            format!("{open}\n{lines}{indent}{close}")
        };
        match &node.data {
            Data::Null => "null".to_owned(),
            Data::Bool(flag) => flag.to_string(),
            // Bicep has no literal for a fraction.
            Data::Number(number) => match node.as_integer() {
                Some(whole) => whole.to_string(),
                None => format!("json('{number}')"),
            },
            Data::String(_) | Data::Unknown(_) => match (node.sketch(), &self.target) {
                (Some(sketch), Some((target, name))) if sketch == *target => name.clone(),
                (sketch, _) => string(&sketch.unwrap_or_default()),
            },
            Data::Array(elements) => {
                let values: Vec<_> = elements.iter().map(|it| self.value(it, depth + 1)).collect();
                if elements.iter().all(|element| element.children().next().is_none()) {
                    format!("[{}]", values.join(", "))
                } else {
                    block('[', ']', values)
                }
            }
            Data::Object(members) => {
                let lines = members.iter().map(|(key, value)| {
                    let key = if identifier(key) == **key {
                        key.to_string()
                    } else {
                        string(&(**key).into())
                    };
                    format!("{key}: {}", self.value(value, depth + 1))
                });
                block('{', '}', lines.collect())
            }
        }
    }
}

fn string(sketch: &Sketch) -> String {
    let hole = |hole: &Hole| match hole {
        Hole::Input(name) => identifier(name),
        hole => scope(hole).to_owned(),
    };
    if let Some((kind, name)) = in_own_group(sketch) {
        return format!("resourceId({}, {})", string(&kind.as_str().into()), string(&name));
    }
    if let Some(only) = sketch.as_hole() {
        return hole(only);
    }
    let piece = |piece: &Piece| match piece {
        Piece::Text(text) => escaped(text),
        Piece::Hole(inner) => format!("${{{}}}", hole(inner)),
    };
    format!("'{}'", sketch.pieces().iter().map(piece).collect::<String>())
}

fn escaped(text: &str) -> String {
    let letter = |letter: char| match letter {
        '\\' | '\'' | '\n' | '\r' | '\t' => letter.escape_default().to_string(),
        _ if letter.is_control() => letter.escape_unicode().to_string(),
        _ => letter.to_string(),
    };
    text.chars().map(letter).collect::<String>().replace("${", "\\${")
}

fn identifier(name: &str) -> String {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let is_usable = name.starts_with(|first: char| !first.is_ascii_digit());
    if is_usable && !RESERVED.contains(&&*name) { name } else { format!("_{name}") }
}
