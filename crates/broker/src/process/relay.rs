//! Passes connections that do not speak AMQP on to the host's administration API.
//!
//! Each has a thread, so that neither end can hold up the namespace's turns. They are few.

use std::io::{self, ErrorKind, Read};
use std::net;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use mio::net::TcpStream;
use mio::{Events, Poll, Token};

use super::stream::Stream;
use crate::Relay;

/// Further connections are closed.
pub(super) const MAX_RELAYED: usize = 128;
/// A connection on which nothing moves for this long is closed.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const STACK_BYTES: usize = 256 << 10;
const BUFFER_BYTES: usize = 16 << 10;

/// Counts the connections that are being relayed.
#[derive(Default)]
pub(super) struct Relays(Arc<()>);

impl Relays {
    /// Takes over a connection, from which `first` has been read.
    pub(super) fn start(&self, relay: &Relay, client: Stream, first: &[u8]) {
        if Arc::strong_count(&self.0) > MAX_RELAYED {
            return;
        }
        let (place, address) = (self.0.clone(), relay.address);
        let request = [relay.greeting.as_bytes(), b"\n", first].concat();
        // Whatever fails, the connection closes, and that is all that its client can be told.
        let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let _place = place;
            let _ = net::TcpStream::connect(address).and_then(|host| run(client, host, request));
        });
    }
}

fn run(mut client: Stream, host: net::TcpStream, mut request: Vec<u8>) -> io::Result<()> {
    host.set_nodelay(true)?;
    host.set_nonblocking(true)?;
    let mut host = Stream::new(TcpStream::from_std(host), None);
    let (mut poll, mut events, mut reply) = (Poll::new()?, Events::with_capacity(2), Vec::new());
    client.register(poll.registry(), Token(0))?;
    host.register(poll.registry(), Token(1))?;
    loop {
        // The reply comes first: the host may have refused a request without reading all of it.
        if !pass_on(&mut host, &mut client, &mut reply)?
            || !pass_on(&mut client, &mut host, &mut request)?
        {
            return Ok(());
        }
        match poll.poll(&mut events, Some(STALL_TIMEOUT)) {
            Ok(()) if events.is_empty() => return Ok(()),
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
}

/// Copies until one end would block. `pending` has been read and not yet written. Says whether more
/// may come.
fn pass_on(from: &mut Stream, to: &mut Stream, pending: &mut Vec<u8>) -> io::Result<bool> {
    let mut buffer = [0; BUFFER_BYTES];
    loop {
        let mut rest = &pending[..];
        let written = to.write_front(&mut rest);
        pending.drain(..pending.len() - rest.len());
        match written.and_then(|()| from.read(&mut buffer)) {
            Ok(0) => return Ok(false),
            Ok(length) => pending.extend_from_slice(&buffer[..length]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(true),
            Err(error) => return Err(error),
        }
    }
}
