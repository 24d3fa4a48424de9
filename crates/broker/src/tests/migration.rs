//! A store that the released version wrote, for the Python SDK, with messages in every state.
//!
//! Its files are kept without the zeros that they ended in.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use super::*;

/// When the last of it was written.
const WRITTEN_AT: Millis = 1_799_080_379_214;

fn old_store() -> TempDir {
    let directory = TempDir::new().unwrap();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    let files =
        [("0000000001.log", 4 << 20), ("0000000002.log", 4 << 20), ("sequences", 256 << 10)];
    for (name, bytes) in files {
        fs::copy(fixtures.join(name), directory.path().join(name)).unwrap();
        File::options()
            .write(true)
            .open(directory.path().join(name))
            .unwrap()
            .set_len(bytes)
            .unwrap();
    }
    directory
}

fn open(directory: TempDir) -> World {
    let queues = [
        QueueConfig::new("plain"),
        QueueConfig::new("emptied"),
        QueueConfig { requires_session: true, ..QueueConfig::new("sessions") },
        QueueConfig {
            duplicate_window: Some(Duration::from_secs(60)),
            ..QueueConfig::new("unique")
        },
    ];
    World::open(directory, WRITTEN_AT, &queues, &[])
}

/// Each message's sequence number, body, state, delivery count and reason to be a dead letter.
fn listing(world: &mut World, address: &str) -> Vec<String> {
    let line = |message: crate::PeekedMessage| {
        let reason = message.properties.first().map_or("", |(_, reason)| reason);
        let crate::PeekedMessage { sequence, body, state, delivery_count, .. } = &message;
        format!("{sequence} {body} {state} {delivery_count} {reason}").trim_end().to_owned()
    };
    world.namespace.entities.inspect(address, 0, 100).unwrap().into_iter().map(line).collect()
}

fn assert_whole(world: &mut World) {
    assert_eq!(
        listing(world, "plain"),
        [
            "2 deferred deferred 1",
            "6 scheduled scheduled 0",
            "8 abandoned active 1",
            "10 activated active 0",
            "11 mortal active 0"
        ]
    );
    assert_eq!(
        listing(world, "plain/$DeadLetterQueue"),
        [
            "3 rejected active 0 wrong",
            "4 poison active 2 MaxDeliveryCountExceeded",
            "5 expired active 0 TTLExpiredException"
        ]
    );
    assert_eq!(listing(world, "sessions"), ["1 first active 0", "2 second active 0"]);
    assert_eq!(listing(world, "unique"), ["2 waiting active 0"]);
    assert_eq!(world.report().damage, []);
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let mut world = open(old_store());
    assert_whole(&mut world);
    let mut world = world.restart();
    assert_whole(&mut world);

    for (queue, id) in [("unique", "seen"), ("unique", "waiting"), ("emptied", "next")] {
        world.put(queue, &[properties(id, "a"), data(id.as_bytes())].concat());
    }
    assert_eq!(listing(&mut world, "unique"), ["2 waiting active 0"]);
    assert_eq!(listing(&mut world, "emptied"), ["4 next active 0"]);

    let mut peer = world.manager_of("sessions", Some(Item::Str("a")));
    let reply = world.ask(&mut peer, "get-session-state", &[("session-id", Item::Str("a"))]);
    assert_eq!(Message::read(&reply).unwrap().value().get("session-state").body(), b"new");
    peer.client.grant(RECEIVER, 0, 9, false);
    assert!(world.exchange(&mut peer).delivered().ends_with(b"first"));

    world.wait(3 * 86_400_000);
    let left = listing(&mut world, "plain");
    assert_eq!(left[2..], ["10 activated active 0", "12 scheduled active 0"]);
}

#[test]
fn a_crash_between_copying_a_file_and_deleting_it_doubles_nothing() {
    let world = open(old_store());
    let again = world.directory.path().join("0000000002.log");
    fs::copy(old_store().path().join("0000000002.log"), &again).unwrap();
    assert_whole(&mut world.restart());
    assert!(!again.exists());
}

#[test]
fn a_damaged_file_of_format_1_is_reported_and_kept() {
    let directory = old_store();
    let path = directory.path().join("0000000002.log");
    let mut bytes = fs::read(&path).unwrap();
    let at = bytes.windows(6).position(|bytes| bytes == b"mortal").unwrap();
    bytes[at] ^= 1;
    fs::write(path, &bytes).unwrap();

    let mut world = open(directory);
    let damage = world.report().damage.remove(0);
    assert!(fs::read(&damage.kept[0]).unwrap() == bytes);
    assert!(damage.to_string().contains("'plain' lost 1 message."), "{damage}");
}

#[test]
fn a_file_that_was_cut_short_is_reported_and_kept() {
    let directory = old_store();
    let file = File::options().write(true).open(directory.path().join("0000000002.log"));
    file.unwrap().set_len(1000).unwrap();
    let mut world = open(directory);
    let damage = world.report().damage.remove(0);
    assert_eq!((damage.lost_messages(), damage.kept.len()), (1, 1));
}
