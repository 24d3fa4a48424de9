use std::fs::{self, File};

use tempfile::TempDir;

use super::*;

const QUEUE: QueueKey = QueueKey(7);

/// Opens a store, and gives the sequence number, mark and first byte of each live record.
fn open(directory: &TempDir) -> (Store, Vec<(u64, Mark, u8)>) {
    let mut found = Vec::new();
    let note = |_: &mut Store, record: Record| {
        found.push((record.key.sequence, record.mark, record.payload()[0]))
    };
    (Store::open(directory.path(), note).unwrap(), found)
}

fn append(store: &mut Store, sequence: u64, bytes: usize) -> Location {
    store.append(Key { queue: QUEUE, sequence }, 1, [&vec![sequence as u8; bytes], &[]]).unwrap()
}

fn segment_files(directory: &TempDir) -> Vec<std::path::PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some()).collect()
}

fn overwrite(directory: &TempDir, offset: usize, bytes: &[u8]) {
    let file = File::options().write(true).open(&segment_files(directory)[0]).unwrap();
    write_at(&file, offset, bytes).unwrap();
}

#[test]
fn what_was_committed_comes_back_and_nothing_else() {
    let directory = TempDir::new().unwrap();
    let (mut store, _) = open(&directory);
    let [first, second, third] = [1, 2, 3].map(|sequence| append(&mut store, sequence, 10));
    store.set_mark(first, 5);
    store.set_mark(first, 6);
    store.free(second);
    store.commit().unwrap();
    store.free(third);
    append(&mut store, 4, 10);
    drop(store);
    assert_eq!(open(&directory).1, [(1, 6, 1), (3, 1, 3)]);
}

#[test]
fn a_damaged_record_fails_the_commit_and_is_skipped_on_opening() {
    let directory = TempDir::new().unwrap();
    let (mut store, _) = open(&directory);
    let [_, second, _] = [1, 2, 3].map(|sequence| append(&mut store, sequence, 10));
    store.commit().unwrap();
    store.seal();
    store.shed(usize::MAX);
    overwrite(&directory, second.range().end - 1, b"!");
    assert!(store.read(second).is_err() && store.commit().is_err());
    drop(store);
    assert_eq!(open(&directory).1, [(1, 1, 1), (3, 1, 3)]);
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
    for _ in 0..2 {
        store.tidy();
        store.commit().unwrap();
    }
    drop(store);
    assert!(segment_files(&directory).is_empty());
    assert_eq!(open(&directory).0.last_sequence(QUEUE), 3);
}

#[test]
fn an_excerpt_keeps_its_file_until_it_is_dropped() {
    let directory = TempDir::new().unwrap();
    let (mut store, _) = open(&directory);
    let location = store.append(Key { queue: QUEUE, sequence: 1 }, 1, [b"ab", b"cde"]).unwrap();
    let excerpt = store.excerpt(location, 1..5);
    store.free(location);
    store.seal();
    store.commit().unwrap();
    store.shed(usize::MAX);
    let mut read = [0; 3];
    store.read_excerpt(&excerpt, 1, &mut read).unwrap();
    assert_eq!(&read, b"cde");

    drop(excerpt);
    store.tidy();
    store.commit().unwrap();
    drop(store);
    assert!(segment_files(&directory).is_empty());
}

#[test]
fn a_few_survivors_do_not_pin_their_segments() {
    let directory = TempDir::new().unwrap();
    let (mut store, _) = open(&directory);
    let mut survivors = BTreeMap::new();
    for sequence in 1..=20 {
        let survivor = append(&mut store, sequence, 10);
        store.set_mark(survivor, 9);
        survivors.insert(sequence, survivor);
        store.seal();
        store.tidy();
        store.commit().unwrap();
        store
            .compact(|record, location| _ = survivors.insert(record.key.sequence, location))
            .unwrap();
    }

    for (&sequence, &location) in &survivors {
        assert_eq!(store.read(location).unwrap(), [sequence as u8; 10]);
    }
    drop(store);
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
fn a_second_opener_and_another_format_are_refused() {
    let directory = TempDir::new().unwrap();
    let failure = || Store::open(directory.path(), |_, _| {}).err().unwrap().kind();
    let (mut store, _) = open(&directory);
    append(&mut store, 1, 10);
    store.commit().unwrap();
    assert_eq!(failure(), ErrorKind::WouldBlock);
    drop(store);
    overwrite(&directory, 0, b"autobus queue 02");
    assert_eq!(failure(), ErrorKind::InvalidData);
}
