//! 16 units beside a RabbitMQ quorum queue, which also syncs before it acknowledges.

use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::time::Duration;

use autobus_broker::{QueueConfig, SubscriptionConfig, TopicConfig};
use tempfile::TempDir;
use tokio::process::Command;

use crate::proton::{Client, Load};
use crate::support::{Namespace, launcher};

const ROUNDS: usize = 3;
const SUBSCRIPTIONS: u32 = 10;
const STANDARD: Load = Load::STANDARD;
/// RabbitMQ has neither sessions nor duplicate detection, and carries the same load without them.
const CASES: [(&str, Load); 9] = [
    ("standard", STANDARD),
    ("1-in-flight", Load { messages: 2000, in_flight: 1, ..STANDARD }),
    ("100-B", Load { bytes: 100, ..STANDARD }),
    ("256-KiB", Load { messages: 6000, bytes: 256 << 10, in_flight: 32, ..STANDARD }),
    ("100-connections", Load { pairs: 50, messages: 2000, in_flight: 20, ..STANDARD }),
    ("sessions", Load { pairs: 10, messages: 10_000, in_flight: 100, sessions: true, ..STANDARD }),
    ("duplicates", STANDARD),
    ("drain", STANDARD),
    ("fan-out", Load { messages: 20_000, ..STANDARD }),
];

/// Runs the cases that are among `names`, or all of them.
pub(crate) async fn compare(names: &[String]) {
    let is_named = |case: &str| names.iter().any(|name| name == case);
    let wants_all = !CASES.iter().any(|(case, _)| is_named(case));
    let queues = CASES.map(|(case, load)| QueueConfig {
        requires_session: load.sessions,
        duplicate_window: (case == "duplicates").then_some(Duration::from_secs(600)),
        ..QueueConfig::new(case)
    });
    let subscriptions =
        (0..SUBSCRIPTIONS).map(|at| SubscriptionConfig::new(at.to_string(), at.to_string()));
    let topic = TopicConfig { subscriptions: subscriptions.collect(), ..TopicConfig::new("fan") };
    let namespace = Namespace::start_with(launcher(), |config| {
        (config.queues, config.topics) = (queues.into(), vec![topic]);
    })
    .await;

    let directory = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let ports = [(); 3]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .map(|listener| listener.local_addr().unwrap().port());
    let mut rabbitmq =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/namespace/rabbitmq.sh"))
            .arg(std::env::var_os("RABBITMQ").expect("RABBITMQ names its conda environment"))
            .arg(directory.path())
            .args(ports.map(|port| port.to_string()))
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
    let listening = async {
        while TcpStream::connect(("127.0.0.1", ports[0])).is_err() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), listening).await.expect("RabbitMQ starts");

    println!("median of {ROUNDS}     autobus/s  RabbitMQ/s  ratio");
    for (index, (case, load)) in CASES.into_iter().enumerate() {
        if !wants_all && !is_named(case) {
            continue;
        }
        let (address, sources) = (format!("/queues/q{index}"), Vec::new());
        let mut peer = Client { port: ports[0], login: ["guest"; 2], address, sources };
        let mut own = Client::of(&namespace, case);
        if case == "fan-out" {
            (own.address, peer.address) = ("fan".into(), "/exchanges/fan".into());
            own.sources = (0..SUBSCRIPTIONS).map(|at| format!("fan/Subscriptions/{at}")).collect();
            peer.sources = (0..SUBSCRIPTIONS).map(|at| format!("/queues/q{at}")).collect();
        }
        let (mut ours, mut theirs) = ([0.0; ROUNDS], [0.0; ROUNDS]);
        for round in 0..ROUNDS {
            ours[round] = measure(&own, case, load).await.expect("autobus does not stall");
            theirs[round] = measure_peer(&peer, case, Load { sessions: false, ..load }).await;
        }
        let [ours, theirs] = [ours, theirs].map(|mut rates| {
            rates.sort_by(f64::total_cmp);
            rates[ROUNDS / 2]
        });
        println!("{case:16}{ours:9.0}{theirs:12.0}{:7.1}", ours / theirs);
    }
    namespace.host.stop().await;
    disk(directory.path());
    // Waiting closes its standard input, which stops it.
    rabbitmq.wait().await.unwrap();
}

async fn measure(client: &Client, case: &str, load: Load) -> Option<f64> {
    if case != "drain" {
        return client.try_run("both", load).await;
    }
    client.try_run("send", load).await?;
    client.try_run("receive", load).await
}

/// Now and then this client and RabbitMQ stall together. That is not held against RabbitMQ.
async fn measure_peer(client: &Client, case: &str, load: Load) -> f64 {
    for _ in 0..ROUNDS {
        match measure(client, case, load).await {
            Some(rate) => return rate,
            None => eprintln!("{case}: a round with RabbitMQ stalled, and is run again"),
        }
    }
    panic!("{case}: RabbitMQ stalls each time");
}

/// What the disk can sync, with no broker: one write and one sync for each turn of the senders,
/// past the system's cache, over a file whose blocks have been written before.
fn disk(folder: &std::path::Path) {
    use std::os::unix::fs::{FileExt, OpenOptionsExt};

    const FILE_BYTES: usize = 64 << 20;
    let mut options = std::fs::File::options();
    options.write(true).create_new(true).custom_flags(libc::O_DIRECT);
    let file = options.open(folder.join("disk")).unwrap();
    let mut noise = memmap2::MmapMut::map_anon(FILE_BYTES).unwrap();
    fastrand::fill(&mut noise);
    file.write_all_at(&noise, 0).unwrap();
    file.sync_all().unwrap();
    for (case, load) in [CASES[1], CASES[3]] {
        let bytes = (load.bytes * load.in_flight).next_multiple_of(4096) as usize;
        let (turns, started) = (load.messages / load.in_flight, std::time::Instant::now());
        for turn in 0..turns as usize {
            file.write_all_at(&noise[..bytes], (turn * bytes % FILE_BYTES) as u64).unwrap();
            file.sync_data().unwrap();
        }
        let rate = f64::from(turns * load.in_flight) / started.elapsed().as_secs_f64();
        println!("{case:16}{rate:9.0} is what the disk alone can sync");
    }
}
