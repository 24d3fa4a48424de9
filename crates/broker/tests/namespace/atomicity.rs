//! Crashes in the middle of fan-outs, forwards, transactions and the migration.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use autobus_broker::{Host, QueueConfig, SubscriptionConfig, TopicConfig};
use fastrand::Rng;
use tempfile::TempDir;
use tokio::time::sleep;

use crate::amqp::{Descriptor, Item};
use crate::peer::{Event, Peer};
use crate::support::{self, Namespace, PROGRAM, kill, launcher};

#[tokio::test]
async fn a_few_crashes_leave_no_half_transaction() {
    crash_transactions(6).await;
}

#[tokio::test]
#[ignore = "second tier: takes half a minute"]
async fn two_hundred_crashes_leave_no_half_transaction() {
    crash_transactions(200).await;
}

/// Large enough that some commits span two files.
fn body(number: u32) -> Vec<u8> {
    number.to_le_bytes().repeat(if number.is_multiple_of(20) { 70_000 } else { 10 })
}

/// The numbers of the messages in a queue, which is emptied. None may be there twice.
async fn drain(port: u16, address: &str) -> BTreeSet<u32> {
    let mut numbers = BTreeSet::new();
    for (found, _) in Peer::connect_between(port, "in", address).await.unwrap().empty_queue().await
    {
        let number = u32::from_le_bytes(*found.first_chunk().unwrap());
        assert!(found == body(number) && numbers.insert(number), "{address}: message {number}");
    }
    numbers
}

/// Feeds `in` until the connection breaks, and notes what was acknowledged.
async fn feed(mut peer: Peer, next: &mut u32, acknowledged: &mut HashSet<u32>) {
    loop {
        peer.send(&body(*next));
        *next += 1;
        let Ok(Event::Sent(_, outcome)) = peer.next().await else { return };
        outcome.unwrap();
        acknowledged.insert(*next - 1);
    }
}

/// Moves messages from `in` to the topic, each in a transaction, and notes what was committed.
async fn relay(mut peer: Peer, committed: &mut HashSet<u32>) -> std::io::Result<()> {
    peer.attach_coordinator();
    loop {
        peer.grant(1, false);
        let Event::Delivered { id, body, .. } = peer.next().await? else { panic!("no delivery") };
        peer.relay(id, &body).await?;
        committed.insert(u32::from_le_bytes(*body.first_chunk().unwrap()));
    }
}

async fn crash_transactions(rounds: u64) {
    const ENDS: [&str; 3] = ["t/Subscriptions/a", "t/Subscriptions/b", "end"];
    let namespace = Namespace::start_with(launcher(), |config| {
        let patient = QueueConfig { max_delivery_count: 1000, ..QueueConfig::new("in") };
        // What reaches this one has no session, so it is stored as a dead letter and moved later.
        let detour = SubscriptionConfig {
            requires_session: true,
            forward_dead_letters_to: Some("hop".into()),
            ..SubscriptionConfig::new("c", "c")
        };
        let [a, b] = ["a", "b"].map(|name| SubscriptionConfig::new(name, name));
        let hop = QueueConfig { forward_to: Some("end".into()), ..QueueConfig::new("hop") };
        config.queues = vec![patient, hop, QueueConfig::new("end")];
        config.topics =
            vec![TopicConfig { subscriptions: vec![a, b, detour], ..TopicConfig::new("t") }];
    })
    .await;
    let port = namespace.host.port();
    let (mut next, mut acknowledged, mut committed) = (0, HashSet::new(), HashSet::new());
    for round in 0..rounds {
        let process = namespace.host.process_id().unwrap();
        let feeder = Peer::connect_between(port, "in", "end").await.unwrap();
        let relayer = Peer::connect_between(port, "t", "in").await.unwrap();
        let sabotage = async {
            sleep(Duration::from_micros(Rng::with_seed(round).u64(..80_000))).await;
            kill(process);
        };
        let _ = tokio::join!(
            feed(feeder, &mut next, &mut acknowledged),
            relay(relayer, &mut committed),
            sabotage
        );
        // This returns once the host has started the next process.
        namespace.resize(16).await;
    }

    let inspector = namespace.host.inspector();
    let detour = || inspector.counts(vec!["t/Subscriptions/c".into()]);
    while detour().await.unwrap()[0].as_ref().unwrap().dead_letters > 0 {}
    let (waiting, relayed) = (drain(port, "in").await, drain(port, ENDS[0]).await);
    for end in &ENDS[1..] {
        assert!(drain(port, end).await == relayed, "{end} has other messages");
    }
    assert!(waiting.is_disjoint(&relayed), "a transaction sent and did not complete");
    assert!(acknowledged.iter().all(|it| waiting.contains(it) || relayed.contains(it)));
    assert!(committed.iter().all(|number| relayed.contains(number)));
    println!("{rounds} crashes, {next} messages sent, {} relayed", relayed.len());
}

#[tokio::test]
async fn a_few_crashes_of_the_migration_lose_nothing() {
    crash_migrations(2).await;
}

#[tokio::test]
#[ignore = "second tier: takes a quarter of a minute"]
async fn many_crashes_of_the_migration_lose_nothing() {
    crash_migrations(15).await;
}

/// A file of format 1 with these messages of the queue `in`, and every third one completed.
fn old_file(numbers: std::ops::Range<u32>) -> Vec<u8> {
    let queue = ring::digest::digest(&ring::digest::SHA256, b"in");
    let mut file = b"autobus queue 01".to_vec();
    file.extend(numbers.clone().flat_map(|number| [if number % 3 == 0 { 0xff } else { 0 }; 4]));
    file.resize(64 << 10, 0);
    for number in numbers {
        let details = [Item::Ubyte(0), Item::Timestamp(0), Item::Timestamp(crate::time::NEVER)];
        let message = Item::Described(Descriptor::Data, &Item::Binary(&body(number))).to_vec();
        let payload = [Item::List(&details).to_vec(), message].concat();
        let (length, sequence) = (payload.len() as u32, u64::from(number));
        let header = [&length.to_le_bytes()[..], &[1, 0, 0, 0], &queue.as_ref()[..8]].concat();
        let checked = [&header[..], &sequence.to_le_bytes(), &payload].concat();
        file.extend(crc32fast::hash(&checked).to_le_bytes());
        file.extend(checked);
    }
    file.resize(4 << 20, 0);
    file
}

/// Kills the process again and again, each time just after it has got a little further.
async fn crash_migrations(stores: u64) {
    const FILES: u32 = 8;
    let mut crashes = 0;
    for seed in 0..stores {
        let directory = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let config = support::config(&directory, vec![QueueConfig::new("in")]);
        let old = |file: u32| config.directory.join(format!("{file:010}.log"));
        fs::create_dir(&config.directory).unwrap();
        fs::write(config.directory.join("sequences"), b"autobus queue 01").unwrap();
        for file in 0..FILES {
            fs::write(old(file), old_file(file * 60 + 1..file * 60 + 61)).unwrap();
        }

        let mut random = Rng::with_seed(seed);
        let left = || (0..FILES).filter(|&file| old(file).exists()).count();
        while left() > 0 {
            let mut command = Command::new(PROGRAM);
            let mut process = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
            let order = serde_json::json!({ "Configure": config });
            let (before, waits) = (left(), random.bool());
            writeln!(process.stdin.as_ref().unwrap(), "{order}").unwrap();
            while waits && left() == before {
                assert_eq!(process.try_wait().unwrap(), None, "the migration failed");
                sleep(Duration::from_millis(1)).await;
            }
            std::thread::sleep(Duration::from_micros(random.u64(..15_000)));
            process.kill().unwrap();
            process.wait().unwrap();
            crashes += u32::from(left() > 0);
        }

        let (host, mut reports) = Host::start(launcher(), config.clone()).await.unwrap();
        let expected = (1..=FILES * 60).filter(|number| number % 3 != 0);
        assert!(drain(host.port(), "in").await.into_iter().eq(expected), "seed {seed}");
        assert_eq!(reports.recv().await.unwrap().damage, []);
    }
    println!("{crashes} crashes during {stores} migrations");
}
