//! `format()`: .NET's composite formatting, which every interpolated string in Bicep becomes.

use serde_json::Number;

use super::Call;
use super::scope::unknown_until_deployed;
use super::text::display;
use crate::json::Data;
use crate::template::budget::check_size;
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
        let ("{", Some((placeholder, after))) = (brace, after.split_once('}')) else {
            return Err(call.wrong("has a brace with no partner; double it"));
        };
        let Some(filled) = fill(call, placeholder)? else { return unknown_until_deployed(call) };
        result.push_str(&filled);
        check_size(result.len())?;
        rest = after;
    }
    Ok((result + rest).into())
}

/// What `index[,width][:style]` stands for, unless its style is one that only .NET can work out.
fn fill(call: &Call<'_>, placeholder: &str) -> Outcome<Option<String>> {
    let (head, style) = placeholder.split_once(':').unwrap_or((placeholder, ""));
    let (index, width) = head.split_once(',').unwrap_or((head, "0"));
    let value = index.trim().parse().ok().and_then(|index: usize| call.values[1..].get(index));
    let (value, signed) = value
        .zip(width.trim().parse::<i16>().ok())
        .ok_or_else(|| call.wrong("has a placeholder that fits none of its arguments"))?;
    let text = match &value.data {
        Data::Number(number) if !matches!(style, "" | "G" | "g") => format_number(number, style),
        _ => Some(display(value)),
    };
    let width = usize::from(signed.unsigned_abs());
    Ok(text
        .map(|text| if signed < 0 { format!("{text:<width$}") } else { format!("{text:>width$}") }))
}

fn format_number(number: &Number, style: &str) -> Option<String> {
    let (letter, digits) = style.split_at_checked(1)?;
    let precision = |default| match digits {
        "" => Some(default),
        digits => digits.parse::<u8>().ok().map(usize::from),
    };
    match letter {
        "X" => Some(format!("{:01$X}", number.as_i64()?, precision(0)?)),
        "x" => Some(format!("{:01$x}", number.as_i64()?, precision(0)?)),
        "D" | "d" => decimal(number, precision(1)?, 0, false),
        "F" | "f" => decimal(number, 1, precision(2)?, false),
        "N" | "n" => decimal(number, 1, precision(2)?, true),
        // A picture such as `#,##0.00`.
        _ => {
            let (whole, fraction) = style.split_once('.').unwrap_or((style, ""));
            let zeros = whole.trim_start_matches(['#', ',']);
            let is_plain = !zeros.is_empty()
                && !whole.starts_with(',')
                && style.len() < 100
                && zeros.chars().chain(fraction.chars()).all(|digit| digit == '0');
            is_plain.then(|| decimal(number, zeros.len(), fraction.len(), whole.contains(',')))?
        }
    }
}

/// A number with at least `digits` before the point, rounded half away from zero as .NET does.
fn decimal(number: &Number, digits: usize, decimals: usize, is_grouped: bool) -> Option<String> {
    let scale = 10_i128.checked_pow(decimals.try_into().ok()?)?;
    let scaled = match number.as_i64() {
        Some(whole) => i128::from(whole).checked_mul(scale)?,
        None => Some(number.as_f64()? * scale as f64).filter(|it| it.abs() < 1e15)?.round() as i128,
    };
    let mut text = format!("{:0digits$}", scaled.abs() / scale);
    if is_grouped {
        (1..text.len()).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
    }
    if decimals > 0 {
        text += &format!(".{:0decimals$}", scaled.abs() % scale);
    }
    Some(if scaled < 0 { format!("-{text}") } else { text })
}
