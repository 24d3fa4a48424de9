//! Finds the settings in the JSON of `terraform show` for a plan or a state, and in a state file.

use std::collections::HashMap;

use autobus_arm::autoscale::{Found, Survey};
use autobus_arm::json::{Data, Gap, Hole, Lookup, Node, Sketch, Unknown};
use autobus_arm::{NAMESPACE_TYPE, metrics};

use crate::read::ignores_size;
use crate::{Library, ModuleId, provider};

/// The most text that is read as a plan or a state.
pub const MAX_PLAN_BYTES: usize = 64 << 20;

/// How many variables and outputs a reference is followed through.
const MAX_HOPS: usize = 16;

/// Whether a JSON document is one of Terraform's.
pub fn is_plan(document: &Node) -> bool {
    let has = |key| document.member(key).is_some();
    // The JSON of an empty state has nothing else.
    has("terraform_version") || has("format_version") && document.members().len() == 1
}

/// The settings that a state has, or that applying a plan would leave.
///
/// Neither shows a `lifecycle`. That is looked up in `module`, if the files of the root module are at hand.
pub fn read_plan(document: &Node, module: Option<(&Library, ModuleId)>) -> Survey {
    let plan = Plan::new(document);
    let namespace_of = |instance: &Instance| {
        let argument = |name: &str| instance.arguments.member(name).cloned();
        let target = provider::target(&instance.kind, instance.arguments.span, argument)?;
        // The size of another service's resource is in its state even if no argument sets it.
        (target.at("sku.name").is_some() || instance.is_resized).then_some(target)
    };
    let namespaces: HashMap<_, _> = (plan.instances.iter())
        .filter_map(|instance| Some((namespace_of(instance)?, instance)))
        .map(|(namespace, instance)| (plan.id(instance).key(), (namespace, instance)))
        .collect();
    let found = |instance: &Instance| {
        let dialect = provider::setting_dialect(&instance.kind, |name| {
            instance.arguments.member(name).cloned()
        })?;
        let setting = plan.with_ids(instance, &provider::setting(dialect, &instance.arguments));
        let mut may_keep_size = false;
        let found = Found::beside(&setting, |target| {
            let (namespace, instance) = namespaces.get(target)?;
            let is_ignored =
                module.and_then(|(library, root)| instance.ignores_size(library, root));
            may_keep_size = is_ignored.is_none() && !instance.is_resized;
            match is_ignored {
                Some(true) if !instance.is_resized => Some(provider::without_capacity(namespace)),
                _ => Some(namespace.clone()),
            }
        });
        Some(Found { dialect, may_keep_size, address: Some(instance.address()), ..found })
    };
    Survey { settings: plan.instances.iter().filter_map(found).collect(), ..Survey::default() }
}

struct Plan<'a> {
    instances: Vec<Instance>,
    /// The numbers of the instances of each block, by its module's address and its own.
    by_block: HashMap<(String, String), Vec<usize>>,
    configuration: Option<&'a Node>,
}

/// One instance of a managed resource.
struct Instance {
    /// `module.bus["eu"].module.inner`, or nothing.
    module: String,
    kind: String,
    name: String,
    /// `[0]`, `["eu"]`, or nothing.
    index: String,
    arguments: Node,
    /// Whether the plan changes the size that it has.
    is_resized: bool,
}

impl Instance {
    /// `entry` names a resource and `indexed` one instance of it, in any of the three layouts.
    fn new(entry: &Node, module: &str, indexed: &Node, arguments: Node) -> Option<Self> {
        let text = |key| entry.member(key).and_then(Node::as_str).unwrap_or_default().to_owned();
        let index = indexed.member("index").or(indexed.member("index_key"));
        (text("mode") != "data" && indexed.member("deposed").is_none()).then(|| Self {
            module: module.to_owned(),
            kind: text("type"),
            name: text("name"),
            index: index.map(|index| format!("[{}]", index.to_value())).unwrap_or_default(),
            arguments,
            is_resized: false,
        })
    }

    fn block(&self) -> String {
        format!("{}.{}", self.kind, self.name)
    }

    fn address(&self) -> String {
        let address = format!("{}.{}{}", self.module, self.block(), self.index);
        address.trim_start_matches('.').to_owned()
    }

    fn ignores_size(&self, library: &Library, root: ModuleId) -> Option<bool> {
        let module = calls(&self.module).into_iter().try_fold(root, |module, (name, _)| {
            let declarations = library.declarations(module, None);
            let source = declarations.blocks.get(&format!("module.{name}"))?.attribute("source")?;
            library.module_at(module, source.expression.as_str()?)
        })?;
        library.declarations(module, None).blocks.get(&self.block()).map(ignores_size)
    }
}

/// The name of each call in a module's address, with the address of the module that makes the call.
fn calls(address: &str) -> Vec<(&str, &str)> {
    let starts = address.match_indices("module.").map(|(at, word)| (at, at + word.len()));
    // A key in quotes may have anything in it.
    let outside_keys = starts.filter(|&(at, _)| {
        let before = &address[..at];
        before.is_empty() || before.ends_with('.') && before.matches('"').count().is_multiple_of(2)
    });
    let call = |(at, name): (usize, usize)| {
        (
            address[name..].split(['.', '[']).next().unwrap_or_default(),
            address[..at].trim_end_matches('.'),
        )
    };
    outside_keys.take(MAX_HOPS * 2).map(call).collect()
}

fn list<'a>(holder: &'a Node, path: &str) -> &'a [Node] {
    holder.at(path).map_or(&[], Node::elements)
}

fn text<'a>(holder: &'a Node, key: &str) -> &'a str {
    holder.member(key).and_then(Node::as_str).unwrap_or_default()
}

impl<'a> Plan<'a> {
    fn new(document: &'a Node) -> Self {
        let mut instances = Vec::new();
        for entry in list(document, "resource_changes") {
            let Some(after) = entry.at("change.after") else { continue };
            let arguments = with_unknowns(after, entry.at("change.after_unknown"));
            let size = provider::size_argument(text(entry, "type"));
            let capacity = |when| entry.at(&format!("change.{when}.{}", size?))?.as_integer();
            let is_resized =
                capacity("before").is_some_and(|before| Some(before) != capacity("after"));
            let instance = Instance::new(entry, text(entry, "module_address"), entry, arguments);
            instances.extend(instance.map(|instance| Instance { is_resized, ..instance }));
        }
        let mut modules = Vec::from_iter(document.at("values.root_module"));
        while let Some(module) = modules.pop() {
            instances.extend(list(module, "resources").iter().filter_map(|entry| {
                Instance::new(
                    entry,
                    text(module, "address"),
                    entry,
                    entry.member("values")?.clone(),
                )
            }));
            modules.extend(list(module, "child_modules").iter().rev());
        }
        for entry in list(document, "resources") {
            instances.extend(list(entry, "instances").iter().filter_map(|one| {
                Instance::new(entry, text(entry, "module"), one, one.member("attributes")?.clone())
            }));
        }
        let mut by_block = HashMap::<_, Vec<_>>::new();
        for (number, instance) in instances.iter().enumerate() {
            by_block.entry((instance.module.clone(), instance.block())).or_default().push(number);
        }
        Self { instances, by_block, configuration: document.at("configuration.root_module") }
    }

    /// As much as is known of an instance's id.
    fn id(&self, instance: &Instance) -> Sketch {
        let argument = |name: &str| match instance.arguments.member(name).and_then(Node::as_str) {
            Some(text) => text.into(),
            None => Hole::Named(format!("{}.{name}", instance.address()).into()).into(),
        };
        match instance.arguments.member("id").and_then(Node::as_str) {
            Some(id) => id.into(),
            None => provider::id_of(&instance.kind, Hole::Subscription, argument)
                .unwrap_or_else(|| argument("id")),
        }
    }

    /// A setting with a sketch for each id that is known only once the plan is applied.
    fn with_ids(&self, instance: &Instance, setting: &Node) -> Node {
        let Some(properties) = setting.member("properties") else { return setting.clone() };
        let Some(open) = properties.member("targetResourceUri").filter(|it| it.unknown().is_some())
        else {
            return setting.clone();
        };
        let expression = self.module(&instance.module).and_then(|module| {
            let mut blocks = list(module, "resources").iter();
            let block = blocks.find(|block| text(block, "address") == instance.block())?;
            block.at("expressions.target_resource_id").or(block.at("expressions.body"))
        });
        let referent =
            expression.and_then(|it| self.referent(&instance.module, it, &instance.index, 0));
        let sketch = match referent {
            Some(referent) => self.id(referent),
            None => Hole::computed((&instance.module, instance.block(), &instance.index)).into(),
        };
        let is_namespace = sketch.is_type(NAMESPACE_TYPE);
        let target = Node { span: open.span, ..Unknown { sketch, gap: after_apply() }.into() };
        let properties = aim_rules(properties, &target, is_namespace);
        setting.with("properties", Some(properties.with("targetResourceUri", Some(target))))
    }

    /// The configuration of the module at an address.
    fn module(&self, address: &str) -> Option<&'a Node> {
        calls(address).into_iter().try_fold(self.configuration?, |module, (name, _)| {
            module.member("module_calls")?.member(name)?.member("module")
        })
    }

    /// The instance that an expression in `module` refers to, if it is plain which. A plan lists what
    /// each expression refers to, but leaves out locals.
    fn referent(
        &self,
        module: &str,
        expression: &Node,
        index: &str,
        hops: usize,
    ) -> Option<&Instance> {
        // The first reference is the most exact form of the first thing referred to.
        let reference =
            list(expression, "references").first()?.as_str().filter(|_| hops < MAX_HOPS)?;
        let (kind, rest) = reference.split_once('.')?;
        let (name, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        let (key, attribute) = rest.split_at(rest.rfind(']').map_or(0, |end| end + 1));
        match kind {
            "var" => {
                let (call, caller) = *calls(module).last()?;
                let arguments = self.module(caller)?.member("module_calls")?.member(call)?;
                let own = module
                    .strip_prefix(caller)?
                    .find('[')
                    .map_or("", |at| &module[caller.len() + at..]);
                self.referent(caller, arguments.member("expressions")?.member(name)?, own, hops + 1)
            }
            "module" => {
                let called = format!("{module}.module.{name}{key}");
                let called = called.trim_start_matches('.');
                let output =
                    self.module(called)?.member("outputs")?.member(attribute.split('.').nth(1)?)?;
                self.referent(called, output.member("expression")?, "", hops + 1)
            }
            _ => {
                let numbers = self.by_block.get(&(module.to_owned(), format!("{kind}.{name}")))?;
                let mut candidates = numbers.iter().map(|&number| &self.instances[number]);
                let wanted = if key.is_empty() { index } else { key };
                candidates.find(|candidate| candidate.index == wanted || numbers.len() == 1)
            }
        }
    }
}

/// Takes a rule whose resource is unknown to read the target, if its metric can be the target's. A plan
/// says nothing of what `dynamic` blocks refer to, so the metric is all there is to go by.
fn aim_rules(node: &Node, target: &Node, is_namespace: bool) -> Node {
    if let Some(open) = node.member("metricResourceUri").filter(|it| it.unknown().is_some()) {
        let metric = text(node, "metricName");
        let is_load = ["cpu", "memory"].iter().any(|word| metric.to_lowercase().contains(word));
        let is_own = if is_namespace { metrics::find(metric).is_some() } else { is_load };
        let id = if is_own { Node { span: open.span, ..target.clone() } } else { open.clone() };
        return node.with("metricResourceUri", Some(id));
    }
    let aimed = match &node.data {
        Data::Array(elements) => {
            elements.iter().map(|it| aim_rules(it, target, is_namespace)).collect()
        }
        Data::Object(members) => members
            .iter()
            .map(|(key, it)| (key.clone(), aim_rules(it, target, is_namespace)))
            .collect(),
        _ => node.clone(),
    };
    Node { span: node.span, ..aimed }
}

fn after_apply() -> Gap {
    Gap::Outside("the plan leaves a value open until it is applied".into())
}

/// A planned value, with an unknown wherever `marks`, which has the same shape, has `true`.
fn with_unknowns(value: &Node, marks: Option<&Node>) -> Node {
    let Some(marks) = marks else { return value.clone() };
    let merged = match (&marks.data, &value.data) {
        (Data::Bool(true), _) => {
            return Node {
                span: marks.span,
                ..Unknown::new(Hole::computed(marks.span), after_apply()).into()
            };
        }
        (Data::Array(marks), Data::Array(elements)) => elements
            .iter()
            .enumerate()
            .map(|(index, it)| with_unknowns(it, marks.get(index)))
            .collect(),
        (Data::Object(marks), Data::Object(members)) => {
            let mut marks: HashMap<_, _> = marks.iter().map(|(key, marks)| (key, marks)).collect();
            let mut members: Vec<_> = members
                .iter()
                .map(|(key, it)| (key.clone(), with_unknowns(it, marks.remove(key))))
                .collect();
            let mut absent = Vec::from_iter(marks);
            absent.sort_by_key(|(key, _)| *key);
            let absent = absent.into_iter();
            members.extend(
                absent.map(|(key, marks)| {
                    (key.clone(), with_unknowns(&Node::default(), Some(marks)))
                }),
            );
            members.into_iter().collect()
        }
        _ => value.clone(),
    };
    Node { span: value.span, ..merged }
}
