//! The task of a local namespace: record each second, and evaluate as each grain ends.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use autobus_broker::{RuleChange, RuleConfig, RuleRefusal, RuleRequest};
use autobus_engine::{Point, Reading, Setting, words};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::losses;
use super::worker::{Ending, Worker};
use crate::error::{ErrorKind, Result};
use crate::metrics::{METRIC_THRESHOLD, OBSERVED_METRIC_VALUE};
use crate::namespace::{Heard, LocalNamespace};
use crate::registry;
use crate::store::Filter;

/// A crash loses this much of the metrics. Each save rewrites two rows for every series.
const FLUSH_EVERY: Duration = Duration::from_secs(15);
/// Other replicas tell from the age of the saved state whether this one is alive.
const SAVE_EVERY: Duration = Duration::from_secs(60);
/// A namespace reports each second. After this long without, it is evaluated regardless.
const SILENCE: Duration = Duration::from_secs(3);
/// No grain is longer, as far as the time of the next evaluation goes.
const MINUTE_SECS: i64 = 60;
const RESTARTED: &str = "The namespace's process ended unexpectedly and was restarted. Clients \
                         had to connect again.";

pub(super) async fn run(worker: &mut Worker) -> Ending {
    let (services, target) = (&worker.services, worker.spec().target.clone());
    let (options, recorder) =
        (Arc::clone(&services.subscription.options), Arc::clone(&worker.recorder));
    let mut namespace = LocalNamespace::new(services.store.clone(), options, target, recorder);
    let Err(ending) = evaluate_each_grain(worker, &mut namespace).await;
    if let Ending::Stopped = ending {
        worker.flush().await;
        worker.save().await;
    }
    namespace.stop().await;
    ending
}

async fn evaluate_each_grain(
    worker: &mut Worker,
    namespace: &mut LocalNamespace,
) -> Result<Infallible, Ending> {
    let (mut flush_at, mut save_at) = (Instant::now() + FLUSH_EVERY, Instant::now() + SAVE_EVERY);
    // `None` is at once. A first evaluation waits for a first report: a namespace that has only
    // just started has not lost its metrics.
    let mut due: Option<Timestamp> = None;
    let mut may_evaluate = !worker.spec().setting.enabled;
    loop {
        let target = &worker.spec().target;
        let losses = &worker.reconciler.state().losses;
        namespace.follow(target, losses.expected(target.orders.loss_accepted)).await;
        worker.show_inspector(namespace.inspector());
        losses::record_folder(worker, namespace).await;
        let now = Timestamp::now();
        let clock_went_back =
            due.is_some_and(|due| due.as_second() - now.as_second() > MINUTE_SECS);
        if may_evaluate && (clock_went_back || due.is_none_or(|due| now >= due)) {
            if let Some(late) = due.and_then(|due| now.duration_since(due).try_into().ok()) {
                worker.services.telemetry.count_evaluation(late);
            }
            let wake = worker.evaluate(namespace).await?;
            record_evidence(worker).await;
            due = wake.into_iter().chain(grain_end(&worker.spec().setting, now)).min();
        }
        if Instant::now() >= flush_at {
            flush_at = Instant::now() + FLUSH_EVERY;
            worker.flush().await;
        }
        if Instant::now() >= save_at {
            save_at = Instant::now() + SAVE_EVERY;
            worker.save().await;
        }

        tokio::select! {
            edited = worker.next_spec() => {
                edited?;
                due = None;
                may_evaluate = namespace.has_reported() || !worker.spec().setting.enabled;
            }
            Some(heard) = namespace.listen() => {
                let report = match heard {
                    Heard::Report(report) => report,
                    Heard::RuleRequest(request) => {
                        namespace.answer(request.ticket, change_rule(worker, &request).await).await;
                        continue;
                    }
                };
                may_evaluate = true;
                worker.hear(namespace.record(&report).await);
                if namespace.has_restarted() {
                    worker.note(RESTARTED);
                    worker.save().await;
                }
                losses::record_store(worker, &report).await;
                losses::record_damage(worker, namespace, &report.damage).await;
                if let Err(error) = delete_idle(worker, &report.idle).await {
                    tracing::warn!(%error, "cannot delete an idle entity");
                }
            }
            () = sleep(SILENCE) => may_evaluate = true,
        }
    }
}

/// When the running profile's shortest grain next ends, or else the next minute does.
fn grain_end(setting: &Setting, now: Timestamp) -> Option<Timestamp> {
    let rules =
        setting.profile_at(now).into_iter().flat_map(|index| &setting.profiles[index].rules);
    let grains = rules.map(|rule| rule.trigger.grain.as_secs().max(1)).chain([MINUTE_SECS]);
    let end = grains.map(|grain| (now.as_second().div_euclid(grain) + 1) * grain).min()?;
    Timestamp::from_second(end).ok()
}

/// Records what each rule saw, as the setting's own metrics.
async fn record_evidence(worker: &Worker) {
    let Some(record) = &worker.reconciler.state().latest else { return };
    let point =
        |value| [Point::single(record.decision.time.as_second(), value, record.decision.from)];
    for (rule, reading) in record.rules.iter().zip(&record.decision.readings) {
        if let Reading::Value { value, .. } = *reading {
            let (trigger, recorder) = (&rule.trigger, &worker.recorder);
            recorder
                .record(OBSERVED_METRIC_VALUE, trigger.metric.name.clone(), &point(value))
                .await;
            recorder.record(METRIC_THRESHOLD, words::rule(rule), &point(trigger.threshold)).await;
        }
    }
}

/// Carries out `autoDeleteOnIdle`. The edit comes back to this task as a new spec.
async fn delete_idle(worker: &Worker, ids: &[String]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let (services, namespace) = (&worker.services, &worker.spec().target.id);
    let mut edit = services.store.edit(None).await?;
    // They are known by their ids, since another entity may have taken the name by now.
    let mut idle = edit.resources(Filter { within: Some(namespace), ..Filter::default() }).await?;
    idle.retain(|stored| ids.iter().any(|id| stored.private["id"] == id.as_str()));
    for stored in &idle {
        registry::delete(&services.subscription, &mut edit, &stored.id).await?;
    }
    if !idle.is_empty() {
        edit.commit().await?;
    }
    Ok(())
}

/// Stores the change that a client has asked for.
async fn change_rule(worker: &Worker, request: &RuleRequest) -> Result<(), RuleRefusal> {
    let (services, namespace) = (&worker.services, &worker.spec().target.id);
    let stored: Result<()> = async {
        let mut edit = services.store.edit(None).await?;
        registry::change_rule(&services.subscription, &mut edit, namespace, request).await?;
        Ok(edit.commit().await?)
    }
    .await;
    let (RuleChange::Add(RuleConfig { name, .. }) | RuleChange::Remove(name)) = &request.change;
    stored.map_err(|error| match error.kind {
        ErrorKind::NotFound => RuleRefusal::NotFound(name.clone()),
        ErrorKind::Conflict if error.code == "Conflict" => RuleRefusal::Exists(name.clone()),
        ErrorKind::Invalid | ErrorKind::Conflict => RuleRefusal::Invalid(error.message),
        ErrorKind::Stale | ErrorKind::Unavailable => RuleRefusal::Unavailable,
    })
}
