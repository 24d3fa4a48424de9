//! What a template asks for, and what it is given.

use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::evaluate::{Frame, Outcome, with_span};
use super::{Error, ErrorKind};
use crate::json::{self, Data, Gap, Hole, Lookup, Node, Unknown};
use crate::words::{did_you_mean, list};

/// A parameter that a template declares.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its type.
    pub kind: ParameterType,
    /// Whether a value must be given.
    pub required: bool,
    /// Its default as written, which may be an expression. That of a secure parameter is withheld.
    pub default: Option<Value>,
    /// The values that it may have; empty if any will do.
    pub allowed: Vec<Value>,
    /// What its author says it is for.
    pub description: Option<String>,
}

/// The type of a parameter or an output. It displays as ARM's replies spell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "ARM's own names")]
pub enum ParameterType {
    String,
    SecureString,
    Int,
    Bool,
    Object,
    SecureObject,
    Array,
}

impl ParameterType {
    /// Whether values of this type must be neither stored nor shown.
    pub fn is_secure(self) -> bool {
        matches!(self, Self::SecureString | Self::SecureObject)
    }

    /// The type that a declaration names, through any `$ref` to the template's `definitions`.
    pub(super) fn of(declaration: &Node, template: &Node) -> Option<Self> {
        let name = constraint(declaration, template, "type")?.as_str()?;
        [
            Self::String,
            Self::SecureString,
            Self::Int,
            Self::Bool,
            Self::Object,
            Self::SecureObject,
            Self::Array,
        ]
        .into_iter()
        .find(|kind| kind.to_string().eq_ignore_ascii_case(name))
    }

    /// The value as this type, if it is one or is the text of one, as a command line gives it.
    fn convert(self, value: &Node) -> Option<Node> {
        match (self, &value.data) {
            (Self::String | Self::SecureString, Data::String(_))
            | (Self::Bool, Data::Bool(_))
            | (Self::Object | Self::SecureObject, Data::Object(_))
            | (Self::Array, Data::Array(_)) => Some(value.clone()),
            // Old templates give a string parameter a number as its default.
            (Self::String, Data::Number(number)) => {
                Some(Node { span: value.span, ..number.to_string().into() })
            }
            (Self::Int, _) => Some(Node { span: value.span, ..value.as_integer()?.into() }),
            (Self::Bool, _) => Some(Node { span: value.span, ..value.as_flag()?.into() }),
            (_, Data::String(text)) => {
                let parsed = json::parse_value(text).ok().filter(|parsed| !parsed.is_string())?;
                self.convert(&Node::from(&parsed))
            }
            _ => None,
        }
    }
}

impl fmt::Display for ParameterType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Values for a template's parameters. Of two for one name, the later holds.
#[derive(Clone, Default)]
pub struct Arguments {
    /// Each is `{"value": ...}`, or `{"reference": ...}` for a secret in Key Vault.
    entries: Map<String, Value>,
}

/// Only the names, since a value may be secret.
impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}

impl Arguments {
    /// Takes the values in a parameter file, or in the `parameters` of a deployment request:
    /// `{"name": {"value": ...}}`. A bare `{"name": ...}` is taken too.
    pub fn from_json(document: &Value) -> Self {
        let is_entry = |entry: &Value| {
            let is_key = |key: &String| {
                ["value", "reference"].iter().any(|word| key.eq_ignore_ascii_case(word))
            };
            entry.as_object().is_some_and(|entry| entry.keys().any(is_key))
        };
        let is_file = document.member("$schema").or(document.member("contentVersion")).is_some();
        let wrapped = document.member("parameters").filter(|inner| is_file || !is_entry(inner));
        let entries = if is_file { wrapped } else { wrapped.or(Some(document)) };
        let mut arguments = Self::default();
        for (name, entry) in entries.and_then(Value::as_object).into_iter().flatten() {
            let entry = if is_entry(entry) { entry.clone() } else { json!({"value": entry}) };
            arguments.entries.insert(name.clone(), entry);
        }
        arguments
    }

    /// Gives a value as typed on a command line or in a form. It is read as the parameter's type.
    pub fn set_text(&mut self, name: &str, text: &str) {
        self.entries.retain(|other, _| !other.eq_ignore_ascii_case(name));
        self.entries.insert(name.to_owned(), json!({"value": text}));
    }

    /// Adds the values of `later`, which win over those here.
    pub fn merge(&mut self, later: Self) {
        self.entries.retain(|name, _| !later.names().any(|other| other.eq_ignore_ascii_case(name)));
        self.entries.extend(later.entries);
    }

    /// The names that have values.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// The `parameters` of a deployment request. Secure values are in it.
    pub fn to_json(&self) -> Value {
        Value::Object(self.entries.clone())
    }

    /// Refuses a value for a parameter that the template lacks, as ARM does: it is likely a slip.
    pub(super) fn check_names(&self, template: &Node) -> Result<(), Error> {
        let declared = template.member("parameters").cloned().unwrap_or_default();
        let Some(stray) = self.names().find(|name| declared.member(name).is_none()) else {
            return Ok(());
        };
        let hint = did_you_mean(stray, declared.members().iter().map(|(name, _)| &**name));
        let message =
            format!("a value is given for `{stray}`, but the template has no such parameter{hint}");
        Err(Error { span: template.locate("parameters"), kind: ErrorKind::Argument, message })
    }
}

/// The values in a deployment's `parameters`, by name.
pub(super) fn unwrap_arguments(entries: &Node) -> Node {
    if entries.unknown().is_some() {
        return entries.clone();
    }
    let value = |(name, entry): &(Arc<str>, Node)| {
        let value = match entry.member("reference") {
            Some(_) => {
                Unknown::new(Hole::Input(name.clone()), Gap::Runtime("getSecret".to_owned())).into()
            }
            None => entry.member("value").or(entry.unknown().map(|_| entry))?.clone(),
        };
        Some((name.clone(), value))
    };
    entries.members().iter().filter_map(value).collect()
}

pub(super) fn declared(template: &Node) -> impl Iterator<Item = Parameter> {
    let declarations = template.member("parameters").map_or(&[][..], Node::members);
    declarations.iter().map(|(name, declaration)| {
        let kind = ParameterType::of(declaration, template).unwrap_or(ParameterType::Object);
        let default = default_of(declaration);
        let allowed =
            constraint(declaration, template, "allowedValues").map_or(&[][..], Node::elements);
        Parameter {
            name: name.to_string(),
            kind,
            required: default.is_none() && !is_nullable(declaration, template),
            default: if kind.is_secure() { None } else { default.map(Node::to_value) },
            allowed: allowed.iter().map(Node::to_value).collect(),
            description: declaration
                .at("metadata.description")
                .and_then(Node::as_str)
                .map(str::to_owned),
        }
    })
}

/// A parameter's value: the argument, or else the default, once it has passed the declaration.
pub(super) fn value(
    frame: &Frame<'_>,
    name: &str,
    declaration: &Node,
    argument: Option<&Node>,
) -> Outcome {
    let template = &frame.template;
    let argument = argument.filter(|argument| !matches!(argument.data, Data::Null));
    let value = match (argument, default_of(declaration)) {
        (Some(argument), _) => argument.clone(),
        (None, Some(default)) => frame.value(default, &[])?,
        (None, None) if is_nullable(declaration, template) => Node::default(),
        (None, None) => {
            Unknown::new(Hole::Input(name.into()), Gap::Parameter(name.to_owned())).into()
        }
    };
    if matches!(value.data, Data::Null | Data::Unknown(_)) {
        return Ok(value);
    }
    frame.budget().charge_for_reading(std::slice::from_ref(&value))?;
    let value = as_declared(&value, declaration, template).or_else(|requirement| {
        with_span(
            Err(format!("parameter `{name}` must {requirement}").into()),
            value.span.or(declaration.span),
        )
    })?;
    if ParameterType::of(declaration, template).is_some_and(ParameterType::is_secure) {
        let mut secrets = frame.session.secrets.borrow_mut();
        frame.budget().charge_for_searching(std::slice::from_ref(&value), secrets.len())?;
        secrets.add(&value);
    }
    Ok(value)
}

/// The value as the declaration wants it, or what it fails to do. The value itself is never quoted.
fn as_declared(value: &Node, declaration: &Node, template: &Node) -> Result<Node, String> {
    let rule = |key| constraint(declaration, template, key);
    let value = match ParameterType::of(declaration, template) {
        Some(kind) => kind
            .convert(value)
            .ok_or_else(|| format!("be of type {}", kind.to_string().to_lowercase()))?,
        None if rule("type").is_some() => {
            return Err("have a type that ARM knows, such as string or int".to_owned());
        }
        None => value.clone(),
    };
    if let Some(allowed) = rule("allowedValues")
        && value.first_unknown().is_none()
    {
        let spell = |value: &Node| value.to_value().to_string();
        let allowed: Vec<_> = allowed.elements().iter().map(spell).collect();
        let folded: std::collections::HashSet<_> =
            allowed.iter().map(|text| text.to_lowercase()).collect();
        let is_allowed = |value: &Node| folded.contains(&spell(value).to_lowercase());
        let is_subset =
            matches!(value.data, Data::Array(_)) && value.elements().iter().all(is_allowed);
        if !allowed.is_empty() && !is_allowed(&value) && !is_subset {
            return Err(format!("be {}", list(&allowed, "or")));
        }
    }
    let (measure, least, most, verb) = match &value.data {
        Data::Number(number) => (number.as_i64().unwrap_or_default(), "minValue", "maxValue", "be"),
        Data::String(text) => {
            (text.chars().count() as i64, "minLength", "maxLength", "have a length of")
        }
        Data::Array(elements) => {
            (elements.len() as i64, "minLength", "maxLength", "have a length of")
        }
        _ => return Ok(value),
    };
    match (rule(least).and_then(Node::as_integer), rule(most).and_then(Node::as_integer)) {
        (Some(least), _) if measure < least => Err(format!("{verb} at least {least}")),
        (_, Some(most)) if measure > most => Err(format!("{verb} at most {most}")),
        _ => Ok(value),
    }
}

/// Unlike other members, a `defaultValue` of null is there.
fn default_of(declaration: &Node) -> Option<&Node> {
    declaration.entry("defaultValue")
}

fn is_nullable(declaration: &Node, template: &Node) -> bool {
    constraint(declaration, template, "nullable").and_then(Node::as_flag) == Some(true)
}

/// A member of a declaration, or of the definition that it refers to.
fn constraint<'a>(declaration: &'a Node, template: &'a Node, key: &str) -> Option<&'a Node> {
    /// Enough for real aliases of aliases, and an end to a circle of them.
    const MAX_REFS: usize = 16;
    let referent = |from: &&'a Node| {
        let pointer = from.member("$ref")?.as_str()?.strip_prefix("#/")?;
        pointer.split('/').try_fold(template, |node, key| node.member(key))
    };
    std::iter::successors(Some(declaration), referent)
        .take(MAX_REFS)
        .find_map(|node| node.member(key))
}
