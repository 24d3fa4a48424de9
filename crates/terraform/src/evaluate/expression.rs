//! Literals, operators, conditionals and `for`.

use std::sync::Arc;

use autobus_arm::json::Unknown;
use hcl_edit::expr::{
    BinaryOp, BinaryOperator, Conditional, Expression, ForExpr, Object, ObjectKey, UnaryOp,
    UnaryOperator,
};

use super::budget::admit;
use super::value::{BASE_WEIGHT, Members, cause};
use super::{Evaluator, Fault, Outcome, Scope, Value, functions};
use crate::syntax::Written;

impl Evaluator<'_> {
    /// The value of an expression. It keeps the place of the literal that it came from, if it is one
    /// that was only passed along, and else gets the expression's own.
    pub(crate) fn evaluate(&self, written: Written<'_>, scope: &Scope) -> Outcome {
        let outcome = match self.budget.descend() {
            Ok(_level) => self.unplaced(written, scope).and_then(admit),
            Err(limit) => Err(limit.into()),
        };
        match outcome {
            Ok(value) if value.span.line > 0 => Ok(value),
            Ok(value) => Ok(value.or_at(written.span())),
            Err(fault) => Err(fault.or_at(written.span())),
        }
    }

    fn unplaced(&self, written: Written<'_>, scope: &Scope) -> Outcome {
        match written.expression {
            Expression::Null(_) => Ok(Value::null()),
            Expression::Bool(flag) => Ok((**flag).into()),
            Expression::Number(number) => Ok(number.as_f64().unwrap_or_default().into()),
            Expression::String(text) => {
                self.budget.spend(text.len())?;
                Ok(text.as_str().into())
            }
            Expression::Array(elements) => {
                elements.iter().map(|element| self.evaluate(written.part(element), scope)).collect()
            }
            Expression::Object(object) => self.object(written, object, scope),
            Expression::StringTemplate(template) => self.template(written, template, scope),
            Expression::HeredocTemplate(heredoc) => {
                self.template(written, &heredoc.template, scope)
            }
            Expression::Parenthesis(inner) => self.evaluate(written.part(inner.inner()), scope),
            Expression::Variable(name) => self.reference(written, name, &[], scope),
            Expression::Traversal(traversal) => self.traversal(written, traversal, scope),
            Expression::Conditional(conditional) => self.conditional(written, conditional, scope),
            Expression::FuncCall(call) => functions::call(self, written, call, scope),
            Expression::UnaryOp(operation) => self.unary(written, operation, scope),
            Expression::BinaryOp(operation) => self.binary(written, operation, scope),
            Expression::ForExpr(loop_) => self.for_expression(written, loop_, scope),
        }
    }

    fn object(&self, written: Written<'_>, object: &Object, scope: &Scope) -> Outcome {
        let mut members = Members::new();
        for (key, value) in object.iter() {
            let key = match written.file.true_key(object, key) {
                ObjectKey::Ident(name) => name.as_str().into(),
                ObjectKey::Expression(Expression::Null(_)) => "null".into(),
                ObjectKey::Expression(key) => self.evaluate(written.part(key), scope)?,
            };
            if let Some(unknown) = key.unknown() {
                return Ok(blocked(written, &key, unknown));
            }
            self.budget.spend(key.weight())?;
            members.insert(key_text(&key)?, self.evaluate(written.part(value.expr()), scope)?);
        }
        Ok(members.into_iter().collect())
    }

    fn conditional(&self, written: Written<'_>, choice: &Conditional, scope: &Scope) -> Outcome {
        let condition = self.evaluate(written.part(&choice.cond_expr), scope)?;
        let branch = |flag| {
            let chosen = if flag { &choice.true_expr } else { &choice.false_expr };
            self.evaluate(written.part(chosen), scope)
        };
        let Some(unknown) = condition.unknown() else { return branch(flag(&condition)?) };
        let [one, other] = [self.settle(branch(true))?, self.settle(branch(false))?];
        self.budget.spend(one.weight().min(other.weight()))?;
        if one.compare(&other).is_eq() && !one.gap().is_some_and(|gap| gap.is_mistake()) {
            return Ok(one);
        }
        Ok(Value::computed("?", &[condition.clone(), one, other], unknown.gap.clone()))
    }

    fn unary(&self, written: Written<'_>, operation: &UnaryOp, scope: &Scope) -> Outcome {
        let operand = self.evaluate(written.part(&operation.expr), scope)?;
        match (operand.unknown(), *operation.operator) {
            (Some(unknown), _) => Ok(blocked(written, &operand, unknown)),
            (None, UnaryOperator::Neg) => Ok((-number(&operand)?).into()),
            (None, UnaryOperator::Not) => Ok((!flag(&operand)?).into()),
        }
    }

    fn binary(&self, written: Written<'_>, operation: &BinaryOp, scope: &Scope) -> Outcome {
        let operator = *operation.operator;
        let left = self.evaluate(written.part(&operation.lhs_expr), scope)?;
        let decisive = match operator {
            BinaryOperator::And => Some(false),
            BinaryOperator::Or => Some(true),
            _ => None,
        };
        if decisive.is_some() && left.flag() == decisive {
            return Ok(flag(&left)?.into());
        }
        let right = match self.evaluate(written.part(&operation.rhs_expr), scope) {
            // The left side may be what guards against it.
            Err(Fault::Wrong { .. }) if decisive.is_some() && left.unknown().is_some() => {
                left.clone()
            }
            right => right?,
        };
        if decisive.is_some() && right.flag() == decisive {
            return Ok(flag(&right)?.into());
        }
        if matches!(operator, BinaryOperator::Eq | BinaryOperator::NotEq) {
            self.budget.spend(left.weight().min(right.weight()))?;
            if let Some(is_equal) = equality(&left, &right) {
                return Ok((is_equal == (operator == BinaryOperator::Eq)).into());
            }
        }
        if let Some(gap) = cause([left.deep_gap(), right.deep_gap()].into_iter().flatten()) {
            return Ok(Value::computed(operator.as_str(), &[left, right], gap));
        }
        match decisive {
            Some(_) => flag(&left).and(flag(&right)).map(Value::from),
            None => arithmetic(operator, number(&left)?, number(&right)?),
        }
    }

    fn for_expression(&self, written: Written<'_>, loop_: &ForExpr, scope: &Scope) -> Outcome {
        let intro = &loop_.intro;
        let collection = self.evaluate(written.part(&intro.collection_expr), scope)?;
        if let Some(gap) = collection.gap() {
            return Ok(Value::computed(written.text(), &[collection], gap));
        }
        let key_name = intro.key_var.as_ref().map(|name| name.as_str());
        let mut made = Vec::new();
        for scope in self.turns(&collection, key_name, &intro.value_var, scope)? {
            let part = |expression| self.evaluate(written.part(expression), &scope);
            if let Some(condition) = &loop_.cond {
                let condition = part(&condition.expr)?;
                if let Some(unknown) = condition.unknown() {
                    return Ok(blocked(written, &condition, unknown));
                }
                if !flag(&condition)? {
                    continue;
                }
            }
            let key = loop_.key_expr.as_ref().map_or(Ok("".into()), part)?;
            if let Some(unknown) = key.unknown() {
                return Ok(blocked(written, &key, unknown));
            }
            made.push((key_text(&key)?, part(&loop_.value_expr)?));
        }
        if loop_.key_expr.is_none() {
            return Ok(made.into_iter().map(|(_, value)| value).collect());
        }
        made.sort_by(|one, other| one.0.cmp(&other.0));
        let member = |group: &[(Arc<str>, Value)]| match group {
            [(key, _), ..] if loop_.grouping => {
                Ok((key.clone(), group.iter().map(|(_, value)| value.clone()).collect()))
            }
            [only] => Ok(only.clone()),
            _ => Err(Fault::wrong("two turns of this `for` make the same key", [])),
        };
        made.chunk_by(|one, other| one.0 == other.0).map(member).collect()
    }

    /// The scope of each turn of a `for`.
    pub(super) fn turns(
        &self,
        collection: &Value,
        key_name: Option<&str>,
        value_name: &str,
        outer: &Scope,
    ) -> Outcome<Vec<Scope>> {
        let entries = collection.entries().ok_or_else(|| {
            Fault::wrong(
                format!("`for` needs a collection, not {}", collection.kind()),
                [collection],
            )
        })?;
        let names = value_name.len() + key_name.map_or(0, str::len);
        self.budget.spend(entries.len() * (4 * BASE_WEIGHT + names))?;
        let turn = |(key, value)| match key_name {
            Some(name) => outer.with(name, key).with(value_name, value),
            None => outer.with(value_name, value),
        };
        Ok(entries.into_iter().map(turn).collect())
    }
}

/// The result of an expression that cannot go on, because a part of it is unknown.
pub(super) fn blocked(written: Written<'_>, part: &Value, unknown: &Unknown) -> Value {
    Value::computed(written.text(), std::slice::from_ref(part), unknown.gap.clone())
}

/// Whether two values are equal, if that can be told.
fn equality(left: &Value, right: &Value) -> Option<bool> {
    let is_something = |value: &Value| value.is_some_text() || value.unknown().is_none();
    let differs = |one: &Value, other: &Value| {
        other.is_null() && !one.is_null() && is_something(one)
            || other.as_str() == Some("") && one.is_some_text()
    };
    if differs(left, right) || differs(right, left) {
        return Some(false);
    }
    (left.deep_gap().is_none() && right.deep_gap().is_none()).then(|| left.compare(right).is_eq())
}

fn arithmetic(operator: BinaryOperator, left: f64, right: f64) -> Outcome {
    let result = match operator {
        BinaryOperator::Less => return Ok((left < right).into()),
        BinaryOperator::LessEq => return Ok((left <= right).into()),
        BinaryOperator::Greater => return Ok((left > right).into()),
        BinaryOperator::GreaterEq => return Ok((left >= right).into()),
        BinaryOperator::Plus => left + right,
        BinaryOperator::Minus => left - right,
        BinaryOperator::Mul => left * right,
        BinaryOperator::Div => left / right,
        _ => left % right,
    };
    if result.is_finite() {
        Ok(result.into())
    } else {
        Err(Fault::wrong("the result is not a finite number", []))
    }
}

pub(super) fn flag(value: &Value) -> Outcome<bool> {
    value.flag().ok_or_else(|| mismatch("a bool", value))
}

fn number(value: &Value) -> Outcome<f64> {
    value.number().ok_or_else(|| mismatch("a number", value))
}

pub(super) fn key_text(value: &Value) -> Outcome<Arc<str>> {
    value.text().ok_or_else(|| mismatch("a string", value))
}

pub(super) fn mismatch(wanted: &str, value: &Value) -> Fault {
    Fault::wrong(format!("{wanted} is needed here, not {}", value.kind()), [value])
}
