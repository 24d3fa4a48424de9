//! Taking over a namespace on Azure, and giving it back.

use autobus_arm::json::Lookup;
use autobus_arm::{ResourceId, autoscale};
use autobus_engine::Policy;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::notify::Audience;
use crate::orders::Orders;
use crate::store::Target;
use crate::{Control, Error, Result, resources};
use autobus_azure::{OwnSetting, switch_off_command};

/// The local resource group that holds our copies of the settings of attached namespaces.
const GROUP: &str = "attached";

/// How to attach a namespace.
#[derive(Clone, Debug, Default)]
pub struct Attachment {
    /// The setting to run. By default one that was given or edited before, or else the namespace's
    /// own on Azure.
    pub setting: Option<Value>,
    /// Outranks the controller's policy and the setting's `scaleMode`.
    pub policy: Option<Policy>,
    /// Resize the namespace. Without it, nothing is ever written to Azure.
    pub apply: bool,
}

impl Control {
    /// Starts to watch, or to scale, a namespace on Azure. Doing so again updates setting and mode.
    ///
    /// Returns what whoever asked should know, in sentences.
    pub async fn attach(&self, id: &ResourceId, attachment: Attachment) -> Result<Vec<String>> {
        let Attachment { setting, policy, apply } = attachment;
        if self.hosts(id) {
            let message = format!("`{}` is a local namespace; deploy a setting for it", id.name());
            return Err(Error::invalid("BadRequest", message));
        }
        let azure = self.fleet.azure()?;
        let namespace = azure.namespace(id).await?;
        let own = match azure.own_setting(id).await {
            // Watching needs no proof that nobody else is scaling.
            Err(_) if !apply && setting.is_some() => None,
            own => own?,
        };
        if let Some(rival) = own.as_ref().filter(|own| apply && own.enabled) {
            let message = format!(
                "Azure's own autoscale is enabled for `{}`, and two scalers would fight. \
                 Switch it off first:\n  {}",
                id.name(),
                switch_off_command(&rival.id),
            );
            return Err(Error::conflict("AzureAutoscaleEnabled", message));
        }

        let mut edit = self.store.edit().await?;
        let (held, copied) = match edit.target(id).await? {
            Some(Target { setting: Some(held), orders, .. }) => {
                (edit.resource(&held).await?, orders.copied)
            }
            _ => (None, None),
        };
        let (origin, own) = own.map(|OwnSetting { id, body, .. }| (id, body)).unzip();
        // What was given or edited here is what has been watched, so Azure's does not replace it.
        let own = own
            .filter(|_| held.as_ref().is_none_or(|held| Some(fingerprint(&held.body)) == copied));
        let is_copy = setting.is_none() && own.is_some();
        let (body, which) = match (setting, own, &held) {
            (Some(given), ..) => (given, "the setting given"),
            (None, Some(own), _) => (own, "a copy of Azure's own setting"),
            (None, None, Some(held)) => {
                (held.body.clone(), "the setting that was given or edited here")
            }
            (None, None, None) => {
                let message =
                    format!("`{}` has no autoscale setting; give one with --setting", id.name());
                return Err(Error::conflict("NoAutoscaleSetting", message));
            }
        };
        let copy = match held {
            Some(held) => held.id,
            None => {
                let group = resources::ensure_group(self, &mut edit, GROUP).await?;
                resources::free_setting_id(&mut edit, &group.id, id.name()).await?
            }
        };
        let aimed = aim(&body, id, &namespace.region);
        let stored = resources::put(self, &mut edit, &copy, aimed).await?.resource.body;
        let parsed =
            autoscale::parse(&stored).map_err(|error| Error::invalid("BadRequest", error))?;
        resources::check_bounds(&parsed, namespace.ladder)?;
        let copied = is_copy.then(|| fingerprint(&stored));
        let audience = Audience::new(&parsed.notifications, &self.options().mail);
        let is_mute = apply && audience.has_addresses() && self.options().mail.smtp.is_none();

        let note = match apply {
            true => format!("Attached with {which}: autobus scales this namespace."),
            false => format!("Attached with {which}: autobus watches and writes nothing."),
        };
        let mute = "The setting's e-mail addresses will hear nothing: give `serve` an SMTP server.";
        let notes = [note.clone()].into_iter().chain(is_mute.then(|| mute.to_owned())).collect();
        self.order(edit, id, Some(note), |target| {
            let apply = apply.then(Timestamp::now);
            let standing = std::mem::take(&mut target.orders);
            target.orders =
                Orders { apply, attached: true, origin, copied, policy, manual: None, ..standing };
        })
        .await?;
        Ok(notes)
    }

    /// Stops watching or scaling a namespace on Azure, and leaves it at the size that it has.
    pub async fn detach(&self, id: &ResourceId) -> Result<()> {
        let mut edit = self.store.edit().await?;
        let target = edit.target(id).await?.filter(|target| !target.is_local());
        let Some((uid, setting)) = target.and_then(|target| Some((target.uid, target.setting?)))
        else {
            return Err(Error::conflict("NotAttached", format!("`{}` is not attached", id.name())));
        };
        resources::delete(self, &mut edit, &setting).await?;
        edit.note(uid, "Detached.".to_owned()).await?;
        self.commit(edit).await
    }
}

/// Our copy of a setting: aimed at `namespace`, and enabled whatever Azure's flag says, since the
/// hand-over switches that flag off and must not leave nobody scaling.
fn aim(setting: &Value, namespace: &ResourceId, region: &str) -> Value {
    let setting = autoscale::normalize(setting);
    let mut properties = setting.member("properties").unwrap_or(&setting).clone();
    if properties.is_object() {
        resources::retarget(&mut properties, namespace);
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
