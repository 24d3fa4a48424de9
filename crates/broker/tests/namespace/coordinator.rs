//! The frames by which a client uses transactions.

use super::Client;
use crate::amqp::{Descriptor, Item, frame};

impl Client {
    pub(crate) fn attach_coordinator(&mut self, handle: u32) {
        let mut fields = [Item::Null; 7];
        (fields[0], fields[1]) = (Item::Str("coordinator"), Item::Uint(handle));
        (fields[2], fields[6]) = (Item::Bool(false), Item::Composite(Descriptor::Coordinator, &[]));
        self.frame(Descriptor::Attach, &fields);
    }

    pub(crate) fn declare(&mut self, handle: u32) {
        let declare = Item::Composite(Descriptor::Declare, &[]);
        self.send(handle, &Item::Described(Descriptor::AmqpValue, &declare).to_vec(), false);
    }

    pub(crate) fn discharge(&mut self, handle: u32, transaction: &[u8], fail: bool) {
        let fields = [Item::Binary(transaction), Item::Bool(fail)];
        let discharge = Item::Composite(Descriptor::Discharge, &fields);
        self.send(handle, &Item::Described(Descriptor::AmqpValue, &discharge).to_vec(), false);
    }

    pub(crate) fn send_in(&mut self, transaction: &[u8], handle: u32, message: &[u8]) {
        let state = [Item::Binary(transaction)];
        let mut fields = [Item::Null; 8];
        (fields[0], fields[1]) = (Item::Uint(handle), Item::Uint(self.take_delivery_id()));
        fields[7] = Item::Composite(Descriptor::TransactionalState, &state);
        let mut parts = message.chunks(frame::MAX_BYTES / 2).peekable();
        while let Some(part) = parts.next() {
            fields[5] = Item::Bool(parts.peek().is_some());
            frame::write(&mut self.output, 0, Descriptor::Transfer, &fields, &[part]);
        }
    }
}
