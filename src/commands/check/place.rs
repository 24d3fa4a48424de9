//! Where in the user's own file a finding is.

use std::ops::Range;

use autobus_advisor::lint::Finding;

use super::Located;
use super::bicep::{SourceMap, Value};
use crate::input::Source;

/// How much of a long line is kept on each side of a value: a minified file is all one line.
const MARGIN: usize = 200;

pub(super) struct Place {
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
    /// The file as a whole.
    pub(super) fn top() -> Self {
        Self { line: 1, column: 1, excerpt: String::new(), marked: 0..0, replacement: None }
    }

    fn new(
        text: &str,
        value: Range<usize>,
        line: usize,
        column: usize,
        replacement: Option<&str>,
    ) -> Self {
        let before =
            &text[text.ceil_char_boundary(value.start.saturating_sub(MARGIN))..value.start];
        let before = before.rsplit(['\n', '\r', '\u{feff}']).next().unwrap_or_default();
        let after = &text[value.start..text.floor_char_boundary(value.start + MARGIN)];
        let after = after.split(['\n', '\r']).next().unwrap_or_default();
        let written = &after[..value.len().min(after.len())];
        Self {
            line,
            column,
            excerpt: [before, after].concat(),
            marked: before.len()..before.len() + written.len(),
            replacement: replacement
                .filter(|_| written.len() == value.len())
                .and_then(|json| spelled_like(written, json)),
        }
    }
}

/// A replacement quoted as the value is. An expression or a container is not for us to overwrite.
fn spelled_like(written: &str, json: &str) -> Option<String> {
    let bare = json.trim_matches('"');
    match written.chars().next()? {
        quote @ ('"' | '\'') if !written[1..].starts_with('[') && !written.contains("${") => {
            Some(format!("{quote}{bare}{quote}"))
        }
        '-' | '0'..='9' => Some(if bare.parse::<f64>().is_ok() { bare } else { json }.to_owned()),
        _ => ["true", "false"].contains(&written).then(|| json.to_owned()),
    }
}

pub(super) fn locate(source: &Source, findings: Vec<Finding>) -> Vec<Located> {
    let text =
        source.is_compiled.then(|| std::fs::read_to_string(&source.path).unwrap_or_default());
    let bicep = text.as_deref().map(|text| SourceMap::new(text, &source.text));
    let locate = |finding: Finding| {
        let (span, replacement) = (finding.span, finding.replacement.as_deref());
        let place = match &bicep {
            _ if span.line == 0 => None,
            Some(bicep) => {
                bicep.find(span.line as usize).map(|Value { line, number, range, .. }| {
                    let column = line[..range.start].chars().count() + 1;
                    Place::new(line, range.clone(), *number, column, replacement)
                })
            }
            None => Some(Place::new(
                &source.text,
                span.range(),
                span.line as usize,
                span.column as usize,
                replacement,
            )),
        };
        Located { place: place.unwrap_or_else(Place::top), finding }
    };
    findings.into_iter().map(locate).collect()
}
