//! Taking over a namespace on Azure, and giving it back.

use autobus_arm::ResourceId;
use autobus_azure::{Observation, switch_off_command};
use autobus_engine::{Policy, Units};
use jiff::Timestamp;
use serde_json::Value;

use super::choice::{Choice, Source, aim, fingerprint, held_setting};
use super::declaration::Declaration;
use super::handle::Control;
use crate::error::{Error, Result};
use crate::model::{Happening, Mode, Order, Target, Trouble, TroubleKind};
use crate::notify::{Audience, Subject};
use crate::registry;
use crate::store::Edit;

/// The local resource group that holds our copies of the settings of attached namespaces.
const GROUP: &str = "attached";

/// How to attach a namespace.
#[derive(Clone, Debug, Default)]
pub struct Attachment {
    /// The setting to run. By default one that was given or edited before, or else the namespace's
    /// own on Azure, or else a starter.
    pub setting: Option<Value>,
    /// Outranks the controller's policy and the setting's `scaleMode`. By default it stays as it is.
    pub policy: Option<Policy>,
    /// By default it is watched, which is refused if autobus is scaling it.
    pub permission: Option<Permission>,
    /// The units that it had wherever nothing records them. By default it stays as it is.
    pub recorded_units: Option<Units>,
}

/// What autobus may do to a namespace on Azure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    /// Only record what it would do.
    Watch,
    /// Resize it.
    Apply,
}

/// Refuses a past size that the namespace cannot have had.
fn possible(units: Option<Units>, namespace: &Observation) -> Result<Option<Units>> {
    match units {
        Some(units) if !namespace.ladder.allows(units) => {
            Err(Error::invalid("BadRequest", format!("the namespace cannot have had {units:#}")))
        }
        _ => Ok(units),
    }
}

/// A namespace whose setting has just been written.
struct Installed {
    target: Target,
    audience: Audience,
    is_changed: bool,
}

impl Control {
    /// Starts to watch, or to scale, a namespace on Azure. Doing so again updates what is given.
    ///
    /// Returns what whoever asked should know, in sentences.
    pub async fn attach(&self, id: &ResourceId, attachment: Attachment) -> Result<Vec<String>> {
        let Attachment { setting, policy, permission, recorded_units } = attachment;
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
        let held = held_setting(&mut edit, &before).await?;
        let choice = Choice::by_hand(&before, &namespace, setting, own.as_ref(), held);
        let mut installed = self.install(&mut edit, &before, &namespace, &choice).await?;
        let orders = &mut installed.target.orders;
        orders.policy = policy.or(orders.policy);
        let attached = orders.attached.get_or_insert_default();
        attached.origin = own.map(|own| own.id);
        attached.recorded_units = possible(recorded_units, &namespace)?.or(attached.recorded_units);

        let order = match permission {
            None => Order::Attach,
            Some(Permission::Watch) => Order::Watch,
            Some(Permission::Apply) => Order::Apply,
        };
        let mut notes = vec![summary(&choice, applies)];
        registry::give_order_as(&mut edit, &mut installed.target, order, Some(notes[0].clone()))
            .await?;
        self.commit(edit).await?;
        self.fleet.evaluated(installed.target.uid).await;

        if applies && installed.audience.has_addresses() && self.options().mail.smtp.is_none() {
            notes.push(
                "The setting's e-mail addresses will hear nothing: give `serve` an SMTP server."
                    .to_owned(),
            );
        }
        Ok(notes)
    }

    /// Brings a namespace in line with its declaration, under the same guards as [`Self::attach`].
    /// If it is in line already, nothing is written. Returns how it falls short of what was asked
    /// for, unless that is because Azure's own setting is on.
    pub(super) async fn attach_declared(
        &self,
        id: &ResourceId,
        declaration: &Declaration,
        is_fresh_start: bool,
    ) -> Result<Option<String>> {
        let azure = self.fleet.services().azure()?;
        let namespace = azure.namespace(id).await?;
        let own = match azure.own_setting(id).await {
            Err(_) if !declaration.applies && declaration.setting.is_some() => None,
            own => own?,
        };
        let rival = if declaration.applies { azure.rival(id, true).await } else { Ok(None) };

        let mut edit = self.edit().await?;
        let before = edit.target(id).await?.unwrap_or_else(|| Target::new(id.clone(), None));
        let was_declared_as =
            before.orders.attached.as_ref().and_then(|attached| attached.declared.as_ref());
        let was_azures = before.orders.origin().is_some()
            && before.orders.attached.as_ref().is_some_and(|attached| attached.copied.is_some());
        let choice = match (&declaration.setting, &own, held_setting(&mut edit, &before).await?) {
            (Some(body), ..) => Choice { body: body.clone(), source: Source::Given },
            (None, Some(own), _) => Choice { body: own.body.clone(), source: Source::Azure },
            (None, None, Some(body)) if was_declared_as == Some(&declaration.starter_key()) => {
                Choice { body, source: Source::Starter }
            }
            // A clean-up on Azure must not set it moving over all of its sizes.
            (None, None, Some(body)) if was_azures && declaration.bounds.is_none() => {
                Choice { body, source: Source::Kept }
            }
            (None, None, _) => Choice::starter(id, &namespace, declaration.bounds),
        };
        let only_watched = |why: &str| Some(format!("`{}` is only watched: {why}", id.name()));
        let (order, shortfall) = match rival {
            _ if !declaration.applies => (Order::Watch, None),
            _ if choice.source == Source::Starter && !declaration.may_apply_a_starter() => {
                let why = "it has no autoscale setting, and a tag alone applies no starter; declare a `setting` or a `maximum`.";
                (Order::Watch, only_watched(why))
            }
            Ok(None) => (Order::Apply, None),
            // The control loop looks for itself before every write, and tells people if it gives way.
            _ if before.authority().may_write() => (Order::Apply, None),
            Ok(Some(rival)) => (Order::GiveWay(rival), None),
            Err(failure) => (Order::Watch, only_watched(&failure.for_command())),
        };
        let shortfall = shortfall.or((choice.source == Source::Kept).then(|| {
            format!(
                "`{}` runs a copy of a setting that is no longer on Azure; declare a `setting` or a `maximum`.",
                id.name()
            )
        }));

        let Installed { mut target, audience, is_changed } =
            self.install(&mut edit, &before, &namespace, &choice).await?;
        target.orders.policy = declaration.policy;
        let attached = target.orders.attached.get_or_insert_default();
        if choice.source != Source::Kept {
            attached.origin = own.map(|own| own.id);
        }
        attached.recorded_units = possible(declaration.recorded_units, &namespace)?;
        attached.declared = Some(if choice.source == Source::Starter {
            declaration.starter_key()
        } else {
            String::new()
        });

        let mut wanted = target.orders.clone();
        _ = wanted.authority.apply(order.clone());
        if !is_changed && wanted == before.orders && self.fleet.running(target.uid).is_some() {
            return Ok(shortfall);
        }
        let applies = order == Order::Apply;
        registry::give_order_as(&mut edit, &mut target, order, Some(summary(&choice, applies)))
            .await?;
        if is_fresh_start && applies {
            let subject = Subject::new(&target, &namespace.region);
            let letters =
                audience.without_shared().alert(&subject, &fresh_start(), Timestamp::now());
            edit.tell(&target, fresh_start(), letters).await?;
        }
        self.commit(edit).await?;
        Ok(shortfall)
    }

    /// Writes our copy of the chosen setting. The target that it returns is still to be written.
    async fn install(
        &self,
        edit: &mut Edit,
        before: &Target,
        namespace: &Observation,
        choice: &Choice,
    ) -> Result<Installed> {
        let id = &before.id;
        let copy = match &before.setting {
            Some(copy) => copy.clone(),
            None => {
                let group = registry::ensure_group(&self.subscription, edit, GROUP).await?;
                registry::free_setting_id(edit, &group.id, id.name()).await?
            }
        };
        let written = registry::put(
            &self.subscription,
            edit,
            &copy,
            aim(&choice.body, id, &namespace.region),
        )
        .await?;
        let parsed = written.setting.as_ref().expect("a setting was written").parsed();
        registry::check_bounds(parsed, namespace.ladder)?;
        if written.before.is_some() {
            registry::record_write(edit, &written, &Default::default()).await?;
        }

        let mut target = registry::target(edit, id).await?;
        let attached = target.orders.attached.get_or_insert_default();
        match choice.source {
            Source::Given => attached.copied = None,
            Source::Azure | Source::Starter => {
                attached.copied = Some(fingerprint(&written.resource.body))
            }
            Source::Held | Source::Kept => {}
        }
        let audience = Audience::new(&parsed.notifications, self.options());
        Ok(Installed { target, audience, is_changed: written.changed() })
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

/// What people are told when declared namespaces are taken up on an empty database.
pub(super) fn fresh_start() -> Happening {
    let text = "autobus has started on an empty database, and takes its namespaces from the \
                configuration file. If it ran before, any pins and pauses are gone.";
    Happening::Alerted(Trouble::new(TroubleKind::FreshStart, text))
}

fn summary(choice: &Choice, applies: bool) -> String {
    let role = if applies { "scales this namespace" } else { "watches and writes nothing" };
    format!("Attached with {}: autobus {role}.", choice.source.name())
}
