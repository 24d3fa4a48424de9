//! Rules of a queue that depend on what a client does on the wire.

use std::time::Duration;

use super::*;
use crate::queue::LockToken;

#[test]
fn a_message_that_crashes_its_receivers_is_dead_lettered() {
    for requires_session in [false, true] {
        let queue =
            QueueConfig { max_delivery_count: 2, requires_session, ..QueueConfig::new("q") };
        let mut world = World::new(&[queue]);
        let mut sender = world.sign_in();
        sender.client.attach(SENDER, "q", None);
        sender.client.send(SENDER, &properties("poison", "s"), true);
        world.exchange(&mut sender);

        let dead_letters = [true, true, false, false].map(|closes| {
            let mut peer = world.sign_in();
            let session = requires_session.then_some(Item::Str("s"));
            peer.client.attach(RECEIVER, "q", Some(Receiving { session, and_delete: false }));
            peer.client.grant(RECEIVER, 0, 1, false);
            assert_eq!(world.exchange(&mut peer).count(Descriptor::Transfer), 1);
            if closes {
                peer.client.frame(Descriptor::Close, &[]);
                world.exchange(&mut peer);
            }
            world.turn(|namespace| namespace.handle_disconnection(peer.id));
            world.measure(Metric::DeadletteredMessages)
        });
        assert_eq!(dead_letters, [0.0, 0.0, 0.0, 1.0]);
    }
}

impl World {
    /// Takes a message and loses the connection. Gives the lock's token.
    fn receive_and_drop(&mut self) -> [u8; 16] {
        let mut peer = self.customer();
        peer.client.grant(RECEIVER, 0, 1, false);
        let heard = self.exchange(&mut peer);
        self.turn(|namespace| namespace.handle_disconnection(peer.id));
        let [_, _, tag] = heard.frames(Descriptor::Transfer).next().unwrap().performative.fields();
        // Turning the bytes of a tag once more gives the token.
        LockToken::from_uuid(tag.body().try_into().unwrap()).to_tag()
    }

    /// Settles on a new connection, and gives the reply's status.
    fn settle_anew(&mut self, token: [u8; 16], outcome: &str) -> i32 {
        let mut again = self.manager();
        let request = [
            ("lock-tokens", Item::Array(&[Item::Uuid(token)])),
            ("disposition-status", Item::Str(outcome)),
        ];
        status(&self.ask(&mut again, "update-disposition", &request))
    }
}

#[test]
fn a_client_that_connects_again_can_settle_what_nobody_has_taken_since() {
    let cases = [(0, false, 200, 0.0), (0, true, 410, 1.0), (60_000, false, 410, 1.0)];
    for (away, is_taken, expected_status, left) in cases {
        let mut world = World::with_queue();
        world.put("q", &data(b"m"));
        let token = world.receive_and_drop();
        world.wait(away);
        if is_taken {
            world.receive_and_drop();
        }
        let status = world.settle_anew(token, "completed");
        assert_eq!((status, world.measure(Metric::Messages)), (expected_status, left));
    }
}

#[test]
fn a_delivery_that_is_abandoned_after_a_lost_connection_counts_once() {
    let mut world = World::new(&[QueueConfig { max_delivery_count: 2, ..QueueConfig::new("q") }]);
    world.put("q", &data(b"m"));
    let token = world.receive_and_drop();
    assert_eq!(world.settle_anew(token, "abandoned"), 200);
    assert_eq!(world.measure(Metric::DeadletteredMessages), 0.0);
    world.receive_and_drop();
    assert_eq!(world.measure(Metric::DeadletteredMessages), 1.0);
}

#[test]
fn only_a_completion_that_nobody_is_told_of_may_wait_for_its_commit() {
    let (complete, abandon) = (Descriptor::Accepted, Descriptor::Modified);
    for (outcome, is_settled, and_delete, may_wait) in [
        (complete, true, false, true),
        (complete, false, false, false),
        (complete, true, true, false),
        (abandon, true, false, false),
    ] {
        let mut world = World::with_queue();
        let (mut first, mut second) = (world.customer(), world.sign_in());
        second.client.attach(RECEIVER, "q", Some(Receiving { session: None, and_delete }));
        world.exchange(&mut second);
        world.put("q", &data(b"one"));
        world.put("q", &data(b"two"));
        first.client.grant(RECEIVER, 0, 1, false);
        world.exchange(&mut first);

        let (id, state) = (Item::Uint(0), Item::Composite(outcome, &[]));
        let disposition = [Item::Bool(true), id, id, Item::Bool(is_settled), state];
        first.client.frame(Descriptor::Disposition, &disposition);
        second.client.grant(RECEIVER, 0, 1, false);
        for peer in [&mut first, &mut second] {
            world.namespace.handle_input(peer.id, &std::mem::take(&mut peer.client.output));
        }
        world.namespace.deliver(|_| true);
        world.namespace.end_turn(true, &mut world.network).unwrap();
        assert_eq!(world.exchange(&mut second).count(Descriptor::Transfer), 1);
        assert_eq!(world.namespace.entities.has_changes(), may_wait);
    }
}

#[test]
fn the_numbers_that_scheduling_gave_can_be_cancelled_despite_a_duplicate() {
    let duplicate_window = Some(Duration::from_secs(60));
    let mut world = World::new(&[QueueConfig { duplicate_window, ..QueueConfig::new("q") }]);
    let mut peer = world.manager();
    let message = [due_at(START + 1000), properties("same", "")].concat();
    let entry = Item::Map(&[(Item::Str("message"), Item::Binary(&message))]);
    let reply = world.ask(&mut peer, "schedule-message", &[("messages", Item::List(&[entry; 2]))]);
    assert_eq!(world.measure(Metric::ScheduledMessages), 1.0);

    let numbers = Message::read(&reply).unwrap().value().get("sequence-numbers").raw();
    let reply = world.ask(&mut peer, "cancel-scheduled-message", &[("sequence-numbers", numbers)]);
    assert_eq!((status(&reply), world.measure(Metric::ScheduledMessages)), (200, 0.0));
}

#[test]
fn one_property_is_32_kb_at_most() {
    let mut world = World::with_queue();
    let mut peer = world.customer();
    for bytes in [32 << 10, (32 << 10) + 1] {
        let map = Item::Map(&[(Item::Str("a"), Item::Binary(&vec![0; bytes]))]);
        let message = Item::Described(Descriptor::ApplicationProperties, &map).to_vec();
        peer.client.send(SENDER, &message, false);
    }
    assert_eq!(world.exchange(&mut peer).conditions(), ["amqp:resource-limit-exceeded"]);
    assert_eq!(world.measure(Metric::Messages), 1.0);
}

#[test]
fn sends_stop_at_the_disks_reserve_and_receiving_goes_on() {
    let mut world = World::with_queue();
    world.disk_room = 1500;
    let mut peer = world.customer();
    for _ in 0..2 {
        peer.client.send(SENDER, &data(&[0; 1000]), false);
    }
    assert_eq!(world.exchange(&mut peer).conditions(), ["amqp:resource-limit-exceeded"]);
    world.disk_room = 0;
    peer.client.grant(RECEIVER, 0, 1, false);
    world.exchange(&mut peer);
    peer.client.settle((0, 0), Item::Composite(Descriptor::Accepted, &[]));
    assert_eq!(world.exchange(&mut peer).conditions(), [""; 0]);
    assert_eq!(world.measure(Metric::Messages), 0.0);
}

#[test]
fn without_its_indexes_a_queue_delivers_again_and_says_so() {
    let mut world = World::with_queue();
    let mut peer = world.customer();
    for body in [b"1", b"2"] {
        peer.client.send(SENDER, &data(body), true);
    }
    peer.client.grant(RECEIVER, 0, 2, false);
    world.exchange(&mut peer);
    let changes = [(Item::Str("rewritten"), Item::Bool(true))];
    let abandon = [Item::Null, Item::Null, Item::Map(&changes)];
    peer.client.settle((0, 0), Item::Composite(Descriptor::Accepted, &[]));
    peer.client.settle((1, 1), Item::Composite(Descriptor::Modified, &abandon));
    world.exchange(&mut peer);
    world.wait(250);

    std::fs::remove_file(world.directory.path().join("0000000000.index")).unwrap();
    let mut world = world.restart();
    assert_eq!(world.bodies("q"), ["1", "2"]);
    let said = world.report().damage[0].to_string();
    assert!(said.contains("No message was lost. 'q' has 3 messages back"), "{said}");
}
