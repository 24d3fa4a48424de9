//! Keeps one pilot flying for each target that is this replica's to scale.
//!
//! The store is the only channel: an edit, made through any replica, raises a target's revision,
//! and the fleet reads whatever has been edited since it last looked. Each pilot is a task of its
//! own, so one that hangs delays no other.

mod azure;
mod cockpit;
mod local;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use self::cockpit::{Cockpit, Report};
use crate::metrics::{Recorder, Step};
use crate::pilot::{Brief, State};
use crate::store::{Listed, Store, StoreError, Target, Uid, Which};
use crate::{Control, Result};
use autobus_azure::Azure;
use autobus_azure::AzureOptions;

/// How soon an edit made through another replica is noticed.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// How long a request waits for its edit to be carried out before it answers anyway.
const WAIT: Duration = Duration::from_secs(10);
/// How long pilots get to save and stop.
const LANDING: Duration = Duration::from_secs(5);

pub(crate) struct Fleet {
    store: Store,
    azure_options: AzureOptions,
    /// Made on first use: loading the system's roots would slow every start.
    azure: OnceLock<Arc<Azure>>,
    /// `None` once the fleet has landed.
    flights: Mutex<Option<HashMap<Uid, Flight>>>,
    waiting: Mutex<Vec<oneshot::Sender<()>>>,
    edited: Notify,
}

/// The fleet's end of a pilot's task. Dropping `briefs` tells the pilot to save and stop.
struct Flight {
    briefs: watch::Sender<Arc<Brief>>,
    reports: watch::Receiver<Report>,
    recorder: Arc<Recorder>,
    task: JoinHandle<()>,
}

impl Fleet {
    pub(crate) fn new(store: Store, azure_options: AzureOptions) -> Self {
        Self {
            store,
            azure_options,
            azure: OnceLock::new(),
            flights: Mutex::new(Some(HashMap::new())),
            waiting: Mutex::default(),
            edited: Notify::new(),
        }
    }

    pub(crate) fn azure(&self) -> Result<Arc<Azure>> {
        if let Some(azure) = self.azure.get() {
            return Ok(Arc::clone(azure));
        }
        let azure = Azure::new(&self.azure_options)?;
        Ok(Arc::clone(self.azure.get_or_init(|| Arc::new(azure))))
    }

    /// Follows the store and the lease, until cancelled.
    pub(crate) async fn run(control: Control) {
        let mut lease = control.lease.subscribe();
        loop {
            tokio::select! {
                () = control.fleet.follow(&control, control.lease.is_held()) => {}
                _ = lease.changed() => {}
            }
            // Another replica may have led in between, so everything is read afresh.
            control.fleet.abandon_azure();
        }
    }

    /// Follows the store from its first edit, until cancelled.
    async fn follow(&self, control: &Control, leading: bool) {
        let mut seen = 0;
        loop {
            let waiting = std::mem::take(&mut *self.waiting.lock().unwrap());
            match self.catch_up(control, seen, leading).await {
                Ok(revision) => seen = revision,
                Err(error) => tracing::warn!(%error, "cannot read the targets"),
            }
            for waiter in waiting {
                _ = waiter.send(());
            }
            _ = timeout(LOOK_EVERY, self.edited.notified()).await;
        }
    }

    /// Waits until every edit so far has been read, and carried out on local namespaces.
    pub(crate) async fn applied(&self) {
        let (waiter, read) = oneshot::channel();
        self.waiting.lock().unwrap().push(waiter);
        self.edited.notify_one();
        if timeout(WAIT, read).await.is_ok() {
            let mut local = Vec::new();
            self.visit(|brief, _| {
                local.extend(brief.target.is_local().then_some(brief.target.uid))
            });
            join_all(local.into_iter().map(|uid| self.evaluated(uid))).await;
        }
    }

    /// Waits until a target's pilot has evaluated its latest brief, if it flies here.
    pub(crate) async fn evaluated(&self, uid: Uid) {
        let flight = self
            .with(uid, |flight| (flight.briefs.borrow().target.revision, flight.reports.clone()));
        if let Some((revision, mut reports)) = flight {
            _ = timeout(WAIT, reports.wait_for(|report| report.revision >= revision)).await;
        }
    }

    pub(crate) fn state(&self, uid: Uid) -> Option<State> {
        self.with(uid, |flight| flight.reports.borrow().state.clone())
    }

    pub(crate) fn brief(&self, uid: Uid) -> Option<Arc<Brief>> {
        self.with(uid, |flight| Arc::clone(&flight.briefs.borrow()))
    }

    /// A target's metrics. If it flies here, that includes those not saved yet.
    pub(crate) fn recorder(&self, target: &Target) -> Arc<Recorder> {
        self.with(target.uid, |flight| Arc::clone(&flight.recorder))
            .unwrap_or_else(|| self.new_recorder(target))
    }

    pub(crate) fn visit(&self, mut visit: impl FnMut(&Brief, &State)) {
        for flight in self.flights.lock().unwrap().iter().flat_map(HashMap::values) {
            visit(&flight.briefs.borrow(), &flight.reports.borrow().state);
        }
    }

    /// Stops every pilot, for good.
    pub(crate) async fn land(&self) {
        let flights = self.flights.lock().unwrap().take().unwrap_or_default();
        stop(flights.into_values().collect()).await;
    }

    /// Starts, briefs and stops pilots for the edits after `seen`. Returns the newest revision.
    async fn catch_up(
        &self,
        control: &Control,
        seen: i64,
        leading: bool,
    ) -> Result<i64, StoreError> {
        let (mut newest, mut stopped, mut deleted) = (seen, Vec::new(), Vec::new());
        let visit = |listed: Listed| {
            let target = &listed.target;
            newest = newest.max(target.revision);
            let ours = target.machine.as_ref().map_or(leading, |owner| owner == control.machine());
            let brief = (ours && !target.deleted).then(|| Brief::new(&listed, control.options()));
            let brief = brief.filter(Brief::needs_a_pilot).map(Arc::new);
            if ours && target.deleted {
                deleted.push(target.clone());
            }

            let mut flights = self.flights.lock().unwrap();
            let Some(flights) = flights.as_mut() else { return Ok(()) };
            match (brief, flights.get(&target.uid)) {
                (None, _) => stopped.extend(flights.remove(&target.uid)),
                (Some(brief), Some(flight)) if !flight.task.is_finished() => {
                    if flight.briefs.borrow().target.revision != target.revision {
                        flight.briefs.send_replace(brief);
                    }
                }
                (Some(brief), _) => {
                    flights.insert(target.uid, self.start(control, brief, listed.state()?));
                }
            }
            Ok(())
        };
        let read = self.store.visit_targets(Which::EditedAfter(seen), visit).await;
        stop(stopped).await;
        read?;

        for target in deleted {
            local::remove_data(control, &target).await;
            self.store.purge(target.uid).await?;
        }
        Ok(newest)
    }

    fn start(&self, control: &Control, brief: Arc<Brief>, state: State) -> Flight {
        let is_local = brief.target.is_local();
        let recorder = self.new_recorder(&brief.target);
        let (briefs, briefed) = watch::channel(brief);
        let (cockpit, reports) =
            Cockpit::new(control.clone(), briefed, state, Arc::clone(&recorder));
        let task = match is_local {
            true => tokio::spawn(local::fly(cockpit)),
            false => tokio::spawn(azure::fly(cockpit)),
        };
        Flight { briefs, reports, recorder, task }
    }

    /// Cuts off the pilots of Azure targets at once, as a crash would.
    fn abandon_azure(&self) {
        if let Some(flights) = &mut *self.flights.lock().unwrap() {
            let azure = flights.extract_if(|_, flight| !flight.briefs.borrow().target.is_local());
            azure.for_each(|(_, flight)| flight.task.abort());
        }
    }

    fn new_recorder(&self, target: &Target) -> Arc<Recorder> {
        let step = if target.is_local() { Step::Second } else { Step::Minute };
        Arc::new(Recorder::new(self.store.clone(), target.uid, step))
    }

    fn with<T>(&self, uid: Uid, read: impl FnOnce(&Flight) -> T) -> Option<T> {
        self.flights.lock().unwrap().as_ref()?.get(&uid).map(read)
    }
}

/// Asks pilots to stop, and cuts off those that take too long.
async fn stop(flights: Vec<Flight>) {
    let mut tasks: Vec<_> = flights.into_iter().map(|flight| flight.task).collect();
    if timeout(LANDING, join_all(&mut tasks)).await.is_err() {
        tasks.iter().for_each(JoinHandle::abort);
    }
}
