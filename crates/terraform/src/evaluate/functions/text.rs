//! Functions on strings.

use regex_lite::{Captures, Regex, RegexBuilder};

use super::{Call, Function, MANY, Needs, format};
use crate::evaluate::budget::fits;
use crate::evaluate::value::BASE_WEIGHT;
use crate::evaluate::{Outcome, Value};

pub(super) const ALL: &[Function] = &[
    Function("format", 1..=MANY, Needs::Nothing, |call| format::format(call, &call.values)),
    Function("formatlist", 2..=MANY, Needs::Shape, format::format_list),
    Function("join", 2..=MANY, Needs::Shape, |call| {
        let lists = (1..call.values.len()).map(|index| call.list(index));
        let parts = lists.collect::<Outcome<Vec<_>>>()?.concat();
        let separator = call.text(0)?;
        fits(parts.len() * separator.len())?;
        call.sketched(&parts, |parts| Ok(parts.join(&separator)))
    }),
    Function("lower", 1..=1, Needs::Nothing, |call| {
        call.sketched(&call.values, |texts| Ok(texts[0].to_lowercase()))
    }),
    Function("upper", 1..=1, Needs::Nothing, |call| {
        call.sketched(&call.values, |texts| Ok(texts[0].to_uppercase()))
    }),
    Function("trimspace", 1..=1, Needs::Nothing, |call| {
        call.sketched(&call.values, |texts| Ok(texts[0].trim().to_owned()))
    }),
    Function("title", 1..=1, Needs::Shape, |call| {
        let text = call.text(0)?;
        let words = text.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_');
        Ok(words.map(autobus_engine::words::capitalised).collect::<String>().into())
    }),
    Function("chomp", 1..=1, Needs::Shape, |call| {
        Ok(call.text(0)?.trim_end_matches(['\r', '\n']).into())
    }),
    Function("trim", 2..=2, Needs::Shape, |call| {
        let unwanted: std::collections::HashSet<_> = call.text(1)?.chars().collect();
        Ok(call.text(0)?.trim_matches(|letter| unwanted.contains(&letter)).into())
    }),
    Function("trimprefix", 2..=2, Needs::Shape, |call| {
        let text = call.text(0)?;
        Ok(text.strip_prefix(&*call.text(1)?).unwrap_or(&text).into())
    }),
    Function("trimsuffix", 2..=2, Needs::Shape, |call| {
        let text = call.text(0)?;
        Ok(text.strip_suffix(&*call.text(1)?).unwrap_or(&text).into())
    }),
    Function("startswith", 2..=2, Needs::Shape, |call| {
        Ok(call.text(0)?.starts_with(&*call.text(1)?).into())
    }),
    Function("endswith", 2..=2, Needs::Shape, |call| {
        Ok(call.text(0)?.ends_with(&*call.text(1)?).into())
    }),
    Function("strcontains", 2..=2, Needs::Shape, |call| {
        Ok(call.text(0)?.contains(&*call.text(1)?).into())
    }),
    Function("strrev", 1..=1, Needs::Shape, |call| {
        Ok(call.text(0)?.chars().rev().collect::<String>().into())
    }),
    Function("basename", 1..=1, Needs::Shape, |call| {
        Ok(call.text(0)?.trim_end_matches('/').rsplit('/').next().unwrap_or_default().into())
    }),
    Function("split", 2..=2, Needs::Shape, |call| {
        let (separator, text) = (call.text(0)?, call.text(1)?);
        fits(text.matches(&*separator).count() * BASE_WEIGHT)?;
        let pieces = text.split(&*separator).filter(|it| !separator.is_empty() || !it.is_empty());
        Ok(pieces.map(Value::from).collect())
    }),
    Function("substr", 3..=3, Needs::Shape, |call| {
        let (text, offset) = (call.text(0)?, call.integer(1)?);
        let from_end = || text.chars().count().saturating_sub(offset.unsigned_abs() as usize);
        let start = usize::try_from(offset).unwrap_or_else(|_| from_end());
        let length = usize::try_from(call.integer(2)?).unwrap_or(usize::MAX);
        Ok(text.chars().skip(start).take(length).collect::<String>().into())
    }),
    Function("replace", 3..=3, Needs::Shape, replace),
    Function("regex", 2..=2, Needs::Shape, |call| {
        let text = call.text(1)?;
        let Some(pattern) = compile(call, &call.text(0)?, &text)? else {
            return Ok(unsupported(call));
        };
        let found = pattern.captures(&text).ok_or_else(|| call.wrong("does not match"))?;
        Ok(groups(&pattern, &found))
    }),
    Function("regexall", 2..=2, Needs::Shape, |call| {
        let text = call.text(1)?;
        let Some(pattern) = compile(call, &call.text(0)?, &text)? else {
            return Ok(unsupported(call));
        };
        let each = |found| {
            pay_for_search(call, pattern.as_str(), &text)?;
            Ok(groups(&pattern, &found))
        };
        pattern.captures_iter(&text).map(each).collect()
    }),
];

fn replace(call: &Call<'_>) -> Outcome {
    let (text, old, new) = (call.text(0)?, call.text(1)?, call.text(2)?);
    let Some(pattern) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        fits(text.matches(&*old).count() * new.len())?;
        return Ok(text.replace(&*old, &new).into());
    };
    let Some(pattern) = compile(call, pattern, &text)? else { return Ok(unsupported(call)) };
    let (mut result, mut done) = (String::new(), 0);
    for found in pattern.captures_iter(&text) {
        let Some(whole) = found.get(0) else { continue };
        pay_for_search(call, pattern.as_str(), &text)?;
        // Each `$1` in the replacement may stand for the whole match.
        fits(result.len() + new.len() * (1 + whole.len()))?;
        result.push_str(&text[done..whole.start()]);
        found.expand(&new, &mut result);
        done = whole.end();
    }
    Ok((result + &text[done..]).into())
}

/// A pattern, unless it has what only Go's library knows, or is very large.
fn compile(call: &Call<'_>, pattern: &str, text: &str) -> Outcome<Option<Regex>> {
    /// Room for any pattern that checks or cuts a name.
    const MAX_COMPILED: usize = 64 << 10;
    call.budget.spend(MAX_COMPILED / 4)?;
    pay_for_search(call, pattern, text)?;
    Ok(RegexBuilder::new(pattern).size_limit(MAX_COMPILED).build().ok())
}

/// A search takes as long as the text times the pattern, and a counted repetition makes that long.
fn pay_for_search(call: &Call<'_>, pattern: &str, text: &str) -> Outcome<()> {
    const REPETITION: usize = 2000;
    let states = pattern.len() + if pattern.contains('{') { REPETITION } else { 0 };
    Ok(call.budget.spend((text.len() + 1).saturating_mul(states + 1).saturating_mul(4))?)
}

fn unsupported(call: &Call<'_>) -> Value {
    let gap = autobus_arm::json::Gap::Outside("this pattern is left to Terraform to match".into());
    Value::computed(call.name, &call.values, gap)
}

/// A match as Terraform gives it: the text, or a list of its groups, or a map of its named ones.
fn groups(pattern: &Regex, found: &Captures<'_>) -> Value {
    let group = |index| found.get(index).map_or_else(Value::null, |it| it.as_str().into());
    let names = pattern.capture_names().enumerate();
    let named: Vec<_> =
        names.filter_map(|(index, name)| Some((name?.into(), group(index)))).collect();
    match (found.len(), named.is_empty()) {
        (1, _) => group(0),
        (count, true) => (1..count).map(group).collect(),
        (_, false) => named.into_iter().collect(),
    }
}
