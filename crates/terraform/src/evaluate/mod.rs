//! Terraform's language, evaluated lazily: a local, an argument or an output is worked out when a
//! setting asks for it, and once. So a mistake or a gap elsewhere in a module costs nothing.
//!
//! The parts of this module are one evaluator, split by what they evaluate.

mod access;
mod budget;
mod expression;
mod functions;
mod instances;
mod names;
mod template;
mod types;
mod value;
mod variables;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use autobus_arm::json::{Gap, Hole, Sketch, Span, Unknown};

use self::budget::Budget;
pub(crate) use self::budget::{Fault, Outcome};
pub(crate) use self::value::{Data, Value};
pub use self::variables::Variables;
use crate::syntax::{Block, Declarations, Written};
use crate::{Error, FileId, Library, ModuleId};

/// One evaluation of one root module.
pub(crate) struct Evaluator<'a> {
    pub(crate) library: &'a Library,
    pub(crate) budget: Budget,
    /// The values given for the root module's variables.
    given: HashMap<String, variables::Given<'a>>,
    declarations: RefCell<HashMap<ModuleId, Rc<Declarations<'a>>>>,
    /// The root module is the first.
    modules: RefCell<Vec<Rc<ModuleInstance<'a>>>>,
    resources: RefCell<Vec<Rc<Resource<'a>>>>,
    /// The number of each resource whose id was asked for, by the key of that id.
    by_id: RefCell<HashMap<Sketch, usize>>,
    /// The root module's variables that took a default of null, `""`, `[]` or `{}`, by its place.
    blank_defaults: RefCell<HashMap<Span, String>>,
    /// The names under which the root module asked for a value without declaring it.
    undeclared: RefCell<BTreeSet<String>>,
}

/// The root module, or one instance of a `module` block.
pub(crate) struct ModuleInstance<'a> {
    pub(crate) id: ModuleId,
    pub(crate) declarations: Rc<Declarations<'a>>,
    /// What the addresses in it start with: `module.bus["eu"].`, or nothing for the root.
    prefix: String,
    depth: usize,
    /// The block that calls it, and the scope of that block's arguments.
    call: Option<(Block<'a>, Scope)>,
    /// The unknown count on which it hangs whether it is deployed.
    pub(crate) doubt: Option<Value>,
    memo: Memo,
}

/// One instance of a resource or a data source.
pub(crate) struct Resource<'a> {
    /// The provider's type.
    pub(crate) kind: String,
    pub(crate) address: String,
    /// Its block and the scope of that block's arguments, unless it is undeclared.
    pub(crate) declared: Option<(Block<'a>, Scope)>,
    /// The unknown count on which it hangs whether it is deployed.
    pub(crate) doubt: Option<Value>,
    memo: Memo,
}

/// Values by name. `None` stands for one that is being worked out.
type Memo = RefCell<HashMap<String, Option<Value>>>;

/// The names that an expression can use.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// The number of the module instance.
    module: usize,
    innermost: Option<Rc<Binding>>,
}

/// A name of a loop, such as `each`.
struct Binding {
    name: String,
    value: Value,
    outer: Option<Rc<Binding>>,
}

impl Scope {
    /// The top level of a module instance.
    pub(crate) fn of_module(module: usize) -> Self {
        Self { module, innermost: None }
    }

    pub(crate) fn with(&self, name: &str, value: Value) -> Self {
        let binding = Binding { name: name.to_owned(), value, outer: self.innermost.clone() };
        Self { module: self.module, innermost: Some(Rc::new(binding)) }
    }

    /// With `name.key` and `name.value`, as `for_each` gives them.
    pub(crate) fn with_entry(&self, name: &str, key: Value, value: Value) -> Self {
        self.with(name, [("key".into(), key), ("value".into(), value)].into_iter().collect())
    }

    fn bound(&self, name: &str) -> Option<&Value> {
        std::iter::successors(self.innermost.as_deref(), |binding| binding.outer.as_deref())
            .find(|binding| binding.name == name)
            .map(|binding| &binding.value)
    }
}

impl<'a> Evaluator<'a> {
    /// Starts on a root module. Where two of its files declare the same thing, `preferred` holds.
    pub(crate) fn new(
        library: &'a Library,
        root: ModuleId,
        preferred: Option<FileId>,
        variables: &'a Variables,
    ) -> Result<Self, Error> {
        let root_instance = ModuleInstance {
            id: root,
            declarations: Rc::new(library.declarations(root, preferred)),
            prefix: String::new(),
            depth: 0,
            call: None,
            doubt: None,
            memo: Memo::default(),
        };
        Ok(Self {
            library,
            budget: Budget::default(),
            given: variables.by_name(library, root)?,
            declarations: RefCell::default(),
            modules: RefCell::new(vec![Rc::new(root_instance)]),
            resources: RefCell::default(),
            by_id: RefCell::default(),
            blank_defaults: RefCell::default(),
            undeclared: RefCell::default(),
        })
    }

    pub(crate) fn module(&self, number: usize) -> Rc<ModuleInstance<'a>> {
        self.modules.borrow()[number].clone()
    }

    pub(crate) fn resource(&self, number: usize) -> Rc<Resource<'a>> {
        self.resources.borrow()[number].clone()
    }

    /// The number of the resource whose id was asked for and has this key.
    pub(crate) fn resource_with_id(&self, key: &Sketch) -> Option<usize> {
        self.by_id.borrow().get(key).copied()
    }

    /// The value of an expression, in which a mistake becomes an unknown. The only fault is a limit.
    pub(crate) fn settled(&self, written: Written<'_>, scope: &Scope) -> Outcome {
        self.settle(self.evaluate(written, scope))
    }

    fn settle(&self, outcome: Outcome) -> Outcome {
        let Err(Fault::Wrong { message, span, operands }) = outcome else { return outcome };
        let unknown = operands.iter().find_map(|&operand| self.left_blank(operand));
        Ok(Value::from(unknown.unwrap_or_else(|| Unknown::failed(span, &message))).or_at(span))
    }

    /// The unknown that the value written at `span` stands for, if it is a variable's blank default.
    ///
    /// A module for others to call often has such defaults where it needs a value. That it fails with
    /// them is no mistake in it.
    pub(crate) fn left_blank(&self, span: Span) -> Option<Unknown> {
        self.blank_defaults.borrow().get(&span).map(|name| unset(name))
    }

    /// Works a value out when first asked for, and once.
    fn remember(&self, memo: &Memo, name: &str, work: impl FnOnce() -> Outcome) -> Outcome {
        match memo.borrow().get(name) {
            Some(Some(value)) => return Ok(value.clone()),
            Some(None) => return Err(Fault::wrong(format!("`{name}` depends on itself"), [])),
            None => {}
        }
        let _level = self.budget.descend()?;
        memo.borrow_mut().insert(name.to_owned(), None);
        let value = self.settle(work())?;
        memo.borrow_mut().insert(name.to_owned(), Some(value.clone()));
        Ok(value)
    }
}

/// A variable of the root module that has no value.
fn unset(name: &str) -> Unknown {
    Unknown::new(Hole::Input(name.into()), Gap::Variable(name.to_owned()))
}

/// What has one value under `address`, which the files do not give. `reason` goes on from its name.
fn outside(address: &str, reason: &str) -> Value {
    let gap = Gap::Outside(format!("`{address:.200}` {reason}").into());
    Unknown::new(Hole::Named(address.into()), gap).into()
}
