//! What the names in an expression stand for.

use autobus_arm::json::{Hole, Sketch, Unknown};
use hcl_edit::expr::{Expression, TraversalOperator};

use super::access::Steps;
use super::{Data, Evaluator, Memo, Outcome, Resource, Scope, Value, outside};
use crate::provider;
use crate::syntax::Written;

const UNDECLARED: &str = "is not declared in these files";

impl<'a> Evaluator<'a> {
    /// The value of a name such as `var`, with the steps that follow it.
    pub(super) fn reference(
        &self,
        written: Written<'_>,
        root: &str,
        steps: &Steps,
        scope: &Scope,
    ) -> Outcome {
        if let Some(value) = scope.bound(root) {
            return self.follow(written, value.clone(), steps, scope);
        }
        let name = |index: usize| match &**steps.get(index)? {
            TraversalOperator::GetAttr(name) => Some(name.as_str()),
            TraversalOperator::Index(Expression::String(name)) => Some(name.as_str()),
            _ => None,
        };
        let (address, taken) = match (root, name(0), name(1)) {
            ("data" | "ephemeral", Some(kind), Some(name)) => (format!("{root}.{kind}.{name}"), 2),
            (_, Some(name), _) => (format!("{root}.{name}"), 1),
            _ => return Ok(outside(root, UNDECLARED)),
        };
        self.budget.spend(address.len())?;
        let value = self.declared(scope.module, &address)?;
        self.follow(written, value, &steps[taken..], scope)
    }

    /// What an address, such as `local.name` or `module.bus`, stands for in a module instance.
    pub(crate) fn declared(&self, number: usize, address: &str) -> Outcome {
        let module = self.module(number);
        self.remember(&module.memo, address, || {
            let scope = Scope::of_module(number);
            let whole = format!("{}{address}", module.prefix);
            let block = module.declarations.blocks.get(address);
            match (address.split_once('.').unwrap_or_default(), block) {
                (("var", name), _) => self.variable(&module, name, block),
                (("terraform", "workspace"), _) => self.variable(&self.module(0), address, None),
                (("path", "module"), _) => {
                    Ok(self.library.folder(module.id).to_string_lossy()[..].into())
                }
                (("local", name), _) => match module.declarations.locals.get(name) {
                    Some(&local) => self.evaluate(local, &scope),
                    None => Ok(outside(&whole, UNDECLARED)),
                },
                (("output", _), Some(block)) => block
                    .attribute("value")
                    .map_or(Ok(Value::null()), |it| self.evaluate(it, &scope)),
                (("module", _), Some(block)) => self.module_instances(number, block, &whole),
                (_, Some(block)) => self.resource_instances(number, block, &whole),
                // Its type still tells what its id is.
                (("data", rest), None) if rest.starts_with("azurerm_") => {
                    self.add_undeclared(rest.split('.').next().unwrap_or_default(), whole)
                }
                ((kind, _), None) if kind.starts_with("azurerm_") => {
                    self.add_undeclared(kind, whole)
                }
                (_, None) => Ok(outside(&whole, UNDECLARED)),
            }
        })
    }

    pub(super) fn output(&self, module: usize, name: &str) -> Outcome {
        self.declared(module, &format!("output.{name}"))
    }

    /// An attribute of a resource or, if it is undeclared and so may have a count, an instance of it.
    pub(super) fn resource_member(&self, number: usize, key: &Value) -> Outcome {
        const ATTRIBUTES: [&str; 4] = ["id", "name", "location", "resource_group_name"];
        let resource = self.resource(number);
        let name = key.as_str().filter(|name| {
            resource.declared.is_some()
                || resource.address.ends_with(']')
                || ATTRIBUTES.contains(name)
        });
        match name {
            Some(name) => self.attribute(number, name),
            None => self.any_instance(number, key),
        }
    }

    fn attribute(&self, number: usize, name: &str) -> Outcome {
        let resource = self.resource(number);
        self.remember(&resource.memo, name, || {
            let known = match name {
                "id" => self.id(number, &resource)?,
                _ => self.argument(&resource, name)?.filter(|value| !value.is_null()),
            };
            Ok(known.unwrap_or_else(|| resource.unknown_attribute(name)))
        })
    }

    /// Whichever instance of the same block as the resource `number` has this key.
    pub(super) fn any_instance(&self, number: usize, key: &Value) -> Outcome {
        let sibling = self.resource(number);
        let block = match sibling.address.rsplit_once('[') {
            Some((block, _)) if sibling.address.ends_with(']') => block,
            _ => &sibling.address,
        };
        let key = key.sketch().unwrap_or_default();
        self.add_undeclared(&sibling.kind, format!("{block}[{key:#}]"))
    }

    fn add_undeclared(&self, kind: &str, address: String) -> Outcome {
        self.budget.add_instances(1)?;
        self.budget.spend(address.len())?;
        let kind = kind.to_owned();
        let resource =
            Resource { kind, address, declared: None, doubt: None, memo: Memo::default() };
        Ok(self.add_resource(resource))
    }

    pub(super) fn add_resource(&self, resource: Resource<'a>) -> Value {
        let mut resources = self.resources.borrow_mut();
        resources.push(resource.into());
        Data::Resource(resources.len() - 1).into()
    }

    /// The value of one of a resource's arguments, if it is written.
    pub(crate) fn argument(&self, resource: &Resource<'_>, name: &str) -> Outcome<Option<Value>> {
        let Some((block, scope)) = &resource.declared else { return Ok(None) };
        let Some(mut written) = block.attribute(name) else { return Ok(None) };
        // What is encoded would lose its places, and be unknown as a whole if a part were.
        if let Expression::FuncCall(call) = written.expression
            && (name, call.name.name.as_str()) == ("body", "jsonencode")
            && let Some(inner) = call.args.get(0)
        {
            written = written.part(inner);
        }
        self.settled(written, scope).map(Some)
    }

    fn id(&self, number: usize, resource: &Resource<'_>) -> Outcome<Option<Value>> {
        let provider =
            resource.declared.as_ref().and_then(|(block, _)| block.attribute("provider"));
        let subscription = match provider {
            Some(alias) => Hole::Named(format!("subscription of {}", alias.text()).into()),
            None => Hole::Subscription,
        };
        let mut failure = None;
        let argument = |name: &str| {
            let value = self.attribute(number, name).unwrap_or_else(|fault| {
                failure = Some(fault);
                Value::null()
            });
            match value.sketch().filter(|sketch| !sketch.is_empty()) {
                Some(sketch) => sketch,
                None => Sketch::from(Hole::computed((&resource.address, name))),
            }
        };
        let sketch = provider::id_of(&resource.kind, subscription, argument);
        if let Some(fault) = failure {
            return Err(fault);
        }
        let Some(sketch) = sketch else { return Ok(None) };
        if resource.declared.as_ref().is_some_and(|(block, _)| block.kind() == "resource") {
            self.by_id.borrow_mut().insert(sketch.key(), number);
        }
        Ok(match sketch.known() {
            Some(id) => Some(id.into()),
            None => {
                resource.unknown_attribute("id").gap().map(|gap| Unknown { sketch, gap }.into())
            }
        })
    }
}

impl Resource<'_> {
    fn unknown_attribute(&self, name: &str) -> Value {
        let reason = match &self.declared {
            Some((block, _)) if block.kind() == "data" => "comes from a data source",
            Some(_) => "is known only once it is applied",
            None => "cannot be worked out from these files",
        };
        outside(&format!("{}.{name}", self.address), reason)
    }
}
