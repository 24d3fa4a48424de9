//! Keys, tokens and changes of configuration.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use ring::hmac;

use super::*;
use crate::amqp::Message;

const UNAUTHORIZED: [&str; 1] = ["amqp:unauthorized-access"];
const TOKENS: u32 = 8;

fn token(resource: &str, secret: &str, expires_at: Millis) -> String {
    let (resource, expiry) = (utf8_percent_encode(resource, NON_ALPHANUMERIC), expires_at / 1000);
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let signature = BASE64.encode(hmac::sign(&key, format!("{resource}\n{expiry}").as_bytes()));
    let signature = utf8_percent_encode(&signature, NON_ALPHANUMERIC);
    format!("SharedAccessSignature sr={resource}&sig={signature}&se={expiry}&skn=root")
}

impl World {
    fn stranger(&mut self) -> Peer {
        let mut peer = self.connect(Client::open(None));
        peer.client.attach(TOKENS, "$cbs", None);
        peer.client.attach(TOKENS + 1, "$cbs", Some(Receiving::default()));
        peer.client.grant(TOKENS + 1, 0, 100, false);
        self.exchange(&mut peer);
        peer
    }

    /// Shows a token for the queue `q`, and gives the status of the reply.
    fn put_token(&mut self, peer: &mut Peer, token: &str) -> i32 {
        let properties = [("operation", "put-token"), ("name", "sb://host/q")];
        peer.client.request(
            TOKENS,
            &properties.map(|(name, value)| (Item::Str(name), Item::Str(value))),
            Item::Str(token),
        );
        let heard = self.exchange(peer);
        let reply =
            Message::read(heard.frames(Descriptor::Transfer).next().unwrap().payload).unwrap();
        reply.application_properties.get("status-code").integer().unwrap()
    }
}

#[test]
fn a_connection_has_one_link_for_tokens_at_a_time() {
    let mut world = World::with_queue();
    let mut peer = world.stranger();
    peer.client.attach(TOKENS + 2, "$cbs", None);
    assert_eq!(world.exchange(&mut peer).frames(Descriptor::Detach).count(), 1);
    peer.client.frame(Descriptor::Detach, &[Item::Uint(TOKENS)]);
    world.exchange(&mut peer);
    peer.client.attach(TOKENS + 3, "$cbs", None);
    assert_eq!(world.exchange(&mut peer).frames(Descriptor::Detach).count(), 0);
}

#[test]
fn a_token_must_be_signed_in_date_and_in_scope() {
    let mut world = World::with_queue();
    let later = START + 60_000;
    let cases = [
        (token("sb://host/q", "one", later), 202),
        (token("amqps://HOST/Q/", "two", later), 202),
        (token("host", "one", later), 202),
        (token("sb://host/q", "three", later), 401),
        (token("sb://host/q", "one", START), 401),
        (token("sb://host/q2", "one", later), 401),
        (token("sb://host/q/$DeadLetterQueue", "one", later), 401),
        (token("sb://host/q", "one", later).replace("se=1", "se=2"), 401),
        ("eyJhbGciOiJub25lIn0.e30.".into(), 401),
    ];
    for (token, status) in cases {
        let mut peer = world.stranger();
        assert_eq!(world.put_token(&mut peer, &token), status, "{token}");
        peer.client.attach(SENDER, "q", None);
        assert_eq!(world.exchange(&mut peer).conditions().is_empty(), status == 202, "{token}");
    }
}

#[test]
fn a_link_lasts_as_long_as_its_token_is_renewed() {
    let mut world = World::with_queue();
    let mut peer = world.stranger();
    world.put_token(&mut peer, &token("sb://host/q", "one", START + 30_000));
    peer.client.attach(SENDER, "q", None);
    world.put_token(&mut peer, &token("sb://host/q", "one", START + 60_000));
    world.wait(59_000);
    assert!(world.exchange(&mut peer).conditions().is_empty());
    world.wait(1000);
    assert_eq!(world.exchange(&mut peer).conditions(), UNAUTHORIZED);
}

#[test]
fn a_stranger_learns_nothing_and_is_dropped() {
    let mut world = World::with_queue();
    let (mut silent, mut chatty) = (world.stranger(), world.stranger());
    silent.client.attach(SENDER, "absent", None);
    assert_eq!(world.exchange(&mut silent).conditions(), UNAUTHORIZED);
    chatty.client.output = crate::amqp::frame::HEARTBEAT.repeat(10_000);
    assert_eq!(world.exchange(&mut chatty).conditions(), UNAUTHORIZED);
    assert!(world.is_closed(&chatty) && !world.is_closed(&silent));
    world.wait(20_000);
    assert!(world.is_closed(&silent));
}

#[test]
fn at_the_limit_a_stranger_makes_way_and_a_customer_does_not() {
    let mut world = World::with_queue();
    let (customer, stranger) = (world.customer(), world.stranger());
    assert!(world.namespace.handle_connection(2).is_some());
    world.wait(20_000);
    assert!(world.is_closed(&stranger) && !world.is_closed(&customer));
    assert!(world.namespace.handle_connection(1).is_none());
}

#[test]
fn replacing_a_secret_detaches_only_those_who_used_it() {
    let mut world = World::with_queue();
    let mut peer = world.customer();
    let mut configure = |key| {
        world.keys = vec![key];
        world.configure();
        world.exchange(&mut peer).conditions().len()
    };
    assert_eq!(configure(AccessKey { secondary: "new".into(), ..root_key() }), 0);
    let rights = Rights { send: true, listen: false, manage: false };
    assert_eq!(configure(AccessKey { rights, ..root_key() }), 1);
    assert_eq!(configure(AccessKey { primary: "new".into(), ..root_key() }), 1);
}

#[test]
fn messages_belong_to_the_id_and_go_only_when_it_is_deleted() {
    let mut world = World::with_queue();
    let mut peer = world.customer();
    peer.client.send(SENDER, &data(b"kept"), false);
    peer.client.grant(RECEIVER, 0, 1, false);
    world.exchange(&mut peer);
    let messages_as = |world: &mut World, id: &str| {
        let queue = QueueConfig { id: id.into(), ..QueueConfig::new("q") };
        world.queues = vec![queue];
        world.configure();
        world.measure(Metric::Messages)
    };
    assert_eq!(messages_as(&mut world, "another"), 0.0);
    assert_eq!(world.exchange(&mut peer).conditions(), ["amqp:not-found"; 2]);
    assert_eq!(messages_as(&mut world, "q"), 1.0);
    let _attached = world.customer();
    world.turn(|namespace| namespace.handle_deletion(&["q".into()]));
    assert_eq!(messages_as(&mut world, "q"), 0.0);
    world.assert_serving();
}

#[test]
fn a_queue_is_idle_only_while_nobody_sends_or_waits() {
    let idle = Some(Duration::from_secs(100));
    let mut world =
        World::new(&[QueueConfig { auto_delete_on_idle: idle, ..QueueConfig::new("q") }]);
    let idle_after = |world: &mut World, span| {
        world.wait(span);
        world.report().idle
    };
    assert!(idle_after(&mut world, 99_000).is_empty());
    let mut peer = world.customer();
    peer.client.grant(RECEIVER, 0, 1, false);
    world.exchange(&mut peer);
    assert!(idle_after(&mut world, 200_000).is_empty());
    world.turn(|namespace| namespace.handle_disconnection(peer.id));
    assert_eq!(idle_after(&mut world, 100_000), ["q"]);
}
