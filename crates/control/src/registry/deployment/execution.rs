//! Carries a plan out.

use std::collections::HashSet;

use autobus_arm::ResourceId;
use serde_json::Value;

use super::change::ResourceChange;
use super::plan::{Place, Plan};
use super::record;
use super::request::Deployed;
use crate::error::{Error, Result};
use crate::model::Target;
use crate::registry::relations::Relation;
use crate::registry::subscription::Subscription;
use crate::registry::{history, setting, write};
use crate::store::Edit;

impl Plan<'_> {
    /// Makes the plan's writes in `edit`.
    pub(crate) async fn carry_out(
        &self,
        subscription: &Subscription,
        edit: &mut Edit,
    ) -> Result<Deployed> {
        let group = write::ensure_group(subscription, edit, &self.deployment.group).await?.id;
        let (mut changes, mut notes) = (Vec::new(), self.notes.clone());
        let mut relations = Vec::new();
        for step in &self.steps {
            let id = match &step.place {
                Place::At(id) => id.clone(),
                Place::SettingOf { target, own } => {
                    home(edit, &group, target.as_ref(), own.as_ref()).await?
                }
            };
            let written = write::put_alone(subscription, edit, &id, step.body.clone()).await;
            let written = written.map_err(|error| self.blame(step, &id, error))?;
            history::record_write(edit, &written, &self.secrets).await?;
            let touched = Relation::touched_by(&written).into_iter();
            relations.extend(touched.map(|relation| (relation, step, id.clone())));

            let mut own = written.notes.clone();
            if let Some(namespace) =
                written.resource.target().filter(|it| written.changed() && !subscription.hosts(it))
            {
                own.extend(edit.target(&namespace).await?.as_ref().map(tell_of_azure));
            }
            let (noun, name) = (step.kind.noun(), id.name());
            notes.extend(
                own.iter().map(|note| self.secrets.hidden(&format!("{noun} `{name}`: {note}"))),
            );
            changes.push(ResourceChange::of(written));
        }
        let mut checked = HashSet::new();
        for (relation, step, id) in relations.into_iter().rev() {
            if checked.insert(relation.clone()) {
                relation.check(edit).await.map_err(|error| self.blame(step, &id, error))?;
            }
        }
        changes.extend(self.skipped.iter().cloned().map(ResourceChange::ignored));
        for value in changes.iter_mut().flat_map(ResourceChange::values_mut) {
            self.secrets.hide(value);
        }

        let mut record = record::describe(self, &changes);
        match record::outputs(subscription, edit, self).await? {
            Ok(outputs) if outputs.is_empty() => {}
            Ok(outputs) => record["properties"]["outputs"] = outputs.into(),
            // They may well need what was left out.
            Err(error) if !self.skipped.is_empty() => {
                notes.push(format!("there are no outputs: {error}"))
            }
            Err(error) => return Err(self.deployment.invalid(error)),
        }
        self.hide_secrets(&mut record);
        Ok(Deployed { changes, notes, record })
    }

    pub(crate) async fn store_record(&self, edit: &mut Edit, deployed: &Deployed) -> Result<()> {
        record::store(edit, &self.record, &deployed.record).await
    }

    /// Works out the outputs again. The resources stand whatever has happened to them since, so
    /// outputs that now fail do not fail the deployment.
    pub(crate) async fn renew_outputs(
        &self,
        subscription: &Subscription,
        edit: &mut Edit,
        deployed: &mut Deployed,
    ) -> Result<()> {
        if let Ok(outputs) = record::outputs(subscription, edit, self).await?
            && edit.resource(&self.record).await?.is_some()
        {
            deployed.record["properties"]["outputs"] = outputs.into();
            self.hide_secrets(&mut deployed.record);
            self.store_record(edit, deployed).await?;
        }
        Ok(())
    }

    fn hide_secrets(&self, record: &mut Value) {
        for shown in ["parameters", "outputs"] {
            if let Some(value) = record["properties"].get_mut(shown) {
                self.secrets.hide(value);
            }
        }
    }
}

/// Where to store a setting for `target`: in the place of the one that it has, else under its `own`
/// id if that is free, else under the target's name.
async fn home(
    edit: &mut Edit,
    group: &ResourceId,
    target: Option<&ResourceId>,
    own: Option<&ResourceId>,
) -> Result<ResourceId> {
    if let Some(target) = target
        && let Some(held) = edit.target(target).await?
        && let Some(current) = &held.setting
    {
        // A forgotten `--namespace` must not change what runs in production.
        if held.orders.attached.is_some() {
            let message = format!(
                "`{}` is an attached namespace on Azure. To rehearse this setting, deploy it with \
                 --namespace; to run it there, give it to `autobus azure attach --setting`",
                target.name()
            );
            return Err(Error::conflict("SettingAlreadyExists", message));
        }
        return Ok(current.clone());
    }
    if let Some(own) = own
        && edit.resource(own).await?.is_none()
    {
        return Ok(own.clone());
    }
    let name = target
        .map_or_else(|| "autoscale".to_owned(), |target| format!("{}-autoscale", target.name()));
    setting::free_id(edit, group, &name).await
}

/// What a new or changed setting means for a namespace on Azure.
fn tell_of_azure(target: &Target) -> String {
    let name = target.id.name();
    if target.authority().may_write() {
        return format!("`{name}` is on Azure, and autobus scales it by this setting");
    }
    format!(
        "`{name}` is on Azure, and is only watched; to rehearse the setting on a local \
         namespace, deploy it with --namespace"
    )
}
