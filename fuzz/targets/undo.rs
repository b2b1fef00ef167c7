//! A file of undo records. It is only read: the paths in it are the fuzzer's, so nothing is ever reverted.
#![no_main]

use std::fs;
use std::sync::LazyLock;
use std::time::Duration;

use hermes_relay_tools::undo::{Change, Journal, Retention};
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let whole = read(input);
    assert!(whole.is_sorted_by(|newer, older| newer.time() >= older.time()));

    // A writer that is killed leaves the start of its file, and that holds nothing that the whole does not.
    for part in read(&input[..input.len() * 2 / 3]) {
        assert!(whole.iter().any(|change| change.id() == part.id() && change.entries() >= part.entries()));
    }
});

fn read(content: &[u8]) -> Vec<Change> {
    let folder = FOLDER.path().join("v1");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("0.log"), content).unwrap();
    let journal = Journal::at(FOLDER.path(), Retention { bytes: u64::MAX, age: Duration::MAX });
    journal.history().expect("damage ends a file's records, and is no error").changes().into()
}
