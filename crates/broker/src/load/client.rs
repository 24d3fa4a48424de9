//! The frames that a client writes, on one channel. It never waits for an answer before the next.

use crate::amqp::frame::{self, AMQP_HEADER, Frame, SASL_HEADER, Transfer};
use crate::amqp::{Descriptor, Item, Malformed, SESSION_FILTER};

/// What a receiver asks for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Receiving<'a> {
    /// A session's id, or null for the next free one.
    pub(crate) session: Option<Item<'a>>,
    pub(crate) and_delete: bool,
}

#[derive(Default)]
pub(crate) struct Client {
    pub(crate) output: Vec<u8>,
    next_delivery: u32,
    frames_sent: u32,
    frames_received: u32,
}

impl Client {
    /// Signs in with a key's name and secret, or anonymously, and begins a session.
    pub(crate) fn open(key: Option<(&str, &str)>) -> Self {
        let mut client = Self::default();
        client.output.extend(SASL_HEADER);
        let response = key.map(|(name, secret)| format!("\0{name}\0{secret}")).unwrap_or_default();
        let mechanism = if key.is_some() { "PLAIN" } else { "ANONYMOUS" };
        client.frame(
            Descriptor::SaslInit,
            &[Item::Symbol(mechanism), Item::Binary(response.as_bytes())],
        );
        client.output.extend(AMQP_HEADER);
        client.frame(
            Descriptor::Open,
            &[Item::Str("autobus-load"), Item::Null, Item::Uint(frame::MAX_BYTES as u32)],
        );
        client.frame(Descriptor::Begin, &[Item::Null, Item::Uint(0), frame::WINDOW, frame::WINDOW]);
        client
    }

    /// Takes a frame off the front of `input`, passing over protocol headers.
    pub(crate) fn read<'a>(
        &mut self,
        input: &mut &'a [u8],
    ) -> Result<Option<Frame<'a>>, Malformed> {
        for header in [SASL_HEADER, AMQP_HEADER] {
            *input = input.strip_prefix(header).unwrap_or(input);
        }
        let frame = Frame::read(input)?;
        if frame
            .as_ref()
            .is_some_and(|it| it.performative.descriptor() == Some(Descriptor::Transfer))
        {
            self.frames_received = self.frames_received.wrapping_add(1);
        }
        Ok(frame)
    }

    pub(crate) fn frame(&mut self, performative: Descriptor, fields: &[Item]) {
        frame::write(&mut self.output, 0, performative, fields, &[]);
    }

    /// Attaches a receiver, or else a sender.
    pub(crate) fn attach(&mut self, handle: u32, address: &str, receiving: Option<Receiving>) {
        let Receiving { session, and_delete } = receiving.unwrap_or_default();
        let filter = session.map(|session| [(Item::Symbol(SESSION_FILTER), session)]);
        let mut source = [Item::Null; 8];
        source[0] = Item::Str(address);
        source[7] = filter.as_ref().map_or(Item::Null, |filter| Item::Map(filter));
        let name = format!("link-{handle}");
        let fields = [
            Item::Str(&name),
            Item::Uint(handle),
            Item::Bool(receiving.is_some()),
            Item::Ubyte(and_delete.into()),
            Item::Ubyte((!and_delete).into()),
            Item::Composite(Descriptor::Source, &source),
            Item::Composite(Descriptor::Target, &source[..1]),
            Item::Null,
            Item::Null,
            Item::Uint(0),
        ];
        self.frame(Descriptor::Attach, &fields);
    }

    /// Lets a link deliver `credit` more than the `delivery_count` that has arrived.
    pub(crate) fn grant(&mut self, handle: u32, delivery_count: u32, credit: u32, drain: bool) {
        let fields = [
            Item::Uint(self.frames_received),
            frame::WINDOW,
            Item::Uint(self.frames_sent),
            frame::WINDOW,
            Item::Uint(handle),
            Item::Uint(delivery_count),
            Item::Uint(credit),
            Item::Null,
            Item::Bool(drain),
        ];
        self.frame(Descriptor::Flow, &fields);
    }

    pub(crate) fn take_delivery_id(&mut self) -> u32 {
        let id = self.next_delivery;
        self.next_delivery = id.wrapping_add(1);
        id
    }

    pub(crate) fn send(&mut self, handle: u32, mut message: &[u8], settled: bool) {
        let delivery_id = self.take_delivery_id();
        let tag = u128::from(delivery_id).to_be_bytes();
        while !message.is_empty() {
            Transfer { channel: 0, handle, delivery_id, tag, settled }.write(
                &mut self.output,
                frame::MAX_BYTES,
                &mut message,
            );
            self.frames_sent = self.frames_sent.wrapping_add(1);
        }
    }

    /// Sends a request to a `$cbs` or `$management` node.
    pub(crate) fn request(&mut self, handle: u32, properties: &[(Item, Item)], body: Item) {
        let mut message =
            Item::Described(Descriptor::ApplicationProperties, &Item::Map(properties)).to_vec();
        Item::Described(Descriptor::AmqpValue, &body).write(&mut message);
        self.send(handle, &message, true);
    }

    /// Asks for a range of deliveries to be settled, and for that to be confirmed.
    pub(crate) fn settle(&mut self, (first, last): (u32, u32), outcome: Item) {
        let fields =
            [Item::Bool(true), Item::Uint(first), Item::Uint(last), Item::Bool(false), outcome];
        self.frame(Descriptor::Disposition, &fields);
    }
}
