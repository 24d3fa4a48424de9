//! Flow control, and clients that are slow, silent or wrong.

use super::*;
use crate::amqp::frame::{self, AMQP_HEADER, HEARTBEAT};

const ACCEPTED: Item = Item::Composite(Descriptor::Accepted, &[]);

#[test]
fn credit_is_shared_out_in_turn_and_never_exceeded() {
    let mut world = World::with_queue();
    let mut peers = [world.customer(), world.customer(), world.customer()];
    for (peer, credit) in peers.iter_mut().zip([1, 9, 9]) {
        peer.client.grant(RECEIVER, 0, credit, false);
        world.exchange(peer);
    }
    for _ in 0..7 {
        peers[0].client.send(SENDER, &data(b"m"), true);
    }
    assert_eq!(
        peers.map(|mut peer| world.exchange(&mut peer).count(Descriptor::Transfer)),
        [1, 3, 3]
    );
}

#[test]
fn a_drain_gives_what_is_ready_and_burns_the_rest() {
    let mut world = World::with_queue();
    let mut peer = world.customer();
    peer.client.send(SENDER, &data(b"m"), true);
    peer.client.grant(RECEIVER, 0, 5, true);
    peer.client.send(SENDER, &data(b"too late"), true);
    let heard = world.exchange(&mut peer);
    let [.., count, credit, _, drained] =
        heard.frames(Descriptor::Flow).next().unwrap().performative.fields::<9>();
    assert_eq!((count.integer(), credit.integer(), drained.is_true()), (Some(5), Some(0), true));
    assert_eq!(heard.count(Descriptor::Transfer), 1);
}

#[test]
fn a_delivery_keeps_to_the_clients_frame_size_and_window() {
    let mut world = World::with_queue();
    let mut peer = world.connect(Client::default());
    let sign_in = Client::open(Some(("root", "one"))).output;
    let after_header = sign_in.windows(8).position(|bytes| bytes == AMQP_HEADER).unwrap() + 8;
    peer.client.output = sign_in[..after_header].to_vec();
    let idle_timeout = Item::Uint(3000);
    peer.client.frame(
        Descriptor::Open,
        &[Item::Str(""), Item::Null, Item::Uint(512), Item::Null, idle_timeout],
    );
    peer.client
        .frame(Descriptor::Begin, &[Item::Null, Item::Uint(0), Item::Uint(0), frame::WINDOW]);
    peer.client.attach(SENDER, "q", None);
    peer.client.attach(RECEIVER, "q", Some(Receiving::default()));
    let message = data(&[7; 2200]);
    peer.client.send(SENDER, &message, true);
    peer.client.send(SENDER, &data(b"no room in the window"), true);

    let mut joined = Vec::new();
    for seen in [0, 2, 4] {
        let flow = [seen, 2, 1, 1, RECEIVER, 0, 9].map(Item::Uint);
        peer.client.frame(Descriptor::Flow, &flow);
        let heard = world.exchange(&mut peer);
        assert_eq!(heard.count(Descriptor::Transfer), 2);
        for frame in heard.frames(Descriptor::Transfer) {
            assert!(8 + frame.performative.encoded().len() + frame.payload.len() <= 512);
            joined.extend(frame.payload);
        }
    }
    assert!(joined.ends_with(&message));
    world.wait(1500);
    assert_eq!(world.exchange(&mut peer).0, HEARTBEAT);
}

#[test]
fn one_disposition_settles_a_range_and_reports_what_was_not_locked() {
    let mut world = World::with_queue();
    let mut peer = world.customer();
    for _ in 0..3 {
        peer.client.send(SENDER, &data(b"m"), false);
    }
    peer.client.grant(RECEIVER, 0, 3, false);
    assert_eq!(world.exchange(&mut peer).count(Descriptor::Disposition), 1);
    peer.client.settle((u32::MAX, 1), ACCEPTED);
    assert_eq!(world.exchange(&mut peer).conditions(), ["com.microsoft:message-lock-lost"]);
    assert_eq!(world.measure(Metric::Messages), 1.0);
}

#[test]
fn a_session_is_named_in_the_form_that_asked_for_it_and_found_by_its_link() {
    // The descriptor that the Go SDK puts on its filter.
    let described = [&[0][..], &Item::Ulong(0x13_7000_000c).to_vec()].concat();
    let mut world = World::new(&[QueueConfig { requires_session: true, ..QueueConfig::new("q") }]);
    for (session, prefix) in [("a", &[][..]), ("b", &described)] {
        world.put("q", &[properties("id", session), data(session.as_bytes())].concat());
        let mut peer = world.sign_in();
        let asked = [prefix, &Item::Null.to_vec()].concat();
        let receiving = Receiving { session: Some(Item::Raw(&asked)), and_delete: false };
        peer.client.attach(RECEIVER, "q", Some(receiving));
        let heard = world.exchange(&mut peer);
        let [.., source] =
            heard.frames(Descriptor::Attach).next().unwrap().performative.fields::<6>();
        let answered = source.fields::<8>()[7].get(crate::amqp::SESSION_FILTER).encoded();
        assert_eq!(answered, [prefix, &Item::Str(session).to_vec()].concat());

        peer.client.attach(REQUESTS, "q/$management", None);
        peer.client.attach(REPLIES, "q/$management", Some(Receiving::default()));
        peer.client.grant(REPLIES, 0, 1, false);
        let request =
            [("operation", "com.microsoft:peek-message"), ("associated-link-name", "link-1")];
        let request = request.map(|(name, value)| (Item::Str(name), Item::Str(value)));
        peer.client.request(REQUESTS, &request, Item::Map(&[]));
        assert!(world.exchange(&mut peer).delivered().ends_with(session.as_bytes()));
    }
}

#[test]
fn a_silent_client_is_dropped_and_one_that_sends_heartbeats_is_not() {
    let mut world = World::with_queue();
    let (silent, mut alive) = (world.customer(), world.customer());
    world.wait(200_000);
    alive.client.output.extend(HEARTBEAT);
    world.exchange(&mut alive);
    world.wait(200_000);
    assert!(world.is_closed(&silent) && !world.is_closed(&alive));
}

#[test]
fn a_bad_frame_ends_its_own_connection_and_returns_its_locks() {
    let mut nested = Vec::new();
    let lists =
        (0..2000).fold(Item::Null.to_vec(), |inner, _| Item::List(&[Item::Raw(&inner)]).to_vec());
    frame::write(&mut nested, 0, Descriptor::Flow, &[Item::Raw(&lists)], &[]);
    let huge = b"\x7f\xff\xff\xff\x02\x00\x00\x00";
    let mut world = World::with_queue();
    for bytes in [&nested[..], huge, b"\x00\x00\x00\x04\x02\x00\x00\x00", b"GET / HTTP/1.1\r\n"] {
        let (mut culprit, mut bystander) = (world.customer(), world.customer());
        culprit.client.send(SENDER, &data(b"m"), true);
        for peer in [&mut culprit, &mut bystander] {
            peer.client.grant(RECEIVER, 0, 1, false);
            world.exchange(peer);
        }
        culprit.client.output.extend(bytes);
        assert_eq!(world.exchange(&mut culprit).conditions(), ["amqp:decode-error"]);
        assert!(world.is_closed(&culprit));
        assert_eq!(world.exchange(&mut bystander).count(Descriptor::Transfer), 1);
    }
}

#[test]
fn a_malformed_message_is_rejected_and_never_reaches_a_receiver() {
    let mut world = World::with_queue();
    let mut peer = world.customer();
    peer.client.send(SENDER, &[b"\x00\x53\x77".repeat(5000), vec![0x40]].concat(), false);
    assert_eq!(world.exchange(&mut peer).conditions(), ["amqp:decode-error"]);
    assert_eq!(world.measure(Metric::Messages), 0.0);
}
