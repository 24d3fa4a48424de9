//! One target's reconciler, wired to the store and to the fleet.

use std::sync::Arc;
use std::time::Duration;

use autobus_broker::Inspector;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::ledger::StoreLedger;
use super::services::Services;
use crate::metrics::Recorder;
use crate::model::{Happening, Load, State};
use crate::reconciler::{self, Namespace, Reconciler, TargetSpec, Wake};

/// Every request has a limit of its own, so an evaluation that takes this long is stuck.
const LONGEST_EVALUATION: Duration = Duration::from_secs(10 * 60);

/// What a target's task last told the fleet.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(crate) state: State,
    /// When it last ended an evaluation, or else when it was started.
    pub(crate) evaluated: Instant,
    /// When a local namespace's process last reported, or else when the task was started.
    pub(crate) heard: Instant,
    /// Looks into a local namespace, once that has started.
    pub(crate) inspector: Option<Inspector>,
}

/// Why a target's task ends.
pub(super) enum Ending {
    /// The fleet has told it to stop.
    Stopped,
    /// It cannot go on, for this reason, and is to be started again.
    Broken(String),
}

pub(super) struct Worker {
    pub(super) reconciler: Reconciler,
    pub(super) recorder: Arc<Recorder>,
    pub(super) services: Arc<Services>,
    specs: watch::Receiver<Arc<TargetSpec>>,
    snapshots: watch::Sender<Snapshot>,
}

impl Worker {
    pub(super) fn new(
        services: Arc<Services>,
        specs: watch::Receiver<Arc<TargetSpec>>,
        state: State,
    ) -> (Self, watch::Receiver<Snapshot>) {
        let spec = Arc::clone(&specs.borrow());
        let recorder = Arc::new(Recorder::new(services.store.clone(), &spec.target));
        let now = Instant::now();
        // No revision counts as evaluated before this task has run: a local namespace must start.
        let shown = State { revision: 0, ..state.clone() };
        let (snapshots, received) =
            watch::channel(Snapshot { state: shown, evaluated: now, heard: now, inspector: None });
        (
            Self { reconciler: Reconciler::new(spec, state), recorder, services, specs, snapshots },
            received,
        )
    }

    pub(super) fn spec(&self) -> &Arc<TargetSpec> {
        self.reconciler.spec()
    }

    /// Waits for a new spec and hands it to the reconciler.
    pub(super) async fn next_spec(&mut self) -> Result<(), Ending> {
        self.specs.changed().await.map_err(|_| Ending::Stopped)?;
        self.reconciler.set_spec(Arc::clone(&self.specs.borrow_and_update()));
        Ok(())
    }

    /// Evaluates once, and tells the fleet. A person's order does not wait for a slow read.
    pub(super) async fn evaluate(
        &mut self,
        namespace: &mut impl Namespace,
    ) -> Result<Wake, Ending> {
        let spec = Arc::clone(self.spec());
        let mut ledger = StoreLedger { services: &self.services, target: &spec.target };
        let (mut orders, mut fleet) = (self.specs.clone(), self.specs.clone());
        let overruled = async {
            _ = orders.wait_for(|newer| newer.authority() != spec.authority()).await;
        };
        let evaluation =
            reconciler::evaluate(&mut self.reconciler, namespace, &mut ledger, overruled);
        let wake = tokio::select! {
            wake = evaluation => wake,
            _ = fleet.wait_for(|_| false) => return Err(Ending::Stopped),
            () = sleep(LONGEST_EVALUATION) => {
                return Err(Ending::Broken("an evaluation did not end in 10 minutes".to_owned()));
            }
        };
        self.snapshots.send_modify(|snapshot| {
            snapshot.state.clone_from(self.reconciler.state());
            snapshot.evaluated = Instant::now();
        });
        Ok(wake)
    }

    /// Takes the load that a local namespace has reported, and shows it at once.
    pub(super) fn hear(&mut self, load: Load) {
        self.reconciler.journal_mut().state.load = load;
        self.snapshots
            .send_modify(|snapshot| (snapshot.state.load, snapshot.heard) = (load, Instant::now()));
    }

    pub(super) fn show_inspector(&self, inspector: Option<Inspector>) {
        self.snapshots.send_if_modified(|snapshot| {
            snapshot.inspector = inspector;
            false
        });
    }

    /// Shows a change to the state's losses at once.
    pub(super) fn show_losses(&self) {
        let losses = &self.reconciler.state().losses;
        self.snapshots.send_modify(|snapshot| snapshot.state.losses.clone_from(losses));
    }

    pub(super) fn note(&mut self, text: impl Into<String>) {
        self.reconciler.journal_mut().note(Happening::Noted(text.into()), Timestamp::now());
    }

    /// Saves the metrics, and answers whether that worked.
    pub(super) async fn flush(&mut self) -> bool {
        let flushed = self.recorder.flush().await;
        if let Err(error) = &flushed {
            tracing::warn!(namespace = self.spec().target.id.name(), %error, "cannot save metrics");
        }
        flushed.is_ok()
    }

    /// Saves the state and history, and answers whether that worked.
    pub(super) async fn save(&mut self) -> bool {
        let spec = Arc::clone(self.spec());
        let mut ledger = StoreLedger { services: &self.services, target: &spec.target };
        reconciler::save(&mut self.reconciler, &mut ledger).await
    }

    /// Begins again from what is stored, as after a restart, and says why.
    pub(super) async fn recover(&mut self, cause: &str) {
        let spec = Arc::clone(self.spec());
        let stored = self.services.store.target_row(&spec.target.id).await.ok().flatten();
        let state = stored.and_then(|row| row.state().ok());
        let state = state.unwrap_or_else(|| self.reconciler.state().clone());
        self.reconciler = Reconciler::new(spec, state);
        self.reconciler.journal_mut().record_crash(cause, Timestamp::now());
        self.snapshots.send_modify(|snapshot| snapshot.state.clone_from(self.reconciler.state()));
        self.save().await;
    }
}
