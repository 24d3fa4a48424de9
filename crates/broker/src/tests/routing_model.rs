//! Seeded webs of queues, topics and forwarding, beside a reference that only follows the rules.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::{CorrelationFilter, Filter, RuleConfig, Scalar, SubscriptionConfig};

const NAMES: [&str; 7] = ["q0", "q1", "q2", "q3", "t0", "t1", "missing"];
const DEAD: &str = "/$DeadLetterQueue";
const STRANDED: &str = "/$Transfer/$DeadLetterQueue";

#[derive(Clone, Copy)]
struct Letter {
    number: u32,
    id: u32,
    has_session: bool,
    hops: u8,
}

/// Where each message should be, by its number.
struct Model {
    queues: Vec<QueueConfig>,
    topics: Vec<TopicConfig>,
    seen: BTreeSet<(String, u32)>,
    places: BTreeMap<String, Vec<u32>>,
    /// Dead letters that are yet to be forwarded, with the entity and the destination.
    pending: Vec<(String, String, Letter)>,
}

impl Model {
    /// Says whether the queue or topic took it.
    fn send(&mut self, name: &str, letter: Letter) -> bool {
        let topic = self.topics.iter().find(|topic| topic.name == name).cloned();
        let queue = self.queues.iter().find(|queue| queue.name == name).cloned();
        let Some(queue) = queue.or(topic.as_ref().map(TopicConfig::own_queue)) else {
            return false;
        };
        if !queue.can_send || (queue.requires_session && !letter.has_session) {
            return false;
        }
        if queue.duplicate_window.is_some() && !self.seen.insert((name.into(), letter.id)) {
            return true;
        }
        self.pass_on(name, letter);
        true
    }

    fn pass_on(&mut self, name: &str, letter: Letter) {
        let Some(topic) = self.topics.iter().find(|topic| topic.name == name).cloned() else {
            let queue = self.queues.iter().find(|queue| queue.name == name).unwrap().clone();
            return self.arrive(&queue, letter);
        };
        for subscription in topic.subscriptions.iter().filter(|it| it.can_send) {
            for _ in 0..copies(&subscription.rules, letter) {
                self.arrive(&topic.queue_of(subscription), letter);
            }
        }
    }

    fn arrive(&mut self, queue: &QueueConfig, letter: Letter) {
        let is_dead = match &queue.forward_to {
            Some(destination) if self.forward(destination, letter) => return,
            Some(_) => true,
            None => queue.requires_session && !letter.has_session,
        };
        match &queue.forward_dead_letters_to {
            Some(to) if is_dead => self.pending.push((queue.name.clone(), to.clone(), letter)),
            _ => self.keep(&queue.name, if is_dead { DEAD } else { "" }, letter),
        }
    }

    fn forward(&mut self, destination: &str, letter: Letter) -> bool {
        letter.hops < 4 && self.send(destination, Letter { hops: letter.hops + 1, ..letter })
    }

    fn forward_dead_letters(&mut self) {
        while let Some((name, destination, letter)) = self.pending.pop() {
            if !self.forward(&destination, letter) {
                self.keep(&name, STRANDED, letter);
            }
        }
    }

    fn keep(&mut self, name: &str, suffix: &str, letter: Letter) {
        self.places.entry(format!("{name}{suffix}")).or_default().push(letter.number);
    }
}

/// A rule whose name says what it selects.
fn rule(random: &mut Rng) -> RuleConfig {
    let properties = [("number".to_owned(), Scalar::Integer(3))].into();
    let filters = [
        ("all", Filter::True),
        ("none", Filter::False),
        ("even", Filter::Sql("number % 2 = 0".into())),
        (
            "three",
            Filter::Correlation(Box::new(CorrelationFilter { properties, ..Default::default() })),
        ),
    ];
    let (name, filter) = random.choice(filters).unwrap();
    let action = (random.u32(..4) == 0).then(|| "SET seen = TRUE".into());
    RuleConfig { name: name.into(), filter, action }
}

/// The rules with no action give one copy between them, and each of the others its own.
fn copies(rules: &[RuleConfig], letter: Letter) -> usize {
    let selects = |rule: &&RuleConfig| match &rule.name[..] {
        "even" => letter.number.is_multiple_of(2),
        "three" => letter.number == 3,
        name => name == "all",
    };
    let (acting, plain): (Vec<_>, Vec<_>) =
        rules.iter().filter(selects).partition(|rule| rule.action.is_some());
    acting.len() + plain.len().min(1)
}

fn web(random: &mut Rng) -> (Vec<QueueConfig>, Vec<TopicConfig>) {
    // With dead letters forwarded, which of two copies is the duplicate would depend on timing.
    let forwards_dead_letters = random.bool();
    let queue = |name: &str, random: &mut Rng| {
        let [forward_to, dead] = [(); 2].map(|()| random.choice(NAMES).map(String::from));
        let forward_to = forward_to.filter(|_| random.u32(..3) == 0);
        let detects = !forwards_dead_letters && random.u32(..3) == 0;
        QueueConfig {
            requires_session: forward_to.is_none() && random.u32(..4) == 0,
            forward_to,
            forward_dead_letters_to: dead.filter(|_| forwards_dead_letters && random.bool()),
            duplicate_window: detects.then_some(Duration::from_secs(3600)),
            can_send: random.u32(..10) > 0,
            ..QueueConfig::new(name)
        }
    };
    let topic = |name: &str, random: &mut Rng| TopicConfig {
        duplicate_window: queue(name, random).duplicate_window,
        subscriptions: (0..random.u32(..4))
            .map(|at| {
                let like = queue("", random);
                SubscriptionConfig {
                    requires_session: like.requires_session,
                    forward_to: like.forward_to,
                    forward_dead_letters_to: like.forward_dead_letters_to,
                    can_send: like.can_send,
                    rules: (0..random.u32(..4)).map(|_| rule(random)).collect(),
                    ..SubscriptionConfig::new(format!("s{at}"), format!("{name}-{at}"))
                }
            })
            .collect(),
        ..TopicConfig::new(name)
    };
    let queues = NAMES[..4].iter().map(|name| queue(name, random)).collect();
    (queues, NAMES[4..6].iter().map(|name| topic(name, random)).collect())
}

fn encode(letter: Letter, due: Millis) -> Vec<u8> {
    let mut fields = [Item::Null; 11];
    fields[0] = Item::Ulong(letter.id.into());
    fields[10] = if letter.has_session { Item::Str("s") } else { Item::Null };
    let number = [(Item::Str("number"), Item::Int(letter.number as i32))];
    let sections = [
        due_at(due),
        Item::Composite(Descriptor::Properties, &fields).to_vec(),
        Item::Described(Descriptor::ApplicationProperties, &Item::Map(&number)).to_vec(),
        data(letter.number.to_string().as_bytes()),
    ];
    sections.concat()
}

fn places(world: &mut World) -> BTreeMap<String, Vec<u32>> {
    let subscriptions = (world.topics.iter())
        .flat_map(|topic| topic.subscriptions.iter().map(|it| topic.queue_of(it).name));
    let names = NAMES[..6].iter().map(|&name| name.to_owned()).chain(subscriptions);
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for address in names.flat_map(|name| ["", DEAD, STRANDED].map(|it| format!("{name}{it}"))) {
        let mut from = 0;
        while let Some(message) = world.namespace.entities.inspect(&address, from, 1).unwrap().pop()
        {
            places.entry(address.clone()).or_default().push(message.body.parse().unwrap());
            from = message.sequence + 1;
        }
    }
    places
}

#[test]
fn routing_agrees_with_the_model() {
    let mut all = BTreeMap::<&str, usize>::new();
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let (queues, topics) = web(random);
        let mut world = World::with(&queues, &topics);
        let mut model =
            Model { queues, topics, seen: [].into(), places: [].into(), pending: Vec::new() };
        for number in 0..12 {
            let letter =
                Letter { number, id: random.u32(..8), has_session: random.bool(), hops: 0 };
            let (name, is_scheduled) = (random.choice(NAMES).unwrap(), random.u32(..4) == 0);
            let refusal = world.put(name, &encode(letter, world.now + Millis::from(is_scheduled)));
            assert_eq!(refusal.is_empty(), model.send(name, letter), "seed {seed}");
            if random.u32(..12) == 0 {
                world = world.restart();
            }
            world.wait(1);
            model.forward_dead_letters();
        }
        assert_eq!(places(&mut world), model.places, "seed {seed}");
        for (address, numbers) in &model.places {
            let kind = [STRANDED, DEAD, ""].into_iter().find(|it| address.ends_with(it)).unwrap();
            *all.entry(kind).or_default() += numbers.len();
        }
    }
    assert!(all.len() == 3 && all.values().all(|&count| count > 10), "{all:?}");
}
