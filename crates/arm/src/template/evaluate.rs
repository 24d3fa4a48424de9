//! Turns the values of one template into what they stand for.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::budget::{Budget, Limit, MAX_COPIES, SUGGESTION_COST};
use super::expression::{self, Expr, Text};
use super::functions::{self, Destination};
use super::resources::ResourceIndex;
use super::{Error, ErrorKind, Request, Secrets, parameters};
use crate::json::{Data, Lookup, Node, Span, Unknown};
use crate::words::did_you_mean;

/// Why an expression has no value.
#[derive(Debug)]
pub(super) enum Fault {
    /// The expression is wrong. That spoils only what depends on it.
    Mistake(String),
    /// A limit was passed, at the given place if that is known yet. That ends the evaluation.
    Limit(Limit, Span),
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self::Mistake(message)
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Self {
        Self::Mistake(message.to_owned())
    }
}

impl From<Limit> for Fault {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit, Span::default())
    }
}

impl Fault {
    pub(super) fn into_error(self, fallback: Span) -> Error {
        match self {
            Self::Mistake(message) => Error::at(fallback, message),
            Self::Limit(limit, span) => Error {
                span: span.or(fallback),
                kind: ErrorKind::Limit(limit),
                message: limit.to_string(),
            },
        }
    }
}

pub(super) type Outcome<T = Node> = Result<T, Fault>;

/// Gives an outcome the place of the text that it came from. A wrong expression becomes an unknown
/// there, so the only fault left is a limit.
pub(super) fn with_span(outcome: Outcome, span: Span) -> Outcome {
    match outcome {
        Ok(node) => Ok(Node { span: node.span.or(span), ..node }),
        Err(Fault::Mistake(message)) => Ok(Node { span, ..Unknown::failed(span, &message).into() }),
        Err(Fault::Limit(limit, own)) => Err(Fault::Limit(limit, own.or(span))),
    }
}

/// A name that stands for a value within part of a template.
#[derive(Clone)]
pub(super) struct Binding {
    pub(super) kind: BindingKind,
    pub(super) name: Arc<str>,
    pub(super) value: Node,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BindingKind {
    /// The index of a resource's or an output's loop, which `copyIndex()` means when given no name.
    MainLoop,
    /// The index of a property's or a variable's loop.
    InnerLoop,
    LambdaVariable,
    /// A parameter of a user's own function.
    Parameter,
}

/// The value that `name` was last bound to as one of `kinds`.
pub(super) fn bound_value<'a>(
    bindings: &'a [Binding],
    kinds: &[BindingKind],
    name: Option<&str>,
) -> Option<&'a Node> {
    let named = |binding: &Binding| name.is_none_or(|name| binding.name.eq_ignore_ascii_case(name));
    bindings
        .iter()
        .rfind(|binding| kinds.contains(&binding.kind) && named(binding))
        .map(|binding| &binding.value)
}

/// How often a loop runs.
pub(super) enum Iterations {
    /// The bindings inside each turn.
    Known(Vec<Vec<Binding>>),
    /// Its count, which is unknown or wrong.
    Unknown(Node),
}

/// What all the templates of one deployment share.
pub(super) struct Session<'a> {
    pub(super) budget: Budget,
    pub(super) runtime: &'a dyn Fn(Request<'_>) -> Option<Value>,
    /// How many times `newGuid()` has been called.
    pub(super) guid_count: Cell<u32>,
    pub(super) secrets: RefCell<Secrets>,
}

/// A parameter or a variable: evaluated when first asked for, and once.
struct Slot {
    name: Arc<str>,
    source: Source,
    state: RefCell<State>,
}

enum Source {
    Parameter {
        declaration: Node,
        argument: Option<Node>,
    },
    Variable(Node),
    /// An entry of `variables.copy`.
    Loop(Node),
}

enum State {
    Waiting,
    Evaluating,
    Done(Node),
}

/// One template under evaluation. A nested deployment with inner scope has a frame of its own.
pub(super) struct Frame<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) template: Node,
    pub(super) destination: Destination,
    pub(super) resource_index: RefCell<ResourceIndex>,
    parameters: HashMap<String, Slot>,
    variables: HashMap<String, Slot>,
    /// The user's own functions, by `namespace.name` in lower case.
    pub(super) functions: HashMap<String, Node>,
}

impl<'a> Frame<'a> {
    pub(super) fn new(
        session: &'a Session<'a>,
        template: Node,
        arguments: &Node,
        destination: Destination,
    ) -> Self {
        let section = |name| template.member(name).map_or(&[][..], Node::members);
        let slot = |name: &str, source| {
            (
                name.to_lowercase(),
                Slot { name: name.into(), source, state: RefCell::new(State::Waiting) },
            )
        };
        let given: HashMap<_, _> =
            arguments.members().iter().map(|(name, value)| (name.to_lowercase(), value)).collect();
        let parameters = section("parameters").iter().map(|(name, declaration)| {
            // Arguments that are unknown as a whole may hold any parameter.
            let argument =
                given.get(&name.to_lowercase()).copied().or(arguments.unknown().map(|_| arguments));
            slot(
                name,
                Source::Parameter { declaration: declaration.clone(), argument: argument.cloned() },
            )
        });
        let mut variables = HashMap::new();
        for (name, value) in section("variables") {
            match loops(name, value) {
                Some(loops) => variables
                    .extend(loops.map(|(name, copy)| slot(name, Source::Loop(copy.clone())))),
                None => variables.extend([slot(name, Source::Variable(value.clone()))]),
            }
        }
        Self {
            parameters: parameters.collect(),
            variables,
            functions: functions::declared(&template),
            resource_index: RefCell::default(),
            session,
            destination,
            template,
        }
    }

    pub(super) fn budget(&self) -> &Budget {
        &self.session.budget
    }

    /// Takes note of what a function has made, in case it was made of a secret.
    pub(super) fn add_derived_secrets(
        &self,
        arguments: &[Node],
        result: &Node,
    ) -> Result<(), Limit> {
        let mut secrets = self.session.secrets.borrow_mut();
        if secrets.len() > 0 {
            self.budget().charge_for_searching(arguments, secrets.len())?;
            self.budget().charge_for_searching(std::slice::from_ref(result), secrets.len())?;
            secrets.add_derived(arguments, result);
        }
        Ok(())
    }

    /// Evaluates every expression and copy loop in a value. The only fault is a limit.
    pub(super) fn value(&self, node: &Node, bindings: &[Binding]) -> Outcome {
        let outcome = self.value_or_fault(node, bindings).or_else(|fault| {
            let Fault::Mistake(message) = fault else { return Err(fault) };
            // A message may quote a name, which may be long, or a secret.
            let secrets = self.session.secrets.borrow();
            self.budget().charge(message.len().saturating_mul(1 + secrets.len()))?;
            Err(secrets.hidden(&message).into())
        });
        with_span(outcome, node.span)
    }

    /// Evaluates one member of an object, if it is there and does not come to null.
    pub(super) fn member(
        &self,
        node: &Node,
        key: &str,
        bindings: &[Binding],
    ) -> Outcome<Option<Node>> {
        let value = node.member(key).map(|member| self.value(member, bindings)).transpose()?;
        Ok(value.filter(|value| !matches!(value.data, Data::Null)))
    }

    fn value_or_fault(&self, node: &Node, bindings: &[Binding]) -> Outcome {
        let _level = self.budget().enter_level()?;
        match &node.data {
            Data::String(text) => {
                self.budget().charge(text.len())?;
                match Text::of(text) {
                    Text::Literal(literal) if literal.len() == text.len() => Ok(node.clone()),
                    Text::Literal(literal) => Ok(literal.into()),
                    Text::Expression(source) => Ok(self.budget().charge_for_making(
                        self.evaluate(&expression::parse(source)?, bindings)?,
                    )?),
                }
            }
            Data::Array(elements) => {
                elements.iter().map(|element| self.value(element, bindings)).collect()
            }
            Data::Object(members) => self.object(members, bindings),
            _ => Ok(node.clone()),
        }
    }

    fn object(&self, members: &[(Arc<str>, Node)], bindings: &[Binding]) -> Outcome {
        let mut evaluated = Vec::with_capacity(members.len());
        for (key, value) in members {
            if let Some(loops) = loops(key, value) {
                for (name, copy) in loops {
                    evaluated.push((
                        name.into(),
                        self.loop_values(copy, BindingKind::InnerLoop, bindings)?,
                    ));
                }
                continue;
            }
            let key = if key.starts_with('[') {
                self.value_or_fault(&Data::String(key.clone()).into(), bindings)?
            } else {
                Data::String(key.clone()).into()
            };
            match key.data {
                Data::String(key) => evaluated.push((key, self.value(value, bindings)?)),
                Data::Unknown(_) => return Ok(key),
                _ => {
                    return Err(
                        format!("a property's name must be a string, not {}", key.kind()).into()
                    );
                }
            }
        }
        Ok(evaluated.into_iter().collect())
    }

    /// The array that a loop with an `input` makes.
    pub(super) fn loop_values(
        &self,
        copy: &Node,
        kind: BindingKind,
        bindings: &[Binding],
    ) -> Outcome {
        let turns = match self.iterations(copy, kind, bindings)? {
            Iterations::Known(turns) => turns,
            Iterations::Unknown(count) => return Ok(count),
        };
        let input = copy.member("input").cloned().unwrap_or_default();
        with_span(turns.iter().map(|bindings| self.value(&input, bindings)).collect(), copy.span)
    }

    pub(super) fn iterations(
        &self,
        copy: &Node,
        kind: BindingKind,
        bindings: &[Binding],
    ) -> Outcome<Iterations> {
        let count = self.member(copy, "count", bindings)?.unwrap_or_default();
        let span = copy.locate("count");
        match count.as_integer().and_then(|count| usize::try_from(count).ok()) {
            Some(count) if count > MAX_COPIES => Err(Fault::Limit(Limit::Copies, span)),
            Some(count) => {
                let turn = |index: i64| loop_bindings(copy, kind, index.into(), bindings);
                Ok(Iterations::Known((0..count as i64).map(turn).collect()))
            }
            None if count.unknown().is_some() => Ok(Iterations::Unknown(count)),
            None => {
                let mistake = "a loop's `count` must be a whole number, 0 or more";
                with_span(Err(mistake.into()), span).map(Iterations::Unknown)
            }
        }
    }

    pub(super) fn evaluate(&self, expr: &Expr<'_>, bindings: &[Binding]) -> Outcome {
        let _level = self.budget().enter_level()?;
        match expr {
            Expr::Literal(value) => Ok(value.clone()),
            Expr::Call(name, arguments) => functions::call(self, name, arguments, bindings),
            Expr::Access(base, keys) => {
                keys.iter().try_fold(self.evaluate(base, bindings)?, |value, key| {
                    self.budget().charge(value.members().len())?;
                    functions::access(&value, &self.evaluate(key, bindings)?)
                })
            }
        }
    }

    pub(super) fn parameter(&self, name: &str) -> Outcome {
        self.slot(&self.parameters, "parameter", name)
    }

    pub(super) fn variable(&self, name: &str) -> Outcome {
        self.slot(&self.variables, "variable", name)
    }

    fn slot(&self, slots: &HashMap<String, Slot>, what: &str, name: &str) -> Outcome {
        let Some(slot) = slots.get(&name.to_lowercase()) else {
            self.budget().charge(slots.len() * SUGGESTION_COST)?;
            let hint = did_you_mean(name, slots.values().map(|slot| &*slot.name));
            return Err(format!("the template has no {what} `{name}`{hint}").into());
        };
        match &*slot.state.borrow() {
            State::Done(value) => return Ok(value.clone()),
            State::Evaluating => return Err(format!("{what} `{name}` depends on itself").into()),
            State::Waiting => {}
        }
        slot.state.replace(State::Evaluating);
        let value = match &slot.source {
            Source::Parameter { declaration, argument } => {
                parameters::value(self, &slot.name, declaration, argument.as_ref())?
            }
            Source::Variable(value) => self.value(value, &[])?,
            Source::Loop(copy) => self.loop_values(copy, BindingKind::InnerLoop, &[])?,
        };
        slot.state.replace(State::Done(value.clone()));
        Ok(value)
    }
}

/// The bindings inside one turn of a loop.
pub(super) fn loop_bindings(
    copy: &Node,
    kind: BindingKind,
    index: Node,
    outer: &[Binding],
) -> Vec<Binding> {
    let name = copy.member("name").and_then(Node::as_str).unwrap_or_default().into();
    outer.iter().cloned().chain([Binding { kind, name, value: index }]).collect()
}

/// The named loops in a member, if it is a `copy` block and not just a property of that name.
fn loops<'a>(key: &str, value: &'a Node) -> Option<impl Iterator<Item = (&'a str, &'a Node)>> {
    let named =
        |copy: &'a Node| Some((copy.member("count").and(copy.member("name"))?.as_str()?, copy));
    let copies = value.elements();
    (key.eq_ignore_ascii_case("copy")
        && !copies.is_empty()
        && copies.iter().all(|copy| named(copy).is_some()))
    .then(|| copies.iter().filter_map(named))
}
