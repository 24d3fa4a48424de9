//! Functions that take a lambda.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Call, Function, MANY, Needs, object};
use crate::json::{Data, Node};
use crate::template::evaluate::{Binding, BindingKind, Fault, Outcome, bound_value};
use crate::template::expression::Expr;

pub(super) const ALL: &[Function] = &[
    Function("lambda", 1..=MANY, Needs::Unevaluated, |call| {
        Err(call.wrong("can only be an argument of a function such as `map` or `filter`"))
    }),
    Function("lambdaVariables", 1..=1, Needs::Pick, |call| {
        let name = call.text(0)?;
        let value = bound_value(call.bindings, &[BindingKind::LambdaVariable], Some(name));
        value
            .cloned()
            .ok_or_else(|| call.wrong(&format!("is not inside a lambda with a variable `{name}`")))
    }),
    Function("map", 2..=2, Needs::Unevaluated, |call| {
        over_array(call, |elements| {
            indexed(elements)
                .map(|(element, index)| Ok(apply(call, 1, &[element, &index])?))
                .collect()
        })
    }),
    Function("filter", 2..=2, Needs::Unevaluated, |call| {
        over_array(call, |elements| filter(call, elements))
    }),
    Function("reduce", 3..=3, Needs::Unevaluated, |call| {
        over_array(call, |elements| {
            indexed(elements).try_fold(call.evaluate(1)?, |sum, (element, index)| {
                Ok(apply(call, 2, &[&sum, element, &index])?)
            })
        })
    }),
    Function("sort", 2..=2, Needs::Unevaluated, |call| {
        over_array(call, |elements| sort(call, elements))
    }),
    Function("toObject", 2..=3, Needs::Unevaluated, |call| {
        over_array(call, |elements| to_object(call, elements))
    }),
    Function("groupBy", 2..=2, Needs::Unevaluated, |call| {
        over_array(call, |elements| group_by(call, elements))
    }),
    Function("mapValues", 2..=2, Needs::Unevaluated, |call| match call.evaluate(0)? {
        Node { data: Data::Object(members), .. } => {
            let mapped =
                members.iter().map(|(key, value)| Ok((key.clone(), apply(call, 1, &[value])?)));
            Ok(call.frame.budget().charge_for_making(mapped.collect::<Outcome>()?)?)
        }
        other => call.unknown_or_mistake(&other, "an object"),
    }),
];

/// Why going through an array ended early.
enum Stop {
    Fault(Fault),
    /// A lambda gave this value where the other thing was wanted. It may be unknown.
    Gave(Node, &'static str),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

fn over_array(call: &Call<'_>, work: impl FnOnce(&[Node]) -> Result<Node, Stop>) -> Outcome {
    match call.evaluate(0)? {
        Node { data: Data::Array(elements), .. } => match work(&elements) {
            Ok(result) => Ok(call.frame.budget().charge_for_making(result)?),
            Err(Stop::Fault(fault)) => Err(fault),
            Err(Stop::Gave(value, wanted)) => call.unknown_or_mistake(&value, wanted),
        },
        other => call.unknown_or_mistake(&other, "an array"),
    }
}

fn indexed(elements: &[Node]) -> impl Iterator<Item = (&Node, Node)> {
    elements.iter().zip((0_i64..).map(Node::from))
}

/// Calls the lambda that is argument `index`. It may take fewer variables than there are `values`.
fn apply(call: &Call<'_>, index: usize, values: &[&Node]) -> Outcome {
    let parts = match &call.arguments[index] {
        Expr::Call(name, parts) if name.eq_ignore_ascii_case("lambda") => parts.split_last(),
        _ => None,
    };
    let Some((body, variables)) = parts.filter(|(_, variables)| variables.len() <= values.len())
    else {
        return Err(call.wrong(&format!(
            "needs a lambda of up to {} variables as argument {}",
            values.len(),
            index + 1
        )));
    };
    call.frame.budget().charge(size_of_val(call.bindings))?;
    let mut bindings = call.bindings.to_vec();
    for (variable, &value) in variables.iter().zip(values) {
        let Expr::Literal(Node { data: Data::String(name), .. }) = variable else {
            return Err("a lambda's variables are named by strings".into());
        };
        bindings.push(Binding {
            kind: BindingKind::LambdaVariable,
            name: name.clone(),
            value: value.clone(),
        });
    }
    call.frame.evaluate(body, &bindings)
}

fn test(call: &Call<'_>, values: &[&Node]) -> Result<bool, Stop> {
    let verdict = apply(call, 1, values)?;
    verdict.as_flag().ok_or(Stop::Gave(verdict, "a boolean from its lambda"))
}

fn key(call: &Call<'_>, element: &Node) -> Result<Arc<str>, Stop> {
    match apply(call, 1, &[element])? {
        Node { data: Data::String(key), .. } => call
            .frame
            .budget()
            .charge(key.len())
            .map(|()| key)
            .map_err(|limit| Stop::Fault(limit.into())),
        other => Err(Stop::Gave(other, "a string from its lambda")),
    }
}

fn filter(call: &Call<'_>, elements: &[Node]) -> Result<Node, Stop> {
    let kept = |(element, index)| {
        test(call, &[element, &index]).map(|keep| keep.then(|| Node::clone(element))).transpose()
    };
    indexed(elements).filter_map(kept).collect()
}

/// A merge sort, because the standard one may panic on the inconsistent order that a lambda can give.
fn sort(call: &Call<'_>, elements: &[Node]) -> Result<Node, Stop> {
    if elements.len() < 2 {
        return Ok(elements.iter().cloned().collect());
    }
    let (left, right) = elements.split_at(elements.len() / 2);
    let (left, right) = (sort(call, left)?, sort(call, right)?);
    let (mut left, mut right) = (left.elements(), right.elements());
    let mut merged = Vec::with_capacity(elements.len());
    while let ([first, ..], [second, ..]) = (left, right) {
        let side = if test(call, &[second, first])? { &mut right } else { &mut left };
        merged.extend(side.split_off_first());
    }
    Ok(merged.into_iter().chain(left).chain(right).cloned().collect())
}

fn to_object(call: &Call<'_>, elements: &[Node]) -> Result<Node, Stop> {
    let member = |element: &Node| {
        let value =
            if call.arguments.len() == 3 { apply(call, 2, &[element])? } else { element.clone() };
        Ok((key(call, element)?, value))
    };
    elements.iter().map(member).collect()
}

fn group_by(call: &Call<'_>, elements: &[Node]) -> Result<Node, Stop> {
    let mut places = HashMap::new();
    let mut groups: Vec<(Arc<str>, Vec<Node>)> = Vec::new();
    for element in elements {
        let destination = *places.entry(key(call, element)?).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[destination].1.push(element.clone());
    }
    Ok(object(groups.iter().map(|(key, group)| (&**key, group.iter().cloned().collect()))))
}
