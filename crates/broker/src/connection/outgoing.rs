//! Messages and replies that wait for a client to read on.

use std::io;

use crate::entities::{Entities, Overdraft, Unsent};
use crate::store::Excerpt;

/// What is to be delivered. A message's body stays in the store, so that a receiver may take its
/// time over it at no cost to any other.
pub(super) struct Outgoing {
    head: Vec<u8>,
    body: Option<Excerpt>,
    /// The deleted messages that it carries.
    pub(super) unsent: Vec<Unsent>,
    _overdraft: Option<Overdraft>,
}

impl Outgoing {
    pub(super) fn message(head: Vec<u8>, body: Excerpt, unsent: Option<Unsent>) -> Self {
        Self { head, body: Some(body), unsent: Vec::from_iter(unsent), _overdraft: None }
    }

    pub(super) fn reply(whole: Vec<u8>, unsent: Vec<Unsent>, overdraft: Option<Overdraft>) -> Self {
        Self { head: whole, body: None, unsent, _overdraft: overdraft }
    }

    pub(super) fn len(&self) -> usize {
        self.head.len() + self.body.as_ref().map_or(0, Excerpt::len)
    }

    /// The memory that it takes.
    pub(super) fn held_bytes(&self) -> usize {
        self.head.len()
    }

    /// Fills `out` with the bytes from a place on.
    pub(super) fn read(
        &self,
        from: usize,
        out: &mut [u8],
        entities: &mut Entities,
    ) -> io::Result<()> {
        let head = self.head.get(from..).unwrap_or_default();
        let (of_head, of_body) = out.split_at_mut(head.len().min(out.len()));
        of_head.copy_from_slice(&head[..of_head.len()]);
        self.body.as_ref().map_or(Ok(()), |body| {
            entities.read_excerpt(body, from.saturating_sub(self.head.len()), of_body)
        })
    }
}
