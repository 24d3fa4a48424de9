//! Seeded fuzzing of the frame handling. `AUTOBUS_FUZZ_ROUNDS` makes it longer.
//!
//! Random bytes would stop at the first header, so several clients make random but well-formed
//! moves, and some of their bytes are then damaged. Nothing may panic, all output must be AMQP, and
//! a client that behaves must still be served.

use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::SubscriptionConfig;
use crate::amqp::{BATCH_FORMAT, frame};

/// What is attached to each handle.
const LINKS: [(&str, bool); 10] = [
    ("plain", false),
    ("sessions", false),
    ("plain/$management", false),
    ("sessions/$management", false),
    ("plain", true),
    ("sessions", true),
    ("plain/$management", true),
    ("sessions/$management", true),
    ("plain/$deadletterqueue", true),
    ("topic", false),
];
const TOPIC: u32 = 9;
const COORDINATOR: u32 = 10;
const OPERATIONS: [&str; 10] = [
    "schedule-message",
    "cancel-scheduled-message",
    "peek-message",
    "receive-by-sequence-number",
    "renew-lock",
    "update-disposition",
    "renew-session-lock",
    "get-session-state",
    "set-session-state",
    "get-message-sessions",
];
const SESSIONS: [Item; 3] = [Item::Str("a"), Item::Str("b"), Item::Null];

#[test]
fn no_input_harms_another_client() {
    let rounds = std::env::var("AUTOBUS_FUZZ_ROUNDS").map_or(10, |rounds| rounds.parse().unwrap());
    (0..rounds).for_each(round);
}

fn round(seed: u64) {
    let random = &mut Rng::with_seed(seed);
    let brief = |name| QueueConfig {
        lock_duration: Duration::from_secs(2),
        max_delivery_count: 2,
        duplicate_window: Some(Duration::from_secs(1)),
        dead_letter_on_expiry: seed.is_multiple_of(2),
        ..QueueConfig::new(name)
    };
    let queues = [
        QueueConfig::new("q"),
        brief("plain"),
        QueueConfig { requires_session: true, ..brief("sessions") },
    ];
    let copies = |to: &str| SubscriptionConfig {
        forward_to: Some(to.into()),
        forward_dead_letters_to: Some("topic".into()),
        ..SubscriptionConfig::new(to, format!("{to}-copies"))
    };
    let subscriptions = vec![copies("plain"), copies("sessions")];
    let mut world =
        World::with(&queues, &[TopicConfig { subscriptions, ..TopicConfig::new("topic") }]);
    let mut peers: Vec<_> = (0..3).map(|_| join(&mut world, random)).collect();
    for _ in 0..100 {
        let peer = &mut peers[random.usize(..3)];
        if world.is_closed(peer) {
            *peer = join(&mut world, random);
        }
        for _ in 0..random.u32(1..6) {
            match random.u32(..5) {
                0 => transact(peer, world.now, random),
                _ => make_move(&mut peer.client, world.now, random),
            }
        }
        if random.u32(..5) == 0 {
            damage(&mut peer.client.output, random);
        }
        let rest = peer.client.output.split_off(random.usize(..=peer.client.output.len()));
        world.exchange(peer);
        peer.client.output = rest;
        world.exchange(peer);
        match random.u32(..40) {
            0..8 => world.wait(random.i64(..3000).max(0)),
            8 => {
                let id = ["plain", "sessions", "topic", "plain-copies"][random.usize(..4)];
                world.turn(|namespace| namespace.handle_deletion(&[id.into()]));
                world.configure();
            }
            roll => world.room = if roll == 9 { 0 } else { PLENTY },
        }
    }
    world.room = PLENTY;
    world.assert_serving();
}

fn join(world: &mut World, random: &mut Rng) -> Peer {
    let mut peer = world.sign_in();
    for handle in 0..LINKS.len() as u32 {
        attach(&mut peer.client, handle, random);
    }
    peer.client.attach_coordinator(COORDINATOR);
    peer
}

fn attach(client: &mut Client, handle: u32, random: &mut Rng) {
    let (address, receives) = LINKS[handle as usize];
    let session = random.choice(SESSIONS).filter(|_| address == "sessions");
    client.attach(
        handle,
        address,
        receives.then_some(Receiving { session, and_delete: random.u32(..4) == 0 }),
    );
    client.grant(handle, 0, 5, false);
}

fn transact(Peer { id, client }: &mut Peer, now: Millis, random: &mut Rng) {
    // This is how the namespace numbers a connection's transactions.
    let id = ((id.0 as u128) << 64 | random.u128(1..4)).to_be_bytes();
    let outcome = random.choice([Descriptor::Accepted, Descriptor::Rejected]).unwrap();
    let state = [Item::Binary(&id), Item::Composite(outcome, &[])];
    match random.u32(..8) {
        0 => client.declare(COORDINATOR),
        1 => client.discharge(COORDINATOR, &id, false),
        2..4 => client.settle((0, 30), Item::Composite(Descriptor::TransactionalState, &state)),
        4..6 => client.send_in(&id, random.choice([0, 1, TOPIC]).unwrap(), &message(now, random)),
        _ => client.send(TOPIC, &message(now, random), false),
    }
}

fn make_move(client: &mut Client, now: Millis, random: &mut Rng) {
    let handle = random.u32(..LINKS.len() as u32);
    match random.u32(..12) {
        0..3 => client.send(handle % 2, &message(now, random), random.bool()),
        3 => {
            let batch = [data(&message(now, random)), data(&message(now, random))].concat();
            let fields =
                [Item::Uint(handle % 2), Item::Uint(0), Item::Null, Item::Uint(BATCH_FORMAT)];
            frame::write(&mut client.output, 0, Descriptor::Transfer, &fields, &[&batch]);
        }
        4..6 => client.grant(handle, random.u32(..8), random.u32(..30), random.bool()),
        6..9 => {
            let changes = [(Item::Str("changed"), Item::Int(1))];
            let fields = [Item::Bool(true), Item::Bool(random.bool()), Item::Map(&changes)];
            let error = [Item::Composite(Descriptor::Error, &fields)];
            let outcomes = [
                Item::Composite(Descriptor::Accepted, &[]),
                Item::Composite(Descriptor::Released, &[]),
                Item::Composite(Descriptor::Modified, &fields),
                Item::Composite(Descriptor::Rejected, &error),
            ];
            client.settle((random.u32(..8), random.u32(..30)), random.choice(outcomes).unwrap());
        }
        9 => {
            client.frame(Descriptor::Detach, &[Item::Uint(handle)]);
            attach(client, handle, random);
        }
        _ => request(client, 2 + handle % 2, now, random),
    }
}

fn message(now: Millis, random: &mut Rng) -> Vec<u8> {
    let header = [Item::Null, Item::Null, Item::Uint(random.u32(..20_000))];
    let due = [(
        Item::Symbol("x-opt-scheduled-enqueue-time"),
        Item::Timestamp(now + random.i64(-9000..3000)),
    )];
    let mut properties = [Item::Null; 11];
    (properties[0], properties[10]) =
        (Item::Ulong(random.u64(..50)), random.choice(SESSIONS).unwrap());
    let sections = [
        Item::Composite(Descriptor::Header, &header),
        Item::Described(Descriptor::MessageAnnotations, &Item::Map(&due)),
        Item::Composite(Descriptor::Properties, &properties),
        Item::Described(Descriptor::Data, &Item::Binary(b"body")),
    ];
    sections.map(Item::to_vec).concat()
}

fn request(client: &mut Client, handle: u32, now: Millis, random: &mut Rng) {
    let operation = format!("com.microsoft:{}", random.choice(OPERATIONS).unwrap());
    let message = message(now, random);
    let body = [
        ("session-id", random.choice(SESSIONS).unwrap()),
        ("session-state", if random.bool() { Item::Binary(b"state") } else { Item::Null }),
        ("messages", Item::List(&[Item::Map(&[(Item::Str("message"), Item::Binary(&message))])])),
        ("sequence-numbers", Item::Array(&[Item::Long(random.i64(0..20))])),
        ("lock-tokens", Item::Array(&[Item::Uuid(random.u128(..20).to_be_bytes())])),
        ("disposition-status", Item::Str("suspended")),
        ("receiver-settle-mode", Item::Uint(random.u32(..2))),
        ("message-count", Item::Int(random.i32(-1..9))),
    ];
    let body = body.map(|(name, value)| (Item::Str(name), value));
    client.request(handle, &[(Item::Str("operation"), Item::Str(&operation))], Item::Map(&body));
}

fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..bytes.len());
    match random.u32(..8) {
        0 => drop(bytes.remove(at)),
        1 => bytes.insert(at, random.u8(..)),
        2 => bytes[at] = random.choice([0x00, 0x40, 0x7f, 0xff]).unwrap(),
        _ => bytes[at] ^= 1 << random.u32(..8),
    }
}
