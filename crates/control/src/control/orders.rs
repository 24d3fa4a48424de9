//! Orders that people give a namespace: scale by hand, pause, pin, test its notifications.

use std::time::Duration;

use autobus_arm::ResourceId;
use autobus_azure::{FailureKind, floor_for};
use autobus_engine::{Ladder, Pause, Units};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::handle::Control;
use super::overview::Standing;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Authority, Delivery, Failures, ManualScale, Mode, Order, Pin};
use crate::notify::Subject;
use crate::registry;
use crate::store::Edit;

/// How long a pin or a manual scale waits to see whether Azure takes it.
const OUTCOME_WITHIN: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// An order that has been stored.
struct Given {
    revision: i64,
    before: Authority,
    after: Authority,
}

impl Control {
    /// Sets the size by hand, and switches the setting off so that it stays.
    pub async fn scale(&self, id: &ResourceId, units: Units) -> Result<()> {
        self.scale_unless(id, units, |_| false).await
    }

    /// The same, but refused as [stale](ErrorKind::Stale) unless the manual scale that stands is
    /// the one that the caller has `seen` as [`Overview::scaled_by_hand`](crate::Overview).
    pub async fn scale_after(
        &self,
        id: &ResourceId,
        units: Units,
        seen: Option<Timestamp>,
    ) -> Result<()> {
        self.scale_unless(id, units, |authority| authority.scaled_by_hand() != seen).await
    }

    /// Switches the setting back on after [`Self::scale`].
    pub async fn resume(&self, id: &ResourceId) -> Result<()> {
        let mut edit = self.edit().await?;
        if !registry::switch_setting(&self.subscription, &mut edit, id, true).await? {
            let message = format!("`{}` has no autoscale setting; deploy one first", id.name());
            return Err(Error::conflict("NoAutoscaleSetting", message));
        }
        self.order_and_wait(edit, id, Order::Enable(true)).await
    }

    /// Stops autoscale from moving in the given directions. The default lifts the pause.
    pub async fn pause(&self, id: &ResourceId, pause: Pause) -> Result<()> {
        self.order_and_wait(self.edit().await?, id, Order::Pause(pause)).await
    }

    /// Holds a size until a time, whatever the setting says. `None` lifts the pin.
    pub async fn pin(&self, id: &ResourceId, pin: Option<Pin>) -> Result<()> {
        let Some(Pin { units, until }) = pin else {
            return self.order_and_wait(self.edit().await?, id, Order::Pin(None)).await;
        };
        if until <= Timestamp::now() {
            return Err(Error::invalid("BadRequest", format!("{until:.0} has passed already")));
        }
        self.check_size(id, units).await?;
        let given = self.order(self.edit().await?, id, Order::Pin(pin)).await?;
        self.await_outcome(id, units, given).await
    }

    /// Sends a test to everyone whom the setting notifies, once each, and says how that went.
    pub async fn test_notification(&self, id: &ResourceId) -> Result<Vec<Delivery>> {
        let Standing { spec, state, .. } = self.standing(id).await?;
        let units = state.sizes.now().unwrap_or_default();
        let letters =
            spec.audience.test(&Subject::new(&spec.target, &state.region), units, Timestamp::now());
        if letters.is_empty() {
            let message = format!("the setting of `{}` notifies nobody", id.name());
            return Err(Error::conflict("NoNotifications", message));
        }
        let deliveries = self.fleet.services().courier.send_now(&letters).await;
        for (letter, delivery) in letters.iter().zip(&deliveries) {
            self.store.note_delivery(spec.target.uid, letter.recipient(), delivery).await?;
        }
        Ok(deliveries)
    }

    async fn scale_unless(
        &self,
        id: &ResourceId,
        units: Units,
        is_stale: impl Fn(&Authority) -> bool,
    ) -> Result<()> {
        self.check_size(id, units).await?;
        let mut edit = self.edit().await?;
        let before = registry::target(&mut edit, id).await?.orders.authority;
        if is_stale(&before) {
            let message = format!("`{}` was scaled by someone else in the meantime", id.name());
            return Err(Error::new(ErrorKind::Stale, "PreconditionFailed", message));
        }
        registry::switch_setting(&self.subscription, &mut edit, id, false).await?;
        let order = Order::Scale(ManualScale { units, ordered: Timestamp::now() });
        let given = self.order(edit, id, order).await?;
        self.await_outcome(id, units, Given { before, ..given }).await
    }

    /// Gives an order as the last step of an edit.
    async fn order(&self, mut edit: Edit, id: &ResourceId, order: Order) -> Result<Given> {
        let mut target = registry::target(&mut edit, id).await?;
        let (revision, before) = (edit.revision(), target.authority().clone());
        registry::give_order(&mut edit, &mut target, order).await?;
        self.commit(edit).await?;
        Ok(Given { revision, before, after: target.orders.authority })
    }

    /// The same, and waits a little for the evaluation that follows.
    async fn order_and_wait(&self, edit: Edit, id: &ResourceId, order: Order) -> Result<()> {
        self.order(edit, id, order).await?;
        self.fleet.evaluated(self.target(id).await?.uid).await;
        Ok(())
    }

    /// Refuses a size that a person asks for, if it cannot be had.
    async fn check_size(&self, id: &ResourceId, units: Units) -> Result<()> {
        let Standing { spec, state, .. } = self.standing(id).await?;
        let ladder = state.ladder.unwrap_or(Ladder::SERVICE_BUS);
        if !ladder.allows(units) {
            let message = format!(
                "{units} is no size for this namespace: it takes {}",
                registry::sizes(ladder)
            );
            return Err(Error::invalid("BadRequest", message));
        }
        let is_scale_in = state.sizes.now().is_some_and(|now| units < now);
        if is_scale_in && spec.target.is_local() {
            registry::check_scale_in(&mut self.edit().await?, id, units).await?;
        }
        if is_scale_in && !spec.target.is_local() && spec.authority().may_write() {
            let entities = self.fleet.services().azure()?.entities(id).await?;
            if units < floor_for(entities) {
                let message = format!(
                    "`{}` has {entities} queues and topics, and each unit holds 1,000",
                    id.name()
                );
                return Err(Error::conflict("QuotaExceeded", message));
            }
        }
        Ok(())
    }

    /// Waits briefly for the namespace to have `units`, or to be on its way there. It is an error
    /// if that has been tried, and has failed.
    async fn await_outcome(&self, id: &ResourceId, units: Units, given: Given) -> Result<()> {
        let deadline = Instant::now() + OUTCOME_WITHIN;
        loop {
            let state = self.standing(id).await?.state;
            let is_evaluated = state.revision >= given.revision;
            let has_arrived = match state.resize_in_flight() {
                Some(resize) => resize.change.to == units && resize.stage.is_accepted(),
                None => state.sizes.now() == Some(units),
            };
            let is_late = Instant::now() >= deadline;
            match state.failures() {
                _ if is_evaluated && has_arrived => return Ok(()),
                Some(failures) if is_late || (is_evaluated && !failures.latest.kind.passes()) => {
                    return Err(self.refused(id, failures, given).await?);
                }
                None if is_late => return Ok(()),
                _ => sleep(LOOK_EVERY).await,
            }
        }
    }

    /// The error for an order that has failed. One that can never succeed is taken back, since it
    /// would keep the setting from running for nothing.
    async fn refused(&self, id: &ResourceId, failures: &Failures, given: Given) -> Result<Error> {
        let is_hopeless = matches!(
            failures.latest.kind,
            FailureKind::Rejected | FailureKind::Secondary | FailureKind::Gone
        );
        if is_hopeless {
            let mut edit = self.edit().await?;
            if *registry::target(&mut edit, id).await?.authority() == given.after {
                let was_on = given.before.mode() == Mode::Acting;
                registry::switch_setting(&self.subscription, &mut edit, id, was_on).await?;
                self.order(edit, id, Order::Restore(given.before)).await?;
            }
        }
        let fate = if is_hopeless {
            "The order has been taken back."
        } else {
            "The order stays in force, and is carried out as soon as it can be."
        };
        Ok(Error::conflict("OrderFailed", format!("{} {fate}", failures.reason())))
    }
}
