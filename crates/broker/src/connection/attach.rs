//! Deciding what a new link is for, and answering its attach.

use std::collections::VecDeque;

use super::channel::Channel;
use super::link::{Link, Node, Role};
use super::wire::Wire;
use super::{MAX_LINKS, Peer};
use crate::access::Right;
use crate::address::{Address, CBS};
use crate::amqp::{Descriptor, Item, SESSION_FILTER, Value};
use crate::entities::Entities;
use crate::ids::LinkId;
use crate::queue::{Lane, Mode};
use crate::refusal::Refusal;
use crate::time::Millis;

/// The value of `snd-settle-mode` that asks for receive-and-delete.
const SETTLED: u8 = 1;
const DEFAULT_SESSION_WAIT: Millis = 60_000;
/// The Unix epoch in .NET's ticks of 100 ns.
const EPOCH_TICKS: i64 = 621_355_968_000_000_000;
/// The SDKs are told to keep a batch to this even where one message may be larger, as on Azure.
/// It is not enforced, because the JavaScript SDK up to 7.9 fills a batch to the message limit.
const MAX_BATCH_BYTES: u64 = 1 << 20;
const MAX_ATTACH_BYTES: usize = 8 << 10;

/// The client's attach.
#[derive(Clone, Copy)]
struct Attach<'a> {
    name: Value<'a>,
    handle: Value<'a>,
    receives: bool,
    settle_modes: [Value<'a>; 2],
    source: Value<'a>,
    target: Value<'a>,
    delivery_count: Value<'a>,
    properties: Value<'a>,
}

/// What our attach says besides repeating the client's.
enum Answer<'a> {
    Refused,
    Plain,
    /// The largest message that may be sent.
    Limit(u64),
    /// The session, and when its lock ends.
    Session(&'a str, Millis),
}

impl<'a> Attach<'a> {
    fn new(attach: Value<'a>) -> Self {
        let [
            name,
            handle,
            role,
            send,
            receive,
            source,
            target,
            _,
            _,
            delivery_count,
            ..,
            properties,
        ] = attach.fields::<14>();
        let (receives, settle_modes) = (role.is_true(), [send, receive]);
        Self { name, handle, receives, settle_modes, source, target, delivery_count, properties }
    }

    fn saved(mut encoded: &'a [u8]) -> Self {
        Self::new(Value::skim(&mut encoded).expect("it was read once before"))
    }

    /// The address at our end.
    fn address(&self) -> &'a str {
        address_of(if self.receives { self.source } else { self.target }).text().unwrap_or_default()
    }

    fn mode(&self, link: LinkId) -> Mode {
        match self.settle_modes[0].integer() {
            Some(SETTLED) => Mode::ReceiveAndDelete,
            _ => Mode::PeekLock(link.connection),
        }
    }

    fn answer(&self, channel: u16, answer: Answer, wire: &mut Wire) {
        let (mut filter, mut max_message_size, mut properties) =
            (Item::Null, Item::Null, Item::Null);
        let (session, property);
        match answer {
            Answer::Refused | Answer::Plain => {}
            Answer::Limit(bytes) => {
                let batch_bytes = Item::Ulong(bytes.min(MAX_BATCH_BYTES));
                property = [(Item::Symbol("com.microsoft:max-message-batch-size"), batch_bytes)];
                (max_message_size, properties) = (Item::Ulong(bytes), Item::Map(&property));
            }
            Answer::Session(id, until) => {
                let ticks = Item::Long(until * 10_000 + EPOCH_TICKS);
                session = [(Item::Symbol(SESSION_FILTER), Item::Str(id))];
                property = [(Item::Symbol("com.microsoft:locked-until-utc"), ticks)];
                (filter, properties) = (Item::Map(&session), Item::Map(&property));
            }
        }
        let mut source = [Item::Null; 8];
        (source[0], source[7]) = (address_of(self.source).raw(), filter);
        let target = [address_of(self.target).raw()];
        let terminus = |kind, fields| match answer {
            Answer::Refused => Item::Null,
            _ => Item::Composite(kind, fields),
        };
        let fields = [
            self.name.raw(),
            self.handle.raw(),
            Item::Bool(!self.receives),
            self.settle_modes[0].raw(),
            self.settle_modes[1].raw(),
            terminus(Descriptor::Source, &source),
            terminus(Descriptor::Target, &target),
            Item::Null,
            Item::Null,
            if self.receives { Item::Uint(0) } else { Item::Null },
            max_message_size,
            Item::Null,
            Item::Null,
            properties,
        ];
        wire.frame(channel, Descriptor::Attach, &fields);
    }
}

fn address_of(terminus: Value) -> Value {
    let [address] = terminus.fields();
    address
}

impl Channel {
    pub(super) fn handle_attach(
        &mut self,
        performative: Value,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Result<(), Refusal> {
        let attach = Attach::new(performative);
        let handle = (attach.handle.integer().filter(|handle| !self.links.contains_key(handle)))
            .ok_or(Refusal::Protocol("the link's handle is missing or in use"))?;
        if peer.links == MAX_LINKS || performative.encoded().len() > MAX_ATTACH_BYTES {
            return Err(Refusal::Limit("there are too many links, or the attach is too large"));
        }
        let mut link = Link {
            id: LinkId { connection: peer.id, channel: self.window.channel, handle },
            node: None,
            delivery_count: attach
                .delivery_count
                .integer()
                .filter(|_| !attach.receives)
                .unwrap_or(0),
            credit: 0,
            draining: false,
            enlisted: false,
            role: Role::Detached,
        };
        if let Err(refusal) = link.open(performative, peer, entities) {
            entities.tally[refusal.metric()] += 1.0;
            link.node = None;
            attach.answer(link.id.channel, Answer::Refused, &mut peer.wire);
            link.write_detach(Some(&refusal), &mut peer.wire);
        }
        link.top_up(&self.window, &mut peer.wire);
        link.enlist(entities);
        self.links.insert(handle, link);
        peer.links += 1;
        Ok(())
    }
}

impl Link {
    /// Gives the link its role and answers the attach, unless it must wait for a session.
    fn open(
        &mut self,
        performative: Value,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Result<(), Refusal> {
        let attach = Attach::new(performative);
        if attach.target.descriptor() == Some(Descriptor::Coordinator) {
            return Err(Refusal::Unsupported("transactions".into()));
        }
        if attach.properties.find("com.microsoft:transfer-destination-address").is_some() {
            return Err(Refusal::Unsupported("forwarding (send-via)".into()));
        }
        let address = Address::parse(attach.address())?;
        let right = match (address.management || address.path == CBS, attach.receives) {
            (true, _) => Right::Any,
            (false, true) => Right::Listen,
            (false, false) => Right::Send,
        };
        if address.path != CBS {
            // Rights come first, so that a stranger cannot learn which queues there are.
            peer.grants.check(&address, right)?;
            let node = Node { queue: entities.find(&address)?, address, right };
            node.check(&peer.grants, entities)?;
            self.node = Some(node);
        }

        let (role, answer) = match &self.node {
            Some(node) if right == Right::Listen => {
                let node = node.clone();
                return self.open_consumer(performative, &node, peer, entities);
            }
            Some(node) if right == Right::Send && node.address.dead_letters => {
                return Err(Refusal::NotAllowed("a dead-letter queue takes no sends"));
            }
            Some(node) if right == Right::Send => {
                let limit = entities.desk(node.queue).queue.config().max_message_bytes;
                (Role::Producer(None), Answer::Limit(limit))
            }
            _ if attach.receives => {
                let names = [attach.name, address_of(attach.target)]
                    .map(|name| name.text().unwrap_or_default().to_owned());
                (Role::Replies { names, pending: VecDeque::new() }, Answer::Plain)
            }
            _ => (Role::Producer(None), Answer::Plain),
        };
        self.role = role;
        attach.answer(self.id.channel, answer, &mut peer.wire);
        Ok(())
    }

    fn open_consumer(
        &mut self,
        performative: Value,
        node: &Node,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Result<(), Refusal> {
        let attach = Attach::new(performative);
        let [.., filters] = attach.source.fields::<8>();
        let desk = entities.desk(node.queue);
        let has_sessions = desk.queue.config().requires_session && !node.address.dead_letters;
        match (filters.find(SESSION_FILTER).map(Value::text), has_sessions) {
            (None, true) => Err(Refusal::NotAllowed("the queue requires a session receiver")),
            (Some(_), false) => Err(Refusal::NotAllowed("the queue does not have sessions")),
            (Some(Some(session)), true) => self.take_session(attach, session, peer, entities),
            (Some(None), true) => {
                let wait = attach.properties.get("com.microsoft:timeout").integer::<u32>();
                let until = desk.now + wait.map_or(DEFAULT_SESSION_WAIT, Millis::from);
                peer.review_at = peer.review_at.min(until);
                self.role =
                    Role::AwaitingSession { attach: performative.encoded().to_vec(), until };
                Ok(())
            }
            (None, false) => {
                let lane = if node.address.dead_letters { Lane::DEAD_LETTERS } else { Lane::MAIN };
                self.role = Role::Consumer { lane, mode: attach.mode(self.id) };
                attach.answer(self.id.channel, Answer::Plain, &mut peer.wire);
                Ok(())
            }
        }
    }

    /// Gives the next free session to a link that is waiting for one.
    pub(super) fn take_free_session(
        &mut self,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Result<(), Refusal> {
        let (Role::AwaitingSession { attach, .. }, Some(node)) = (&self.role, &self.node) else {
            return Ok(());
        };
        let session =
            entities.desk(node.queue).queue.next_free_session().ok_or(Refusal::NoSession)?;
        self.take_session(Attach::saved(&attach.clone()), &session, peer, entities)
    }

    fn take_session(
        &mut self,
        attach: Attach,
        session: &str,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Result<(), Refusal> {
        let desk = entities.desk(self.node.as_ref().expect("a receiver has a queue").queue);
        let (lane, until) = desk.queue.accept_session(session, self.id, desk.now)?;
        self.role = Role::Consumer { lane, mode: attach.mode(self.id) };
        attach.answer(self.id.channel, Answer::Session(session, until), &mut peer.wire);
        Ok(())
    }

    /// Answers an attach that was left waiting, as the first half of refusing it.
    pub(super) fn refuse_saved(&self, attach: &[u8], wire: &mut Wire) {
        Attach::saved(attach).answer(self.id.channel, Answer::Refused, wire);
    }
}
