//! Orders that people give a namespace: scale by hand, pause, pin, test its notifications.

use autobus_arm::ResourceId;
use autobus_engine::{Ladder, Pause, Units};
use futures_util::future::join_all;
use jiff::Timestamp;

use crate::event::{Delivery, DeliveryStatus};
use crate::notify::Subject;
use crate::orders::{Manual, Pin};
use crate::status::unknown;
use crate::store::{Edit, Target};
use crate::{Control, Error, Result, resources};

impl Control {
    /// Sets the size by hand, and switches the setting off so that it stays.
    pub async fn scale(&self, id: &ResourceId, units: Units) -> Result<()> {
        let (brief, state) = self.brief(id).await?;
        check_size(state.ladder, units)?;
        if !brief.may_act(&state) {
            let message = format!("`{}` is only watched; attach it with --apply first", id.name());
            return Err(Error::conflict("Watching", message));
        }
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
                check_size(self.brief(id).await?.1.ladder, units)?;
                format!("Pinned at {units:#} until {until:.0}.")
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
            if self.courier.attempt(letter, &mut delivery).await.is_some() {
                delivery.status = DeliveryStatus::Failed;
            }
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

fn check_size(ladder: Option<Ladder>, units: Units) -> Result<()> {
    let ladder = ladder.unwrap_or(Ladder::SERVICE_BUS);
    if ladder.allows(units) {
        return Ok(());
    }
    let message =
        format!("{units} is no size for this namespace: it takes {}", resources::sizes(ladder));
    Err(Error::invalid("BadRequest", message))
}
