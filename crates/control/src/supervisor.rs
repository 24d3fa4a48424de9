//! Keeps the controller's background tasks running.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::model::{Trouble, TroubleKind};

/// The pause before a task is started again, so that one which crashes at once does not spin.
const RESTART_AFTER: Duration = Duration::from_secs(1);
/// A crash is shown for this long, which is more than the time between two scrapes or probes.
const SHOWN_FOR: Duration = Duration::from_secs(90);

#[derive(Default)]
pub(crate) struct Supervisor {
    tasks: Mutex<JoinSet<()>>,
    last_crash: Arc<Mutex<Option<(Instant, Trouble)>>>,
}

impl Supervisor {
    /// Runs what `start` makes of `parts`, and again whenever that panics or ends.
    pub(crate) fn keep_running<Parts, Task>(
        &self,
        job: &'static str,
        parts: Parts,
        start: impl Fn(Parts) -> Task + Send + 'static,
    ) where
        Parts: Clone + Send + 'static,
        Task: Future<Output = ()> + Send,
    {
        let last_crash = Arc::clone(&self.last_crash);
        self.tasks.lock().unwrap().spawn(async move {
            loop {
                let cause = catch_panic(start(parts.clone()))
                    .await
                    .err()
                    .unwrap_or_else(|| "it ended".to_owned());
                let text =
                    format!("The task that {job} stopped, and is being started again: {cause}");
                tracing::error!("{text}");
                let trouble = Trouble::new(TroubleKind::Crashed, text);
                *last_crash.lock().unwrap() = Some((Instant::now(), trouble));
                sleep(RESTART_AFTER).await;
            }
        });
    }

    /// The latest crash, if it is recent.
    pub(crate) fn trouble(&self) -> Option<Trouble> {
        let (when, trouble) = self.last_crash.lock().unwrap().clone()?;
        (when.elapsed() < SHOWN_FOR).then_some(trouble)
    }

    pub(crate) async fn stop(&self) {
        let mut tasks = std::mem::take(&mut *self.tasks.lock().unwrap());
        tasks.shutdown().await;
    }
}

/// Runs `work`, and turns a panic into its message.
pub(crate) async fn catch_panic<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|panic| {
        let literal = panic.downcast_ref::<&str>().map(|text| (*text).to_owned());
        literal
            .or_else(|| panic.downcast_ref::<String>().cloned())
            .unwrap_or_else(|| "a panic".to_owned())
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_task_that_panics_is_started_again_and_shown_for_a_while() {
        static STARTS: AtomicU32 = AtomicU32::new(0);
        let supervisor = Supervisor::default();
        supervisor.keep_running("counts", (), async |()| {
            assert!(STARTS.fetch_add(1, Ordering::Relaxed) > 0, "the first start fails");
            std::future::pending().await
        });

        sleep(RESTART_AFTER * 5).await;
        assert_eq!(STARTS.load(Ordering::Relaxed), 2);
        assert!(supervisor.trouble().unwrap().text.ends_with("the first start fails"));
        sleep(SHOWN_FOR).await;
        assert_eq!(supervisor.trouble(), None);
    }
}
