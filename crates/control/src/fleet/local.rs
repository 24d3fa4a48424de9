//! The task of a local namespace's pilot: record each second, and evaluate as each grain ends.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use autobus_engine::{Point, Reading, words};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::cockpit::{Cockpit, Landing};
use crate::event::Happening;
use crate::local::{LocalNamespace, directory};
use crate::metrics::{METRIC_THRESHOLD, OBSERVED_METRIC_VALUE};
use crate::store::Target;
use crate::{Control, Result, resources};

const FLUSH_EVERY: Duration = Duration::from_secs(5);
/// A namespace reports each second. After this long without, its pilot goes on regardless.
const SILENCE: Duration = Duration::from_secs(3);
const RESTARTED: &str = "The namespace's process ended unexpectedly and was restarted. Clients \
                         had to connect again; no stored message was lost.";

pub(super) async fn fly(mut cockpit: Cockpit) {
    let target = cockpit.pilot.brief().target.clone();
    let recorder = Arc::clone(&cockpit.recorder);
    let mut namespace = LocalNamespace::new(cockpit.control().clone(), target, recorder);
    let Err(Landing) = cruise(&mut cockpit, &mut namespace).await;
    cockpit.flush().await;
    cockpit.save().await;
    namespace.stop().await;
}

async fn cruise(
    cockpit: &mut Cockpit,
    namespace: &mut LocalNamespace,
) -> Result<std::convert::Infallible, Landing> {
    let mut flush_at = Instant::now() + FLUSH_EVERY;
    // `None` is at once. A first evaluation waits for a first report: a namespace that has only
    // just started has not lost its metrics.
    let mut due: Option<Timestamp> = None;
    let mut heard = !cockpit.pilot.brief().setting.enabled;
    loop {
        namespace.follow(&cockpit.pilot.brief().target).await;
        let now = Timestamp::now();
        // A time more than a grain ahead means that the clock has jumped back.
        if heard && due.is_none_or(|due| now >= due || due.as_second() - now.as_second() > 60) {
            if let Some(late) = due.and_then(|due| now.duration_since(due).try_into().ok()) {
                cockpit.control().telemetry.count_evaluation(late);
            }
            let wake = cockpit.step(namespace).await?;
            record_evidence(cockpit).await;
            due = wake.into_iter().chain(grain_end(cockpit, now)).min();
        }
        if Instant::now() >= flush_at {
            flush_at = Instant::now() + FLUSH_EVERY;
            cockpit.flush().await;
        }

        tokio::select! {
            briefed = cockpit.briefed() => {
                briefed?;
                due = None;
                heard = namespace.has_reported() || !cockpit.pilot.brief().setting.enabled;
            }
            Some(report) = namespace.next_report() => {
                heard = true;
                cockpit.pilot.state.load = namespace.record(&report).await;
                cockpit.show_load();
                if namespace.has_restarted() {
                    cockpit.pilot.note(Happening::Noted(RESTARTED.to_owned()), Timestamp::now());
                    cockpit.save().await;
                }
                if let Err(error) = delete_queues(cockpit, &report.idle_queues).await {
                    tracing::warn!(%error, "cannot delete an idle queue");
                }
            }
            () = sleep(SILENCE) => heard = true,
        }
    }
}

/// When the running profile's shortest grain next ends, or else the next minute does.
fn grain_end(cockpit: &Cockpit, now: Timestamp) -> Option<Timestamp> {
    let setting = &cockpit.pilot.brief().setting;
    let rules =
        setting.profile_at(now).into_iter().flat_map(|index| &setting.profiles[index].rules);
    let grains = rules.map(|rule| rule.trigger.grain.as_secs().max(1)).chain([60]);
    let end = grains.map(|grain| (now.as_second().div_euclid(grain) + 1) * grain).min()?;
    Timestamp::from_second(end).ok()
}

/// Records what each rule saw, as the setting's own metrics.
async fn record_evidence(cockpit: &Cockpit) {
    let Some(record) = &cockpit.pilot.state.latest else { return };
    let point =
        |value| [Point::single(record.decision.time.as_second(), value, record.decision.from)];
    for (rule, reading) in record.rules.iter().zip(&record.decision.readings) {
        if let Reading::Value { value, .. } = *reading {
            let (trigger, recorder) = (&rule.trigger, &cockpit.recorder);
            recorder
                .record(OBSERVED_METRIC_VALUE, trigger.metric.name.clone(), &point(value))
                .await;
            recorder.record(METRIC_THRESHOLD, words::rule(rule), &point(trigger.threshold)).await;
        }
    }
}

/// Carries out `autoDeleteOnIdle`. The edit comes back to this task as a new brief.
async fn delete_queues(cockpit: &Cockpit, names: &[String]) -> Result<()> {
    let (control, namespace) = (cockpit.control(), &cockpit.pilot.brief().target.id);
    for name in names {
        let mut edit = control.store.edit().await?;
        if resources::delete(control, &mut edit, &resources::Kind::Queue.id(namespace, name))
            .await?
        {
            edit.commit().await?;
            tracing::info!(namespace = namespace.name(), queue = name, "deleted an idle queue");
        }
    }
    Ok(())
}

/// Removes the messages of a namespace that someone deleted.
pub(super) async fn remove_data(control: &Control, target: &Target) {
    let directory = directory(control, target);
    match tokio::fs::remove_dir_all(&directory).await {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            tracing::warn!(%error, "cannot remove {}", directory.display());
        }
        _ => {}
    }
}
