//! Functions on numbers.

use super::{Call, Function, MANY, Needs};
use crate::evaluate::{Outcome, Value};

pub(super) const ALL: &[Function] = &[
    Function("abs", 1..=1, Needs::Shape, |call| Ok(call.number(0)?.abs().into())),
    Function("ceil", 1..=1, Needs::Shape, |call| Ok(call.number(0)?.ceil().into())),
    Function("floor", 1..=1, Needs::Shape, |call| Ok(call.number(0)?.floor().into())),
    Function("signum", 1..=1, Needs::Shape, |call| {
        let number = call.number(0)?;
        Ok(if number == 0.0 { 0.0 } else { number.signum() }.into())
    }),
    Function("pow", 2..=2, Needs::Shape, |call| {
        finite(call, call.number(0)?.powf(call.number(1)?))
    }),
    Function("log", 2..=2, Needs::Shape, |call| finite(call, call.number(0)?.log(call.number(1)?))),
    Function("max", 1..=MANY, Needs::Shape, |call| extreme(call, |next, best| next > best)),
    Function("min", 1..=MANY, Needs::Shape, |call| extreme(call, |next, best| next < best)),
    Function("sum", 1..=1, Needs::Everything, |call| {
        let elements = call.list(0)?;
        let sum: Option<f64> = elements.iter().map(Value::number).sum();
        let sum = sum.filter(|_| !elements.is_empty());
        finite(call, sum.ok_or_else(|| call.wrong("needs a list of one number or more"))?)
    }),
    Function("parseint", 2..=2, Needs::Shape, |call| {
        let base = u32::try_from(call.integer(1)?).ok().filter(|base| (2..=36).contains(base));
        let text = call.text(0)?;
        let number = base.and_then(|base| i128::from_str_radix(&text, base).ok());
        Ok((number.ok_or_else(|| call.wrong("cannot read the number in that base"))? as f64).into())
    }),
    Function("range", 1..=3, Needs::Shape, range),
];

fn finite(call: &Call<'_>, number: f64) -> Outcome {
    if number.is_finite() { Ok(number.into()) } else { Err(call.wrong("has no finite result")) }
}

/// The argument that beats all others, still at its place.
fn extreme(call: &Call<'_>, beats: fn(f64, f64) -> bool) -> Outcome {
    let mut best = 0;
    for index in 1..call.values.len() {
        if beats(call.number(index)?, call.number(best)?) {
            best = index;
        }
    }
    Ok(Value::from(call.number(best)?).or_at(call.values[best].span))
}

fn range(call: &Call<'_>) -> Outcome {
    /// Terraform's own limit.
    const MAX_LENGTH: f64 = 1024.0;
    let (start, end) = match call.values.len() {
        1 => (0.0, call.number(0)?),
        _ => (call.number(0)?, call.number(1)?),
    };
    let step = match call.values.len() {
        3 => call.number(2)?,
        _ if end < start => -1.0,
        _ => 1.0,
    };
    let length = ((end - start) / step).ceil();
    if !(0.0..=MAX_LENGTH).contains(&length) {
        return Err(call.wrong("must reach its end in 1,024 steps at most"));
    }
    Ok((0..length as usize).map(|index| Value::from(start + step * index as f64)).collect())
}
