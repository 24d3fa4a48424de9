//! Finds the settings in whatever document holds them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::Found;
use crate::json::{self, Data, Lookup, Node, Sketch, Span};
use crate::template::{self, Arguments, Expanded, Omission, Parameter, Template};
use crate::{NAMESPACE_TYPE, SETTING_TYPE};

/// What a document holds.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The settings, in the order in which they would be deployed.
    pub settings: Vec<Found>,
    /// The Service Bus namespaces that it deploys or describes.
    pub namespaces: Vec<Node>,
    /// Where settings may be that were not looked at.
    pub remarks: Vec<Remark>,
    /// The parameters that the document declares, if it is a template.
    pub parameters: Option<Vec<Parameter>>,
}

/// A part of a document that was passed over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// Where it is.
    pub span: Span,
    /// What it is, and why it was passed over.
    pub message: String,
}

/// Finds the settings in a template, a resource, a list reply, the output of `az` or bare properties.
///
/// A parameter with no value is no error here: what depends on it is a hole in the draft.
pub fn find(text: &str, arguments: &Arguments) -> Result<Survey, template::Error> {
    let root = json::parse(text)?;
    let schema = root.member("$schema").and_then(Node::as_str).unwrap_or_default().to_lowercase();
    if schema.contains("deploymentparameters") {
        let message =
            "this is a parameter file; give it with --parameters beside its template".to_owned();
        return Ok(Survey {
            remarks: vec![Remark { span: root.span, message }],
            ..Survey::default()
        });
    }
    if schema.contains("template.json") || root.member("resources").is_some() {
        return in_template(&Template::from_node(root)?, arguments);
    }
    if let Some(template) = root.at("properties.template").or(root.member("template")) {
        let own = root.at("properties.parameters").map(Node::to_value);
        let mut all = own.as_ref().map(Arguments::from_json).unwrap_or_default();
        all.merge(arguments.clone());
        return in_template(&Template::from_node(template.clone())?, &all);
    }
    if let Some(template) = template_around(&root) {
        return in_template(&Template::from_node(template)?, arguments);
    }
    let list = root.member("value").unwrap_or(&root);
    let resources = match &list.data {
        Data::Array(profiles)
            if profiles.iter().any(|profile| profile.member("capacity").is_some()) =>
        {
            &[Node { span: list.span, ..[("profiles".into(), list.clone())].into_iter().collect() }]
        }
        Data::Array(resources) => &resources[..],
        _ => std::slice::from_ref(&root),
    };
    let is_resource = |node: &Node| {
        node.member("type").and_then(Node::as_str).is_some_and(|kind| kind.contains('/'))
    };
    if let Some(stray) = resources.iter().find(|node| !is_setting(node) && !is_resource(node)) {
        let message = "this is neither a template, which has `resources`, nor an autoscale setting, which has `profiles`";
        return Err(template::Error {
            span: stray.span,
            kind: template::ErrorKind::Template,
            message: message.to_owned(),
        });
    }
    Ok(Survey {
        settings: resources.iter().filter(|node| is_setting(node)).map(Found::alone).collect(),
        namespaces: resources.iter().filter(|it| has_type(it, NAMESPACE_TYPE)).cloned().collect(),
        ..Survey::default()
    })
}

/// A template for a setting that was written to stand in one, and so has its expressions.
fn template_around(resource: &Node) -> Option<Node> {
    const FUNCTIONS: [&str; 4] =
        ["parameters(", "resourceId(", "resourceGroup()", "subscription()"];
    let mut expressions = Vec::new();
    resource.replacing(&mut |_, value| {
        let text = value.as_str()?.strip_prefix('[')?.strip_suffix(']')?;
        if FUNCTIONS.iter().any(|function| text.contains(function)) {
            expressions.push(text.to_owned());
        }
        None
    });
    if expressions.is_empty() || !is_setting(resource) || resource.member("properties").is_none() {
        return None;
    }
    // Each parameter and each variable that it mentions is a parameter with no type and no value.
    let mentioned = |function: &'static str| {
        let calls = expressions.iter().flat_map(move |text| text.split(function).skip(1));
        calls.filter_map(|rest| Some(Arc::<str>::from(rest.split_once('\'')?.0)))
    };
    let names: BTreeSet<_> = mentioned("parameters('").chain(mentioned("variables('")).collect();
    let untyped = Node::from(&serde_json::json!({}));
    let parameters = names.iter().map(|name| (name.clone(), untyped.clone()));
    let variables =
        names.iter().map(|name| (name.clone(), format!("[parameters('{name}')]").into()));
    let name = resource.member("name").cloned().unwrap_or("autoscale".into());
    let resource = resource.with("type", Some(SETTING_TYPE.into())).with("name", Some(name));
    let template = Node::default()
        .with("parameters", Some(parameters.collect()))
        .with("variables", Some(variables.collect()))
        .with("resources", Some([resource].into_iter().collect()));
    Some(template)
}

fn has_type(resource: &Node, wanted: &str) -> bool {
    resource.member("type").and_then(Node::as_str).is_some_and(|it| it.eq_ignore_ascii_case(wanted))
}

fn is_setting(resource: &Node) -> bool {
    match resource.member("type").and_then(Node::as_str).filter(|kind| kind.contains('/')) {
        Some(kind) => kind.eq_ignore_ascii_case(SETTING_TYPE),
        None => {
            ["profiles", "properties.profiles", "targetResourceUri", "properties.targetResourceUri"]
                .iter()
                .any(|path| resource.at(path).is_some())
        }
    }
}

fn in_template(template: &Template, arguments: &Arguments) -> Result<Survey, template::Error> {
    let expansion = template.survey(arguments)?;
    if let Some(refusal) = expansion.refused_arguments.into_iter().next() {
        return Err(refusal);
    }
    let of_type = |wanted: &'static str| {
        expansion.resources.iter().filter(move |resource| has_type(&resource.body, wanted))
    };
    let may_be_target = |resource: &&Expanded| {
        has_type(&resource.body, NAMESPACE_TYPE) || resource.body.member("sku").is_some()
    };
    let targets: HashMap<Sketch, &Node> = (expansion.resources.iter().filter(may_be_target))
        .filter_map(|resource| Some((resource.id.sketch()?.key(), &resource.body)))
        .collect();
    let found = |Expanded { body, doubt, .. }: &Expanded| {
        let found = Found::beside(body, |target| targets.get(target).copied().cloned());
        Found { doubt: doubt.clone(), ..found }
    };
    let remark = |omission: &Omission| match *omission {
        Omission::Skipped(span) => (
            span,
            "this condition is false, so the autoscale setting under it was not read; give -p values that make it true",
        ),
        Omission::Linked(span) => (
            span,
            "this deployment's template is not in the file, so any settings in it were not read",
        ),
    };
    let mut remarks: Vec<_> = expansion.omissions.iter().map(remark).collect();
    remarks.dedup();
    Ok(Survey {
        settings: of_type(SETTING_TYPE).map(found).collect(),
        namespaces: of_type(NAMESPACE_TYPE).map(|namespace| namespace.body.clone()).collect(),
        remarks: remarks
            .into_iter()
            .map(|(span, message)| Remark { span, message: message.to_owned() })
            .collect(),
        parameters: Some(template.parameters()),
    })
}
