//! Terraform's values, each with the place of the literal that it came from.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use autobus_arm::json::{self, Gap, Hole, Node, Sketch, Span, Unknown};

/// What a value weighs apart from its text, in about the bytes that it takes.
pub(crate) const BASE_WEIGHT: usize = 32;

/// A value. Cloning one is cheap.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub(crate) data: Data,
    pub(crate) span: Span,
    /// Its size if none of its parts were shared. It is kept so that limits cost nothing to enforce.
    weight: u32,
    depth: u16,
    /// Whether it is or holds anything that cannot be spelled out.
    is_open: bool,
}

pub(crate) type Members = BTreeMap<Arc<str>, Value>;

#[derive(Clone, Debug)]
pub(crate) enum Data {
    Null,
    Bool(bool),
    Number(f64),
    String(Arc<str>),
    /// A list or a tuple.
    List(Rc<[Value]>),
    /// Sorted, and each once.
    Set(Rc<[Value]>),
    /// A map or an object.
    Map(Rc<Members>),
    Unknown(Arc<Unknown>),
    /// One instance of a resource, by its number. Its arguments are evaluated as they are asked for.
    Resource(usize),
    /// One instance of a module, by its number. Its outputs are evaluated as they are asked for.
    Module(usize),
    /// The instances of a resource or a module whose count is unknown: one stands for them all.
    Uncounted(Rc<Value>, Arc<Unknown>),
}

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        let mut value = Self { data, span: Span::default(), weight: 0, depth: 0, is_open: false };
        let own = match &value.data {
            Data::String(text) => text.len(),
            Data::Unknown(unknown) => unknown.sketch.weight(),
            Data::Map(members) => members.keys().map(|key| key.len()).sum(),
            _ => 0,
        };
        let parts: usize = value.children().map(Self::weight).sum();
        value.weight = (BASE_WEIGHT + own + parts).try_into().unwrap_or(u32::MAX);
        value.depth =
            value.children().map(|child| child.depth.saturating_add(1)).max().unwrap_or(0);
        value.is_open = value.is_lazy()
            || value.unknown().is_some()
            || value.children().any(|child| child.is_open);
        value
    }
}

impl Value {
    pub(crate) fn null() -> Self {
        Data::Null.into()
    }

    /// A set of these elements, or an unknown if it cannot be told which of them are equal.
    pub(crate) fn set(elements: impl IntoIterator<Item = Self>) -> Self {
        let mut elements: Vec<_> = elements.into_iter().collect();
        if let Some(unknown) =
            elements.iter().find_map(Self::unknown).filter(|_| elements.len() > 1)
        {
            return Self::computed("toset", &elements, unknown.gap.clone());
        }
        elements.sort_by(Self::compare);
        elements.dedup_by(|one, other| one.compare(other).is_eq());
        Data::Set(elements.into()).into()
    }

    /// The unknown result of an operation, sketched so that equal ones look equal.
    pub(crate) fn computed(operation: &str, operands: &[Self], gap: Gap) -> Self {
        let outlines: Vec<_> = operands.iter().map(|operand| operand.outline(2)).collect();
        Unknown::new(Hole::computed((operation, outlines)), gap).into()
    }

    /// A fingerprint of its start, at a cost that does not grow with its size.
    fn outline(&self, depth: usize) -> Hole {
        const TEXT: usize = 256;
        const PARTS: usize = 8;
        match &self.data {
            Data::Bool(flag) => Hole::computed(flag),
            Data::Number(number) => Hole::computed(number.to_bits()),
            Data::String(text) => Hole::computed(&text[..text.floor_char_boundary(TEXT)]),
            Data::Unknown(unknown) => Hole::computed(&unknown.sketch),
            Data::Resource(number) | Data::Module(number) => Hole::computed(number),
            _ if depth == 0 => Hole::computed(self.weight),
            _ => {
                let parts = self.children().take(PARTS).map(|part| part.outline(depth - 1));
                Hole::computed((self.weight, parts.collect::<Vec<_>>()))
            }
        }
    }

    /// The same value, at `span` unless it has a place already.
    pub(crate) fn or_at(self, span: Span) -> Self {
        Self { span: self.span.or(span), ..self }
    }

    pub(crate) fn weight(&self) -> usize {
        self.weight as usize
    }

    pub(crate) fn depth(&self) -> usize {
        self.depth.into()
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    /// Whether it is null, or an empty string or collection.
    pub(crate) fn is_blank(&self) -> bool {
        let is_collection = self.elements().is_some() || self.members().is_some();
        self.is_null()
            || self.as_str() == Some("")
            || is_collection && self.children().next().is_none()
    }

    /// Whether it is a resource or a module, whose members cannot be listed.
    pub(crate) fn is_lazy(&self) -> bool {
        matches!(self.data, Data::Resource(_) | Data::Module(_))
    }

    pub(crate) fn unknown(&self) -> Option<&Unknown> {
        match &self.data {
            Data::Unknown(unknown) | Data::Uncounted(_, unknown) => Some(unknown),
            _ => None,
        }
    }

    /// Whether it is unknown, but sure to be a string that is not empty, as an id is.
    pub(crate) fn is_some_text(&self) -> bool {
        matches!(&self.data, Data::Unknown(unknown) if unknown.sketch.as_hole().is_none())
    }

    /// Why this value itself cannot be spelled out, if it cannot.
    pub(crate) fn gap(&self) -> Option<Gap> {
        if self.is_lazy() {
            return Some(Gap::Outside("a whole resource is known only once it is applied".into()));
        }
        self.unknown().map(|unknown| unknown.gap.clone())
    }

    /// Why this value or something in it cannot be spelled out, if so.
    pub(crate) fn deep_gap(&self) -> Option<Gap> {
        if !self.is_open {
            return None;
        }
        self.gap().or_else(|| self.children().find_map(Self::deep_gap))
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        match &self.data {
            Data::String(text) => Some(text),
            _ => None,
        }
    }

    /// The string that Terraform converts it to, if it does.
    pub(crate) fn text(&self) -> Option<Arc<str>> {
        match &self.data {
            Data::String(text) => Some(text.clone()),
            // Adding zero takes the sign off a negative one.
            Data::Number(number) => Some((number + 0.0).to_string().into()),
            Data::Bool(flag) => Some(flag.to_string().into()),
            _ => None,
        }
    }

    /// As much as is known of that string.
    pub(crate) fn sketch(&self) -> Option<Sketch> {
        self.text().map(Sketch::from).or_else(|| Some(self.unknown()?.sketch.clone()))
    }

    /// The number that Terraform converts it to, if it does.
    pub(crate) fn number(&self) -> Option<f64> {
        match &self.data {
            Data::Number(number) => Some(*number),
            _ => self.as_str()?.parse().ok().filter(|number: &f64| number.is_finite()),
        }
    }

    pub(crate) fn integer(&self) -> Option<i64> {
        self.number().filter(|number| number.fract() == 0.0).map(|number| number as i64)
    }

    /// The boolean that Terraform converts it to, if it does.
    pub(crate) fn flag(&self) -> Option<bool> {
        match (&self.data, self.as_str()) {
            (Data::Bool(flag), _) => Some(*flag),
            (_, Some("true" | "1")) => Some(true),
            (_, Some("false" | "0")) => Some(false),
            _ => None,
        }
    }

    /// The elements of a list or a set.
    pub(crate) fn elements(&self) -> Option<&[Self]> {
        match &self.data {
            Data::List(elements) | Data::Set(elements) => Some(elements),
            _ => None,
        }
    }

    pub(crate) fn members(&self) -> Option<&Members> {
        match &self.data {
            Data::Map(members) => Some(members),
            _ => None,
        }
    }

    /// The keys and values that a loop over it gets, if it is a collection.
    pub(crate) fn entries(&self) -> Option<Vec<(Self, Self)>> {
        Some(match &self.data {
            Data::List(elements) => {
                elements.iter().enumerate().map(|(index, it)| (index.into(), it.clone())).collect()
            }
            Data::Set(elements) => elements.iter().map(|it| (it.clone(), it.clone())).collect(),
            Data::Map(members) => {
                members.iter().map(|(key, value)| (key.clone().into(), value.clone())).collect()
            }
            _ => return None,
        })
    }

    pub(crate) fn children(&self) -> impl Iterator<Item = &Self> {
        let members = self.members().into_iter().flat_map(Members::values);
        self.elements().into_iter().flatten().chain(members)
    }

    /// What kind of value this is, for a message: "a string".
    pub(crate) fn kind(&self) -> &'static str {
        match self.data {
            Data::Null => "null",
            Data::Bool(_) => "a bool",
            Data::Number(_) => "a number",
            Data::String(_) => "a string",
            Data::List(_) => "a list",
            Data::Set(_) => "a set",
            Data::Map(_) => "a map",
            Data::Resource(_) => "a resource",
            Data::Module(_) => "a module",
            Data::Unknown(_) | Data::Uncounted(..) => "an unknown value",
        }
    }

    /// The order of a set's elements. Equal values, and only those, are equal in it.
    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        let by_children = || {
            let mut pairs = self.children().zip(other.children()).map(|(a, b)| a.compare(b));
            pairs.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        match (&self.data, &other.data) {
            (Data::Bool(a), Data::Bool(b)) => a.cmp(b),
            (Data::Number(a), Data::Number(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
            (Data::String(a), Data::String(b)) => a.cmp(b),
            (Data::List(a), Data::List(b)) | (Data::Set(a), Data::Set(b)) => {
                by_children().then(a.len().cmp(&b.len()))
            }
            (Data::Map(a), Data::Map(b)) => a.keys().cmp(b.keys()).then_with(by_children),
            (Data::Resource(a), Data::Resource(b)) | (Data::Module(a), Data::Module(b)) => a.cmp(b),
            (Data::Unknown(a), Data::Unknown(b)) => {
                format!("{:#}", a.sketch).cmp(&format!("{:#}", b.sketch))
            }
            _ => self.kind().cmp(other.kind()),
        }
    }

    /// The value in the tree that ARM's templates share.
    pub(crate) fn to_node(&self) -> Node {
        /// Up to here, every whole number has a float of its own.
        const EXACT: f64 = 9e15;
        let node = match &self.data {
            Data::Null => Node::default(),
            Data::Bool(flag) => (*flag).into(),
            Data::Number(number) => match self.integer().filter(|_| number.abs() < EXACT) {
                Some(whole) => whole.into(),
                None => Node::from(&serde_json::Value::from(*number)),
            },
            Data::String(text) => json::Data::String(text.clone()).into(),
            Data::List(elements) | Data::Set(elements) => {
                elements.iter().map(Self::to_node).collect()
            }
            Data::Map(members) => {
                members.iter().map(|(key, value)| (key.clone(), value.to_node())).collect()
            }
            Data::Unknown(unknown) | Data::Uncounted(_, unknown) => {
                json::Data::Unknown(unknown.clone()).into()
            }
            Data::Resource(_) | Data::Module(_) => {
                self.gap().map(|gap| Unknown::new(self.outline(0), gap).into()).unwrap_or_default()
            }
        };
        Node { span: self.span, ..node }
    }

    /// A value from JSON. `place` says where each part is to point.
    pub(crate) fn from_node(node: &Node, place: &impl Fn(Span) -> Span) -> Self {
        let value: Self = match &node.data {
            json::Data::Null => Self::null(),
            json::Data::Bool(flag) => (*flag).into(),
            json::Data::Number(number) => number.as_f64().unwrap_or_default().into(),
            json::Data::String(text) => text.clone().into(),
            json::Data::Array(elements) => {
                elements.iter().map(|element| Self::from_node(element, place)).collect()
            }
            json::Data::Object(members) => {
                let members = members.iter();
                members.map(|(key, value)| (key.clone(), Self::from_node(value, place))).collect()
            }
            json::Data::Unknown(unknown) => Data::Unknown(unknown.clone()).into(),
        };
        value.or_at(place(node.span))
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Data::Bool(flag).into()
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Data::Number(number).into()
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        (number as f64).into()
    }
}

impl From<Arc<str>> for Value {
    fn from(text: Arc<str>) -> Self {
        Data::String(text).into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Data::String(text.into()).into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Data::String(text.into()).into()
    }
}

impl From<Unknown> for Value {
    fn from(unknown: Unknown) -> Self {
        Data::Unknown(Arc::new(unknown)).into()
    }
}

impl FromIterator<Self> for Value {
    fn from_iter<I: IntoIterator<Item = Self>>(elements: I) -> Self {
        Data::List(elements.into_iter().collect()).into()
    }
}

impl FromIterator<(Arc<str>, Self)> for Value {
    fn from_iter<I: IntoIterator<Item = (Arc<str>, Self)>>(members: I) -> Self {
        Data::Map(Rc::new(members.into_iter().collect())).into()
    }
}

/// Why the first of these values that is unknown is so. A mistake comes first, so that none is hidden.
pub(crate) fn cause(gaps: impl IntoIterator<Item = Gap>) -> Option<Gap> {
    gaps.into_iter().min_by_key(|gap| !gap.is_mistake())
}
