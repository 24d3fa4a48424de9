//! Writes AMQP values.

use super::Descriptor;
use super::code::*;

/// A value to write. It borrows its parts, so a whole frame is described without allocating.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Item<'a> {
    Null,
    Bool(bool),
    Ubyte(u8),
    Ushort(u16),
    Uint(u32),
    Ulong(u64),
    Int(i32),
    Long(i64),
    Double(f64),
    Timestamp(i64),
    Uuid([u8; 16]),
    Binary(&'a [u8]),
    Str(&'a str),
    Symbol(&'a str),
    List(&'a [Item<'a>]),
    Map(&'a [(Item<'a>, Item<'a>)]),
    /// Elements that all have the same constructor.
    Array(&'a [Item<'a>]),
    /// A described list, filled up with nulls: the Python SDK fails on one that stops short.
    Composite(Descriptor, &'a [Item<'a>]),
    Described(Descriptor, &'a Item<'a>),
    /// A value of a type that is not the specification's, such as .NET's `TimeSpan`.
    DescribedBySymbol(&'a str, &'a Item<'a>),
    /// One value that is already encoded.
    Raw(&'a [u8]),
}

impl Item<'_> {
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Null => out.push(NULL),
            Self::Bool(value) => out.push(if value { TRUE } else { FALSE }),
            Self::Ubyte(value) => fixed(out, UBYTE, [value]),
            Self::Ushort(value) => fixed(out, USHORT, value.to_be_bytes()),
            Self::Uint(value) => fixed(out, UINT, value.to_be_bytes()),
            Self::Ulong(value) => fixed(out, ULONG, value.to_be_bytes()),
            Self::Int(value) => fixed(out, INT, value.to_be_bytes()),
            Self::Long(value) => fixed(out, LONG, value.to_be_bytes()),
            Self::Double(value) => fixed(out, DOUBLE, value.to_be_bytes()),
            Self::Timestamp(value) => fixed(out, TIMESTAMP, value.to_be_bytes()),
            Self::Uuid(value) => fixed(out, UUID, value),
            Self::Binary(bytes) => variable(out, [BINARY_8, BINARY_32], bytes),
            Self::Str(text) => variable(out, [STRING_8, STRING_32], text.as_bytes()),
            Self::Symbol(text) => variable(out, [SYMBOL_8, SYMBOL_32], text.as_bytes()),
            Self::List(items) => list(out, items, 0),
            Self::Map(entries) => map(out, entries.iter().copied()),
            Self::Array(items) => array(out, items),
            Self::Composite(descriptor, fields) => {
                describe(out, descriptor);
                list(out, fields, descriptor.field_count().saturating_sub(fields.len()));
            }
            Self::Described(descriptor, value) => {
                describe(out, descriptor);
                value.write(out);
            }
            Self::DescribedBySymbol(symbol, value) => {
                out.push(DESCRIBED);
                Item::Symbol(symbol).write(out);
                value.write(out);
            }
            Self::Raw(bytes) => out.extend_from_slice(bytes),
        }
    }

    pub(crate) fn to_vec(self) -> Vec<u8> {
        let mut out = Vec::new();
        self.write(&mut out);
        out
    }
}

pub(super) fn describe(out: &mut Vec<u8>, descriptor: Descriptor) {
    out.extend_from_slice(&[DESCRIBED, ULONG_8, descriptor as u8]);
}

pub(super) fn map<'a>(out: &mut Vec<u8>, entries: impl Iterator<Item = (Item<'a>, Item<'a>)>) {
    compound(out, MAP_32, |out| {
        entries.fold(0, |count, (key, value)| {
            key.write(out);
            value.write(out);
            count + 2
        })
    });
}

fn list(out: &mut Vec<u8>, items: &[Item], nulls: usize) {
    compound(out, LIST_32, |out| {
        for item in items {
            item.write(out);
        }
        out.resize(out.len() + nulls, NULL);
        items.len() + nulls
    });
}

fn array(out: &mut Vec<u8>, items: &[Item]) {
    compound(out, ARRAY_32, |out| {
        items.first().unwrap_or(&Item::Null).write(out);
        for item in items.iter().skip(1) {
            let constructor = out.len();
            item.write(out);
            out.remove(constructor);
        }
        items.len()
    });
}

/// Writes what `contents` writes, behind its size and the count that it returns.
fn compound(out: &mut Vec<u8>, code: u8, contents: impl FnOnce(&mut Vec<u8>) -> usize) {
    fixed(out, code, [0; 8]);
    let count_at = out.len() - 4;
    let count = contents(out) as u32;
    let size = (out.len() - count_at) as u32;
    out[count_at - 4..count_at].copy_from_slice(&size.to_be_bytes());
    out[count_at..count_at + 4].copy_from_slice(&count.to_be_bytes());
}

fn fixed<const WIDTH: usize>(out: &mut Vec<u8>, code: u8, bytes: [u8; WIDTH]) {
    out.push(code);
    out.extend_from_slice(&bytes);
}

fn variable(out: &mut Vec<u8>, [short, long]: [u8; 2], bytes: &[u8]) {
    match u8::try_from(bytes.len()) {
        Ok(length) => fixed(out, short, [length]),
        Err(_) => fixed(out, long, (bytes.len() as u32).to_be_bytes()),
    }
    out.extend_from_slice(bytes);
}
