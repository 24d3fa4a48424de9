//! An ordered map for keys that mostly arrive in order and leave in order.

use std::collections::VecDeque;

const CHUNK_ENTRIES: usize = 256;

/// A map from sequence numbers, in sorted chunks.
///
/// A deep backlog's memory is this map. Rising keys fill each chunk to the brim, where they leave
/// the nodes of a `BTreeMap` half empty.
#[derive(Debug)]
pub(super) struct SequenceMap<T> {
    /// None is empty.
    chunks: VecDeque<VecDeque<(u64, T)>>,
    len: usize,
}

impl<T> Default for SequenceMap<T> {
    fn default() -> Self {
        Self { chunks: VecDeque::new(), len: 0 }
    }
}

impl<T> SequenceMap<T> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn first(&self) -> Option<u64> {
        Some(self.chunks.front()?[0].0)
    }

    pub(super) fn contains(&self, key: u64) -> bool {
        self.search(key).1.is_ok()
    }

    pub(super) fn get(&self, key: u64) -> Option<&T> {
        let (chunk, index) = self.search(key);
        Some(&self.chunks.get(chunk)?[index.ok()?].1)
    }

    pub(super) fn get_mut(&mut self, key: u64) -> Option<&mut T> {
        let (chunk, index) = self.search(key);
        Some(&mut self.chunks.get_mut(chunk)?[index.ok()?].1)
    }

    /// The entries from `key` on, in order.
    pub(super) fn from(&self, key: u64) -> impl Iterator<Item = &(u64, T)> {
        let (chunk, Ok(index) | Err(index)) = self.search(key);
        self.chunks.range(chunk..).flatten().skip(index)
    }

    /// Adds a key that is not in the map.
    pub(super) fn insert(&mut self, key: u64, value: T) {
        self.len += 1;
        let Some(last) = self.chunks.back_mut() else {
            // Most maps never need a second chunk.
            self.chunks.reserve_exact(1);
            return self.chunks.push_back(VecDeque::from([(key, value)]));
        };
        if last[last.len() - 1].0 < key {
            return match last.len() {
                CHUNK_ENTRIES => self.chunks.push_back(VecDeque::from([(key, value)])),
                _ => last.push_back((key, value)),
            };
        }
        let (at, index) = self.search(key);
        let chunk = &mut self.chunks[at];
        chunk.insert(index.expect_err("the key is new"), (key, value));
        if chunk.len() > CHUNK_ENTRIES {
            let upper = chunk.split_off(CHUNK_ENTRIES / 2);
            chunk.shrink_to_fit();
            self.chunks.insert(at + 1, upper);
        }
    }

    pub(super) fn remove(&mut self, key: u64) -> Option<T> {
        let (at, index) = self.search(key);
        let chunk = self.chunks.get_mut(at)?;
        let (_, value) = chunk.remove(index.ok()?)?;
        self.len -= 1;
        if chunk.is_empty() {
            self.chunks.remove(at);
        } else if chunk.len() * 8 < chunk.capacity() {
            chunk.shrink_to_fit();
        }
        Some(value)
    }

    /// The chunk that `key` belongs in, and its place there.
    fn search(&self, key: u64) -> (usize, Result<usize, usize>) {
        let at = self.chunk_of(key);
        let Some(chunk) = self.chunks.get(at) else { return (0, Err(0)) };
        // Without gaps, the key says where it is.
        let guess = key.wrapping_sub(chunk[0].0) as usize;
        if chunk.get(guess).is_some_and(|entry| entry.0 == key) {
            return (at, Ok(guess));
        }
        (at, chunk.binary_search_by_key(&key, |entry| entry.0))
    }

    /// The last chunk that does not start after `key`, or else the first.
    fn chunk_of(&self, key: u64) -> usize {
        let start = |at: usize| self.chunks.get(at).map(|chunk| chunk[0].0).filter(|&it| it <= key);
        let Some(second) = start(1) else { return 0 };
        // Without gaps, all chunks but the first and the last are full.
        let guess = (self.chunks.len() - 1).min(1 + (key - second) as usize / CHUNK_ENTRIES);
        if start(guess).is_some() && start(guess + 1).is_none() {
            return guess;
        }
        self.chunks.partition_point(|chunk| chunk[0].0 <= key) - 1
    }
}

/// A set of sequence numbers that takes no allocation while it has held only one.
#[derive(Default)]
pub(super) enum SequenceSet {
    #[default]
    Empty,
    One(u64),
    Many(Box<SequenceMap<()>>),
}

impl SequenceSet {
    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    pub(super) fn first(&self) -> Option<u64> {
        match self {
            Self::Empty => None,
            Self::One(key) => Some(*key),
            Self::Many(map) => map.first(),
        }
    }

    /// Adds a key that is not in the set.
    pub(super) fn insert(&mut self, key: u64) {
        match self {
            Self::Empty => *self = Self::One(key),
            Self::One(only) => {
                let mut map = SequenceMap::default();
                map.insert(*only, ());
                map.insert(key, ());
                *self = Self::Many(Box::new(map));
            }
            Self::Many(map) => map.insert(key, ()),
        }
    }

    pub(super) fn remove(&mut self, key: u64) {
        let was_last = match self {
            Self::Empty => false,
            Self::One(only) => *only == key,
            Self::Many(map) => map.remove(key).is_some() && map.len() == 0,
        };
        if was_last {
            *self = Self::Empty;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn agrees_with_a_btree_map() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut map, mut model) = (SequenceMap::default(), BTreeMap::new());
        for step in 0..20_000 {
            let key = if random.bool() { step } else { random.u64(..=step) };
            if model.remove(&key).is_some() {
                assert_eq!(map.remove(key), Some(key));
            } else {
                assert_eq!(map.get(key), None);
                map.insert(key, key);
                model.insert(key, key);
            }
            let probe = random.u64(..step + 5);
            let expected = model.range(probe..).map(|(key, _)| key).take(3);
            assert!(map.from(probe).map(|(key, _)| key).take(3).eq(expected));
        }
        assert_eq!(map.len(), model.len());
        for key in model.into_keys() {
            assert_eq!(map.first(), Some(key));
            map.remove(key);
        }
        assert_eq!(map.first(), None);
    }

    #[test]
    fn a_set_allocates_only_for_a_second_key() {
        let mut set = SequenceSet::default();
        set.insert(5);
        set.remove(4);
        assert!(matches!(set, SequenceSet::One(5)));
        set.insert(3);
        for key in [3, 5] {
            assert_eq!(set.first(), Some(key));
            set.remove(key);
        }
        assert!(set.is_empty());
    }
}
