//! `format()`: .NET's composite formatting, which every interpolated string in Bicep becomes.

use super::Call;
use super::text::display;
use crate::json::{Data, Node};
use crate::template::budget::fits;
use crate::template::evaluate::Outcome;

pub(super) fn format(call: &Call<'_>) -> Outcome {
    let mut rest = call.text(0)?;
    let mut result = String::new();
    while let Some(at) = rest.find(['{', '}']) {
        result.push_str(&rest[..at]);
        let (brace, after) = rest[at..].split_at(1);
        if let Some(after) = after.strip_prefix(brace) {
            result.push_str(brace);
            rest = after;
            continue;
        }
        let placeholder = after.split_once('}').filter(|_| brace == "{");
        let (placeholder, after) =
            placeholder.ok_or_else(|| call.wrong("has a brace with no partner; double it"))?;
        let filled = fill(placeholder, &call.values[1..]);
        result.push_str(
            &filled
                .ok_or_else(|| call.wrong("has a placeholder that fits none of its arguments"))?,
        );
        fits(result.len())?;
        rest = after;
    }
    Ok((result + rest).into())
}

/// What `index[,width][:style]` stands for.
fn fill(placeholder: &str, values: &[Node]) -> Option<String> {
    let (head, style) = placeholder.split_once(':').unwrap_or((placeholder, ""));
    let (index, width) = head.split_once(',').unwrap_or((head, "0"));
    let value = values.get(index.trim().parse::<usize>().ok()?)?;
    let text = match &value.data {
        Data::Number(number) if !style.is_empty() => {
            styled(number.as_f64()?, number.as_i64(), style)?
        }
        _ => display(value),
    };
    let signed = width.trim().parse::<i16>().ok()?;
    let width = usize::from(signed.unsigned_abs());
    Some(if signed < 0 { format!("{text:<width$}") } else { format!("{text:>width$}") })
}

fn styled(number: f64, whole: Option<i64>, style: &str) -> Option<String> {
    let sign = if number < 0.0 { "-" } else { "" };
    if style.bytes().all(|byte| byte == b'0') {
        return styled(number, whole, &format!("D{}", style.len()));
    }
    let (letter, digits) = style.split_at_checked(1)?;
    let digits =
        (!digits.is_empty()).then(|| digits.parse::<u8>().map(usize::from)).transpose().ok()?;
    let (width, decimals) = (digits.unwrap_or(0), digits.unwrap_or(2));
    match letter {
        "D" | "d" => Some(format!("{sign}{:0width$}", whole?.unsigned_abs())),
        "X" => Some(format!("{:0width$X}", whole?)),
        "x" => Some(format!("{:0width$x}", whole?)),
        "F" | "f" => Some(format!("{number:.decimals$}")),
        "N" | "n" => {
            let mut text = format!("{:.decimals$}", number.abs());
            let point = text.find('.').unwrap_or(text.len());
            (1..point).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
            Some(format!("{sign}{text}"))
        }
        _ => None,
    }
}
