//! Numbers as any locale writes them.

use super::DecimalMark::{self, Comma, Point};
use super::row::Cell;

/// A cell, read as a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Missing,
    /// A value, and the decimal mark that its spelling gives away, if any.
    Certain(f64, Option<DecimalMark>),
    /// Such as `1,234`: this value if the mark is decimal, and a thousand times it if not.
    Ambiguous(f64, DecimalMark),
    /// Something other than a number.
    Text,
}

/// How tools and people write that there is no value.
const NO_VALUE: [&str; 11] =
    ["", "-", "--", "\u{2013}", "\u{2014}", "na", "n/a", "#n/a", "nan", "null", "none"];

impl DecimalMark {
    pub(super) fn symbol(self) -> char {
        match self {
            Point => '.',
            Comma => ',',
        }
    }

    fn other(self) -> Self {
        match self {
            Point => Comma,
            Comma => Point,
        }
    }
}

pub(super) fn read(cell: Cell<'_>) -> Number {
    match cell {
        Cell::Text(text) => parse(text),
        Cell::Number(value) | Cell::Percentage(value) => Number::Certain(value, None),
        Cell::DateTime(_) | Cell::TimeOfDay(_) => Number::Text,
    }
}

fn parse(text: &str) -> Number {
    let text = text.trim_end_matches('%').trim_end();
    if let Some(number) = parse_digits_and_marks(text) {
        return number;
    }
    if NO_VALUE.iter().any(|word| text.eq_ignore_ascii_case(word)) {
        return Number::Missing;
    }
    // Spaces and apostrophes only ever part thousands.
    let is_padding = |c: char| c.is_whitespace() || c == '\'' || c == '\u{2019}';
    let bare = text.replace(is_padding, "").replace('\u{2212}', "-");
    parse_digits_and_marks(&bare).unwrap_or(Number::Text)
}

fn parse_digits_and_marks(text: &str) -> Option<Number> {
    let finite = |text: &str| text.parse::<f64>().ok().filter(|value| value.is_finite());
    let Some(at) = text.bytes().rposition(|byte| byte == b'.' || byte == b',') else {
        return Some(Number::Certain(finite(text)?, None));
    };
    let (whole, fraction) = (&text[..at], &text[at + 1..]);
    let mark = if text[at..].starts_with('.') { Point } else { Comma };
    // 1,234,567
    if whole.contains(mark.symbol()) {
        return Some(Number::Certain(finite(&ungrouped(text, mark)?)?, Some(mark.other())));
    }
    // 1,234.5
    if whole.contains(mark.other().symbol()) {
        let whole = ungrouped(whole, mark.other())?;
        return Some(Number::Certain(finite(&format!("{whole}.{fraction}"))?, Some(mark)));
    }
    let value = match mark {
        Point => finite(text)?,
        Comma => finite(&text.replace(',', "."))?,
    };
    let digits = whole.trim_start_matches(['-', '+']);
    let may_be_thousands = fraction.len() == 3
        && fraction.bytes().all(|byte| byte.is_ascii_digit())
        && (1..=3).contains(&digits.len())
        && !digits.starts_with('0');
    if may_be_thousands {
        Some(Number::Ambiguous(value, mark))
    } else {
        Some(Number::Certain(value, Some(mark)))
    }
}

/// Digits without the marks that part their thousands. India's groups of two are allowed.
fn ungrouped(text: &str, mark: DecimalMark) -> Option<String> {
    let groups: Vec<_> = text.split(mark.symbol()).collect();
    let is_grouped =
        groups.last()?.len() == 3 && groups[1..].iter().all(|group| matches!(group.len(), 2 | 3));
    is_grouped.then(|| groups.concat())
}

/// Which decimal marks the numbers of a file have given away.
#[derive(Clone, Copy, Default)]
pub(super) enum MarksSeen {
    #[default]
    None,
    Only(DecimalMark),
    Both,
}

impl MarksSeen {
    pub(super) fn add(&mut self, mark: DecimalMark) {
        *self = match *self {
            Self::None => Self::Only(mark),
            Self::Only(seen) if seen == mark => Self::Only(mark),
            _ => Self::Both,
        };
    }

    pub(super) fn only(self) -> Option<DecimalMark> {
        match self {
            Self::Only(mark) => Some(mark),
            Self::None | Self::Both => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings() {
        for (text, number) in [
            ("75", Number::Certain(75.0, None)),
            ("75,5 %", Number::Certain(75.5, Some(Comma))),
            ("0,125", Number::Certain(0.125, Some(Comma))),
            ("1,234", Number::Ambiguous(1.234, Comma)),
            ("1.234", Number::Ambiguous(1.234, Point)),
            ("1.234,5", Number::Certain(1234.5, Some(Comma))),
            ("1,234,567", Number::Certain(1_234_567.0, Some(Point))),
            ("1\u{a0}234", Number::Certain(1234.0, None)),
            ("1.5E+3", Number::Certain(1500.0, Some(Point))),
            ("NaN", Number::Missing),
            ("inf", Number::Text),
            ("1.2.3", Number::Text),
        ] {
            assert_eq!(parse(text), number, "{text}");
        }
    }
}
