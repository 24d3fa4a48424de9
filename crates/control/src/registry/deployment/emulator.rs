//! The `Config.json` of Microsoft's Service Bus emulator. Its properties have ARM's names, in
//! another letter case.

use autobus_arm::ResourceId;
use autobus_arm::json::{Data, Lookup, Node};
use autobus_arm::template::{Error, ErrorKind};
use serde_json::{Map, Value, json};

use crate::registry::kind::Kind;

/// An entity, as a template would have it, and where it is written.
pub(super) struct Described {
    pub(super) id: ResourceId,
    pub(super) kind: Kind,
    pub(super) body: Value,
    pub(super) node: Node,
}

/// The namespaces of a document, with their names, if it is the emulator's.
pub(super) fn namespaces(root: &Node) -> Option<Result<Vec<(&str, &Node)>, Error>> {
    let config = root.member("UserConfig")?;
    Some(named(config, "Namespaces").and_then(|namespaces| match namespaces[..] {
        [] => Err(error(config, "`UserConfig` has no `Namespaces`".to_owned())),
        _ => Ok(namespaces),
    }))
}

/// Adds everything in `holder`, which is the resource `parent`, each before what it holds.
pub(super) fn describe(
    holder: &Node,
    parent: &ResourceId,
    found: &mut Vec<Described>,
) -> Result<(), Error> {
    let lists: &[_] = match Kind::of(parent) {
        Ok(Kind::Namespace) => &[("Queues", Kind::Queue), ("Topics", Kind::Topic)],
        Ok(Kind::Topic) => &[("Subscriptions", Kind::Subscription)],
        Ok(Kind::Subscription) => &[("Rules", Kind::SubscriptionRule)],
        _ => &[],
    };
    for &(key, kind) in lists {
        for (name, node) in named(holder, key)? {
            let name = name.replace('/', "~");
            kind.check_name(&name).map_err(|refusal| error(node, refusal.message))?;
            let mut properties = node.member("Properties").map(Node::to_value).unwrap_or_default();
            if let Some(properties) = properties.as_object_mut() {
                respell_filter(properties);
            }
            let (id, body) = (kind.id(parent, &name), json!({"properties": properties}));
            found.push(Described { id: id.clone(), kind, body, node: node.clone() });
            describe(node, &id, found)?;
        }
    }
    Ok(())
}

/// The members of a list, each with its name.
fn named<'a>(holder: &'a Node, key: &str) -> Result<Vec<(&'a str, &'a Node)>, Error> {
    let Some(list) = holder.member(key) else { return Ok(Vec::new()) };
    if !matches!(list.data, Data::Array(_)) {
        return Err(error(list, format!("`{key}` must be a list")));
    }
    let with_name = |node: &'a Node| match node.member("Name").and_then(Node::as_str) {
        Some(name) => Ok((name, node)),
        None => Err(error(node, format!("each of `{key}` needs a `Name`"))),
    };
    list.elements().iter().map(with_name).collect()
}

/// The emulator's filters are of type `Sql` or `Correlation`, and the values in them have types.
fn respell_filter(properties: &mut Map<String, Value>) {
    for (key, value) in properties {
        match (key.to_lowercase().as_str(), value) {
            ("filtertype", Value::String(kind)) if !kind.to_lowercase().ends_with("filter") => {
                kind.push_str("Filter");
            }
            ("correlationfilter", filter @ Value::Object(_)) => {
                let values = filter.member("Properties").and_then(Value::as_object);
                let typed = values.into_iter().flatten().map(|(name, value)| {
                    let kind = match value {
                        Value::Bool(_) => "boolean",
                        Value::Number(number) if number.is_i64() => "long",
                        Value::Number(_) => "double",
                        _ => "string",
                    };
                    (name.clone(), kind)
                });
                let types: Value = typed.collect();
                filter["propertyTypes"] = types;
            }
            _ => {}
        }
    }
}

pub(super) fn error(node: &Node, message: String) -> Error {
    Error { span: node.span, kind: ErrorKind::Template, message }
}
