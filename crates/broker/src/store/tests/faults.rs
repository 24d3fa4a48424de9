//! Seeded damage and seeded power cuts, on a store with small segments beside a plain map.
//!
//! `AUTOBUS_SEEDS=0..10000` runs other seeds than the first 100.

use std::path::Path;

use fastrand::Rng;

use super::*;

const LIMITS: Limits = Limits { segment_bytes: 12 << 10, slots: 48 };

type Name = (EntityKey, u64);
type Files = BTreeMap<String, Vec<u8>>;
/// The mark and the payload of each live record.
type Contents = BTreeMap<Name, (Mark, Vec<u8>)>;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("AUTOBUS_SEEDS") else { return 0..100 };
    let (from, to) = text.split_once("..").expect("AUTOBUS_SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

struct Run {
    directory: TempDir,
    store: Store,
    random: Rng,
    live: BTreeMap<Name, (Mark, Location)>,
    /// The payload of everything that was ever stored.
    written: BTreeMap<Name, Vec<u8>>,
}

impl Run {
    /// A store that has been worked on and committed.
    fn new(seed: u64) -> Self {
        let directory = TempDir::new().unwrap();
        let (store, random) = (reopen(directory.path()).0, Rng::with_seed(seed));
        let mut run =
            Self { directory, store, random, live: BTreeMap::new(), written: BTreeMap::new() };
        for _ in 0..run.random.u32(1..30) {
            run.work();
            if run.random.u32(..6) == 0 {
                run.store.tidy();
            }
            run.store.commit().unwrap();
            let Self { store, live, .. } = &mut run;
            let moved = |Record { holder, .. }: Record, new| {
                live.insert((holder.entity, holder.sequence), (holder.mark, new));
            };
            store.compact(moved).unwrap();
        }
        run
    }

    fn work(&mut self) {
        for _ in 0..self.random.u32(1..25) {
            let oldest_few = self.live.keys().take(self.random.usize(1..100)).copied();
            match (self.random.u32(..10), self.random.choice(oldest_few)) {
                (0..5, Some(name)) => self.store.free(self.live.remove(&name).unwrap().1),
                (5, Some(name)) => {
                    let (mark, location) = self.live.get_mut(&name).unwrap();
                    *mark = self.random.u32(SENT..);
                    self.store.set_mark(*location, name.0, *mark);
                }
                _ => self.append(),
            }
        }
    }

    fn append(&mut self) {
        let mut payload = vec![0; self.random.usize(..600)];
        self.random.fill(&mut payload);
        // Some messages hold a piece of the log itself, with records that are whole and genuine.
        if self.random.u32(..10) == 0
            && let Some(head) = &self.store.head
        {
            let log = self.store.segments[&head.segment].cache.as_ref().unwrap();
            payload.extend(&log[..head.end.min(2000)]);
        }
        let entities = self.random.u64(1..4)..4;
        let holders: Vec<_> = (entities.map(EntityKey))
            .map(|entity| Holder { entity, ..holder(self.store.last_sequence(entity) + 1) })
            .collect();
        let first = self.store.append(&holders, [&payload, &[]]).unwrap();
        for (later, Holder { entity, sequence, .. }) in holders.into_iter().enumerate() {
            self.live.insert((entity, sequence), (SENT, first.for_holder(later)));
            self.written.insert((entity, sequence), payload.clone());
        }
    }

    fn contents(&self) -> Contents {
        self.live
            .iter()
            .map(|(name, (mark, _))| (*name, (*mark, self.written[name].clone())))
            .collect()
    }

    fn files(&mut self) -> Files {
        self.store.directory.finish_deleting().unwrap();
        files(self.directory.path())
    }
}

fn files(path: &Path) -> Files {
    let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap());
    let read = |entry: fs::DirEntry| {
        Some((entry.file_name().into_string().unwrap(), fs::read(entry.path()).ok()?))
    };
    entries.filter_map(read).collect()
}

fn folder_of(files: &Files) -> TempDir {
    let directory = TempDir::new().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(directory.path().join(name), bytes).unwrap());
    directory
}

fn reopen(path: &Path) -> (Store, Contents) {
    let mut found = Contents::new();
    let note = |_: &mut Store, Record { holder, payload, .. }: Record| {
        found.insert((holder.entity, holder.sequence), (holder.mark, payload.to_vec()));
    };
    (Store::open(path, LIMITS, note).unwrap(), found)
}

/// Flips a bit, zeroes or garbles a block, cuts a file short or removes it.
fn damage(files: &mut Files, random: &mut Rng) {
    let name = random.choice(files.keys()).unwrap().clone();
    let file = files.get_mut(&name).unwrap();
    let used = file.iter().rposition(|&byte| byte != 0).unwrap_or(0);
    let at = random.usize(..=used);
    let block_bytes = random.choice([512, 4096]).unwrap();
    let block =
        at / block_bytes * block_bytes..file.len().min((at / block_bytes + 1) * block_bytes);
    match random.u32(..5) {
        0 if !file.is_empty() => file[at] ^= 1 << random.u32(..8),
        1 => file[block].fill(0),
        2 => random.fill(&mut file[block]),
        3 => file.truncate(at),
        _ => drop(files.remove(&name)),
    }
}

#[test]
fn damage_anywhere_costs_only_what_it_hits_and_is_reported() {
    let (mut all_lost, mut all_in_doubt) = (0, 0);
    for seed in seeds() {
        let mut run = Run::new(seed);
        // Half of them are closed, and half are left as by a crash.
        if run.random.bool() {
            run.store.checkpoint().unwrap();
        }
        let (before, expected) = (run.files(), run.contents());
        let mut after = before.clone();
        damage(&mut after, &mut run.random);
        let is_touched = |location: Location| {
            let (name, offset) = (Part::Records.name(location.segment), location.offset as usize);
            let record = offset..offset + Header::decode(&before[&name][offset..]).record_bytes();
            after.get(&name).and_then(|file| file.get(record.clone()))
                != Some(&before[&name][record])
        };

        let directory = folder_of(&after);
        let (store, found) = reopen(directory.path());
        let mut incident = store.incidents().first().cloned().unwrap_or_default();
        for (name, (_, payload)) in &found {
            assert!(run.written[name] == *payload, "seed {seed}: {name:?} is altered");
        }
        for entity in (1..4).map(EntityKey) {
            let of_entity = (entity, 0)..(entity, u64::MAX);
            let live = || run.live.range(of_entity.clone());
            for (name, _) in live().filter(|(_, (_, location))| !is_touched(*location)) {
                assert!(found.contains_key(name), "seed {seed}: {name:?} is untouched, and lost");
            }
            let lost = live().filter(|(_, (_, location))| is_touched(*location)).count() as u64;
            let is_changed = |(name, record): &(&Name, _)| expected.get(name) != Some(*record);
            let changed = found.range(of_entity.clone()).filter(is_changed).count() as u64;
            let loss = *incident.loss(Some(entity));
            assert_eq!(loss.messages, lost, "seed {seed}");
            assert!(loss.in_doubt >= changed, "seed {seed}: {changed} changed in silence");
            assert!(store.last_sequence(entity) >= live().last().map_or(0, |(name, _)| name.1));
            (all_lost, all_in_doubt) = (all_lost + lost, all_in_doubt + changed);
        }
        assert_eq!(incident.loss(None).messages, 0, "seed {seed}");
        for (name, (_, location)) in &run.live {
            let file = Part::Records.name(location.segment);
            let kept = fs::read(directory.path().join("damaged").join(&file)).ok();
            assert!(found.contains_key(name) || kept.as_ref() == after.get(&file), "seed {seed}");
        }

        let incidents = store.incidents().len();
        drop(store);
        let (store, again) = reopen(directory.path());
        assert!(again == found && store.incidents().len() == incidents, "seed {seed}: not mended");
    }
    assert!(all_lost > 0 && all_in_doubt > 0);
    println!("{all_lost} messages were lost and {all_in_doubt} came back in doubt, all reported");
}

/// Each sector that a commit wrote has reached the disk or has not, in any order.
#[test]
fn a_power_cut_leaves_a_commit_whole_or_undone() {
    let mut outcomes = [0, 0];
    for seed in seeds() {
        let mut run = Run::new(seed);
        let (mut disk, before) = (run.files(), run.contents());
        run.work();
        run.store.end_commit();
        run.store.write_records().unwrap();
        let torn_one_in = run.random.choice([2, 20, 200]).unwrap();
        for (name, written) in run.files() {
            let file = disk.entry(name).or_default();
            file.resize(written.len(), 0);
            for (sector, new) in file.chunks_mut(512).zip(written.chunks(512)) {
                if run.random.u32(..torn_one_in) > 0 {
                    sector.copy_from_slice(new);
                }
            }
        }

        let directory = folder_of(&disk);
        let (mut store, found) = reopen(directory.path());
        let is_whole = found == run.contents();
        assert!(is_whole || found == before, "seed {seed}: half a commit");
        assert!(store.incidents().is_empty(), "seed {seed}: {:?}", store.incidents());
        outcomes[usize::from(is_whole)] += 1;

        // A later commit must not make the torn one look as if it had been completed.
        let location = append(&mut store, 1, 1);
        store.free(location);
        store.commit().unwrap();
        drop(store);
        assert!(reopen(directory.path()).1 == found, "seed {seed}: it changed its mind");
    }
    assert!(outcomes[0] > 0 && outcomes[1] > 0);
}
