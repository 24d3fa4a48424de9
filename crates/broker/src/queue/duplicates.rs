//! The message ids that a queue has seen lately.

use std::collections::{BTreeMap, BTreeSet};

use ring::digest;

use super::record::Details;
use crate::store::{EntityKey, Holder, Location, Store};
use crate::time::{Millis, NEVER};

/// Half of a message id's SHA-256.
pub(crate) type Fingerprint = u128;

pub(crate) fn fingerprint(id: &[u8]) -> Fingerprint {
    let hash = digest::digest(&digest::SHA256, id);
    Fingerprint::from_le_bytes(*hash.as_ref().first_chunk().expect("SHA-256 is 32 bytes"))
}

/// Ids outlive their messages, so they have records of their own: one for each commit.
#[derive(Default)]
pub(super) struct History {
    /// When each is forgotten. A tree, because a hash table that doubles could break the budget.
    seen: BTreeMap<Fingerprint, Millis>,
    unrecorded: Vec<(Fingerprint, Millis)>,
    records: BTreeSet<(Millis, Location)>,
}

impl History {
    pub(super) fn contains(&self, id: Fingerprint, now: Millis) -> bool {
        self.seen.get(&id).is_some_and(|&until| now < until)
    }

    pub(super) fn remember(&mut self, id: Fingerprint, until: Millis) {
        self.seen.insert(id, until);
        self.unrecorded.push((id, until));
    }

    /// Stores the new ids. It must be in the commit that stores their messages: an id that survived
    /// a crash without its message would make the sender's retry look like a duplicate.
    pub(super) fn record(&mut self, key: EntityKey, store: &mut Store) {
        let Some(until) = self.unrecorded.iter().map(|&(_, until)| until).max() else { return };
        let ids: Vec<u8> = self.unrecorded.iter().flat_map(|(id, _)| id.to_le_bytes()).collect();
        // On a full disk they wait for a later call.
        if let Ok(location) =
            store.append(&[Holder::plain(key)], [&Details::Fingerprints(until).encode(), &ids])
        {
            self.records.insert((until, location));
            self.unrecorded = Vec::new();
        }
    }

    pub(super) fn recover(&mut self, until: Millis, ids: &[u8], location: Location, now: Millis) {
        self.records.insert((until, location));
        for id in fingerprints(ids).filter(|_| now < until) {
            let known = self.seen.entry(id).or_insert(until);
            *known = until.max(*known);
        }
    }

    pub(super) fn relocate(&mut self, until: Millis, old: Location, new: Location) {
        self.records.remove(&(until, old));
        self.records.insert((until, new));
    }

    pub(super) fn next_deadline(&self) -> Millis {
        self.records.first().map_or(NEVER, |&(until, _)| until)
    }

    pub(super) fn forget_until(&mut self, now: Millis, store: &mut Store) {
        while let Some(&(until, location)) = self.records.first()
            && until <= now
        {
            self.records.pop_first();
            store.free(location);
            let Ok(Ok((_, ids))) = store.read(location).map(Details::decode) else { continue };
            for id in fingerprints(ids) {
                if !self.contains(id, now) {
                    self.seen.remove(&id);
                }
            }
        }
    }

    pub(super) fn locations(&self) -> impl Iterator<Item = Location> {
        self.records.iter().map(|&(_, location)| location)
    }
}

fn fingerprints(bytes: &[u8]) -> impl Iterator<Item = Fingerprint> {
    bytes.as_chunks().0.iter().map(|&id| Fingerprint::from_le_bytes(id))
}
