//! An AMQP session's flow control, which counts frames, and the splitting of deliveries into them.

use std::rc::Rc;

use super::Peer;
use super::link::Link;
use super::wire::Wire;
use crate::amqp::frame::{self, Transfer};
use crate::amqp::{Descriptor, Item, Value};

/// A buffer up to this size is kept for the next delivery.
const KEPT_SCRATCH_BYTES: usize = 4 << 10;

pub(super) struct Window {
    pub(super) channel: u16,
    pub(super) next_incoming: u32,
    next_outgoing: u32,
    /// The frames that the client will still take.
    open: u32,
    next_delivery: u32,
    /// A delivery that has begun, and the length of it that has been written.
    sending: Option<(Transfer, Vec<u8>, usize)>,
    /// Held while that delivery is a large one.
    ticket: Option<Rc<()>>,
    /// Where the next delivery is put together.
    pub(super) scratch: Vec<u8>,
}

impl Window {
    pub(super) fn new(channel: u16, begin: Value) -> Self {
        let [_, next_outgoing_id, incoming_window] = begin.fields();
        Self {
            channel,
            next_incoming: next_outgoing_id.integer().unwrap_or(0),
            next_outgoing: 0,
            open: incoming_window.integer().unwrap_or(0),
            next_delivery: 0,
            sending: None,
            ticket: None,
            scratch: Vec::new(),
        }
    }

    pub(super) fn handle_flow(&mut self, incoming_window: Value, next_incoming_id: Value) {
        self.open = unspent(incoming_window, next_incoming_id, self.next_outgoing);
    }

    /// The size of the delivery that has begun and not ended.
    pub(super) fn held_bytes(&self) -> usize {
        self.sending.as_ref().map_or(0, |(_, payload, _)| payload.len())
    }

    /// Drops the rest of a delivery on a link that is being detached.
    pub(super) fn abort(&mut self, handle: u32) {
        self.sending.take_if(|(transfer, ..)| transfer.handle == handle);
        self.hold(None);
    }

    pub(super) fn resume(&mut self, peer: &mut Peer, room: usize) {
        if let Some((transfer, payload, written)) = self.sending.take() {
            self.write_frames(transfer, payload, written, peer, room);
            self.hold(None);
        }
    }

    /// Keeps a ticket for memory for as long as a delivery is under way.
    pub(super) fn hold(&mut self, ticket: Option<Rc<()>>) {
        self.ticket = ticket.or(self.ticket.take()).filter(|_| self.sending.is_some());
    }

    /// Whether a new delivery can begin. If not, the connection will resume its links later.
    pub(super) fn can_send(&self, peer: &mut Peer, room: usize) -> bool {
        let can_send = self.sending.is_none() && self.has_space(peer, room);
        peer.blocked |= !can_send;
        can_send
    }

    fn has_space(&self, peer: &Peer, room: usize) -> bool {
        self.open > 0 && !peer.wire.is_congested(room)
    }

    /// Begins to deliver what is in `scratch`, unsettled if it has a lock's tag. Gives its id.
    pub(super) fn send(
        &mut self,
        handle: u32,
        lock: Option<[u8; 16]>,
        peer: &mut Peer,
        room: usize,
    ) -> u32 {
        let delivery_id = self.next_delivery;
        self.next_delivery = delivery_id.wrapping_add(1);
        let tag = lock.unwrap_or_else(|| u128::from(delivery_id).to_be_bytes());
        let transfer =
            Transfer { channel: self.channel, handle, delivery_id, tag, settled: lock.is_none() };
        let payload = std::mem::take(&mut self.scratch);
        self.write_frames(transfer, payload, 0, peer, room);
        delivery_id
    }

    fn write_frames(
        &mut self,
        transfer: Transfer,
        mut payload: Vec<u8>,
        written: usize,
        peer: &mut Peer,
        room: usize,
    ) {
        let mut rest = &payload[written..];
        while !rest.is_empty() && self.has_space(peer, room) {
            peer.wire.transfer(&transfer, &mut rest);
            self.next_outgoing = self.next_outgoing.wrapping_add(1);
            self.open -= 1;
        }
        if !rest.is_empty() {
            let written = payload.len() - rest.len();
            self.sending = Some((transfer, payload, written));
            peer.blocked = true;
        } else if payload.capacity() <= KEPT_SCRATCH_BYTES {
            payload.clear();
            self.scratch = payload;
        }
    }

    pub(super) fn write_flow(&self, link: Option<&Link>, wire: &mut Wire) {
        let of_link = |field: fn(&Link) -> Item<'static>| link.map_or(Item::Null, field);
        let fields = [
            Item::Uint(self.next_incoming),
            frame::WINDOW,
            Item::Uint(self.next_outgoing),
            frame::WINDOW,
            of_link(|link| Item::Uint(link.id.handle)),
            of_link(|link| Item::Uint(link.delivery_count)),
            of_link(|link| Item::Uint(link.credit)),
            Item::Null,
            of_link(|link| Item::Bool(link.draining)),
        ];
        wire.frame(self.channel, Descriptor::Flow, &fields);
    }
}

/// What is left of a grant of credit or window that was made when the client had seen `seen` of
/// the `sent` deliveries or frames.
pub(super) fn unspent(granted: Value, seen: Value, sent: u32) -> u32 {
    let under_way = sent.wrapping_sub(seen.integer().unwrap_or(0)).cast_signed().max(0);
    granted.integer().unwrap_or(0_u32).saturating_sub(under_way.cast_unsigned())
}
