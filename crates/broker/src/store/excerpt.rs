//! Parts of records that are read piece by piece, so that a slow reader holds no memory.

use std::io;
use std::ops::Range;
use std::rc::Rc;

use super::segment::{HEADER_BYTES, read_at};
use super::{Location, Store};

/// Stored bytes that can be read for as long as this is held, even if their record is freed.
pub(crate) struct Excerpt {
    segment: u32,
    range: Range<usize>,
    _pin: Rc<()>,
}

impl Excerpt {
    pub(crate) fn len(&self) -> usize {
        self.range.len()
    }
}

impl Store {
    /// Keeps a part of the payload of a record that has just been [read](Self::read), and so
    /// is known to be intact.
    pub(crate) fn excerpt(&self, location: Location, part: Range<usize>) -> Excerpt {
        let payload_at = location.range().start + HEADER_BYTES;
        Excerpt {
            segment: location.segment,
            range: payload_at + part.start..payload_at + part.end,
            _pin: self.segments[&location.segment].pins.clone(),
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
        (self.directory.file(excerpt.segment).and_then(|file| read_at(file, offset, out)))
            .map_err(|error| self.failure.insert(error).kind().into())
    }
}
