//! Measures a real namespace process from outside, on Linux. Name the parts to run, or get all:
//!
//! ```text
//! cargo bench -p autobus-broker -- idle units units-small neighbour backlog connections bystanders peer
//! ```
//!
//! The last four need a C compiler and Qpid Proton (Debian: `libqpid-proton11-dev`). `peer` also
//! needs `RABBITMQ`, the prefix of a conda-forge environment with `rabbitmq-server=4.2.5`.

#[path = "../../tests/namespace/outside.rs"]
mod outside;
mod peer;
mod proton;
#[expect(dead_code, reason = "it is the tests' own")]
#[path = "../../tests/namespace/support.rs"]
mod support;

use std::time::{Duration, Instant};

use autobus_broker::{
    Config, CorrelationFilter, Filter, QueueConfig, RuleConfig, SubscriptionConfig, TopicConfig,
    load,
};
use tokio::time::sleep;

use outside::{cpu_percent, cpu_seconds, mebibytes};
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
    if wants("bystanders") {
        bystanders().await;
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
    idle.host.stop().await;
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
    tokio::join!(ours.host.stop(), theirs.host.stop());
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
    namespace.host.stop().await;
}

async fn connections() {
    for (units, connections) in [(1, 1000), (16, 5000)] {
        let namespace = start(units).await;
        let load = Load { pairs: connections / 2, messages: 20, in_flight: 2, ..Load::STANDARD };
        let rate = Client::of(&namespace, "q").run("both", load).await;
        let peak = mebibytes(&namespace, "VmHWM");
        println!("{connections} connections on {units} units: {rate:.0}/s, {peak:.0} MiB at most");
        namespace.host.stop().await;
    }
}

/// What entities and rules that take no part in a load cost it. The broker's own CPU time is
/// compared too, since it is steadier than a rate that the disk and the client share in.
async fn bystanders() {
    let queues = |idle: usize| {
        move |config: &mut Config| {
            let idle = (0..idle).map(|at| QueueConfig::new(format!("idle-{at}")));
            config.queues = idle.chain([QueueConfig::new("q")]).collect();
        }
    };
    let filters = |count: usize| {
        move |config: &mut Config| {
            let missing = (0..count).map(|at| {
                let filter =
                    CorrelationFilter { label: Some(format!("other-{at}")), ..Default::default() };
                let rules = vec![RuleConfig {
                    filter: Filter::Correlation(filter.into()),
                    ..Default::default()
                }];
                SubscriptionConfig {
                    rules,
                    ..SubscriptionConfig::new(at.to_string(), at.to_string())
                }
            });
            let subscriptions = missing.chain([SubscriptionConfig::new("all", "all")]).collect();
            config.topics = vec![TopicConfig { subscriptions, ..TopicConfig::new("q") }];
        }
    };
    let start = Namespace::start_with;
    let pair = [start(launcher(), queues(0)).await, start(launcher(), queues(1000)).await];
    compare("1,000 idle queues", pair, &[]).await;
    let start = Namespace::start_with;
    let pair = [start(launcher(), filters(0)).await, start(launcher(), filters(2000)).await];
    compare("2,000 filters that match nothing", pair, &["q/Subscriptions/all".into()]).await;
}

async fn compare(what: &str, pair: [Namespace; 2], sources: &[String]) {
    const ROUNDS: usize = 9;
    let mut rates = [[0.0; ROUNDS]; 2];
    for round in 0..ROUNDS {
        for (namespace, rates) in pair.iter().zip(&mut rates) {
            let client = Client { sources: sources.to_vec(), ..Client::of(namespace, "q") };
            rates[round] = client.run("both", Load::STANDARD).await;
        }
    }
    let [without, with] = rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[ROUNDS / 2]
    });
    let cpu = 100.0 * (cpu_seconds(&pair[1]) / cpu_seconds(&pair[0]) - 1.0);
    println!("{what}: {with:.0}/s with and {without:.0}/s without, {cpu:+.1}% CPU time");
    for namespace in pair {
        namespace.host.stop().await;
    }
}
