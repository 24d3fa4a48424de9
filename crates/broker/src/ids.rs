//! Names for the clients that hold locks and wait for messages.

/// A connection. No id is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ConnectionId(pub(crate) usize);

/// A link, by the numbers that its client gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LinkId {
    pub(crate) connection: ConnectionId,
    pub(crate) channel: u16,
    pub(crate) handle: u32,
}
