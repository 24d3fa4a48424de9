//! AMQP over WebSockets, which is a stream of bytes cut anywhere into binary messages.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use tungstenite::handshake::machine::TryParse;
use tungstenite::handshake::server::{Request, create_response, write_response};
use tungstenite::http::HeaderValue;
use tungstenite::http::header::SEC_WEBSOCKET_PROTOCOL;
use tungstenite::protocol::{Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Bytes, Error, Message};

use crate::amqp::frame;

const PATH: &str = "/$servicebus/websocket";
/// The standard's name for the subprotocol, and the one from its draft that Java still asks for.
const SUBPROTOCOLS: [&str; 2] = ["amqp", "AMQPWSB10"];
/// A message is held whole before any of it counts against its connection, so both are bounded.
const MAX_MESSAGE_BYTES: usize = 8 * frame::MAX_BYTES;
const MAX_OPEN: usize = 128;

/// Counts the WebSockets that are open.
#[derive(Default)]
pub(super) struct WebSockets(Arc<()>);

pub(super) struct WebSocket {
    context: WebSocketContext,
    /// What is left of the reply to its request, and of the last message that came.
    unwritten: Vec<u8>,
    unread: Bytes,
    _place: Arc<()>,
}

impl WebSockets {
    /// Opens one if a connection's `first` bytes are a whole request for it, and there is room.
    pub(super) fn accept(&self, first: &[u8]) -> Option<WebSocket> {
        let (_, request) = Request::try_parse(first).ok()??;
        let path = percent_encoding::percent_decode_str(request.uri().path()).decode_utf8_lossy();
        if !path.trim_end_matches('/').eq_ignore_ascii_case(PATH)
            || Arc::strong_count(&self.0) > MAX_OPEN
        {
            return None;
        }
        let mut response = create_response(&request).ok()?;
        let offered = request.headers().get_all(SEC_WEBSOCKET_PROTOCOL).iter();
        let mut offered = offered.flat_map(|it| it.to_str().unwrap_or_default().split(','));
        let chosen =
            offered.find_map(|it| SUBPROTOCOLS.into_iter().find(|&ours| ours == it.trim()));
        response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(chosen?));
        let mut unwritten = Vec::new();
        write_response(&mut unwritten, &response).ok()?;

        let config = WebSocketConfig::default()
            .read_buffer_size(frame::MAX_BYTES)
            .max_frame_size(Some(MAX_MESSAGE_BYTES))
            .max_message_size(Some(MAX_MESSAGE_BYTES))
            .max_write_buffer_size(MAX_MESSAGE_BYTES);
        let context = WebSocketContext::new(Role::Server, Some(config));
        Some(WebSocket { context, unwritten, unread: Bytes::new(), _place: self.0.clone() })
    }
}

impl WebSocket {
    /// Reads from one message at most, and gives none for a ping.
    pub(super) fn read(
        &mut self,
        stream: &mut (impl Read + Write),
        buffer: &mut [u8],
    ) -> io::Result<usize> {
        if self.unread.is_empty() {
            match self.context.read(stream).map_err(into_io)? {
                Message::Binary(bytes) => self.unread = bytes,
                Message::Ping(_) | Message::Pong(_) => {}
                _ => return Err(ErrorKind::UnexpectedEof.into()),
            }
        }
        let part = self.unread.split_to(self.unread.len().min(buffer.len()));
        buffer[..part.len()].copy_from_slice(&part);
        Ok(part.len())
    }

    /// Takes what it writes off the front of `bytes`. It keeps back one message at most.
    pub(super) fn write(
        &mut self,
        stream: &mut (impl Read + Write),
        bytes: &mut &[u8],
    ) -> io::Result<()> {
        while !self.unwritten.is_empty() {
            let written = stream.write(&self.unwritten)?;
            self.unwritten.drain(..written);
        }
        loop {
            self.context.flush(stream).map_err(into_io)?;
            if bytes.is_empty() {
                return Ok(());
            }
            let (part, rest) = bytes.split_at(bytes.len().min(frame::MAX_BYTES));
            *bytes = rest;
            self.context.write(stream, Message::binary(part.to_vec())).map_err(into_io)?;
        }
    }
}

fn into_io(error: Error) -> io::Error {
    match error {
        Error::Io(error) => error,
        other => io::Error::other(other),
    }
}
