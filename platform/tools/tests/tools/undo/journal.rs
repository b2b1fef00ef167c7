//! The records: private, bounded, and whole at whatever point their writer died.

use std::fs::{self, File};
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use hermes_relay_core::router::RELAY_WAIT;
use hermes_relay_tools::undo::Selection::{Newest, Since};
use hermes_relay_tools::undo::{Journal, Left, Retention};
use serde_json::json;

use super::{changes, snapshot, undo, undo_all, write};
use crate::bench::{Bench, UNDO, assert_fails};

fn files(bench: &Bench) -> Vec<PathBuf> {
    fs::read_dir(bench.home.join(UNDO).join("v1")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
#[cfg(unix)] // It needs POSIX modes.
fn the_records_are_private_and_closed_to_the_tools() {
    let mut bench = Bench::new();
    write(&mut bench, "file", "x");
    let file = files(&bench).remove(0);

    let modes = file.ancestors().take(3).map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600, 0o700, 0o700]);
    assert_fails(bench.call("read_file", json!({"path": file})), "belongs to hermes-relay");
}

#[test]
fn no_file_is_changed_without_its_record() {
    let mut bench = Bench::new();
    bench.put(bench.home.join(UNDO), "in the way");
    bench.put("file", "mine");
    let before = snapshot(&bench.project);

    assert_fails(bench.call("write_file", json!({"path": "file", "content": "x"})), "keeping an undo record");
    assert_eq!(snapshot(&bench.project), before);
}

#[test]
fn a_journal_cut_at_any_byte_reads_as_the_changes_before_the_cut() {
    let mut bench = Bench::new();
    // What is kept looks like a record, and must not be taken for one.
    bench.put(
        "file",
        "{\"change\":{\"id\":\"x\",\"at_us\":9000000000000000,\"tool\":\"t\",\"path\":\"/\"}}\n",
    );
    let mut ends = Vec::new();
    for content in ["one", "two"] {
        write(&mut bench, "file", content);
        ends.push(files(&bench)[0].metadata().unwrap().len());
    }
    let file = File::options().write(true).open(&files(&bench)[0]).unwrap();

    for len in (0..=ends[1]).rev() {
        file.set_len(len).unwrap();
        assert_eq!(changes(&bench).len(), ends.iter().filter(|&&end| end <= len).count(), "at {len}");
    }
}

#[test]
fn a_change_that_was_recorded_and_never_made_is_passed_over() {
    let mut bench = Bench::new();
    bench.put("file", "before");
    write(&mut bench, "file", "after");
    bench.put("file", "before");

    let reverted = undo(&bench, &Newest).unwrap();

    assert_eq!((reverted.id, reverted.left.len()), (None, 0));
    assert!(undo(&bench, &Newest).is_none());
}

#[test]
fn an_undo_that_was_cut_short_is_finished_by_the_next() {
    let mut bench = Bench::new();
    ["from/a", "from/b"].into_iter().for_each(|name| _ = bench.put(name, "new"));
    ["to/a", "to/b"].into_iter().for_each(|name| _ = bench.put(name, "old"));
    bench.call("copy_directory", json!({"source": "from", "dest": "to", "overwrite": true})).unwrap();
    let of_the_copy = files(&bench);
    undo_all(&bench, &Newest);
    let of_the_undo = files(&bench).into_iter().find(|file| !of_the_copy.contains(file)).unwrap();
    let text = fs::read_to_string(&of_the_undo).unwrap();
    fs::write(of_the_undo, &text[..text.rfind("{\"step\"").unwrap()]).unwrap();
    bench.put("to/b", "new");

    undo_all(&bench, &Newest);

    assert_eq!([bench.text("to/a"), bench.text("to/b")], ["old", "old"]);
}

#[test]
fn a_damaged_copy_is_never_restored() {
    let mut bench = Bench::new();
    bench.put("file", "precious");
    write(&mut bench, "file", "after");
    let file = files(&bench).remove(0);
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("precious", "\0\0\0\0\0\0\0\0")).unwrap();

    let left = undo(&bench, &Newest).unwrap().left;

    assert_eq!(left[&bench.path("file")], Left::Failed("the kept copy is damaged".into()));
    assert_eq!(bench.text("file"), "after");
}

#[test]
fn the_oldest_changes_go_first_when_the_records_are_too_large() {
    let mut bench = Bench::new();
    for (name, minutes) in [("oldest", 3), ("older", 2), ("newest", 1)] {
        bench.put(name, [b'x'; 1000]);
        bench.restart(RELAY_WAIT);
        write(&mut bench, name, "");
        let file = files(&bench).into_iter().find(|file| fs::read_to_string(file).unwrap().contains(name));
        let time = SystemTime::now() - Duration::from_mins(minutes);
        File::open(file.unwrap()).unwrap().set_modified(time).unwrap();
    }
    let small = Journal::at(&bench.home.join(UNDO), Retention { bytes: 3500, ..Retention::default() });

    let history = small.history().unwrap();

    let kept: Vec<_> = history.changes().iter().map(|change| change.path()).collect();
    assert_eq!(kept, [bench.path("newest"), bench.path("older")]);
    assert_eq!(files(&bench).len(), 2);
}

#[test]
fn writing_prunes_what_is_too_old_or_too_large_and_goes_on_if_its_own_file_is_gone() {
    let mut bench = Bench::new();
    let Retention { bytes, age } = Retention::default();
    for (name, len, age) in [("old.log", 1, age * 2), ("large.log", bytes, age / 2)] {
        let file = File::create(bench.put(bench.home.join(UNDO).join("v1").join(name), "")).unwrap();
        file.set_len(len).unwrap();
        file.set_modified(SystemTime::now() - age).unwrap();
    }

    write(&mut bench, "file", "one");
    assert_eq!(files(&bench).len(), 1);

    fs::remove_dir_all(bench.home.join(UNDO)).unwrap();
    write(&mut bench, "file", "two");
    undo_all(&bench, &Newest);
    assert_eq!(bench.text("file"), "one");
}

#[test]
fn calls_in_parallel_are_each_recorded_in_the_order_of_their_turns() {
    let mut bench = Bench::new();
    let write = |n: usize| json!({"path": format!("file{}", n % 5), "content": n.to_string()});
    let tickets: Vec<_> = (0..60).map(|n| bench.start("write_file", write(n))).collect();
    tickets.into_iter().for_each(|ticket| _ = bench.wait(ticket).unwrap());

    assert_eq!(changes(&bench).len(), 60);
    undo_all(&bench, &Since(Duration::MAX));
    assert_eq!(snapshot(&bench.project), [].into());
}
