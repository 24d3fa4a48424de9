//! The tree that parsing and template evaluation both produce.

use std::sync::Arc;

use serde_json::{Number, Value};

use super::{Lookup, Sketch, Span, Unknown, step, steps};

/// A JSON value that remembers where it was written. Cloning one is cheap.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// The value.
    pub data: Data,
    /// Where it was written.
    pub span: Span,
}

/// What a [`Node`] holds.
#[derive(Clone, Debug, Default)]
pub enum Data {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number.
    Number(Number),
    /// A string.
    String(Arc<str>),
    /// An array.
    Array(Arc<[Node]>),
    /// An object's members, in the order written.
    Object(Arc<[(Arc<str>, Node)]>),
    /// What a template expression stands for when it cannot be worked out. Parsing never gives one.
    Unknown(Arc<Unknown>),
}

impl Node {
    /// The text of this value exactly as written, given the text that was parsed.
    pub fn raw<'a>(&self, text: &'a str) -> &'a str {
        text.get(self.span.range()).unwrap_or_default()
    }

    /// The string, if this is one.
    pub fn as_str(&self) -> Option<&str> {
        match &self.data {
            Data::String(text) => Some(text),
            _ => None,
        }
    }

    /// The number, if this is one or a string that holds one.
    pub fn as_number(&self) -> Option<f64> {
        match &self.data {
            Data::Number(number) => number.as_f64(),
            _ => self.as_str()?.trim().parse().ok().filter(|number: &f64| number.is_finite()),
        }
    }

    /// The whole number, if this is one or a string that holds one.
    pub fn as_integer(&self) -> Option<i64> {
        let exact = match &self.data {
            Data::Number(number) => number.as_i64(),
            _ => self.as_str()?.trim().parse().ok(),
        };
        let is_whole = |number: &f64| number.fract() == 0.0 && number.abs() < 1e15;
        exact.or_else(|| self.as_number().filter(is_whole).map(|number| number as i64))
    }

    /// The boolean, if this is one or a string that spells one.
    pub fn as_flag(&self) -> Option<bool> {
        match &self.data {
            Data::Bool(flag) => Some(*flag),
            _ => [true, false].into_iter().find(|flag| {
                self.as_str()
                    .is_some_and(|text| text.trim().eq_ignore_ascii_case(&flag.to_string()))
            }),
        }
    }

    /// The member called `key`, in any letter case, even if it is null.
    pub(crate) fn entry(&self, key: &str) -> Option<&Self> {
        self.members()
            .iter()
            .rfind(|(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value)
    }

    /// Where the value at `path` is written or, if it is not, the nearest one that holds it.
    pub fn locate(&self, path: &str) -> Span {
        let (mut node, mut span) = (self, self.span);
        for name in steps(path) {
            let Some(next) = step(node, name) else { break };
            (node, span) = (next, next.span.or(span));
        }
        span
    }

    /// What is known of the text, if this is a string or an unknown.
    pub fn sketch(&self) -> Option<Sketch> {
        match &self.data {
            Data::String(text) => Some(text.clone().into()),
            Data::Unknown(unknown) => Some(unknown.sketch.clone()),
            _ => None,
        }
    }

    /// What is known about this value, if it is an unknown.
    pub fn unknown(&self) -> Option<&Unknown> {
        match &self.data {
            Data::Unknown(unknown) => Some(unknown),
            _ => None,
        }
    }

    /// The elements of an array; nothing for any other value.
    pub fn elements(&self) -> &[Self] {
        match &self.data {
            Data::Array(elements) => elements,
            _ => &[],
        }
    }

    /// The members of an object; nothing for any other value.
    pub fn members(&self) -> &[(Arc<str>, Self)] {
        match &self.data {
            Data::Object(members) => members,
            _ => &[],
        }
    }

    /// The first unknown in this value, at any depth.
    pub fn first_unknown(&self) -> Option<&Self> {
        match self.data {
            Data::Unknown(_) => Some(self),
            _ => self.children().find_map(Self::first_unknown),
        }
    }

    /// The values directly inside this one.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.elements().iter().chain(self.members().iter().map(|(_, value)| value))
    }

    /// What kind of value this is, for a message: "a string".
    pub(crate) fn kind(&self) -> &'static str {
        match self.data {
            Data::Null => "null",
            Data::Bool(_) => "a boolean",
            Data::Number(_) => "a number",
            Data::String(_) => "a string",
            Data::Array(_) => "an array",
            Data::Object(_) => "an object",
            Data::Unknown(_) => "an unknown value",
        }
    }

    /// The value without positions. Of two members with one name the later wins, and whatever is
    /// unknown is left out.
    pub fn to_value(&self) -> Value {
        match &self.data {
            Data::Null | Data::Unknown(_) => Value::Null,
            Data::Bool(flag) => Value::Bool(*flag),
            Data::Number(number) => Value::Number(number.clone()),
            Data::String(text) => Value::from(&**text),
            Data::Array(elements) => {
                let known = elements.iter().filter(|element| element.unknown().is_none());
                known.map(Self::to_value).collect()
            }
            Data::Object(members) => {
                let known = members.iter().filter(|(_, value)| value.unknown().is_none());
                known.map(|(key, value)| (&**key, value.to_value())).collect()
            }
        }
    }

    /// A copy in which `replace` has had its say on each value that holds no others. It is given the
    /// name of the nearest member that holds the value.
    pub fn replacing(&self, replace: &mut impl FnMut(&str, &Self) -> Option<Self>) -> Self {
        self.replacing_in("", replace)
    }

    fn replacing_in(
        &self,
        key: &str,
        replace: &mut impl FnMut(&str, &Self) -> Option<Self>,
    ) -> Self {
        let copy = match &self.data {
            Data::Array(elements) => {
                elements.iter().map(|element| element.replacing_in(key, replace)).collect()
            }
            Data::Object(members) => members
                .iter()
                .map(|(key, value)| (key.clone(), value.replacing_in(key, replace)))
                .collect(),
            _ => replace(key, self).unwrap_or_else(|| self.clone()),
        };
        Self { span: self.span, ..copy }
    }

    /// A copy of this object in which the member `key` is `value`, or is absent.
    pub fn with(&self, key: &str, value: Option<Self>) -> Self {
        let mut members = self.members().to_vec();
        let place = members.iter().position(|(name, _)| name.eq_ignore_ascii_case(key));
        members.retain(|(name, _)| !name.eq_ignore_ascii_case(key));
        if let Some(value) = value {
            members.insert(place.unwrap_or(members.len()), (key.into(), value));
        }
        Self { span: self.span, ..members.into_iter().collect() }
    }
}

impl Lookup for Node {
    fn member(&self, key: &str) -> Option<&Self> {
        let mut present =
            self.members().iter().filter(|(_, value)| !matches!(value.data, Data::Null));
        present.rfind(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    fn element(&self, index: usize) -> Option<&Self> {
        self.elements().get(index)
    }
}

impl From<Data> for Node {
    fn from(data: Data) -> Self {
        Self { data, span: Span::default() }
    }
}

impl From<&Value> for Node {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::default(),
            Value::Bool(flag) => (*flag).into(),
            Value::Number(number) => Data::Number(number.clone()).into(),
            Value::String(text) => text.as_str().into(),
            Value::Array(elements) => elements.iter().map(Self::from).collect(),
            Value::Object(members) => {
                members.iter().map(|(key, value)| (Arc::from(key.as_str()), value.into())).collect()
            }
        }
    }
}

impl From<bool> for Node {
    fn from(flag: bool) -> Self {
        Data::Bool(flag).into()
    }
}

impl From<i64> for Node {
    fn from(number: i64) -> Self {
        Data::Number(number.into()).into()
    }
}

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        Data::String(text.into()).into()
    }
}

impl From<String> for Node {
    fn from(text: String) -> Self {
        Data::String(text.into()).into()
    }
}

impl From<Unknown> for Node {
    fn from(unknown: Unknown) -> Self {
        Data::Unknown(Arc::new(unknown)).into()
    }
}

impl FromIterator<Self> for Node {
    fn from_iter<I: IntoIterator<Item = Self>>(elements: I) -> Self {
        Data::Array(elements.into_iter().collect()).into()
    }
}

impl FromIterator<(Arc<str>, Self)> for Node {
    fn from_iter<I: IntoIterator<Item = (Arc<str>, Self)>>(members: I) -> Self {
        Data::Object(members.into_iter().collect()).into()
    }
}
