//! Protocol headers and frames.

use super::{Descriptor, Item, Malformed, Value};

pub(crate) const SASL_HEADER: &[u8; 8] = b"AMQP\x03\x01\x00\x00";
pub(crate) const AMQP_HEADER: &[u8; 8] = b"AMQP\x00\x01\x00\x00";
/// A frame with no body, which keeps a connection alive.
pub(crate) const HEARTBEAT: &[u8; 8] = &[0, 0, 0, 8, 2, 0, 0, 0];
/// The largest frame that is accepted. Larger messages span several.
pub(crate) const MAX_BYTES: usize = 64 << 10;
/// What every peer must accept, whatever it says.
pub(crate) const MIN_BYTES: usize = 512;
/// Room for a frame's header and its transfer, before the payload.
pub(crate) const TRANSFER_OVERHEAD: usize = 80;
/// A session window too wide to close. Link credit and TCP do the limiting.
pub(crate) const WINDOW: Item = Item::Uint(i32::MAX as u32);

pub(crate) struct Frame<'a> {
    pub(crate) channel: u16,
    /// Null in a heartbeat.
    pub(crate) performative: Value<'a>,
    pub(crate) payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// How much must be added to the start of a frame, or of a protocol header, before more can be
    /// told about it.
    pub(crate) fn missing_bytes(start: &[u8]) -> usize {
        match start.first_chunk() {
            Some(&[s0, s1, s2, s3, _, _, _, _]) => u32::from_be_bytes([s0, s1, s2, s3]) as usize,
            None => HEARTBEAT.len(),
        }
        .saturating_sub(start.len())
    }

    /// Takes a frame off the front of `input`, if all of it is there.
    pub(crate) fn read(input: &mut &'a [u8]) -> Result<Option<Self>, Malformed> {
        let Some(&[s0, s1, s2, s3, words, _, c0, c1]) = input.first_chunk() else {
            return Ok(None);
        };
        let size = u32::from_be_bytes([s0, s1, s2, s3]) as usize;
        let body_at = usize::from(words) * 4;
        if size > MAX_BYTES || !(HEARTBEAT.len()..=size).contains(&body_at) {
            return Err(Malformed);
        }
        let Some(frame) = input.split_off(..size) else { return Ok(None) };
        let mut payload = &frame[body_at..];
        let performative =
            if payload.is_empty() { Value::NULL } else { Value::read(&mut payload)? };
        if size > body_at && !(performative.is_list() && performative.descriptor().is_some()) {
            return Err(Malformed);
        }
        Ok(Some(Self { channel: u16::from_be_bytes([c0, c1]), performative, payload }))
    }
}

pub(crate) fn write(
    out: &mut Vec<u8>,
    channel: u16,
    performative: Descriptor,
    fields: &[Item],
    payload: &[&[u8]],
) {
    use Descriptor::{SaslInit, SaslMechanisms, SaslOutcome};

    let is_sasl = matches!(performative, SaslMechanisms | SaslInit | SaslOutcome);
    let [c0, c1] = channel.to_be_bytes();
    let start = out.len();
    out.extend_from_slice(&[0, 0, 0, 0, 2, is_sasl.into(), c0, c1]);
    Item::Composite(performative, fields).write(out);
    payload.iter().for_each(|part| out.extend_from_slice(part));
    let size = (out.len() - start) as u32;
    out[start..start + 4].copy_from_slice(&size.to_be_bytes());
}

/// What each frame of one delivery repeats.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub(crate) channel: u16,
    pub(crate) handle: u32,
    pub(crate) delivery_id: u32,
    /// The SDKs read it as a lock token, so it is always this long.
    pub(crate) tag: [u8; 16],
    pub(crate) settled: bool,
}

impl Transfer {
    /// Writes as much of `payload` as fits in one frame, and takes that off its front.
    pub(crate) fn write(&self, out: &mut Vec<u8>, max_frame_bytes: usize, payload: &mut &[u8]) {
        *payload = &payload[self.write_joined(out, max_frame_bytes, [payload, &[]])..];
    }

    /// Writes as much of two parts joined as fits in one frame, and says how much that was.
    pub(crate) fn write_joined(
        &self,
        out: &mut Vec<u8>,
        max_frame_bytes: usize,
        [first, second]: [&[u8]; 2],
    ) -> usize {
        let length = (first.len() + second.len()).min(max_frame_bytes - TRANSFER_OVERHEAD);
        let fields = [
            Item::Uint(self.handle),
            Item::Uint(self.delivery_id),
            Item::Binary(&self.tag),
            Item::Uint(0),
            Item::Bool(self.settled),
            Item::Bool(length < first.len() + second.len()),
        ];
        let first = &first[..length.min(first.len())];
        let payload = [first, &second[..length - first.len()]];
        write(out, self.channel, Descriptor::Transfer, &fields, &payload);
        length
    }
}
