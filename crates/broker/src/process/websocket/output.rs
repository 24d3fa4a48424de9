//! Our frames, written around the output where it lies.

use std::io::{self, Write};

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};

use crate::amqp::frame;

pub(super) struct Output {
    /// What must be written before any more AMQP: the reply to the request, a header or a pong.
    framing: Vec<u8>,
    /// The AMQP that the last header announced, and that has not been written.
    owed: usize,
}

impl Output {
    pub(super) fn after(reply: Vec<u8>) -> Self {
        Self { framing: reply, owed: 0 }
    }

    /// Writes until it would block, and takes what `stream` took off the front of `bytes`.
    pub(super) fn write(
        &mut self,
        stream: &mut impl Write,
        bytes: &mut &[u8],
        ping: &mut Option<Vec<u8>>,
    ) -> io::Result<()> {
        loop {
            if !self.framing.is_empty() {
                let written = stream.write(&self.framing)?;
                self.framing.drain(..written);
            } else if let Some(payload) = ping.take_if(|_| self.owed == 0) {
                self.announce(OpCode::Control(Control::Pong), payload.len())?;
                self.framing.extend(payload);
            } else if bytes.is_empty() {
                return stream.flush();
            } else if self.owed == 0 {
                self.owed = bytes.len().min(frame::MAX_BYTES);
                self.announce(OpCode::Data(Data::Binary), self.owed)?;
            } else {
                let written = stream.write(&bytes[..self.owed.min(bytes.len())])?;
                (*bytes, self.owed) = (&bytes[written..], self.owed - written);
            }
        }
    }

    pub(super) fn close(&mut self, stream: &mut impl Write) -> io::Result<()> {
        if self.owed == 0 {
            self.announce(OpCode::Control(Control::Close), 2)?;
            self.framing.extend(u16::from(CloseCode::Normal).to_be_bytes());
        }
        self.write(stream, &mut &[][..], &mut None)
    }

    fn announce(&mut self, opcode: OpCode, length: usize) -> io::Result<()> {
        let header = FrameHeader { opcode, ..FrameHeader::default() };
        header.format(length as u64, &mut self.framing).map_err(io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_socket_took_counts_as_written_and_a_pong_waits_for_the_frame() {
        let (mut output, mut bytes) = (Output::after(b"ok".to_vec()), &b"abcde"[..]);
        let mut socket = Full(Vec::new(), 6);
        assert!(output.write(&mut socket, &mut bytes, &mut None).is_err());
        assert_eq!(bytes, b"cde");

        socket.1 = usize::MAX;
        output.write(&mut socket, &mut bytes, &mut Some(b"p".to_vec())).unwrap();
        assert_eq!(socket.0, b"ok\x82\x05abcde\x8a\x01p");
    }

    /// A socket that blocks once it holds so many bytes.
    struct Full(Vec<u8>, usize);

    impl Write for Full {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            match self.1 - self.0.len() {
                0 => Err(io::ErrorKind::WouldBlock.into()),
                room => self.0.write(&bytes[..room.min(bytes.len())]),
            }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
}
