//! Taking over a namespace on Azure, and giving it back.

use autobus_arm::json::Lookup;
use autobus_arm::{ResourceId, autoscale};
use autobus_azure::{OwnSetting, switch_off_command};
use autobus_engine::Policy;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::handle::Control;
use crate::error::{Error, Result};
use crate::model::{Attached, Mode, Order, Target};
use crate::notify::Audience;
use crate::registry;
use crate::store::{Edit, Stored};

/// The local resource group that holds our copies of the settings of attached namespaces.
const GROUP: &str = "attached";

/// How to attach a namespace.
#[derive(Clone, Debug, Default)]
pub struct Attachment {
    /// The setting to run. By default one that was given or edited before, or else the namespace's
    /// own on Azure.
    pub setting: Option<Value>,
    /// Outranks the controller's policy and the setting's `scaleMode`. By default it stays as it is.
    pub policy: Option<Policy>,
    /// By default it is watched, which is refused if autobus is scaling it.
    pub permission: Option<Permission>,
}

/// What autobus may do to a namespace on Azure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    /// Only record what it would do.
    Watch,
    /// Resize it.
    Apply,
}

/// The setting that an attached namespace is to run.
struct Choice {
    body: Value,
    is_copy: bool,
    /// Which it is, in words.
    name: &'static str,
}

impl Control {
    /// Starts to watch, or to scale, a namespace on Azure. Doing so again updates what is given.
    ///
    /// Returns what whoever asked should know, in sentences.
    pub async fn attach(&self, id: &ResourceId, attachment: Attachment) -> Result<Vec<String>> {
        let Attachment { setting, policy, permission } = attachment;
        let applies = permission == Some(Permission::Apply);
        if self.subscription.hosts(id) {
            let message = format!("`{}` is a local namespace; deploy a setting for it", id.name());
            return Err(Error::invalid("BadRequest", message));
        }
        let azure = self.fleet.services().azure()?;
        let namespace = azure.namespace(id).await?;
        let own = match azure.own_setting(id).await {
            // Watching needs no proof that nobody else is scaling.
            Err(_) if !applies && setting.is_some() => None,
            own => own?,
        };
        if applies && let Some(rival) = azure.rival(id, true).await? {
            let message = format!(
                "Azure's own autoscale is enabled for `{}`, and two scalers would fight. \
                 Switch it off first:\n  {}",
                id.name(),
                switch_off_command(&rival),
            );
            return Err(Error::conflict("AzureAutoscaleEnabled", message));
        }

        let mut edit = self.edit().await?;
        let before = edit.target(id).await?.unwrap_or_else(|| Target::new(id.clone(), None));
        if permission.is_none() && before.authority().may_write() {
            let message = format!(
                "autobus is scaling `{}`; attach it with --apply to go on, or with --watch to stop",
                id.name()
            );
            return Err(Error::conflict("AlreadyActing", message));
        }
        let held = held_setting(&mut edit, &before).await?;
        let choice = choose(&before, setting, own.as_ref(), held.as_ref())?;
        let copy = match before.setting {
            Some(copy) => copy,
            None => {
                let group = registry::ensure_group(&self.subscription, &mut edit, GROUP).await?;
                registry::free_setting_id(&mut edit, &group.id, id.name()).await?
            }
        };
        let aimed = aim(&choice.body, id, &namespace.region);
        let written = registry::put(&self.subscription, &mut edit, &copy, aimed).await?;
        let parsed = written.setting.as_ref().expect("a setting was written").parsed();
        registry::check_bounds(parsed, namespace.ladder)?;
        if written.before.is_some() {
            registry::record_write(&mut edit, &written, &Default::default()).await?;
        }

        let role = if applies { "scales this namespace" } else { "watches and writes nothing" };
        let mut notes = vec![format!("Attached with {}: autobus {role}.", choice.name)];
        let mut target = registry::target(&mut edit, id).await?;
        target.orders.policy = policy.or(target.orders.policy);
        target.orders.attached = Some(Attached {
            origin: own.map(|own| own.id),
            copied: choice.is_copy.then(|| fingerprint(&written.resource.body)),
        });
        let order = if applies { Order::Apply } else { Order::Watch };
        registry::give_order_as(&mut edit, &mut target, order, Some(notes[0].clone())).await?;
        self.commit(edit).await?;
        self.fleet.evaluated(target.uid).await;

        let has_addresses = Audience::new(&parsed.notifications, self.options()).has_addresses();
        if applies && has_addresses && self.options().mail.smtp.is_none() {
            notes.push(
                "The setting's e-mail addresses will hear nothing: give `serve` an SMTP server."
                    .to_owned(),
            );
        }
        Ok(notes)
    }

    /// Stops watching or scaling a namespace on Azure, and leaves it at the size that it has.
    pub async fn detach(&self, id: &ResourceId) -> Result<()> {
        let not_attached =
            || Error::conflict("NotAttached", format!("`{}` is not attached", id.name()));
        let known =
            self.store.target(id).await?.filter(|it| !it.is_local()).ok_or_else(not_attached)?;
        // Handing back to Azure leaves nobody unattended, and so wakes nobody.
        let rival = match known.authority().mode() {
            Mode::Acting => self.fleet.services().azure()?.rival(id, true).await.unwrap_or(None),
            Mode::Watching | Mode::Manual => None,
        };

        let mut edit = self.edit().await?;
        let mut target = registry::target(&mut edit, id).await?;
        let setting = target.setting.clone().ok_or_else(not_attached)?;
        if let Some(rival) = rival {
            registry::give_order(&mut edit, &mut target, Order::GiveWay(rival)).await?;
        }
        edit.note(&target, "Detached.", Vec::new()).await?;
        registry::delete(&self.subscription, &mut edit, &setting).await?;
        self.commit(edit).await
    }
}

/// Our setting for a namespace, unless it has none or that can no longer be run.
async fn held_setting(edit: &mut Edit, target: &Target) -> Result<Option<Stored>> {
    let Some(id) = &target.setting else { return Ok(None) };
    Ok(edit.resource(id).await?.filter(|held| autoscale::parse(&held.body).is_ok()))
}

fn choose(
    target: &Target,
    given: Option<Value>,
    own: Option<&OwnSetting>,
    held: Option<&Stored>,
) -> Result<Choice> {
    let copied = target.orders.attached.as_ref().and_then(|attached| attached.copied.as_ref());
    // What was given or edited here is what has been watched, so Azure's does not replace it.
    let is_edited = held.is_some_and(|held| Some(&fingerprint(&held.body)) != copied);
    let (body, is_copy, name) = match (given, own, held) {
        (Some(given), ..) => (given, false, "the setting given"),
        (None, Some(own), _) if !is_edited => {
            (own.body.clone(), true, "a copy of Azure's own setting")
        }
        (None, _, Some(held)) => {
            (held.body.clone(), false, "the setting that was given or edited here")
        }
        (None, _, None) => {
            let message =
                format!("`{}` has no autoscale setting; give one with --setting", target.id.name());
            return Err(Error::conflict("NoAutoscaleSetting", message));
        }
    };
    Ok(Choice { body, is_copy, name })
}

/// Our copy of a setting: aimed at `namespace`, and enabled whatever Azure's flag says, since the
/// hand-over switches that flag off and must not leave nobody scaling.
fn aim(setting: &Value, namespace: &ResourceId, region: &str) -> Value {
    let setting = autoscale::normalize(setting);
    let mut properties = setting.member("properties").unwrap_or(&setting).clone();
    if properties.is_object() {
        registry::retarget(&mut properties, namespace);
        properties["enabled"] = true.into();
    }
    json!({"location": region, "properties": properties})
}

/// Tells versions of a setting apart, but not by whether they are switched on.
fn fingerprint(setting: &Value) -> String {
    let mut properties = setting["properties"].clone();
    properties["enabled"].take();
    let digest = ring::digest::digest(&ring::digest::SHA256, properties.to_string().as_bytes());
    BASE64_STANDARD.encode(digest)
}
