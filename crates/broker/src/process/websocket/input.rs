//! A client's frames, taken apart as they arrive.

use std::io::Cursor;

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};

const MAX_CONTROL_BYTES: u64 = 125;

#[derive(Default)]
pub(super) struct Input {
    frame: Kind,
    /// The start of the next header.
    header: Vec<u8>,
    /// How much of the frame's payload is still to come, and the mask from there on.
    left: u64,
    mask: [u8; 4],
    ping: Vec<u8>,
    /// The standard asks for an answer to the latest only.
    pub(super) unanswered_ping: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Kind {
    #[default]
    Amqp,
    Ping,
    Pong,
    /// A close, or anything that has no place here.
    End,
}

impl Input {
    pub(super) fn has_ended(&self) -> bool {
        self.frame == Kind::End
    }

    /// Moves the AMQP that is in `bytes` to their front, and gives its length.
    pub(super) fn strip_framing(&mut self, bytes: &mut [u8]) -> usize {
        let (mut at, mut length) = (0, 0);
        while at < bytes.len() && !self.has_ended() {
            if self.left == 0 {
                self.header.push(bytes[at]);
                at += 1;
                if !self.begin_frame() {
                    continue;
                }
            }
            let part = at..at + self.left.min((bytes.len() - at) as u64) as usize;
            self.unmask(&mut bytes[part.clone()]);
            (at, self.left) = (part.end, self.left - part.len() as u64);
            if self.frame == Kind::Amqp {
                bytes.copy_within(part.clone(), length);
                length += part.len();
            } else if self.frame == Kind::Ping {
                self.ping.extend_from_slice(&bytes[part]);
                if self.left == 0 {
                    self.unanswered_ping = Some(std::mem::take(&mut self.ping));
                }
            }
        }
        length
    }

    /// Says whether the header is whole now.
    fn begin_frame(&mut self) -> bool {
        match FrameHeader::parse(&mut Cursor::new(&self.header)) {
            Ok(None) => return false,
            Ok(Some((FrameHeader { opcode, mask: Some(mask), .. }, length))) => {
                (self.left, self.mask) = (length, mask);
                self.frame = match opcode {
                    OpCode::Data(Data::Binary | Data::Continue) => Kind::Amqp,
                    OpCode::Control(Control::Ping) if length <= MAX_CONTROL_BYTES => Kind::Ping,
                    OpCode::Control(Control::Pong) => Kind::Pong,
                    _ => Kind::End,
                };
            }
            _ => self.frame = Kind::End,
        }
        self.header.clear();
        true
    }

    fn unmask(&mut self, payload: &mut [u8]) {
        for word in payload.chunks_mut(4) {
            word.iter_mut().zip(self.mask).for_each(|(byte, mask)| *byte ^= mask);
        }
        self.mask.rotate_left(payload.len() % 4);
    }
}

#[cfg(test)]
mod tests {
    use tungstenite::protocol::frame::Frame;

    use super::*;

    #[test]
    fn frames_give_the_same_bytes_wherever_they_are_cut() {
        let long = [7; 300];
        let frames = [
            Frame::message(&b"AMQ"[..], OpCode::Data(Data::Binary), false),
            Frame::ping(&b"there?"[..]),
            Frame::message(&[][..], OpCode::Data(Data::Continue), false),
            Frame::pong(&b"unasked"[..]),
            Frame::message(long.to_vec(), OpCode::Data(Data::Continue), true),
            Frame::close(None),
            Frame::message(&b"too late"[..], OpCode::Data(Data::Binary), true),
        ];
        let mut wire = Vec::new();
        for mut frame in frames {
            frame.header_mut().mask = Some([1, 22, 133, 244]);
            frame.format(&mut wire).unwrap();
        }

        for size in 1..=wire.len() {
            let (mut input, mut amqp) = (Input::default(), Vec::new());
            for piece in wire.clone().chunks_mut(size) {
                let length = input.strip_framing(piece);
                amqp.extend_from_slice(&piece[..length]);
            }
            assert_eq!(amqp, [&b"AMQ"[..], &long].concat());
            assert_eq!(input.unanswered_ping.as_deref(), Some(&b"there?"[..]));
            assert!(input.has_ended());
        }
    }
}
