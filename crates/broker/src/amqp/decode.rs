//! Reads AMQP values where they lie.

use super::code::*;
use super::{Descriptor, Item};

/// The Python SDK's own limit, so that nothing accepted here is too deep for a receiver.
const MAX_DEPTH: u32 = 64;
/// Elements of an array can take no bytes at all, so its size does not bound their number.
const MAX_WEIGHTLESS_ELEMENTS: usize = 64;

/// Bytes that are not AMQP, or are nested too deeply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Malformed;

/// A view of one encoded value. Each accessor gives `None` for null and for any other type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Value<'a> {
    encoded: &'a [u8],
    /// What follows the constructor and the size.
    body: &'a [u8],
    code: u8,
    descriptor: Option<Descriptor>,
}

impl<'a> Value<'a> {
    pub(crate) const NULL: Self =
        Self { encoded: &[NULL], body: &[], code: NULL, descriptor: None };

    /// Takes one value off the front of `input`, and checks everything inside it.
    pub(crate) fn read(input: &mut &'a [u8]) -> Result<Self, Malformed> {
        let value = Self::skim(input)?;
        value.check(MAX_DEPTH)?;
        Ok(value)
    }

    /// Takes one value off the front of `input` without looking inside it.
    #[inline]
    pub(crate) fn skim(input: &mut &'a [u8]) -> Result<Self, Malformed> {
        let start = *input;
        let (descriptor, code) = constructor(input)?;
        let body = body(code, input)?;
        Ok(Self { encoded: &start[..start.len() - input.len()], body, code, descriptor })
    }

    fn check(self, depth: u32) -> Result<(), Malformed> {
        match self.code {
            STRING_8 | STRING_32 | SYMBOL_8 | SYMBOL_32 => self.text().map(drop).ok_or(Malformed),
            LIST_8.. => {
                let depth = depth.checked_sub(1).ok_or(Malformed)?;
                let mut items = self.open()?;
                if items.remaining > items.input.len().max(MAX_WEIGHTLESS_ELEMENTS)
                    || (self.is_map() && items.remaining % 2 == 1)
                {
                    return Err(Malformed);
                }
                while items.remaining > 0 {
                    items.next().ok_or(Malformed)?.check(depth)?;
                }
                if items.input.is_empty() { Ok(()) } else { Err(Malformed) }
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn descriptor(self) -> Option<Descriptor> {
        self.descriptor
    }

    /// The name of its type, if it is described by one.
    pub(crate) fn descriptor_symbol(self) -> Option<&'a str> {
        Self::skim(&mut self.encoded.strip_prefix(&[DESCRIBED])?).ok()?.text()
    }

    /// The encoding of its outermost descriptor, and of the value that is described.
    pub(crate) fn split_descriptor(self) -> (&'a [u8], &'a [u8]) {
        let mut described = self.encoded;
        if let [DESCRIBED, rest @ ..] = described {
            described = rest;
            // It was read once already, as a part of this value.
            let _ = Self::skim(&mut described);
        }
        self.encoded.split_at(self.encoded.len() - described.len())
    }

    /// The value as it came, for writing out again. An array's elements cannot stand alone.
    pub(crate) fn raw(self) -> Item<'a> {
        Item::Raw(self.encoded)
    }

    pub(crate) fn encoded(self) -> &'a [u8] {
        self.encoded
    }

    /// The bytes of a string, a binary or a uuid, without their length.
    pub(crate) fn body(self) -> &'a [u8] {
        self.body
    }

    pub(crate) fn is_null(self) -> bool {
        self.code == NULL
    }

    pub(crate) fn is_true(self) -> bool {
        self.code == TRUE || (self.code == BOOLEAN && self.body == [1])
    }

    pub(crate) fn is_map(self) -> bool {
        matches!(self.code, MAP_8 | MAP_32)
    }

    pub(crate) fn is_list(self) -> bool {
        matches!(self.code, LIST_0 | LIST_8 | LIST_32)
    }

    /// An integer of any width, or a timestamp, if it fits. Clients differ in the types they pick.
    #[inline]
    pub(crate) fn integer<T: TryFrom<i128>>(self) -> Option<T> {
        let number = match self.code {
            UINT_0 | ULONG_0 | UBYTE | UINT_8 | ULONG_8 | USHORT | UINT | ULONG => {
                i128::from(big_endian(self.body))
            }
            BYTE | INT_8 | LONG_8 | SHORT | INT | LONG | TIMESTAMP => {
                let unused_bits = 64 - 8 * self.body.len();
                i128::from((big_endian(self.body) << unused_bits).cast_signed() >> unused_bits)
            }
            _ => return None,
        };
        number.try_into().ok()
    }

    /// Whether it is a signed integer of 32 bits.
    pub(crate) fn is_int(self) -> bool {
        matches!(self.code, INT_8 | INT)
    }

    pub(crate) fn is_timestamp(self) -> bool {
        self.code == TIMESTAMP
    }

    pub(crate) fn boolean(self) -> Option<bool> {
        matches!(self.code, TRUE | FALSE | BOOLEAN).then(|| self.is_true())
    }

    /// A float of either width.
    pub(crate) fn float(self) -> Option<f64> {
        match self.code {
            FLOAT => Some(f32::from_be_bytes(self.body.try_into().ok()?).into()),
            DOUBLE => Some(f64::from_be_bytes(self.body.try_into().ok()?)),
            _ => None,
        }
    }

    /// A string or a symbol.
    pub(crate) fn text(self) -> Option<&'a str> {
        let is_text = matches!(self.code, STRING_8 | STRING_32 | SYMBOL_8 | SYMBOL_32);
        is_text.then(|| str::from_utf8(self.body).ok())?
    }

    pub(crate) fn binary(self) -> Option<&'a [u8]> {
        matches!(self.code, BINARY_8 | BINARY_32).then_some(self.body)
    }

    pub(crate) fn uuid(self) -> Option<[u8; 16]> {
        (self.code == UUID).then(|| self.body.try_into().ok())?
    }

    /// The elements of a list or an array.
    #[inline]
    pub(crate) fn items(self) -> Items<'a> {
        self.open().unwrap_or_default()
    }

    /// The first `N` elements of a list, with null for those that were left out.
    #[inline]
    pub(crate) fn fields<const N: usize>(self) -> [Self; N] {
        let mut fields = [Self::NULL; N];
        for (field, item) in fields.iter_mut().zip(self.items()) {
            *field = item;
        }
        fields
    }

    /// The keys and values of a map.
    pub(crate) fn entries(self) -> impl Iterator<Item = (Self, Self)> {
        let mut items = self.items();
        std::iter::from_fn(move || Some((items.next()?, items.next()?)))
    }

    /// What a map holds under a string or symbol key.
    pub(crate) fn find(self, key: &str) -> Option<Self> {
        self.entries().find(|(name, _)| name.body == key.as_bytes()).map(|(_, value)| value)
    }

    /// Like [`find`](Self::find), with null for a missing key.
    pub(crate) fn get(self, key: &str) -> Self {
        self.find(key).unwrap_or(Self::NULL)
    }

    #[inline]
    fn open(self) -> Result<Items<'a>, Malformed> {
        let mut input = self.body;
        let remaining = match self.code {
            LIST_8 | MAP_8 | ARRAY_8 => length::<1>(&mut input)?,
            LIST_32 | MAP_32 | ARRAY_32 => length::<4>(&mut input)?,
            _ => return Ok(Items::default()),
        };
        let shared = self.code >= ARRAY_8 && !input.is_empty();
        let constructor = shared.then(|| constructor(&mut input)).transpose()?;
        Ok(Items { input, remaining, constructor })
    }
}

/// The elements of a compound value.
#[derive(Default)]
pub(crate) struct Items<'a> {
    input: &'a [u8],
    remaining: usize,
    /// An array writes its elements' constructor once.
    constructor: Option<(Option<Descriptor>, u8)>,
}

impl<'a> Iterator for Items<'a> {
    type Item = Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<Value<'a>> {
        self.remaining = self.remaining.checked_sub(1)?;
        let Some((descriptor, code)) = self.constructor else {
            return Value::skim(&mut self.input).ok();
        };
        let body = body(code, &mut self.input).ok()?;
        Some(Value { body, code, descriptor, ..Value::NULL })
    }
}

#[inline]
fn constructor(input: &mut &[u8]) -> Result<(Option<Descriptor>, u8), Malformed> {
    match *input.split_off_first().ok_or(Malformed)? {
        DESCRIBED => described(input),
        code => Ok((None, code)),
    }
}

/// Reads a chain of descriptors, of which the outermost counts, and the code after it.
fn described(input: &mut &[u8]) -> Result<(Option<Descriptor>, u8), Malformed> {
    let mut outermost = None;
    for _ in 0..MAX_DEPTH {
        let code = *input.split_off_first().ok_or(Malformed)?;
        let name = body(code, input)?;
        outermost.get_or_insert(match code {
            ULONG_0 | ULONG_8 | ULONG => Descriptor::from_code(big_endian(name)),
            SYMBOL_8 | SYMBOL_32 => {
                Descriptor::from_symbol(str::from_utf8(name).map_err(|_| Malformed)?)
            }
            _ => return Err(Malformed),
        });
        match *input.split_off_first().ok_or(Malformed)? {
            DESCRIBED => {}
            code => return Ok((outermost, code)),
        }
    }
    Err(Malformed)
}

#[inline]
fn body<'a>(code: u8, input: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let size = match code {
        NULL..=LIST_0 => 0,
        UBYTE..=BOOLEAN => 1,
        USHORT | SHORT => 2,
        UINT..=DECIMAL_32 => 4,
        ULONG..=DECIMAL_64 => 8,
        DECIMAL_128 | UUID => 16,
        BINARY_8 | STRING_8 | SYMBOL_8 | LIST_8 | MAP_8 | ARRAY_8 => length::<1>(input)?,
        BINARY_32 | STRING_32 | SYMBOL_32 | LIST_32 | MAP_32 | ARRAY_32 => length::<4>(input)?,
        _ => return Err(Malformed),
    };
    let (body, rest) = input.split_at_checked(size).ok_or(Malformed)?;
    *input = rest;
    Ok(body)
}

#[inline]
fn length<const WIDTH: usize>(input: &mut &[u8]) -> Result<usize, Malformed> {
    let (bytes, rest) = input.split_first_chunk::<WIDTH>().ok_or(Malformed)?;
    *input = rest;
    Ok(big_endian(bytes) as usize)
}

#[inline]
fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
