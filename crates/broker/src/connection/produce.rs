//! Transfers from the client: putting them together, and storing the messages in them.

use super::Peer;
use super::channel::{Channel, NO_LINK};
use super::link::{Link, Role};
use super::window::Window;
use super::wire::{Settled, Wire};
use crate::Metric;
use crate::access::Right;
use crate::amqp::frame::Frame;
use crate::amqp::{BATCH_FORMAT, Descriptor, Item, Message};
use crate::entities::{Desk, Entities};
use crate::refusal::Refusal;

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
            Err(Refusal::Unsupported(_)) => {}
            _ if carried as u64 > limit => self.bytes = Err(Refusal::TooLarge(limit)),
            Ok(bytes) if carried == 0 || self.length <= entities.room / 2 => {
                bytes.extend_from_slice(payload);
            }
            // Trying again would not help.
            _ if self.length * MESSAGE_COPIES > entities.capacity => {
                self.bytes = Err(Refusal::TooFewUnits);
            }
            _ => self.bytes = Err(Refusal::Busy),
        }
    }
}

impl Link {
    pub(super) fn top_up(&mut self, window: &Window, wire: &mut Wire) {
        if matches!(self.role, Role::Producer(_)) && self.credit <= CREDIT / 2 {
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
            Role::Producer(under_way) => under_way,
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
                length: 0,
                bytes: Ok(Vec::new()),
            },
        };
        arrival.settled |= settled.is_true();
        if state.descriptor() == Some(Descriptor::TransactionalState) {
            arrival.bytes = Err(Refusal::Unsupported("transactions".into()));
        }
        let queue =
            link.node.as_ref().filter(|node| node.right == Right::Send).map(|node| node.queue);
        if !is_whole {
            let limit = link
                .node
                .as_ref()
                .map_or(0, |node| entities.desk(node.queue).queue.config().max_message_bytes);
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

        let Arrival { id, format, settled, bytes, .. } = arrival;
        let joined;
        let bytes = match bytes {
            Ok(_) if is_whole => Ok(frame.payload),
            Ok(bytes) => {
                joined = bytes;
                Ok(&joined[..])
            }
            Err(refusal) => Err(refusal),
        };
        let range =
            Settled { channel: self.window.channel, as_receiver: true, first: id, last: id };
        let acknowledge = |outcome: Result<(), &Refusal>, wire: &mut Wire| match outcome {
            _ if settled => {}
            Ok(()) => wire.accept(range),
            Err(refusal) => {
                wire.settle(range, Descriptor::Rejected, &[Item::Raw(&refusal.encode())])
            }
        };
        if let Some(queue) = queue {
            let mut desk = entities.desk(queue);
            let outcome = bytes.and_then(|bytes| send(bytes, format, &mut desk));
            acknowledge(desk.count(outcome).as_ref().copied(), &mut peer.wire);
            return Ok(());
        }
        let node = link.node.clone();
        let request = bytes.and_then(|bytes| Ok(Message::read(bytes)?));
        acknowledge(request.as_ref().map(drop), &mut peer.wire);
        request.map_or(Ok(()), |request| self.handle_request(node, &request, peer, entities))
    }
}

fn send(bytes: &[u8], format: u32, desk: &mut Desk) -> Result<(), Refusal> {
    let message = Message::read(bytes)?;
    match format {
        0 => enqueue(&[message], desk).map(drop),
        BATCH_FORMAT => {
            let sections = message.body_sections().map(|section| section.binary());
            enqueue(&read_batch(sections)?, desk).map(drop)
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

/// Stores messages and counts them. Gives their sequence numbers, with `None` for a duplicate.
pub(super) fn enqueue(messages: &[Message], desk: &mut Desk) -> Result<Vec<Option<u64>>, Refusal> {
    let bytes: usize = messages.iter().map(|message| message.encoded.len()).sum();
    desk.claim(bytes.max(1))?;
    let sequences = desk.queue.send(messages, desk.now, desk.store)?;
    desk.latency.note_send();
    desk.tally[Metric::IncomingMessages] += messages.len() as f64;
    desk.tally[Metric::IncomingBytes] += bytes as f64;
    desk.tally[Metric::ThrottledRequests] += f64::from(desk.throttled);
    Ok(sequences)
}
