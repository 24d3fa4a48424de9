//! Lengths of time, as people type them.

use jiff::{SignedDuration, Span, SpanRelativeTo};

/// Parses `30s`, `2h 30m`, `7d` or `PT5M`. A day is 24 hours.
pub(crate) fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let span = if text.trim() == "0" { Ok(Span::new()) } else { text.trim().parse() };
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .ok()
        .filter(|length| !length.is_negative())
        .ok_or("write a time with its unit, such as 5m, 12h or 7d")
}
