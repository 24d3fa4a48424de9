//! A target's task, which is started again whenever it breaks, and the fleet's handle on it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::services::Services;
use super::worker::{Ending, Snapshot, Worker};
use super::{azure, local};
use crate::metrics::Recorder;
use crate::model::State;
use crate::reconciler::TargetSpec;
use crate::supervisor::catch_panic;

/// The pause before a broken task is started again. An edit of the target cuts it short.
const RESTART_AFTER: Duration = Duration::from_secs(10);
/// How long tasks get to save and stop.
const STOP_WITHIN: Duration = Duration::from_secs(5);

/// Dropping it tells the task to save and stop.
pub(super) struct TaskHandle {
    pub(super) specs: watch::Sender<Arc<TargetSpec>>,
    pub(super) snapshots: watch::Receiver<Snapshot>,
    pub(super) recorder: Arc<Recorder>,
    pub(super) task: JoinHandle<()>,
}

impl TaskHandle {
    pub(super) fn start(services: Arc<Services>, spec: Arc<TargetSpec>, state: State) -> Self {
        let (specs, received) = watch::channel(spec);
        let (worker, snapshots) = Worker::new(services, received, state);
        let recorder = Arc::clone(&worker.recorder);
        Self { specs, snapshots, recorder, task: tokio::spawn(supervise(Box::new(worker))) }
    }

    pub(super) fn spec(&self) -> Arc<TargetSpec> {
        Arc::clone(&self.specs.borrow())
    }
}

/// Asks tasks to stop, and cuts off those that take too long.
pub(super) async fn stop(handles: Vec<TaskHandle>) {
    let mut tasks: Vec<_> = handles.into_iter().map(|handle| handle.task).collect();
    if timeout(STOP_WITHIN, join_all(&mut tasks)).await.is_err() {
        tasks.iter().for_each(JoinHandle::abort);
    }
}

/// Each part is boxed, so that ten thousand idle tasks do not each hold room for the largest.
async fn supervise(mut worker: Box<Worker>) {
    loop {
        let ending = if worker.spec().target.is_local() {
            catch_panic(Box::pin(local::run(&mut worker))).await
        } else {
            catch_panic(Box::pin(azure::run(&mut worker))).await
        };
        let Ending::Broken(cause) = ending.unwrap_or_else(Ending::Broken) else { return };
        Box::pin(worker.recover(&cause)).await;
        if let Ok(Err(Ending::Stopped)) = timeout(RESTART_AFTER, worker.next_spec()).await {
            return;
        }
    }
}
