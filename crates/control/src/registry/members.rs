//! Reads a JSON object as loosely as Azure does, and leaves it spelled as Azure answers.

use std::ops::RangeInclusive;
use std::time::Duration;

use autobus_arm::duration;
use serde_json::{Map, Value};

use crate::error::{Error, Result};

/// An object from a client. Each read checks a member and writes it back under its proper name,
/// with its default if it was absent. Members that are never read stay as they came.
#[derive(serde::Serialize)]
#[serde(transparent)]
pub(super) struct Members {
    #[serde(skip)]
    path: String,
    members: Map<String, Value>,
}

impl Members {
    /// The members of a whole request body.
    pub(super) fn of(body: Value) -> Result<Self> {
        Self::at(String::new(), body)
    }

    fn at(path: String, value: Value) -> Result<Self> {
        match value {
            Value::Object(mut members) => {
                members.retain(|_, value| !value.is_null());
                Ok(Self { path, members })
            }
            _ if path.is_empty() => Err(Error::invalid(CODE, "the resource must be a JSON object")),
            _ => Err(Error::invalid(CODE, format!("`{path}` must be an object")).at(path)),
        }
    }

    /// Removes a member, in whatever case its name is written.
    pub(super) fn take(&mut self, key: &str) -> Option<Value> {
        let mut found = None;
        self.members.retain(|name, value| {
            let wanted = name.eq_ignore_ascii_case(key);
            if wanted {
                found = Some(value.take());
            }
            !wanted
        });
        found
    }

    /// Removes a member that is an object; an absent one counts as empty.
    pub(super) fn object(&mut self, key: &str) -> Result<Self> {
        Self::at(self.path_of(key), self.take(key).unwrap_or_else(|| Map::new().into()))
    }

    /// Removes a member that is a string; an empty one counts as absent.
    pub(super) fn text(&mut self, key: &str) -> Result<Option<String>> {
        match self.take(key) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text).filter(|text| !text.is_empty())),
            Some(_) => Err(self.wrong(key, "must be a string")),
        }
    }

    /// Likewise, but the member stays.
    pub(super) fn kept_text(&mut self, key: &str) -> Result<Option<String>> {
        Ok(self.text(key)?.inspect(|text| self.set(key, text.as_str())))
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.members.keys().any(|name| name.eq_ignore_ascii_case(key))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub(super) fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.take(key);
        self.members.insert(key.to_owned(), value.into());
    }

    pub(super) fn flag(&mut self, key: &str, default: bool) -> Result<bool> {
        let flag = match self.take(key) {
            None => default,
            Some(value) => (plain(&value).to_lowercase().parse())
                .map_err(|_| self.wrong(key, format!("must be true or false, not {value}")))?,
        };
        self.set(key, flag);
        Ok(flag)
    }

    /// A whole number. Zero counts as absent: it is what Terraform sends for "not set".
    pub(super) fn count(
        &mut self,
        key: &str,
        default: u32,
        range: RangeInclusive<u32>,
    ) -> Result<u32> {
        let count = match self.take(key).map(|value| (plain(&value).parse(), value)) {
            None | Some((Ok(0), _)) => default,
            Some((Ok(count), _)) if range.contains(&count) => count,
            Some((_, value)) => {
                let (least, most) = range.into_inner();
                let problem = format!("must be a whole number from {least} to {most}, not {value}");
                return Err(self.wrong(key, problem));
            }
        };
        self.set(key, count);
        Ok(count)
    }

    /// A duration of a second or more; `None` is .NET's "never". Its spelling is kept if it
    /// is one of ISO 8601's, so that Terraform sees no change.
    pub(super) fn duration(&mut self, key: &str, default: &str) -> Result<Option<Duration>> {
        let text = self.text(key)?.unwrap_or_else(|| default.to_owned());
        let length = duration::parse(&text)
            .map_err(|error| self.wrong(key, format!("is wrong: {error}")))?;
        if length.as_secs() < 1 {
            return Err(self.wrong(key, format!("must be a second or more, not {text}")));
        }
        self.set(key, if text.starts_with('P') { text } else { duration::format(length) });
        // Clients round "never" each in their own way.
        Ok((length.as_secs() < duration::NEVER.as_secs() - 86_400).then(|| length.unsigned_abs()))
    }

    /// One of `words`, of which the first is the default.
    pub(super) fn word(&mut self, key: &str, words: &[&'static str]) -> Result<&'static str> {
        let word = match self.text(key)? {
            None => words[0],
            Some(text) => {
                words.iter().find(|word| word.eq_ignore_ascii_case(&text)).ok_or_else(|| {
                    self.wrong(key, format!("must be one of {}, not `{text}`", words.join(", ")))
                })?
            }
        };
        self.set(key, word);
        Ok(word)
    }

    /// The error for a member, where `problem` ends a sentence that starts with its name.
    pub(super) fn wrong(&self, key: &str, problem: impl std::fmt::Display) -> Error {
        let path = self.path_of(key);
        Error::invalid(CODE, format!("`{path}` {problem}")).at(path)
    }

    fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }
}

impl From<Members> for Value {
    fn from(members: Members) -> Self {
        members.members.into()
    }
}

impl IntoIterator for Members {
    type Item = (String, Value);
    type IntoIter = serde_json::map::IntoIter;

    fn into_iter(self) -> Self::IntoIter {
        self.members.into_iter()
    }
}

const CODE: &str = "InvalidRequestContent";

/// A value as text without quotes, since ARM takes `"4"` for 4 and `"true"` for true.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
}

/// Applies a PATCH. Objects merge, except `tags`, which Azure replaces as a whole.
pub(crate) fn merge(stored: &mut Value, patch: Value) {
    match (stored, patch) {
        (Value::Object(stored), Value::Object(patch)) => {
            for (key, value) in patch.into_iter().filter(|(_, value)| !value.is_null()) {
                let known = stored.keys().find(|name| name.eq_ignore_ascii_case(&key)).cloned();
                let slot = stored.entry(known.as_ref().unwrap_or(&key)).or_insert(Value::Null);
                if key.eq_ignore_ascii_case("tags") { *slot = value } else { merge(slot, value) }
            }
        }
        (stored, patch) => *stored = patch,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn loose_members_come_back_in_azures_spelling() {
        let body =
            json!({"COUNT": "4", "size": 0, "On": "True", "state": "active", "own": 1, "no": null});
        let mut members = Members::of(body).unwrap();
        assert_eq!(members.count("count", 1, 1..=8).unwrap(), 4);
        assert_eq!(members.count("size", 1024, 1..=2048).unwrap(), 1024);
        assert!(members.flag("on", false).unwrap());
        assert_eq!(members.word("state", &["Disabled", "Active"]).unwrap(), "Active");
        let expected = json!({"count": 4, "size": 1024, "on": true, "state": "Active", "own": 1});
        assert_eq!(Value::from(members), expected);
    }

    #[test]
    fn never_is_known_in_the_sdks_rounding_too() {
        let mut members = Members::of(json!({"ttl": "P10675199DT02H48M05.477539S"})).unwrap();
        assert_eq!(members.duration("ttl", "PT1M").unwrap(), None);
    }

    #[test]
    fn an_error_names_the_member() {
        let mut sku = Members::of(json!({"sku": {"capacity": -1}})).unwrap().object("sku").unwrap();
        let error = sku.count("capacity", 1, 1..=16).unwrap_err();
        assert_eq!(error.message, "`sku.capacity` must be a whole number from 1 to 16, not -1");
        assert_eq!(error.target.as_deref(), Some("sku.capacity"));
    }

    #[test]
    fn a_patch_merges_all_but_tags() {
        let mut stored = json!({"sku": {"name": "Premium", "capacity": 1}, "tags": {"a": "1"}});
        merge(&mut stored, json!({"SKU": {"capacity": 4}, "tags": {"b": "2"}, "location": null}));
        assert_eq!(stored, json!({"sku": {"name": "Premium", "capacity": 4}, "tags": {"b": "2"}}));
    }
}
