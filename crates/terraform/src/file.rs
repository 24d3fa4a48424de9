//! One text, parsed when first needed.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

use autobus_arm::json::Span;
use hcl_edit::structure::Body;

use crate::Error;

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
    body: OnceLock<Result<Body, Error>>,
    marks: OnceLock<Vec<Mark>>,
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
        Self { path, text, id, body: OnceLock::new(), marks: OnceLock::new() }
    }

    pub(crate) fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub(crate) fn body(&self) -> Result<&Body, &Error> {
        let parse = || {
            hcl_edit::parser::parse_body(&self.text).map_err(|error| {
                let offset = self.text.floor_char_boundary(error.location().offset());
                let message = format!("this is not valid HCL: {}", error.message());
                Error::at(self.span(Some(offset..offset)), message)
            })
        };
        self.body.get_or_init(parse).as_ref()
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
