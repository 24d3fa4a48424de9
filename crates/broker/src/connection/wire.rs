//! A connection's output, until the socket takes it.

use std::collections::VecDeque;

use crate::amqp::frame::{self, Transfer};
use crate::amqp::{Descriptor, Item};
use crate::entities::Unsent;
use crate::refusal::Refusal;

/// No more messages are added to this much output. It is what one turn can deliver, so that a
/// single receiver keeps up with any sender.
const CONGESTED_BYTES: usize = 4 << 20;
/// No more input is read with this much output, which only answers can add up to.
const OVERFLOW_BYTES: usize = CONGESTED_BYTES + (1 << 20);

pub(super) struct Wire {
    buffer: Vec<u8>,
    written: usize,
    /// All that the socket has ever taken.
    position: u64,
    /// Deleted messages that are in the buffer, each with the position at which it has left.
    unsent: VecDeque<(u64, Unsent)>,
    pub(super) max_frame_bytes: usize,
    /// Consecutive deliveries that one disposition will accept, ahead of any other frame.
    accepted: Option<Settled>,
    /// Whether all that was added since the socket last had its turn is locked messages.
    pub(super) only_lends: bool,
}

/// A range of deliveries on a channel, settled by us as their receiver or as their sender.
#[derive(Clone, Copy)]
pub(super) struct Settled {
    pub(super) channel: u16,
    pub(super) as_receiver: bool,
    pub(super) first: u32,
    pub(super) last: u32,
}

impl Default for Wire {
    fn default() -> Self {
        Self {
            buffer: Vec::new(),
            written: 0,
            position: 0,
            unsent: VecDeque::new(),
            max_frame_bytes: frame::MAX_BYTES,
            accepted: None,
            only_lends: true,
        }
    }
}

impl Wire {
    pub(super) fn limit_frames(&mut self, bytes: Option<usize>) {
        self.max_frame_bytes =
            bytes.unwrap_or(usize::MAX).clamp(frame::MIN_BYTES, frame::MAX_BYTES);
    }

    pub(super) fn pending(&self) -> &[u8] {
        &self.buffer[self.written..]
    }

    /// With little `room` in memory, any output at all is too much.
    pub(super) fn is_congested(&self, room: usize) -> bool {
        self.pending().len() > CONGESTED_BYTES.min(room / 64)
    }

    pub(super) fn is_overflowing(&self) -> bool {
        self.pending().len() > OVERFLOW_BYTES
    }

    pub(super) fn advance(&mut self, bytes: usize) {
        self.only_lends = true;
        self.written += bytes;
        self.position += bytes as u64;
        while let Some((_, message)) = self.unsent.pop_front_if(|(end, _)| *end <= self.position) {
            message.sent();
        }
        if self.written >= self.buffer.len() / 2 {
            self.buffer.drain(..std::mem::take(&mut self.written));
        }
    }

    /// Takes charge of deleted messages whose last frame has just been added.
    pub(super) fn hold(&mut self, messages: impl IntoIterator<Item = Unsent>) {
        let end = self.position + self.pending().len() as u64;
        self.unsent.extend(messages.into_iter().map(|message| (end, message)));
    }

    /// As the connection ends, keeps deleted messages from going to a client that will not read
    /// them. What is around them cannot be sent without them.
    pub(super) fn withdraw_unsent(&mut self) {
        if !self.unsent.is_empty() {
            self.unsent.clear();
            self.buffer.truncate(self.written);
        }
    }

    pub(super) fn shrink(&mut self) {
        self.unsent.shrink_to_fit();
        self.buffer.shrink_to_fit();
    }

    pub(super) fn raw(&mut self, bytes: &[u8]) {
        self.only_lends = false;
        self.buffer.extend_from_slice(bytes);
    }

    pub(super) fn frame(&mut self, channel: u16, performative: Descriptor, fields: &[Item]) {
        self.flush();
        self.only_lends = false;
        frame::write(&mut self.buffer, channel, performative, fields, &[]);
    }

    /// Writes one frame of a delivery, and says how much of the two parts joined it carries.
    pub(super) fn transfer(&mut self, transfer: &Transfer, payload: [&[u8]; 2]) -> usize {
        self.flush();
        self.only_lends &= !transfer.settled;
        transfer.write_joined(&mut self.buffer, self.max_frame_bytes, payload)
    }

    pub(super) fn accept(&mut self, next: Settled) {
        match &mut self.accepted {
            Some(run)
                if (run.channel, run.as_receiver) == (next.channel, next.as_receiver)
                    && run.last.checked_add(1) == Some(next.first) =>
            {
                run.last = next.last;
            }
            _ => {
                self.flush();
                self.accepted = Some(next);
            }
        }
    }

    /// Confirms that an outcome is part of a transaction.
    pub(super) fn settle_in(&mut self, transaction: &[u8], range: Settled, outcome: Descriptor) {
        let state = [Item::Binary(transaction), Item::Composite(outcome, &[])];
        self.settle(range, Descriptor::TransactionalState, &state);
    }

    pub(super) fn reject(&mut self, range: Settled, refusal: &Refusal) {
        self.settle(range, Descriptor::Rejected, &[Item::Raw(&refusal.encode())]);
    }

    pub(super) fn settle(&mut self, range: Settled, outcome: Descriptor, fields: &[Item]) {
        let disposition = [
            Item::Bool(range.as_receiver),
            Item::Uint(range.first),
            Item::Uint(range.last),
            Item::Bool(true),
            Item::Composite(outcome, fields),
        ];
        self.frame(range.channel, Descriptor::Disposition, &disposition);
    }

    /// Writes the disposition that [`accept`](Self::accept) has been holding back.
    pub(super) fn flush(&mut self) {
        if let Some(run) = self.accepted.take() {
            self.settle(run, Descriptor::Accepted, &[]);
        }
    }
}
