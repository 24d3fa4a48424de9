mod faults;

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::file::StoreFile;
use super::space::MAX_SPARSE_SEGMENTS;
use super::*;

const QUEUE: EntityKey = EntityKey(7);
const SENT: Mark = 2;

/// Opens a store, and gives the sequence number, mark and first byte of each live record.
fn open(directory: &TempDir) -> (Store, Vec<(u64, Mark, u8)>) {
    let mut found = Vec::new();
    let note = |_: &mut Store, record: Record| {
        found.push((record.holder.sequence, record.holder.mark, record.payload[0]))
    };
    (Store::open(directory.path(), Limits::default(), note).unwrap(), found)
}

fn holder(sequence: u64) -> Holder {
    Holder { entity: QUEUE, sequence, expires_at: 0, mark: SENT }
}

fn append(store: &mut Store, sequence: u64, bytes: usize) -> Location {
    store.append(&[holder(sequence)], [&vec![sequence as u8; bytes], &[]]).unwrap()
}

fn segment_files(directory: &TempDir) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "records")).collect()
}

#[test]
fn what_was_committed_comes_back_and_nothing_else() {
    let directory = TempDir::new().unwrap();
    let (mut store, _) = open(&directory);
    let [first, second, third] = [1, 2, 3].map(|sequence| append(&mut store, sequence, 10));
    store.set_mark(first, QUEUE, 5);
    store.set_mark(first, QUEUE, 6);
    store.free(second);
    store.commit().unwrap();
    store.free(third);
    append(&mut store, 4, 10);
    store.write_records().unwrap();
    drop(store);
    let (store, found) = open(&directory);
    assert_eq!((found, store.incidents().len()), (vec![(1, 6, 1), (3, SENT, 3)], 0));
}

#[test]
fn a_damaged_record_fails_the_commit_and_is_reported_until_that_is_acknowledged() {
    let directory = TempDir::new().unwrap();
    let (mut store, _) = open(&directory);
    let [_, second, _] = [1, 2, 3].map(|sequence| append(&mut store, sequence, 10));
    store.commit().unwrap();
    store.seal();
    store.shed(usize::MAX);
    let file = StoreFile::open(segment_files(&directory).remove(0)).unwrap();
    file.write_at(second.payload_range().start, b"!").unwrap();
    assert!(store.read(second).is_err() && store.commit().is_err());
    drop(store);

    assert_eq!(open(&directory).1, [(1, SENT, 1), (3, SENT, 3)]);
    let (mut store, _) = open(&directory);
    let [incident] = store.incidents() else { panic!("{:?}", store.incidents()) };
    assert_eq!(incident.losses, [(Some(QUEUE), crate::Loss { messages: 1, ..Default::default() })]);
    store.acknowledge(incident.id);
    store.commit().unwrap();
    drop(store);
    assert!(open(&directory).0.incidents().is_empty());
}

#[test]
fn nothing_is_committed_to_a_file_that_is_gone_and_one_that_is_put_back_is_read() {
    let directory = TempDir::new().unwrap();
    let (mut store, _) = open(&directory);
    append(&mut store, 1, 10);
    store.commit().unwrap();
    let (path, elsewhere) = (segment_files(&directory).remove(0), directory.path().join("moved"));
    fs::copy(&path, &elsewhere).unwrap();
    fs::remove_file(&path).unwrap();
    append(&mut store, 2, 10);
    assert_eq!(store.commit().unwrap_err().kind(), ErrorKind::NotFound);
    drop(store);

    let (store, found) = open(&directory);
    assert_eq!((found.len(), store.incidents()[0].losses[0].1.messages), (0, 1));
    assert_eq!(store.last_sequence(QUEUE), 1);
    drop(store);
    fs::rename(elsewhere, path).unwrap();
    assert_eq!(open(&directory).1, [(1, SENT, 1)]);
}

#[cfg(unix)]
#[test]
fn records_are_freed_although_no_file_can_be_made() {
    let directory = TempDir::new().unwrap();
    let (mut store, _) = open(&directory);
    let [first, _] = [1, 2].map(|sequence| append(&mut store, sequence, 10));
    store.commit().unwrap();
    store.seal();
    let obstacle = directory.path().join(Part::Records.name(store.directory.next_segment()));
    fs::create_dir(&obstacle).unwrap();
    assert!(store.append(&[holder(3)], [b"no room", &[]]).is_err());
    store.free(first);
    store.commit().unwrap();
    drop(store);
    fs::remove_dir(obstacle).unwrap();
    assert_eq!(open(&directory).1, [(2, SENT, 2)]);
}

#[test]
fn space_comes_back_and_sequence_numbers_do_not() {
    let directory = TempDir::new().unwrap();
    let (mut store, _) = open(&directory);
    let locations =
        [1, 2, 3].map(|sequence| append(&mut store, sequence, sequence as usize * (3 << 20)));
    store.commit().unwrap();
    store.shed(usize::MAX);
    assert_eq!(store.read(locations[1]).unwrap(), vec![2; 6 << 20]);
    locations.into_iter().for_each(|location| store.free(location));
    for _ in 0..12 {
        store.tidy();
        store.commit().unwrap();
    }
    drop(store);
    // The one that is left holds the end of the last commit.
    assert_eq!(segment_files(&directory).len(), 1);
    assert_eq!(open(&directory).0.last_sequence(QUEUE), 3);
    assert!(segment_files(&directory).is_empty());
}

#[test]
fn a_pinned_record_can_be_read_and_revived_after_it_is_freed() {
    let directory = TempDir::new().unwrap();
    let (mut store, _) = open(&directory);
    let location = store.append(&[holder(1)], [b"ab", b"cde"]).unwrap();
    let excerpt = store.excerpt(location, 1..5);
    store.free(location);
    store.commit().unwrap();
    store.seal();
    store.tidy();
    store.commit().unwrap();
    store.shed(usize::MAX);
    let mut read = [0; 3];
    store.read_excerpt(&excerpt, 1, &mut read).unwrap();
    assert_eq!(&read, b"cde");

    store.revive(location, QUEUE, 9);
    drop(excerpt);
    store.close().unwrap();
    assert_eq!(open(&directory).1, [(1, 9, b'a')]);
}

#[test]
fn a_few_survivors_do_not_pin_their_segments() {
    let directory = TempDir::new().unwrap();
    let (mut store, _) = open(&directory);
    let mut survivors = BTreeMap::new();
    for sequence in 1..=20 {
        let survivor = append(&mut store, sequence, 10);
        store.set_mark(survivor, QUEUE, 9);
        survivors.insert(sequence, survivor);
        store.commit().unwrap();
        store.seal();
        store.compact(|record, new| _ = survivors.insert(record.holder.sequence, new)).unwrap();
    }

    for (&sequence, &location) in &survivors {
        assert_eq!(store.read(location).unwrap(), [sequence as u8; 10]);
    }
    store.close().unwrap();
    assert!(segment_files(&directory).len() <= MAX_SPARSE_SEGMENTS + 2);
    let mut found = open(&directory).1;
    found.sort_unstable();
    assert!(found.into_iter().eq((1..=20).map(|sequence| (sequence, 9, sequence as u8))));
}

#[test]
fn compacting_the_smallest_records_comes_to_an_end() {
    let directory = TempDir::new().unwrap();
    let (mut store, _) = open(&directory);
    let compact = |store: &mut Store| {
        let mut moved = 0;
        store.commit().unwrap();
        store.compact(|_, _| moved += 1).unwrap();
        moved
    };
    let locations: Vec<_> = (1..=100_000).map(|sequence| append(&mut store, sequence, 1)).collect();
    assert_eq!(compact(&mut store), 0);

    locations.chunks(5).flat_map(|five| &five[1..]).for_each(|&location| store.free(location));
    let moved = [(); 5].map(|()| compact(&mut store));
    assert_eq!(moved.map(|count| count > 0), [true, true, true, false, false]);
    drop(store);
    let (mut store, found) = open(&directory);
    assert_eq!(found.len(), 20_000);
    assert_eq!([(); 3].map(|()| compact(&mut store))[2], 0);
}

#[test]
fn a_second_opener_and_a_later_format_are_refused() {
    let directory = TempDir::new().unwrap();
    let failure = || Store::open(directory.path(), Limits::default(), |_, _| {}).err().unwrap();
    let (store, _) = open(&directory);
    assert_eq!(failure().kind(), ErrorKind::WouldBlock);
    drop(store);
    let mut later = b"autobus queue 03\0\0\0\0".to_vec();
    later.extend(crc32fast::hash(&later).to_le_bytes());
    fs::write(directory.path().join("manifest"), later).unwrap();
    assert!(failure().to_string().contains("later version"));
}

#[test]
fn a_segment_that_is_gone_whole_is_reported_though_the_manifest_saw_it_empty() {
    let directory = TempDir::new().unwrap();
    let (mut store, _) = open(&directory);
    let first = append(&mut store, 1, 10);
    append(&mut store, 2, 10);
    store.close().unwrap();
    let (mut store, _) = open(&directory);
    store.free(first);
    store.commit().unwrap();
    store.checkpoint().unwrap();
    append(&mut store, 3, 10);
    store.commit().unwrap();
    drop(store);

    let newest = segment_files(&directory).into_iter().max().unwrap();
    assert!(Store::has_every_file(directory.path()));
    [newest.with_extension("index"), newest].iter().try_for_each(fs::remove_file).unwrap();
    assert!(!Store::has_every_file(directory.path()));
    let (store, _) = open(&directory);
    assert_eq!(store.incidents()[0].missing.len(), 2);
    assert!(store.last_sequence(QUEUE) >= 3);
}
