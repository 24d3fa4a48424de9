//! Messages and replies that wait for a client to read on.

use std::io;
use std::rc::Rc;

use crate::store::{Excerpt, Store};

/// What is to be delivered. A message's body stays in the store, so that a receiver may take its
/// time over it at no cost to any other.
pub(super) struct Outgoing {
    head: Vec<u8>,
    body: Option<Excerpt>,
    /// Held by a reply that was given although there was no room for it.
    _overdraft: Option<Rc<()>>,
}

impl Outgoing {
    /// A written message, which ends with `body`.
    pub(super) fn message(written: &[u8], body: Excerpt) -> Self {
        let head = written[..written.len() - body.len()].to_vec();
        Self { head, body: Some(body), _overdraft: None }
    }

    pub(super) fn reply(written: Vec<u8>, overdraft: Option<Rc<()>>) -> Self {
        Self { head: written, body: None, _overdraft: overdraft }
    }

    pub(super) fn len(&self) -> usize {
        self.head.len() + self.body.as_ref().map_or(0, Excerpt::len)
    }

    /// The memory that it takes.
    pub(super) fn held_bytes(&self) -> usize {
        self.head.len()
    }

    /// Fills `out` with the bytes from a place on.
    pub(super) fn read(&self, from: usize, out: &mut [u8], store: &mut Store) -> io::Result<()> {
        let head = self.head.get(from..).unwrap_or_default();
        let (of_head, of_body) = out.split_at_mut(head.len().min(out.len()));
        of_head.copy_from_slice(&head[..of_head.len()]);
        self.body.as_ref().map_or(Ok(()), |body| {
            store.read_excerpt(body, from.saturating_sub(self.head.len()), of_body)
        })
    }
}
