//! 16 units beside a RabbitMQ quorum queue, which also syncs before it acknowledges.

use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::time::Duration;

use autobus_broker::QueueConfig;
use tempfile::TempDir;
use tokio::process::Command;

use crate::proton::{Client, Load};
use crate::support::Namespace;

const ROUNDS: usize = 3;
const STANDARD: Load = Load::STANDARD;
/// RabbitMQ has neither sessions nor duplicate detection, and carries the same load without them.
const CASES: [(&str, Load); 8] = [
    ("standard", STANDARD),
    ("1-in-flight", Load { messages: 2000, in_flight: 1, ..STANDARD }),
    ("100-B", Load { bytes: 100, ..STANDARD }),
    ("256-KiB", Load { messages: 1500, bytes: 256 << 10, in_flight: 32, ..STANDARD }),
    ("100-connections", Load { pairs: 50, messages: 2000, in_flight: 20, ..STANDARD }),
    ("sessions", Load { pairs: 10, messages: 10_000, in_flight: 100, sessions: true, ..STANDARD }),
    ("duplicates", STANDARD),
    ("drain", STANDARD),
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
    let namespace = Namespace::start(queues.into()).await;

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
        let peer =
            Client { port: ports[0], login: ["guest"; 2], address: format!("/queues/q{index}") };
        let (mut ours, mut theirs) = ([0.0; ROUNDS], [0.0; ROUNDS]);
        for round in 0..ROUNDS {
            ours[round] = measure(&Client::of(&namespace, case), case, load).await;
            theirs[round] = measure(&peer, case, Load { sessions: false, ..load }).await;
        }
        let [ours, theirs] = [ours, theirs].map(|mut rates| {
            rates.sort_by(f64::total_cmp);
            rates[ROUNDS / 2]
        });
        println!("{case:16}{ours:9.0}{theirs:12.0}{:7.1}", ours / theirs);
    }
    // Waiting closes its standard input, which stops it.
    rabbitmq.wait().await.unwrap();
}

async fn measure(client: &Client, case: &str, load: Load) -> f64 {
    if case != "drain" {
        return client.run("both", load).await;
    }
    client.run("send", load).await;
    client.run("receive", load).await
}
