//! The AMQP 1.0 encoding, as the Service Bus SDKs need it.
//!
//! `serde_amqp` is not used because it drops the trailing nulls that the Python SDK indexes,
//! rejects the string keys that the JavaScript SDK dead-letters with, and recurses without limit.
//! Reading in place also means that a message is forwarded without being decoded and rebuilt.

mod decode;
mod encode;
pub(crate) mod frame;
mod message;

pub(crate) use decode::{Malformed, Value};
pub(crate) use encode::Item;
pub(crate) use message::{BATCH_FORMAT, Message, Property, Stamp};

macro_rules! descriptors {
    ($($name:ident = $code:literal, $symbol:literal, $fields:literal;)+) => {
        /// The described types of the AMQP specification.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Descriptor {
            $($name = $code,)+
            Unknown,
        }

        impl Descriptor {
            fn from_code(code: u64) -> Self {
                match code {
                    $($code => Self::$name,)+
                    _ => Self::Unknown,
                }
            }

            fn from_symbol(symbol: &str) -> Self {
                match symbol.strip_prefix("amqp:") {
                    $(Some($symbol) => Self::$name,)+
                    _ => Self::Unknown,
                }
            }

            fn field_count(self) -> usize {
                match self {
                    $(Self::$name => $fields,)+
                    Self::Unknown => 0,
                }
            }
        }
    };
}

descriptors! {
    Open = 0x10, "open:list", 10;
    Begin = 0x11, "begin:list", 8;
    Attach = 0x12, "attach:list", 14;
    Flow = 0x13, "flow:list", 11;
    Transfer = 0x14, "transfer:list", 11;
    Disposition = 0x15, "disposition:list", 6;
    Detach = 0x16, "detach:list", 3;
    End = 0x17, "end:list", 1;
    Close = 0x18, "close:list", 1;
    Error = 0x1d, "error:list", 3;
    Accepted = 0x24, "accepted:list", 0;
    Rejected = 0x25, "rejected:list", 1;
    Released = 0x26, "released:list", 0;
    Modified = 0x27, "modified:list", 3;
    Source = 0x28, "source:list", 11;
    Target = 0x29, "target:list", 7;
    Coordinator = 0x30, "coordinator:list", 1;
    Declare = 0x31, "declare:list", 1;
    Discharge = 0x32, "discharge:list", 2;
    Declared = 0x33, "declared:list", 1;
    TransactionalState = 0x34, "transactional-state:list", 2;
    SaslMechanisms = 0x40, "sasl-mechanisms:list", 1;
    SaslInit = 0x41, "sasl-init:list", 3;
    SaslOutcome = 0x44, "sasl-outcome:list", 2;
    Header = 0x70, "header:list", 5;
    DeliveryAnnotations = 0x71, "delivery-annotations:map", 0;
    MessageAnnotations = 0x72, "message-annotations:map", 0;
    Properties = 0x73, "properties:list", 13;
    ApplicationProperties = 0x74, "application-properties:map", 0;
    Data = 0x75, "data:binary", 0;
    AmqpSequence = 0x76, "amqp-sequence:list", 0;
    AmqpValue = 0x77, "amqp-value:*", 0;
    Footer = 0x78, "footer:map", 0;
}

/// The source filter that names a session.
pub(crate) const SESSION_FILTER: &str = "com.microsoft:session-filter";

/// The first byte of an encoded value. Its upper half gives the width of what follows.
mod code {
    pub(super) const DESCRIBED: u8 = 0x00;
    pub(super) const NULL: u8 = 0x40;
    pub(super) const TRUE: u8 = 0x41;
    pub(super) const FALSE: u8 = 0x42;
    pub(super) const UINT_0: u8 = 0x43;
    pub(super) const ULONG_0: u8 = 0x44;
    pub(super) const LIST_0: u8 = 0x45;
    pub(super) const UBYTE: u8 = 0x50;
    pub(super) const BYTE: u8 = 0x51;
    pub(super) const UINT_8: u8 = 0x52;
    pub(super) const ULONG_8: u8 = 0x53;
    pub(super) const INT_8: u8 = 0x54;
    pub(super) const LONG_8: u8 = 0x55;
    pub(super) const BOOLEAN: u8 = 0x56;
    pub(super) const USHORT: u8 = 0x60;
    pub(super) const SHORT: u8 = 0x61;
    pub(super) const UINT: u8 = 0x70;
    pub(super) const INT: u8 = 0x71;
    pub(super) const FLOAT: u8 = 0x72;
    pub(super) const DECIMAL_32: u8 = 0x74;
    pub(super) const ULONG: u8 = 0x80;
    pub(super) const LONG: u8 = 0x81;
    pub(super) const DOUBLE: u8 = 0x82;
    pub(super) const TIMESTAMP: u8 = 0x83;
    pub(super) const DECIMAL_64: u8 = 0x84;
    pub(super) const DECIMAL_128: u8 = 0x94;
    pub(super) const UUID: u8 = 0x98;
    pub(super) const BINARY_8: u8 = 0xa0;
    pub(super) const STRING_8: u8 = 0xa1;
    pub(super) const SYMBOL_8: u8 = 0xa3;
    pub(super) const BINARY_32: u8 = 0xb0;
    pub(super) const STRING_32: u8 = 0xb1;
    pub(super) const SYMBOL_32: u8 = 0xb3;
    pub(super) const LIST_8: u8 = 0xc0;
    pub(super) const MAP_8: u8 = 0xc1;
    pub(super) const LIST_32: u8 = 0xd0;
    pub(super) const MAP_32: u8 = 0xd1;
    pub(super) const ARRAY_8: u8 = 0xe0;
    pub(super) const ARRAY_32: u8 = 0xf0;
}
