//! The least AMQP that leaves messages in a queue, for tests that have no SDK.

use std::io::{self, Write};
use std::net::TcpStream;

use super::atom::Admin;
use crate::harness::Serve;

const NULL: &[u8] = &[0x40];
const TRUE: &[u8] = &[0x41];
const FALSE: &[u8] = &[0x42];
const ZERO: &[u8] = &[0x43];

/// Sends short texts to a queue or a topic, and returns once the namespace has read them.
pub(crate) fn send(serve: &Serve, namespace: &str, entity: &str, bodies: &[&str]) {
    let Admin { origin, key_name, key, .. } = Admin::of(serve, &[namespace]);
    let (symbol, string, binary) = (0xa3, 0xa1, 0xa0);
    let (sasl_init, open, begin, attach, transfer, close) = (0x41, 0x10, 0x11, 0x12, 0x14, 0x18);
    let (window, credentials) = (&[0x52, 0xff], short(binary, &format!("\0{key_name}\0{key}")));
    let (name, target) = (short(string, "test"), described(0x29, &[&short(string, entity)]));

    let mut bytes = b"AMQP\x03\x01\0\0".to_vec();
    bytes.extend(frame(1, &described(sasl_init, &[&short(symbol, "PLAIN"), &credentials])));
    bytes.extend(b"AMQP\0\x01\0\0");
    bytes.extend(frame(0, &described(open, &[&name])));
    bytes.extend(frame(0, &described(begin, &[NULL, ZERO, window, window])));
    let link = [&name, ZERO, FALSE, NULL, NULL, NULL, &target, NULL, NULL, ZERO];
    bytes.extend(frame(0, &described(attach, &link)));
    for (number, body) in (0..).zip(bodies) {
        let head = described(transfer, &[ZERO, &[0x52, number], &[binary, 1, number], ZERO, TRUE]);
        bytes.extend(frame(0, &[head, vec![0, 0x53, 0x75], short(binary, body)].concat()));
    }
    bytes.extend(frame(0, &described(close, &[])));

    let mut stream = TcpStream::connect(origin.trim_start_matches("http://")).unwrap();
    stream.write_all(&bytes).unwrap();
    io::copy(&mut stream, &mut io::sink()).unwrap();
}

fn short(constructor: u8, text: &str) -> Vec<u8> {
    [&[constructor, text.len().try_into().unwrap()], text.as_bytes()].concat()
}

fn described(descriptor: u8, fields: &[&[u8]]) -> Vec<u8> {
    let (count, fields) = (fields.len() as u8, fields.concat());
    [vec![0, 0x53, descriptor, 0xc0, (fields.len() + 1).try_into().unwrap(), count], fields]
        .concat()
}

fn frame(kind: u8, body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 8).to_be_bytes(), &[2, kind, 0, 0], body].concat()
}
