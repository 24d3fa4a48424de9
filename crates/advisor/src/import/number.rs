//! Numbers as any locale writes them.

/// What a cell comes to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cell {
    Missing,
    /// A number, and the decimal mark that its spelling gives away, if any.
    Number(f64, Option<char>),
    /// Such as `1,234`: this value if the mark is decimal, and a thousand times it if not.
    Ambiguous(f64, char),
    Text,
}

pub(super) fn parse(cell: &str) -> Cell {
    const NO_VALUE: [&str; 10] =
        ["", "-", "--", "\u{2013}", "\u{2014}", "na", "n/a", "#n/a", "nan", "null"];
    let cell = cell.trim_end_matches('%').trim();
    let number = spelled(cell).or_else(|| {
        // Spaces and apostrophes only ever part thousands.
        let bare: String =
            cell.chars().filter(|&c| !c.is_whitespace() && c != '\'' && c != '\u{2019}').collect();
        spelled(&bare.replace('\u{2212}', "-"))
    });
    let is_missing =
        || NO_VALUE.iter().chain(&["none"]).any(|word| cell.eq_ignore_ascii_case(word));
    number.unwrap_or_else(|| if is_missing() { Cell::Missing } else { Cell::Text })
}

fn spelled(text: &str) -> Option<Cell> {
    let value = |text: &str| text.parse::<f64>().ok().filter(|value| value.is_finite());
    let Some(at) = text.rfind(['.', ',']) else { return Some(Cell::Number(value(text)?, None)) };
    let (whole, fraction) = (&text[..at], &text[at + 1..]);
    let (mark, other) = if text[at..].starts_with('.') { ('.', ',') } else { (',', '.') };
    if whole.contains(mark) {
        return Some(Cell::Number(value(&ungrouped(text, mark)?)?, Some(other)));
    }
    if whole.contains(other) {
        return Some(Cell::Number(
            value(&format!("{}.{fraction}", ungrouped(whole, other)?))?,
            Some(mark),
        ));
    }
    let value = if mark == '.' { value(text)? } else { value(&text.replace(',', "."))? };
    let digits = whole.trim_start_matches(['-', '+']);
    let may_be_thousands = fraction.len() == 3
        && fraction.bytes().all(|byte| byte.is_ascii_digit())
        && (1..=3).contains(&digits.len())
        && !digits.starts_with('0');
    Some(if may_be_thousands {
        Cell::Ambiguous(value, mark)
    } else {
        Cell::Number(value, Some(mark))
    })
}

/// Digits without the marks that part their thousands. India's groups of two are allowed.
fn ungrouped(text: &str, mark: char) -> Option<String> {
    let groups: Vec<_> = text.split(mark).collect();
    let is_grouped =
        groups.last()?.len() == 3 && groups[1..].iter().all(|group| matches!(group.len(), 2 | 3));
    is_grouped.then(|| groups.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings() {
        for (text, cell) in [
            ("75", Cell::Number(75.0, None)),
            ("75,5 %", Cell::Number(75.5, Some(','))),
            ("0,125", Cell::Number(0.125, Some(','))),
            ("1,234", Cell::Ambiguous(1.234, ',')),
            ("1.234,5", Cell::Number(1234.5, Some(','))),
            ("1,234,567", Cell::Number(1_234_567.0, Some('.'))),
            ("1\u{a0}234", Cell::Number(1234.0, None)),
            ("1.5E+3", Cell::Number(1500.0, Some('.'))),
            ("NaN", Cell::Missing),
            ("inf", Cell::Text),
            ("1.2.3", Cell::Text),
        ] {
            assert_eq!(parse(text), cell, "{text}");
        }
    }
}
