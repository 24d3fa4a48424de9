//! Measures a real namespace process from outside, on Linux. Name the parts to run, or get all:
//!
//! ```text
//! cargo bench -p autobus-broker -- idle units units-small neighbour backlog connections peer
//! ```
//!
//! The last three need a C compiler and Qpid Proton (Debian: `libqpid-proton11-dev`). `peer` also
//! needs `RABBITMQ`, the prefix of a conda-forge environment with `rabbitmq-server=4.2.5`.

#[path = "../../tests/namespace/outside.rs"]
mod outside;
mod peer;
mod proton;
#[expect(dead_code, reason = "it is the tests' own")]
#[path = "../../tests/namespace/support.rs"]
mod support;

use std::time::{Duration, Instant};

use autobus_broker::{QueueConfig, load};
use tokio::time::sleep;

use outside::{cpu_percent, mebibytes};
use proton::{Client, Load};
use support::{Namespace, launcher};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let names: Vec<_> = std::env::args().skip(1).filter(|name| !name.starts_with('-')).collect();
    let wants = |part: &str| names.is_empty() || names.iter().any(|name| name == part);
    if wants("idle") {
        idle().await;
    }
    for (part, message_bytes) in [("units", 1024), ("units-small", 256)] {
        if wants(part) {
            units(message_bytes).await;
        }
    }
    if wants("neighbour") {
        neighbour().await;
    }
    if wants("backlog") {
        backlog().await;
    }
    if wants("connections") {
        connections().await;
    }
    if wants("peer") {
        peer::compare(&names).await;
    }
}

async fn start(units: u32) -> Namespace {
    Namespace::start_with(launcher(), |config| {
        config.budget = support::units(units);
        config.queues = vec![QueueConfig { max_size_bytes: 5 << 30, ..QueueConfig::new("q") }];
    })
    .await
}

async fn idle() {
    let started = Instant::now();
    let idle = start(1).await;
    let ready = started.elapsed();
    let cpu = cpu_percent(&idle, 30).await;
    println!(
        "ready in {ready:.0?}; idle: {cpu:.1}% of one unit, {:.1} MiB",
        mebibytes(&idle, "VmRSS")
    );
}

async fn units(message_bytes: usize) {
    println!("messages of {message_bytes} bytes");
    let mut previous = None;
    for units in [1, 2, 4, 8, 16] {
        let namespace = start(units).await;
        let run = load::run(load::Plan {
            message_bytes,
            ..namespace.plan("q", None, Duration::from_secs(10))
        });
        let measure = async {
            sleep(Duration::from_secs(1)).await;
            cpu_percent(&namespace, 8).await
        };
        let (outcome, cpu) = tokio::join!(run, measure);
        let rate = outcome.unwrap().per_second;
        let growth = previous
            .replace(rate)
            .map_or(String::new(), |last| format!(", {:.2} times the last", rate / last));
        println!("{units:2} units: {rate:7.0}/s, {cpu:5.1}% of the CPU allowance{growth}");
        namespace.host.stop().await;
    }
}

async fn neighbour() {
    let (ours, theirs) = (start(2).await, start(2).await);
    let flood =
        |namespace: &Namespace| load::run(namespace.plan("q", None, Duration::from_secs(5)));
    let alone = flood(&ours).await.unwrap().per_second;
    let (beside, _) = tokio::try_join!(flood(&ours), flood(&theirs)).unwrap();
    println!("2 units: {alone:.0}/s alone, {:.0}/s beside a flooded namespace", beside.per_second);
}

async fn backlog() {
    let namespace = start(1).await;
    let client = Client::of(&namespace, "q");
    let load = Load { messages: 1 << 20, ..Load::STANDARD };
    for direction in ["send", "receive"] {
        let rate = client.run(direction, load).await;
        let [now, peak] = ["VmRSS", "VmHWM"].map(|field| mebibytes(&namespace, field));
        println!(
            "1 GiB backlog on 1 unit, {direction}: {rate:.0}/s, {now:.0} MiB now, {peak:.0} MiB at most"
        );
    }
}

async fn connections() {
    for (units, connections) in [(1, 1000), (16, 5000)] {
        let namespace = start(units).await;
        let load = Load { pairs: connections / 2, messages: 20, in_flight: 2, ..Load::STANDARD };
        let rate = Client::of(&namespace, "q").run("both", load).await;
        let peak = mebibytes(&namespace, "VmHWM");
        println!("{connections} connections on {units} units: {rate:.0}/s, {peak:.0} MiB at most");
    }
}
