//! One text, parsed when first needed.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

use autobus_arm::json::Span;
use hcl_edit::Span as _;
use hcl_edit::expr::{Object, ObjectKey};
use hcl_edit::structure::Body;

use crate::Error;

/// The most members of one object or block. The parser's time grows with the square of their number.
const MAX_MEMBERS: usize = 10_000;

/// The number of a file in its [`Library`](crate::Library), as a [`Span`] has it.
pub type FileId = u32;

/// A `.tf` file, or one of variables' values.
#[derive(Debug)]
pub struct File {
    /// Its path, as it was given.
    pub path: PathBuf,
    /// Its text.
    pub text: String,
    pub(crate) id: FileId,
    parsed: OnceLock<Result<Parsed, Error>>,
    marks: OnceLock<Vec<Mark>>,
}

#[derive(Debug)]
struct Parsed {
    body: Body,
    /// Where the keys start that repeat an earlier one of their object.
    repeated_keys: HashSet<usize>,
}

/// A known position, from which those after it are counted.
#[derive(Clone, Copy, Debug)]
struct Mark {
    offset: u32,
    line: u32,
    column: u32,
}

impl File {
    pub(crate) fn new(id: FileId, path: PathBuf, text: String) -> Self {
        Self { path, text, id, parsed: OnceLock::new(), marks: OnceLock::new() }
    }

    pub(crate) fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub(crate) fn body(&self) -> Result<&Body, &Error> {
        self.parsed.get_or_init(|| self.parse()).as_ref().map(|parsed| &parsed.body)
    }

    /// A key of an object in this file or, if that repeats an earlier one, the earlier.
    pub(crate) fn true_key<'a>(&self, object: &'a Object, key: &'a ObjectKey) -> &'a ObjectKey {
        let start = key.span().map(|span| span.start);
        let parsed = self.parsed.get().and_then(|parsed| parsed.as_ref().ok());
        if !parsed.zip(start).is_some_and(|(parsed, start)| parsed.repeated_keys.contains(&start)) {
            return key;
        }
        let text = |key: &ObjectKey| self.text.get(key.span()?);
        object.iter().map(|(earlier, _)| earlier).find(|it| text(it) == text(key)).unwrap_or(key)
    }

    /// Terraform lets an object repeat a key, and takes the later value. The parser refuses that, so it
    /// is shown each such key as a word of the same length, and no position moves.
    fn parse(&self) -> Result<Parsed, Error> {
        /// Each repeated key costs a parse.
        const MAX_BYTES_PARSED: usize = 16 << 20;
        if let Some(brace) = crowded_brace(&self.text) {
            let message = format!("this has more than {MAX_MEMBERS} members, which is the limit");
            return Err(Error::at(self.span(Some(brace..brace + 1)), message));
        }
        let (mut text, mut repeated_keys) = (Cow::from(&self.text), HashSet::new());
        let mut disguises = ('A'..='Z').cycle().take(100.min(MAX_BYTES_PARSED / (text.len() + 1)));
        loop {
            let error = match hcl_edit::parser::parse_body(&text) {
                Ok(body) => return Ok(Parsed { body, repeated_keys }),
                Err(error) => error,
            };
            let start = self.text.floor_char_boundary(error.location().offset());
            let key = key_at(&self.text, start)
                .filter(|_| error.message().contains("redefined object key"));
            let Some((key, disguise)) = key.zip(disguises.next()) else {
                let message = format!("this is not valid HCL: {}", error.message());
                return Err(Error::at(self.span(Some(start..start)), message));
            };
            repeated_keys.insert(start);
            text.to_mut().replace_range(key.clone(), &disguise.to_string().repeat(key.len()));
        }
    }

    /// The place of some bytes; nowhere if the parser did not say which.
    pub(crate) fn span(&self, range: Option<Range<usize>>) -> Span {
        let Some(range) = range else { return Span::default() };
        let marks = self.marks.get_or_init(|| marks(&self.text));
        let mark = marks[marks.partition_point(|mark| mark.offset as usize <= range.start) - 1];
        let before = self.text.get(mark.offset as usize..range.start).unwrap_or_default();
        Span::new(self.id, mark.line, mark.column + before.chars().count() as u32, range)
    }
}

/// Where an object or a block starts that has too many members, as far as can be told without parsing.
fn crowded_brace(text: &str) -> Option<usize> {
    let (mut open, mut is_quoted) = (Vec::new(), false);
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'\n' => is_quoted = false,
            b'"' if !text[..offset].ends_with('\\') => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'{' => open.push((offset, 0)),
            b'}' => _ = open.pop(),
            b'=' | b':' if let Some((brace, members)) = open.last_mut() => {
                *members += 1;
                if *members > MAX_MEMBERS {
                    return Some(*brace);
                }
            }
            _ => {}
        }
    }
    None
}

/// The key of an object that starts here, if it is on one line.
fn key_at(text: &str, start: usize) -> Option<Range<usize>> {
    const MAX_LENGTH: usize = 500;
    let line = text[start..text.floor_char_boundary(start + MAX_LENGTH)].lines().next()?;
    let mut candidates = line.match_indices(['=', ':']).map(|(end, _)| line[..end].trim_end());
    let key = candidates.find(|key| hcl_edit::parser::parse_expr(key).is_ok())?;
    Some(start..start + key.len())
}

/// The start of each line, and places along any long one, so that a position costs little on any text.
fn marks(text: &str) -> Vec<Mark> {
    const STRIDE: u32 = 256;
    let mut next = Mark { offset: 0, line: 1, column: 1 };
    let mut marks = vec![next];
    for letter in text.chars() {
        next.offset += letter.len_utf8() as u32;
        next.column += 1;
        if letter == '\n' {
            (next.line, next.column) = (next.line + 1, 1);
        }
        if next.column % STRIDE == 1 {
            marks.push(next);
        }
    }
    marks
}
