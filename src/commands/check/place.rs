//! Where in the user's own file a finding is.

use std::ops::Range;
use std::path::Path;

use autobus_advisor::lint::Finding;

use super::bicep::{SourceMap, Value};
use super::suppress::Comments;
use crate::input::Source;

/// How much of a long line is kept on each side of a value: a minified file is all one line.
const MARGIN: usize = 200;

pub(super) struct Place {
    pub(super) file: String,
    pub(super) line: usize,
    pub(super) column: usize,
    /// The text of the line, or of the part around the value. Empty if the place is not known.
    pub(super) excerpt: String,
    /// The value within `excerpt`, as far as it is on that line.
    pub(super) marked: Range<usize>,
    /// What to write over `marked`.
    pub(super) replacement: Option<String>,
}

impl Place {
    /// A file or a folder as a whole.
    pub(super) fn top(path: &Path) -> Self {
        let file = path.display().to_string();
        Self { file, line: 1, column: 1, excerpt: String::new(), marked: 0..0, replacement: None }
    }

    pub(super) fn is_known(&self) -> bool {
        !self.excerpt.is_empty()
    }
}

/// A file that findings point into.
pub(super) struct Text<'a> {
    path: &'a Path,
    /// What the spans of findings are in.
    text: &'a str,
    /// The way back from that, if it was compiled.
    bicep: Option<SourceMap<'a>>,
    comments: Comments<'a>,
    /// Whether it is a plan or a state. Those have secrets beside the values, and are not for editing.
    is_plan: bool,
}

impl<'a> Text<'a> {
    pub(super) fn plain(path: &'a Path, text: &'a str) -> Self {
        Self { path, text, bicep: None, comments: Comments::of(text), is_plan: false }
    }

    /// `bicep` is the text that the source was compiled from, if it was.
    pub(super) fn of_source(source: &'a Source, bicep: Option<&'a str>) -> Self {
        Self {
            path: &source.path,
            text: &source.text,
            bicep: bicep.map(|bicep| SourceMap::new(bicep, &source.text)),
            comments: Comments::of(bicep.unwrap_or(&source.text)),
            is_plan: source.may_be_plan(),
        }
    }

    /// The place of a finding, if that is known.
    pub(super) fn place(&self, finding: &Finding) -> Option<Place> {
        let span = Some(finding.span).filter(|span| span.line > 0)?;
        let (text, value, line, column) = match &self.bicep {
            Some(bicep) => {
                let Value { line, number, range, .. } = bicep.find(span.line as usize)?;
                (*line, range.clone(), *number, line[..range.start].chars().count() + 1)
            }
            None => (self.text, span.range(), span.line as usize, span.column as usize),
        };
        text.get(value.clone())?;
        let before =
            &text[text.ceil_char_boundary(value.start.saturating_sub(MARGIN))..value.start];
        let mut before = before.rsplit(['\n', '\r', '\u{feff}']).next().unwrap_or_default();
        let after = &text[value.start..text.floor_char_boundary(value.start + MARGIN)];
        let mut after = after.split(['\n', '\r']).next().unwrap_or_default();
        let mut written = &after[..value.len().min(after.len())];
        let replacement = finding
            .replacement
            .as_deref()
            .filter(|_| written.len() == value.len() && !self.is_plan);
        if self.is_plan {
            // Only the value's own name, and of a container only its bracket.
            before = before
                .rsplit([',', '{', '['])
                .next()
                .filter(|it| it.trim_end().ends_with("\":"))
                .unwrap_or_default();
            if written.starts_with(['{', '[']) {
                written = &written[..1];
            }
            after = written;
        }
        Some(Place {
            file: self.path.display().to_string(),
            line,
            column,
            excerpt: [before, after].concat(),
            marked: before.len()..before.len() + written.len(),
            replacement: replacement.and_then(|json| spelled_like(written, json)),
        })
    }

    /// Whether a comment at a place switches off the check with this code.
    pub(super) fn suppresses(&self, place: &Place, code: &str) -> bool {
        self.comments.suppress(place.line, code)
    }
}

/// A replacement quoted as the value is. An expression or a container is not for us to overwrite.
fn spelled_like(written: &str, json: &str) -> Option<String> {
    let bare = json.trim_matches('"');
    match written.chars().next()? {
        quote @ ('"' | '\'') if !written[1..].starts_with('[') && !written.contains("${") => {
            Some(format!("{quote}{bare}{quote}"))
        }
        '-' | '0'..='9' if written.parse::<f64>().is_ok() => {
            Some(if bare.parse::<f64>().is_ok() { bare } else { json }.to_owned())
        }
        _ => ["true", "false"].contains(&written).then(|| json.to_owned()),
    }
}
