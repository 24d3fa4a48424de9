//! One client's AMQP connection, as a state machine from bytes in to bytes out.
//!
//! AMQP's sessions are called channels here, because Service Bus has sessions of its own.

mod attach;
mod channel;
mod consume;
mod coordinator;
mod link;
mod management;
mod outgoing;
mod produce;
mod requests;
mod rules;
mod window;
mod wire;

use std::collections::{BTreeMap, HashMap};

use crate::access::{Grants, Right};
use crate::amqp::frame::{self, AMQP_HEADER, Frame, SASL_HEADER};
use crate::amqp::{Descriptor, Item, Message, Value};
use crate::entities::Entities;
use crate::ids::{ConnectionId, LinkId};
use crate::queue::{Mode, Settlement};
use crate::refusal::Refusal;
use crate::time::{Millis, NEVER};
use crate::{RuleRefusal, Ticket};
use channel::Channel;
use coordinator::Coordinator;
use link::Role;
use requests::Reply;
use rules::Awaited;
use wire::Wire;

/// As on Azure, a client has this long to show a key or a token.
const AUTHENTICATION_TIMEOUT: Millis = 20_000;
/// All that a client may send until then, which bounds whatever else it could make us hold.
const STRANGER_BYTES: usize = 32 << 10;
/// Azure's idle time-out. A silent client gets a little longer than it is told.
const IDLE_TIMEOUT: Millis = 240_000;
const IDLE_GRACE: Millis = 60_000;
/// A client that reads nothing for this long, with output waiting, is dropped. The Python SDK does
/// not read while it handles a message, and this is the longest that a lock lasts.
const STALL_TIMEOUT: Millis = 300_000;
/// A connection that has written this lately is likely to need its buffer again.
const KEEP_BUFFER: Millis = 50;
const MAX_CHANNEL: u16 = 4999;
const MAX_LINKS: usize = 10_000;
/// While memory is short, a connection is dropped if it sits on this much for this long.
const HOARD_BYTES: usize = 4 << 10;
const HOARD_TIMEOUT: Millis = 1000;
/// A receiver that is behind with its reading holds little, and may only be busy.
const RECEIVER_HOARD_TIMEOUT: Millis = 60_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    FirstHeader,
    Sasl,
    SecondHeader,
    AwaitingOpen,
    Open,
    Closed,
}

pub(crate) struct Connection {
    phase: Phase,
    /// The start of a frame whose rest has not arrived.
    partial: Vec<u8>,
    channels: BTreeMap<u16, Channel>,
    peer: Peer,
    /// What it may still send without authenticating, or `None` once it has.
    stranger_bytes: Option<usize>,
    opened_at: Millis,
    last_input: Millis,
    /// When output last moved, or there last was none.
    last_progress: Millis,
    last_output: Millis,
    /// When it last caught up, held no large buffer, or memory was not short.
    last_light: Millis,
    heartbeat_interval: Millis,
}

/// The part of a connection that its channels work on.
struct Peer {
    id: ConnectionId,
    wire: Wire,
    grants: Grants,
    links: usize,
    coordinator: Coordinator,
    awaited: Vec<Awaited>,
    /// The link on which tokens are shown. Azure allows one at a time.
    token_link: Option<LinkId>,
    /// The session that each receiver holds, by the link's name. The Go SDK's requests give that.
    sessions: HashMap<String, String>,
    /// Whether a link is waiting for output to drain.
    blocked: bool,
    /// When a token expires or a wait for a session ends, whichever is first.
    review_at: Millis,
}

impl Connection {
    pub(crate) fn new(id: ConnectionId, now: Millis) -> Self {
        Self {
            phase: Phase::FirstHeader,
            partial: Vec::new(),
            channels: BTreeMap::new(),
            peer: Peer {
                id,
                wire: Wire::default(),
                grants: Grants::default(),
                links: 0,
                coordinator: Coordinator::default(),
                awaited: Vec::new(),
                token_link: None,
                sessions: HashMap::new(),
                blocked: false,
                review_at: NEVER,
            },
            stranger_bytes: Some(STRANGER_BYTES),
            opened_at: now,
            last_input: now,
            last_progress: now,
            last_output: now,
            last_light: now,
            heartbeat_interval: NEVER,
        }
    }

    pub(crate) fn is_stranger(&self) -> bool {
        self.stranger_bytes.is_some() && !self.is_closed()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    pub(crate) fn wants_input(&self) -> bool {
        !self.is_closed() && !self.peer.wire.is_overflowing()
    }

    pub(crate) fn output(&self) -> &[u8] {
        self.peer.wire.pending()
    }

    /// Whether its new output is nothing but messages under a lock.
    pub(crate) fn only_lends(&self) -> bool {
        self.peer.wire.only_lends
    }

    pub(crate) fn handle_input(&mut self, bytes: &[u8], entities: &mut Entities) {
        self.last_input = entities.now;
        let outcome = self.consume_joined(bytes, entities).and_then(|()| self.ration(bytes.len()));
        if let Err(refusal) = outcome {
            return self.close(Some(refusal), entities);
        }
        self.peer.wire.flush();
        self.resume(entities);
    }

    /// Takes note that output was written. Returns whether there is new output as a result.
    pub(crate) fn handle_written(&mut self, bytes: usize, entities: &mut Entities) -> bool {
        self.peer.wire.advance(bytes);
        if bytes > 0 {
            self.last_output = entities.now;
            self.last_progress = entities.now;
        }
        let before = self.output().len();
        if bytes > 0 && before == 0 {
            self.last_light = entities.now;
        }
        self.resume(entities);
        self.output().len() > before
    }

    /// Acts on deadlines. Returns whether there is output, or the connection has closed.
    pub(crate) fn handle_tick(&mut self, entities: &mut Entities) -> bool {
        let now = entities.now;
        if self.output().is_empty() {
            self.last_progress = now;
            if now - self.last_output >= KEEP_BUFFER || entities.allowance.memory_is_short() {
                self.peer.wire.shrink();
            }
        }
        self.partial.shrink_to_fit();
        self.peer.coordinator.expire(now);
        self.peer.awaited.retain(|awaited| now < awaited.until);
        if !entities.allowance.memory_is_short() || self.held_bytes() < HOARD_BYTES {
            self.last_light = now;
        }
        let refusal = if self.is_stranger() && now - self.opened_at >= AUTHENTICATION_TIMEOUT {
            Some(Refusal::Unauthorized("no key or token was shown in time"))
        } else if now - self.last_input >= IDLE_TIMEOUT + IDLE_GRACE {
            Some(Refusal::Forced("it was idle for too long"))
        } else if now - self.last_progress >= STALL_TIMEOUT {
            Some(Refusal::Forced("the client stopped reading"))
        } else if self.last_light < now && now - self.last_light >= self.hoard_timeout() {
            Some(Refusal::Forced("it was too slow while memory was short"))
        } else {
            None
        };
        if refusal.is_some() {
            self.close(refusal, entities);
        } else if now >= self.peer.review_at {
            self.review(entities);
        }
        if self.peer.blocked {
            self.channels.values_mut().for_each(|channel| channel.forget_lapsed(entities));
        }
        self.resume(entities);
        if self.output().is_empty() && now - self.last_output >= self.heartbeat_interval {
            self.peer.wire.raw(frame::HEARTBEAT);
        }
        self.is_closed() || !self.output().is_empty()
    }

    /// Detaches the links that the keys, the queues or the time no longer allow.
    pub(crate) fn review(&mut self, entities: &mut Entities) {
        self.peer.review_at = self.peer.grants.review(&entities.keys, entities.now);
        for channel in self.channels.values_mut() {
            channel.review(&mut self.peer, entities);
        }
    }

    /// Gives a waiting receiver its next message or session. Returns the bytes that this added.
    pub(crate) fn serve(&mut self, link: LinkId, entities: &mut Entities) -> usize {
        let channel = self.channels.get_mut(&link.channel);
        channel.map_or(0, |channel| channel.serve(link.handle, &mut self.peer, entities))
    }

    /// Replies to a request to change rules, if its client is still there to hear it.
    pub(crate) fn handle_rule_answer(
        &mut self,
        ticket: Ticket,
        outcome: Result<(), RuleRefusal>,
        entities: &mut Entities,
    ) {
        let awaited = self.peer.awaited.extract_if(.., |it| it.ticket == ticket).next();
        if let Some(Awaited { channel, node, request, .. }) = awaited
            && let Some(channel) = self.channels.get_mut(&channel)
            && let Ok(request) = Message::skim(&request)
            && node.check(Right::Any, &self.peer.grants, entities).is_ok()
        {
            let outcome = outcome.map(|()| Reply::empty(200)).map_err(Refusal::Rule);
            // It fails only if the client has given up the link, or reads no replies.
            let _ = channel.reply(Some(&node), &request, outcome, &mut self.peer, entities);
        }
    }

    pub(crate) fn detach(&mut self, link: LinkId, refusal: Refusal, entities: &mut Entities) {
        if let Some(channel) = self.channels.get_mut(&link.channel) {
            channel.detach(link.handle, Some(refusal), &mut self.peer, entities);
        }
    }

    /// Ends the connection, and gives back all that it held.
    pub(crate) fn close(&mut self, refusal: Option<Refusal>, entities: &mut Entities) {
        match std::mem::replace(&mut self.phase, Phase::Closed) {
            Phase::Closed => return,
            Phase::Open => {
                let error = refusal.as_ref().map(Refusal::encode);
                let fields = [error.as_deref().map_or(Item::Null, Item::Raw)];
                self.peer.wire.frame(0, Descriptor::Close, &fields);
            }
            _ => {}
        }
        for channel in std::mem::take(&mut self.channels).into_values() {
            channel.end(&mut self.peer, entities);
        }
        self.peer.wire.withdraw_unsent();
        entities.end_locks(self.peer.id, Settlement::Release);
    }

    /// The socket has ended. A client that did not close first may have crashed on a message, so
    /// its deliveries count as failed, and a crash loop ends in the dead-letter queue.
    pub(crate) fn handle_disconnection(&mut self, entities: &mut Entities) {
        if !self.is_closed() {
            entities.end_locks(self.peer.id, Settlement::Abandon);
            self.close(None, entities);
        }
    }

    fn held_bytes(&self) -> usize {
        let in_channels: usize = self.channels.values().map(Channel::held_bytes).sum();
        self.partial.capacity() + self.output().len() + in_channels
    }

    fn hoard_timeout(&self) -> Millis {
        let is_behind = |it: &&Channel| !self.output().is_empty() || it.window.held_bytes() > 0;
        let links = self.channels.values().filter(is_behind).flat_map(|it| it.links.values());
        let timeouts = links.filter_map(|link| match link.role {
            // What it has been sent and has not read would be lost with its connection.
            Role::Consumer { mode: Mode::ReceiveAndDelete, .. } => Some(NEVER),
            Role::Consumer { .. } => Some(RECEIVER_HOARD_TIMEOUT),
            _ => None,
        });
        timeouts.max().unwrap_or(HOARD_TIMEOUT)
    }

    /// Lets blocked links go on, if there is room for their output now.
    fn resume(&mut self, entities: &mut Entities) {
        if !self.peer.wire.is_congested(entities.allowance.room())
            && std::mem::take(&mut self.peer.blocked)
        {
            for channel in self.channels.values_mut() {
                channel.resume(&mut self.peer, entities);
            }
        }
    }

    fn ration(&mut self, bytes: usize) -> Result<(), Refusal> {
        if let Some(left) = self.stranger_bytes {
            let refusal = Refusal::Unauthorized("too much was sent without a key or token");
            self.stranger_bytes = match self.peer.grants.is_empty() {
                true => Some(left.checked_sub(bytes).ok_or(refusal)?),
                false => None,
            };
        }
        Ok(())
    }

    /// Finishes the frame that was begun before, handles what follows, and keeps what is left.
    fn consume_joined(&mut self, mut input: &[u8], entities: &mut Entities) -> Result<(), Refusal> {
        let mut partial = std::mem::take(&mut self.partial);
        while !partial.is_empty() && !input.is_empty() && !self.is_closed() {
            let (more, rest) = input.split_at(Frame::missing_bytes(&partial).min(input.len()));
            partial.extend_from_slice(more);
            input = rest;
            let mut unhandled = &partial[..];
            self.consume(&mut unhandled, entities)?;
            partial.drain(..partial.len() - unhandled.len());
        }
        self.consume(&mut input, entities)?;
        partial.extend_from_slice(input);
        self.partial = partial;
        Ok(())
    }

    /// Handles every whole header and frame at the front of `input`.
    fn consume(&mut self, input: &mut &[u8], entities: &mut Entities) -> Result<(), Refusal> {
        loop {
            match self.phase {
                Phase::Closed => return Ok(()),
                Phase::FirstHeader | Phase::SecondHeader => {
                    let Some(header) = input.split_off(..AMQP_HEADER.len()) else { return Ok(()) };
                    self.handle_header(header)?;
                }
                _ => {
                    let Some(frame) = Frame::read(input)? else { return Ok(()) };
                    self.handle_frame(&frame, entities)?;
                }
            }
        }
    }

    fn handle_header(&mut self, header: &[u8]) -> Result<(), Refusal> {
        let wire = &mut self.peer.wire;
        if header == AMQP_HEADER {
            wire.raw(AMQP_HEADER);
            self.phase = Phase::AwaitingOpen;
            return Ok(());
        }
        wire.raw(SASL_HEADER);
        if header != SASL_HEADER || self.phase == Phase::SecondHeader {
            return Err(Refusal::Malformed);
        }
        let mechanisms = ["MSSBCBS", "ANONYMOUS", "PLAIN"].map(Item::Symbol);
        wire.frame(0, Descriptor::SaslMechanisms, &[Item::Array(&mechanisms)]);
        self.phase = Phase::Sasl;
        Ok(())
    }

    fn handle_frame(&mut self, frame: &Frame, entities: &mut Entities) -> Result<(), Refusal> {
        let (number, performative) = (frame.channel, frame.performative);
        let Some(descriptor) = performative.descriptor() else { return Ok(()) };
        let no_channel = Refusal::Protocol("no session has begun on that channel");
        match (self.phase, descriptor) {
            (Phase::Sasl, Descriptor::SaslInit) => self.handle_sasl(performative, entities)?,
            (Phase::AwaitingOpen, Descriptor::Open) => self.handle_open(performative),
            (Phase::Open, Descriptor::Close) => self.close(None, entities),
            (Phase::Open, Descriptor::Begin) => {
                if number > MAX_CHANNEL || self.channels.contains_key(&number) {
                    return Err(Refusal::Protocol("that channel is in use or out of range"));
                }
                self.channels.insert(number, Channel::begin(number, performative, &mut self.peer));
            }
            (Phase::Open, Descriptor::End) => {
                self.channels.remove(&number).ok_or(no_channel)?.end(&mut self.peer, entities);
                self.peer.wire.frame(number, Descriptor::End, &[]);
            }
            (Phase::Open, _) => {
                let channel = self.channels.get_mut(&number).ok_or(no_channel)?;
                channel.handle_frame(frame, &mut self.peer, entities)?;
            }
            _ => return Err(Refusal::Protocol("that frame is out of order")),
        }
        Ok(())
    }

    fn handle_sasl(&mut self, init: Value, entities: &Entities) -> Result<(), Refusal> {
        let [mechanism, response] = init.fields();
        let outcome = match mechanism.text() {
            // Both leave it to a token on the `$cbs` link.
            Some("ANONYMOUS" | "MSSBCBS") => Ok(()),
            Some("PLAIN") => {
                let mut parts = response.body().splitn(3, |&byte| byte == 0).skip(1);
                let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
                self.peer.grants.add_key(&entities.keys, &name, parts.next().unwrap_or_default())
            }
            _ => Err(Refusal::Unauthorized("that SASL mechanism was not offered")),
        };
        self.peer.wire.frame(0, Descriptor::SaslOutcome, &[Item::Ubyte(outcome.is_err().into())]);
        self.phase = Phase::SecondHeader;
        outcome
    }

    fn handle_open(&mut self, open: Value) {
        let [_, _, max_frame_size, _, idle_timeout] = open.fields();
        self.peer.wire.limit_frames(max_frame_size.integer());
        if let Some(timeout @ 1..) = idle_timeout.integer::<Millis>() {
            self.heartbeat_interval = timeout / 3;
        }
        let fields = [
            Item::Str("autobus"),
            Item::Null,
            Item::Uint(frame::MAX_BYTES as u32),
            Item::Ushort(MAX_CHANNEL),
            Item::Uint(IDLE_TIMEOUT as u32),
        ];
        self.peer.wire.frame(0, Descriptor::Open, &fields);
        self.phase = Phase::Open;
    }
}
