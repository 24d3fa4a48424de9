//! What the tasks of local and Azure pilots have in common.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::watch;

use crate::event::Happening;
use crate::metrics::Recorder;
use crate::pilot::{Brief, Entry, Ledger, Namespace, Pilot, State};
use crate::store::{Fence, Uid};
use crate::{Control, StoreError};

/// What a pilot last told the fleet.
pub(super) struct Report {
    /// The revision of the last brief that it has evaluated.
    pub(super) revision: i64,
    pub(super) state: State,
}

/// A pilot, wired to the store and the fleet.
pub(super) struct Cockpit {
    pub(super) pilot: Pilot,
    pub(super) recorder: Arc<Recorder>,
    pub(super) ledger: StoreLedger,
    briefs: watch::Receiver<Arc<Brief>>,
    reports: watch::Sender<Report>,
}

/// The fleet has told the pilot to stop.
pub(super) struct Landing;

impl Cockpit {
    pub(super) fn new(
        control: Control,
        briefs: watch::Receiver<Arc<Brief>>,
        state: State,
        recorder: Arc<Recorder>,
    ) -> (Self, watch::Receiver<Report>) {
        let brief = Arc::clone(&briefs.borrow());
        let target = &brief.target;
        let name = target.id.name().to_owned();
        let ledger = StoreLedger { control, uid: target.uid, name, leased: !target.is_local() };
        let (reports, reported) = watch::channel(Report { revision: 0, state: state.clone() });
        let phase = target.uid.phase();
        (
            Self { pilot: Pilot::new(brief, state, phase), recorder, ledger, briefs, reports },
            reported,
        )
    }

    pub(super) fn control(&self) -> &Control {
        &self.ledger.control
    }

    /// Waits for a new brief and hands it to the pilot.
    pub(super) async fn briefed(&mut self) -> Result<(), Landing> {
        self.briefs.changed().await.map_err(|_| Landing)?;
        self.pilot.rebrief(Arc::clone(&self.briefs.borrow_and_update()));
        Ok(())
    }

    /// Evaluates once, and tells the fleet. Returns when to do so again, if sooner than usual.
    pub(super) async fn step(
        &mut self,
        namespace: &mut impl Namespace,
    ) -> Result<Option<Timestamp>, Landing> {
        // Boxed, so that ten thousand idle tasks do not each hold room for a whole evaluation.
        let step = Box::pin(self.pilot.step(namespace, &mut self.ledger));
        let mut briefs = self.briefs.clone();
        let wake = tokio::select! {
            wake = step => wake,
            _ = briefs.wait_for(|_| false) => return Err(Landing),
        };
        let revision = self.pilot.brief().target.revision;
        self.reports.send_replace(Report { revision, state: self.pilot.state.clone() });
        Ok(wake)
    }

    /// Shows the newest load without waiting for an evaluation.
    pub(super) fn show_load(&self) {
        self.reports.send_modify(|report| report.state.load = self.pilot.state.load);
    }

    /// Saves the metrics, and answers whether that worked.
    pub(super) async fn flush(&mut self) -> bool {
        let flushed = self.recorder.flush().await;
        if let Err(error) = &flushed {
            tracing::warn!(namespace = self.ledger.name, %error, "cannot save metrics");
        }
        flushed.is_ok()
    }

    pub(super) async fn save(&mut self) {
        self.pilot.save(&mut self.ledger, None).await;
    }
}

/// The real clock and the real store.
pub(super) struct StoreLedger {
    control: Control,
    uid: Uid,
    name: String,
    leased: bool,
}

impl Ledger for StoreLedger {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn save(
        &mut self,
        state: &State,
        entries: &[Entry],
        revision: Option<i64>,
    ) -> Result<bool, StoreError> {
        let Self { control, uid, name: namespace, leased } = &*self;
        let fence = Fence { holder: leased.then(|| control.lease.holder()), revision };
        if !control.store.save(*uid, state, entries, fence).await? {
            return Ok(false);
        }
        for Entry { event, letters } in entries {
            control.telemetry.count_event(&event.what);
            match &event.what {
                Happening::Held(_) => tracing::debug!(namespace, "{}", event.what.reason()),
                what @ (Happening::Failed(..)
                | Happening::MetricsMissing(_)
                | Happening::Yielded(_)) => {
                    tracing::warn!(namespace, "{}", what.reason());
                }
                what => tracing::info!(namespace, "{}", what.reason()),
            }
            if !letters.is_empty() {
                control.courier.nudge();
            }
        }
        Ok(true)
    }
}
