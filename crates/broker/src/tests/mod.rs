//! Whole conversations with a namespace, in memory and on a clock that jumps.

mod clients;
mod codec;
#[path = "../../tests/namespace/coordinator.rs"]
mod coordinator;
mod fuzz;
mod keys;
mod memory;
mod migration;
mod queue_model;
mod queues;
mod routing_model;
mod topics;
mod transactions;

use std::collections::{HashMap, HashSet};
use std::io;

use tempfile::TempDir;

use crate::amqp::frame::Frame;
use crate::amqp::{Descriptor, Item, Message, Value};
use crate::ids::ConnectionId;
use crate::load::client::{Client, Receiving};
use crate::namespace::{Namespace, Outlet, Usage};
use crate::store::Limits;
use crate::time::Millis;
use crate::{AccessKey, Metric, QueueConfig, Report, Rights, TopicConfig};

const START: Millis = 1_800_000_000_000;
const PLENTY: usize = 1 << 30;
const SENDER: u32 = 0;
const RECEIVER: u32 = 1;
const REQUESTS: u32 = 2;
const REPLIES: u32 = 3;

fn root_key() -> AccessKey {
    let rights = Rights { send: false, listen: false, manage: true };
    AccessKey {
        name: "root".into(),
        queue: None,
        primary: "one".into(),
        secondary: "two".into(),
        rights,
    }
}

/// A message with one data section.
fn data(body: &[u8]) -> Vec<u8> {
    Item::Described(Descriptor::Data, &Item::Binary(body)).to_vec()
}

/// The properties section of a message with this id and session id.
fn properties(id: &str, session: &str) -> Vec<u8> {
    let mut fields = [Item::Null; 11];
    (fields[0], fields[10]) = (Item::Str(id), Item::Str(session));
    Item::Composite(Descriptor::Properties, &fields).to_vec()
}

/// The annotations section of a message that is scheduled.
fn due_at(time: Millis) -> Vec<u8> {
    let due = [(Item::Symbol("x-opt-scheduled-enqueue-time"), Item::Timestamp(time))];
    Item::Described(Descriptor::MessageAnnotations, &Item::Map(&due)).to_vec()
}

fn status(reply: &[u8]) -> i32 {
    Message::read(reply).unwrap().application_properties.get("statusCode").integer().unwrap()
}

#[derive(Default)]
struct Network {
    written: HashMap<ConnectionId, Vec<u8>>,
    /// Clients that do not read.
    deaf: HashSet<ConnectionId>,
    closed: HashSet<ConnectionId>,
}

impl Outlet for Network {
    fn write(&mut self, connection: ConnectionId, bytes: &[u8]) -> io::Result<usize> {
        let taken = if self.deaf.contains(&connection) { &[] } else { bytes };
        self.written.entry(connection).or_default().extend(taken);
        Ok(taken.len())
    }

    fn close(&mut self, connection: ConnectionId) {
        self.closed.insert(connection);
    }
}

struct World {
    namespace: Namespace,
    network: Network,
    now: Millis,
    /// The memory that the namespace is told it has in all, and to spare.
    capacity: usize,
    room: usize,
    disk_room: u64,
    queues: Vec<QueueConfig>,
    topics: Vec<TopicConfig>,
    keys: Vec<AccessKey>,
    directory: TempDir,
}

struct Peer {
    id: ConnectionId,
    client: Client,
}

/// What a client has been sent.
struct Heard(Vec<u8>);

impl World {
    fn new(queues: &[QueueConfig]) -> Self {
        Self::with(queues, &[])
    }

    fn with(queues: &[QueueConfig], topics: &[TopicConfig]) -> Self {
        Self::open(TempDir::new().unwrap(), START, queues, topics)
    }

    fn open(
        directory: TempDir,
        now: Millis,
        queues: &[QueueConfig],
        topics: &[TopicConfig],
    ) -> Self {
        // Small segments give compaction work to do.
        let limits = Limits { segment_bytes: 256 << 10, slots: 1024 };
        let mut world = Self {
            namespace: Namespace::open(directory.path(), limits, now).unwrap(),
            network: Network::default(),
            now,
            capacity: PLENTY,
            room: PLENTY,
            disk_room: PLENTY as u64,
            queues: queues.to_vec(),
            topics: topics.to_vec(),
            keys: vec![root_key()],
            directory,
        };
        world.configure();
        world
    }

    /// Starts again after a crash.
    fn restart(self) -> Self {
        drop(self.namespace);
        Self::open(self.directory, self.now, &self.queues, &self.topics)
    }

    fn configure(&mut self) {
        let (queues, topics, keys) = (self.queues.clone(), self.topics.clone(), self.keys.clone());
        self.turn(|namespace| namespace.handle_configuration(&queues, &topics, &keys).unwrap());
    }

    /// Sends a message on a connection of its own. Gives the condition of any refusal.
    fn put(&mut self, address: &str, message: &[u8]) -> String {
        let mut peer = self.sign_in();
        peer.client.attach(SENDER, address, None);
        peer.client.send(SENDER, message, false);
        let conditions = self.exchange(&mut peer).conditions().concat();
        self.turn(|namespace| namespace.handle_disconnection(peer.id));
        conditions
    }

    /// The bodies of the messages at an address.
    fn bodies(&mut self, address: &str) -> Vec<String> {
        let messages = self.namespace.entities.inspect(address, 0, 100).unwrap();
        messages.into_iter().map(|message| message.body).collect()
    }

    fn with_queue() -> Self {
        Self::new(&[QueueConfig::new("q")])
    }

    fn connect(&mut self, client: Client) -> Peer {
        Peer { id: self.namespace.handle_connection(usize::MAX).unwrap(), client }
    }

    fn sign_in(&mut self) -> Peer {
        self.connect(Client::open(Some(("root", "one"))))
    }

    /// A client with a sender and a receiver on the queue `q`, and no credit yet.
    fn customer(&mut self) -> Peer {
        let mut peer = self.sign_in();
        peer.client.attach(SENDER, "q", None);
        peer.client.attach(RECEIVER, "q", Some(Receiving::default()));
        self.exchange(&mut peer);
        peer
    }

    /// A [customer](Self::customer) that can also [ask](Self::ask).
    fn manager(&mut self) -> Peer {
        self.manager_of("q", None)
    }

    fn manager_of(&mut self, queue: &str, session: Option<Item>) -> Peer {
        let (mut peer, node) = (self.sign_in(), format!("{queue}/$management"));
        peer.client.attach(SENDER, queue, None);
        peer.client.attach(RECEIVER, queue, Some(Receiving { session, and_delete: false }));
        peer.client.attach(REQUESTS, &node, None);
        peer.client.attach(REPLIES, &node, Some(Receiving::default()));
        peer.client.grant(REPLIES, 0, 100, false);
        self.exchange(&mut peer);
        peer
    }

    /// Makes a request of the queue's management node, and gives the reply.
    fn ask(&mut self, peer: &mut Peer, operation: &str, body: &[(&str, Item)]) -> Vec<u8> {
        let operation = format!("com.microsoft:{operation}");
        let body: Vec<_> = body.iter().map(|&(name, value)| (Item::Str(name), value)).collect();
        let properties = [(Item::Str("operation"), Item::Str(&operation))];
        peer.client.request(REQUESTS, &properties, Item::Map(&body));
        self.exchange(peer).delivered()
    }

    /// Runs turns until there is nothing to do. The first one begins with `event`.
    fn turn(&mut self, event: impl FnOnce(&mut Namespace)) {
        self.namespace.begin_turn(self.now, false);
        self.namespace.entities.handle_memory(0, self.capacity, self.room);
        self.namespace.entities.allowance.disk_room = self.disk_room;
        event(&mut self.namespace);
        loop {
            self.namespace.deliver(|_| true);
            self.namespace.end_turn(false, &mut self.network).unwrap();
            if !self.namespace.has_work() {
                break;
            }
        }
    }

    fn wait(&mut self, span: Millis) {
        self.now += span;
        self.turn(Namespace::handle_tick);
    }

    /// Sends what a client has written, and takes all that it has been sent.
    fn exchange(&mut self, peer: &mut Peer) -> Heard {
        let output = std::mem::take(&mut peer.client.output);
        if !output.is_empty() {
            self.turn(|namespace| namespace.handle_input(peer.id, &output));
        }
        let heard = self.network.written.remove(&peer.id).unwrap_or_default();
        let mut rest = &heard[..];
        while peer.client.read(&mut rest).expect("the namespace writes AMQP").is_some() {}
        Heard(heard)
    }

    fn is_closed(&self, peer: &Peer) -> bool {
        self.network.closed.contains(&peer.id)
    }

    fn report(&mut self) -> Report {
        self.namespace.report(0, Usage::default())
    }

    /// Takes a report, and gives the namespace's value of a metric.
    fn measure(&mut self, metric: Metric) -> f64 {
        let report = self.report();
        report.samples.iter().find(|sample| sample.metric == metric).unwrap().value
    }

    /// Checks that a new client can send a message and receive one.
    fn assert_serving(&mut self) {
        let mut peer = self.customer();
        peer.client.send(SENDER, &data(b"still here"), false);
        peer.client.grant(RECEIVER, 0, 1, false);
        let heard = self.exchange(&mut peer);
        assert_eq!(heard.conditions(), [""; 0]);
        assert!(heard.count(Descriptor::Disposition) == 1 && heard.count(Descriptor::Transfer) > 0);
        self.turn(|namespace| namespace.handle_disconnection(peer.id));
    }
}

impl Heard {
    fn frames(&self, kind: Descriptor) -> impl Iterator<Item = Frame<'_>> {
        let (mut client, mut rest) = (Client::default(), &self.0[..]);
        std::iter::from_fn(move || client.read(&mut rest).unwrap())
            .filter(move |frame| frame.performative.descriptor() == Some(kind))
    }

    fn count(&self, kind: Descriptor) -> usize {
        self.frames(kind).count()
    }

    /// The payloads of the transfers, joined.
    fn delivered(&self) -> Vec<u8> {
        self.frames(Descriptor::Transfer).map(|frame| frame.payload).collect::<Vec<_>>().concat()
    }

    /// The conditions of the errors in dispositions, detaches and the close, in that order.
    fn conditions(&self) -> Vec<&str> {
        fn field(list: Value, at: usize) -> Value {
            list.items().nth(at).unwrap_or(Value::NULL)
        }
        let fields = |kind, at| self.frames(kind).map(move |frame| field(frame.performative, at));
        (fields(Descriptor::Disposition, 4).map(|state| field(state, 0)))
            .chain(fields(Descriptor::Detach, 2))
            .chain(fields(Descriptor::Close, 0))
            .filter_map(|error| field(error, 0).text())
            .collect()
    }
}
