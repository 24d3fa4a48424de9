//! Where in the user's own file a finding is.

use std::ops::Range;

use autobus_advisor::lint::Finding;

use super::Located;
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
        quote @ ('"' | '\'') if !written[1..].starts_with('[') => {
            Some(format!("{quote}{bare}{quote}"))
        }
        '-' | '0'..='9' => Some(if bare.parse::<f64>().is_ok() { bare } else { json }.to_owned()),
        _ => ["true", "false"].contains(&written).then(|| json.to_owned()),
    }
}

pub(super) fn locate(source: &Source, findings: Vec<Finding>) -> Vec<Located> {
    let bicep =
        source.is_compiled.then(|| std::fs::read_to_string(&source.path).unwrap_or_default());
    let locate = |finding: Finding| {
        let (span, replacement) = (finding.span, finding.replacement.as_deref());
        let place = match &bicep {
            _ if span.line == 0 => None,
            Some(bicep) => in_bicep(bicep, &source.text, &finding),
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

/// `bicep` tells nothing of where its output came from, but it writes one property to a line, as people
/// do, and keeps their order. So the third `threshold` in one is the third in the other, provided that
/// both have equally many and the values agree.
fn in_bicep(bicep: &str, compiled: &str, finding: &Finding) -> Option<Place> {
    let (number, range) = (finding.span.line as usize, finding.span.range());
    let key =
        compiled.lines().nth(number - 1)?.trim_start().strip_prefix('"')?.split('"').next()?;
    let json_key = format!("\"{key}\":");
    let in_json: Vec<_> = (1..)
        .zip(compiled.lines())
        .filter(|(_, line)| line.trim_start().starts_with(&json_key))
        .map(|(at, _)| at)
        .collect();
    let values = (1..).zip(bicep.lines()).filter_map(|(at, line)| {
        Some((at, line, line.trim_start().strip_prefix(key)?.strip_prefix(':')?.trim_start()))
    });
    let values: Vec<_> = values.collect();
    let (at, line, rest) = *values
        .get(in_json.iter().position(|&at| at == number)?)
        .filter(|_| values.len() == in_json.len())?;

    let literal = compiled[range].replace('"', "'");
    let is_plain = !literal.starts_with(['{', '[']) && !literal.starts_with("'[");
    let length = if is_plain {
        rest.starts_with(&literal).then_some(literal.len())?
    } else {
        rest.trim_end().len()
    };
    let start = line.len() - rest.len();
    let column = line[..start].chars().count() + 1;
    Some(Place::new(
        line,
        start..start + length,
        at,
        column,
        finding.replacement.as_deref().filter(|_| is_plain),
    ))
}
