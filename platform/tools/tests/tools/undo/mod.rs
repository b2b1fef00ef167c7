//! Taking back what the file tools did.

mod journal;
mod reverting;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use hermes_relay_tools::undo::{Change, Reverted, Selection};
use serde_json::json;

use crate::bench::{Bench, journal};

fn write(bench: &mut Bench, name: &str, content: &str) {
    bench.call("write_file", json!({"path": name, "content": content, "create_dirs": true})).unwrap();
}

fn changes(bench: &Bench) -> Vec<Change> {
    journal(&bench.home).history().unwrap().changes().into()
}

fn undo(bench: &Bench, selection: &Selection) -> Option<Reverted> {
    let journal = journal(&bench.home);
    Some(journal.history().unwrap().reversal(selection).unwrap()?.apply(&journal).unwrap())
}

/// Undoes `selection`, all of which must be possible, and selects that undo.
#[track_caller]
fn undo_all(bench: &Bench, selection: &Selection) -> Selection {
    let reverted = undo(bench, selection).unwrap();
    assert_eq!(reverted.left, BTreeMap::new());
    Selection::Id(reverted.id.unwrap())
}

/// Every entry under `root`, with its content and a file's permissions.
fn snapshot(root: &Path) -> BTreeMap<PathBuf, String> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()) {
        let status = path.symlink_metadata().unwrap();
        let held = if status.is_dir() {
            all.extend(snapshot(&path));
            "directory".into()
        } else if status.is_symlink() {
            format!("link to {:?}", path.read_link().unwrap())
        } else {
            format!("{:?} {}", status.permissions(), fs::read(&path).unwrap().escape_ascii())
        };
        all.insert(path, held);
    }
    all
}
