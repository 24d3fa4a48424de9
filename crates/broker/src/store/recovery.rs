//! Opening a store, after whatever has happened to it.
//!
//! A crash can only tear the last commit, which nobody has been told of, and it is undone whole.
//! Anything else that is wrong is damage, and costs only the slots that it hits:
//!
//! | Record | Mark | Outcome |
//! |---|---|---|
//! | intact | known | as it was |
//! | intact | damaged | comes back with its first mark, so it may be delivered again |
//! | damaged | free | nothing was lost |
//! | damaged | live | lost, and the index says whose it was |
//! | damaged | damaged | counted as lost, by an unknown entity |

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use ring::rand::{self, SystemRandom};

use super::directory::{self, Directory, MANIFESTS, Part};
use super::index::{self, Change, ENTRY_BYTES, Entry};
use super::manifest::Manifest;
use super::record::{self, STAMP_BYTES};
use super::{EntityKey, FREE, Holder, Incident, Limits, PLAIN, Pending, Record, Segment, Store};

/// What is learnt while a store is opened.
struct Recovery {
    /// The marks that commits since the checkpoint have set, by segment and slot.
    replay: BTreeMap<(u32, u32), Entry>,
    /// What the indexes should say and do not.
    repairs: Vec<Change>,
    incident: Incident,
    /// Unreadable slots that are newer than the manifest, so that their numbers are known nowhere.
    unreadable: u64,
    contents: Vec<u8>,
}

/// The parts of one commit that have been found.
#[derive(Default)]
struct Commit {
    number: u64,
    /// The segment, offset and first slot of each record with holders.
    records: Vec<(u32, usize, u32)>,
    /// The segment and offset of its end, and the number of records that it should have.
    end: Option<(u32, usize, u32)>,
    changes: Vec<Change>,
}

impl Store {
    /// Whether a folder holds any part of a store that could tell what else it should hold.
    pub(crate) fn exists(path: &Path) -> bool {
        MANIFESTS.iter().any(|name| path.join(name).exists())
            || directory::segments(path).is_ok_and(|numbers| !numbers.is_empty())
    }

    /// Whether a folder has an intact manifest, and each file that this lists. It writes nothing.
    pub(crate) fn has_every_file(path: &Path) -> bool {
        let Ok(Some(manifest)) = directory::read_manifest(path) else { return false };
        let mut names =
            manifest.segments.keys().flat_map(|&it| Part::BOTH.map(|part| part.name(it)));
        names.all(|name| path.join(name).exists())
    }

    /// Tells it from any other store.
    pub(crate) fn id(&self) -> u32 {
        crc32fast::hash(&self.secret.to_le_bytes())
    }

    /// Opens a store, made if need be, and shows `recover` each live record in the order of
    /// writing. After damage that may include both a record and the one that replaced it.
    pub(crate) fn open(
        path: &Path,
        limits: Limits,
        mut recover: impl FnMut(&mut Self, Record),
    ) -> io::Result<Self> {
        let directory = Directory::open(path)?;
        let mut numbers = directory::segments(path)?;
        let mut recovery = Recovery {
            replay: BTreeMap::new(),
            repairs: Vec::new(),
            incident: Incident::default(),
            unreadable: 0,
            contents: Vec::new(),
        };
        let manifest = match directory::read_manifest(path)? {
            Some(manifest) => manifest,
            None => {
                if !numbers.is_empty() {
                    recovery.incident.missing.extend(MANIFESTS.map(String::from));
                }
                Manifest { secret: new_secret()?, ..Manifest::default() }
            }
        };
        numbers.extend(manifest.segments.keys().chain(&manifest.discarded));
        let mut store = Self::new(directory, limits, &manifest);
        let next_number = numbers.last().map_or(0, |last| last + 1);
        store.directory.number_from(next_number.max(manifest.replay_from));
        for number in &manifest.discarded {
            numbers.remove(number);
        }

        store.replay(numbers.range(manifest.replay_from..), &mut recovery)?;
        for &number in &numbers {
            store.recover_segment(number, &manifest, &mut recovery, &mut recover)?;
        }
        store.finish_recovery(&manifest, recovery)?;
        Ok(store)
    }

    fn new(directory: Directory, limits: Limits, manifest: &Manifest) -> Self {
        Self {
            directory,
            limits,
            secret: manifest.secret,
            segments: BTreeMap::new(),
            head: None,
            committed: manifest.commit,
            next_commit_from: manifest.replay_from,
            pending: Pending::default(),
            sparse: BTreeSet::new(),
            empty: BTreeSet::new(),
            discarded: manifest.discarded.iter().map(|&number| (number, false)).collect(),
            unsynced_indexes: BTreeSet::new(),
            started_since_checkpoint: 0,
            wants_checkpoint: false,
            sequences: manifest.sequences.iter().copied().collect(),
            retired: manifest.retired.clone(),
            incidents: manifest.incidents.clone(),
            spare_caches: Vec::new(),
            tidied_since_append: 0,
            tidied_since_start: 0,
            buffer: Vec::new(),
            failure: None,
        }
    }

    /// Reads a segment's records, and gives its stamp.
    fn read_records(&mut self, number: u32, contents: &mut Vec<u8>) -> io::Result<u64> {
        self.directory.read(number, Part::Records, contents)?;
        Ok(record::stamp(record::secret_of(contents).unwrap_or(self.secret), number))
    }

    /// Gathers the marks of the commits since the checkpoint, and undoes the last if it is torn.
    fn replay<'a>(
        &mut self,
        numbers: impl Iterator<Item = &'a u32>,
        recovery: &mut Recovery,
    ) -> io::Result<()> {
        let Recovery { replay, contents, .. } = recovery;
        let mut apply = |commit: Commit| {
            let changes = commit.changes.into_iter();
            replay.extend(changes.map(|it| ((it.segment, it.slot), it.entry(commit.number))));
        };
        let mut last = Commit::default();
        for &number in numbers {
            let stamp = self.read_records(number, contents)?;
            if !contents.is_empty() {
                // A killed process may have written what it never synced, and this one acts on it.
                self.directory.file(number, Part::Records)?.sync()?;
            }
            for record in record::scan(contents, stamp) {
                let header = record.header;
                if header.commit <= self.committed {
                    continue;
                }
                if header.commit != last.number {
                    // A commit begins only when the one before it is durable.
                    let next = Commit { number: header.commit, ..Commit::default() };
                    apply(std::mem::replace(&mut last, next));
                }
                let place = (number, record.offset, header.slot);
                if header.holders > 0 {
                    last.records.push(place);
                } else {
                    last.end = Some(place);
                    last.changes = Change::decode_all(record.payload).collect();
                }
            }
        }
        self.committed = self.committed.max(last.number);
        if self.was_completed(&last, contents)? {
            apply(last);
            return Ok(());
        }
        let mut erased_in = BTreeSet::new();
        for (number, offset, _) in last.end.into_iter().chain(last.records) {
            self.directory.file(number, Part::Records)?.write_at(offset, &[0; STAMP_BYTES])?;
            erased_in.insert(number);
        }
        for number in erased_in {
            self.directory.file(number, Part::Records)?.sync()?;
        }
        Ok(())
    }

    /// Whether a commit is whole, or else an index shows that it once was.
    fn was_completed(&mut self, commit: &Commit, contents: &mut Vec<u8>) -> io::Result<bool> {
        if commit.end.is_some_and(|(_, _, count)| count as usize == commit.records.len()) {
            return Ok(true);
        }
        let with_records = commit.records.iter().chain(&commit.end).map(|&(number, ..)| number);
        let with_changes = commit.changes.iter().map(|change| change.segment);
        for number in with_records.chain(with_changes).collect::<BTreeSet<_>>() {
            let stamp = self.read_records(number, contents)?;
            self.directory.read(number, Part::Index, contents)?;
            let entries = index::entries(contents, stamp);
            if entries.iter().flatten().any(|entry| entry.commit >= commit.number) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn recover_segment(
        &mut self,
        number: u32,
        manifest: &Manifest,
        recovery: &mut Recovery,
        recover: &mut impl FnMut(&mut Self, Record),
    ) -> io::Result<()> {
        let Recovery { replay, repairs, incident, unreadable, contents } = recovery;
        let stamp = self.read_records(number, contents)?;
        let records: Vec<_> = record::scan(contents, stamp).collect();
        let has_index = self.directory.read(number, Part::Index, &mut self.buffer)?;
        let mut entries = index::entries(&self.buffer, stamp);
        let with_holders = records.iter().map(|it| it.header).filter(|it| it.holders > 0);
        let slots = (with_holders.map(|header| header.slot + header.holders))
            .chain(manifest.segments.get(&number).copied())
            .fold(entries.len() as u32, u32::max);
        entries.resize(slots as usize, None);
        let indexed = entries.clone();
        for (&(_, slot), change) in replay.range((number, 0)..(number, slots)) {
            let entry = &mut entries[slot as usize];
            if entry.is_none_or(|entry| entry.commit < change.commit) {
                *entry = Some(*change);
            }
        }
        let commits = entries.iter().flatten().map(|entry| entry.commit);
        self.committed = commits.fold(self.committed, u64::max);

        let mut segment = Segment { slots, ..Segment::new(stamp, contents.len()) };
        let (mut live, mut is_intact) = (Vec::new(), vec![false; slots as usize]);
        let mut is_in_doubt = false;
        for record in &records {
            for (holder, location) in record.holders(number) {
                let slot = location.slot as usize;
                is_intact[slot] = true;
                self.note_sequence(holder.entity, holder.sequence);
                let mark = entries[slot].map_or(holder.mark, |entry| entry.mark);
                // For a later commit, any other mark would have been replayed.
                let was_indexed = record.header.commit <= manifest.commit;
                if entries[slot].is_none() && was_indexed && mark != PLAIN {
                    incident.loss(Some(holder.entity)).in_doubt += 1;
                    is_in_doubt = true;
                }
                if indexed[slot].is_none_or(|entry| entry.mark != mark) {
                    repairs.push(Change::new(location, holder.entity, mark));
                }
                if mark != FREE {
                    segment.add(location);
                    let holder = Holder { mark, ..holder };
                    live.push(Record { holder, location, payload: record.payload });
                }
            }
        }

        // It may have taken any number of messages since the manifest counted its slots.
        let was_open = number >= manifest.replay_from && manifest.segments.contains_key(&number);
        let mut has_lost = was_open && contents.is_empty() && !has_index;
        if has_lost {
            incident.loss(None).messages += u64::from(slots == 0);
            *unreadable += u64::from(self.limits.slots);
        }
        for slot in (0..slots).filter(|&slot| !is_intact[slot as usize]) {
            let entry = entries[slot as usize];
            match entry {
                Some(Entry { mark: FREE, .. }) => {}
                Some(Entry { entity, mark: PLAIN, .. }) => {
                    incident.loss(Some(entity)).other_records += 1;
                }
                Some(Entry { entity, .. }) => {
                    incident.loss(Some(entity)).messages += 1;
                    self.note_sequence(entity, 0);
                }
                None => incident.loss(None).messages += 1,
            }
            *unreadable += u64::from(manifest.segments.get(&number).is_none_or(|&it| slot >= it));
            has_lost |= entry.is_none_or(|entry| entry.mark != FREE);
            repairs.push(Change { segment: number, slot, entity: EntityKey(0), mark: FREE });
        }
        if has_lost {
            self.keep_aside(&Part::Records.name(number), incident)?;
        }
        if has_lost || is_in_doubt {
            self.keep_aside(&Part::Index.name(number), incident)?;
        }

        self.directory.allocate(number, Part::Index, slots as usize * ENTRY_BYTES)?;
        self.unsynced_indexes.insert(number);
        self.segments.insert(number, segment);
        self.review(number);
        live.into_iter().for_each(|record| recover(self, record));
        Ok(())
    }

    /// Writes down what was found, and then mends it, so that no crash can hide a loss.
    fn finish_recovery(&mut self, before: &Manifest, mut recovery: Recovery) -> io::Result<()> {
        // A gap in an entity's sequence numbers does no harm, and one that is used twice might.
        self.sequences.values_mut().for_each(|last| *last += recovery.unreadable);
        self.note_incident(recovery.incident);
        if self.incidents.len() > before.incidents.len() {
            self.directory
                .write_manifest(&Manifest { commit: before.commit, ..self.manifest() })?;
        }
        self.write_entries(&mut recovery.repairs)?;
        self.next_commit_from = self.directory.next_segment();
        self.checkpoint()?;
        self.commit()?;
        // The second lets go of segments that were empty, and the third forgets their numbers, so
        // that a file which is put back from a backup is read rather than deleted.
        for _ in 0..2 {
            self.checkpoint()?;
        }
        Ok(())
    }
}

fn new_secret() -> io::Result<u64> {
    let random = rand::generate(&SystemRandom::new());
    let random = random.map_err(|_| io::Error::other("the system gave no random numbers"))?;
    // With its top bit set, no stamp is all zeros.
    Ok(u64::from_le_bytes(random.expose()) | 1 << 63)
}
