//! Finds the settings in whatever document holds them.

use std::collections::HashMap;

use autobus_engine::{Ladder, ScaleType, Setting};
use serde_json::Value;

use super::draft::written_rules;
use super::{Draft, normalize, write};
use crate::json::{self, Data, Lookup, Node, Span};
use crate::template::{self, Arguments, Expanded, Omission, Parameter, Template};
use crate::{NAMESPACE_TYPE, ResourceId, SETTING_TYPE};

/// What a document holds.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The settings, in the order in which they would be deployed.
    pub settings: Vec<Found>,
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

/// A setting, with what the document around it adds.
#[derive(Clone, Debug)]
pub struct Found {
    /// The setting.
    pub draft: Draft,
    /// The sizes that its target can have. Where the target does not tell, the rules do.
    pub ladder: Ladder,
    /// Its target's resource, if that is a namespace which the same template deploys.
    pub namespace: Option<Node>,
    /// The unknown condition or count on which it hangs whether the setting is deployed.
    pub doubt: Option<Node>,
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
        ..Survey::default()
    })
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
        expansion.resources.iter().filter(move |resource| {
            resource
                .body
                .member("type")
                .and_then(Node::as_str)
                .is_some_and(|kind| kind.eq_ignore_ascii_case(wanted))
        })
    };
    let namespaces: HashMap<ResourceId, &Node> = of_type(NAMESPACE_TYPE)
        .filter_map(|namespace| Some((namespace.id.sketch()?.parse().ok()?, &namespace.body)))
        .collect();
    let found = |Expanded { body, doubt, .. }: &Expanded| {
        let draft = Draft::read(body);
        let namespace =
            draft.target.as_ref().and_then(|target| namespaces.get(&target.parse().ok()?)).copied();
        Found {
            ladder: ladder(&draft, namespace),
            draft,
            namespace: namespace.cloned(),
            doubt: doubt.clone(),
        }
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
        remarks: remarks
            .into_iter()
            .map(|(span, message)| Remark { span, message: message.to_owned() })
            .collect(),
        parameters: Some(template.parameters()),
    })
}

fn ladder(draft: &Draft, namespace: Option<&Node>) -> Ladder {
    let rules = || draft.profiles.iter().flat_map(|profile| &profile.rules);
    let has_namespace_rule = rules().any(|rule| {
        rule.kind == Some(ScaleType::ServiceAllowedNextValue)
            || rule.metric.as_ref().is_some_and(|metric| metric.is_cpu() || metric.is_memory())
    });
    let is_service_bus = match draft.target.as_deref().map(str::parse::<ResourceId>) {
        None => has_namespace_rule || !reads_another_service(draft),
        // Nothing else in Service Bus has a size, so a namespace was meant.
        Some(Ok(target)) => {
            target.resource_type().to_lowercase().starts_with("microsoft.servicebus")
        }
        // The whole id is a parameter, but the rules may give it away.
        Some(Err(_)) => has_namespace_rule,
    };
    let stated =
        namespace.and_then(|namespace| namespace.at("properties.premiumMessagingPartitions"));
    let partitions = match stated.map(Node::as_integer) {
        None => 1,
        Some(Some(count)) => count.clamp(1, 4) as u8,
        // Unknown, so whichever count the bounds suit.
        Some(None) => {
            let suits = |&partitions: &u8| {
                let mut bounds = draft
                    .profiles
                    .iter()
                    .flat_map(|profile| [profile.minimum, profile.maximum])
                    .flatten();
                bounds.all(|units| Ladder::ServiceBus { partitions }.allows(units))
            };
            [1, 2, 4].into_iter().find(suits).unwrap_or(1)
        }
    };
    if is_service_bus { Ladder::ServiceBus { partitions } } else { Ladder::Any }
}

/// Whether a rule names a resource or a metric namespace of another provider than Service Bus.
fn reads_another_service(draft: &Draft) -> bool {
    let paths = ["metricTrigger.metricResourceUri", "metricTrigger.metricNamespace"];
    written_rules(draft.written_profiles())
        .flat_map(|rule| paths.map(|path| rule.at(path)))
        .filter_map(|name| Some(name?.sketch()?.to_lowercase()))
        .any(|name| name.contains("microsoft.") && !name.contains("microsoft.servicebus"))
}

/// A sketch with an ellipsis for each unknown that was worked out, such as `{last:odk4y5}`.
fn elided(sketch: &str) -> String {
    let shown = |part| match str::split_once(part, '{') {
        Some((known, unknown)) if unknown.contains(':') => format!("{known}…"),
        _ => part.to_owned(),
    };
    sketch.split_inclusive('}').map(shown).collect()
}

impl Found {
    /// A setting that stands alone, in no template.
    pub fn alone(setting: &Node) -> Self {
        let draft = Draft::read(setting);
        Self { ladder: ladder(&draft, None), draft, namespace: None, doubt: None }
    }

    /// Says how many partitions the target has, if it is a namespace.
    pub fn set_partitions(&mut self, partitions: u8) {
        if self.ladder != Ladder::Any {
            self.ladder = Ladder::ServiceBus { partitions };
        }
    }

    /// The setting's name, if it has one. Unknown parts of it stand in braces.
    pub fn name(&self) -> Option<&str> {
        let document = &self.draft.document;
        document.member("name").or(document.at("properties.name"))?.sketch()
    }

    /// What tells the setting from others in its file: its name, and its target's if that is not wholly
    /// known, as in `…-scale for orders-…`.
    pub fn label(&self) -> String {
        let name = self.name().unwrap_or("no name");
        let target = self.draft.target.as_ref().and_then(|it| it.parse::<ResourceId>().ok());
        let target = target.map(|id| elided(id.name()));
        match target.filter(|target| name.contains('{') && target != "…") {
            Some(target) => format!("{} for {target}", elided(name)),
            None => elided(name),
        }
    }

    /// The setting as a resource in Azure's spelling. Unknown parts of it stand in braces.
    pub fn to_json(&self) -> Value {
        normalize(&self.draft.document.to_value())
    }

    /// [`Self::to_json`] with the profiles of `setting` in the place of its own.
    pub fn with_profiles(&self, setting: &Setting) -> Value {
        let mut resource = self.to_json();
        let mut written = write(setting, self.draft.target.as_deref().unwrap_or_default());
        if let Some(properties) = resource.get_mut("properties").and_then(Value::as_object_mut) {
            properties.insert("profiles".to_owned(), written["profiles"].take());
        }
        resource
    }
}
