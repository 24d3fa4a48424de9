//! The patterns of `LIKE`: `%` is any run of characters, and `_` any one. Case counts.

use std::str::Chars;

#[derive(Clone, Copy, PartialEq)]
enum Element {
    AnyRun,
    AnyOne,
    Exactly(char),
}

/// It takes at most the product of the two lengths: only the last `%` is ever tried again. Each
/// step is taken off `steps`, and `None` says that they ran out.
pub(super) fn matches(
    text: &str,
    pattern: &str,
    escape: Option<char>,
    steps: &mut usize,
) -> Option<bool> {
    let (mut text, mut pattern) = (text.chars(), pattern.chars());
    // The text that the last `%` has not taken, and the pattern after it.
    let mut retry: Option<(Chars, Chars)> = None;
    loop {
        *steps = steps.checked_sub(1)?;
        let element = next_element(&mut pattern, escape);
        if element == Some(Element::AnyRun) {
            if pattern.as_str().is_empty() {
                return Some(true);
            }
            retry = Some((text.clone(), pattern.clone()));
            continue;
        }
        match (element, text.next()) {
            (None, None) => return Some(true),
            (Some(_), None) => return Some(false),
            (Some(Element::AnyOne), Some(_)) => continue,
            (Some(Element::Exactly(wanted)), Some(found)) if wanted == found => continue,
            _ => {}
        }
        let Some((untaken, after_run)) = &mut retry else { return Some(false) };
        untaken.next();
        (text, pattern) = (untaken.clone(), after_run.clone());
    }
}

fn next_element(pattern: &mut Chars, escape: Option<char>) -> Option<Element> {
    Some(match pattern.next()? {
        character if Some(character) == escape => {
            Element::Exactly(pattern.next().unwrap_or(character))
        }
        '%' => Element::AnyRun,
        '_' => Element::AnyOne,
        character => Element::Exactly(character),
    })
}
