//! Functions that encode, decode or hash a string.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Call, Function, MANY, Needs};
use crate::json::{self, Node};
use crate::template::evaluate::Outcome;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) const ALL: &[Function] = &[
    Function("uniqueString", 1..=MANY, Needs::Shape, |call| {
        Ok(unique_string(&call.texts()?.join("-")).into())
    }),
    Function("guid", 1..=MANY, Needs::Shape, |call| Ok(guid(&call.texts()?.join("-")).into())),
    Function("base64", 1..=1, Needs::Shape, |call| {
        Ok(BASE64_STANDARD.encode(call.text(0)?).into())
    }),
    Function("base64ToString", 1..=1, Needs::Shape, |call| Ok(decode(call, call.text(0)?)?.into())),
    Function("base64ToJson", 1..=1, Needs::Shape, |call| {
        match json::parse_value(&decode(call, call.text(0)?)?) {
            Ok(value) => Ok(Node::from(&value)),
            Err(error) => {
                Err(call.wrong(&format!("cannot read what it decoded: {}", error.problem)))
            }
        }
    }),
    Function("dataUri", 1..=1, Needs::Shape, |call| {
        Ok(format!("data:text/plain;charset=utf8;base64,{}", BASE64_STANDARD.encode(call.text(0)?))
            .into())
    }),
    Function("dataUriToString", 1..=1, Needs::Shape, |call| match call.text(0)?.split_once(',') {
        Some((header, data)) if header.ends_with(";base64") => Ok(decode(call, data)?.into()),
        Some((_, data)) => Ok(unescape(data)),
        None => Err(call.wrong("needs a data URI")),
    }),
    Function("uriComponent", 1..=1, Needs::Shape, |call| {
        Ok(utf8_percent_encode(call.text(0)?, RESERVED).to_string().into())
    }),
    Function("uriComponentToString", 1..=1, Needs::Shape, |call| Ok(unescape(call.text(0)?))),
];

fn decode(call: &Call<'_>, text: &str) -> Outcome<String> {
    let bytes = BASE64_STANDARD.decode(text.trim()).map_err(|_| call.wrong("needs base64"))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn unescape(text: &str) -> Node {
    percent_decode_str(text).decode_utf8_lossy().as_ref().into()
}

/// A version 5 UUID in the namespace that the reference for `guid()` names.
pub(super) fn guid(text: &str) -> String {
    let mut hash =
        sha1_smol::Sha1::from(uuid::uuid!("11fb06fb-712d-4ddd-98c7-e71bbd588830").as_bytes());
    hash.update(text.as_bytes());
    let digest = hash.digest().bytes();
    uuid::Builder::from_sha1_bytes(std::array::from_fn(|index| digest[index]))
        .into_uuid()
        .to_string()
}

/// The same 13 characters as Azure makes, so that names built with it match: a two-lane, 64-bit
/// MurmurHash3, which no library has, in base 32.
pub(super) fn unique_string(text: &str) -> String {
    const C1: u32 = 0x239b_961b;
    const C2: u32 = 0xab0e_9789;
    let lanes = |bytes: &[u8]| {
        let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let low = (word as u32).wrapping_mul(C1).rotate_left(15).wrapping_mul(C2);
        (low, ((word >> 32) as u32).wrapping_mul(C2).rotate_left(17).wrapping_mul(C1))
    };
    let cross = |a: u32, b: u32| (a.wrapping_add(b), a.wrapping_add(b).wrapping_add(b));
    let avalanche = |h: u32| {
        let h = (h ^ h >> 16).wrapping_mul(0x85eb_ca6b);
        let h = (h ^ h >> 13).wrapping_mul(0xc2b2_ae35);
        h ^ h >> 16
    };
    let (blocks, tail) = text.as_bytes().as_chunks::<8>();
    let (mut a, mut b) = (0_u32, 0_u32);
    for (low, high) in blocks.iter().map(|block| lanes(block)) {
        a = (a ^ low).rotate_left(19).wrapping_add(b).wrapping_mul(5).wrapping_add(0x561c_cd1b);
        b = (b ^ high).rotate_left(13).wrapping_add(a).wrapping_mul(5).wrapping_add(0x0bca_a747);
    }
    let ((low, high), length) = (lanes(tail), text.len() as u32);
    let (a, b) = cross(a ^ low ^ length, b ^ high ^ length);
    let (a, b) = cross(avalanche(a), avalanche(b));
    let hash = u64::from(b) << 32 | u64::from(a);
    (0..13)
        .map(|digit| {
            char::from(b"abcdefghijklmnopqrstuvwxyz234567"[(hash << (5 * digit) >> 59) as usize])
        })
        .collect()
}
