//! An AMQP session's flow control, which counts frames, and the splitting of deliveries into them.

use super::Peer;
use super::link::Link;
use super::outgoing::Outgoing;
use super::wire::Wire;
use crate::amqp::frame::{self, Transfer};
use crate::amqp::{Descriptor, Item, Value};
use crate::entities::Entities;

pub(super) struct Window {
    pub(super) channel: u16,
    pub(super) next_incoming: u32,
    next_outgoing: u32,
    /// The frames that the client will still take.
    open: u32,
    next_delivery: u32,
    /// A delivery that has begun, and the length of it that has been written.
    sending: Option<(Transfer, Outgoing, usize)>,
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
        }
    }

    pub(super) fn handle_flow(&mut self, incoming_window: Value, next_incoming_id: Value) {
        self.open = unspent(incoming_window, next_incoming_id, self.next_outgoing);
    }

    /// The memory that a delivery takes which has begun and not ended.
    pub(super) fn held_bytes(&self) -> usize {
        self.sending.as_ref().map_or(0, |(_, payload, _)| payload.held_bytes())
    }

    /// Drops the rest of a delivery on a link that is being detached.
    pub(super) fn abort(&mut self, handle: u32) {
        self.sending.take_if(|(transfer, ..)| transfer.handle == handle);
    }

    /// Goes on with the delivery that has begun, for as long as there is space.
    pub(super) fn resume(&mut self, peer: &mut Peer, entities: &mut Entities) {
        let Some((transfer, payload, mut written)) = self.sending.take() else { return };
        let mut piece = Vec::new();
        while written < payload.len() && self.has_space(peer, entities.allowance.room()) {
            // This is more than a frame carries, so only the last frame uses it up.
            piece.resize(peer.wire.max_frame_bytes.min(payload.len() - written), 0);
            // A failed read needs no answer here: it fails the commit, and the process with it.
            let Ok(()) = payload.read(written, &mut piece, entities) else { return };
            written += self.write_frame(&transfer, [&piece, &[]], peer);
        }
        if written < payload.len() {
            self.postpone(transfer, payload, written, peer);
        } else {
            peer.wire.hold(payload.unsent);
        }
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

    /// Writes as much of a message as there is space for, and says how much that was.
    pub(super) fn write_message(
        &mut self,
        transfer: &Transfer,
        [head, body]: [&[u8]; 2],
        peer: &mut Peer,
        room: usize,
    ) -> usize {
        let mut written = 0;
        while written < head.len() + body.len() && self.has_space(peer, room) {
            let rest =
                [&head[written.min(head.len())..], &body[written.saturating_sub(head.len())..]];
            written += self.write_frame(transfer, rest, peer);
        }
        written
    }

    /// Leaves the rest of a delivery for when there is space.
    pub(super) fn postpone(
        &mut self,
        transfer: Transfer,
        payload: Outgoing,
        written: usize,
        peer: &mut Peer,
    ) {
        self.sending = Some((transfer, payload, written));
        peer.blocked = true;
    }

    pub(super) fn send_reply(
        &mut self,
        handle: u32,
        reply: Outgoing,
        peer: &mut Peer,
        entities: &mut Entities,
    ) {
        self.sending = Some((self.begin(handle, None), reply, 0));
        self.resume(peer, entities);
    }

    /// Numbers a delivery, which is unsettled if it has a lock's tag.
    pub(super) fn begin(&mut self, handle: u32, lock: Option<[u8; 16]>) -> Transfer {
        let delivery_id = self.next_delivery;
        self.next_delivery = delivery_id.wrapping_add(1);
        let tag = lock.unwrap_or_else(|| u128::from(delivery_id).to_be_bytes());
        Transfer { channel: self.channel, handle, delivery_id, tag, settled: lock.is_none() }
    }

    /// Returns how much of `payload` the frame carries.
    fn write_frame(&mut self, transfer: &Transfer, payload: [&[u8]; 2], peer: &mut Peer) -> usize {
        self.next_outgoing = self.next_outgoing.wrapping_add(1);
        self.open -= 1;
        peer.wire.transfer(transfer, payload)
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
