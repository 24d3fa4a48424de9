//! Records that stay readable after they are freed, so that a slow reader holds no memory.

use std::io;
use std::ops::Range;
use std::rc::Rc;

use super::directory::Part;
use super::{Location, Store};

/// Keeps a record's bytes in the store for as long as it is held.
pub(crate) struct Pin(#[expect(dead_code, reason = "it is counted, not read")] Rc<()>);

/// A part of a record's payload, to be read piece by piece.
pub(crate) struct Excerpt {
    segment: u32,
    range: Range<usize>,
    _pin: Pin,
}

impl Excerpt {
    pub(crate) fn len(&self) -> usize {
        self.range.len()
    }
}

impl Store {
    pub(crate) fn pin(&self, location: Location) -> Pin {
        Pin(self.segments[&location.segment].pins.clone())
    }

    /// Keeps a part of the payload of a record that has just been [read](Self::read), and so
    /// is known to be intact.
    pub(crate) fn excerpt(&self, location: Location, part: Range<usize>) -> Excerpt {
        let payload_at = location.payload_range().start;
        Excerpt {
            segment: location.segment,
            range: payload_at + part.start..payload_at + part.end,
            _pin: self.pin(location),
        }
    }

    /// Fills `out` from a place in an excerpt. If the disk fails, the next commit fails too.
    pub(crate) fn read_excerpt(
        &mut self,
        excerpt: &Excerpt,
        from: usize,
        out: &mut [u8],
    ) -> io::Result<()> {
        let offset = excerpt.range.start + from;
        if let Some(cache) = &self.segments[&excerpt.segment].cache {
            out.copy_from_slice(&cache[offset..][..out.len()]);
            return Ok(());
        }
        let file = self.directory.file(excerpt.segment, Part::Records);
        (file.and_then(|file| file.read_at(offset, out)))
            .map_err(|error| self.failure.insert(error).kind().into())
    }
}
