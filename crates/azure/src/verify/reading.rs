//! The checks that only read.

use autobus_arm::ResourceId;
use autobus_engine::words::{self, count};
use autobus_engine::{CPU, MEMORY, Point, Sampling};
use jiff::{SignedDuration, Timestamp};

use super::check::Check;
use crate::client::{Azure, patiently};
use crate::failure::Failure;
use crate::monitor::Query;
use crate::namespaces::Pairing;
use crate::observation::{Activity, Observation, floor_for};
use crate::sizes::Sizes;

const TO_WATCH: [&str; 4] = [
    "Microsoft.ServiceBus/namespaces/read",
    "Microsoft.ServiceBus/namespaces/queues/read",
    "Microsoft.ServiceBus/namespaces/topics/read",
    "Microsoft.Insights/metrics/read",
];
const TO_SCALE: &str = "Microsoft.ServiceBus/namespaces/write";
/// How much of the newest metrics is looked at.
const RECENT_SECS: i64 = 3_600;
/// The share of those minutes that must have CPU.
const LEAST_COVERAGE: f64 = 0.9;
/// How far back past units are looked for: what a forecast learns from.
const PAST_SECS: i64 = 21 * 86_400;

pub(super) async fn checks(
    azure: &Azure,
    id: &ResourceId,
    present: &Observation,
    lag: SignedDuration,
    will_resize: bool,
) -> Vec<Check> {
    let or_failed = |name, check: Result<Check, Failure>| {
        check.unwrap_or_else(|failure| Check::failed(name, &failure))
    };
    let mut checks = vec![
        namespace(present),
        or_failed("rights", rights(azure, id, will_resize).await),
        or_failed("rival-visible", rival(azure, id).await),
    ];
    match metrics(azure, id, lag).await {
        Ok(found) => checks.extend(found),
        Err(failure) => {
            checks.extend(["metric-shape", "metric-lag"].map(|name| Check::failed(name, &failure)));
        }
    }
    checks.extend([
        or_failed("past-units", past_units(azure, id, present).await),
        or_failed("entities", entities(azure, id, present).await),
        or_failed("geo-dr", geo_dr(azure, id).await),
    ]);
    checks
}

fn namespace(present: &Observation) -> Check {
    let state = match present.activity {
        Activity::AtRest => "at rest",
        Activity::Updating => "updating",
        Activity::Failed => "at rest after an operation that failed",
    };
    let sizes: Vec<_> = present.ladder.sizes().iter().flatten().map(ToString::to_string).collect();
    let found =
        format!("Premium with {:#}, {state}. Its sizes are {}.", present.units, sizes.join(", "));
    Check::new(
        "namespace",
        present.ladder.allows(present.units) && present.activity != Activity::Updating,
        found,
    )
}

async fn rights(azure: &Azure, id: &ResourceId, will_resize: bool) -> Result<Check, Failure> {
    let rights = patiently(|| azure.rights(id)).await?;
    let missing: Vec<_> = TO_WATCH.into_iter().filter(|action| !rights.allow(action)).collect();
    let may_scale = rights.allow(TO_SCALE);
    let watching = match missing.is_empty() {
        true => "It may watch.".to_owned(),
        false => format!("To watch, it lacks {}.", missing.join(", ")),
    };
    let scaling = match may_scale {
        true => "It may scale.".to_owned(),
        false => format!("To scale, it lacks {TO_SCALE}."),
    };
    let holds = missing.is_empty() && (may_scale || !will_resize);
    Ok(Check::new("rights", holds, format!("{watching} {scaling}")))
}

async fn rival(azure: &Azure, id: &ResourceId) -> Result<Check, Failure> {
    let found = match patiently(|| azure.rival(id, true)).await? {
        Some(setting) => {
            format!("Azure's own setting `{}` can be seen, and is on.", setting.name())
        }
        None => "A setting of Azure's own would be seen, and none is on.".to_owned(),
    };
    Ok(Check::new("rival-visible", true, found).with_names())
}

async fn metrics(
    azure: &Azure,
    id: &ResourceId,
    lag: SignedDuration,
) -> Result<[Check; 2], Failure> {
    let now = Timestamp::now();
    let end = Sampling::azure(SignedDuration::ZERO).horizon(now);
    let query = Query::minutes(id, &[CPU, MEMORY, "ThrottledRequests"], end - RECENT_SECS..end);
    let sizes = Sizes::default();
    let answers = patiently(|| azure.metrics(query.clone(), &sizes)).await?;
    let answers = answers.into_iter().collect::<Result<Vec<_>, _>>()?;
    let (cpu, memory, throttled) = (&answers[0], &answers[1], &answers[2]);
    Ok([shape(cpu, memory, throttled, end - RECENT_SECS), real_lag(cpu, end, lag)])
}

fn shape(cpu: &[Point], memory: &[Point], throttled: &[Point], start: i64) -> Check {
    let Some(last) = cpu.last() else {
        return Check::new("metric-shape", false, "The last hour has no CPU at all.");
    };
    let minutes = (last.second - start) / 60 + 1;
    let is_whole = cpu.len() as f64 >= LEAST_COVERAGE * minutes as f64;
    let is_percent = cpu.iter().all(|it| it.second % 60 == 0 && it.min >= 0.0 && it.max <= 100.0);
    let mean = |value: fn(&Point) -> f64| cpu.iter().map(value).sum::<f64>() / cpu.len() as f64;
    let idle = if throttled.len() >= cpu.len() { "zeros" } else { "nothing" };
    let found = format!(
        "Of {minutes} minutes, {} have CPU and {} have memory. A minute of CPU has {:.1} samples, \
         which average {:.1}% and peak at {:.1}%. With no throttling, its counter gives {idle}.",
        cpu.len(),
        memory.len(),
        mean(|it| it.count.into()),
        mean(Point::mean),
        mean(|it| it.max),
    );
    Check::new("metric-shape", is_whole && is_percent && !memory.is_empty(), found)
}

/// The newest minutes may be missing, read zero, or still be short of samples.
fn real_lag(cpu: &[Point], end: i64, lag: SignedDuration) -> Check {
    let mut counts: Vec<_> = cpu.iter().map(|point| point.count).collect();
    counts.sort_unstable();
    let usual_count = counts.get(counts.len() / 2).copied().unwrap_or(0);
    let is_idle = 2 * cpu.iter().filter(|point| point.max == 0.0).count() > cpu.len();
    let is_settled = |point: &&Point| point.count >= usual_count && (is_idle || point.max > 0.0);
    let Some(newest) = cpu.iter().rfind(is_settled) else {
        return Check::new("metric-lag", false, "With no CPU, the lag cannot be measured.");
    };
    let minutes = (end - newest.second) / 60 - 1;
    let holds = minutes <= lag.as_mins();
    let advice =
        if holds { String::new() } else { format!(" Give --azure-lag {minutes}m or more.") };
    let found = format!(
        "The newest whole minute of CPU ended {} ago, and windows end {} back.{advice}",
        count(minutes as f64, "minute"),
        words::duration(lag),
    );
    Check::new("metric-lag", holds, found)
}

async fn past_units(
    azure: &Azure,
    id: &ResourceId,
    present: &Observation,
) -> Result<Check, Failure> {
    let end = Sampling::azure(SignedDuration::ZERO).horizon(Timestamp::now());
    let setting = azure.own_setting(id).await.ok().flatten().map(|own| own.id);
    let past = || azure.past_sizes(id, setting.as_ref(), present, end - PAST_SECS..end);
    let past = patiently(past).await?;
    let mut found = past.to_string();
    if present.updated.is_none() {
        found += " The namespace does not say when it was last written.";
    }
    // A short past is the namespace's own affair. What is assumed is that the records can be read.
    Ok(Check::new("past-units", present.updated.is_some(), found))
}

async fn entities(azure: &Azure, id: &ResourceId, present: &Observation) -> Result<Check, Failure> {
    let entities = patiently(|| azure.entities(id)).await?;
    let floor = present.ladder.round_up(floor_for(entities));
    let found = format!("Its queues and topics number {entities}, which needs {floor:#}.");
    Ok(Check::new("entities", floor <= present.units, found))
}

async fn geo_dr(azure: &Azure, id: &ResourceId) -> Result<Check, Failure> {
    let (holds, found) = match patiently(|| azure.pairing(id)).await? {
        None => return Ok(Check::new("geo-dr", true, "It is in no Geo-DR pair.")),
        Some(Pairing { is_secondary: true, partner }) => {
            (false, format!("It is the secondary of `{partner}`, and cannot be resized."))
        }
        Some(Pairing { partner, .. }) => {
            (true, format!("It is the primary, and `{partner}` takes over at its own size."))
        }
    };
    Ok(Check::new("geo-dr", holds, found).with_names())
}
