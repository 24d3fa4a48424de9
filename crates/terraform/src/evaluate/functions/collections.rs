//! Functions on lists, sets and maps. They hand on elements as they are, so each keeps its place.

use super::{Call, Function, MANY, Needs};
use crate::evaluate::budget::fits;
use crate::evaluate::value::{BASE_WEIGHT, Members};
use crate::evaluate::{Data, Fault, Outcome, Value};

pub(super) const ALL: &[Function] = &[
    Function("length", 1..=1, Needs::Glance, |call| match &call.values[0].data {
        Data::String(text) => {
            call.budget.spend(text.len())?;
            Ok(text.chars().count().into())
        }
        Data::Map(members) => Ok(members.len().into()),
        _ => Ok(call.list(0)?.len().into()),
    }),
    Function("lookup", 2..=3, Needs::Nothing, |call| {
        let [map, key, default @ ..] = &call.values[..] else { return Ok(Value::null()) };
        match ((call.access)(map, key), default) {
            (Err(Fault::Wrong { .. }), [default]) if map.members().is_some() => Ok(default.clone()),
            (outcome, _) => outcome,
        }
    }),
    Function("element", 2..=2, Needs::Nothing, |call| {
        let (list, index) = (&call.values[0], &call.values[1]);
        match (list.elements(), index.integer()) {
            (Some(elements @ [_, ..]), Some(index)) => {
                Ok(elements[index.rem_euclid(elements.len() as i64) as usize].clone())
            }
            _ => (call.access)(list, index),
        }
    }),
    Function("one", 1..=1, Needs::Nothing, |call| {
        match (&call.values[0].data, call.values[0].elements()) {
            (Data::Uncounted(only, _), _) => Ok((**only).clone()),
            (_, Some([])) => Ok(Value::null()),
            (_, Some([only])) => Ok(only.clone()),
            _ => call
                .blocked_by(&call.values[0])
                .ok_or_else(|| call.wrong("needs a list of one at most")),
        }
    }),
    Function("coalesce", 1..=MANY, Needs::Nothing, |call| {
        let mut given = call.values.iter().filter(|it| !it.is_null() && it.as_str() != Some(""));
        let first = given.next().ok_or_else(|| call.wrong("has only null and empty arguments"))?;
        // An unknown may be empty, but with nothing after it that would be an error.
        let is_certain = first.is_some_text() || given.next().is_none();
        match call.blocked_by(first) {
            Some(unknown) if !is_certain && !first.is_lazy() => Ok(unknown),
            _ => Ok(first.clone()),
        }
    }),
    Function("coalescelist", 1..=MANY, Needs::Nothing, |call| {
        let first = call.values.iter().find(|value| !value.is_blank());
        let first = first.ok_or_else(|| call.wrong("has no argument that is not empty"))?;
        Ok(call.blocked_by(first).unwrap_or_else(|| first.clone()))
    }),
    Function("compact", 1..=1, Needs::Shape, |call| {
        let elements = call.list(0)?;
        let open =
            elements.iter().filter(|it| !it.is_some_text()).find_map(|it| call.blocked_by(it));
        Ok(open.unwrap_or_else(|| elements.iter().filter(|it| !it.is_blank()).cloned().collect()))
    }),
    Function("concat", 1..=MANY, Needs::Shape, |call| {
        Ok(call.lists()?.concat().into_iter().collect())
    }),
    Function("flatten", 1..=1, Needs::Shape, flatten),
    Function("merge", 0..=MANY, Needs::Shape, |call| {
        let mut merged = Members::new();
        for index in (0..call.values.len()).filter(|&index| !call.values[index].is_null()) {
            merged.extend(call.map(index)?.clone());
        }
        Ok(merged.into_iter().collect())
    }),
    Function("keys", 1..=1, Needs::Shape, |call| {
        Ok(call.map(0)?.keys().cloned().map(Value::from).collect())
    }),
    Function("values", 1..=1, Needs::Shape, |call| Ok(call.map(0)?.values().cloned().collect())),
    Function("zipmap", 2..=2, Needs::Shape, |call| {
        let (keys, values) = (call.list(0)?, call.list(1)?);
        if keys.len() != values.len() {
            return Err(call.wrong("needs as many values as keys"));
        }
        pairs(call, keys.iter().zip(values))
    }),
    Function("contains", 2..=2, Needs::Everything, |call| {
        Ok(call.list(0)?.iter().any(|it| it.compare(&call.values[1]).is_eq()).into())
    }),
    Function("index", 2..=2, Needs::Everything, |call| {
        let index = call.list(0)?.iter().position(|it| it.compare(&call.values[1]).is_eq());
        index.map(Value::from).ok_or_else(|| call.wrong("does not find the value in the list"))
    }),
    Function("distinct", 1..=1, Needs::Everything, |call| {
        let mut elements: Vec<_> = call.list(0)?.iter().enumerate().collect();
        elements.sort_by(|one, other| one.1.compare(other.1));
        elements.dedup_by(|one, other| one.1.compare(other.1).is_eq());
        elements.sort_by_key(|(index, _)| *index);
        Ok(elements.into_iter().map(|(_, element)| element.clone()).collect())
    }),
    Function("sort", 1..=1, Needs::Everything, |call| {
        let text = |it: &Value| Some(Value::from(it.text()?).or_at(it.span));
        let texts: Option<Vec<_>> = call.list(0)?.iter().map(text).collect();
        let mut texts = texts.ok_or_else(|| call.mismatch(0, "a list of strings"))?;
        texts.sort_by(Value::compare);
        Ok(texts.into_iter().collect())
    }),
    Function("reverse", 1..=1, Needs::Shape, |call| {
        Ok(call.list(0)?.iter().rev().cloned().collect())
    }),
    Function("slice", 3..=3, Needs::Shape, |call| {
        let bounds = usize::try_from(call.integer(1)?).ok().zip(call.integer(2)?.try_into().ok());
        let elements = call.list(0)?;
        let part = bounds.and_then(|(start, end)| elements.get(start..end));
        Ok(part.ok_or_else(|| call.wrong("reaches outside the list"))?.iter().cloned().collect())
    }),
    Function("chunklist", 2..=2, Needs::Shape, |call| {
        let size = usize::try_from(call.integer(1)?).map_err(|_| call.mismatch(1, "a size"))?;
        let chunks = call.list(0)?.chunks(if size == 0 { usize::MAX } else { size });
        Ok(chunks.map(|chunk| chunk.iter().cloned().collect::<Value>()).collect())
    }),
    Function("alltrue", 1..=1, Needs::Shape, |call| connective(call, false)),
    Function("anytrue", 1..=1, Needs::Shape, |call| connective(call, true)),
    Function("setunion", 1..=MANY, Needs::Everything, |call| {
        Ok(Value::set(call.lists()?.concat()))
    }),
    Function("setintersection", 1..=MANY, Needs::Everything, |call| sift(call, true)),
    Function("setsubtract", 2..=2, Needs::Everything, |call| sift(call, false)),
    Function("setproduct", 2..=MANY, Needs::Shape, product),
    // Gone since Terraform 0.15, and still in modules.
    Function("list", 0..=MANY, Needs::Nothing, |call| Ok(call.values.iter().cloned().collect())),
    Function("map", 0..=MANY, Needs::Shape, |call| {
        pairs(call, call.values.as_chunks().0.iter().map(|[key, value]| (key, value)))
    }),
];

fn flatten(call: &Call<'_>) -> Outcome {
    let mut rest: Vec<_> = call.list(0)?.iter().rev().collect();
    let mut flat = Vec::new();
    while let Some(next) = rest.pop() {
        // An unknown may be a list, of any length.
        let may_be_list = next.unknown().is_some() && !next.is_some_text();
        match (next.elements(), call.blocked_by(next).filter(|_| may_be_list)) {
            (_, Some(unknown)) => return Ok(unknown),
            (Some(inner), _) => rest.extend(inner.iter().rev()),
            (None, _) => flat.push(next.clone()),
        }
    }
    Ok(flat.into_iter().collect())
}

fn pairs<'a>(call: &Call<'_>, pairs: impl Iterator<Item = (&'a Value, &'a Value)>) -> Outcome {
    let mut members = Members::new();
    for (key, value) in pairs {
        if let Some(unknown) = call.blocked_by(key) {
            return Ok(unknown);
        }
        members
            .insert(key.text().ok_or_else(|| call.wrong("needs strings as keys"))?, value.clone());
    }
    Ok(members.into_iter().collect())
}

/// `alltrue` or `anytrue`: one `decisive` element settles it, whatever the others are.
fn connective(call: &Call<'_>, decisive: bool) -> Outcome {
    let elements = call.list(0)?;
    let mut known = elements.iter().filter(|element| element.unknown().is_none());
    if known.any(|element| element.flag().unwrap_or(false) == decisive) {
        return Ok(decisive.into());
    }
    Ok(elements.iter().find_map(|element| call.blocked_by(element)).unwrap_or((!decisive).into()))
}

/// The elements of the first set that each of the others has, or that none has.
fn sift(call: &Call<'_>, is_wanted: bool) -> Outcome {
    let lists = call.lists()?;
    let mut kept = lists[0].to_vec();
    for other in &lists[1..] {
        let mut other = other.to_vec();
        other.sort_by(Value::compare);
        call.budget.spend(kept.len() * BASE_WEIGHT)?;
        kept.retain(|element| {
            other.binary_search_by(|it| it.compare(element)).is_ok() == is_wanted
        });
    }
    Ok(Value::set(kept))
}

fn product(call: &Call<'_>) -> Outcome {
    let lists = call.lists()?;
    let count = lists.iter().fold(1, |count: usize, list| count.saturating_mul(list.len()));
    fits(count.saturating_mul(lists.len() * BASE_WEIGHT))?;
    let row = |mut number: usize| {
        let mut row = Vec::new();
        for list in lists.iter().rev() {
            row.push(list[number % list.len()].clone());
            number /= list.len();
        }
        row.into_iter().rev().collect::<Value>()
    };
    let rows: Value = (0..count).map(row).collect();
    fits(rows.weight())?;
    let has_set = call.values.iter().any(|value| matches!(value.data, Data::Set(_)));
    Ok(if has_set { Value::set(rows.children().cloned()) } else { rows })
}
