//! A client with a sender and a receiver on one queue, which tells exactly what it was told.

use std::io::{self, ErrorKind};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::amqp::{Descriptor, Item, Message};
use crate::client::{Client, Receiving};
use crate::support::{PATIENCE, SECRET};

const SENDER: u32 = 0;
const RECEIVER: u32 = 1;
const COORDINATOR: u32 = 2;

#[derive(Debug, PartialEq)]
pub(crate) enum Event {
    /// The outcome of the send with this number, counted from 0, with the text of any error.
    Sent(u32, Result<(), String>),
    Delivered {
        id: u32,
        body: Vec<u8>,
        failures: u32,
    },
    /// The settlement of this delivery has been confirmed.
    Settled(u32),
    Drained,
    /// A transaction has begun, with this id.
    Declared(Vec<u8>),
}

pub(crate) struct Peer<Stream = TcpStream> {
    stream: Stream,
    client: Client,
    input: Vec<u8>,
    partial: Vec<u8>,
    events: std::collections::VecDeque<Event>,
    delivery_count: u32,
}

impl Peer {
    pub(crate) async fn connect(port: u16, queue: &str) -> io::Result<Self> {
        Self::connect_between(port, queue, queue).await
    }

    pub(crate) async fn connect_between(port: u16, to: &str, from: &str) -> io::Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port)).await?;
        stream.set_nodelay(true)?;
        Ok(Self::over(stream, to, from))
    }
}

impl<Stream: AsyncRead + AsyncWrite + Unpin> Peer<Stream> {
    pub(crate) fn over(stream: Stream, to: &str, from: &str) -> Self {
        let mut client = Client::open(Some(("root", SECRET)));
        client.attach(SENDER, to, None);
        client.attach(RECEIVER, from, Some(Receiving::default()));
        Self {
            stream,
            client,
            input: Vec::new(),
            partial: Vec::new(),
            events: [].into(),
            delivery_count: 0,
        }
    }

    pub(crate) fn send(&mut self, body: &[u8]) {
        self.client.send(
            SENDER,
            &Item::Described(Descriptor::Data, &Item::Binary(body)).to_vec(),
            false,
        );
    }

    pub(crate) fn grant(&mut self, credit: u32, drain: bool) {
        self.client.grant(RECEIVER, self.delivery_count, credit, drain);
    }

    pub(crate) fn settle(&mut self, id: u32, outcome: Descriptor, fields: &[Item]) {
        self.client.settle((id, id), Item::Composite(outcome, fields));
    }

    pub(crate) fn attach_coordinator(&mut self) {
        self.client.attach_coordinator(COORDINATOR);
    }

    /// Completes a delivery and sends a message, in one transaction.
    pub(crate) async fn relay(&mut self, delivery: u32, body: &[u8]) -> io::Result<()> {
        self.client.declare(COORDINATOR);
        let Event::Declared(id) = self.next().await? else { panic!("it was not declared") };
        self.client.send_in(
            &id,
            SENDER,
            &Item::Described(Descriptor::Data, &Item::Binary(body)).to_vec(),
        );
        let state = [Item::Binary(&id), Item::Composite(Descriptor::Accepted, &[])];
        self.settle(delivery, Descriptor::TransactionalState, &state);
        self.client.discharge(COORDINATOR, &id, false);
        for _ in 0..3 {
            let event = self.next().await?;
            assert!(matches!(event, Event::Sent(_, Ok(())) | Event::Settled(_)), "{event:?}");
        }
        Ok(())
    }

    /// Sends one message, and waits for its outcome.
    pub(crate) async fn send_now(&mut self, body: &[u8]) -> Result<(), String> {
        self.send(body);
        match self.next().await.unwrap() {
            Event::Sent(_, outcome) => outcome,
            event => panic!("unexpected {event:?}"),
        }
    }

    /// Completes every message in the queue, and gives each one's body and failed deliveries.
    pub(crate) async fn empty_queue(&mut self) -> Vec<(Vec<u8>, u32)> {
        let (mut messages, mut settled, mut at_last_drain) = (Vec::new(), 0, 0);
        self.grant(1000, true);
        loop {
            match self.next().await.unwrap() {
                Event::Delivered { id, body, failures } => {
                    messages.push((body, failures));
                    self.settle(id, Descriptor::Accepted, &[]);
                }
                Event::Settled(_) => settled += 1,
                Event::Drained if at_last_drain == messages.len() => break,
                Event::Drained => {
                    at_last_drain = messages.len();
                    self.grant(1000, true);
                }
                event => panic!("unexpected {event:?}"),
            }
        }
        assert_eq!(settled, messages.len());
        messages
    }

    /// Writes what is waiting, and reads until something happens.
    pub(crate) async fn next(&mut self) -> io::Result<Event> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(event);
            }
            self.stream.write_all(&std::mem::take(&mut self.client.output)).await?;
            self.stream.flush().await?;
            self.input.reserve(1 << 16);
            let read = timeout(PATIENCE, self.stream.read_buf(&mut self.input));
            if read.await.expect("the namespace answers")? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            self.decode();
        }
    }

    fn decode(&mut self) {
        let mut rest = &self.input[..];
        while let Some(frame) = self.client.read(&mut rest).unwrap() {
            let [first, second, third, _, fifth, sixth, _, _, ninth] = frame.performative.fields();
            match frame.performative.descriptor() {
                Some(Descriptor::Transfer) => {
                    self.partial.extend(frame.payload);
                    if !sixth.is_true() {
                        self.delivery_count += 1;
                        self.events.push_back(delivered(
                            second.integer().unwrap(),
                            &std::mem::take(&mut self.partial),
                        ));
                    }
                }
                Some(Descriptor::Disposition)
                    if fifth.descriptor() == Some(Descriptor::Declared) =>
                {
                    self.events.push_back(Event::Declared(fifth.fields::<1>()[0].body().to_vec()));
                }
                Some(Descriptor::Disposition) => {
                    let [error] = fifth.fields();
                    let outcome =
                        error.fields::<2>()[1].text().map_or(Ok(()), |text| Err(text.to_owned()));
                    let ids = second.integer().unwrap()..=third.integer().unwrap();
                    self.events.extend(ids.map(|id| match outcome.clone() {
                        outcome if first.is_true() => Event::Sent(id, outcome),
                        outcome => outcome.map(|()| Event::Settled(id)).unwrap(),
                    }));
                }
                Some(Descriptor::Flow) if ninth.is_true() => {
                    self.delivery_count = sixth.integer().unwrap();
                    self.events.push_back(Event::Drained);
                }
                Some(Descriptor::Detach | Descriptor::Close) => {
                    panic!("refused: {:?}", frame.performative)
                }
                _ => {}
            }
        }
        self.input.drain(..self.input.len() - rest.len());
    }
}

fn delivered(id: u32, mut encoded: &[u8]) -> Event {
    let body = Message::read(encoded).unwrap().value().binary().unwrap().to_vec();
    let [.., failures] = crate::amqp::Value::read(&mut encoded).unwrap().fields::<5>();
    Event::Delivered { id, body, failures: failures.integer().unwrap() }
}
