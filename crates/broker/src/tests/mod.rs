//! Whole conversations with a namespace, in memory and on a clock that jumps.

mod clients;
mod codec;
mod fuzz;
mod keys;
mod memory;
mod queues;

use std::collections::{HashMap, HashSet};
use std::io;

use tempfile::TempDir;

use crate::amqp::frame::Frame;
use crate::amqp::{Descriptor, Item, Message, Value};
use crate::ids::ConnectionId;
use crate::load::client::{Client, Receiving};
use crate::namespace::{Namespace, Outlet};
use crate::time::Millis;
use crate::{AccessKey, Metric, QueueConfig, Rights};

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
    _directory: TempDir,
}

struct Peer {
    id: ConnectionId,
    client: Client,
}

/// What a client has been sent.
struct Heard(Vec<u8>);

impl World {
    fn new(queues: &[QueueConfig]) -> Self {
        let directory = TempDir::new().unwrap();
        let mut namespace = Namespace::open(directory.path(), START).unwrap();
        namespace.handle_configuration(queues, &[root_key()]);
        Self {
            namespace,
            network: Network::default(),
            now: START,
            capacity: PLENTY,
            room: PLENTY,
            _directory: directory,
        }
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
        let mut peer = self.customer();
        peer.client.attach(REQUESTS, "q/$management", None);
        peer.client.attach(REPLIES, "q/$management", Some(Receiving::default()));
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
        self.namespace.handle_memory(0, self.capacity, self.room);
        event(&mut self.namespace);
        loop {
            self.namespace.deliver(|_| true);
            self.namespace.end_turn(&mut self.network).unwrap();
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

    /// Takes a report, and gives the namespace's value of a metric.
    fn measure(&mut self, metric: Metric) -> f64 {
        let report = self.namespace.report(0, 0.0, 0.0);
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
