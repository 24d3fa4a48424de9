//! Transfers from the client: putting them together, and passing on what they carry.

use super::Peer;
use super::channel::{Channel, NO_LINK};
use super::coordinator::split_state;
use super::link::{Link, Role};
use super::window::Window;
use super::wire::{Settled, Wire};
use crate::access::Right;
use crate::amqp::frame::Frame;
use crate::amqp::{BATCH_FORMAT, Descriptor, Item, Message};
use crate::entities::{Entities, Transaction};
use crate::refusal::Refusal;
use crate::store::EntityKey;

/// A sender's credit is restored to this once half is used.
const CREDIT: u32 = 8192;
/// What a batch's envelope or a request may add to what it carries, and all that a token may be.
/// The queue holds what is carried to its exact limit.
const WRAPPING_BYTES: usize = 64 << 10;
/// A large message is in memory this many times, on its way in and out.
const MESSAGE_COPIES: usize = 3;
/// Azure's limit.
const MAX_BATCH_MESSAGES: usize = 4500;

/// A delivery whose frames are arriving.
pub(super) struct Arrival {
    id: u32,
    format: u32,
    settled: bool,
    transaction: Option<Vec<u8>>,
    length: usize,
    /// Its frames so far, or why they are being thrown away.
    bytes: Result<Vec<u8>, Refusal>,
}

impl Arrival {
    pub(super) fn held_bytes(&self) -> usize {
        self.bytes.as_ref().map_or(0, Vec::len)
    }

    fn extend(&mut self, payload: &[u8], limit: u64, entities: &Entities) {
        self.length += payload.len();
        let carried = self.length.saturating_sub(WRAPPING_BYTES);
        match &mut self.bytes {
            _ if carried as u64 > limit => self.bytes = Err(Refusal::TooLarge(limit)),
            Ok(bytes) if carried == 0 || self.length <= entities.allowance.room() / 2 => {
                bytes.extend_from_slice(payload);
            }
            // Trying again would not help.
            _ if self.length * MESSAGE_COPIES > entities.allowance.capacity() => {
                self.bytes = Err(Refusal::TooFewUnits);
            }
            _ => self.bytes = Err(Refusal::Busy),
        }
    }
}

impl Link {
    pub(super) fn top_up(&mut self, window: &Window, wire: &mut Wire) {
        if matches!(self.role, Role::Producer { .. }) && self.credit <= CREDIT / 2 {
            self.credit = CREDIT;
            window.write_flow(Some(self), wire);
        }
    }
}

impl Channel {
    pub(super) fn handle_transfer(
        &mut self,
        frame: &Frame,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Result<(), Refusal> {
        let [handle, id, _, format, settled, more, _, state, _, aborted] =
            frame.performative.fields();
        self.window.next_incoming = self.window.next_incoming.wrapping_add(1);
        let link =
            handle.integer().and_then(|handle| self.links.get_mut(&handle)).ok_or(NO_LINK)?;
        let under_way = match &mut link.role {
            Role::Producer { arrival, .. } => arrival,
            Role::Detached => return Ok(()),
            _ => return Err(Refusal::Protocol("a receiver may not send")),
        };
        let is_whole = under_way.is_none() && !more.is_true();
        let mut arrival = match under_way.take() {
            Some(arrival) => arrival,
            None => Arrival {
                id: id.integer().ok_or(Refusal::Protocol("a delivery needs an id"))?,
                format: format.integer().unwrap_or(0),
                settled: false,
                transaction: None,
                length: 0,
                bytes: Ok(Vec::new()),
            },
        };
        arrival.settled |= settled.is_true();
        if let (Some(transaction), _) = split_state(state) {
            arrival.transaction = Some(transaction.to_vec());
        }
        if !is_whole {
            let node = link.node.as_ref();
            let limit = node.map_or(0, |node| entities.config(node.entity).max_message_bytes);
            arrival.extend(frame.payload, limit, entities);
        }
        if more.is_true() && !aborted.is_true() {
            *under_way = Some(arrival);
            return Ok(());
        }
        link.delivery_count = link.delivery_count.wrapping_add(1);
        link.credit = link.credit.saturating_sub(1);
        link.top_up(&self.window, &mut peer.wire);
        if aborted.is_true() {
            return Ok(());
        }

        let (handle, whole) = (link.id.handle, is_whole.then_some(frame.payload));
        self.handle_arrival(handle, arrival, whole, peer, entities)
    }

    /// Acts on a delivery that has ended. If it came in one frame, that is `whole`.
    fn handle_arrival(
        &mut self,
        handle: u32,
        Arrival { id, format, settled, transaction, bytes, .. }: Arrival,
        whole: Option<&[u8]>,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Result<(), Refusal> {
        let joined;
        let bytes = match bytes {
            Ok(bytes) => {
                joined = bytes;
                Ok(whole.unwrap_or(&joined))
            }
            Err(refusal) => Err(refusal),
        };
        let (link, transaction) = (&self.links[&handle], transaction.as_deref());
        let range =
            Settled { channel: self.window.channel, as_receiver: true, first: id, last: id };
        let acknowledge = |refusal: Option<&Refusal>, wire: &mut Wire| match (refusal, transaction)
        {
            _ if settled => {}
            (Some(refusal), _) => wire.reject(range, refusal),
            (None, Some(id)) => wire.settle_in(id, range, Descriptor::Accepted),
            (None, None) => wire.accept(range),
        };
        if let Some(node) = link.node.as_ref().filter(|node| node.right == Right::Send) {
            let outcome = bytes.and_then(|bytes| {
                let within = peer.coordinator.find(transaction, entities.now)?;
                send(node.entity, bytes, format, within, entities)
            });
            entities.count_request(node.entity, &outcome);
            acknowledge(outcome.as_ref().err(), &mut peer.wire);
            return Ok(());
        }

        let request = bytes.and_then(|bytes| Ok(Message::read(bytes)?));
        if matches!(link.role, Role::Producer { is_coordinator: true, .. }) {
            match request.and_then(|it| peer.coordinator.handle(link.id, &it, entities)) {
                Ok(Some(id)) => peer.wire.settle(range, Descriptor::Declared, &[Item::Binary(&id)]),
                outcome => acknowledge(outcome.as_ref().err(), &mut peer.wire),
            }
            return Ok(());
        }
        acknowledge(request.as_ref().err(), &mut peer.wire);
        let Ok(request) = request else { return Ok(()) };
        self.handle_request(link.node.clone(), &request, transaction, peer, entities)
    }
}

fn send(
    entity: EntityKey,
    bytes: &[u8],
    format: u32,
    transaction: Option<&mut Transaction>,
    entities: &mut Entities,
) -> Result<(), Refusal> {
    let message = Message::read(bytes)?;
    match format {
        0 => entities.send(entity, &[message], transaction),
        BATCH_FORMAT => {
            let sections = message.body_sections().map(|section| section.binary());
            entities.send(entity, &read_batch(sections)?, transaction)
        }
        _ => Err(Refusal::Unsupported(format!("the message format {format:#x}"))),
    }
}

pub(super) fn read_batch<'a>(
    messages: impl Iterator<Item = Option<&'a [u8]>>,
) -> Result<Vec<Message<'a>>, Refusal> {
    (messages.enumerate())
        .map(|(index, bytes)| match index {
            MAX_BATCH_MESSAGES => Err(Refusal::Limit("a batch is 4,500 messages at most")),
            _ => Ok(Message::read(bytes.ok_or(Refusal::Malformed)?)?),
        })
        .collect()
}
