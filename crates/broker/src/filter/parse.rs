//! Parses filters and actions.
//!
//! The grammar is small, and a general SQL parser would accept much that Azure refuses. Each method
//! reads one level of it, from the loosest binding to the tightest: `OR`, `AND`, `NOT`, a comparison,
//! `+ -`, `* / %`, a sign, an operand.

use super::error::SyntaxError;
use super::properties::{Property, SystemProperty};
use super::syntax::{Expression, Predicate, Statement};
use super::token::{self, Located, Token};
use super::value::{Arithmetic, Comparison, Value};
use crate::Sql;

/// Azure's limit on the characters of a filter or an action.
pub(super) const MAX_LENGTH: usize = 1024;
/// Azure's limit on the statements of an action.
const MAX_STATEMENTS: usize = 32;
/// Our limit on parentheses, signs and `NOT` within one another. It bounds the stack.
const MAX_DEPTH: usize = 64;

const KEYWORDS: [&str; 13] = [
    "AND", "OR", "NOT", "IS", "NULL", "IN", "LIKE", "ESCAPE", "EXISTS", "TRUE", "FALSE", "SET",
    "REMOVE",
];

type Parsed<T> = Result<T, SyntaxError>;

pub(super) fn filter(sql: &Sql) -> Parsed<Predicate> {
    let mut parser = Parser::new(sql)?;
    let term = parser.disjunction()?;
    let predicate = parser.as_predicate(term)?;
    if *parser.peek() != Token::End {
        return Err(parser.expected("AND, OR or the end"));
    }
    Ok(predicate)
}

/// Statements may have a semicolon, a comma or nothing between them.
pub(super) fn action(sql: &Sql) -> Parsed<Vec<Statement>> {
    let (mut parser, mut statements) = (Parser::new(sql)?, Vec::new());
    while *parser.peek() != Token::End {
        if statements.len() == MAX_STATEMENTS {
            return Err(parser.error(format!("an action may have {MAX_STATEMENTS} statements")));
        }
        statements.push(parser.statement()?);
        parser.take(";");
        parser.take(",");
    }
    Ok(statements)
}

/// What stands in parentheses may be either, and only what follows them tells which is wanted.
enum Term {
    Predicate(Predicate),
    Expression(Expression),
}

struct Parser<'a> {
    sql: &'a Sql,
    tokens: Vec<Located<'a>>,
    next: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn new(sql: &'a Sql) -> Parsed<Self> {
        if let Some((offset, _)) = sql.expression.char_indices().nth(MAX_LENGTH) {
            let problem = format!("it is longer than {MAX_LENGTH} characters, which is the limit");
            return Err(SyntaxError::new(offset, problem));
        }
        Ok(Self { sql, tokens: token::split(&sql.expression)?, next: 0, depth: 0 })
    }

    fn statement(&mut self) -> Parsed<Statement> {
        let is_set = self.take("SET");
        if !is_set && !self.take("REMOVE") {
            return Err(self.expected("SET or REMOVE"));
        }
        let offset = self.offset();
        match self.property()? {
            Property::User(name) if !is_set => Ok(Statement::Remove(name)),
            Property::System(_) if !is_set => {
                Err(SyntaxError::new(offset, "a system property cannot be removed; set it to NULL"))
            }
            Property::System(property) if !property.is_writable() => {
                let name = self.tokens[self.next - 1].written;
                Err(SyntaxError::new(offset, format!("an action cannot set sys.{name}")))
            }
            property => {
                self.expect("=")?;
                Ok(Statement::Set(property, self.expression()?))
            }
        }
    }

    fn disjunction(&mut self) -> Parsed<Term> {
        self.joined_by("OR", Self::conjunction, Predicate::Any)
    }

    fn conjunction(&mut self) -> Parsed<Term> {
        self.joined_by("AND", Self::negation, Predicate::All)
    }

    fn joined_by(
        &mut self,
        keyword: &str,
        part: fn(&mut Self) -> Parsed<Term>,
        join: fn(Vec<Predicate>) -> Predicate,
    ) -> Parsed<Term> {
        let first = part(self)?;
        if !self.is_at(keyword) {
            return Ok(first);
        }
        let mut parts = vec![self.as_predicate(first)?];
        while self.take(keyword) {
            let next = part(self)?;
            parts.push(self.as_predicate(next)?);
        }
        Ok(Term::Predicate(join(parts)))
    }

    fn negation(&mut self) -> Parsed<Term> {
        if self.take("NOT") {
            let term = self.nested(Self::negation)?;
            return Ok(Term::Predicate(negated_if(true, self.as_predicate(term)?)));
        }
        if self.take("EXISTS") {
            self.expect("(")?;
            let property = self.property()?;
            self.expect(")")?;
            return Ok(Term::Predicate(Predicate::Exists(property)));
        }
        match self.sum()? {
            Term::Expression(left) => self.comparison(left),
            predicate => Ok(predicate),
        }
    }

    /// The comparison that starts with `left`, or `left` itself if none follows.
    fn comparison(&mut self, left: Expression) -> Parsed<Term> {
        if let Some(operator) = self.take_one_of(&Comparison::SYMBOLS) {
            return Ok(Term::Predicate(Predicate::Compare(left, operator, self.expression()?)));
        }
        if self.is_at("IS") {
            let Expression::Property(property) = left else {
                return Err(self.error("only a property can stand before IS"));
            };
            self.next += 1;
            let is_negated = self.take("NOT");
            self.expect("NULL")?;
            return Ok(Term::Predicate(negated_if(is_negated, Predicate::IsNull(property))));
        }
        let is_negated = self.take("NOT");
        let predicate = if self.take("IN") {
            Predicate::In(left, self.list()?)
        } else if self.take("LIKE") {
            let pattern = self.expression()?;
            let escape = if self.take("ESCAPE") { Some(self.escape()?) } else { None };
            Predicate::Like { text: left, pattern, escape }
        } else if is_negated {
            return Err(self.expected("IN or LIKE"));
        } else {
            return Ok(Term::Expression(left));
        };
        Ok(Term::Predicate(negated_if(is_negated, predicate)))
    }

    fn list(&mut self) -> Parsed<Vec<Expression>> {
        self.expect("(")?;
        let mut items = vec![self.expression()?];
        while self.take(",") {
            items.push(self.expression()?);
        }
        self.expect(")")?;
        Ok(items)
    }

    fn escape(&mut self) -> Parsed<Expression> {
        if matches!(self.peek(), Token::Text(text) if text.chars().count() != 1) {
            return Err(self.error("ESCAPE takes exactly one character"));
        }
        self.expression()
    }

    fn expression(&mut self) -> Parsed<Expression> {
        self.expression_from(Self::sum)
    }

    fn sum(&mut self) -> Parsed<Term> {
        self.operations(&Arithmetic::OF_SUMS, Self::product)
    }

    fn product(&mut self) -> Parsed<Term> {
        self.operations(&Arithmetic::OF_PRODUCTS, Self::signed)
    }

    fn operations(
        &mut self,
        operators: &[(&str, Arithmetic)],
        operand: fn(&mut Self) -> Parsed<Term>,
    ) -> Parsed<Term> {
        let first = match operand(self)? {
            Term::Expression(first) => first,
            predicate => return Ok(predicate),
        };
        let mut operations = Vec::new();
        while let Some(operator) = self.take_one_of(operators) {
            operations.push((operator, self.expression_from(operand)?));
        }
        if operations.is_empty() {
            return Ok(Term::Expression(first));
        }
        Ok(Term::Expression(Expression::Arithmetic(Box::new(first), operations)))
    }

    fn signed(&mut self) -> Parsed<Term> {
        let after_sign = |parser: &mut Self| parser.expression_from(Self::signed);
        let expression = if self.take("+") {
            self.nested(after_sign)?
        } else if self.take("-") {
            match *self.peek() {
                // The least integer has no positive to negate.
                Token::Number(digits) => self.number(&format!("-{digits}"))?,
                _ => Expression::Negated(Box::new(self.nested(after_sign)?)),
            }
        } else if self.take("(") {
            let term = self.nested(Self::disjunction)?;
            self.expect(")")?;
            return Ok(term);
        } else {
            self.operand()?
        };
        Ok(Term::Expression(expression))
    }

    fn operand(&mut self) -> Parsed<Expression> {
        let value = match self.peek().clone() {
            Token::Number(digits) => return self.number(digits),
            Token::Text(text) => Value::Text(text.into()),
            Token::Parameter(name) => self.parameter(name)?,
            Token::Word(_) if self.is_at("TRUE") => Value::Bool(true),
            Token::Word(_) if self.is_at("FALSE") => Value::Bool(false),
            Token::Word(_) if self.is_at("NULL") => Value::Null,
            Token::Word(_) if self.is_followed_by("(") => return self.call(),
            Token::Word(_) | Token::QuotedName(_) => {
                return self.property().map(Expression::Property);
            }
            Token::Symbol(_) | Token::End => return Err(self.expected("a value")),
        };
        self.next += 1;
        Ok(Expression::Constant(value))
    }

    /// Takes the next token, which is the number `text`.
    fn number(&mut self, text: &str) -> Parsed<Expression> {
        let value = if text.contains(['.', 'e', 'E']) {
            text.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float)
        } else {
            text.parse().ok().map(Value::Integer)
        };
        let value = value.ok_or_else(|| self.error(format!("`{text}` is not a 64-bit number")))?;
        self.next += 1;
        Ok(Expression::Constant(value))
    }

    fn parameter(&self, name: &str) -> Parsed<Value<'static>> {
        let found = self.sql.parameters.iter().find(|(given, _)| given.eq_ignore_ascii_case(name));
        match found {
            Some((_, value)) => Ok(Value::from(value).into_owned()),
            None => Err(self.error(format!("the parameter `{name}` has no value"))),
        }
    }

    fn call(&mut self) -> Parsed<Expression> {
        let call = if self.take("newid") {
            self.expect("(")?;
            Expression::NewId
        } else if self.take("property") || self.take("p") {
            self.expect("(")?;
            Expression::PropertyNamed(Box::new(self.nested(Self::expression)?))
        } else {
            return Err(self.expected("a value; the only functions are newid, property and p"));
        };
        self.expect(")")?;
        Ok(call)
    }

    fn property(&mut self) -> Parsed<Property> {
        if !self.is_followed_by(".") {
            return self.name().map(Property::User);
        }
        let is_system = self.take("sys");
        if !is_system && !self.take("user") {
            return Err(self.error(
                "only `sys` or `user` can stand before a dot; put a name that has one in [brackets]",
            ));
        }
        self.expect(".")?;
        let (offset, name) = (self.offset(), self.name()?);
        if !is_system {
            return Ok(Property::User(name));
        }
        let property = SystemProperty::named(&name).map_err(|it| SyntaxError::new(offset, it.0))?;
        Ok(Property::System(property))
    }

    fn name(&mut self) -> Parsed<String> {
        let name = match self.peek() {
            Token::Word(word) if KEYWORDS.iter().any(|keyword| self.is_at(keyword)) => {
                let problem = format!("`{word}` is a keyword; write a property as [{word}]");
                return Err(self.error(problem));
            }
            Token::Word(word) => (*word).to_owned(),
            Token::QuotedName(name) => name.clone(),
            _ => return Err(self.expected("the name of a property")),
        };
        self.next += 1;
        Ok(name)
    }

    /// Reads something that must be a value, and not a condition in parentheses.
    fn expression_from(&mut self, read: fn(&mut Self) -> Parsed<Term>) -> Parsed<Expression> {
        let offset = self.offset();
        match read(self)? {
            Term::Expression(expression) => Ok(expression),
            Term::Predicate(_) => Err(SyntaxError::new(offset, "a condition is not a value")),
        }
    }

    /// The term that was just read, which must be a condition.
    fn as_predicate(&self, term: Term) -> Parsed<Predicate> {
        match term {
            Term::Predicate(predicate) => Ok(predicate),
            Term::Expression(_) => Err(self.expected("a comparison such as `= 1`")),
        }
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(
                self.error(format!("it is nested over {MAX_DEPTH} deep, which is the limit"))
            );
        }
        self.depth += 1;
        let parsed = read(self);
        self.depth -= 1;
        parsed
    }

    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.next].token
    }

    fn offset(&self) -> usize {
        self.tokens[self.next].offset
    }

    /// Whether the next token is this symbol, or this word in any case.
    fn is_at(&self, wanted: &str) -> bool {
        matches!(self.peek(), Token::Word(it) | Token::Symbol(it) if it.eq_ignore_ascii_case(wanted))
    }

    fn is_followed_by(&self, symbol: &'static str) -> bool {
        self.tokens.get(self.next + 1).is_some_and(|after| after.token == Token::Symbol(symbol))
    }

    fn take(&mut self, wanted: &str) -> bool {
        let is_there = self.is_at(wanted);
        self.next += usize::from(is_there);
        is_there
    }

    fn take_one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(symbol, _)| self.take(symbol)).map(|&(_, meaning)| meaning)
    }

    fn expect(&mut self, wanted: &str) -> Parsed<()> {
        if self.take(wanted) { Ok(()) } else { Err(self.expected(&format!("`{wanted}`"))) }
    }

    fn expected(&self, wanted: &str) -> SyntaxError {
        match self.tokens[self.next].written {
            "" => self.error(format!("the text ends, but needs {wanted}")),
            found => self.error(format!("found `{found:.40}`, but expected {wanted}")),
        }
    }

    fn error(&self, problem: impl Into<String>) -> SyntaxError {
        SyntaxError::new(self.offset(), problem)
    }
}

fn negated_if(is_negated: bool, predicate: Predicate) -> Predicate {
    if is_negated { Predicate::Not(Box::new(predicate)) } else { predicate }
}
