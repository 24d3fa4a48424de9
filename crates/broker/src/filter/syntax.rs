//! Filters and actions, parsed.

use super::properties::Property;
use super::value::{Arithmetic, Comparison, Value};

/// What is true, false or unknown of a message.
#[derive(Debug)]
pub(super) enum Predicate {
    Not(Box<Predicate>),
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Compare(Expression, Comparison, Expression),
    IsNull(Property),
    Exists(Property),
    In(Expression, Vec<Expression>),
    Like { text: Expression, pattern: Expression, escape: Option<Expression> },
}

/// What has a value for a message.
#[derive(Debug)]
pub(super) enum Expression {
    Constant(Value<'static>),
    Property(Property),
    /// `property(name)`, whose name is known only with the message.
    PropertyNamed(Box<Expression>),
    NewId,
    /// The first operand, and then each operation in turn.
    Arithmetic(Box<Expression>, Vec<(Arithmetic, Expression)>),
    Negated(Box<Expression>),
}

/// One step of an action.
#[derive(Debug)]
pub(super) enum Statement {
    Set(Property, Expression),
    /// The name is that of a user property.
    Remove(String),
}
