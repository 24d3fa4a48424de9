//! Tells people when no replica holds the lease.
//!
//! The usual cause is a database that cannot be written, and then nothing can be put in the outbox
//! either. So the replica that last led sends these letters itself, once, as well as it can.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::sleep;

use super::roster::Fleet;
use crate::model::{Happening, Trouble, TroubleKind};
use crate::notify::Subject;
use crate::reconciler::TargetSpec;

/// A failover of the database is over well before this.
const PATIENCE: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// So many letters are in flight at once.
const BATCH: usize = 64;

pub(crate) async fn watch_for_no_leader(fleet: Arc<Fleet>) {
    let lease = &fleet.services().lease;
    loop {
        while lease.leaderless_for().is_none_or(|time| time < PATIENCE) {
            sleep(LOOK_EVERY).await;
        }
        let stranded = fleet.stranded();
        tell(&fleet, &stranded, &Happening::Alerted(Fleet::no_leader())).await;

        while lease.leaderless_for().is_some() {
            sleep(LOOK_EVERY).await;
        }
        let over = Trouble::new(TroubleKind::NoLeader, "A replica of autobus is scaling it again.");
        tell(&fleet, &stranded, &Happening::Cleared(over)).await;
    }
}

async fn tell(fleet: &Fleet, specs: &[Arc<TargetSpec>], what: &Happening) {
    let mut letters = Vec::new();
    for spec in specs {
        letters.extend(spec.audience.alert(
            &Subject::new(&spec.target, ""),
            what,
            Timestamp::now(),
        ));
    }
    for letters in letters.chunks(BATCH) {
        for delivery in fleet.services().courier.send_now(letters).await {
            fleet.services().telemetry.count_delivery(delivery.status);
        }
    }
}
