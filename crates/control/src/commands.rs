//! Orders that people give a namespace: scale by hand, pause, pin, test its notifications.

use autobus_arm::ResourceId;
use autobus_engine::{Ladder, Pause, Units};
use futures_util::future::join_all;
use jiff::Timestamp;

use crate::event::Delivery;
use crate::notify::Subject;
use crate::orders::{Manual, Pin};
use crate::pilot::{Brief, floor_for};
use crate::status::unknown;
use crate::store::{Edit, Target};
use crate::{Control, Error, Result, resources};

impl Control {
    /// Sets the size by hand, and switches the setting off so that it stays.
    pub async fn scale(&self, id: &ResourceId, units: Units) -> Result<()> {
        self.check_resize(id, units).await?;
        let mut edit = self.store.edit().await?;
        self.switch_setting(&mut edit, id, false).await?;
        self.order(edit, id, None, |target| {
            target.orders.manual = Some(Manual { units, ordered: Timestamp::now() });
            target.orders.pin = None;
        })
        .await
    }

    /// Switches the setting back on after [`Self::scale`].
    pub async fn resume(&self, id: &ResourceId) -> Result<()> {
        let mut edit = self.store.edit().await?;
        if !self.switch_setting(&mut edit, id, true).await? {
            let message = format!("`{}` has no autoscale setting; deploy one first", id.name());
            return Err(Error::conflict("NoAutoscaleSetting", message));
        }
        self.order(edit, id, None, |target| target.orders.manual = None).await
    }

    /// Stops autoscale from moving in the given directions. The default lifts the pause.
    pub async fn pause(&self, id: &ResourceId, pause: Pause) -> Result<()> {
        let note = match (pause.scale_in, pause.scale_out) {
            (true, true) => "Scaling was paused.",
            (true, false) => "Scale-in was paused.",
            (false, true) => "Scale-out was paused.",
            (false, false) => "The pause was lifted.",
        };
        let edit = self.store.edit().await?;
        self.order(edit, id, Some(note.to_owned()), |target| target.orders.pause = pause).await
    }

    /// Holds a size until a time, whatever the setting says. `None` lifts the pin.
    pub async fn pin(&self, id: &ResourceId, pin: Option<Pin>) -> Result<()> {
        let note = match pin {
            Some(Pin { until, .. }) if until <= Timestamp::now() => {
                return Err(Error::invalid("BadRequest", format!("{until:.0} has passed already")));
            }
            Some(Pin { units, until }) => {
                if !self.check_resize(id, units).await?.setting.enabled {
                    let message = format!(
                        "autoscale is off for `{}`, so nothing would end a pin; scale it by hand",
                        id.name()
                    );
                    return Err(Error::conflict("NoAutoscaleSetting", message));
                }
                format!("Pinned at {units:#} until {}.", until.strftime("%F %R UTC"))
            }
            None => "The pin was lifted.".to_owned(),
        };
        let edit = self.store.edit().await?;
        self.order(edit, id, Some(note), |target| target.orders.pin = pin).await
    }

    /// Sends a test to everyone whom the setting notifies, once each, and says how that went.
    pub async fn test_notification(&self, id: &ResourceId) -> Result<Vec<Delivery>> {
        let (brief, state) = self.brief(id).await?;
        let subject = Subject::new(&brief.target, &state.region);
        let units = state.sizes.now().unwrap_or_default();
        let letters = brief.audience.test(&subject, units, Timestamp::now());
        if letters.is_empty() {
            let message = format!("the setting of `{}` notifies nobody", id.name());
            return Err(Error::conflict("NoNotifications", message));
        }
        let attempts = letters.iter().map(async |letter| {
            let mut delivery = letter.pending();
            self.courier.attempt(letter, &mut delivery, true).await;
            delivery
        });
        Ok(join_all(attempts).await)
    }

    /// Changes a target's orders, commits, and waits a little for them to be carried out.
    pub(crate) async fn order(
        &self,
        mut edit: Edit,
        id: &ResourceId,
        note: Option<String>,
        change: impl FnOnce(&mut Target),
    ) -> Result<()> {
        let mut target = edit.target(id).await?.ok_or_else(|| unknown(id.name()))?;
        change(&mut target);
        edit.put_target(&target).await?;
        if let Some(note) = note {
            edit.note(target.uid, note).await?;
        }
        self.commit(edit).await?;
        self.fleet.evaluated(target.uid).await;
        Ok(())
    }

    /// Refuses a size that a person asks for, if it cannot be had.
    async fn check_resize(&self, id: &ResourceId, units: Units) -> Result<Brief> {
        let (brief, state) = self.brief(id).await?;
        let ladder = state.ladder.unwrap_or(Ladder::SERVICE_BUS);
        if !ladder.allows(units) {
            let sizes = resources::sizes(ladder);
            let message = format!("{units} is no size for this namespace: it takes {sizes}");
            return Err(Error::invalid("BadRequest", message));
        }
        if !brief.may_act(&state) {
            let message = format!("`{}` is only watched; attach it with --apply first", id.name());
            return Err(Error::conflict("Watching", message));
        }
        if !brief.target.is_local() && state.sizes.now().is_some_and(|now| units < now) {
            let entities = self.fleet.azure()?.entities(id).await?;
            if units < floor_for(entities) {
                let message = format!(
                    "`{}` has {entities} queues and topics, and each unit holds 1,000",
                    id.name()
                );
                return Err(Error::conflict("QuotaExceeded", message));
            }
        }
        Ok(brief)
    }

    /// Answers whether there is a setting.
    async fn switch_setting(&self, edit: &mut Edit, id: &ResourceId, on: bool) -> Result<bool> {
        let target = edit.target(id).await?.ok_or_else(|| unknown(id.name()))?;
        let Some(setting) = target.setting else { return Ok(false) };
        let Some(mut stored) = edit.resource(&setting).await? else { return Ok(false) };
        stored.body["properties"]["enabled"] = on.into();
        resources::put(self, edit, &setting, stored.body).await?;
        Ok(true)
    }
}
