//! What is acknowledged stays true: through crashes, and when the disk is full.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use autobus_broker::{Launcher, QueueConfig};
use fastrand::Rng;
use tokio::time::sleep;

use crate::amqp::{Descriptor, Item};
use crate::peer::{Event, Peer};
use crate::support::{Namespace, PROGRAM, kill};

#[tokio::test]
async fn a_few_crashes_lose_nothing() {
    crash(8).await;
}

#[tokio::test]
#[ignore = "second tier: takes a minute"]
async fn two_hundred_crashes_lose_nothing() {
    crash(200).await;
}

/// What clients have been told about each numbered message.
#[derive(Default)]
struct Ledger {
    next: u64,
    /// Acknowledged, and no completion has been asked for.
    owed: HashSet<u64>,
    /// Completed, and that was confirmed.
    gone: HashSet<u64>,
}

/// A message's body follows from its number. A few are large, to span frames and fill segments.
fn body(number: u64) -> Vec<u8> {
    let mut random = Rng::with_seed(number);
    let length =
        if number.is_multiple_of(50) { random.usize(..150_000) } else { random.usize(..500) };
    [&number.to_le_bytes()[..], &random.u128(..).to_le_bytes().repeat(length / 16)].concat()
}

impl Ledger {
    fn check(&self, delivered: &[u8]) -> u64 {
        let number = u64::from_le_bytes(*delivered.first_chunk().unwrap());
        assert!(number < self.next && delivered == body(number), "message {number} is corrupt");
        assert!(!self.gone.contains(&number), "the completion of message {number} was undone");
        number
    }

    /// Sends and settles until the connection breaks.
    async fn work(&mut self, mut peer: Peer, random: &mut Rng) {
        let (first, mut completing) = (self.next, HashMap::new());
        let mut sends = 50;
        peer.grant(u32::MAX, false);
        loop {
            for _ in 0..std::mem::take(&mut sends) {
                peer.send(&body(self.next));
                self.next += 1;
            }
            match peer.next().await {
                Ok(Event::Sent(index, outcome)) => {
                    outcome.unwrap();
                    self.owed.insert(first + u64::from(index));
                    sends = 1;
                }
                Ok(Event::Delivered { id, body, .. }) => {
                    match (self.check(&body), random.u32(..20)) {
                        // Some stay to the end, so that the store has to compact around them.
                        (number, _) if number.is_multiple_of(997) => {}
                        (_, 0) => {
                            let changes = [(Item::Str("tried"), Item::Bool(true))];
                            peer.settle(
                                id,
                                Descriptor::Modified,
                                &[Item::Null, Item::Null, Item::Map(&changes)],
                            );
                        }
                        (number, _) => {
                            peer.settle(id, Descriptor::Accepted, &[]);
                            self.owed.remove(&number);
                            completing.insert(id, number);
                        }
                    }
                }
                Ok(Event::Settled(id)) => self.gone.extend(completing.remove(&id)),
                Ok(event) => unreachable!("{event:?} was not asked for"),
                Err(_) => return,
            }
        }
    }
}

async fn crash(rounds: u64) {
    let namespace =
        Namespace::start(vec![QueueConfig { max_delivery_count: 1000, ..QueueConfig::new("q") }])
            .await;
    let (port, mut ledger) = (namespace.host.port(), Ledger::default());
    for round in 0..rounds {
        let mut random = Rng::with_seed(round);
        let pauses = [random.u64(..100_000), random.u64(..100_000)].map(Duration::from_micros);
        let units = 1 << random.u32(..5);
        let process = namespace.host.process_id().unwrap();
        let sabotage = async {
            sleep(pauses[0]).await;
            namespace.resize(units).await;
            sleep(pauses[1]).await;
            kill(process);
        };
        tokio::join!(ledger.work(Peer::connect(port, "q").await.unwrap(), &mut random), sabotage);
        // This returns once the host has started the next process.
        namespace.resize(16).await;
        assert_eq!(namespace.host.port(), port);
    }

    for (body, _) in Peer::connect(port, "q").await.unwrap().empty_queue().await {
        let number = ledger.check(&body);
        ledger.owed.remove(&number);
        ledger.gone.insert(number);
    }
    assert_eq!(ledger.owed, HashSet::new(), "acknowledged messages were lost");
    assert!(!ledger.gone.is_empty());
    println!("{rounds} crashes, {} messages sent, {} completed", ledger.next, ledger.gone.len());
}

/// The system's cache outlives a killed process, so crashes alone do not show that it syncs.
#[tokio::test]
#[ignore = "second tier: needs strace"]
async fn every_send_is_synced_before_it_is_acknowledged() {
    const SENDS: usize = 300;
    let log = tempfile::NamedTempFile::new().unwrap();
    let options = [
        "-s",
        "5000",
        "-y",
        "-e",
        "trace=pwrite64,fdatasync,sendto",
        "-o",
        log.path().to_str().unwrap(),
        PROGRAM,
    ];
    let launcher = Launcher { program: "strace".into(), arguments: options.map(Into::into).into() };
    let namespace =
        Namespace::start_with(launcher, |config| config.queues = vec![QueueConfig::new("q")]).await;
    let mut peer = Peer::connect(namespace.host.port(), "q").await.unwrap();
    peer.empty_queue().await;
    for _ in 0..SENDS {
        peer.send_now(b"needle").await.unwrap();
    }
    namespace.host.stop().await;

    let calls: String = (std::fs::read_to_string(log).unwrap().lines())
        .filter_map(|line| match line.split_once('(')? {
            ("pwrite64", arguments) => arguments.contains("needle").then_some('W'),
            ("fdatasync", outcome) => outcome.ends_with(".records>) = 0").then_some('S'),
            (name, _) => (name == "sendto").then_some('A'),
        })
        .skip_while(|&call| call != 'W')
        .collect();
    assert_eq!(calls, "WSA".repeat(SENDS));
}

/// The namespace has a small file system to itself, which a file of ballast then fills to the brim.
#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "second tier: needs unshare, and the right to mount"]
async fn a_disk_keeps_its_reserve_and_a_full_one_is_worked_off() {
    let mount = tempfile::TempDir::new().unwrap();
    let script = r#"mount -t tmpfs -o size=100m tmpfs "$1" && exec "$0""#;
    let arguments = ["-rm", "sh", "-c", script, PROGRAM, mount.path().to_str().unwrap()];
    let launcher =
        Launcher { program: "unshare".into(), arguments: arguments.map(Into::into).into() };
    let namespace = Namespace::start_with(launcher, |config| {
        (config.directory, config.queues) =
            (mount.path().join("store"), vec![QueueConfig::new("q")]);
    })
    .await;
    let process = namespace.host.process_id().unwrap();
    let disk = format!("/proc/{process}/root{}", mount.path().display());
    let mut peer = Peer::connect(namespace.host.port(), "q").await.unwrap();
    let (large, mut sent) = (vec![1; 1_000_000], 0);
    let refusal = loop {
        match peer.send_now(&large).await {
            Ok(()) => sent += 1,
            Err(refusal) => break refusal,
        }
    };
    assert!(refusal.contains("but for a reserve") && sent > 50, "{refusal}");
    assert!(fs4::available_space(&disk).unwrap() >= 5 << 20);

    std::fs::write(format!("{disk}/ballast"), vec![1; 20 << 20]).unwrap_err();
    assert_eq!(peer.empty_queue().await.len(), sent);
    let again = async {
        while peer.send_now(&large).await.is_err() {
            sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(crate::support::PATIENCE, again).await.expect("the space comes back");
    assert_eq!(namespace.host.process_id(), Some(process));
}

/// Its store is copied to a small file system, where ballast leaves no room to keep a file aside.
#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "second tier: needs unshare, and the right to mount"]
async fn a_damaged_store_on_a_full_disk_starts_and_can_be_drained() {
    let first = Namespace::start(vec![QueueConfig::new("q")]).await;
    let mut peer = Peer::connect(first.host.port(), "q").await.unwrap();
    for _ in 0..10 {
        peer.send_now(&[1; 1_000]).await.unwrap();
    }
    first.host.stop().await;
    let files = std::fs::read_dir(&first.config.directory).unwrap().map(|it| it.unwrap().path());
    for index in files.filter(|path| path.extension().is_some_and(|it| it == "index")) {
        let length = std::fs::metadata(&index).unwrap().len();
        std::fs::write(index, vec![0xAA; length as usize]).unwrap();
    }

    let mount = tempfile::TempDir::new().unwrap();
    let script = r#"mount -t tmpfs -o size=100m tmpfs "$1" && cp -r "$2" "$1" &&
        { cat /dev/zero >"$1/ballast" 2>/dev/null; exec "$0"; }"#;
    let folders = [mount.path(), &first.config.directory].map(|it| it.to_str().unwrap());
    let arguments = ["-rm", "sh", "-c", script, PROGRAM, folders[0], folders[1]];
    let launcher =
        Launcher { program: "unshare".into(), arguments: arguments.map(Into::into).into() };
    let mut namespace = Namespace::start_with(launcher, |config| {
        (config.directory, config.queues) = (mount.path().join("store"), first.config.queues);
    })
    .await;
    let report = namespace.report_where(|report| !report.damage.is_empty()).await;
    assert_eq!((report.damage[0].lost_messages(), report.damage[0].kept.len()), (0, 0));
    let mut peer = Peer::connect(namespace.host.port(), "q").await.unwrap();
    assert_eq!(peer.empty_queue().await.len(), 10);
}
