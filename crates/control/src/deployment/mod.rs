//! Deployments. One is a single edit, so it happens whole or not at all, and checking one is
//! carrying it out and then dropping the edit.

mod change;
mod plan;
mod record;

use autobus_arm::ResourceId;
use autobus_arm::template::{self, Arguments, Scope};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::change::{ChangeType, Difference, ResourceChange};
use self::plan::Plan;
use crate::resources::{self, Kind};
use crate::store::{Edit, Target};
use crate::{Control, Error, Result};

/// The [code](Error::code) for a document that is not even JSON.
pub const UNREADABLE: &str = "InvalidTemplateSyntax";

/// A template, or an autoscale setting alone, to deploy.
#[derive(Clone, Default)]
pub struct Deployment {
    /// The resource group's name.
    pub group: String,
    /// The name to record it under.
    pub name: String,
    /// The document as it was written, so that errors can point into it.
    pub text: String,
    /// Values for its parameters.
    pub arguments: Arguments,
    /// What ARM's own deployments cannot ask for.
    pub options: DeployOptions,
}

/// What a [`Deployment`] can ask for beyond ARM's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeployOptions {
    /// What errors call the document.
    pub file: Option<String>,
    /// Make the resource group if it is not there.
    pub create_group: bool,
    /// Take only the document's setting, and aim it at the local namespace with this name.
    pub namespace: Option<String>,
    /// Leave out what is not hosted here, rather than fail.
    pub skip_unsupported: bool,
}

/// What a deployment did, or would do. No secure parameter's value is in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deployed {
    /// What happens to each resource, in order.
    pub changes: Vec<ResourceChange>,
    /// What was accepted although Azure would not, or may surprise.
    pub notes: Vec<String>,
    /// The `Microsoft.Resources/deployments` resource, with the outputs.
    pub record: Value,
}

impl Deployment {
    /// A name for the deployment of a file: its stem, as far as ARM allows it.
    pub fn name_for(file: &std::path::Path) -> String {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let name: String = stem
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .take(64)
            .collect();
        if name.is_empty() { "deployment".to_owned() } else { name }
    }

    /// An error in the document, with its place.
    fn located(&self, code: &'static str, error: template::Error) -> Error {
        let code = if error.kind == template::ErrorKind::Syntax { UNREADABLE } else { code };
        let (line, column, message) = (error.span.line, error.span.column, &error.message);
        let message = match &self.options.file {
            Some(file) if line == 0 => format!("{file}: {message}"),
            Some(file) => format!("{file}:{line}:{column}: {message}"),
            None if line == 0 => error.message,
            None => format!("the template, {error}"),
        };
        Error::invalid(code, message)
    }

    fn invalid(&self, error: template::Error) -> Error {
        self.located("InvalidTemplate", error)
    }
}

impl Control {
    /// Checks a deployment and says what it would do. Nothing is changed.
    pub async fn what_if(&self, deployment: &Deployment) -> Result<Deployed> {
        let mut edit = self.store.edit().await?;
        Ok(self.carry_out(&mut edit, deployment).await?.0)
    }

    /// Deploys, and returns once local namespaces have the result in force.
    pub async fn deploy(&self, deployment: &Deployment) -> Result<Deployed> {
        let mut edit = self.store.edit().await?;
        let (mut deployed, plan) = self.carry_out(&mut edit, deployment).await?;
        record::store(&mut edit, &plan.record, &deployed.record).await?;
        self.commit(edit).await?;

        // A new namespace gets its port, which is part of its connection strings, only by starting.
        let is_new = |change: &ResourceChange| change.change_type == ChangeType::Create;
        let has_outputs = deployed.record["properties"]["outputs"].is_object();
        if has_outputs && deployed.changes.iter().any(is_new) {
            let mut edit = self.store.edit().await?;
            // The resources stand whatever has happened since, so this must not fail the deployment.
            if let Ok(outputs) = record::outputs(self, &mut edit, &plan, deployment).await?
                && edit.resource(&plan.record).await?.is_some()
            {
                deployed.record["properties"]["outputs"] = outputs.into();
                plan.secrets.hide(&mut deployed.record["properties"]["outputs"]);
                record::store(&mut edit, &plan.record, &deployed.record).await?;
                edit.commit().await?;
            }
        }
        Ok(deployed)
    }

    async fn carry_out(
        &self,
        edit: &mut Edit,
        deployment: &Deployment,
    ) -> Result<(Deployed, Plan)> {
        let started = Timestamp::now();
        let group = ResourceId::group(self.subscription_id(), &deployment.group);
        if !deployment.options.create_group && edit.resource(&group).await?.is_none() {
            return Err(Kind::Group.missing(&group));
        }
        let group = resources::ensure_group(self, edit, &deployment.group).await?;
        Kind::Deployment.check_name(&deployment.name)?;
        let scope = Scope {
            subscription: self.subscription_id().to_owned(),
            tenant: self.tenant_id().to_owned(),
            group: group.id.name().to_owned(),
            location: group.body["location"].as_str().unwrap_or_default().to_owned(),
            deployment: deployment.name.clone(),
            now: Some(started),
        };
        let plan = Plan::make(edit, deployment, scope).await?;

        let (mut changes, mut notes) = (Vec::new(), plan.notes.clone());
        for step in &plan.steps {
            let written = resources::put(self, edit, &step.id, step.body.clone()).await;
            let written = written.map_err(|error| plan.blame(deployment, step, error))?;
            let on_azure = match written.resource.target().filter(|target| !self.hosts(target)) {
                Some(target) if written.changed() => edit.target(&target).await?,
                _ => None,
            };
            let own = written.notes.iter().cloned().chain(on_azure.as_ref().map(tell_of_azure));
            let (noun, name) = (step.kind.noun(), step.id.name());
            notes.extend(own.map(|note| plan.secrets.hidden(&format!("{noun} `{name}`: {note}"))));
            changes.push(ResourceChange::of(written));
        }
        changes.extend(plan.skipped.iter().cloned().map(ResourceChange::ignored));
        changes
            .iter_mut()
            .flat_map(ResourceChange::values_mut)
            .for_each(|value| plan.secrets.hide(value));

        let mut record = record::describe(&plan, deployment, &changes, started);
        match record::outputs(self, edit, &plan, deployment).await? {
            Ok(outputs) if outputs.is_empty() => {}
            Ok(outputs) => record["properties"]["outputs"] = outputs.into(),
            // They may well need what was left out.
            Err(error) if !plan.skipped.is_empty() => {
                notes.push(format!("there are no outputs: {error}"))
            }
            Err(error) => return Err(deployment.invalid(error)),
        }
        for shown in ["parameters", "outputs"] {
            record["properties"]
                .get_mut(shown)
                .into_iter()
                .for_each(|value| plan.secrets.hide(value));
        }
        Ok((Deployed { changes, notes, record }, plan))
    }
}

/// What a new or changed setting means for a namespace on Azure.
fn tell_of_azure(target: &Target) -> String {
    let name = target.id.name();
    match target.orders.apply {
        Some(_) => format!("`{name}` is on Azure, and autobus scales it by this setting"),
        None => format!(
            "`{name}` is on Azure, and is only watched; to rehearse the setting on a local \
             namespace, deploy it with --namespace"
        ),
    }
}
