//! The template functions ("ARM template functions"), and how unknowns pass through them.
//!
//! No message here quotes an argument's value, since any of them may be a secret.

mod collections;
mod dates;
mod encodings;
mod format;
mod lambdas;
mod numbers;
mod scope;
mod text;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

pub(super) use self::collections::access;
pub(super) use self::scope::{Destination, provider_path};
use super::budget::SUGGESTION_COST;
use super::evaluate::{Binding, BindingKind, Fault, Frame, Outcome, bound_value};
use super::expression::Expr;
use crate::json::{Data, Gap, Hole, Lookup, Node, Sketch, Unknown};
use crate::words::did_you_mean;

/// A built-in function: its name, how many arguments it takes, what it must know of them, and its work.
struct Function(&'static str, RangeInclusive<usize>, Needs, fn(&Call<'_>) -> Outcome);

/// As many arguments as are given.
const MANY: usize = usize::MAX;

/// How much of its arguments a function must know to have an answer.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    /// All of each, at every depth.
    Everything,
    /// What each is, though an array or an object may hold unknowns.
    Shape,
    /// As for `Shape`, but it only picks from them, so their size costs nothing.
    Pick,
    /// As for `Shape`, but given the sketch of an unknown it makes a sketch of its result.
    Sketch,
    /// Nothing: it deals with unknowns itself.
    Nothing,
    /// They are not evaluated: it does that itself, if and as often as it needs.
    Unevaluated,
}

const CORE: &[Function] = &[
    Function("parameters", 1..=1, Needs::Pick, |call| {
        let name = call.text(0)?;
        match bound_value(call.bindings, &[BindingKind::Parameter], Some(name)) {
            Some(value) => Ok(value.clone()),
            None => call.frame.parameter(name),
        }
    }),
    Function("variables", 1..=1, Needs::Pick, |call| call.frame.variable(call.text(0)?)),
    Function("copyIndex", 0..=2, Needs::Pick, copy_index),
    Function("if", 3..=3, Needs::Unevaluated, |call| {
        let condition = call.evaluate(0)?;
        match condition.as_flag() {
            Some(flag) => call.evaluate(if flag { 1 } else { 2 }),
            None => call.unknown_or_mistake(&condition, "a boolean"),
        }
    }),
    Function("and", 2..=MANY, Needs::Unevaluated, |call| and_or(call, false)),
    Function("or", 2..=MANY, Needs::Unevaluated, |call| and_or(call, true)),
    Function("not", 1..=1, Needs::Shape, |call| Ok((!call.flag(0)?).into())),
    Function("bool", 1..=1, Needs::Shape, |call| match call.values[0].as_integer() {
        Some(number) => Ok((number != 0).into()),
        None => Ok(call.flag(0)?.into()),
    }),
    Function("true", 0..=0, Needs::Shape, |_| Ok(true.into())),
    Function("false", 0..=0, Needs::Shape, |_| Ok(false.into())),
    Function("null", 0..=0, Needs::Shape, |_| Ok(Node::default())),
    Function("coalesce", 1..=MANY, Needs::Unevaluated, |call| {
        let mut values = (0..call.arguments.len()).map(|index| call.evaluate(index));
        values
            .find(|value| !matches!(value, Ok(Node { data: Data::Null, .. })))
            .unwrap_or(Ok(Node::default()))
    }),
    Function("fail", 1..=1, Needs::Shape, |call| Err(call.text(0)?.into())),
];

fn built_in() -> impl Iterator<Item = &'static Function> {
    [
        CORE,
        scope::ALL,
        text::ALL,
        collections::ALL,
        numbers::ALL,
        encodings::ALL,
        lambdas::ALL,
        dates::ALL,
    ]
    .into_iter()
    .flatten()
}

/// One call of a function.
struct Call<'a> {
    frame: &'a Frame<'a>,
    name: &'a str,
    arguments: &'a [Expr<'a>],
    bindings: &'a [Binding],
    /// The arguments' values, unless the function takes them unevaluated.
    values: Vec<Node>,
}

pub(super) fn call(
    frame: &Frame<'_>,
    name: &str,
    arguments: &[Expr<'_>],
    bindings: &[Binding],
) -> Outcome {
    let mut call = Call { frame, name, arguments, bindings, values: Vec::new() };
    let is_list = name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("list"))
        && !name.contains('.');
    let function = built_in().find(|function| function.0.eq_ignore_ascii_case(name));
    let Some(Function(_, arity, needs, work)) = function.or(is_list.then_some(&scope::LIST)) else {
        return call.user_defined();
    };
    call.check_arity(arity)?;
    if *needs != Needs::Unevaluated {
        call.values = call.evaluate_all()?;
    }
    if matches!(needs, Needs::Unevaluated) {
        return work(&call);
    }
    if *needs != Needs::Pick {
        frame.budget().charge_for_reading(&call.values)?;
    }
    let unknown = match needs {
        Needs::Everything => first_gap(call.values.iter().filter_map(Node::first_unknown)),
        Needs::Nothing => None,
        _ => first_gap(call.values.iter()),
    };
    match (unknown, needs) {
        (None, Needs::Pick) => work(&call),
        (None, _) => {
            let result = frame.budget().charge_for_making(work(&call)?)?;
            frame.add_derived_secrets(&call.values, &result)?;
            Ok(result)
        }
        (Some(gap), Needs::Sketch) => {
            Ok(frame.budget().charge_for_making(call.sketch(*work, gap)?)?)
        }
        (Some(gap), _) => Ok(unknown_result(name, &call.values, gap)),
    }
}

/// The functions that a template declares, by `namespace.name` in lower case.
pub(super) fn declared(template: &Node) -> HashMap<String, Node> {
    let mut functions = HashMap::new();
    for group in template.member("functions").map_or(&[][..], Node::elements) {
        let namespace = group.member("namespace").and_then(Node::as_str).unwrap_or_default();
        for (name, function) in group.member("members").map_or(&[][..], Node::members) {
            functions.insert(format!("{namespace:.256}.{name}").to_lowercase(), function.clone());
        }
    }
    functions
}

impl Call<'_> {
    fn evaluate(&self, index: usize) -> Outcome {
        self.frame.evaluate(&self.arguments[index], self.bindings)
    }

    fn evaluate_all(&self) -> Outcome<Vec<Node>> {
        (0..self.arguments.len()).map(|index| self.evaluate(index)).collect()
    }

    fn check_arity(&self, arity: &RangeInclusive<usize>) -> Outcome<()> {
        let wanted = match (*arity.start(), *arity.end()) {
            _ if arity.contains(&self.arguments.len()) => return Ok(()),
            (1, 1) => "1 argument".to_owned(),
            (least, MANY) => format!("{least} or more arguments"),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} to {most} arguments"),
        };
        Err(self.wrong(&format!("takes {wanted}, not {}", self.arguments.len())))
    }

    fn user_defined(&self) -> Outcome {
        let Some(function) = self.frame.functions.get(&self.name.to_lowercase()) else {
            self.frame.budget().charge(built_in().count() * SUGGESTION_COST)?;
            let hint = did_you_mean(self.name, built_in().map(|function| function.0));
            return Err(format!("there is no template function `{}`{hint}", self.name).into());
        };
        let parameters = function.member("parameters").map_or(&[][..], Node::elements);
        self.check_arity(&(parameters.len()..=parameters.len()))?;
        let bind = |(parameter, value): (&Node, Node)| {
            let name = parameter.member("name").and_then(Node::as_str).unwrap_or_default().into();
            Binding { kind: BindingKind::Parameter, name, value }
        };
        let bindings: Vec<_> = parameters.iter().zip(self.evaluate_all()?).map(bind).collect();
        self.frame.value(function.at("output.value").unwrap_or(&Node::default()), &bindings)
    }

    /// Runs the function on the sketches of its unknown arguments, for a sketch of its result.
    fn sketch(mut self, work: fn(&Call<'_>) -> Outcome, gap: Gap) -> Outcome {
        let values = std::mem::take(&mut self.values);
        let sketches: Vec<_> = values.iter().map(|it| it.sketch().unwrap_or_default()).collect();
        let built = Sketch::build(&sketches, |texts| {
            let marked = |(value, text): (&Node, &&str)| match value.data {
                Data::Unknown(_) => Node::from(*text),
                _ => value.clone(),
            };
            self.values = values.iter().zip(texts).map(marked).collect();
            let result = work(&self)?;
            Ok(result.as_str().ok_or("the result is not text")?.to_owned())
        });
        match built {
            Ok(sketch) => Ok(Unknown { sketch, gap }.into()),
            Err(limit @ Fault::Limit(..)) => Err(limit),
            Err(Fault::Mistake(_)) => Ok(unknown_result(self.name, &values, gap)),
        }
    }

    /// The result when `value` is not what was `wanted`: unknown if it is unknown, and else a mistake.
    fn unknown_or_mistake(&self, value: &Node, wanted: &str) -> Outcome {
        match value.unknown() {
            Some(unknown) => {
                Ok(unknown_result(self.name, std::slice::from_ref(value), unknown.gap.clone()))
            }
            None => Err(self.wrong(&format!("needs {wanted}, not {}", value.kind()))),
        }
    }

    fn wrong(&self, what: &str) -> Fault {
        format!("`{}` {what}", self.name).into()
    }

    fn mismatch(&self, index: usize, wanted: &str) -> Fault {
        self.wrong(&format!(
            "needs {wanted} as argument {}, not {}",
            index + 1,
            self.values[index].kind()
        ))
    }

    fn text(&self, index: usize) -> Outcome<&str> {
        self.values[index].as_str().ok_or_else(|| self.mismatch(index, "a string"))
    }

    fn texts(&self) -> Outcome<Vec<&str>> {
        (0..self.values.len()).map(|index| self.text(index)).collect()
    }

    fn integer(&self, index: usize) -> Outcome<i64> {
        self.values[index].as_integer().ok_or_else(|| self.mismatch(index, "a whole number"))
    }

    fn flag(&self, index: usize) -> Outcome<bool> {
        self.values[index].as_flag().ok_or_else(|| self.mismatch(index, "a boolean"))
    }

    fn array(&self, index: usize) -> Outcome<&[Node]> {
        match &self.values[index].data {
            Data::Array(elements) => Ok(elements),
            _ => Err(self.mismatch(index, "an array")),
        }
    }

    fn members(&self, index: usize) -> Outcome<&[(Arc<str>, Node)]> {
        match &self.values[index].data {
            Data::Object(members) => Ok(members),
            _ => Err(self.mismatch(index, "an object")),
        }
    }

    /// An argument that may be left out, read by one of the methods above.
    fn optional<'a, T>(
        &'a self,
        index: usize,
        read: fn(&'a Self, usize) -> Outcome<T>,
    ) -> Outcome<Option<T>> {
        (index < self.values.len()).then(|| read(self, index)).transpose()
    }
}

/// Why the first of the unknowns among `values` is one. A mistake comes first, so that none is hidden.
fn first_gap<'a>(values: impl Iterator<Item = &'a Node>) -> Option<Gap> {
    let gaps = values.filter_map(Node::unknown).map(|unknown| &unknown.gap);
    gaps.min_by_key(|gap| !matches!(gap, Gap::Failed { .. })).cloned()
}

/// An unknown result, sketched so that equal calls look equal.
fn unknown_result(name: &str, values: &[Node], gap: Gap) -> Node {
    /// Enough to tell real arguments apart, at a cost that does not grow with them.
    const PREFIX: usize = 512;
    let outline = |value: &Node| match &value.data {
        Data::Number(number) => Hole::computed(number),
        Data::String(text) => Hole::computed(&text[..text.floor_char_boundary(PREFIX)]),
        Data::Unknown(unknown) => Hole::computed(&unknown.sketch),
        _ => Hole::computed(value.kind()),
    };
    let outlines: Vec<_> = values.iter().map(outline).collect();
    Unknown::new(Hole::computed((name.to_lowercase(), outlines)), gap).into()
}

/// Builds a string from others, or its sketch from their sketches.
pub(super) fn text_or_sketch(
    parts: &[Node],
    build: impl Fn(&[&str]) -> Outcome<String>,
) -> Outcome {
    let sketches: Option<Vec<_>> = parts.iter().map(Node::sketch).collect();
    let built =
        Sketch::build(&sketches.ok_or("the parts of a resource id must be strings")?, build);
    match (first_gap(parts.iter()), built) {
        (None, built) => Ok(built?.known().unwrap_or_default().into()),
        (Some(gap), Ok(sketch)) => Ok(Unknown { sketch, gap }.into()),
        (Some(gap), Err(_)) => Ok(unknown_result("resourceId", parts, gap)),
    }
}

pub(super) fn object<'a>(members: impl IntoIterator<Item = (&'a str, Node)>) -> Node {
    members.into_iter().map(|(key, value)| (Arc::from(key), value)).collect()
}

/// `and` or `or`: one `decisive` argument settles it, whatever the others are.
fn and_or(call: &Call<'_>, decisive: bool) -> Outcome {
    let mut result = Ok((!decisive).into());
    for index in 0..call.arguments.len() {
        let value = call.evaluate(index)?;
        match value.as_flag() {
            Some(flag) if flag == decisive => return Ok(decisive.into()),
            Some(_) => {}
            None => result = Ok(call.unknown_or_mistake(&value, "booleans")?),
        }
    }
    result
}

fn copy_index(call: &Call<'_>) -> Outcome {
    let name = call.values.first().and_then(Node::as_str);
    let offset_argument = if name.is_some() { 1 } else { 0 };
    let offset = call.optional(offset_argument, Call::integer)?.unwrap_or(0);
    let kinds: &[_] = if name.is_some() {
        &[BindingKind::MainLoop, BindingKind::InnerLoop]
    } else {
        &[BindingKind::MainLoop]
    };
    let index = bound_value(call.bindings, kinds, name).ok_or_else(|| match name {
        Some(name) => call.wrong(&format!("is not inside a loop called `{name}`")),
        None => call.wrong(
            "is not inside a resource's loop; inside a property's or a variable's, name the loop",
        ),
    })?;
    index.as_integer().map_or_else(
        || call.unknown_or_mistake(index, "a count"),
        |index| Ok(index.saturating_add(offset).into()),
    )
}
