//! The task of an Azure target's pilot: evaluate at once, then each minute.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, sleep_until};

use super::cockpit::{Cockpit, Landing};
use crate::azure::AzureNamespace;
use crate::event::Happening;

/// Metrics that a crash loses can be read from Azure again, so they are saved at leisure.
const FLUSH_EVERY: Duration = Duration::from_secs(10 * 60);
/// How long loading history may put off an evaluation. It goes on from there after it.
const LOAD_FOR: Duration = Duration::from_secs(20);
const LOAD_AGAIN: Duration = Duration::from_secs(5 * 60);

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
    let mut load_at = Instant::now();
    loop {
        if Instant::now() >= load_at && !Box::pin(load_history(cockpit, namespace)).await {
            load_at = Instant::now() + LOAD_AGAIN;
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
                load_at = Instant::now();
            }
            () = sleep_until(due) => cockpit.control().telemetry.count_evaluation(due.elapsed()),
        }
    }
}

/// Fills any hole in the stored metrics. Answers `false` if Azure would not give them.
async fn load_history(cockpit: &mut Cockpit, namespace: &mut AzureNamespace) -> bool {
    let brief = cockpit.pilot.brief();
    let wanted = brief.target.orders.attached || brief.forecasts();
    let state = &mut cockpit.pilot.state;
    if !wanted || !namespace.has_hole_after(state.history_until, Timestamp::now()) {
        return true;
    }
    let loaded = tokio::time::timeout(LOAD_FOR, namespace.load_history(state)).await;
    cockpit.pilot.forget_demand();
    let (note, worked) = match loaded {
        Ok(Ok(note)) => (note, true),
        Ok(Err(failure)) => (Some(format!("Could not load past metrics: {failure}")), false),
        Err(_) => (None, true),
    };
    if let Some(note) = note {
        cockpit.pilot.note(Happening::Noted(note), Timestamp::now());
    }
    worked
}

async fn flush(cockpit: &mut Cockpit, namespace: &AzureNamespace) {
    if cockpit.flush().await {
        namespace.extend_history(&mut cockpit.pilot.state.history_until);
    }
    cockpit.save().await;
}
