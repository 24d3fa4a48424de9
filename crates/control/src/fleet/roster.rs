//! Starts, updates and stops the targets' tasks, as the store and the lease say.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use autobus_arm::ResourceId;
use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::ledger::StoreLedger;
use super::services::Services;
use super::task::{self, TaskHandle};
use super::worker::Snapshot;
use crate::metrics::Recorder;
use crate::model::{Happening, Mode, Target, Trouble, TroubleKind, Uid};
use crate::namespace::messages_folder;
use crate::reconciler::TargetSpec;
use crate::store::{StoreError, TargetRow, Which};

/// How soon an edit made through another replica is noticed.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// How long a request waits for its edit to be carried out before it answers anyway.
const WAIT: Duration = Duration::from_secs(10);

pub(crate) struct Fleet {
    services: Arc<Services>,
    roster: Mutex<Roster>,
    /// Those who wait for the next read of the store.
    waiting: Mutex<Vec<oneshot::Sender<()>>>,
}

#[derive(Default)]
struct Roster {
    running: HashMap<Uid, TaskHandle>,
    /// The targets that are this replica's, and cannot be run.
    unreadable: HashMap<Uid, (Target, Trouble)>,
    /// The namespaces on Azure that this replica was scaling when it lost the lease.
    stranded: Vec<Arc<TargetSpec>>,
    /// The targets that people are shown, and that do not run here.
    others: HashMap<Uid, ResourceId>,
    /// The newest edit that has been taken in, once the store has been read through.
    seen: Option<i64>,
    is_closed: bool,
}

impl Roster {
    fn note_place(&mut self, target: &Target) {
        if target.is_listed() && !self.running.contains_key(&target.uid) {
            self.others.insert(target.uid, target.id.clone());
        } else {
            self.others.remove(&target.uid);
        }
    }
}

/// What a read of the store leaves to be done.
#[derive(Default)]
struct Changes {
    stopped: Vec<TaskHandle>,
    deleted: Vec<Target>,
    newly_unreadable: Vec<(TargetSpec, Trouble)>,
}

impl Fleet {
    pub(crate) fn new(services: Arc<Services>) -> Self {
        Self { services, roster: Mutex::default(), waiting: Mutex::default() }
    }

    pub(crate) fn services(&self) -> &Services {
        &self.services
    }

    /// Follows the store and the lease, until cancelled.
    pub(crate) async fn run(self: Arc<Self>) {
        let mut lease = self.services.lease.subscribe();
        loop {
            // Another replica may have led in between, so everything is read afresh.
            let is_leader = self.services.lease.is_held();
            self.abandon_azure(is_leader);
            tokio::select! {
                () = self.follow(is_leader) => {}
                _ = lease.changed() => {}
            }
        }
    }

    /// Waits until every edit so far has been read, and carried out on local namespaces.
    pub(crate) async fn applied(&self) {
        let (waiter, read) = oneshot::channel();
        self.waiting.lock().unwrap().push(waiter);
        self.services.edited.notify_one();
        if timeout(WAIT, read).await.is_ok() {
            let mut local = Vec::new();
            self.visit(|spec, _| local.extend(spec.target.is_local().then_some(spec.target.uid)));
            join_all(local.into_iter().map(|uid| self.evaluated(uid))).await;
        }
    }

    /// Waits until a target's latest spec has been evaluated, if it runs here.
    pub(crate) async fn evaluated(&self, uid: Uid) {
        let found =
            self.with(uid, |handle| (handle.spec().target.revision, handle.snapshots.clone()));
        if let Some((revision, mut snapshots)) = found {
            _ = timeout(WAIT, snapshots.wait_for(|it| it.state.revision >= revision)).await;
        }
    }

    /// What a target that runs here has been told, and what it knows.
    pub(crate) fn running(&self, uid: Uid) -> Option<(Arc<TargetSpec>, Snapshot)> {
        self.with(uid, |handle| (handle.spec(), handle.snapshots.borrow().clone()))
    }

    /// A target's metrics. If it runs here, that includes those not saved yet.
    pub(crate) fn recorder(&self, target: &Target) -> Arc<Recorder> {
        self.with(target.uid, |handle| Arc::clone(&handle.recorder))
            .unwrap_or_else(|| Arc::new(Recorder::new(self.services.store.clone(), target)))
    }

    /// Shows each target that runs here.
    pub(crate) fn visit(&self, mut visit: impl FnMut(&TargetSpec, &Snapshot)) {
        for handle in self.roster().running.values() {
            visit(&handle.specs.borrow(), &handle.snapshots.borrow());
        }
    }

    /// What [`Self::visit`] leaves to the store: the edits after a revision, and the targets that do
    /// not run here. `None` if that is not known yet, or if those are more than `most`.
    pub(crate) fn beyond(&self, most: usize) -> Option<(i64, Vec<ResourceId>)> {
        let roster = self.roster();
        let seen = roster.seen.filter(|_| roster.others.len() <= most)?;
        Some((seen, roster.others.values().cloned().collect()))
    }

    /// The targets that would run here, if they could be read.
    pub(crate) fn unreadable(&self) -> Vec<(Target, Trouble)> {
        self.roster().unreadable.values().cloned().collect()
    }

    /// The namespaces on Azure that this replica was scaling when it lost the lease.
    pub(crate) fn stranded(&self) -> Vec<Arc<TargetSpec>> {
        self.roster().stranded.clone()
    }

    /// The trouble of every namespace on Azure while no replica holds the lease.
    pub(crate) fn no_leader() -> Trouble {
        let text = "Nothing is scaling it: no replica of autobus holds the lease, most likely \
                    because the control database cannot be written. The log of `serve` says why.";
        Trouble::new(TroubleKind::NoLeader, text)
    }

    /// The trouble of a target whose row gave this error.
    pub(crate) fn damaged(error: &StoreError) -> Trouble {
        let text = format!(
            "Nothing is scaling it: {error}. Attach it again with --apply; or for a local \
             namespace, deploy its setting again and run `autobus scale NAME auto`."
        );
        Trouble::new(TroubleKind::Unreadable, text)
    }

    /// Stops every task, for good.
    pub(crate) async fn close(&self) {
        let closed = Roster { is_closed: true, ..Roster::default() };
        let roster = std::mem::replace(&mut *self.roster(), closed);
        task::stop(roster.running.into_values().collect()).await;
    }

    /// Follows the store from its first edit, until cancelled.
    async fn follow(&self, is_leader: bool) {
        let mut seen = 0;
        loop {
            let waiting = std::mem::take(&mut *self.waiting.lock().unwrap());
            match self.catch_up(seen, is_leader).await {
                Ok(revision) => {
                    seen = revision;
                    self.roster().seen = Some(seen);
                }
                Err(error) => tracing::warn!(%error, "cannot read the targets"),
            }
            for waiter in waiting {
                _ = waiter.send(());
            }
            _ = timeout(LOOK_EVERY, self.services.edited.notified()).await;
        }
    }

    /// Takes in the edits after `seen`. Returns the newest revision.
    async fn catch_up(&self, seen: i64, is_leader: bool) -> Result<i64, StoreError> {
        let Services { store, subscription, .. } = &*self.services;
        let (mut newest, mut changes) = (seen, Changes::default());
        let take_in = |row: TargetRow| {
            newest = newest.max(row.target.revision);
            let is_ours = match &row.target.machine {
                Some(owner) => *owner == subscription.machine,
                None => is_leader,
            };
            if is_ours {
                self.take_in(&row, &mut changes);
            }
            self.roster().note_place(&row.target);
        };
        let read = store.visit_targets(Which::EditedAfter(seen), take_in).await;
        task::stop(changes.stopped).await;
        for (spec, trouble) in changes.newly_unreadable {
            let what = Happening::Alerted(trouble);
            StoreLedger { services: &self.services, target: &spec.target }
                .tell(&spec, what, Timestamp::now())
                .await;
        }
        read?;

        for target in changes.deleted {
            let folder = messages_folder(&subscription.options, &target);
            match tokio::fs::remove_dir_all(&folder).await {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    tracing::warn!(%error, "cannot remove {}", folder.display());
                }
                _ => {}
            }
            store.purge(target.uid).await?;
        }
        Ok(newest)
    }

    /// Brings one target's task in line with its row.
    fn take_in(&self, row: &TargetRow, changes: &mut Changes) {
        let (target, options) = (&row.target, &self.services.subscription.options);
        let spec = row.setting().map(|setting| TargetSpec::new(target.clone(), setting, options));
        let mut roster = self.roster();
        let was_unreadable = roster.unreadable.remove(&target.uid).is_some();
        if roster.is_closed {
            return;
        }

        let (spec, error) = match spec {
            _ if target.deleted => {
                changes.stopped.extend(roster.running.remove(&target.uid));
                return changes.deleted.push(target.clone());
            }
            Ok(spec) if !spec.needs_a_reconciler() => {
                return changes.stopped.extend(roster.running.remove(&target.uid));
            }
            Ok(spec) => match (roster.running.get(&target.uid), row.state()) {
                (Some(handle), _) if !handle.task.is_finished() => {
                    if handle.spec().target.revision != target.revision {
                        handle.specs.send_replace(Arc::new(spec));
                    }
                    return;
                }
                (_, Ok(state)) => {
                    let handle =
                        TaskHandle::start(Arc::clone(&self.services), Arc::new(spec), state);
                    roster.running.insert(target.uid, handle);
                    return;
                }
                (_, Err(error)) => (spec, error),
            },
            Err(error) => (TargetSpec::new(target.clone(), row.setting_alone(), options), error),
        };
        changes.stopped.extend(roster.running.remove(&target.uid));
        let trouble = Self::damaged(&error);
        roster.unreadable.insert(target.uid, (target.clone(), trouble.clone()));
        if !was_unreadable {
            changes.newly_unreadable.push((spec, trouble));
        }
    }

    /// Cuts off the tasks of namespaces on Azure at once, as a crash would.
    fn abandon_azure(&self, is_leader: bool) {
        let roster = &mut *self.roster();
        roster.seen = None;
        roster.unreadable.retain(|_, (target, _)| target.is_local());
        for (_, handle) in roster.running.extract_if(|_, handle| !handle.spec().target.is_local()) {
            handle.task.abort();
            roster
                .stranded
                .extend(Some(handle.spec()).filter(|it| it.authority().mode() == Mode::Acting));
        }
        if is_leader {
            roster.stranded.clear();
        }
    }

    fn with<T>(&self, uid: Uid, read: impl FnOnce(&TaskHandle) -> T) -> Option<T> {
        self.roster().running.get(&uid).map(read)
    }

    /// Each change to the roster is whole in itself, so it is still good after a panic.
    fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
