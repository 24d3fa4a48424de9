//! Functions on arrays and objects, some of which take strings as well.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::text::display;
use super::{Call, Function, MANY, Needs, first_gap, object, unknown_result};
use crate::json::{Data, Lookup, Node};
use crate::template::evaluate::Outcome;
use crate::words::did_you_mean;

pub(super) const ALL: &[Function] = &[
    Function("createArray", 0..=MANY, Needs::Nothing, |call| {
        Ok(call.values.iter().cloned().collect())
    }),
    Function("createObject", 0..=MANY, Needs::Nothing, create_object),
    Function("array", 1..=1, Needs::Shape, |call| match call.values[0].data {
        Data::Array(_) => Ok(call.values[0].clone()),
        _ => Ok(call.values.iter().cloned().collect()),
    }),
    Function("range", 2..=2, Needs::Shape, |call| match (call.integer(0)?, call.integer(1)?) {
        (start, count @ 0..=10_000) => {
            Ok((start..start.saturating_add(count)).map(Node::from).collect())
        }
        _ => Err(call.wrong("takes a count from 0 to 10000")),
    }),
    Function("length", 1..=1, Needs::Pick, |call| Ok((length(call)? as i64).into())),
    Function("empty", 1..=1, Needs::Pick, |call| Ok((length(call)? == 0).into())),
    Function("first", 1..=1, Needs::Pick, |call| match call.values[0].as_str() {
        Some(text) => Ok(String::from_iter(text.chars().next()).into()),
        None => Ok(call.array(0)?.first().cloned().unwrap_or_default()),
    }),
    Function("last", 1..=1, Needs::Pick, |call| match call.values[0].as_str() {
        Some(text) => Ok(String::from_iter(text.chars().next_back()).into()),
        None => Ok(call.array(0)?.last().cloned().unwrap_or_default()),
    }),
    Function("take", 2..=2, Needs::Shape, |call| slice(call, 0, call.integer(1)?)),
    Function("skip", 2..=2, Needs::Shape, |call| slice(call, call.integer(1)?, i64::MAX)),
    Function("contains", 2..=2, Needs::Pick, contains),
    Function("indexOf", 2..=2, Needs::Everything, |call| index_of(call, false)),
    Function("lastIndexOf", 2..=2, Needs::Everything, |call| index_of(call, true)),
    Function("tryGet", 2..=MANY, Needs::Pick, |call| try_get(call, &call.values[1])),
    Function("indexFromEnd", 2..=2, Needs::Pick, |call| access(&call.values[0], &from_end(call)?)),
    Function("tryIndexFromEnd", 2..=MANY, Needs::Pick, |call| try_get(call, &from_end(call)?)),
    Function("flatten", 1..=1, Needs::Shape, |call| {
        match call.array(0)?.iter().find(|inner| !matches!(inner.data, Data::Array(_))) {
            Some(other) => call.unknown_or_mistake(other, "an array of arrays"),
            None => Ok(call.array(0)?.iter().flat_map(Node::elements).cloned().collect()),
        }
    }),
    Function("union", 1..=MANY, Needs::Shape, union),
    Function("distinct", 1..=1, Needs::Everything, |call| Ok(distinct(call.array(0)?.iter()))),
    Function("intersection", 1..=MANY, Needs::Everything, intersection),
    Function("shallowMerge", 1..=1, Needs::Shape, |call| {
        match call.array(0)?.iter().find(|inner| !matches!(inner.data, Data::Object(_))) {
            Some(other) => call.unknown_or_mistake(other, "an array of objects"),
            None => Ok(merge(call.array(0)?, false)),
        }
    }),
    Function("objectKeys", 1..=1, Needs::Shape, |call| {
        Ok(sorted(call)?.map(|(key, _)| Node::from(key)).collect())
    }),
    Function("items", 1..=1, Needs::Shape, |call| {
        Ok(sorted(call)?
            .map(|(key, value)| object([("key", key.into()), ("value", value.clone())]))
            .collect())
    }),
];

/// `value.key` or `value[key]`.
pub(in crate::template) fn access(value: &Node, key: &Node) -> Outcome {
    if let Some(gap) = first_gap([value, key].into_iter()) {
        return Ok(unknown_result("get", &[value.clone(), key.clone()], gap));
    }
    if let Some(found) = lookup(value, key) {
        return Ok(found.clone());
    }
    let message = match (&value.data, &key.data) {
        (Data::Object(members), Data::String(name)) => {
            let hint = did_you_mean(name, members.iter().take(100).map(|(key, _)| &**key));
            format!("the object has no property `{name}`{hint}")
        }
        (Data::Array(elements), Data::Number(index)) => {
            format!("index {index} is outside an array of {}", elements.len())
        }
        (_, Data::String(name)) => format!("{} has no property `{name}`", value.kind()),
        _ => format!("{} cannot be indexed by {}", value.kind(), key.kind()),
    };
    Err(message.into())
}

fn lookup<'a>(value: &'a Node, key: &Node) -> Option<&'a Node> {
    match value.data {
        Data::Array(_) => value.element(key.as_integer()?.try_into().ok()?),
        _ => value.entry(key.as_str()?),
    }
}

/// Bicep's `value.?key.more`: null if the first step finds nothing.
fn try_get(call: &Call<'_>, key: &Node) -> Outcome {
    call.frame.budget().charge(call.values[0].members().len())?;
    match lookup(&call.values[0], key).filter(|found| !matches!(found.data, Data::Null)) {
        Some(found) => {
            call.values[2..].iter().try_fold(found.clone(), |value, key| access(&value, key))
        }
        None => Ok(Node::default()),
    }
}

fn from_end(call: &Call<'_>) -> Outcome {
    Ok((call.values[0].elements().len() as i64).saturating_sub(call.integer(1)?).into())
}

fn create_object(call: &Call<'_>) -> Outcome {
    let (pairs, []) = call.values.as_chunks::<2>() else {
        return Err(call.wrong("needs a value for every key"));
    };
    match pairs.iter().find(|[key, _]| key.as_str().is_none()) {
        Some([key, _]) => call.unknown_or_mistake(key, "strings as keys"),
        None => {
            Ok(object(pairs.iter().filter_map(|[key, value]| Some((key.as_str()?, value.clone())))))
        }
    }
}

fn length(call: &Call<'_>) -> Outcome<usize> {
    match &call.values[0].data {
        Data::Null => Ok(0),
        Data::String(text) => {
            Ok(call.frame.budget().charge(text.len()).map(|()| text.chars().count())?)
        }
        Data::Array(elements) => Ok(elements.len()),
        Data::Object(members) => Ok(members.len()),
        _ => Err(call.mismatch(0, "a string, an array or an object")),
    }
}

fn slice(call: &Call<'_>, skip: i64, take: i64) -> Outcome {
    let [skip, take] =
        [skip, take].map(|count| usize::try_from(count.max(0)).unwrap_or(usize::MAX));
    match call.values[0].as_str() {
        Some(text) => Ok(text.chars().skip(skip).take(take).collect::<String>().into()),
        None => Ok(call.array(0)?.iter().skip(skip).take(take).cloned().collect()),
    }
}

fn contains(call: &Call<'_>) -> Outcome {
    let (container, item) = (&call.values[0], &call.values[1]);
    if let Data::Object(members) = &container.data {
        call.frame.budget().charge(members.len())?;
        return Ok(container.entry(call.text(1)?).is_some().into());
    }
    call.frame.budget().charge_for_reading(&call.values)?;
    match (container.as_str(), call.values.iter().find_map(Node::first_unknown)) {
        (_, Some(unknown)) => call.unknown_or_mistake(unknown, "known values"),
        (Some(text), _) => Ok(text.contains(&display(item)).into()),
        (None, _) => {
            let item = item.to_value();
            Ok(call.array(0)?.iter().any(|element| element.to_value() == item).into())
        }
    }
}

fn index_of(call: &Call<'_>, last: bool) -> Outcome {
    let index = if let Some(text) = call.values[0].as_str() {
        let (text, part) = (text.to_lowercase(), call.text(1)?.to_lowercase());
        let found = if last { text.rfind(&part) } else { text.find(&part) };
        found.map(|at| text[..at].chars().count())
    } else {
        let (mut elements, item) = (call.array(0)?.iter(), call.values[1].to_value());
        let is_item = |element: &Node| element.to_value() == item;
        if last { elements.rposition(is_item) } else { elements.position(is_item) }
    };
    Ok(index.map_or(-1, |index| index as i64).into())
}

/// Whether the arguments are all objects. If not, they are all arrays.
fn are_objects(call: &Call<'_>) -> Outcome<bool> {
    let objects = matches!(call.values[0].data, Data::Object(_));
    for index in 0..call.values.len() {
        if objects { call.members(index).map(drop)? } else { call.array(index).map(drop)? }
    }
    Ok(objects)
}

fn union(call: &Call<'_>) -> Outcome {
    Ok(if are_objects(call)? {
        merge(&call.values, true)
    } else {
        distinct(call.values.iter().flat_map(Node::elements))
    })
}

fn distinct<'a>(elements: impl Iterator<Item = &'a Node>) -> Node {
    let mut seen = HashSet::new();
    elements.filter(|element| seen.insert(element.to_value())).cloned().collect()
}

/// The members of all the objects, later ones winning. If `deep`, objects under one name are merged too.
fn merge(objects: &[Node], deep: bool) -> Node {
    let mut places = HashMap::new();
    let mut merged: Vec<(Arc<str>, Vec<Node>)> = Vec::new();
    for (key, value) in objects.iter().flat_map(Node::members) {
        match places.entry(key.to_lowercase()) {
            Entry::Vacant(destination) => {
                destination.insert(merged.len());
                merged.push((key.clone(), vec![value.clone()]));
            }
            Entry::Occupied(destination) => {
                let values = &mut merged[*destination.get()].1;
                if !(deep
                    && [value, &values[0]]
                        .iter()
                        .all(|value| matches!(value.data, Data::Object(_))))
                {
                    values.clear();
                }
                values.push(value.clone());
            }
        }
    }
    let one = |values: Vec<Node>| {
        if values.len() == 1 { values[0].clone() } else { merge(&values, deep) }
    };
    merged.into_iter().map(|(key, values)| (key, one(values))).collect()
}

fn intersection(call: &Call<'_>) -> Outcome {
    let objects = are_objects(call)?;
    let mut entries = call.values.iter().map(|value| {
        let elements = value.elements().iter().map(|element| ("", element));
        elements.chain(value.members().iter().map(|(key, member)| (&**key, member)))
    });
    let identity = |&(key, value): &(&str, &Node)| (key.to_lowercase(), value.to_value());
    let mut common: Vec<_> = entries.next().into_iter().flatten().collect();
    for other in entries {
        let mut other: HashSet<_> = other.map(|entry| identity(&entry)).collect();
        common.retain(|entry| other.remove(&identity(entry)));
    }
    let common = common.into_iter().map(|(key, value)| (key, value.clone()));
    Ok(if objects { object(common) } else { common.map(|(_, value)| value).collect() })
}

fn sorted<'a>(call: &'a Call<'_>) -> Outcome<impl Iterator<Item = (&'a str, &'a Node)>> {
    let mut members: Vec<_> = call.members(0)?.iter().map(|(key, value)| (&**key, value)).collect();
    members.sort_by_cached_key(|(key, _)| key.to_lowercase());
    Ok(members.into_iter())
}
