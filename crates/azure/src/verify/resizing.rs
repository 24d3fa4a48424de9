//! The checks that go up a step and back.

use std::time::Duration;

use autobus_arm::ResourceId;
use autobus_engine::Units;
use tokio::time::{Instant, sleep};

use super::check::Check;
use crate::client::{Azure, patiently};
use crate::failure::{Failure, FailureKind};
use crate::observation::{Activity, Observation, Receipt};
use crate::resize::{PropertyChange, unexpected_changes};

const FIRST_POLL: Duration = Duration::from_millis(250);
const SLOWEST_POLL: Duration = Duration::from_secs(5);
const GIVE_UP_AFTER: Duration = Duration::from_secs(30 * 60);
/// How long a namespace may show no sign of a write that was answered, or only queued.
const BEGUN_PATIENCE: Duration = Duration::from_secs(20);
const QUEUED_PATIENCE: Duration = Duration::from_secs(300);

pub(super) async fn checks(azure: &Azure, id: &ResourceId, progress: impl Fn(&str)) -> Vec<Check> {
    let (present, before) = match ready(azure, id).await {
        Ok(ready) => ready,
        Err(failure) => return vec![Check::failed("scale-out", &failure.during("not tried"))],
    };
    let (home, up) = (present.units, present.ladder.above(present.units));
    progress(&format!(
        "Going from {home} to {up:#} and back. If this is cut short, put the size back with:\n  {}",
        way_back(id, home)
    ));
    let mut checks = vec![step(azure, id, "scale-out", &present.region, home, up).await];

    // A step that failed may have landed all the same, and the way back matters most.
    let back = match await_rest(azure, id).await {
        Ok(seen) if seen.units == home => None,
        Ok(seen) if seen.units != up => {
            let found =
                format!("Someone else has set {:#} meanwhile, which is left so.", seen.units);
            Some(Check::new("scale-in", false, found))
        }
        Ok(_) => {
            progress(&format!("Going back to {home:#}."));
            Some(step(azure, id, "scale-in", &present.region, up, home).await)
        }
        Err(failure) => Some(Check::failed("scale-in", &failure)),
    };
    // One that failed may even land after this has ended.
    if !back.as_ref().unwrap_or(&checks[0]).holds {
        progress(&format!(
            "It may not be back at {home:#}. To put it back:\n  {}",
            way_back(id, home)
        ));
    }
    checks.extend(back);
    checks.push(match patiently(|| azure.whole_namespace(id)).await {
        Ok((after, _)) => side_effects(&unexpected_changes(&before, &after)),
        Err(failure) => Check::failed("only-capacity-changes", &failure),
    });
    checks
}

/// The namespace, in brief and whole, if it is safe to resize.
async fn ready(
    azure: &Azure,
    id: &ResourceId,
) -> Result<(Observation, serde_json::Value), Failure> {
    let refuse = |why| Err(Failure::new(FailureKind::Rejected, why));
    if patiently(|| azure.rival(id, true)).await?.is_some() {
        return refuse("Azure's own autoscale is on, and two scalers would fight");
    }
    let present = patiently(|| azure.namespace(id)).await?;
    if present.activity == Activity::Updating {
        return refuse("the namespace is being updated");
    }
    if present.ladder.above(present.units) <= present.units {
        return refuse("it has its largest size, and a step down could overload it");
    }
    Ok((present, patiently(|| azure.whole_namespace(id)).await?.0))
}

async fn step(
    azure: &Azure,
    id: &ResourceId,
    name: &'static str,
    region: &str,
    from: Units,
    to: Units,
) -> Check {
    let began = Instant::now();
    match resize(azure, id, region, [from, to]).await {
        Ok(way) => {
            let seconds = began.elapsed().as_secs_f64();
            Check::new(name, true, format!("From {from} to {to:#} took {seconds:.0} s, {way}."))
        }
        Err(failure) => Check::failed(name, &failure),
    }
}

/// Resizes as the control loop does, and says in which way it worked.
async fn resize(
    azure: &Azure,
    id: &ResourceId,
    region: &str,
    [from, to]: [Units; 2],
) -> Result<&'static str, Failure> {
    let is_untouched = || async {
        let seen = await_rest(azure, id).await?.units;
        let problem = format!("someone else has set {seen:#} meanwhile");
        [from, to].contains(&seen).then_some(()).ok_or(Failure::new(FailureKind::Rejected, problem))
    };
    let patch = || async {
        azure.await_write_turn(id).await?;
        is_untouched().await?;
        azure.set_capacity(id, region, to, || true).await
    };
    let receipt = patiently(patch).await?;
    let was_put = azure.cache.before_put.lock().unwrap().remove(id).is_some();
    if await_outcome(azure, id, to, receipt).await? {
        return Ok(if was_put { "by PUT, since PATCH is not allowed" } else { "by PATCH" });
    }
    if !was_put {
        let put = || async {
            is_untouched().await?;
            azure.put_capacity(id, to, || true).await
        };
        let receipt = patiently(put).await?;
        azure.cache.before_put.lock().unwrap().remove(id);
        if await_outcome(azure, id, to, receipt).await? {
            return Ok("by PUT, since PATCH changed nothing");
        }
    }
    Err(Failure::new(FailureKind::Ineffective, "it was accepted, but the capacity did not change"))
}

/// Whether a write that was accepted ends at the size `to`.
async fn await_outcome(
    azure: &Azure,
    id: &ResourceId,
    to: Units,
    receipt: Receipt,
) -> Result<bool, Failure> {
    let began = Instant::now();
    let patience = if receipt == Receipt::Queued { QUEUED_PATIENCE } else { BEGUN_PATIENCE };
    loop {
        let seen = patiently(|| azure.namespace(id)).await?;
        if seen.activity == Activity::Updating {
            let rested = await_rest(azure, id).await?;
            if rested.activity == Activity::Failed {
                return Err(Failure::new(FailureKind::Ineffective, "Azure reports that it failed"));
            }
            return Ok(rested.units == to);
        }
        if seen.units == to || began.elapsed() > patience {
            return Ok(seen.units == to);
        }
        pause(began).await;
    }
}

async fn await_rest(azure: &Azure, id: &ResourceId) -> Result<Observation, Failure> {
    let began = Instant::now();
    while began.elapsed() < GIVE_UP_AFTER {
        let seen = patiently(|| azure.namespace(id)).await?;
        if seen.activity != Activity::Updating {
            return Ok(seen);
        }
        pause(began).await;
    }
    Err(Failure::new(FailureKind::Ineffective, "it has been updating for over 30 minutes"))
}

/// Looks less often as time goes on, so that a timing is good to a tenth.
async fn pause(began: Instant) {
    sleep((began.elapsed() / 10).clamp(FIRST_POLL, SLOWEST_POLL)).await;
}

fn side_effects(changes: &[PropertyChange]) -> Check {
    const NAME: &str = "only-capacity-changes";
    if changes.is_empty() {
        return Check::new(NAME, true, "No other property changed.");
    }
    let found: Vec<_> = changes.iter().map(ToString::to_string).collect();
    // Values, and the names of tags and identities, are the user's own.
    let public = changes.iter().map(|change| match change.path.split_once('.') {
        Some((parent @ ("tags" | "identity"), _)) => parent,
        _ => &change.path,
    });
    let public = format!("These changed: {}.", public.collect::<Vec<_>>().join(", "));
    Check::new(NAME, false, format!("{}.", found.join("; "))).in_public(public)
}

fn way_back(id: &ResourceId, units: Units) -> String {
    let id = id.as_str().replace('\'', r"'\''");
    format!("az servicebus namespace update --ids '{id}' --capacity {units}")
}
