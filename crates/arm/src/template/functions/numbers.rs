//! Arithmetic and comparison.

use std::cmp::Ordering;

use serde_json::Number;

use super::{Call, Function, MANY, Needs};
use crate::json::{Data, Node};
use crate::template::evaluate::Outcome;

pub(super) const ALL: &[Function] = &[
    Function("add", 2..=2, Needs::Shape, |call| arithmetic(call, i64::checked_add)),
    Function("sub", 2..=2, Needs::Shape, |call| arithmetic(call, i64::checked_sub)),
    Function("mul", 2..=2, Needs::Shape, |call| arithmetic(call, i64::checked_mul)),
    Function("div", 2..=2, Needs::Shape, |call| arithmetic(call, i64::checked_div)),
    Function("mod", 2..=2, Needs::Shape, |call| arithmetic(call, i64::checked_rem)),
    Function("min", 1..=MANY, Needs::Everything, |call| extreme(call, i64::min)),
    Function("max", 1..=MANY, Needs::Everything, |call| extreme(call, i64::max)),
    Function("int", 1..=1, Needs::Shape, |call| {
        let number = match &call.values[0].data {
            Data::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default() as i64,
            _ => call.integer(0)?,
        };
        Ok(Node { span: call.values[0].span, ..number.into() })
    }),
    Function("float", 1..=1, Needs::Shape, |call| {
        let number = call.values[0].as_number().and_then(Number::from_f64);
        Ok(Node {
            span: call.values[0].span,
            data: Data::Number(number.ok_or_else(|| call.mismatch(0, "a number"))?),
        })
    }),
    Function("equals", 2..=2, Needs::Everything, |call| {
        Ok((call.values[0].to_value() == call.values[1].to_value()).into())
    }),
    Function("less", 2..=2, Needs::Shape, |call| Ok(compare(call)?.is_lt().into())),
    Function("lessOrEquals", 2..=2, Needs::Shape, |call| Ok(compare(call)?.is_le().into())),
    Function("greater", 2..=2, Needs::Shape, |call| Ok(compare(call)?.is_gt().into())),
    Function("greaterOrEquals", 2..=2, Needs::Shape, |call| Ok(compare(call)?.is_ge().into())),
];

fn arithmetic(call: &Call<'_>, operation: fn(i64, i64) -> Option<i64>) -> Outcome {
    let result = operation(call.integer(0)?, call.integer(1)?);
    result.map(Node::from).ok_or_else(|| call.wrong("overflows or divides by zero"))
}

fn extreme(call: &Call<'_>, pick: fn(i64, i64) -> i64) -> Outcome {
    let values = call.array(0).unwrap_or(&call.values);
    let numbers: Option<Vec<_>> = values.iter().map(Node::as_integer).collect();
    let result = numbers.and_then(|numbers| numbers.into_iter().reduce(pick));
    result.map(Node::from).ok_or_else(|| call.wrong("needs one or more whole numbers"))
}

fn compare(call: &Call<'_>) -> Outcome<Ordering> {
    match (&call.values[0].data, &call.values[1].data) {
        // .NET's culture order: by letter first, and then lower case before upper.
        (Data::String(left), Data::String(right)) => {
            Ok(left.to_lowercase().cmp(&right.to_lowercase()).then_with(|| right.cmp(left)))
        }
        (Data::Number(left), Data::Number(right)) => Ok(match (left.as_i64(), right.as_i64()) {
            (Some(left), Some(right)) => left.cmp(&right),
            _ => left.as_f64().partial_cmp(&right.as_f64()).unwrap_or(Ordering::Equal),
        }),
        _ => Err(call.wrong("compares two numbers or two strings")),
    }
}
