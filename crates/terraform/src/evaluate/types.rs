//! Converts a variable's value to its `type`, and fills in what is `optional`.

use std::sync::Arc;

use autobus_arm::json::{Span, Unknown};
use hcl_edit::expr::{Expression, Object, ObjectKey};

use super::value::BASE_WEIGHT;
use super::{Evaluator, Outcome, Scope, Value};
use crate::syntax::Written;

impl Evaluator<'_> {
    /// The value as its type has it. A part that does not fit spoils only what depends on that part.
    /// `place` is where the nearest value that holds this one was written.
    pub(super) fn convert(
        &self,
        value: &Value,
        constraint: Written<'_>,
        variable: &str,
        place: Span,
    ) -> Outcome {
        let _level = self.budget.descend()?;
        if value.is_null() || value.unknown().is_some() {
            return Ok(value.clone());
        }
        let place = value.span.or(place);
        let (kind, inner) = match constraint.expression {
            Expression::Variable(name) => (name.as_str(), None),
            Expression::FuncCall(call) => (call.name.name.as_str(), call.args.get(0)),
            _ => ("any", None),
        };
        let part =
            |value: &Value, inner| self.convert(value, constraint.part(inner), variable, place);
        let converted = match (kind, inner) {
            ("string", _) => value.text().map(Value::from),
            ("number", _) => value.number().map(Value::from),
            ("bool", _) => value.flag().map(Value::from),
            ("list" | "set", Some(inner)) if let Some(elements) = value.elements() => {
                let elements = elements.iter().map(|element| part(element, inner));
                let elements = elements.collect::<Outcome<Vec<_>>>()?;
                self.budget.spend(if kind == "set" { value.weight() } else { 0 })?;
                Some(if kind == "set" {
                    Value::set(elements)
                } else {
                    elements.into_iter().collect()
                })
            }
            ("tuple", Some(Expression::Array(types))) if let Some(elements) = value.elements() => {
                let elements = elements.iter().zip(types.iter());
                Some(elements.map(|(element, inner)| part(element, inner)).collect::<Outcome>()?)
            }
            ("map", Some(inner)) if let Some(members) = value.members() => {
                let member = |(key, value): (&Arc<str>, _)| Ok((key.clone(), part(value, inner)?));
                Some(members.iter().map(member).collect::<Outcome>()?)
            }
            ("object", Some(Expression::Object(types)))
                if value.members().is_some() || value.is_lazy() =>
            {
                Some(self.convert_object(value, constraint, types, variable, place)?)
            }
            ("list" | "set" | "tuple" | "map" | "object", Some(_)) if !value.is_lazy() => None,
            _ => Some(value.clone()),
        };
        Ok(match converted {
            Some(converted) => converted.or_at(value.span),
            None => {
                let article = if kind == "object" { "an" } else { "a" };
                let problem = format!("takes {article} {kind} here, not {}", value.kind());
                self.misfit(variable, &problem, place)
            }
        })
    }

    fn convert_object(
        &self,
        object: &Value,
        constraint: Written<'_>,
        types: &Object,
        variable: &str,
        place: Span,
    ) -> Outcome {
        let mut members = Vec::new();
        for (key, declared) in types.iter() {
            let name: Arc<str> = match constraint.file.true_key(types, key) {
                ObjectKey::Ident(name) => name.as_str().into(),
                ObjectKey::Expression(name) => name.as_str().unwrap_or_default().into(),
            };
            self.budget.spend(2 * BASE_WEIGHT + name.len())?;
            let given = match object.members() {
                Some(members) => members.get(&name).cloned(),
                None => Some(self.settle(self.access(object, &name.clone().into()))?),
            };
            let (inner, value) = match (declared.expr(), given) {
                (Expression::FuncCall(call), given) if call.name.name.as_str() == "optional" => {
                    let value = match (given.filter(|value| !value.is_null()), call.args.get(1)) {
                        (Some(given), _) => given,
                        (None, Some(default)) => {
                            self.settled(constraint.part(default), &Scope::default())?
                        }
                        (None, None) => Value::null().or_at(place),
                    };
                    (call.args.get(0).unwrap_or(declared.expr()), value)
                }
                (inner, Some(given)) => (inner, given),
                (_, None) => {
                    return Ok(self.misfit(variable, &format!("needs a `{name}` here"), place));
                }
            };
            members.push((name, self.convert(&value, constraint.part(inner), variable, place)?));
        }
        Ok(members.into_iter().collect())
    }

    fn misfit(&self, variable: &str, problem: &str, place: Span) -> Value {
        let failed = || Unknown::failed(place, &format!("variable `{variable:.80}` {problem}"));
        Value::from(self.left_blank(place).unwrap_or_else(failed)).or_at(place)
    }
}
