//! Which resources a template declares, what they are called, and in which order they go.

use std::collections::HashMap;
use std::sync::Arc;

use super::Error;
use super::evaluate::{
    Binding, BindingKind, Fault, Frame, Iterations, Outcome, loop_bindings, with_span,
};
use super::functions::{Destination, provider_path, text_or_sketch};
use crate::json::{Data, Lookup, Node, Sketch};

/// One turn of one resource's declaration, before its body is evaluated.
pub(super) struct Instance {
    pub(super) declaration: Node,
    pub(super) bindings: Vec<Binding>,
    /// The whole type, and the whole name with those of its parents.
    pub(super) kind: Node,
    pub(super) name: Node,
    pub(super) id: Node,
    /// Where it goes, which a nested deployment may choose.
    pub(super) destination: Destination,
    pub(super) presence: Presence,
    /// Its key, in a template with symbolic names, and its index if it is in a loop.
    symbol: Option<Arc<str>>,
    index: Option<usize>,
}

#[derive(Clone)]
pub(super) enum Presence {
    Deployed,
    /// Whether it is deployed hangs on this unknown condition or count.
    Conditional(Node),
    /// Its condition is false.
    Skipped,
    /// It is only referred to.
    Existing,
}

/// The resources of a template under every name by which `dependsOn` and `reference()` may mean them.
#[derive(Default)]
pub(super) struct ResourceIndex {
    names: HashMap<Sketch, Vec<usize>>,
    entries: Vec<Entry>,
}

/// What expressions can learn about a resource of their own template.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) id: Node,
    pub(super) kind: Node,
    pub(super) name: Node,
    /// Its evaluated body, once its turn has come. A nested deployment's holds its outputs.
    pub(super) body: Option<Node>,
}

impl ResourceIndex {
    /// Enters instances, and returns the number of the first.
    pub(super) fn enter(&mut self, instances: &[Instance]) -> usize {
        let first = self.entries.len();
        for instance in instances {
            for name in instance.names() {
                let numbers = self.names.entry(name).or_default();
                if numbers.last() != Some(&self.entries.len()) {
                    numbers.push(self.entries.len());
                }
            }
            let Instance { id, kind, name, .. } = instance;
            self.entries.push(Entry {
                id: id.clone(),
                kind: kind.clone(),
                name: name.clone(),
                body: None,
            });
        }
        first
    }

    /// Enters a name that may stand for no resource at all: that of a loop with no turns.
    fn reserve(&mut self, name: &str) {
        self.names.entry(key(&name.into())).or_default();
    }

    pub(super) fn record(&mut self, number: usize, body: Node) {
        self.entries[number].body = Some(body);
    }

    pub(super) fn find(&self, name: &Sketch) -> Option<impl Iterator<Item = &Entry> + use<'_>> {
        Some(self.numbers(name)?.iter().map(|&number| &self.entries[number]))
    }

    fn numbers(&self, name: &Sketch) -> Option<&[usize]> {
        self.names.get(&key(name)).map(Vec::as_slice)
    }
}

/// The one form that all spellings of a name share.
fn key(name: &Sketch) -> Sketch {
    name.map(|name| Some(name.trim_matches('/').to_lowercase())).unwrap_or_default()
}

impl Instance {
    pub(super) fn is_type(&self, kind: &str) -> bool {
        self.kind.as_str().is_some_and(|own| own.eq_ignore_ascii_case(kind))
    }

    fn names(&self) -> impl Iterator<Item = Sketch> {
        let [id, kind, name] =
            [&self.id, &self.kind, &self.name].map(|node| node.sketch().unwrap_or_default());
        let own = name.map(|name| Some(name.rsplit('/').next()?.to_owned()));
        let below_provider = id.map(|id| Some(id.rsplit_once("/providers/")?.1.to_owned()));
        let below_namespace = below_provider
            .as_ref()
            .and_then(|rest| rest.map(|rest| Some(rest.split_once('/')?.1.to_owned())));
        let typed = [kind, "/".into(), name.clone()].into_iter().collect();
        let loop_name = self.declaration.at("copy.name").and_then(Node::as_str);
        let indexed = self
            .symbol
            .as_ref()
            .zip(self.index)
            .map(|(symbol, index)| format!("{symbol}[{index}]"));
        let written = [loop_name, self.symbol.as_deref(), indexed.as_deref()];
        let written = written.map(|name| name.map(Sketch::from));
        [Some(id), Some(name), own, below_provider, below_namespace, Some(typed)]
            .into_iter()
            .chain(written)
            .flatten()
            .map(|name| key(&name))
    }
}

/// Adds the instances of the `resources` in `container`, which is a template or the resource `parent`.
pub(super) fn declare(
    frame: &Frame<'_>,
    container: &Node,
    parent: Option<(&Node, &Node)>,
    destination: &Destination,
    outer: &[Binding],
    instances: &mut Vec<Instance>,
) -> Outcome<()> {
    let _level = frame.budget().enter_level()?;
    let Some(resources) = container.member("resources") else { return Ok(()) };
    let listed = resources.elements().iter().map(|declaration| (None, declaration));
    let named = resources.members().iter().map(|(symbol, declaration)| (Some(symbol), declaration));
    for (symbol, declaration) in listed.chain(named) {
        let copy = declaration.member("copy");
        let (turns, doubt) = match copy {
            None => (vec![outer.to_vec()], None),
            Some(copy) => match frame.iterations(copy, BindingKind::MainLoop, outer)? {
                Iterations::Known(turns) => (turns, None),
                // One turn, whose index is unknown, stands for them all.
                Iterations::Unknown(count) => (
                    vec![loop_bindings(copy, BindingKind::MainLoop, count.clone(), outer)],
                    Some(count),
                ),
            },
        };
        let loop_name = copy.and_then(|copy| copy.member("name")?.as_str());
        for name in loop_name.into_iter().chain(symbol.map(|symbol| &**symbol)) {
            frame.resource_index.borrow_mut().reserve(name);
        }
        for (index, bindings) in turns.into_iter().enumerate() {
            frame.budget().add_resource().map_err(|limit| Fault::Limit(limit, declaration.span))?;
            let mut instance = identify(frame, declaration, parent, destination, bindings)?;
            (instance.symbol, instance.index) = (symbol.cloned(), copy.map(|_| index));
            if let (Presence::Deployed, Some(count)) = (&instance.presence, &doubt) {
                instance.presence = Presence::Conditional(count.clone());
            }
            let (kind, name, bindings) =
                (instance.kind.clone(), instance.name.clone(), instance.bindings.clone());
            instances.push(instance);
            declare(frame, declaration, Some((&kind, &name)), destination, &bindings, instances)?;
        }
    }
    Ok(())
}

fn identify(
    frame: &Frame<'_>,
    declaration: &Node,
    parent: Option<(&Node, &Node)>,
    destination: &Destination,
    bindings: Vec<Binding>,
) -> Outcome<Instance> {
    let member = |key| frame.member(declaration, key, &bindings);
    let text = |key| match member(key)? {
        Some(value) if value.sketch().is_some() => Ok(value),
        _ => with_span(
            Err(format!("a resource needs a `{key}` that is a string").into()),
            declaration.locate(key),
        ),
    };
    let (mut kind, mut name) = (text("type")?, text("name")?);
    // A child written inside its parent may leave out the parent's type and name.
    let is_short =
        kind.as_str().is_some_and(|kind| !kind.split('/').next().unwrap_or_default().contains('.'));
    if is_short && let Some((parent_kind, parent_name)) = parent {
        let join = |parent: &Node, own: &Node| {
            with_span(
                text_or_sketch(&[parent.clone(), own.clone()], |parts| Ok(parts.join("/"))),
                own.span,
            )
        };
        (kind, name) = (join(parent_kind, &kind)?, join(parent_name, &name)?);
    }
    let destination = destination.moved(member("subscriptionId")?, member("resourceGroup")?);
    let parts = [
        destination.group_id()?,
        member("scope")?.unwrap_or_else(|| "".into()),
        kind.clone(),
        name.clone(),
    ];
    let id = text_or_sketch(&parts, |parts| {
        let container = match parts[1] {
            "" => parts[0].to_owned(),
            absolute if absolute.starts_with('/') => absolute.to_owned(),
            relative => format!("{}/providers/{relative}", parts[0]),
        };
        Ok(container + &provider_path(parts[2], &parts[3..])?)
    });
    let presence = match (member("existing")?.and_then(|flag| flag.as_flag()), member("condition")?)
    {
        (Some(true), _) => Presence::Existing,
        (_, None) => Presence::Deployed,
        (_, Some(condition)) => match condition.as_flag() {
            Some(true) => Presence::Deployed,
            Some(false) => Presence::Skipped,
            None if condition.unknown().is_some() => Presence::Conditional(condition),
            None => Presence::Conditional(with_span(
                Err("a `condition` must be true or false".into()),
                condition.span,
            )?),
        },
    };
    let id = frame.budget().charge_for_making(with_span(id, declaration.locate("name"))?)?;
    Ok(Instance {
        declaration: declaration.clone(),
        bindings,
        kind,
        name,
        id,
        destination,
        presence,
        symbol: None,
        index: None,
    })
}

/// The indexes of `instances`, each after those that it depends on and otherwise as written.
/// `first` is the number that the resource index gave to the first of them.
pub(super) fn order(
    frame: &Frame<'_>,
    instances: &[Instance],
    first: usize,
    problems: &mut Vec<Error>,
) -> Outcome<Vec<usize>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        New,
        Open,
        Placed,
    }
    let mut waits_for = Vec::new();
    for instance in instances {
        let numbers = dependencies(frame, instance, problems)?.into_iter().rev();
        let own = numbers
            .filter_map(|number| number.checked_sub(first))
            .filter(|&index| index < instances.len());
        waits_for.push(own.filter(|&index| index != waits_for.len()).collect::<Vec<_>>());
    }
    let mut marks = vec![Mark::New; instances.len()];
    let mut order = Vec::new();
    // Depth first, on a stack of our own: a chain of dependencies may be thousands long.
    let mut stack: Vec<_> = (0..instances.len()).rev().collect();
    while let Some(&index) = stack.last() {
        if marks[index] == Mark::Placed {
            stack.pop();
            continue;
        }
        marks[index] = Mark::Open;
        match waits_for[index].pop() {
            Some(other) if marks[other] == Mark::Open => {
                let [one, other] =
                    [index, other].map(|index| instances[index].name.sketch().unwrap_or_default());
                let message = format!(
                    "`{one}` and `{other}` depend on each other, directly or through others"
                );
                problems.push(Error::at(instances[index].declaration.locate("dependsOn"), message));
                waits_for[index].clear();
            }
            Some(other) => stack.push(other),
            None => {
                marks[index] = Mark::Placed;
                order.push(index);
            }
        }
    }
    Ok(order)
}

fn dependencies(
    frame: &Frame<'_>,
    instance: &Instance,
    problems: &mut Vec<Error>,
) -> Outcome<Vec<usize>> {
    let mut numbers = Vec::new();
    if matches!(instance.presence, Presence::Skipped) {
        return Ok(numbers);
    }
    let Some(depends_on) = frame.member(&instance.declaration, "dependsOn", &instance.bindings)?
    else {
        return Ok(numbers);
    };
    problems.extend(Error::unknown_in(&depends_on));
    if !matches!(depends_on.data, Data::Array(_) | Data::Unknown(_)) {
        problems.push(Error::at(depends_on.span, "`dependsOn` must be an array"));
    }
    for (index, target) in depends_on.elements().iter().enumerate() {
        let name = target.sketch().unwrap_or_default();
        if let Some(found) = frame.resource_index.borrow().numbers(&name) {
            frame.budget().charge(size_of_val(found))?;
            numbers.extend(found);
        } else if !name.is_empty() {
            let span = instance.declaration.locate(&format!("dependsOn[{index}]"));
            problems.push(Error::at(
                span,
                format!("`dependsOn` names `{name}`, which is not in the template"),
            ));
        }
    }
    Ok(numbers)
}
