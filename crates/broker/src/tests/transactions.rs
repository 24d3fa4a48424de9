//! Transactions, across entities.

use super::*;

const ACCEPTED: Item = Item::Composite(Descriptor::Accepted, &[]);
const COORDINATOR: u32 = 8;
const ONWARD: u32 = 9;

/// A client that holds a message of `q`, and has a transaction that completes it and sends to `r`.
fn staged() -> (World, Peer, Vec<u8>) {
    let small = QueueConfig { max_size_bytes: 1000, ..QueueConfig::new("r") };
    let mut world = World::new(&[QueueConfig::new("q"), small]);
    world.put("q", &data(b"in"));
    let mut peer = world.manager();
    peer.client.attach_coordinator(COORDINATOR);
    peer.client.attach(ONWARD, "r", None);
    peer.client.grant(RECEIVER, 0, 1, false);
    peer.client.declare(COORDINATOR);
    let heard = world.exchange(&mut peer);
    let [.., declared] =
        heard.frames(Descriptor::Disposition).next().unwrap().performative.fields::<5>();
    assert_eq!(declared.descriptor(), Some(Descriptor::Declared));
    let id = declared.fields::<1>()[0].body().to_vec();

    peer.client.send_in(&id, ONWARD, &data(b"out"));
    let state = [Item::Binary(&id), ACCEPTED];
    peer.client.settle((0, 0), Item::Composite(Descriptor::TransactionalState, &state));
    let heard = world.exchange(&mut peer);
    let states = heard.frames(Descriptor::Disposition).map(|it| it.performative.fields::<5>()[4]);
    assert!(states.map(Value::descriptor).eq([Some(Descriptor::TransactionalState); 2]));
    assert_untouched(&mut world);
    (world, peer, id)
}

fn assert_untouched(world: &mut World) {
    assert_eq!(world.bodies("q"), ["in"]);
    assert!(!world.bodies("r").contains(&"out".to_owned()));
}

fn discharge(world: &mut World, peer: &mut Peer, id: &[u8], fail: bool) -> String {
    peer.client.discharge(COORDINATOR, id, fail);
    world.exchange(peer).conditions().concat()
}

#[test]
fn a_commit_settles_and_sends_together() {
    let (mut world, mut peer, id) = staged();
    assert_eq!(discharge(&mut world, &mut peer, &id, false), "");
    assert_eq!(discharge(&mut world, &mut peer, &id, false), "amqp:transaction:unknown-id");
    let mut world = world.restart();
    assert_eq!((world.bodies("q").len(), world.bodies("r")), (0, vec!["out".into()]));
}

#[test]
fn a_rollback_a_detach_a_crash_and_two_minutes_each_undo_it() {
    let (mut world, mut peer, id) = staged();
    assert_eq!(discharge(&mut world, &mut peer, &id, true), "");
    assert_untouched(&mut world);

    let (mut world, mut peer, id) = staged();
    peer.client.frame(Descriptor::Detach, &[Item::Uint(COORDINATOR)]);
    peer.client.attach_coordinator(COORDINATOR);
    assert_eq!(discharge(&mut world, &mut peer, &id, false), "amqp:transaction:unknown-id");
    assert_untouched(&mut world.restart());

    let (mut world, mut peer, id) = staged();
    world.wait(120_000);
    assert_eq!(discharge(&mut world, &mut peer, &id, false), "amqp:transaction:unknown-id");
    assert_untouched(&mut world);
}

#[test]
fn one_operation_that_can_no_longer_be_done_fails_them_all() {
    let obstacles: [fn(&mut World); 4] = [
        |world| world.wait(60_000),
        |world| assert_eq!(world.put("r", &data(&[0; 950])), ""),
        |world| world.disk_room = 0,
        |world| {
            world.queues[1].can_send = false;
            world.configure();
        },
    ];
    for obstacle in obstacles {
        let (mut world, mut peer, id) = staged();
        obstacle(&mut world);
        let refusal = discharge(&mut world, &mut peer, &id, false);
        assert!(refusal.starts_with("amqp:transaction:rollback"), "{refusal}");
        assert_untouched(&mut world);
    }
}

#[test]
fn a_message_that_is_scheduled_in_one_keeps_the_number_that_it_was_told() {
    let (mut world, mut peer, id) = staged();
    let message = [due_at(START + 1000), data(b"later")].concat();
    let entry = [Item::Map(&[(Item::Str("message"), Item::Binary(&message))])];
    let operation = [(Item::Str("operation"), Item::Str("com.microsoft:schedule-message"))];
    let body = [(Item::Str("messages"), Item::List(&entry))];
    let sections = [
        Item::Described(Descriptor::ApplicationProperties, &Item::Map(&operation)),
        Item::Described(Descriptor::AmqpValue, &Item::Map(&body)),
    ];
    peer.client.send_in(&id, REQUESTS, &sections.map(Item::to_vec).concat());
    let reply = world.exchange(&mut peer).delivered();
    world.put("q", &data(b"meanwhile"));
    assert_eq!(discharge(&mut world, &mut peer, &id, false), "");
    assert_eq!(world.bodies("q"), ["later", "meanwhile"]);

    let numbers = Message::read(&reply).unwrap().value().get("sequence-numbers").raw();
    world.ask(&mut peer, "cancel-scheduled-message", &[("sequence-numbers", numbers)]);
    assert_eq!(world.bodies("q"), ["meanwhile"]);
}

#[test]
fn one_sends_a_hundred_messages_at_most() {
    let (mut world, mut peer, id) = staged();
    for _ in 0..100 {
        peer.client.send_in(&id, SENDER, &data(b"m"));
    }
    assert_eq!(world.exchange(&mut peer).conditions(), ["amqp:resource-limit-exceeded"]);
}
