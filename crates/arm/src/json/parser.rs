//! The lenient parser. It is our own because the JSONC libraries refuse line breaks inside strings,
//! which real templates are full of.

use std::sync::Arc;

use super::{Data, Error, Node, Problem, Span};

/// The most text that is read: twice what Azure takes as a template.
pub const MAX_BYTES: usize = 8 << 20;

/// The deepest nesting of arrays and objects that is read.
pub const MAX_DEPTH: usize = 100;

/// Reads one JSON document.
pub fn parse(text: &str) -> Result<Node, Error> {
    parse_within(text, MAX_BYTES)
}

/// Reads one JSON document of a kind that may have up to `max_bytes`.
pub fn parse_within(text: &str, max_bytes: usize) -> Result<Node, Error> {
    let offset = text.len() - text.trim_start_matches('\u{feff}').len();
    let mark = Span::new(0, 1, 1, offset..offset);
    let mut parser = Parser { text, offset, mark };
    if text.len() > max_bytes {
        return Err(parser.error(Problem::TooLarge(max_bytes)));
    }
    let node = parser.value(0)?;
    match parser.peek()? {
        None => Ok(node),
        Some(_) => Err(parser.unexpected("the end of the text")),
    }
}

struct Parser<'a> {
    text: &'a str,
    offset: usize,
    /// The last position worked out. The next is counted on from it, so each byte is counted once.
    mark: Span,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Result<Node, Error> {
        let first = self.peek()?;
        let mut span = self.here();
        let data = match first {
            Some('{' | '[') if depth == MAX_DEPTH => return Err(self.error(Problem::TooDeep)),
            Some('{') => Data::Object(self.list('}', "`,` or `}`", |this| this.member(depth))?),
            Some('[') => Data::Array(self.list(']', "`,` or `]`", |this| this.value(depth + 1))?),
            Some(quote @ ('"' | '\'')) => Data::String(self.string(quote)?),
            _ => self.literal()?,
        };
        span.end = self.offset as u32;
        Ok(Node { data, span })
    }

    fn list<T>(
        &mut self,
        close: char,
        expected: &'static str,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Arc<[T]>, Error> {
        self.offset += 1;
        let mut items = Vec::new();
        while self.peek()? != Some(close) {
            items.push(item(self)?);
            match self.peek()? {
                Some(',') => self.offset += 1,
                next if next == Some(close) => {}
                _ => return Err(self.unexpected(expected)),
            }
        }
        self.offset += 1;
        Ok(items.into())
    }

    fn member(&mut self, depth: usize) -> Result<(Arc<str>, Node), Error> {
        let key = match (self.peek()?, self.word()) {
            (Some(quote @ ('"' | '\'')), _) => self.string(quote)?,
            (_, "") => return Err(self.unexpected("a name in quotes")),
            (_, word) => {
                self.offset += word.len();
                word.into()
            }
        };
        if self.peek()? != Some(':') {
            return Err(self.unexpected("`:`"));
        }
        self.offset += 1;
        Ok((key, self.value(depth + 1)?))
    }

    fn literal(&mut self) -> Result<Data, Error> {
        let word = self.word();
        let data = match word {
            "null" => Data::Null,
            "true" => Data::Bool(true),
            "false" => Data::Bool(false),
            _ => {
                // Hours and minutes get written as a clock shows them, like 07.
                let number = word.strip_prefix('0').filter(|rest| rest.len() == 1).unwrap_or(word);
                Data::Number(number.parse().map_err(|_| self.unexpected("a value"))?)
            }
        };
        self.offset += word.len();
        Ok(data)
    }

    fn string(&mut self, quote: char) -> Result<Arc<str>, Error> {
        let span = self.here();
        self.offset += 1;
        let mut unescaped = String::new();
        loop {
            let rest = self.rest();
            let Some(length) = rest.bytes().position(|byte| byte == quote as u8 || byte == b'\\')
            else {
                return Err(Error { span, problem: Problem::Unclosed("string") });
            };
            let (plain, rest) = rest.split_at(length);
            self.offset += length;
            if rest.starts_with(quote) {
                self.offset += 1;
                return Ok(if unescaped.is_empty() {
                    plain.into()
                } else {
                    (unescaped + plain).into()
                });
            }
            let (character, length) = escape(rest).ok_or_else(|| self.error(Problem::Escape))?;
            unescaped.push_str(plain);
            unescaped.push(character);
            self.offset += length;
        }
    }

    /// Passes white space and comments, and shows the character after them.
    fn peek(&mut self) -> Result<Option<char>, Error> {
        loop {
            let rest =
                self.rest().trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            self.offset = self.text.len() - rest.len();
            if rest.starts_with("//") {
                self.offset += rest.find(['\n', '\r']).unwrap_or(rest.len());
            } else if let Some(comment) = rest.strip_prefix("/*") {
                let length =
                    comment.find("*/").ok_or_else(|| self.error(Problem::Unclosed("comment")))?;
                self.offset += length + "/**/".len();
            } else {
                return Ok(rest.chars().next());
            }
        }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// The run of characters ahead that could be a number, a keyword or an unquoted name.
    fn word(&self) -> &'a str {
        let ends_word = |c: char| !c.is_alphanumeric() && !matches!(c, '_' | '$' | '.' | '+' | '-');
        self.rest().split(ends_word).next().unwrap_or_default()
    }

    fn here(&mut self) -> Span {
        let bytes = self.text.as_bytes();
        for at in self.mark.start as usize..self.offset {
            match bytes[at] {
                b'\r' if bytes.get(at + 1) == Some(&b'\n') => {}
                b'\n' | b'\r' => (self.mark.line, self.mark.column) = (self.mark.line + 1, 1),
                // The later bytes of a character.
                0x80..0xC0 => {}
                _ => self.mark.column += 1,
            }
        }
        (self.mark.start, self.mark.end) = (self.offset as u32, self.offset as u32);
        self.mark
    }

    fn error(&mut self, problem: Problem) -> Error {
        Error { span: self.here(), problem }
    }

    fn unexpected(&mut self, expected: &'static str) -> Error {
        // A word is not quoted back: it may be a password that lacks its quotes.
        let found = match self.rest().chars().next() {
            None => "the end of the text".to_owned(),
            Some(c) if c.is_alphabetic() => "text without quotes".to_owned(),
            Some(c) if c.is_ascii_digit() => "a number that JSON does not allow here".to_owned(),
            Some(c) if c.is_control() => format!("`{}`", c.escape_default()),
            Some(c) => format!("`{c}`"),
        };
        self.error(Problem::Unexpected { expected, found })
    }
}

/// The character that `text` starts by escaping, and the length of the escape.
fn escape(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
    };
    let character = match *text.as_bytes().get(1)? {
        b'u' => {
            let units = std::iter::once(unit(0)?).chain(unit(6));
            let character =
                char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((character, 6 * character.len_utf16()));
        }
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        same @ (b'"' | b'\'' | b'\\' | b'/') => char::from(same),
        _ => return None,
    };
    Some((character, 2))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::json::Lookup;

    #[test]
    fn reads_what_arm_reads() {
        let text = "\u{feff}// top\n{ \"a\": [01, 2.5,], /* x */ 'b': \"two\nlines \\ud83d\\ude00\\n\", c: null, }";
        let expected = json!({"a": [1, 2.5], "b": "two\nlines \u{1f600}\n", "c": null});
        assert_eq!(parse(text).unwrap().to_value(), expected);
    }

    #[test]
    fn a_template_comes_out_of_the_body_from_az_as_written() {
        let template = "{\n  // mine\n  \"resources\": [],\n}";
        let body = format!(r#"{{"properties": {{"mode": "Incremental", template:{template}}}}}"#);
        assert_eq!(parse(&body).unwrap().at("properties.template").unwrap().raw(&body), template);
    }

    #[test]
    fn columns_count_characters() {
        let span = parse("{\r\n\"é\": 1, \"b\": 2}").unwrap().at("b").unwrap().span;
        assert_eq!((span.line, span.column), (2, 14));
    }

    #[test]
    fn errors_say_where_and_why() {
        for (text, message) in [
            ("{\"a\": 1\n \"b\": 2}", "line 2, column 2: expected `,` or `}`, found `\"`"),
            ("[\"abc", "line 1, column 2: this string is never closed"),
            ("[1] /*", "line 1, column 5: this comment is never closed"),
            (
                r#""c:\dir""#,
                r"line 1, column 4: this is not a JSON escape; write a backslash as \\",
            ),
            ("", "line 1, column 1: expected a value, found the end of the text"),
        ] {
            assert_eq!(parse(text).unwrap_err().to_string(), message);
        }
    }

    #[test]
    fn limits_are_enforced() {
        assert!(parse(&("[".repeat(MAX_DEPTH) + &"]".repeat(MAX_DEPTH))).is_ok());
        assert_eq!(parse(&"[".repeat(MAX_DEPTH + 1)).unwrap_err().problem, Problem::TooDeep);
        assert_eq!(
            parse(&" ".repeat(MAX_BYTES + 1)).unwrap_err().problem,
            Problem::TooLarge(MAX_BYTES)
        );
    }
}
