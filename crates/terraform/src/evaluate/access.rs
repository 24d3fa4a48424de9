//! `value.name`, `value[key]` and `value[*]`.

use autobus_arm::json::{Hole, Unknown};
use autobus_arm::words::did_you_mean;
use hcl_edit::Decorated;
use hcl_edit::expr::{Expression, Traversal, TraversalOperator};

use super::expression::{blocked, key_text, mismatch};
use super::value::{BASE_WEIGHT, cause};
use super::{Data, Evaluator, Fault, Outcome, Scope, Value};
use crate::syntax::Written;

/// The steps of a traversal.
pub(super) type Steps = [Decorated<TraversalOperator>];

impl Evaluator<'_> {
    pub(super) fn traversal(
        &self,
        written: Written<'_>,
        path: &Traversal,
        scope: &Scope,
    ) -> Outcome {
        match &path.expr {
            Expression::Variable(name) => self.reference(written, name, &path.operators, scope),
            start => {
                let start = self.evaluate(written.part(start), scope)?;
                self.follow(written, start, &path.operators, scope)
            }
        }
    }

    pub(super) fn follow(
        &self,
        written: Written<'_>,
        mut value: Value,
        mut steps: &Steps,
        scope: &Scope,
    ) -> Outcome {
        while let Some((step, rest)) = steps.split_first() {
            steps = rest;
            let key = match &**step {
                TraversalOperator::GetAttr(name) => name.as_str().into(),
                TraversalOperator::LegacyIndex(index) => (**index as f64).into(),
                TraversalOperator::Index(key) => self.evaluate(written.part(key), scope)?,
                splat => {
                    // `[*]` takes all that follows into each element, and `.*` only the names.
                    let is_inside = |step: &&Decorated<TraversalOperator>| {
                        matches!(splat, TraversalOperator::FullSplat(_))
                            || matches!(
                                ***step,
                                TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_)
                            )
                    };
                    let inside;
                    (inside, steps) = rest.split_at(rest.iter().take_while(is_inside).count());
                    value = self.splat(written, &value, inside, scope)?;
                    continue;
                }
            };
            value = self.access(&value, &key)?;
        }
        Ok(value)
    }

    fn splat(&self, written: Written<'_>, value: &Value, steps: &Steps, scope: &Scope) -> Outcome {
        let _level = self.budget.descend()?;
        let elements = match &value.data {
            Data::Unknown(unknown) => return Ok(blocked(written, value, unknown)),
            Data::Null => &[],
            Data::Uncounted(one, _) => std::slice::from_ref(&**one),
            _ => value.elements().unwrap_or(std::slice::from_ref(value)),
        };
        self.budget.spend(elements.len() * BASE_WEIGHT)?;
        elements.iter().map(|element| self.follow(written, element.clone(), steps, scope)).collect()
    }

    /// The member or the element of `value` at `key`.
    pub(super) fn access(&self, value: &Value, key: &Value) -> Outcome {
        self.budget.spend(key.weight())?;
        match (&value.data, key.unknown()) {
            (Data::Uncounted(one, _), _) => Ok((**one).clone()),
            (Data::Unknown(unknown), None) => {
                self.budget.spend(value.weight())?;
                Ok(part_of(unknown, &key_text(key)?).into())
            }
            (Data::Resource(number), _) => self.resource_member(*number, key),
            (_, Some(_)) => match value.children().next().map(|first| &first.data) {
                Some(Data::Resource(number)) => Ok(self.any_instance(*number, key)?),
                _ => Ok(match cause([key.gap(), value.gap()].into_iter().flatten()) {
                    Some(gap) => Value::computed("[]", &[value.clone(), key.clone()], gap),
                    None => key.clone(),
                }),
            },
            (Data::Module(number), None) => self.output(*number, &key_text(key)?),
            (Data::Map(members), None) => {
                let name = key_text(key)?;
                members.get(&name).cloned().ok_or_else(|| {
                    const CANDIDATES: usize = 16;
                    let known = members.keys().take(CANDIDATES).map(|known| &**known);
                    let hint = did_you_mean(&name, known);
                    _ = self.budget.spend(CANDIDATES * name.len().min(64) * BASE_WEIGHT / 8);
                    Fault::wrong(format!("this map has no `{name:.80}`{hint}"), [value, key])
                })
            }
            (Data::List(elements), None) => {
                let index = key.integer().ok_or_else(|| mismatch("a whole number", key))?;
                let element = usize::try_from(index).ok().and_then(|index| elements.get(index));
                element.cloned().ok_or_else(|| {
                    let length = elements.len();
                    Fault::wrong(format!("a list of {length} has no element {index}"), [value, key])
                })
            }
            _ => Err(mismatch("a map or a list", value)),
        }
    }
}

/// A part of an unknown is unknown too, and the same whenever it is asked for.
fn part_of(whole: &Unknown, key: &str) -> Unknown {
    let hole = match whole.sketch.as_hole() {
        Some(Hole::Input(name)) => Hole::Named(format!("var.{name}.{key}").into()),
        Some(Hole::Named(name)) => Hole::Named(format!("{name}.{key}").into()),
        _ => Hole::computed((&whole.sketch, key)),
    };
    Unknown::new(hole, whole.gap.clone())
}
