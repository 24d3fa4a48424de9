//! JSON as Azure Resource Manager reads it, with the position of every value.
//!
//! ARM takes comments, trailing commas, line breaks inside strings, single quotes and unquoted keys,
//! and matches keys without regard to case. `az` relies on all of that: it splices a template into its
//! request as written, after an unquoted `template:`.
//!
//! A *path* names a value inside a document, as in `properties.profiles[0].capacity.maximum`.

mod node;
mod parser;
mod unknown;

pub use node::{Data, Node};
pub use parser::{MAX_BYTES, MAX_DEPTH, parse, parse_within};
use serde_json::Value;
pub use unknown::{Gap, Hole, Piece, Sketch, Unknown};

/// Where a value stands in the text that it was read from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// Which text, where several are read together, as the files of a Terraform module are; from 0.
    pub file: u32,
    /// The line on which it starts, from 1; 0 for a value that is written nowhere in the text.
    pub line: u32,
    /// The character in that line at which it starts, from 1.
    pub column: u32,
    start: u32,
    end: u32,
}

impl Span {
    /// The bytes `range` of a file, which start at this line and column.
    pub fn new(file: u32, line: u32, column: u32, range: std::ops::Range<usize>) -> Self {
        Self { file, line, column, start: range.start as u32, end: range.end as u32 }
    }

    /// The bytes that it covers.
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    /// This span, or `other` if this one is nowhere.
    pub fn or(self, other: Self) -> Self {
        if self.line == 0 { other } else { self }
    }
}

/// Why text is not JSON, even leniently read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {}, column {}: {problem}", span.line, span.column)]
pub struct Error {
    /// Where reading stopped.
    pub span: Span,
    /// What was wrong there.
    pub problem: Problem,
}

/// What is wrong with JSON text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// The grammar calls for something else.
    #[error("expected {expected}, found {found}")]
    Unexpected {
        /// What would have been right.
        expected: &'static str,
        /// What stands there.
        found: String,
    },
    /// A string or a comment runs to the end of the text.
    #[error("this {0} is never closed")]
    Unclosed(&'static str),
    /// A backslash is followed by something that means nothing.
    #[error("this is not a JSON escape; write a backslash as \\\\")]
    Escape,
    /// Nesting passes [`MAX_DEPTH`].
    #[error("values are nested more than {MAX_DEPTH} deep, which is the limit")]
    TooDeep,
    /// The text has more than this many bytes.
    #[error("the text is larger than {} MiB, which is the limit", .0 >> 20)]
    TooLarge(usize),
}

/// Reads lenient JSON where positions are of no use.
pub fn parse_value(text: &str) -> Result<Value, Error> {
    parse(text).map(|node| node.to_value())
}

/// Finds members as Azure does: in any letter case, with null meaning absent.
pub trait Lookup {
    /// The member called `key`, if this is an object.
    fn member(&self, key: &str) -> Option<&Self>;

    /// The element at `index`, if this is an array.
    fn element(&self, index: usize) -> Option<&Self>;

    /// The value at a path such as `sku.capacity` or `value[0].id`.
    fn at(&self, path: &str) -> Option<&Self> {
        steps(path).try_fold(self, step)
    }
}

fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split(['.', '[']).filter(|name| !name.is_empty())
}

fn step<'a, T: Lookup + ?Sized>(from: &'a T, name: &str) -> Option<&'a T> {
    match name.strip_suffix(']') {
        Some(index) => from.element(index.parse().ok()?),
        None => from.member(name),
    }
}

impl Lookup for Value {
    fn member(&self, key: &str) -> Option<&Self> {
        let mut members = self.as_object()?.iter().rev();
        members
            .find(|(name, value)| name.eq_ignore_ascii_case(key) && !value.is_null())
            .map(|(_, value)| value)
    }

    fn element(&self, index: usize) -> Option<&Self> {
        self.get(index)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn members_are_found_in_any_case_and_null_is_absent() {
        let value = json!({"Sku": {"CAPACITY": 4, "tier": null}, "value": [{"id": "a"}]});
        assert_eq!(value.at("sku.capacity"), Some(&json!(4)));
        assert_eq!(value.at("value[0].ID"), Some(&json!("a")));
        assert_eq!(value.at("sku.tier"), None);
    }
}
