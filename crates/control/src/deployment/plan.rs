//! From a document to the writes that it asks for.

use autobus_arm::ResourceId;
use autobus_arm::autoscale::{self, Found};
use autobus_arm::json::{self, Lookup};
use autobus_arm::template::{self, Scope, Secrets, Template};
use autobus_engine::Ladder;
use serde_json::Value;

use super::Deployment;
use crate::resources::{self, Kind};
use crate::store::Edit;
use crate::{Error, ErrorKind, Result};

/// The writes of a deployment, each after those that it needs.
pub(super) struct Plan {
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
    pub(super) id: ResourceId,
    pub(super) kind: Kind,
    pub(super) body: Value,
    source: Source,
}

/// Where a resource is written in the document.
enum Source {
    Template(template::Resource),
    Alone(Box<Found>),
}

impl Plan {
    pub(super) async fn make(
        edit: &mut Edit,
        deployment: &Deployment,
        scope: Scope,
    ) -> Result<Self> {
        let invalid = |error| deployment.invalid(error);
        let root = json::parse(&deployment.text).map_err(|error| invalid(error.into()))?;
        let group = ResourceId::group(&scope.subscription, &scope.group);
        let mut plan = Self {
            record: Kind::Deployment.id(&group, &deployment.name),
            template: None,
            steps: Vec::new(),
            skipped: Vec::new(),
            notes: Vec::new(),
            secrets: Secrets::default(),
            scope,
        };
        if root.member("resources").is_none() {
            plan.take_settings(edit, deployment, &group).await?;
            return Ok(plan);
        }
        let template = Template::from_node(root).map_err(invalid)?;
        plan.secrets = template.secrets(&deployment.arguments, &plan.scope);
        if deployment.options.namespace.is_some() {
            plan.take_settings(edit, deployment, &group).await?;
            plan.notes.push("only the template's autoscale setting was taken".to_owned());
        } else {
            let resources = template.expand(&deployment.arguments, &plan.scope).map_err(invalid);
            resources
                .and_then(|resources| plan.take_resources(deployment, resources))
                .map_err(|error| plan.hiding(error))?;
            plan.template = Some(template);
        }
        Ok(plan)
    }

    fn take_resources(
        &mut self,
        deployment: &Deployment,
        resources: Vec<template::Resource>,
    ) -> Result<()> {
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
                    id: resource.id.clone(),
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

    /// Takes the settings of a document, in any of the forms that people have them.
    async fn take_settings(
        &mut self,
        edit: &mut Edit,
        deployment: &Deployment,
        group: &ResourceId,
    ) -> Result<()> {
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
        let namespace = match &deployment.options.namespace {
            Some(_) if settings.len() > 1 => {
                return Err(refuse(&format!(
                    "holds {} autoscale settings, and a namespace can have only one",
                    settings.len()
                )));
            }
            Some(name) => Some(resources::namespace_named(edit, name).await?.ok_or_else(|| {
                let message = format!(
                    "there is no local namespace `{name}`; deploy a template that makes it first"
                );
                Error::not_found("ResourceNotFound", message)
            })?),
            None => None,
        };
        for found in settings {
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
            let id = match (&namespace, own) {
                (None, Some(own)) => own,
                (None, None) => {
                    home(edit, group, resources::target_of(&body).as_ref(), None).await?
                }
                (Some(namespace), own) => {
                    let id = home(edit, group, Some(&namespace.id), own).await?;
                    self.notes.extend(found.draft.notifications.iter().find_map(warn_of_notifying));
                    reaim(&mut body, &namespace.id);
                    id
                }
            };
            self.steps.push(Step {
                id,
                kind: Kind::Setting,
                body,
                source: Source::Alone(found.into()),
            });
        }
        Ok(())
    }

    /// Points a resource's refusal at its place in the document.
    pub(super) fn blame(&self, deployment: &Deployment, step: &Step, error: Error) -> Error {
        if error.kind == ErrorKind::Unavailable {
            return error;
        }
        let path = error.target.as_deref().unwrap_or("name");
        let message = format!("{} `{}`: {error}", step.kind.noun(), step.id.name());
        let located = match &step.source {
            Source::Template(resource) => resource.error(path, message),
            Source::Alone(found) => {
                let path = path.replacen("properties.", found.draft.prefix, 1);
                let span = found.draft.document.locate(&path);
                template::Error { span, kind: template::ErrorKind::Template, message }
            }
        };
        self.hiding(deployment.located(error.code, located))
    }

    fn hiding(&self, error: Error) -> Error {
        Error { message: self.secrets.hidden(&error.message), ..error }
    }
}

/// Where to store a setting for `target`: in the place of the one that it has, else under its `own`
/// id if that is free, else under the target's name.
async fn home(
    edit: &mut Edit,
    group: &ResourceId,
    target: Option<&ResourceId>,
    own: Option<ResourceId>,
) -> Result<ResourceId> {
    if let Some(target) = target
        && let Some(held) = edit.target(target).await?
        && let Some(current) = &held.setting
    {
        // A forgotten `--namespace` must not change what runs in production.
        if held.orders.attached {
            let message = format!(
                "`{}` is an attached namespace on Azure. To rehearse this setting, deploy it with \
                 --namespace; to run it there, give it to `autobus azure attach --setting`",
                target.name()
            );
            return Err(Error::conflict("SettingAlreadyExists", message));
        }
        return Ok(current.clone());
    }
    // Braces stand for parameters that were given no value.
    if let Some(own) = own.filter(|own| !own.name().contains('{'))
        && edit.resource(&own).await?.is_none()
    {
        return Ok(own);
    }
    let name = target
        .map_or_else(|| "autoscale".to_owned(), |target| format!("{}-autoscale", target.name()));
    resources::free_setting_id(edit, group, &name).await
}

/// Aims a setting at a local namespace, and with it the rules that read the former target.
fn reaim(setting: &mut Value, namespace: &ResourceId) {
    for elsewhere in ["location", "tags"] {
        setting[elsewhere].take();
    }
    let properties = &mut setting["properties"];
    for elsewhere in ["name", "targetResourceLocation"] {
        properties[elsewhere].take();
    }
    resources::retarget(properties, namespace);
}

fn warn_of_notifying(notification: &autoscale::Notification) -> Option<String> {
    let notifies = !notification.webhooks.is_empty() || !notification.custom_emails.is_empty();
    notifies.then(|| {
        "the setting's webhooks and e-mail addresses will hear of this namespace's changes"
            .to_owned()
    })
}
