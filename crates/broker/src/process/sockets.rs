//! The listener and its connections, and whose turn it is to be read. Nothing here ever blocks.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;

use foldhash::HashMap;
use mio::net::{TcpListener, TcpStream};
use mio::{Interest, Registry, Token};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection};
use socket2::{Domain, Type};

use super::stream::Stream;
use super::websocket::{self, Greeting, WebSocket};
use crate::Tls;
use crate::ids::ConnectionId;
use crate::namespace::Outlet;

pub(super) const LISTENER: Token = Token(usize::MAX);
/// Enough for every client to connect at once.
const BACKLOG: i32 = 8192;

pub(super) struct Sockets {
    listener: TcpListener,
    registry: Registry,
    pub(super) tls: Option<Arc<ServerConfig>>,
    pub(super) has_public_key: bool,
    sockets: HashMap<ConnectionId, Socket>,
    /// Those that may have input, in the order of their turns.
    readable: VecDeque<ConnectionId>,
}

struct Socket {
    stream: Stream,
    protocol: Protocol,
    input: Input,
    /// Whether the client has closed its side, which no further event will tell.
    hung_up: bool,
}

/// What a connection speaks, as its first bytes tell.
enum Protocol {
    /// With the bytes so far.
    Unknown(Vec<u8>),
    Amqp,
    WebSocket(Box<WebSocket>),
    Foreign,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Drained,
    /// In `Sockets::readable`.
    Queued,
    /// There may be some, but it must wait until output has been written.
    Paused,
}

impl Sockets {
    pub(super) fn listen(address: SocketAddr, registry: &Registry) -> io::Result<Self> {
        let socket = socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        // On Windows this would let a second process take the port.
        socket.set_reuse_address(cfg!(unix))?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        let mut listener = TcpListener::from_std(socket.into());
        registry.register(&mut listener, LISTENER, Interest::READABLE)?;
        let registry = registry.try_clone()?;
        Ok(Self {
            listener,
            registry,
            tls: None,
            has_public_key: false,
            sockets: HashMap::default(),
            readable: VecDeque::new(),
        })
    }

    pub(super) fn port(&self) -> io::Result<u16> {
        Ok(self.listener.local_addr()?.port())
    }

    pub(super) fn accept(&self) -> io::Result<TcpStream> {
        Ok(self.listener.accept()?.0)
    }

    pub(super) fn add(&mut self, id: ConnectionId, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let tls =
            self.tls.clone().map(ServerConnection::new).transpose().map_err(io::Error::other)?;
        let mut stream = Stream::new(stream, tls);
        stream.register(&self.registry, Token(id.0))?;
        let protocol = Protocol::Unknown(Vec::new());
        let socket = Socket { stream, protocol, input: Input::Drained, hung_up: false };
        self.sockets.insert(id, socket);
        Ok(())
    }

    /// Gives up a socket that does not speak AMQP.
    pub(super) fn take_foreign(&mut self, id: ConnectionId) -> Option<Stream> {
        if !matches!(self.sockets.get(&id)?.protocol, Protocol::Foreign) {
            return None;
        }
        let mut stream = self.sockets.remove(&id)?.stream;
        // If this fails, so does registering it again, which closes it.
        let _ = stream.deregister(&self.registry);
        Some(stream)
    }

    pub(super) fn handle_readable(&mut self, id: ConnectionId, hung_up: bool) {
        let Some(socket) = self.sockets.get_mut(&id) else { return };
        socket.hung_up |= hung_up;
        if std::mem::replace(&mut socket.input, Input::Queued) != Input::Queued {
            self.readable.push_back(id);
        }
    }

    pub(super) fn has_input(&self) -> bool {
        !self.readable.is_empty()
    }

    /// Reads once from the socket whose turn it is, if `is_wanted`. An error ends the connection.
    pub(super) fn read_next<'b>(
        &mut self,
        buffer: &'b mut [u8],
        is_wanted: impl Fn(ConnectionId) -> bool,
    ) -> Option<(ConnectionId, io::Result<&'b [u8]>)> {
        let (id, socket) = loop {
            let id = self.readable.pop_front()?;
            match self.sockets.get_mut(&id) {
                Some(socket) if is_wanted(id) => break (id, socket),
                Some(socket) => socket.input = Input::Paused,
                None => {}
            }
        };
        socket.input = Input::Drained;
        let length = match socket.read(buffer, self.has_public_key) {
            Ok(length) => length,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Some((id, Ok(&[]))),
            Err(error) => return Some((id, Err(error))),
        };
        // On Unix a short read of a plain socket has drained it, which saves a call to find out.
        let is_plain = socket.stream.is_plain() && matches!(socket.protocol, Protocol::Amqp);
        if length == buffer.len() || !is_plain || socket.hung_up || !cfg!(unix) {
            self.handle_readable(id, false);
        }
        Some((id, Ok(&buffer[..length])))
    }
}

impl Outlet for Sockets {
    fn write(&mut self, id: ConnectionId, bytes: &[u8]) -> io::Result<usize> {
        let socket = self.sockets.get_mut(&id).ok_or(ErrorKind::NotConnected)?;
        let mut rest = bytes;
        match socket.write(&mut rest) {
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
        if socket.input == Input::Paused && rest.len() < bytes.len() {
            self.handle_readable(id, false);
        }
        Ok(bytes.len() - rest.len())
    }

    fn close(&mut self, id: ConnectionId) {
        let Some(mut socket) = self.sockets.remove(&id) else { return };
        if let Protocol::WebSocket(websocket) = &mut socket.protocol {
            websocket.close(&mut socket.stream);
        }
        socket.stream.close();
    }
}

impl Protocol {
    fn of(first: &[u8], has_public_key: bool) -> Self {
        if first.starts_with(b"A") {
            return Self::Amqp;
        }
        match websocket::greet(first, has_public_key) {
            Greeting::Unfinished => Self::Unknown(first.to_vec()),
            Greeting::Opened(websocket) => Self::WebSocket(Box::new(websocket)),
            Greeting::Other => Self::Foreign,
        }
    }
}

impl Socket {
    /// The end of the connection is an error.
    fn read(&mut self, buffer: &mut [u8], has_public_key: bool) -> io::Result<usize> {
        let earlier = match &mut self.protocol {
            Protocol::WebSocket(websocket) => return websocket.read(&mut self.stream, buffer),
            Protocol::Amqp | Protocol::Foreign => return self.stream.read_some(buffer),
            Protocol::Unknown(earlier) => earlier,
        };
        buffer[..earlier.len()].copy_from_slice(earlier);
        let length = earlier.len() + self.stream.read_some(&mut buffer[earlier.len()..])?;
        self.protocol = Protocol::of(&buffer[..length], has_public_key);
        Ok(if matches!(self.protocol, Protocol::Amqp | Protocol::Foreign) { length } else { 0 })
    }

    /// Takes what it writes off the front of `bytes`.
    fn write(&mut self, bytes: &mut &[u8]) -> io::Result<()> {
        match &mut self.protocol {
            Protocol::WebSocket(websocket) => websocket.write(&mut self.stream, bytes),
            _ => self.stream.write_front(bytes),
        }
    }
}

pub(super) fn load_identity(tls: &Tls) -> Result<Arc<ServerConfig>, String> {
    let unreadable =
        |path: &std::path::Path, error| format!("cannot read {}: {error}", path.display());
    let chain = CertificateDer::pem_file_iter(&tls.certificate)
        .and_then(Iterator::collect)
        .map_err(|error| unreadable(&tls.certificate, error))?;
    let key =
        PrivateKeyDer::from_pem_file(&tls.key).map_err(|error| unreadable(&tls.key, error))?;
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but needs only a C compiler"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map(Arc::new)
        .map_err(|error| {
            format!("cannot use the certificate {}: {error}", tls.certificate.display())
        })
}
