//! Terraform's functions, and how unknowns pass through them.
//!
//! One that is not here gives an unknown, never an error. Those that read files or the clock are left
//! out on purpose. No message quotes an argument's value, since any of them may be a secret.

mod collections;
mod format;
mod numbers;
mod text;

use std::ops::RangeInclusive;
use std::sync::Arc;

use autobus_arm::json::{self, Gap, Sketch, Span, Unknown};
use hcl_edit::expr::FuncCall;

use super::budget::Budget;
use super::value::{Members, cause};
use super::{Data, Evaluator, Fault, Outcome, Scope, Value};
use crate::syntax::Written;

/// A function: its name, how many arguments it takes, what it must know of them, and its work.
struct Function(&'static str, RangeInclusive<usize>, Needs, fn(&Call<'_>) -> Outcome);

/// As many arguments as are given.
const MANY: usize = usize::MAX;

/// How much of its arguments a function must know to have an answer.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    /// All of each, at every depth.
    Everything,
    /// What each is, though a collection may hold unknowns.
    Shape,
    /// As for `Shape`, but it only picks from them, so their size costs nothing.
    Glance,
    /// Nothing: it deals with unknowns itself, and pays for what it reads.
    Nothing,
}

const CONVERSIONS: &[Function] = &[
    Function("sensitive", 1..=1, Needs::Nothing, |call| Ok(call.values[0].clone())),
    Function("nonsensitive", 1..=1, Needs::Nothing, |call| Ok(call.values[0].clone())),
    Function("tostring", 1..=1, Needs::Nothing, |call| call.convert(|| Ok(call.text(0)?.into()))),
    Function("tonumber", 1..=1, Needs::Nothing, |call| call.convert(|| Ok(call.number(0)?.into()))),
    Function("tobool", 1..=1, Needs::Nothing, |call| {
        call.convert(|| {
            call.values[0].flag().map(Value::from).ok_or_else(|| call.mismatch(0, "a bool"))
        })
    }),
    Function("tolist", 1..=1, Needs::Shape, |call| {
        call.convert(|| Ok(call.list(0)?.iter().cloned().collect()))
    }),
    Function("toset", 1..=1, Needs::Shape, |call| {
        call.convert(|| Ok(Value::set(call.list(0)?.to_vec())))
    }),
    Function("tomap", 1..=1, Needs::Glance, |call| {
        call.convert(|| call.map(0).map(|_| call.values[0].clone()))
    }),
    Function("jsonencode", 1..=1, Needs::Everything, |call| {
        let text = call.values[0].to_node().to_value().to_string();
        // As Go does, for the sake of HTML.
        Ok(text.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026").into())
    }),
    Function("jsondecode", 1..=1, Needs::Shape, |call| match json::parse(&call.text(0)?) {
        Ok(node) => Ok(Value::from_node(&node, &|_| Span::default())),
        Err(error) => Err(call.wrong(&format!("cannot read its argument: {}", error.problem))),
    }),
];

/// One call of a function.
struct Call<'a> {
    budget: &'a Budget,
    /// `value[key]`.
    access: &'a dyn Fn(&Value, &Value) -> Outcome,
    name: &'a str,
    values: Vec<Value>,
}

pub(super) fn call(
    evaluator: &Evaluator<'_>,
    written: Written<'_>,
    call: &FuncCall,
    scope: &Scope,
) -> Outcome {
    let name = call.name.name.as_str();
    let mut outcomes =
        call.args.iter().map(|argument| evaluator.evaluate(written.part(argument), scope));
    match name {
        "try" => return first_that_works(outcomes),
        "can" if let Some(outcome) = outcomes.next() => return can(outcome),
        _ => {}
    }
    let mut values = outcomes.collect::<Outcome<Vec<_>>>()?;
    if let Some(last) = values.pop_if(|_| call.args.expand_final()) {
        if let Some(gap) = last.gap() {
            values.push(last);
            return Ok(Value::computed(name, &values, gap));
        }
        evaluator.budget.spend(last.weight())?;
        let elements =
            last.elements().ok_or_else(|| Fault::wrong("`...` needs a list", [&last]))?;
        values.extend_from_slice(elements);
    }
    let mut all = [CONVERSIONS, collections::ALL, numbers::ALL, text::ALL].into_iter().flatten();
    let function = all.find(|function| function.0 == name && !call.name.is_namespaced());
    let Some(Function(_, arity, needs, work)) = function else {
        let gap = Gap::Outside(format!("`{name:.80}()` is left to Terraform to work out").into());
        return Ok(Value::computed(name, &values, gap));
    };
    if !arity.contains(&values.len()) {
        let message = format!("`{name}` cannot take {} arguments", values.len());
        return Err(Fault::wrong(message, []));
    }
    if matches!(needs, Needs::Everything | Needs::Shape) {
        evaluator.budget.spend(values.iter().map(Value::weight).sum())?;
    }
    let gap = match needs {
        Needs::Everything => cause(values.iter().filter_map(Value::deep_gap)),
        Needs::Shape | Needs::Glance => cause(values.iter().filter_map(Value::gap)),
        Needs::Nothing => None,
    };
    if let Some(gap) = gap {
        return Ok(Value::computed(name, &values, gap));
    }
    let result = work(&Call {
        budget: &evaluator.budget,
        name,
        values,
        access: &|value, key| evaluator.access(value, key),
    })?;
    if matches!(needs, Needs::Everything | Needs::Shape) {
        evaluator.budget.spend(result.weight())?;
    }
    Ok(result)
}

/// `try`. An unknown counts as working, since what it stands for may.
fn first_that_works(outcomes: impl Iterator<Item = Outcome>) -> Outcome {
    let mut last = Fault::wrong("`try` needs an argument", []);
    for outcome in outcomes {
        match outcome {
            Err(wrong @ Fault::Wrong { .. }) => last = wrong,
            outcome => return outcome,
        }
    }
    Err(last)
}

fn can(outcome: Outcome) -> Outcome {
    match outcome {
        Ok(value) => Ok(match value.unknown().filter(|_| !value.is_some_text()) {
            Some(unknown) => {
                Value::computed("can", std::slice::from_ref(&value), unknown.gap.clone())
            }
            None => true.into(),
        }),
        Err(Fault::Wrong { .. }) => Ok(false.into()),
        limit => limit,
    }
}

impl Call<'_> {
    /// The only argument as `conversion` makes it, and still at its place. Null and unknowns pass.
    fn convert(&self, conversion: impl FnOnce() -> Outcome) -> Outcome {
        let value = &self.values[0];
        if value.is_null() || value.unknown().is_some() {
            return Ok(value.clone());
        }
        Ok(conversion()?.or_at(value.span))
    }

    /// The result when a part of an argument is unknown, if that one is.
    fn blocked_by(&self, part: &Value) -> Option<Value> {
        part.gap().map(|gap| Value::computed(self.name, &self.values, gap))
    }

    /// Builds a string from others, or its sketch from their sketches.
    fn sketched(&self, parts: &[Value], build: impl FnOnce(&[&str]) -> Outcome<String>) -> Outcome {
        self.budget.spend(parts.iter().map(Value::weight).sum())?;
        let sketches: Option<Vec<_>> = parts.iter().map(Value::sketch).collect();
        let wrong = || Fault::wrong(format!("`{}` needs strings", self.name), parts);
        let sketch = Sketch::build(&sketches.ok_or_else(wrong)?, build)?;
        self.budget.spend(sketch.weight())?;
        Ok(match (sketch.known(), cause(parts.iter().filter_map(Value::gap))) {
            (None, Some(gap)) => Unknown { sketch, gap }.into(),
            (text, _) => text.unwrap_or_default().into(),
        })
    }

    fn wrong(&self, what: &str) -> Fault {
        Fault::wrong(format!("`{}` {what}", self.name), &self.values)
    }

    fn mismatch(&self, index: usize, wanted: &str) -> Fault {
        let found = self.values[index].kind();
        self.wrong(&format!("needs {wanted} as argument {}, not {found}", index + 1))
    }

    fn text(&self, index: usize) -> Outcome<Arc<str>> {
        self.values[index].text().ok_or_else(|| self.mismatch(index, "a string"))
    }

    fn number(&self, index: usize) -> Outcome<f64> {
        self.values[index].number().ok_or_else(|| self.mismatch(index, "a number"))
    }

    fn integer(&self, index: usize) -> Outcome<i64> {
        self.values[index].integer().ok_or_else(|| self.mismatch(index, "a whole number"))
    }

    fn list(&self, index: usize) -> Outcome<&[Value]> {
        self.values[index].elements().ok_or_else(|| self.mismatch(index, "a list"))
    }

    fn lists(&self) -> Outcome<Vec<&[Value]>> {
        (0..self.values.len()).map(|index| self.list(index)).collect()
    }

    fn map(&self, index: usize) -> Outcome<&Members> {
        match &self.values[index].data {
            Data::Map(members) => Ok(members),
            _ => Err(self.mismatch(index, "a map")),
        }
    }
}
