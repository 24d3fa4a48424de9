//! Topics, forwarding and idle entities, as a client meets them.

use std::time::Duration;

use super::*;
use crate::{Filter, RuleConfig, SubscriptionConfig};

fn topic(subscriptions: Vec<SubscriptionConfig>) -> TopicConfig {
    TopicConfig { subscriptions, ..TopicConfig::new("t") }
}

fn subscription(name: &str) -> SubscriptionConfig {
    SubscriptionConfig::new(name, format!("t/{name}"))
}

fn forwarding(name: &str, to: &str) -> QueueConfig {
    QueueConfig { forward_to: Some(to.into()), ..QueueConfig::new(name) }
}

#[test]
fn each_link_is_held_to_what_its_entity_is_for() {
    let mut world = World::with(&[forwarding("q", "t")], &[topic(vec![subscription("a")])]);
    let cases = [
        ("t", true, "amqp:not-allowed"),
        ("t/$DeadLetterQueue", true, "amqp:not-allowed"),
        ("t/Subscriptions/a", false, "amqp:not-allowed"),
        ("t/Subscriptions/b", true, "amqp:not-found"),
        ("q", true, "amqp:not-allowed"),
        ("q/$deadletterqueue", false, "amqp:not-allowed"),
        ("q/$Transfer/$DeadLetterQueue", true, ""),
        ("T/subscriptions/A/$DeadLetterQueue", true, ""),
    ];
    for (address, receives, condition) in cases {
        let mut peer = world.sign_in();
        peer.client.attach(0, address, receives.then(Receiving::default));
        assert_eq!(world.exchange(&mut peer).conditions().concat(), condition, "{address}");
    }
}

#[test]
fn a_topics_key_opens_its_subscriptions_and_nothing_else() {
    let mut world = World::with(&[QueueConfig::new("t/x")], &[topic(vec![subscription("a")])]);
    world.keys = vec![AccessKey { queue: Some("T".into()), ..root_key() }];
    world.configure();
    let mut peer = world.sign_in();
    peer.client.attach(0, "t/Subscriptions/a", Some(Receiving::default()));
    peer.client.attach(1, "t/x", Some(Receiving::default()));
    assert_eq!(world.exchange(&mut peer).conditions(), ["amqp:unauthorized-access"]);
}

#[test]
fn a_topic_is_as_full_as_its_subscriptions_and_reports_for_them() {
    let small = TopicConfig { max_size_bytes: 5000, ..topic(["a", "b"].map(subscription).into()) };
    let mut world = World::with(&[], &[small]);
    let outcomes = [(); 3].map(|()| world.put("t", &data(&[0; 1000])));
    assert_eq!(outcomes, ["", "", "amqp:resource-limit-exceeded"]);
    let report = world.report();
    let of_topic = |metric| {
        let is_it = |it: &&crate::Sample| it.metric == metric && it.entity.as_deref() == Some("t");
        report.samples.iter().find(is_it).unwrap().value
    };
    assert_eq!([Metric::IncomingMessages, Metric::ActiveMessages].map(of_topic), [2.0, 4.0]);

    world.topics[0].subscriptions.pop();
    world.configure();
    world.turn(|namespace| namespace.handle_deletion(&["t/b".into()]));
    assert_eq!(world.put("t", &data(&[0; 1000])), "");
}

#[test]
fn a_rule_that_fails_dead_letters_its_copy_and_a_wrong_one_changes_nothing() {
    let rules =
        |sql: &str| vec![RuleConfig { filter: Filter::Sql(sql.into()), ..RuleConfig::default() }];
    let failing = |name, dead_letter_on_filter_error| SubscriptionConfig {
        rules: rules("1 / 0 = 1"),
        dead_letter_on_filter_error,
        ..subscription(name)
    };
    let mut world = World::with(&[], &[topic(vec![failing("a", true), failing("b", false)])]);
    let wrong = [topic(vec![SubscriptionConfig { rules: rules("1 ="), ..subscription("a") }])];
    let refusal = world.namespace.handle_configuration(&[], &wrong, &[]).unwrap_err();
    assert!(refusal.contains("a rule of the topic 't' is wrong"), "{refusal}");

    assert_eq!(world.put("t", &data(b"m")), "");
    assert_eq!(world.bodies("t/Subscriptions/a/$DeadLetterQueue"), ["m"]);
    assert_eq!(world.measure(Metric::Messages), 1.0);
}

#[test]
fn a_forwarded_dead_letter_says_why_and_from_where() {
    let source = QueueConfig {
        max_delivery_count: 1,
        forward_dead_letters_to: Some("bin".into()),
        ..QueueConfig::new("q")
    };
    let mut world = World::new(&[source, QueueConfig::new("bin")]);
    let (mut peer, mut bin) = (world.customer(), world.manager_of("bin", None));
    bin.client.grant(RECEIVER, 0, 1, false);
    world.exchange(&mut bin);
    peer.client.send(SENDER, &data(b"poison"), true);
    peer.client.grant(RECEIVER, 0, 1, false);
    world.exchange(&mut peer);
    peer.client.settle((0, 0), Item::Composite(Descriptor::Modified, &[]));
    world.exchange(&mut peer);

    let delivered = world.exchange(&mut bin).delivered();
    let message = Message::read(&delivered).unwrap();
    let reason = message.application_properties.get("DeadLetterReason");
    assert_eq!(message.annotations.get("x-opt-deadletter-source").text(), Some("q"));
    assert_eq!(reason.text(), Some("MaxDeliveryCountExceeded"));
    assert_eq!(world.bodies("q/$DeadLetterQueue"), [""; 0]);
}

#[test]
fn a_backlog_is_forwarded_in_order_once_there_is_memory() {
    let mut world = World::new(&[QueueConfig::new("q"), QueueConfig::new("r")]);
    for body in [b"1", b"2"] {
        world.put("q", &data(body));
    }
    world.room = 0;
    world.queues[0] = forwarding("q", "R");
    world.configure();
    assert_eq!(world.bodies("q"), ["1", "2"]);
    world.room = PLENTY;
    world.wait(250);
    assert_eq!((world.bodies("q").len(), world.bodies("r")), (0, vec!["1".into(), "2".into()]));
}

#[test]
fn topics_that_feed_each_other_are_refused_before_they_fill_memory() {
    let back = |at: usize| SubscriptionConfig {
        forward_to: Some("t".into()),
        ..subscription(&at.to_string())
    };
    let mut world = World::with(&[], &[topic((0..100).map(back).collect())]);
    assert_eq!(world.put("t", &data(b"m")), "amqp:resource-limit-exceeded");
    assert_eq!(world.measure(Metric::Messages), 0.0);
}

#[test]
fn an_entity_that_is_reported_idle_takes_no_more_even_after_a_restart() {
    let auto_delete_on_idle = Some(Duration::from_secs(10));
    let mut world = World::new(&[QueueConfig { auto_delete_on_idle, ..QueueConfig::new("q") }]);
    let mut peer = world.customer();
    world.wait(10_000);
    assert_eq!(world.report().idle, ["q"]);
    peer.client.send(SENDER, &data(b"too late"), false);
    let heard = world.exchange(&mut peer);
    assert_eq!(heard.count(Descriptor::Disposition), 0);
    assert_eq!(heard.conditions(), ["amqp:not-found"; 2]);

    let mut world = world.restart();
    assert_eq!(world.put("q", &data(b"too late")), "amqp:not-found");
    assert_eq!(world.report().idle, ["q"]);
    world.turn(|namespace| namespace.handle_deletion(&["q".into()]));
    assert_eq!(world.report().idle, [""; 0]);
}

#[test]
fn a_waiting_receiver_keeps_its_subscription_and_its_topic_from_being_idle() {
    let auto_delete_on_idle = Some(Duration::from_secs(10));
    let brief = |name| SubscriptionConfig { auto_delete_on_idle, ..subscription(name) };
    let config = TopicConfig { auto_delete_on_idle, ..topic(vec![brief("a"), brief("b")]) };
    let mut world = World::with(&[], &[config]);
    let mut peer = world.sign_in();
    peer.client.attach(RECEIVER, "t/subscriptions/a", Some(Receiving::default()));
    peer.client.grant(RECEIVER, 0, 9, false);
    world.exchange(&mut peer);
    world.wait(5000);
    world.put("t", &data(b"no use of b"));
    world.wait(5000);
    assert_eq!(world.report().idle, ["t/b"]);
    world.wait(30_000);
    assert_eq!(world.report().idle, ["t/b"]);
    world.turn(|namespace| namespace.handle_disconnection(peer.id));
    world.wait(10_000);
    assert!(world.report().idle.contains(&"t".to_owned()));
}

/// The header of a message with this time to live.
fn living(millis: u32) -> Vec<u8> {
    Item::Composite(Descriptor::Header, &[Item::Null, Item::Null, Item::Uint(millis)]).to_vec()
}

#[test]
fn a_topic_that_is_only_forwarded_to_is_not_idle() {
    let auto_delete_on_idle = Some(Duration::from_secs(10));
    let config = TopicConfig { auto_delete_on_idle, ..topic(vec![subscription("a")]) };
    let mut world = World::with(&[forwarding("q", "t")], &[config]);
    for _ in 0..3 {
        world.wait(6000);
        assert_eq!(world.report().idle, [""; 0]);
        world.put("q", &data(b"m"));
    }
}

#[test]
fn copies_that_can_never_fit_are_refused_or_dead_lettered_and_hold_up_nothing() {
    let rules = vec![RuleConfig { action: Some("SET n = 1".into()), ..RuleConfig::default() }];
    let changing =
        |at: usize| SubscriptionConfig { rules: rules.clone(), ..subscription(&at.to_string()) };
    let mut world = World::with(&[], &[topic((0..20).map(changing).collect())]);
    (world.capacity, world.room) = (1 << 20, 1 << 20);
    let large = data(&[b'x'; 100_000]);
    assert_eq!(world.put("t", &large), "amqp:resource-limit-exceeded");

    for message in [large, data(b"small")] {
        assert_eq!(world.put("t", &[due_at(START + 1000), message].concat()), "");
    }
    world.wait(1000);
    assert_eq!(world.bodies("t/Subscriptions/19"), ["small"]);
    assert_eq!(world.bodies("t/Subscriptions/19/$DeadLetterQueue").len(), 1);
}

#[test]
fn a_scheduled_message_that_expires_in_its_topic_is_dead_lettered_once_and_for_good() {
    let keeping = |name| SubscriptionConfig { dead_letter_on_expiry: true, ..subscription(name) };
    let passing =
        SubscriptionConfig { forward_dead_letters_to: Some("bin".into()), ..keeping("b") };
    let mut world = World::with(&[QueueConfig::new("bin")], &[topic(vec![keeping("a"), passing])]);
    world.put("t", &[living(2000), due_at(START + 1000), data(b"m")].concat());
    world.now += 60_000;
    let mut world = world.restart();
    for _ in 0..3 {
        world.wait(5000);
    }
    assert_eq!(world.bodies("t/Subscriptions/a/$DeadLetterQueue"), ["m"]);
    assert_eq!(world.bodies("bin"), ["m"]);
}

#[test]
fn a_copy_has_its_own_count_of_hops() {
    let queues = [("h1", "h2"), ("h2", "h3"), ("h3", "h4")].map(|(from, to)| forwarding(from, to));
    let queues = [&queues[..], &["h4", "bin"].map(QueueConfig::new)].concat();
    let far = SubscriptionConfig { forward_to: Some("h1".into()), ..subscription("far") };
    let near = SubscriptionConfig {
        requires_session: true,
        forward_dead_letters_to: Some("bin".into()),
        ..subscription("near")
    };
    let mut world = World::with(&queues, &[topic(vec![far, near])]);
    world.put("t", &data(b"m"));
    assert_eq!([world.bodies("h4"), world.bodies("bin")], [["m"], ["m"]]);
}

#[test]
fn two_entities_may_have_the_same_key() {
    let mut world = World::new(&["a", "b", "c"].map(QueueConfig::new));
    world.keys = ["a", "b"].map(|it| AccessKey { queue: Some(it.into()), ..root_key() }).into();
    world.configure();
    let outcomes = ["a", "b", "c"].map(|queue| world.put(queue, &data(b"m")));
    assert_eq!(outcomes, ["", "", "amqp:unauthorized-access"]);
}
