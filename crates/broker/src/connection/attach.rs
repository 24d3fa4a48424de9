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
use crate::queue::Mode;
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
/// The link property by which a sender attaches to one entity, and sends through it to another.
const SEND_VIA: &str = "com.microsoft:transfer-destination-address";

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

    fn is_for_coordinator(&self) -> bool {
        !self.receives && self.target.descriptor() == Some(Descriptor::Coordinator)
    }

    fn session_filter(&self) -> Option<Value<'a>> {
        let [.., filters] = self.source.fields::<8>();
        filters.find(SESSION_FILTER)
    }

    /// A session's id in the form in which it was asked for. The Go SDK sends a described value,
    /// and ends its connection unless it gets one back. The others send and expect a bare string.
    fn encode_session(&self, id: &str) -> Vec<u8> {
        let asked = self.session_filter().filter(|filter| filter.descriptor().is_some());
        let mut encoded = asked.map_or(Vec::new(), |filter| filter.split_descriptor().0.to_vec());
        Item::Str(id).write(&mut encoded);
        encoded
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
        let (encoded, session, property);
        match answer {
            Answer::Refused | Answer::Plain => {}
            Answer::Limit(bytes) => {
                let batch_bytes = Item::Ulong(bytes.min(MAX_BATCH_BYTES));
                property = [(Item::Symbol("com.microsoft:max-message-batch-size"), batch_bytes)];
                (max_message_size, properties) = (Item::Ulong(bytes), Item::Map(&property));
            }
            Answer::Session(id, until) => {
                let ticks = Item::Long(until * 10_000 + EPOCH_TICKS);
                encoded = self.encode_session(id);
                session = [(Item::Symbol(SESSION_FILTER), Item::Raw(&encoded))];
                property = [(Item::Symbol("com.microsoft:locked-until-utc"), ticks)];
                (filter, properties) = (Item::Map(&session), Item::Map(&property));
            }
        }
        let mut source = [Item::Null; 8];
        (source[0], source[7]) = (address_of(self.source).raw(), filter);
        let target = [address_of(self.target).raw()];
        let terminus = |kind, fields| match answer {
            Answer::Refused => Item::Null,
            _ if kind == Descriptor::Target && self.is_for_coordinator() => self.target.raw(),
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
            entities.count(refusal.metric(), 1.0);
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
        if attach.is_for_coordinator() {
            // It needs no right of its own, since each operation in a transaction needs one.
            self.role = Role::Producer { arrival: None, is_coordinator: true };
            attach.answer(self.id.channel, Answer::Plain, &mut peer.wire);
            return Ok(());
        }
        let address = Address::parse(attach.address())?;
        let right = match (address.management || address.path == CBS, attach.receives) {
            (true, _) => Right::Any,
            (false, true) => Right::Listen,
            (false, false) => Right::Send,
        };
        if address.path != CBS {
            self.node = Some(Node::find(address, right, &peer.grants, entities)?);
        } else if !attach.receives && *peer.token_link.get_or_insert(self.id) != self.id {
            return Err(Refusal::NotAllowed("the connection has a link to $cbs already"));
        }
        // Any entities can share a transaction here, so the message goes straight to where it is for.
        if let Some(destination) = attach.properties.get(SEND_VIA).text()
            && right == Right::Send
        {
            let destination = Address::parse(destination)?;
            self.node = Some(Node::find(destination, right, &peer.grants, entities)?);
        }

        let producer = Role::Producer { arrival: None, is_coordinator: false };
        let (role, answer) = match &self.node {
            Some(node) if right == Right::Listen => {
                let node = node.clone();
                return self.open_consumer(performative, &node, peer, entities);
            }
            Some(node) if right == Right::Send => {
                (producer, Answer::Limit(entities.config(node.entity).max_message_bytes))
            }
            _ if attach.receives => {
                let names = [attach.name, address_of(attach.target)]
                    .map(|name| name.text().unwrap_or_default().to_owned());
                (Role::Replies { names, pending: VecDeque::new() }, Answer::Plain)
            }
            _ => (producer, Answer::Plain),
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
        let lane = node.address.lane;
        let has_sessions =
            entities.config(node.entity).requires_session && !lane.holds_dead_letters();
        match (attach.session_filter().map(Value::text), has_sessions) {
            (None, true) => Err(Refusal::NeedsSessionReceiver),
            (Some(_), false) => Err(Refusal::NotAllowed("the entity does not have sessions")),
            (Some(Some(session)), true) => self.take_session(attach, session, peer, entities),
            (Some(None), true) => {
                let wait = attach.properties.get("com.microsoft:timeout").integer::<u32>();
                let until = entities.now + wait.map_or(DEFAULT_SESSION_WAIT, Millis::from);
                peer.review_at = peer.review_at.min(until);
                self.role =
                    Role::AwaitingSession { attach: performative.encoded().to_vec(), until };
                Ok(())
            }
            (None, false) => {
                self.role = Role::Consumer { lane, mode: attach.mode(self.id), name: None };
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
        let session = entities.queue(node.entity).next_free_session().ok_or(Refusal::NoSession)?;
        self.take_session(Attach::saved(&attach.clone()), &session, peer, entities)
    }

    fn take_session(
        &mut self,
        attach: Attach,
        session: &str,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Result<(), Refusal> {
        let entity = self.node.as_ref().expect("a receiver has an entity").entity;
        let (lane, until) = entities.queue(entity).accept_session(session, self.id)?;
        let name = attach.name.text().unwrap_or_default();
        peer.sessions.insert(name.to_owned(), session.to_owned());
        self.role = Role::Consumer { lane, mode: attach.mode(self.id), name: Some(name.into()) };
        attach.answer(self.id.channel, Answer::Session(session, until), &mut peer.wire);
        Ok(())
    }

    /// Answers an attach that was left waiting, as the first half of refusing it.
    pub(super) fn refuse_saved(&self, attach: &[u8], wire: &mut Wire) {
        Attach::saved(attach).answer(self.id.channel, Answer::Refused, wire);
    }
}
