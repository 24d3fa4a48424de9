//! A setting, with what the document around it adds.

use std::collections::HashMap;

use autobus_engine::{Ladder, ScaleType, Setting};
use serde_json::Value;

use super::draft::written_rules;
use super::normalize::normalized;
use super::{Dialect, Draft, write};
use crate::ResourceId;
use crate::json::{Hole, Lookup, Node, Sketch, Unknown};

/// A setting, with what the document around it adds.
#[derive(Clone, Debug)]
pub struct Found {
    /// The setting.
    pub draft: Draft,
    /// The sizes that its target can have. Where the target does not tell, the rules do.
    pub ladder: Ladder,
    /// Its target's resource, usually a namespace, if the same document deploys it. It has a
    /// `sku.capacity` unless deployments are known to leave the size alone.
    pub namespace: Option<Node>,
    /// Whether deployments may leave the size alone after all: a plan does not show `ignore_changes`.
    pub may_keep_size: bool,
    /// The unknown condition or count on which it hangs whether the setting is deployed.
    pub doubt: Option<Node>,
    /// The names that it was written with.
    pub dialect: Dialect,
    /// Its address, if it is from Terraform.
    pub address: Option<String>,
}

impl Found {
    /// A setting that stands alone, in no template.
    pub fn alone(setting: &Node) -> Self {
        Self::beside(setting, |_| None)
    }

    /// A setting among namespaces. `namespace` finds one by the [key](Sketch::key) of its id.
    pub fn beside(setting: &Node, namespace: impl FnOnce(&Sketch) -> Option<Node>) -> Self {
        let draft = Draft::read(setting);
        let namespace = draft.target.as_ref().and_then(|target| namespace(&target.key()));
        let ladder = if is_for_service_bus(&draft) {
            Ladder::ServiceBus { partitions: partitions(&draft, namespace.as_ref()) }
        } else {
            Ladder::Any
        };
        Self {
            draft,
            ladder,
            namespace,
            may_keep_size: false,
            doubt: None,
            dialect: Dialect::Arm,
            address: None,
        }
    }

    /// Says how many partitions the target has, if it is a namespace.
    pub fn set_partitions(&mut self, partitions: u8) {
        if self.ladder != Ladder::Any {
            self.ladder = Ladder::ServiceBus { partitions };
        }
    }

    /// Says which namespace the setting is for, where the document leaves that open.
    pub fn fill_target(&mut self, namespace: &ResourceId) {
        let Some(open) = self.draft.target.as_ref().filter(|target| target.known().is_none())
        else {
            return;
        };
        let open = open.key();
        self.draft = Draft::read(&self.draft.document.replacing(&mut |_, value| {
            (value.unknown()?.sketch.key() == open).then(|| namespace.as_str().into())
        }));
    }

    /// The setting's name, if it is wholly known.
    pub fn name(&self) -> Option<&str> {
        self.written_name()?.as_str()
    }

    /// As much as is known of the setting's name.
    pub fn name_sketch(&self) -> Option<Sketch> {
        self.written_name()?.sketch()
    }

    fn written_name(&self) -> Option<&Node> {
        let document = &self.draft.document;
        document.member("name").or(document.at("properties.name"))
    }

    /// The name of the setting's target, if it is wholly known.
    pub fn target_name(&self) -> Option<String> {
        let target = self.draft.target.as_ref()?;
        Some(target.resource_name().as_ref().unwrap_or(target).known()?.to_owned())
    }

    /// What tells the setting from others in its file: its name, and its target's if that is not wholly
    /// known, as in `…-scale for orders-…`. Terraform has a better one, in the address.
    pub fn label(&self) -> String {
        if let Some(address) = self.address.as_ref().filter(|_| self.name().is_none()) {
            return address.clone();
        }
        let name = self.name_sketch().unwrap_or_else(|| "no name".into());
        match self.draft.target.as_ref().and_then(Sketch::resource_name) {
            Some(target)
                if name.known().is_none()
                    && !matches!(target.as_hole(), Some(Hole::Computed(_))) =>
            {
                format!("{name} for {target}")
            }
            _ => name.to_string(),
        }
    }

    /// The setting as a resource in Azure's spelling, to be run. Whatever is unknown is left out, so
    /// [finish](Draft::finish) the draft first, to be sure that no decision depends on it.
    pub fn to_json(&self) -> Value {
        let mut resource = normalized(&self.draft.document).to_value();
        let profiles = resource.pointer_mut("/properties/profiles").and_then(Value::as_array_mut);
        for (profile, read) in profiles.into_iter().flatten().zip(&self.draft.profiles) {
            if let Some(profile) = profile.as_object_mut() {
                profile.entry("name").or_insert_with(|| read.name.as_str().into());
            }
        }
        resource
    }

    /// The resource in Azure's spelling, made to say what `setting` does. Its unknowns stay unknown.
    pub fn revised(&self, setting: &Setting) -> Node {
        let target = self.draft.target.as_ref().map(|id| format!("{id:#}")).unwrap_or_default();
        let written = Node::from(&write(setting, &target));
        // The engine's setting has only labels for ids and names that are not wholly known.
        let mut unknowns = HashMap::<String, Unknown>::new();
        self.draft.document.replacing(&mut |_, value| {
            let unknown = value.unknown()?;
            for label in [format!("{}", unknown.sketch), format!("{:#}", unknown.sketch)] {
                unknowns.entry(label).or_insert_with(|| unknown.clone());
            }
            None
        });
        let written = written.replacing(&mut |key, value| match key {
            "name" | "metricResourceUri" => Some(unknowns.get(value.as_str()?)?.clone().into()),
            _ => None,
        });
        let resource = normalized(&self.draft.document);
        let mut properties = resource.member("properties").cloned().unwrap_or_default();
        let mut keys = vec!["enabled", "profiles"];
        if setting.predictive != self.draft.predictive {
            keys.push("predictiveAutoscalePolicy");
        }
        for key in keys {
            properties = properties.with(key, written.member(key).cloned());
        }
        resource.with("properties", Some(properties))
    }
}

fn is_for_service_bus(draft: &Draft) -> bool {
    let mut rules = draft.profiles.iter().flat_map(|profile| &profile.rules);
    let has_namespace_rule = rules.any(|rule| {
        rule.kind == Some(ScaleType::ServiceAllowedNextValue)
            || rule.metric.as_ref().is_some_and(|metric| metric.is_cpu() || metric.is_memory())
    });
    match draft.target.as_ref().map(Sketch::resource_type) {
        None => has_namespace_rule || !reads_another_service(draft),
        // Nothing else in Service Bus has a size, so a namespace was meant.
        Some(Some(kind)) => kind.to_lowercase().starts_with("microsoft.servicebus"),
        // The whole id is a parameter, but the rules may give it away.
        Some(None) => has_namespace_rule,
    }
}

fn partitions(draft: &Draft, namespace: Option<&Node>) -> u8 {
    let stated =
        namespace.and_then(|namespace| namespace.at("properties.premiumMessagingPartitions"));
    match stated.map(Node::as_integer) {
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
    }
}

/// Whether a rule names a resource or a metric namespace of another provider than Service Bus.
fn reads_another_service(draft: &Draft) -> bool {
    let paths = ["metricTrigger.metricResourceUri", "metricTrigger.metricNamespace"];
    written_rules(draft.written_profiles())
        .flat_map(|rule| paths.map(|path| rule.at(path)))
        .filter_map(|name| Some(name?.sketch()?.key()))
        .any(|name| name.contains("microsoft.") && !name.contains("microsoft.servicebus"))
}
