//! The task of a namespace on Azure: evaluate at once, then each minute.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use autobus_azure::Failure;
use jiff::{SignedDuration, Timestamp};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::worker::{Ending, Worker};
use crate::namespace::{AzureNamespace, Filled};

/// Metrics that a crash loses can be read from Azure again, so they are saved at leisure.
const FLUSH_EVERY: Duration = Duration::from_secs(10 * 60);
/// How long a target's very first evaluation waits for its past, which tells the forecast what to
/// expect and the rules what size each sample was taken on. No later one waits at all.
const FIRST_LOAD: Duration = Duration::from_secs(8);
const LOAD_AGAIN: Duration = Duration::from_secs(2 * 60);
const MINUTE_MILLIS: i64 = 60_000;

pub(super) async fn run(worker: &mut Worker) -> Ending {
    let services = &worker.services;
    let azure = match services.azure() {
        Ok(azure) => azure,
        Err(error) => return Ending::Broken(error.message),
    };
    let (options, recorder) = (&services.subscription.options.azure, Arc::clone(&worker.recorder));
    let id = worker.spec().target.id.clone();
    let mut namespace = AzureNamespace::new(azure, id, recorder, services.lease.clone(), options);
    let Err(ending) = evaluate_each_minute(worker, &mut namespace).await;
    if let Ending::Stopped = ending {
        Box::pin(flush(worker, &namespace)).await;
    }
    ending
}

async fn evaluate_each_minute(
    worker: &mut Worker,
    namespace: &mut AzureNamespace,
) -> Result<Infallible, Ending> {
    // Each target has its own second of the minute, so that many make an even load.
    let phase = worker.spec().target.uid.phase();
    let mut flush_at = Instant::now() + FLUSH_EVERY.mul_f64(phase);
    let mut past = Past::new();
    loop {
        if Box::pin(past.start(worker, namespace)).await
            && worker.reconciler.state().evaluated.is_none()
            && let Ok(Some(Ok(filled))) = timeout(FIRST_LOAD, past.loading.join_next()).await
        {
            past.finish(worker, filled);
        }
        let wake = Box::pin(worker.evaluate(namespace)).await?;
        if Instant::now() >= flush_at {
            flush_at = Instant::now() + FLUSH_EVERY;
            Box::pin(flush(worker, namespace)).await;
        }

        let now = Timestamp::now();
        let own_millis = (phase * MINUTE_MILLIS as f64) as i64;
        let since_turn = (now.as_millisecond() - own_millis).rem_euclid(MINUTE_MILLIS);
        let to_turn = SignedDuration::from_millis(MINUTE_MILLIS - since_turn);
        let wait = wake.map_or(to_turn, |wake| now.duration_until(wake).min(to_turn));
        let due = Instant::now() + wait.try_into().unwrap_or_default();
        tokio::select! {
            biased;
            edited = worker.next_spec() => {
                edited?;
                past.not_before = Instant::now();
            }
            Some(Ok(filled)) = past.loading.join_next() => past.finish(worker, filled),
            () = sleep_until(due) => worker.services.telemetry.count_evaluation(due.elapsed()),
        }
    }
}

/// The loading of past metrics, in a task of its own so that it delays no evaluation.
struct Past {
    loading: JoinSet<Result<Filled, Failure>>,
    not_before: Instant,
    /// Whether the store has been seen to hold what the state says that it does.
    is_checked: bool,
    /// Whether history tells of a failure already.
    has_failed: bool,
}

impl Past {
    fn new() -> Self {
        Self {
            loading: JoinSet::new(),
            not_before: Instant::now(),
            is_checked: false,
            has_failed: false,
        }
    }

    /// Starts to fill any hole in the stored metrics, and answers whether it did.
    async fn start(&mut self, worker: &mut Worker, namespace: &AzureNamespace) -> bool {
        let (spec, store) = (Arc::clone(worker.spec()), worker.services.store.clone());
        let is_wanted = spec.is_attached() || spec.forecasts();
        if !is_wanted || !self.loading.is_empty() || Instant::now() < self.not_before {
            return false;
        }
        let state = &mut worker.reconciler.journal_mut().state;
        if !self.is_checked {
            self.is_checked = namespace.check_history(&store, spec.target.uid, state).await.is_ok();
        }
        let vouched = spec.target.orders.attached.as_ref().and_then(|it| it.recorded_units);
        if std::mem::replace(&mut state.vouched, vouched) != vouched {
            state.history = None;
        }
        let Some(backfill) = namespace.backfill(store, spec.target.uid, state) else {
            return false;
        };
        self.loading.spawn(backfill.run());
        true
    }

    fn finish(&mut self, worker: &mut Worker, filled: Result<Filled, Failure>) {
        match filled {
            Ok(filled) => {
                let note = filled.apply(&mut worker.reconciler.journal_mut().state);
                worker.reconciler.forget_demand();
                if let Some(note) = note {
                    worker.note(note);
                }
            }
            Err(failure) => {
                self.not_before = Instant::now() + LOAD_AGAIN;
                if !std::mem::replace(&mut self.has_failed, true) {
                    worker.note(format!("Could not load past metrics: {failure}"));
                }
            }
        }
    }
}

async fn flush(worker: &mut Worker, namespace: &AzureNamespace) {
    if worker.flush().await {
        namespace.extend_history(&mut worker.reconciler.journal_mut().state);
    }
    worker.save().await;
}
