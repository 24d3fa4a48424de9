//! Restates a setting's unknowns in terms that another file can have.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::autoscale::normalize::normalized;
use crate::json::{Gap, Hole, Lookup, Node, Sketch, Unknown};
use crate::{NAMESPACE_TYPE, ResourceId};

/// A setting whose every unknown is made of text, inputs and perhaps the place that it is deployed to.
#[derive(Clone, Debug)]
pub struct Portable {
    /// The resource, in Azure's spelling.
    pub resource: Node,
    /// The parameters or variables that it needs, in the order of their first use.
    pub inputs: Vec<Input>,
}

/// A parameter or variable that a written file needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// Its name, as in [`Hole::Input`].
    pub name: Arc<str>,
    /// What it holds.
    pub kind: InputKind,
}

/// What an [`Input`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "plain types")]
pub enum InputKind {
    Text,
    SecretText,
    Flag,
    List,
    Map,
}

impl InputKind {
    fn of_member(key: &str) -> Self {
        match key {
            "serviceUri" => Self::SecretText,
            "enabled"
            | "sendToSubscriptionAdministrator"
            | "sendToSubscriptionCoAdministrators" => Self::Flag,
            "notifications" | "webhooks" | "customEmails" => Self::List,
            "tags" | "properties" | "email" => Self::Map,
            _ => Self::Text,
        }
    }
}

impl Portable {
    /// Restates a setting for a language that `knows_scope`, that is, can ask for the subscription,
    /// the group and the location that it is deployed to, or for one that cannot.
    pub fn new(resource: &Node, knows_scope: bool) -> Self {
        let resource = normalized(resource);
        let mut namer = Namer { knows_scope, taken: HashSet::new(), renamed: HashMap::new() };
        resource.replacing(&mut |_, value| {
            namer.taken.extend(inputs_of(&value.unknown()?.sketch).map(|name| name.to_lowercase()));
            None
        });
        // The rules may come before the target, whose id they repeat.
        if let Some(target) = resource.at("properties.targetResourceUri").and_then(Node::unknown) {
            namer.restate("targetResourceUri", &target.sketch);
        }
        let resource = resource.replacing(&mut |key, value| {
            let Unknown { sketch, gap } = value.unknown()?;
            Some(Unknown { sketch: namer.restate(key, sketch), gap: gap.clone() }.into())
        });
        let mut inputs = Vec::new();
        collect_inputs("", &resource, false, &mut inputs);
        Self { resource, inputs }
    }
}

fn inputs_of(sketch: &Sketch) -> impl Iterator<Item = &Arc<str>> {
    sketch.holes().filter_map(|hole| match hole {
        Hole::Input(name) => Some(name),
        _ => None,
    })
}

fn collect_inputs(key: &str, node: &Node, is_element: bool, inputs: &mut Vec<Input>) {
    for name in node.unknown().into_iter().flat_map(|unknown| inputs_of(&unknown.sketch)) {
        let kind = match InputKind::of_member(key) {
            InputKind::List if is_element && key == "customEmails" => InputKind::Text,
            InputKind::List if is_element => InputKind::Map,
            kind => kind,
        };
        if !inputs.iter().any(|input| input.name == *name) {
            inputs.push(Input { name: name.clone(), kind });
        }
    }
    for element in node.elements() {
        collect_inputs(key, element, true, inputs);
    }
    for (key, value) in node.members() {
        collect_inputs(key, value, false, inputs);
    }
}

/// Makes up an input for each unknown that cannot be written as it is.
struct Namer {
    knows_scope: bool,
    /// The names of the inputs, in lower case.
    taken: HashSet<String>,
    /// The input for each unknown, by its key.
    renamed: HashMap<Sketch, Hole>,
}

impl Namer {
    fn restate(&mut self, key: &str, sketch: &Sketch) -> Sketch {
        let can_be_written = |hole: &Hole| match hole {
            Hole::Input(_) => true,
            Hole::Subscription | Hole::Group | Hole::Location => self.knows_scope,
            Hole::Named(_) | Hole::Computed(_) => false,
        };
        if sketch.holes().all(can_be_written) {
            return sketch.clone();
        }
        let stem = match key {
            "targetResourceUri" if sketch.is_type(NAMESPACE_TYPE) => "namespaceId",
            "targetResourceUri" => "targetId",
            "metricResourceUri" => "metricResourceId",
            "serviceUri" => "webhookUrl",
            key => key,
        };
        let input = self.renamed.entry(sketch.key()).or_insert_with(|| {
            let mut name = stem.to_owned();
            for number in 2.. {
                if self.taken.insert(name.to_lowercase()) {
                    break;
                }
                name = format!("{stem}{number}");
            }
            Hole::Input(name.into())
        });
        input.clone().into()
    }
}

/// The resource as a deployment needs it: with a name, a location and a target, and without what only
/// Azure's replies have, or what says nothing.
pub fn completed(resource: &Node) -> Node {
    let resource = normalized(resource);
    let open = |hole, name: &str| Node::from(Unknown::new(hole, Gap::Parameter(name.to_owned())));
    let given = |path| resource.at(path).filter(|value| value.as_str() != Some("")).cloned();
    let target = given("properties.targetResourceUri")
        .unwrap_or_else(|| open(Hole::Input("namespaceId".into()), "namespaceId"));
    let name = given("name").or(given("properties.name")).unwrap_or_else(|| {
        match target.as_str().and_then(|id| id.parse::<ResourceId>().ok()) {
            Some(id) => format!("{}-autoscale", id.name()).into(),
            None => "autoscale".into(),
        }
    });
    let target_key = target.sketch().map(|id| id.key());
    let mut aim = |key: &str, value: &Node| {
        let id = value.sketch().filter(|_| key == "metricResourceUri")?;
        (id.is_empty() || Some(id.key()) == target_key).then(|| target.clone())
    };
    let properties = given("properties").unwrap_or_default().replacing(&mut aim);
    let enabled = properties.member("enabled").cloned().unwrap_or(false.into());
    let properties = properties
        .with("name", None)
        .with("enabled", Some(enabled))
        .with("targetResourceUri", Some(target));
    Node::default()
        .with("name", Some(name))
        .with("location", given("location").or_else(|| Some(open(Hole::Location, "location"))))
        .with(
            "tags",
            given("tags").filter(|tags| tags.unknown().is_some() || !tags.members().is_empty()),
        )
        .with("properties", Some(without_defaults(&properties)))
}

fn without_defaults(node: &Node) -> Node {
    use crate::json::Data::{Array, Bool, Null, Object};
    let says_something = |(key, value): &&(Arc<str>, Node)| match (&**key, &value.data) {
        (_, Null) | ("dividePerInstance", Bool(false)) => false,
        ("dimensions" | "notifications" | "webhooks", Array(elements)) => !elements.is_empty(),
        ("metricNamespace", _) => value.as_str() != Some(""),
        _ => true,
    };
    match &node.data {
        Array(elements) => elements.iter().map(without_defaults).collect(),
        Object(members) => {
            let members = members.iter().filter(says_something);
            members.map(|(key, value)| (key.clone(), without_defaults(value))).collect()
        }
        _ => node.clone(),
    }
}

/// The type and the name of a top-level resource in the group that is deployed to, if `id` is one's.
pub(super) fn in_own_group(id: &Sketch) -> Option<(String, Sketch)> {
    let (kind, name) = (id.resource_type()?, id.resource_name()?);
    let own = [
        "/subscriptions/".into(),
        Hole::Subscription.into(),
        "/resourceGroups/".into(),
        Hole::Group.into(),
        format!("/providers/{kind}/").as_str().into(),
        name.clone(),
    ];
    (Sketch::from_iter(own).key() == id.key()).then_some((kind, name))
}
