//! From a document to the writes that it asks for.

use autobus_arm::ResourceId;
use autobus_arm::autoscale::{self, Found};
use autobus_arm::json::{self, Lookup, Node};
use autobus_arm::template::{self, Scope, Secrets, Template};
use autobus_engine::Ladder;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::emulator::{self, Described};
use super::request::Deployment;
use crate::error::{Error, ErrorKind, Result};
use crate::registry::kind::Kind;
use crate::registry::resource::target_of;
use crate::registry::subscription::Subscription;
use crate::registry::{namespace, setting, write};
use crate::store::Store;

/// The writes of a deployment, each after those that it needs.
pub(crate) struct Plan<'a> {
    pub(super) deployment: &'a Deployment,
    /// The id of the deployment's record.
    pub(super) record: ResourceId,
    pub(super) scope: Scope,
    /// `None` where only settings are taken.
    pub(super) template: Option<Template>,
    pub(super) steps: Vec<Step>,
    pub(super) skipped: Vec<ResourceId>,
    pub(super) notes: Vec<String>,
    pub(super) secrets: Secrets,
}

/// One resource to write.
pub(super) struct Step {
    pub(super) place: Place,
    pub(super) kind: Kind,
    pub(super) body: Value,
    source: Source,
}

/// The id that a resource is stored under.
pub(super) enum Place {
    At(ResourceId),
    /// That of the setting which `target` has when the plan is carried out, or else a free one.
    SettingOf {
        target: Option<ResourceId>,
        own: Option<ResourceId>,
    },
}

/// Where a resource is written in the document.
enum Source {
    Template(template::Resource),
    Alone(Box<Found>),
    Emulator(Node),
}

impl<'a> Plan<'a> {
    /// Reads and expands the document. That can take long, so it is done before any edit begins.
    pub(crate) async fn make(
        subscription: &Subscription,
        store: &Store,
        deployment: &'a Deployment,
    ) -> Result<Self> {
        let scope = scope(subscription, store, deployment).await?;
        let invalid = |error| deployment.invalid(error);
        let root = json::parse(&deployment.text).map_err(|error| invalid(error.into()))?;
        let group = ResourceId::group(&scope.subscription, &scope.group);
        let rehearsal = match &deployment.options.namespace {
            Some(name) => Some(local_namespace(store, name).await?),
            None => None,
        };
        let mut plan = Self {
            deployment,
            record: Kind::Deployment.id(&group, &deployment.name),
            template: None,
            steps: Vec::new(),
            skipped: Vec::new(),
            notes: Vec::new(),
            secrets: Secrets::default(),
            scope,
        };
        if let Some(namespaces) = emulator::namespaces(&root).filter(|_| rehearsal.is_none()) {
            plan.take_emulated(subscription, store, &group, &namespaces.map_err(invalid)?).await?;
            return Ok(plan);
        }
        if root.member("resources").is_none() {
            plan.take_settings(&group, rehearsal.as_ref())?;
            return Ok(plan);
        }
        let template = Template::from_node(root).map_err(invalid)?;
        plan.secrets = template.secrets(&deployment.arguments, &plan.scope);
        if rehearsal.is_some() {
            plan.take_settings(&group, rehearsal.as_ref())?;
            plan.notes.push("only the template's autoscale setting was taken".to_owned());
        } else {
            let resources = template.expand(&deployment.arguments, &plan.scope).map_err(invalid);
            resources
                .and_then(|resources| plan.take_resources(resources))
                .map_err(|error| plan.hiding(error))?;
            plan.template = Some(template);
        }
        Ok(plan)
    }

    fn take_resources(&mut self, resources: Vec<template::Resource>) -> Result<()> {
        let deployment = self.deployment;
        let mut unsupported = Vec::new();
        for resource in resources {
            let Some(kind) = Kind::of(&resource.id).ok().filter(|&kind| kind != Kind::Deployment)
            else {
                unsupported.push((resource.id.resource_type(), resource));
                continue;
            };
            let body = resource.body().map_err(|error| deployment.invalid(error))?;
            let target =
                body.at("properties.targetResourceUri").and_then(|uri| uri.as_str()?.parse().ok());
            match target
                .filter(|target: &ResourceId| !target.is_type(Kind::Namespace.resource_type()))
            {
                Some(other) => unsupported.push((
                    format!("an autoscale setting for {}", other.resource_type()),
                    resource,
                )),
                None => self.steps.push(Step {
                    place: Place::At(resource.id.clone()),
                    kind,
                    body,
                    source: Source::Template(resource),
                }),
            }
        }
        if let Some((_, first)) =
            unsupported.first().filter(|_| !deployment.options.skip_unsupported)
        {
            let mut types: Vec<_> = unsupported.iter().map(|(name, _)| name.as_str()).collect();
            types.sort_unstable();
            types.dedup();
            let message = format!(
                "autobus does not host {}; `autobus deploy --skip-unsupported` deploys the rest",
                types.join(", "),
            );
            return Err(deployment.located("InvalidResourceType", first.error("type", message)));
        }
        self.skipped = unsupported.into_iter().map(|(_, resource)| resource.id).collect();
        // Azure would let a child that lacks a `dependsOn` race its parent. Here it never loses.
        self.steps.sort_by_key(|step| step.kind);
        Ok(())
    }

    /// Takes the namespaces of the emulator's `Config.json`. One that exists keeps its properties.
    async fn take_emulated(
        &mut self,
        subscription: &Subscription,
        store: &Store,
        group: &ResourceId,
        namespaces: &[(&str, &Node)],
    ) -> Result<()> {
        let invalid = |error| self.deployment.invalid(error);
        let mut found = Vec::new();
        for &(mut name, node) in namespaces {
            // Microsoft's emulator too has its one namespace, whatever the file calls it.
            if let (Some(emulator), [_]) = (&subscription.options.broker.emulator, namespaces)
                && !emulator.namespace.eq_ignore_ascii_case(name)
            {
                let own = &emulator.namespace;
                self.notes
                    .push(format!("`{name}` was taken for the emulator's namespace, `{own}`"));
                name = own;
            }
            let kind = Kind::Namespace;
            kind.check_name(name).map_err(|it| invalid(emulator::error(node, it.message)))?;
            let id = namespace::find(store, name).await?.unwrap_or_else(|| {
                let (id, body) = (kind.id(group, name), json!({"sku": {"name": "Premium"}}));
                found.push(Described { id: id.clone(), kind, body, node: node.clone() });
                id
            });
            emulator::describe(node, &id, &mut found).map_err(invalid)?;
        }
        self.steps.extend(found.into_iter().map(|Described { id, kind, body, node }| Step {
            place: Place::At(id),
            kind,
            body,
            source: Source::Emulator(node),
        }));
        Ok(())
    }

    /// Takes the settings of a document, in any of the forms that people have them.
    fn take_settings(&mut self, group: &ResourceId, rehearsal: Option<&ResourceId>) -> Result<()> {
        let deployment = self.deployment;
        let survey = autoscale::find(&deployment.text, &deployment.arguments);
        let mut settings = survey.map_err(|error| deployment.invalid(error))?.settings;
        let refuse = |message: &str| {
            let file = deployment.options.file.as_deref().unwrap_or("the document");
            Error::invalid("InvalidTemplate", format!("{file} {message}"))
        };
        let is_for_service_bus = |found: &Found| found.ladder != Ladder::Any;
        let choosing =
            deployment.options.namespace.is_some() || deployment.options.skip_unsupported;
        if choosing && settings.iter().any(is_for_service_bus) {
            for other in settings.extract_if(.., |found| !is_for_service_bus(found)) {
                self.skipped.push(Kind::Setting.id(group, other.name().unwrap_or("unnamed")));
            }
        }
        if settings.is_empty() {
            return Err(refuse("holds no autoscale setting"));
        }
        if rehearsal.is_some() && settings.len() > 1 {
            let count = settings.len();
            return Err(refuse(&format!(
                "holds {count} autoscale settings, and a namespace can have only one"
            )));
        }
        for mut found in settings {
            if let Some(namespace) = rehearsal {
                found.fill_target(namespace);
            }
            found.draft.finish().map_err(|error| {
                let kind = template::ErrorKind::Template;
                self.hiding(deployment.invalid(template::Error {
                    span: error.span,
                    kind,
                    message: error.to_string(),
                }))
            })?;
            let mut body = found.to_json();
            let own = found.name().map(|name| Kind::Setting.id(group, name));
            let place = match (rehearsal, own) {
                (None, Some(own)) => Place::At(own),
                (None, None) => Place::SettingOf { target: target_of(&body), own: None },
                (Some(namespace), own) => {
                    rehearse(&mut body, namespace, deployment.options.notify);
                    if found.draft.notifications.iter().any(notifies_anyone) {
                        self.notes
                            .push(tell_of_notifications(deployment.options.notify).to_owned());
                    }
                    Place::SettingOf { target: Some(namespace.clone()), own }
                }
            };
            self.steps.push(Step {
                place,
                kind: Kind::Setting,
                body,
                source: Source::Alone(found.into()),
            });
        }
        Ok(())
    }

    /// Points a resource's refusal at its place in the document.
    pub(super) fn blame(&self, step: &Step, id: &ResourceId, error: Error) -> Error {
        if error.kind == ErrorKind::Unavailable {
            return error;
        }
        let path = error.target.as_deref().unwrap_or("name");
        let message = format!("{} `{}`: {error}", step.kind.noun(), id.name());
        let located = match &step.source {
            Source::Template(resource) => resource.error(path, message),
            Source::Emulator(node) => {
                let span = node.locate(path);
                template::Error { span, kind: template::ErrorKind::Template, message }
            }
            Source::Alone(found) => {
                let path = path.replacen("properties.", found.draft.prefix, 1);
                let span = found.draft.document.locate(&path);
                template::Error { span, kind: template::ErrorKind::Template, message }
            }
        };
        self.hiding(self.deployment.located(error.code, located))
    }

    fn hiding(&self, error: Error) -> Error {
        Error { message: self.secrets.hidden(&error.message), ..error }
    }
}

/// What a template's functions see of the place that it is deployed to.
async fn scope(
    subscription: &Subscription,
    store: &Store,
    deployment: &Deployment,
) -> Result<Scope> {
    let id = ResourceId::group(&subscription.id, &deployment.group);
    let group = store.resource(&id).await?;
    if group.is_none() && !deployment.options.create_group {
        return Err(Kind::Group.missing(&id));
    }
    Kind::Group.check_name(&deployment.group)?;
    Kind::Deployment.check_name(&deployment.name)?;
    let location = group.as_ref().and_then(|group| group.body["location"].as_str());
    Ok(Scope {
        subscription: subscription.id.clone(),
        tenant: subscription.tenant.clone(),
        group: group.as_ref().map_or(&id, |group| &group.id).name().to_owned(),
        location: location.unwrap_or(write::DEFAULT_LOCATION).to_owned(),
        deployment: deployment.name.clone(),
        now: Some(Timestamp::now()),
    })
}

async fn local_namespace(store: &Store, name: &str) -> Result<ResourceId> {
    namespace::find(store, name).await?.ok_or_else(|| {
        let message =
            format!("there is no local namespace `{name}`; deploy a template that makes it first");
        Error::not_found("ResourceNotFound", message)
    })
}

/// Aims a setting from elsewhere at a local namespace, and with it the rules that read the former
/// target. Its notifications are dropped unless it is to `notify`: they would page production's on-call.
fn rehearse(setting: &mut Value, namespace: &ResourceId, notify: bool) {
    for elsewhere in ["location", "tags"] {
        setting[elsewhere].take();
    }
    let properties = &mut setting["properties"];
    for elsewhere in ["name", "targetResourceLocation"] {
        properties[elsewhere].take();
    }
    if !notify {
        properties["notifications"].take();
    }
    setting::retarget(properties, namespace);
}

fn notifies_anyone(notification: &autoscale::Notification) -> bool {
    *notification != autoscale::Notification::default()
}

fn tell_of_notifications(are_kept: bool) -> &'static str {
    if are_kept {
        "the setting's webhooks and e-mail addresses will hear of this namespace's changes"
    } else {
        "the setting's webhooks and e-mail addresses were left out; --notify keeps them"
    }
}
