//! Rules of a queue that depend on what a client does on the wire.

use super::*;

/// The properties section of a message with this id and session id.
fn properties(id: &str, session: &str) -> Vec<u8> {
    let mut fields = [Item::Null; 11];
    (fields[0], fields[10]) = (Item::Str(id), Item::Str(session));
    Item::Composite(Descriptor::Properties, &fields).to_vec()
}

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
