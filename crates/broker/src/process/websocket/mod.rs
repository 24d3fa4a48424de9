//! AMQP over WebSockets, which is a stream of bytes cut anywhere into binary frames.
//!
//! Bytes are passed on as they come, and no frame is held whole. So a connection has the same
//! limits, and takes the same memory, as any other.

mod handshake;
mod input;
mod output;

use std::io::{self, ErrorKind};

pub(super) use handshake::{Greeting, greet};
use input::Input;
use output::Output;

use super::stream::Stream;

pub(super) struct WebSocket {
    input: Input,
    output: Output,
}

impl WebSocket {
    /// Reads once. It gives no bytes if only framing came, and the end is an error.
    pub(super) fn read(&mut self, stream: &mut Stream, buffer: &mut [u8]) -> io::Result<usize> {
        if self.input.has_ended() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let length = stream.read_some(buffer)?;
        Ok(self.input.strip_framing(&mut buffer[..length]))
    }

    /// Says goodbye, if the socket takes that at once.
    pub(super) fn close(&mut self, stream: &mut Stream) {
        let _ = self.output.close(stream);
    }

    /// Takes what it writes off the front of `bytes`.
    pub(super) fn write(&mut self, stream: &mut Stream, bytes: &mut &[u8]) -> io::Result<()> {
        self.output.write(stream, bytes, &mut self.input.unanswered_ping)
    }
}
