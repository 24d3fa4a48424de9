//! What Linux says that a namespace's process uses.

use std::fs;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::support::Namespace;

/// A namespace's user and system time so far, with that of threads that have ended.
pub(crate) fn cpu_seconds(namespace: &Namespace) -> f64 {
    let process = namespace.host.process_id().unwrap();
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let hundredths = stat.split(' ').skip(13).take(2).map(|field| field.parse::<f64>().unwrap());
    hundredths.sum::<f64>() / 100.0
}

/// The share of its allowance that a namespace uses over the next seconds, as the kernel counts.
pub(crate) async fn cpu_percent(namespace: &Namespace, seconds: u64) -> f64 {
    let (before, started) = (cpu_seconds(namespace), Instant::now());
    sleep(Duration::from_secs(seconds)).await;
    let cores = (cpu_seconds(namespace) - before) / started.elapsed().as_secs_f64();
    100.0 * cores / namespace.config.budget.cores
}

/// A line of the process's status: `VmRSS` is its memory now, and `VmHWM` the most that it had.
pub(crate) fn mebibytes(namespace: &Namespace, field: &str) -> f64 {
    let status =
        fs::read_to_string(format!("/proc/{}/status", namespace.host.process_id().unwrap()))
            .unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}
