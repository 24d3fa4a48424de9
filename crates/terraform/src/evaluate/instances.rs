//! `count` and `for_each`: from a block to its instances.

use std::rc::Rc;
use std::sync::Arc;

use autobus_arm::json::{Hole, Unknown};

use super::budget::{Limit, MAX_MODULE_DEPTH};
use super::expression::mismatch;
use super::{Data, Evaluator, Memo, ModuleInstance, Outcome, Resource, Scope, Value, outside};
use crate::library::is_local;
use crate::syntax::Block;

/// One instance in the making.
struct Turn {
    /// What follows the block's address in the instance's: `[0]`, `["eu"]` or nothing.
    suffix: String,
    scope: Scope,
    doubt: Option<Value>,
}

impl<'a> Evaluator<'a> {
    /// A resource or a data source, as expressions see it: one instance, or a list or a map of them.
    pub(super) fn resource_instances(
        &self,
        module: usize,
        block: &Block<'a>,
        address: &str,
    ) -> Outcome {
        self.repeat(module, block, address, |Turn { suffix, scope, doubt }| {
            self.add_resource(Resource {
                kind: block.label(0).to_owned(),
                address: format!("{address}{suffix}"),
                declared: Some((block.clone(), scope)),
                doubt,
                memo: Memo::default(),
            })
        })
    }

    /// The same for a `module` block, which is unknown unless its files are at hand.
    pub(super) fn module_instances(
        &self,
        module: usize,
        block: &Block<'a>,
        address: &str,
    ) -> Outcome {
        let caller = self.module(module);
        let source = block.attribute("source").and_then(|source| source.expression.as_str());
        let Some(id) = source.and_then(|source| self.library.module_at(caller.id, source)) else {
            let is_local = source.is_some_and(is_local);
            let reason =
                if is_local { "is in a folder that was not found" } else { "is a remote module" };
            return Ok(outside(address, reason));
        };
        if caller.depth == MAX_MODULE_DEPTH {
            return Err(super::Fault::Limit(Limit::Modules, block.span()));
        }
        let parse = || Rc::new(self.library.declarations(id, None));
        let declarations = self.declarations.borrow_mut().entry(id).or_insert_with(parse).clone();
        self.repeat(module, block, address, |Turn { suffix, scope, doubt }| {
            let mut modules = self.modules.borrow_mut();
            modules.push(Rc::new(ModuleInstance {
                id,
                declarations: declarations.clone(),
                prefix: format!("{address}{suffix}."),
                depth: caller.depth + 1,
                call: Some((block.clone(), scope)),
                doubt,
                memo: Memo::default(),
            }));
            Data::Module(modules.len() - 1).into()
        })
    }

    fn repeat(
        &self,
        module: usize,
        block: &Block<'a>,
        address: &str,
        make: impl Fn(Turn) -> Value,
    ) -> Outcome {
        let scope = Scope::of_module(module);
        let inherited = self.module(module).doubt.clone();
        let turn = |suffix: String, scope| {
            self.budget.spend(address.len() + suffix.len())?;
            Ok(make(Turn { suffix, scope, doubt: inherited.clone() }))
        };
        let with_index =
            |index| scope.with("count", [("index".into(), index)].into_iter().collect());
        let (written, is_counted) = match (block.attribute("count"), block.attribute("for_each")) {
            (Some(count), _) => (count, true),
            (None, Some(for_each)) => (for_each, false),
            (None, None) => {
                self.budget.add_instances(1)?;
                return turn(String::new(), scope);
            }
        };
        let over = self.settle(self.evaluate(written, &scope).and_then(|over| {
            match (is_counted, over.gap()) {
                (_, Some(_)) => Ok(over),
                (true, _) if over.integer().is_some_and(|count| count >= 0) => Ok(over),
                (true, _) => {
                    Err(mismatch("a whole number, 0 or more,", &over).or_at(written.span()))
                }
                (false, _) => keyed(over).map_err(|fault| fault.or_at(written.span())),
            }
        }))?;
        let at_limit = |limit| super::Fault::Limit(limit, written.span());
        if let Some(gap) = over.gap() {
            self.budget.add_instances(1).map_err(at_limit)?;
            // A fingerprint and not a name, since it stands for several values.
            let part =
                |name| Value::from(Unknown::new(Hole::computed((address, name)), gap.clone()));
            let scope = match &over.data {
                _ if is_counted => with_index(part("index")),
                Data::Uncounted(one, _) => scope.with_entry("each", part("key"), (**one).clone()),
                _ => scope.with_entry("each", part("key"), part("value")),
            };
            let doubt = part("count").or_at(written.span());
            let one = make(Turn { suffix: "[*]".to_owned(), scope, doubt: Some(doubt) });
            let unknown = Arc::new(Unknown::new(Hole::computed(address), gap));
            return Ok(Data::Uncounted(Rc::new(one), unknown).into());
        }
        match over.members() {
            Some(members) => {
                self.budget.add_instances(members.len()).map_err(at_limit)?;
                let instance = |(key, value): (&Arc<str>, &Value)| {
                    let scope = scope.with_entry("each", key.clone().into(), value.clone());
                    Ok((key.clone(), turn(format!("[{key:?}]"), scope)?))
                };
                members.iter().map(instance).collect()
            }
            None => {
                let count = over.integer().unwrap_or_default() as usize;
                self.budget.add_instances(count).map_err(at_limit)?;
                (0..count)
                    .map(|index| turn(format!("[{index}]"), with_index(index.into())))
                    .collect()
            }
        }
    }
}

/// What a `for_each` runs over, as a map. A set of strings is one from each to itself.
fn keyed(over: Value) -> Outcome {
    if over.members().is_some() {
        return Ok(over);
    }
    let wanted = || mismatch("a map or a set of strings", &over);
    let elements = over.elements().ok_or_else(wanted)?;
    if let Some(unknown) = elements.iter().find(|element| element.gap().is_some()) {
        return Ok(unknown.clone());
    }
    elements
        .iter()
        .map(|element| Ok((element.text().ok_or_else(wanted)?, element.clone())))
        .collect()
}
