//! Values that a template or a Terraform module does not settle.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::Span;
use crate::ResourceId;

/// A value that cannot be worked out from the files alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    /// As much as is known of it.
    pub sketch: Sketch,
    /// Why it is unknown.
    pub gap: Gap,
}

impl Unknown {
    /// A value of which nothing is known.
    pub fn new(hole: Hole, gap: Gap) -> Self {
        Self { sketch: hole.into(), gap }
    }

    /// What stands for a wrong expression.
    pub fn failed(span: Span, message: &str) -> Self {
        Self::new(Hole::computed(span), Gap::Failed { span, message: message.into() })
    }
}

/// Why a value is unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    /// It depends on this parameter of a template, which has no value.
    Parameter(String),
    /// It depends on this variable of a Terraform module, which has no value.
    Variable(String),
    /// It depends on this function, which only a deployment can answer.
    Runtime(String),
    /// It depends on something outside the files, such as a data source. The text is a whole clause.
    Outside(Arc<str>),
    /// Its expression is wrong.
    Failed {
        /// Where the wrong expression is.
        span: Span,
        /// What is wrong with it.
        message: Arc<str>,
    },
}

impl Gap {
    /// The parameter or variable whose value would close the gap.
    pub fn input(&self) -> Option<&str> {
        match self {
            Self::Parameter(name) | Self::Variable(name) => Some(name),
            _ => None,
        }
    }

    /// Whether it is a mistake, and not just something that is settled later.
    pub fn is_mistake(&self) -> bool {
        matches!(self, Self::Failed { .. })
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Parameter(name) => write!(f, "parameter `{name}` has no value"),
            Self::Variable(name) => write!(f, "variable `{name}` has no value"),
            Self::Runtime(name) => {
                write!(f, "`{name}()` is known only once resources are deployed")
            }
            Self::Outside(message) | Self::Failed { message, .. } => f.write_str(message),
        }
    }
}

/// Text that may have holes in it. It shows the type in a resource id whose name is unknown, and that
/// two such ids are the same. Cloning one is cheap.
///
/// It displays as `<prefix>-orders`, which is for people only. With `{:#}`, computed holes are told apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sketch {
    /// No text is empty or next to another, so equal sketches have equal pieces.
    pieces: Arc<[Piece]>,
}

/// A part of a [`Sketch`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    /// Known text.
    Text(Arc<str>),
    /// Unknown text.
    Hole(Hole),
}

/// What stands in a hole of a [`Sketch`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Hole {
    /// The parameter or variable of this name.
    Input(Arc<str>),
    /// The id of the subscription that is deployed to.
    Subscription,
    /// The name of the resource group that is deployed to.
    Group,
    /// The location of that group.
    Location,
    /// Something else that has one value under this name, such as `data.azurerm_client_config.this.id`.
    Named(Arc<str>),
    /// The result of a computation, by its fingerprint. Two results may share one and yet differ.
    Computed(u64),
}

impl Hole {
    /// The result of whatever `computation` describes.
    pub fn computed(computation: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        computation.hash(&mut hasher);
        Self::Computed(hasher.finish())
    }
}

impl Sketch {
    /// Its text and its holes, in order.
    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    /// Its holes, in order.
    pub fn holes(&self) -> impl Iterator<Item = &Hole> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Hole(hole) => Some(hole),
            Piece::Text(_) => None,
        })
    }

    /// The text, if it has no holes.
    pub fn known(&self) -> Option<&str> {
        match &*self.pieces {
            [] => Some(""),
            [Piece::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// The hole, if there is nothing else.
    pub fn as_hole(&self) -> Option<&Hole> {
        match &*self.pieces {
            [Piece::Hole(hole)] => Some(hole),
            _ => None,
        }
    }

    /// Whether it is known to be the empty string.
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Whether an equal sketch is sure to stand for equal text.
    pub fn is_exact(&self) -> bool {
        !self.holes().any(|hole| matches!(hole, Hole::Computed(_)))
    }

    /// Whether its known text has `part` in it.
    pub fn contains(&self, part: &str) -> bool {
        self.texts().any(|text| text.contains(part))
    }

    /// About how many bytes it takes.
    pub fn weight(&self) -> usize {
        self.texts().map(str::len).sum::<usize>() + self.holes().count() * size_of::<Piece>()
    }

    /// Runs a function of strings on sketches. It sees each hole as one character that it has no
    /// reason to touch, so it must not count characters or compare whole strings.
    pub fn build<E>(
        parts: &[Self],
        function: impl FnOnce(&[&str]) -> Result<String, E>,
    ) -> Result<Self, E> {
        if let Some(texts) = parts.iter().map(Self::known).collect::<Option<Vec<_>>>() {
            return function(&texts).map(|text| text.as_str().into());
        }
        let marks = Marks::for_holes_in(parts);
        let texts: Vec<_> = parts.iter().map(|part| marks.text(part)).collect();
        let text = function(&texts.iter().map(String::as_str).collect::<Vec<_>>())?;
        Ok(marks.sketch(&text))
    }

    /// [`Self::build`] for one sketch, and a function that may have no answer.
    pub fn map(&self, function: impl FnOnce(&str) -> Option<String>) -> Option<Self> {
        Self::build(std::slice::from_ref(self), |texts| function(texts[0]).ok_or(())).ok()
    }

    /// A part of it, if it has the form of a resource id with each hole inside one segment.
    pub fn id_part(&self, part: impl FnOnce(ResourceId) -> Option<String>) -> Option<Self> {
        self.map(|text| part(text.parse().ok()?))
    }

    /// Whether it has the form of a resource id.
    pub fn is_id(&self) -> bool {
        self.id_part(|_| Some(String::new())).is_some()
    }

    /// The type of the resource, if this is an id that shows it.
    pub fn resource_type(&self) -> Option<String> {
        Some(self.id_part(|id| Some(id.resource_type()))?.known()?.to_owned())
    }

    /// Whether this is the id of a resource of this type.
    pub fn is_type(&self, resource_type: &str) -> bool {
        self.resource_type().is_some_and(|own| own.eq_ignore_ascii_case(resource_type))
    }

    /// The name of the resource, if this is an id.
    pub fn resource_name(&self) -> Option<Self> {
        self.id_part(|id| Some(id.name().to_owned()))
    }

    /// The one form that all spellings of a name or an id share.
    pub fn key(&self) -> Self {
        let key = |text: &str| match text.parse::<ResourceId>() {
            Ok(id) => id.key(),
            Err(_) => text.to_lowercase(),
        };
        self.map(|text| Some(key(text))).unwrap_or_default()
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Text(text) => Some(&**text),
            Piece::Hole(_) => None,
        })
    }
}

impl From<&str> for Sketch {
    fn from(text: &str) -> Self {
        Arc::<str>::from(text).into()
    }
}

impl From<Arc<str>> for Sketch {
    fn from(text: Arc<str>) -> Self {
        if text.is_empty() { Self::default() } else { Self { pieces: [Piece::Text(text)].into() } }
    }
}

impl From<Hole> for Sketch {
    fn from(hole: Hole) -> Self {
        Self { pieces: [Piece::Hole(hole)].into() }
    }
}

/// Joins sketches end to end.
impl FromIterator<Self> for Sketch {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut joined = Joined::default();
        for part in parts {
            for piece in part.pieces() {
                match piece {
                    Piece::Text(text) => joined.text.push_str(text),
                    Piece::Hole(hole) => joined.push_hole(hole),
                }
            }
        }
        joined.finish()
    }
}

impl fmt::Display for Sketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |piece: &Piece| match piece {
            Piece::Text(text) => text.to_string(),
            Piece::Hole(Hole::Input(name) | Hole::Named(name)) => format!("<{name}>"),
            Piece::Hole(Hole::Subscription) => "<subscription>".to_owned(),
            Piece::Hole(Hole::Group) => "<group>".to_owned(),
            Piece::Hole(Hole::Location) => "<location>".to_owned(),
            Piece::Hole(Hole::Computed(fingerprint)) if f.alternate() => {
                format!("<{:06x}>", fingerprint >> 40)
            }
            Piece::Hole(Hole::Computed(_)) => "…".to_owned(),
        };
        let text: String = self.pieces.iter().map(shown).collect();
        f.pad(&text)
    }
}

/// A sketch in the making.
#[derive(Default)]
struct Joined {
    pieces: Vec<Piece>,
    /// The text since the last hole.
    text: String,
}

impl Joined {
    fn push_hole(&mut self, hole: &Hole) {
        self.end_text();
        self.pieces.push(Piece::Hole(hole.clone()));
    }

    fn end_text(&mut self) {
        if !self.text.is_empty() {
            self.pieces.push(Piece::Text(std::mem::take(&mut self.text).into()));
        }
    }

    fn finish(mut self) -> Sketch {
        self.end_text();
        Sketch { pieces: self.pieces.into() }
    }
}

/// A character for each hole, from Unicode's planes for private use, and none that the text has.
struct Marks<'a> {
    of_hole: HashMap<&'a Hole, char>,
    holes: HashMap<char, &'a Hole>,
}

impl<'a> Marks<'a> {
    const FIRST: char = '\u{f0000}';

    fn for_holes_in(parts: &'a [Sketch]) -> Self {
        let characters = parts.iter().flat_map(Sketch::texts).flat_map(str::chars);
        let taken: HashSet<_> = characters.filter(|&letter| letter >= Self::FIRST).collect();
        let mut free = (Self::FIRST..=char::MAX).filter(|mark| !taken.contains(mark));
        let mut of_hole = HashMap::new();
        for hole in parts.iter().flat_map(Sketch::holes) {
            of_hole.entry(hole).or_insert_with(|| free.next().unwrap_or(char::MAX));
        }
        Self { holes: of_hole.iter().map(|(&hole, &mark)| (mark, hole)).collect(), of_hole }
    }

    fn text(&self, sketch: &Sketch) -> String {
        let mut marked = String::new();
        for piece in sketch.pieces() {
            match piece {
                Piece::Text(text) => marked.push_str(text),
                Piece::Hole(hole) => marked.push(self.of_hole[hole]),
            }
        }
        marked
    }

    fn sketch(&self, marked: &str) -> Sketch {
        let mut joined = Joined::default();
        for letter in marked.chars() {
            if letter >= Self::FIRST
                && let Some(hole) = self.holes.get(&letter)
            {
                joined.push_hole(hole);
            } else {
                joined.text.push(letter);
            }
        }
        joined.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id_named(name: Sketch) -> Sketch {
        let middle = "/resourceGroups/Shop/providers/Microsoft.ServiceBus/namespaces/";
        ["/subscriptions/".into(), Hole::Subscription.into(), middle.into(), name]
            .into_iter()
            .collect()
    }

    #[test]
    fn an_id_with_holes_still_has_its_type_and_its_name() {
        let name: Sketch =
            [Hole::Input("prefix".into()).into(), "-bus".into()].into_iter().collect();
        let id = id_named(name.clone());
        assert!(id.is_type("microsoft.servicebus/namespaces") && id.known().is_none());
        assert_eq!(id.resource_name(), Some(name));
        assert_eq!(id.map(|text| Some(text.to_uppercase())).unwrap().key(), id.key());
    }

    #[test]
    fn no_text_is_taken_for_a_hole() {
        let hole = id_named(Hole::Input("name".into()).into());
        for text in ["{name}", "<name>", "\u{f0000}", "\u{f0001}"] {
            let id = id_named(text.into());
            assert_ne!(id.key(), hole.key());
            assert_eq!(id.resource_name().unwrap().known(), Some(text));
        }
    }
}
