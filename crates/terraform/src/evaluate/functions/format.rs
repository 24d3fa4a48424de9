//! `format` and `formatlist`, with the verbs that names and numbers use.

use autobus_arm::json::Gap;

use super::Call;
use crate::evaluate::budget::fits;
use crate::evaluate::{Outcome, Value};

/// `%[flags][width][.precision][[argument]]letter`.
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    /// From 1.
    argument: Option<usize>,
    letter: char,
}

impl<'a> Verb<'a> {
    /// Reads what follows a `%`, and returns the rest of the text too.
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let (head, rest) =
            text.split_at(text.find(|it: char| it.is_ascii_alphabetic() || it == '%')?);
        let (head, argument) = match head.split_once('[') {
            Some((head, index)) => (head, Some(index.strip_suffix(']')?.parse().ok()?)),
            None => (head, None),
        };
        let sizes = head.trim_start_matches(['0', '#', '+', '-', ' ']);
        let size =
            |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse::<u8>().ok() };
        let (width, precision) = match sizes.split_once('.') {
            Some((width, precision)) => (size(width)?, Some(size(precision)?.into())),
            None => (size(sizes)?, None),
        };
        let (flags, letter) = (&head[..head.len() - sizes.len()], rest.chars().next()?);
        Some((Self { flags, width: width.into(), precision, argument, letter }, &rest[1..]))
    }

    /// Whether it writes a string as it is.
    fn is_plain(&self) -> bool {
        matches!(self.letter, 's' | 'v' | 'd')
            && self.flags.is_empty()
            && self.width == 0
            && self.precision.is_none()
    }

    /// The text for a known value, unless the verb does not suit it or is not one of ours.
    fn fill(&self, value: &Value) -> Option<String> {
        let json = || value.to_node().to_value().to_string();
        let text = match self.letter {
            's' => value.text()?.chars().take(self.precision.unwrap_or(usize::MAX)).collect(),
            'v' if self.flags.contains('#') => json(),
            'v' => value.text().map_or_else(json, |text| text.to_string()),
            'q' => serde_json::Value::from(&*value.text()?).to_string(),
            't' => value.flag()?.to_string(),
            'd' => value.integer()?.to_string(),
            'x' => format!("{:x}", u64::try_from(value.integer()?).ok()?),
            'f' => format!("{:.*}", self.precision.unwrap_or(6), value.number()?),
            _ => return None,
        };
        let (sign, digits) = match text.strip_prefix('-') {
            Some(digits) if matches!(self.letter, 'd' | 'f') => ("-", digits),
            None if matches!(self.letter, 'd' | 'f') && self.flags.contains('+') => ("+", &*text),
            _ => ("", &*text),
        };
        let width = self.width;
        Some(if self.flags.contains('-') {
            format!("{:<width$}", [sign, digits].concat())
        } else if self.flags.contains('0') {
            format!("{sign}{digits:0>0$}", width.saturating_sub(sign.len()))
        } else {
            format!("{:>width$}", [sign, digits].concat())
        })
    }
}

/// The first of `values` with the others filled in.
pub(super) fn format(call: &Call<'_>, values: &[Value]) -> Outcome {
    if let Some(unknown) = call.blocked_by(&values[0]) {
        return Ok(unknown);
    }
    let specification = values[0].text().ok_or_else(|| call.mismatch(0, "a string"))?;
    let left_to_terraform = || {
        let gap = Gap::Outside("this format is left to Terraform to fill in".into());
        Ok(Value::computed(call.name, values, gap))
    };
    let (mut parts, mut next, mut rest) = (Vec::<Value>::new(), 1, &*specification);
    while let Some((text, after)) = rest.split_once('%') {
        let Some((verb, after)) = Verb::parse(after) else { return left_to_terraform() };
        rest = after;
        parts.push(text.into());
        if verb.letter == '%' {
            parts.push("%".into());
            continue;
        }
        let index = verb.argument.unwrap_or(next);
        let value = values.get(index).filter(|_| index > 0);
        let value = value.ok_or_else(|| call.wrong("has more verbs than values"))?;
        next = index + 1;
        call.budget.spend(value.weight() + verb.width)?;
        parts.push(match value.deep_gap() {
            Some(_) if verb.is_plain() && value.unknown().is_some() => value.clone(),
            Some(gap) => Value::computed(call.name, std::slice::from_ref(value), gap),
            None if value.is_null() && verb.letter != 'v' => {
                return Err(call.wrong("cannot write null"));
            }
            None => match verb.fill(value) {
                Some(text) => text.into(),
                None => return left_to_terraform(),
            },
        });
    }
    parts.push(rest.into());
    fits(parts.iter().map(Value::weight).sum())?;
    call.sketched(&parts, |parts| Ok(parts.concat()))
}

pub(super) fn format_list(call: &Call<'_>) -> Outcome {
    let mut lengths = call.values.iter().filter_map(Value::elements).map(<[Value]>::len);
    let length = lengths.next().unwrap_or(1);
    if lengths.any(|other| other != length) {
        return Err(call.wrong("needs lists of one length"));
    }
    let row = |index: usize| {
        let pick =
            |value: &Value| value.elements().map_or(value, |elements| &elements[index]).clone();
        call.budget.spend(call.values.len() * size_of::<Value>())?;
        format(call, &call.values.iter().map(pick).collect::<Vec<_>>())
    };
    (0..length).map(row).collect()
}
