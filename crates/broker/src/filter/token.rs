//! Splits the text of a filter or an action into tokens.

use super::error::SyntaxError;

/// The longer ones come first, so that `<=` is not read as `<`.
const SYMBOLS: [&str; 17] =
    ["<>", "!=", "<=", ">=", "=", "<", ">", "+", "-", "*", "/", "%", "(", ")", ",", ";", "."];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A keyword, or a name as it stands.
    Word(&'a str),
    /// A name in brackets or double quotes.
    QuotedName(String),
    Text(String),
    /// Its digits, without a sign.
    Number(&'a str),
    /// Its name, with the `@`.
    Parameter(&'a str),
    Symbol(&'static str),
    End,
}

/// A token, as it is written at some byte of the text.
pub(super) struct Located<'a> {
    pub(super) token: Token<'a>,
    pub(super) offset: usize,
    pub(super) written: &'a str,
}

/// The last token is [`Token::End`].
pub(super) fn split(text: &str) -> Result<Vec<Located<'_>>, SyntaxError> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    loop {
        let offset = text.len() - rest.len();
        let (token, length) = first(rest).map_err(|problem| SyntaxError::new(offset, problem))?;
        let is_last = token == Token::End;
        tokens.push(Located { token, offset, written: &rest[..length] });
        if is_last {
            return Ok(tokens);
        }
        rest = rest[length..].trim_start();
    }
}

/// The token that `text` starts with, and its length in bytes.
fn first(text: &str) -> Result<(Token<'_>, usize), String> {
    let Some(start) = text.chars().next() else { return Ok((Token::End, 0)) };
    let word_end = |from: usize| run_end(text, from, |c| c.is_alphanumeric() || c == '_');
    let has_digit_second = text.as_bytes().get(1).is_some_and(u8::is_ascii_digit);
    match start {
        '\'' => quoted(text, '\'').map(|(text, length)| (Token::Text(text), length)),
        '"' => quoted(text, '"').map(|(name, length)| (Token::QuotedName(name), length)),
        '[' => quoted(text, ']').map(|(name, length)| (Token::QuotedName(name), length)),
        '@' => Ok((Token::Parameter(&text[..word_end(1)]), word_end(1))),
        _ if start.is_alphabetic() => Ok((Token::Word(&text[..word_end(0)]), word_end(0))),
        _ if start.is_ascii_digit() || (start == '.' && has_digit_second) => {
            let length = number_length(text);
            Ok((Token::Number(&text[..length]), length))
        }
        _ => match SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)) {
            Some(symbol) => Ok((Token::Symbol(symbol), symbol.len())),
            None => Err(format!(
                "`{}` has no meaning here; put a name that has it in [brackets]",
                start.escape_debug()
            )),
        },
    }
}

/// What stands between the first character and `closer`, in which a doubled `closer` is a single one.
fn quoted(text: &str, closer: char) -> Result<(String, usize), String> {
    let (mut content, mut rest) = (String::new(), &text[1..]);
    loop {
        let (part, after) = rest
            .split_once(closer)
            .ok_or_else(|| format!("this {} has no closing {closer}", &text[..1]))?;
        content.push_str(part);
        match after.strip_prefix(closer) {
            Some(after_double) => rest = after_double,
            None => return Ok((content, text.len() - after.len())),
        }
        content.push(closer);
    }
}

/// The length of `12`, `1.5` or `0.5E-2`. Letters that follow at once belong to it, and make it wrong.
fn number_length(text: &str) -> usize {
    let end = run_end(text, 0, |c| c.is_alphanumeric() || c == '.');
    if text[..end].ends_with(['e', 'E']) && text[end..].starts_with(['+', '-']) {
        return run_end(text, end + 1, char::is_alphanumeric);
    }
    end
}

/// Where the characters from `from` on stop passing `test`.
fn run_end(text: &str, from: usize, test: impl Fn(char) -> bool) -> usize {
    text[from..].find(|c| !test(c)).map_or(text.len(), |length| from + length)
}
