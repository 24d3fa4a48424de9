//! The real clock and the real store, as a reconciler's ledger.

use autobus_arm::ResourceId;
use jiff::Timestamp;

use super::services::Services;
use crate::error::Result;
use crate::model::{Entry, Event, Happening, Order, Target};
use crate::notify::Subject;
use crate::reconciler::{Ledger, Saving, TargetSpec};
use crate::registry;
use crate::store::Fence;

pub(super) struct StoreLedger<'a> {
    pub(super) services: &'a Services,
    pub(super) target: &'a Target,
}

impl Ledger for StoreLedger<'_> {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn save(&mut self, saving: Saving<'_>) -> bool {
        let Services { store, lease, .. } = self.services;
        let holder = (!self.target.is_local()).then(|| lease.holder());
        let fence = Fence { holder, revision: saving.unless_edited_after };
        let is_saved =
            self.outcome(store.save(self.target.uid, saving.state, saving.entries, fence).await);
        if is_saved {
            for entry in saving.entries {
                entry.event.log(self.target.id.name());
                self.publish(entry);
            }
        }
        is_saved
    }

    async fn give_way(&mut self, rival: ResourceId, entry: Entry, revision: i64) -> bool {
        let is_saved = self.outcome(self.withdraw(rival, entry.clone(), revision).await);
        if is_saved {
            self.publish(&entry);
            self.services.edited.notify_one();
        }
        is_saved
    }
}

impl StoreLedger<'_> {
    /// Adds an alert to the history of a target that has no reconciler to do so.
    pub(super) async fn tell(&self, spec: &TargetSpec, what: Happening, now: Timestamp) {
        let letters = spec.audience.alert(&Subject::new(self.target, ""), &what, now);
        let entry = Entry { event: Event::new(now.as_microsecond(), now, what), letters };
        let store = async {
            let mut edit = self.services.store.edit(None).await?;
            edit.record(self.target, entry.clone()).await?;
            edit.commit().await.map(|()| true)
        };
        if self.outcome(store.await) {
            self.publish(&entry);
        }
    }

    async fn withdraw(&self, rival: ResourceId, entry: Entry, revision: i64) -> Result<bool> {
        let mut edit = self.services.store.edit(None).await?;
        let stored = edit.target(&self.target.id).await?;
        let Some(mut target) = stored.filter(|stored| stored.revision == revision) else {
            return Ok(false);
        };
        registry::give_order(&mut edit, &mut target, Order::GiveWay(rival)).await?;
        edit.record(&target, entry).await?;
        edit.commit().await?;
        Ok(true)
    }

    fn outcome(&self, saved: Result<bool, impl std::fmt::Display>) -> bool {
        saved.unwrap_or_else(|error| {
            tracing::warn!(namespace = self.target.id.name(), %error, "cannot save what happened");
            false
        })
    }

    fn publish(&self, entry: &Entry) {
        self.services.telemetry.count_event(&entry.event.what);
        if !entry.letters.is_empty() {
            self.services.courier.nudge();
        }
    }
}
