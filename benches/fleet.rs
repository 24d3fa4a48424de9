//! How `serve` bears many namespaces on Azure, against the tests' stand-in with ARM's read limits.
//!
//! `cargo bench --bench fleet -- POLICY COUNT`, on Linux. It spreads the settings over 20
//! subscriptions, lets one namespace hang, waits until all is loaded, and measures two minutes.
//! `AUTOBUS_BINARY` is the path of another build to measure.

#![allow(dead_code, unused_imports, reason = "the tests' helpers do more than is needed here")]

#[path = "../tests/live/documents.rs"]
mod documents;
#[path = "../tests/live/harness.rs"]
mod harness;
#[path = "../tests/live/http.rs"]
mod http;
#[path = "../tests/live/azure/stand_in/mod.rs"]
mod stand_in;

use std::collections::HashMap;
use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::documents::{azure_rules, setting, template};
use crate::harness::Serve;
use crate::http::Reply;
use crate::stand_in::{Namespace, StandIn};

const SUBSCRIPTIONS: usize = 20;
/// A template holds at most 800 resources.
const PER_DEPLOYMENT: usize = 500;
/// A start evaluates everything at once, which empties each subscription's bucket of reads.
const SETTLING: Duration = Duration::from_secs(30);
const MEASURED: Duration = Duration::from_secs(120);
/// The unit of CPU time in `/proc`.
const TICKS_PER_SEC: f64 = 100.0;

fn main() {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let policy = arguments.next().unwrap_or_else(|| "rules".to_owned());
    let count = arguments.next().map_or(10_000, |count| count.parse().expect("a count"));
    let azure = StandIn::start();
    azure.world().series = Some(HashMap::new());
    let serve = azure.serve().args(&["--policy", &policy]).started();

    let began = Instant::now();
    let add = |number: usize| {
        let name = format!("orders{number}");
        let namespace = Namespace::new(number % SUBSCRIPTIONS, &name);
        let id = azure.add(Namespace { age: 30 * 1_440, hangs: number == 0, ..namespace });
        setting(&name, &id, [1, 16], &azure_rules(&id))
    };
    for settings in (0..count).map(add).collect::<Vec<_>>().chunks(PER_DEPLOYMENT) {
        serve.deploy(&template(settings));
    }
    println!("{count} `{policy}` settings deployed in {:.0?}", began.elapsed());
    let with_a_past = if policy == "predictive" { count - 1 } else { 0 };
    while azure.world().namespaces.values().any(|each| each.measured.is_empty())
        || serve.log().matches("days of past metrics").count() < with_a_past
    {
        sleep(Duration::from_secs(1));
    }
    println!("all evaluated, and {with_a_past} pasts loaded, after {:.0?}", began.elapsed());
    sleep(SETTLING);
    first_page(&serve);
    measure(&azure, &serve);
}

/// Times the portal's first page, which sorts and counts all the namespaces.
fn first_page(serve: &Serve) {
    const REQUESTS: usize = 21;
    let http = autobus_azure::trust::http_client(reqwest::Client::builder().no_proxy()).unwrap();
    let link = serve.run(&["portal"]).ok();
    let granted = Reply::to(http.get(link.trim())).headers["set-cookie"].clone();
    let cookie = granted.to_str().unwrap().split_once(';').unwrap().0;
    let origin = link.split_once("/sign-in").unwrap().0;
    for query in ["", "?sort=cpu&page=100"] {
        let time = |_| {
            let began = Instant::now();
            Reply::to(http.get(format!("{origin}/{query}")).header("cookie", cookie)).ok();
            began.elapsed()
        };
        let mut times: Vec<_> = (0..REQUESTS).map(time).collect();
        times.sort();
        println!(
            "the portal's /{query}: {:.0?}, at worst {:.0?}",
            times[REQUESTS / 2],
            times[REQUESTS - 1]
        );
    }
}

fn measure(azure: &StandIn, serve: &Serve) {
    let (lags_before, ticks_before) = (lags(serve), ticks(serve));
    let (began, reads_before) = (Instant::now(), azure.world().reads);
    sleep(MEASURED);
    let cores = (ticks(serve) - ticks_before) / TICKS_PER_SEC / began.elapsed().as_secs_f64();
    println!("CPU: {cores:.3} cores");
    let status = fs::read_to_string(format!("/proc/{}/status", serve.pid())).unwrap();
    for line in status.lines().filter(|line| line.starts_with("VmHWM") || line.starts_with("VmRSS"))
    {
        let [name, kib, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { continue };
        println!("{name} {} MiB", kib.parse::<u64>().unwrap() >> 10);
    }

    let world = azure.world();
    let (reads, throttled) = (world.reads - reads_before, world.throttled);
    println!("reads: {reads}; over ARM's limit, since the start: {throttled}");
    // Seen from Azure's side, this also counts any wait between an evaluation's start and its query.
    let answering = world.namespaces.values().filter(|namespace| !namespace.hangs);
    let mut drifts: Vec<_> = answering
        .flat_map(|namespace| namespace.measured.windows(2).filter(|pair| pair[0] >= began))
        .map(|pair| (pair[1] - pair[0]).abs_diff(Duration::from_secs(60)))
        .collect();
    drop(world);
    drifts.sort();
    let [median, p99] = [50, 99].map(|percent| drifts[drifts.len() * percent / 100]);
    println!("{} gaps between queries, off a minute by {median:.0?}, p99 {p99:.0?}", drifts.len());

    let lags: Vec<_> = (lags(serve).into_iter().zip(lags_before))
        .map(|((bound, after), (_, before))| (bound, after - before))
        .collect();
    let evaluations = lags.last().unwrap().1;
    let (bound, _) = lags.iter().find(|(_, within)| within * 100 >= evaluations * 99).unwrap();
    println!("{evaluations} evaluations, p99 loop lag at most {bound} s");
}

/// Each bucket of the loop's lag: its upper bound, and how many evaluations were within it.
fn lags(serve: &Serve) -> Vec<(String, u64)> {
    let bucket = |line: &str| {
        let bucket = line.strip_prefix("autobus_loop_lag_seconds_bucket{le=\"")?;
        let (bound, count) = bucket.split_once("\"} ")?;
        Some((bound.to_owned(), count.parse().ok()?))
    };
    serve.api().get("/metrics").as_str().unwrap().lines().filter_map(bucket).collect()
}

/// The CPU time of `serve`, in user and in system mode.
fn ticks(serve: &Serve) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", serve.pid())).unwrap();
    let fields = stat.rsplit(')').next().unwrap().split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum()
}
