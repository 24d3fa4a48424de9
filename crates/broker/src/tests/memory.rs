//! A namespace that is short of memory, and clients that sit on some of it.

use super::*;
use crate::amqp::frame::{self, HEARTBEAT, Transfer};

fn with_large_messages() -> World {
    World::new(&[QueueConfig { max_message_bytes: 8 << 20, ..QueueConfig::new("q") }])
}

fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    noise
}

#[test]
fn short_of_memory_it_refuses_sends_and_still_delivers() {
    let mut world = World::with_queue();
    let mut peer = world.customer();
    peer.client.send(SENDER, &data(&[1; 200_000]), false);
    world.exchange(&mut peer);
    world.room = 0;
    peer.client.send(SENDER, &data(b"small"), false);
    peer.client.send(SENDER, &data(&[2; 200_000]), false);
    peer.client.grant(RECEIVER, 0, 9, false);
    let heard = world.exchange(&mut peer);
    assert_eq!(heard.conditions(), ["com.microsoft:server-busy"; 2]);
    assert_eq!(heard.count(Descriptor::Transfer), 4);
    assert_eq!(world.measure(Metric::ThrottledRequests), 2.0);
}

#[test]
fn a_receiver_that_stops_reading_holds_little_and_is_dropped() {
    let mut world = World::with_queue();
    let (mut deaf, mut sender) = (world.customer(), world.customer());
    world.network.deaf.insert(deaf.id);
    deaf.client.grant(RECEIVER, 0, u32::MAX, false);
    world.exchange(&mut deaf);
    for _ in 0..200 {
        sender.client.send(SENDER, &data(&[0; 50_000]), true);
    }
    world.exchange(&mut sender);
    assert!(world.measure(Metric::OutgoingMessages) < 100.0);
    world.assert_serving();
    world.wait(200_000);
    for peer in [&mut deaf, &mut sender] {
        peer.client.output.extend(HEARTBEAT);
        world.exchange(peer);
    }
    assert!(!world.is_closed(&deaf));
    world.wait(100_000);
    assert!(world.is_closed(&deaf) && !world.is_closed(&sender));
    assert_eq!(world.measure(Metric::Messages), 201.0);
}

#[test]
fn a_half_sent_message_costs_its_connection_only_when_memory_is_short() {
    let mut world = World::with_queue();
    let (mut hoarder, bystander) = (world.customer(), world.customer());
    let transfer =
        Transfer { channel: 0, handle: SENDER, delivery_id: 0, tag: [0; 16], settled: false };
    transfer.write(&mut hoarder.client.output, frame::MAX_BYTES, &mut &[0; 100_000][..]);
    world.exchange(&mut hoarder);
    world.wait(5000);
    assert!(!world.is_closed(&hoarder));
    world.room = 0;
    world.wait(1000);
    assert!(world.is_closed(&hoarder) && !world.is_closed(&bystander));
}

#[test]
fn a_busy_receiver_loses_no_deleted_message_and_holds_up_no_other() {
    let mut world = with_large_messages();
    let (mut busy, mut keen) = (world.sign_in(), world.customer());
    busy.client.attach(RECEIVER, "q", Some(Receiving { and_delete: true, session: None }));
    world.exchange(&mut busy);
    // The Python SDK puts this section after the body.
    let trailer = Item::Described(Descriptor::DeliveryAnnotations, &Item::Map(&[])).to_vec();
    let body = data(&noise(5 << 20));
    for _ in 0..2 {
        keen.client.send(SENDER, &[&body[..], &trailer].concat(), true);
    }
    world.exchange(&mut keen);

    world.room = 0;
    world.network.deaf.insert(busy.id);
    busy.client.grant(RECEIVER, 0, 1, false);
    world.exchange(&mut busy);
    keen.client.grant(RECEIVER, 0, 1, false);
    assert!(world.exchange(&mut keen).delivered().ends_with(&body));
    world.turn(|namespace| _ = namespace.entities.handle_memory(usize::MAX, 0, 0));
    world.wait(200_000);

    world.network.deaf.clear();
    world.wait(250);
    assert!(world.exchange(&mut busy).delivered().ends_with(&body));
}

#[test]
fn what_was_deleted_for_a_receiver_and_never_written_to_it_goes_back() {
    let endings: [fn(World, &Peer) -> World; 3] = [
        |mut world, peer| {
            world.turn(|namespace| namespace.handle_disconnection(peer.id));
            world
        },
        |mut world, _| {
            world.wait(300_000);
            world
        },
        |world, _| {
            world.namespace.close().unwrap();
            World::open(world.directory, world.now, &world.queues, &[])
        },
    ];
    for end in endings {
        let mut world = with_large_messages();
        for body in [&b"read"[..], b"buffered", &noise(5 << 20), b"not taken"] {
            world.put("q", &data(body));
        }
        let mut peer = world.sign_in();
        peer.client.attach(RECEIVER, "q", Some(Receiving { and_delete: true, session: None }));
        peer.client.grant(RECEIVER, 0, 1, false);
        world.exchange(&mut peer);
        world.network.deaf.insert(peer.id);
        peer.client.grant(RECEIVER, 1, 9, false);
        world.exchange(&mut peer);
        assert_eq!(world.bodies("q"), ["not taken"]);

        let left = end(world, &peer).restart().bodies("q");
        assert_eq!((left.len(), &left[0][..], &left[2][..]), (3, "buffered", "not taken"));
    }
}

#[test]
fn short_of_memory_a_stalled_receiver_gives_up_its_locks_after_a_minute() {
    let mut world = with_large_messages();
    let mut deaf = world.customer();
    deaf.client.send(SENDER, &data(&noise(200_000)), true);
    world.exchange(&mut deaf);
    world.room = 0;
    world.network.deaf.insert(deaf.id);
    deaf.client.grant(RECEIVER, 0, 1, false);
    world.exchange(&mut deaf);
    world.wait(59_000);
    assert!(!world.is_closed(&deaf));
    world.wait(1000);
    assert!(world.is_closed(&deaf));
}

#[test]
fn replies_that_have_no_room_are_given_one_at_a_time() {
    let mut world = with_large_messages();
    let (mut slow, mut other) = (world.manager(), world.manager());
    let body = data(&noise(2 << 20));
    other.client.send(SENDER, &body, true);
    other.client.grant(RECEIVER, 0, 1, false);
    let defer = Item::Composite(Descriptor::Modified, &[Item::Null, Item::Bool(true)]);
    world.exchange(&mut other);
    other.client.settle((0, 0), defer);
    world.exchange(&mut other);

    world.room = 1 << 20;
    world.network.deaf.insert(slow.id);
    let first = [("sequence-numbers", Item::Array(&[Item::Long(1)]))];
    world.ask(&mut slow, "peek-message", &[]);
    assert_eq!(status(&world.ask(&mut other, "receive-by-sequence-number", &first)), 503);
    world.network.deaf.clear();
    world.wait(250);
    assert_eq!(status(&world.exchange(&mut slow).delivered()), 200);
    let reply = world.ask(&mut other, "receive-by-sequence-number", &first);
    assert!(status(&reply) == 200 && reply.len() > body.len());
}

#[test]
fn a_send_that_can_never_fit_asks_for_more_units() {
    let mut world = with_large_messages();
    let mut peer = world.customer();
    peer.client.send(SENDER, &data(&noise(1 << 20)), false);
    peer.client.send(SENDER, &data(&noise(2 << 20)), false);
    (world.capacity, world.room) = (4 << 20, 1 << 20);
    let heard = world.exchange(&mut peer);
    assert_eq!(heard.conditions(), ["com.microsoft:server-busy", "amqp:resource-limit-exceeded"]);
}
