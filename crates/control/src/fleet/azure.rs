//! The task of an Azure target's pilot: evaluate at once, then each minute.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::cockpit::{Cockpit, Landing};
use crate::azure::{AzureNamespace, Filled};
use crate::event::Happening;
use autobus_azure::Failure;

/// Metrics that a crash loses can be read from Azure again, so they are saved at leisure.
const FLUSH_EVERY: Duration = Duration::from_secs(10 * 60);
/// How long a target's very first evaluation waits for its past, which tells the forecast what to
/// expect and the rules what size each sample was taken on. No later one waits at all.
const FIRST_LOAD: Duration = Duration::from_secs(8);
const LOAD_AGAIN: Duration = Duration::from_secs(2 * 60);

pub(super) async fn fly(mut cockpit: Cockpit) {
    let control = cockpit.control().clone();
    let id = cockpit.pilot.brief().target.id.clone();
    let azure = match control.fleet.azure() {
        Ok(azure) => azure,
        Err(error) => return tracing::error!(namespace = id.name(), %error, "cannot reach Azure"),
    };
    let recorder = Arc::clone(&cockpit.recorder);
    let mut namespace = AzureNamespace::new(azure, id, recorder, control);
    let Err(Landing) = cruise(&mut cockpit, &mut namespace).await;
    Box::pin(flush(&mut cockpit, &namespace)).await;
}

async fn cruise(
    cockpit: &mut Cockpit,
    namespace: &mut AzureNamespace,
) -> Result<std::convert::Infallible, Landing> {
    // Each target has its own second of the minute, so that many make an even load.
    let phase = cockpit.pilot.brief().target.uid.phase();
    let mut flush_at = Instant::now() + FLUSH_EVERY.mul_f64(phase);
    let mut past = Past { loading: JoinSet::new(), not_before: Instant::now(), has_failed: false };
    loop {
        if past.start(cockpit, namespace)
            && cockpit.pilot.state.latest.is_none()
            && let Ok(Some(Ok(filled))) = timeout(FIRST_LOAD, past.loading.join_next()).await
        {
            past.finish(cockpit, filled);
        }
        let wake = cockpit.step(namespace).await?;
        if Instant::now() >= flush_at {
            flush_at = Instant::now() + FLUSH_EVERY;
            Box::pin(flush(cockpit, namespace)).await;
        }

        let now = Timestamp::now();
        let to_slot =
            60_000 - (now.as_millisecond() - (phase * 60_000.0) as i64).rem_euclid(60_000);
        let to_slot = SignedDuration::from_millis(to_slot);
        let wait = wake.map_or(to_slot, |wake| now.duration_until(wake).min(to_slot));
        let due = Instant::now() + wait.try_into().unwrap_or_default();
        tokio::select! {
            briefed = cockpit.briefed() => {
                briefed?;
                past.not_before = Instant::now();
            }
            Some(Ok(filled)) = past.loading.join_next() => past.finish(cockpit, filled),
            () = sleep_until(due) => cockpit.control().telemetry.count_evaluation(due.elapsed()),
        }
    }
}

/// The loading of past metrics, in a task of its own so that it delays no evaluation.
struct Past {
    loading: JoinSet<Result<Filled, Failure>>,
    not_before: Instant,
    /// Whether history tells of a failure already.
    has_failed: bool,
}

impl Past {
    /// Starts to fill any hole in the stored metrics, and answers whether it did.
    fn start(&mut self, cockpit: &Cockpit, namespace: &AzureNamespace) -> bool {
        let brief = cockpit.pilot.brief();
        let wanted = brief.target.orders.attached || brief.forecasts();
        if !wanted || !self.loading.is_empty() || Instant::now() < self.not_before {
            return false;
        }
        let backfill = namespace.backfill(brief.target.uid, &cockpit.pilot.state);
        backfill.map(|backfill| self.loading.spawn(backfill.run())).is_some()
    }

    fn finish(&mut self, cockpit: &mut Cockpit, filled: Result<Filled, Failure>) {
        let pilot = &mut cockpit.pilot;
        let note = match filled {
            Ok(Filled { until, sizes, note }) => {
                pilot.state.history_until = Some(until);
                if pilot.state.sizes.now().is_none() {
                    pilot.state.sizes = sizes;
                }
                pilot.forget_demand();
                note
            }
            Err(failure) => {
                self.not_before = Instant::now() + LOAD_AGAIN;
                let is_news = !std::mem::replace(&mut self.has_failed, true);
                is_news.then(|| format!("Could not load past metrics: {failure}"))
            }
        };
        if let Some(note) = note {
            pilot.note(Happening::Noted(note), Timestamp::now());
        }
    }
}

async fn flush(cockpit: &mut Cockpit, namespace: &AzureNamespace) {
    if cockpit.flush().await {
        namespace.extend_history(&mut cockpit.pilot.state.history_until);
    }
    cockpit.save().await;
}
