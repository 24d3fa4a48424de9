//! The syntax of template expressions ("Syntax and expressions in ARM templates").

use super::budget::Limit;
use super::evaluate::Fault;
use crate::json::{MAX_DEPTH, Node};

/// A parsed expression.
#[derive(Debug)]
pub(super) enum Expr<'a> {
    Literal(Node),
    Call(&'a str, Vec<Self>),
    /// A value and the keys that follow it: `.name` and `[index]` are the same thing.
    Access(Box<Self>, Vec<Self>),
}

/// What a string in a template is.
pub(super) enum Text<'a> {
    Literal(&'a str),
    /// What stands between the brackets.
    Expression(&'a str),
}

impl<'a> Text<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(inner) if inner.starts_with('[') => Self::Literal(&text[1..]),
            Some(inner) => Self::Expression(inner),
            None => Self::Literal(text),
        }
    }
}

pub(super) fn parse(source: &str) -> Result<Expr<'_>, Fault> {
    let mut parser = Parser { source, rest: source };
    let expr = parser.expression(0)?;
    if parser.peek().is_none() { Ok(expr) } else { Err(parser.expected("nothing more")) }
}

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn expression(&mut self, depth: usize) -> Result<Expr<'a>, Fault> {
        if depth == MAX_DEPTH {
            return Err(Limit::Nesting.into());
        }
        let value = match self.peek() {
            Some('\'') => Expr::Literal(self.string()?.into()),
            Some('-' | '0'..='9') => Expr::Literal(self.integer()?.into()),
            _ => self.call(depth)?,
        };
        let mut keys = Vec::new();
        loop {
            if self.eat('.') {
                keys.push(Expr::Literal(self.name("", "a property's name")?.into()));
            } else if self.eat('[') {
                keys.push(self.expression(depth + 1)?);
                self.require(']', "`]`")?;
            } else if keys.is_empty() {
                return Ok(value);
            } else {
                return Ok(Expr::Access(Box::new(value), keys));
            }
        }
    }

    fn call(&mut self, depth: usize) -> Result<Expr<'a>, Fault> {
        // A user's own function is called as `namespace.name`.
        let name = self.name(".", "a function, a number or a string in single quotes")?;
        self.require('(', "`(`")?;
        let mut arguments = Vec::new();
        while !self.eat(')') {
            if !arguments.is_empty() {
                self.require(',', "`,` or `)`")?;
            }
            arguments.push(self.expression(depth + 1)?);
        }
        Ok(Expr::Call(name, arguments))
    }

    fn string(&mut self) -> Result<String, Fault> {
        let mut pieces = Vec::new();
        // A quote inside a string is doubled, which reads as one string straight after another.
        while let Some(inside) = self.rest.strip_prefix('\'') {
            let (piece, rest) =
                inside.split_once('\'').ok_or_else(|| self.expected("this string to be closed"))?;
            pieces.push(piece);
            self.rest = rest;
        }
        Ok(pieces.join("'"))
    }

    fn integer(&mut self) -> Result<i64, Fault> {
        let after = self.rest[1..].trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &self.rest[..self.rest.len() - after.len()];
        let number = digits.parse().map_err(|_| self.expected("a whole number of 64 bits"))?;
        self.rest = after;
        Ok(number)
    }

    fn name(&mut self, also: &str, expected: &str) -> Result<&'a str, Fault> {
        self.peek();
        let belongs = |c: char| c.is_alphanumeric() || "_$".contains(c) || also.contains(c);
        let length = self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len());
        let (name, rest) = self.rest.split_at(length);
        self.rest = rest;
        if name.is_empty() { Err(self.expected(expected)) } else { Ok(name) }
    }

    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    fn eat(&mut self, symbol: char) -> bool {
        let found = self.peek() == Some(symbol);
        if found {
            self.rest = &self.rest[symbol.len_utf8()..];
        }
        found
    }

    fn require(&mut self, symbol: char, expected: &str) -> Result<(), Fault> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(expected)) }
    }

    fn expected(&self, what: &str) -> Fault {
        // Counted from the opening bracket, as the user sees it.
        let at = self.source[..self.source.len() - self.rest.len()].chars().count() + 2;
        format!("expected {what} at character {at} of the expression").into()
    }
}
