//! How long `azure scan` takes, and in how much memory, against the tests' stand-in with ARM's limits.
//!
//! `cargo bench --bench estate -- COUNT [ARGUMENT...]`, on Linux. The arguments go to `scan`, which runs
//! in a scratch folder. The loads are synthetic, and the stand-in runs on the same cores.

#![allow(dead_code, unused_imports, reason = "the tests' helpers do more than is needed here")]

#[path = "../tests/live/documents.rs"]
mod documents;
#[path = "../tests/live/harness.rs"]
mod harness;
#[path = "../tests/live/http.rs"]
mod http;
#[path = "../tests/live/azure/stand_in/mod.rs"]
mod stand_in;

use std::f64::consts::PI;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::documents::{azure_rules, setting};
use crate::stand_in::{Namespace, StandIn};

const DAY: i64 = 1_440;
const A_SUBSCRIPTION: usize = 40;
const NAMES: [&str; 10] = [
    "orders",
    "billing",
    "telemetry",
    "search",
    "payments",
    "shipping",
    "reports",
    "sandbox",
    "catalog",
    "mail",
];
/// The unit of CPU time in `/proc`.
const TICKS_PER_SEC: f64 = 100.0;

fn main() {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let count = arguments.next().map_or(200, |count| count.parse().expect("a count"));
    let azure = StandIn::start();
    (0..count).for_each(|number| drop(azure.add(namespace(number))));

    let folder = azure.serve();
    let mut scan = folder.command(&["azure", "scan"]);
    scan.args(arguments).stdout(File::create(folder.path("scan.txt")).unwrap());
    let (began, mut child) = (Instant::now(), scan.spawn().unwrap());
    let (mut peak_kib, mut ticks) = (0, 0.0);
    while child.try_wait().unwrap().is_none() {
        (peak_kib, ticks) = usage(child.id()).unwrap_or((peak_kib, ticks));
        sleep(Duration::from_millis(20));
    }
    let elapsed = began.elapsed();
    let printed = fs::read_to_string(folder.path("scan.txt")).unwrap();
    assert!(child.wait().unwrap().success() && !printed.contains("no advice"), "{printed}");

    println!("{}", if count <= NAMES.len() { &printed } else { printed.lines().next().unwrap() });
    let world = azure.world();
    println!(
        "{count} namespaces in {elapsed:.1?}, with {:.1} s of CPU and at most {} MiB; {} reads, {} over the limit, {} writes",
        ticks / TICKS_PER_SEC,
        peak_kib >> 10,
        world.reads,
        world.throttled,
        world.writes.len(),
    );
}

/// A process's peak of resident memory, and its CPU time.
fn usage(pid: u32) -> Option<(u64, f64)> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    Some((peak.split_whitespace().next()?.parse().ok()?, times.flat_map(str::parse::<f64>).sum()))
}

/// Ten kinds take turns, and each namespace has noise of its own.
fn namespace(number: usize) -> Namespace {
    let kind = number % NAMES.len();
    let name = match number / NAMES.len() {
        0 => NAMES[kind].to_owned(),
        round => format!("{}-{round}", NAMES[kind]),
    };
    let (units, shape): (u32, fn(i64) -> f64) = match kind {
        0 => (16, |minute| 0.6 + 9.0 * office_hours(minute)),
        1 => (8, |minute| 2.3 + 0.8 * daily(minute)),
        2 => (16, |minute| 4.6 + 1.5 * daily(minute)),
        3 => (8, |minute| 0.4 + 4.5 * daily(minute)),
        4 => (4, |minute| 0.8 + 1.2 * office_hours(minute)),
        5 => (4, |minute| 0.5 + 2.2 * office_hours(minute)),
        6 => (8, |minute| if minute % DAY / 60 == 2 { 5.5 } else { 0.3 }),
        7 => (2, |_| 0.03),
        8 => (4, |minute| 1.1 + 0.4 * daily(minute)),
        _ => (1, |minute| 0.2 + 0.3 * daily(minute)),
    };
    let noise = move |minute: i64| {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((number, minute));
        0.9 + (hash % 2_000) as f64 / 10_000.0
    };
    let mut namespace = Namespace::new(number / A_SUBSCRIPTION, &name);
    (namespace.units, namespace.age) = (units, 30 * DAY);
    namespace.demand = Some(Arc::new(move |minute| shape(minute) * noise(minute)));
    if kind == 4 {
        namespace.throttles_above = 2.1;
    }
    if [3, 5, 8].contains(&kind) {
        let id = &namespace.id;
        namespace.setting = Some(setting(&name, id, [units, 16], &azure_rules(id)));
    }
    namespace
}

/// From 0 at midnight to 1 at noon.
fn daily(minute: i64) -> f64 {
    (PI * (minute % DAY) as f64 / DAY as f64).sin().powi(2)
}

/// A hill from 7 to 19 on weekdays. The Unix epoch began on a Thursday.
fn office_hours(minute: i64) -> f64 {
    let (weekday, hour) = ((minute / DAY + 3) % 7, (minute % DAY) as f64 / 60.0);
    if weekday < 5 && (7.0..19.0).contains(&hour) { (PI * (hour - 7.0) / 12.0).sin() } else { 0.0 }
}
