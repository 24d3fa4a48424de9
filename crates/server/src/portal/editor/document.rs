//! Reading and writing JSON by dotted paths, whatever shape it turns out to have.
//!
//! A draft is JSON and not the engine's types, because it must hold what is half typed, and what
//! the form knows nothing of.

use serde_json::{Map, Value};

/// The value at `path`, or null.
pub(super) fn get<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(value, |value, key| &value[key])
}

/// The value at `path` as a field shows it.
pub(super) fn text(value: &Value, path: &str) -> String {
    shown(get(value, path))
}

/// A value as a field shows it.
pub(super) fn shown(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The elements at `path`.
pub(super) fn list<'a>(value: &'a Value, path: &str) -> &'a [Value] {
    get(value, path).as_array().map_or(&[], Vec::as_slice)
}

/// The elements at `path`, which becomes an array if it is not one.
pub(super) fn list_mut<'a>(value: &'a mut Value, path: &str) -> &'a mut Vec<Value> {
    let slot = slot(value, path);
    if !slot.is_array() {
        *slot = Value::Array(Vec::new());
    }
    slot.as_array_mut().expect("it was just made an array")
}

/// The elements at `path`, to change. Unlike [`list_mut`], this adds nothing.
pub(super) fn each_mut<'a>(
    value: &'a mut Value,
    path: &str,
) -> impl Iterator<Item = &'a mut Value> {
    existing(value, path).into_iter().flatten()
}

/// Takes out the elements at `path` that are not to be kept.
pub(super) fn retain(value: &mut Value, path: &str, keep: fn(&Value) -> bool) {
    if let Some(elements) = existing(value, path) {
        elements.retain(keep);
    }
}

/// Sets the value at `path`. Null removes it.
pub(super) fn put(value: &mut Value, path: &str, new: impl Into<Value>) {
    let (parent, key) = match path.rsplit_once('.') {
        Some((parent, key)) => (slot(value, parent), key),
        None => (value, path),
    };
    match new.into() {
        Value::Null => members(parent).shift_remove(key),
        new => members(parent).insert(key.to_owned(), new),
    };
}

/// Takes out an element, if there is one at `index`.
pub(super) fn remove(elements: &mut Vec<Value>, index: usize) -> Option<Value> {
    (index < elements.len()).then(|| elements.remove(index))
}

/// Rewrites every string in `value` for which `change` has a new text.
pub(super) fn rewrite(value: &mut Value, change: &impl Fn(&str) -> Option<String>) {
    match value {
        Value::String(text) => *text = change(text).unwrap_or_else(|| std::mem::take(text)),
        Value::Array(elements) => elements.iter_mut().for_each(|each| rewrite(each, change)),
        Value::Object(members) => members.values_mut().for_each(|each| rewrite(each, change)),
        _ => {}
    }
}

fn existing<'a>(value: &'a mut Value, path: &str) -> Option<&'a mut Vec<Value>> {
    path.split('.').try_fold(value, |value, key| value.get_mut(key))?.as_array_mut()
}

fn slot<'a>(value: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(value, |value, key| members(value).entry(key).or_insert(Value::Null))
}

fn members(value: &mut Value) -> &mut Map<String, Value> {
    if !value.is_object() {
        *value = Map::new().into();
    }
    value.as_object_mut().expect("it was just made an object")
}
