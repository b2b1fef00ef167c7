//! What an undo does to files.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
#[cfg(unix)]
use std::os::unix::ffi::OsStrExt;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;

use hermes_relay_core::access::Preset;
use hermes_relay_core::grants::{Answer, Question};
use hermes_relay_core::limits;
use hermes_relay_core::work::TOO_LARGE_TO_UNDO;
use hermes_relay_tools::undo::Selection::{Id, Newest, Since};
use hermes_relay_tools::undo::{Error, Left, Standing};
use serde_json::json;

use super::{changes, snapshot, undo, undo_all, write};
use crate::bench::{Bench, journal};

const HOUR: Duration = Duration::from_secs(3600);

#[test]
#[cfg(unix)] // It needs symbolic links.
fn every_tool_can_be_undone_step_by_step_and_redone() {
    let mut bench = Bench::new();
    bench.put("notes", "one\n");
    fs::set_permissions(bench.put("from/run", "new"), Permissions::from_mode(0o755)).unwrap();
    bench.put(OsStr::from_bytes(b"from/deep/\xff"), b"\0\xfe\n");
    symlink("run", bench.path("from/link")).unwrap();
    fs::set_permissions(bench.put("to/run", "old"), Permissions::from_mode(0o666)).unwrap();
    bench.put("to/link", "a file");
    let mut states = vec![snapshot(&bench.project)];
    for (tool, args) in [
        ("write_file", json!({"path": "a/b/new", "content": "", "create_dirs": true})),
        ("write_file", json!({"path": "notes", "content": "two\n"})),
        ("patch", json!({"path": "notes", "patch": "@@ -1 +1 @@\n-two\n+three\n"})),
        ("copy_directory", json!({"source": "from", "dest": "to", "overwrite": true})),
        ("zip", json!({"source": "from", "dest": "notes"})),
        ("unzip", json!({"source": "notes", "dest": "out/here"})),
    ] {
        bench.call(tool, args).unwrap();
        states.push(snapshot(&bench.project));
    }

    let mut undos = Vec::new();
    for earlier in states.iter().rev().skip(1) {
        undos.push(undo_all(&bench, &Newest));
        assert_eq!(&snapshot(&bench.project), earlier);
    }
    assert!(undo(&bench, &Newest).is_none());

    for (undone, later) in undos.iter().rev().zip(&states[1..]) {
        undo_all(&bench, undone);
        assert_eq!(&snapshot(&bench.project), later);
    }
    undo_all(&bench, &Since(HOUR));
    assert_eq!(snapshot(&bench.project), states[0]);
}

#[test]
fn since_takes_only_what_is_recent_and_is_reverted_by_one_id() {
    let mut bench = Bench::new();
    ["1", "2", "3"].into_iter().for_each(|content| write(&mut bench, "file", content));
    assert!(undo(&bench, &Since(Duration::ZERO)).is_none());

    let undone = undo_all(&bench, &Since(HOUR));
    assert!(!bench.path("file").exists());

    undo_all(&bench, &undone);
    assert_eq!(bench.text("file"), "3");
}

#[test]
fn later_work_is_left_alone_and_the_next_undo_goes_further_back() {
    let mut bench = Bench::new();
    write(&mut bench, "first", "agent");
    bench.put("from/kept", "agent");
    bench.put("from/edited", "agent");
    bench.call("copy_directory", json!({"source": "from", "dest": "to"})).unwrap();
    let copy = Id(changes(&bench)[0].id().into());
    // Neither its size nor its time gives the edit away.
    let time = bench.path("to/edited").metadata().unwrap().modified().unwrap();
    File::open(bench.put("to/edited", "human")).unwrap().set_modified(time).unwrap();

    let left = undo(&bench, &Newest).unwrap().left;

    assert_eq!(left, [(bench.path("to"), Left::NotEmpty), (bench.path("to/edited"), Left::Changed)].into());
    assert_eq!((bench.text("to/edited").as_str(), bench.path("to/kept").exists()), ("human", false));
    assert_eq!(changes(&bench)[1].standing(), &Standing::PartlyUndone);
    undo_all(&bench, &Newest);
    assert!(!bench.path("first").exists());

    bench.put("to/edited", "agent");
    undo_all(&bench, &copy);
    assert!(!bench.path("to").exists());
}

#[test]
fn work_done_while_the_question_is_open_is_left_alone_too() {
    let mut bench = Bench::new();
    bench.put("old", "before");
    ["old", "new"].into_iter().for_each(|name| write(&mut bench, name, "agent"));
    let journal = journal(&bench.home);
    let reversal = journal.history().unwrap().reversal(&Since(HOUR)).unwrap().unwrap();
    assert_eq!(reversal.items().len(), 2);
    ["old", "new"].into_iter().for_each(|name| _ = bench.put(name, "human"));
    let edited = snapshot(&bench.project);

    let reverted = reversal.apply(&journal).unwrap();

    assert_eq!((reverted.id, reverted.left.len()), (None, 2));
    assert_eq!(snapshot(&bench.project), edited);
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn an_undo_follows_no_link_that_was_swapped_in() {
    let mut bench = Bench::new();
    bench.put("folder/file", "before");
    write(&mut bench, "folder/file", "agent");
    fs::rename(bench.path("folder"), bench.home.join("moved")).unwrap();
    symlink(bench.home.join("moved"), bench.path("folder")).unwrap();

    assert_eq!(undo(&bench, &Newest).unwrap().left.len(), 1);
    assert_eq!(bench.text("folder/file"), "agent");
}

#[test]
#[cfg(unix)] // It needs POSIX modes.
fn a_later_chmod_survives_and_every_name_of_a_file_is_restored() {
    let mut bench = Bench::new();
    fs::hard_link(bench.put("shared", "before"), bench.path("other")).unwrap();
    bench.put("script", "before");
    ["shared", "script"].into_iter().for_each(|name| write(&mut bench, name, "the agent's"));
    fs::set_permissions(bench.path("script"), Permissions::from_mode(0o750)).unwrap();

    undo_all(&bench, &Since(HOUR));

    assert_eq!(bench.text("other"), "before");
    assert_eq!(bench.text("script"), "before");
    assert_eq!(bench.path("script").metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_call_that_changes_nothing_leaves_no_record() {
    let mut bench = Bench::new();
    bench.put("file", "same\n");
    write(&mut bench, "file", "same\n");
    bench.call("patch", json!({"path": "file", "patch": "@@ -1 +1 @@\n-other\n+new\n"})).unwrap_err();
    bench.call("terminal", json!({"command": "echo new > file"})).unwrap();

    assert_eq!(changes(&bench).len(), 0);
}

#[test]
fn an_unknown_or_undone_id_is_an_error() {
    let mut bench = Bench::new();
    write(&mut bench, "file", "x");
    let change = Id(changes(&bench)[0].id().into());
    undo_all(&bench, &change);
    let select = |selection| journal(&bench.home).history().unwrap().reversal(selection).unwrap_err();

    assert!(matches!(select(&change), Error::AlreadyUndone(..)));
    assert!(matches!(select(&Id("../x".into())), Error::Unknown(_)));
}

#[test]
fn the_approval_and_the_audit_entry_say_when_a_change_is_too_large_to_keep() {
    let mut bench = Bench::with(Preset::AskEveryTime);
    for (name, len) in [("huge", limits::UNDO_CHANGE + 1), ("to/a", 10), ("to/b", limits::UNDO_CHANGE - 9)] {
        File::create(bench.put(name, "")).unwrap().set_len(len).unwrap();
    }
    ["from/a", "from/b", "small"].into_iter().for_each(|name| _ = bench.put(name, "text"));

    for (tool, args, expected) in [
        ("write_file", json!({"path": "small", "content": "x"}), None),
        (
            "copy_directory",
            json!({"source": "from", "dest": "to", "overwrite": true}),
            Some(TOO_LARGE_TO_UNDO),
        ),
        ("write_file", json!({"path": "huge", "content": "x"}), Some(TOO_LARGE_TO_UNDO)),
    ] {
        let user = |question: &Question| {
            assert_eq!(question.preview().contains(TOO_LARGE_TO_UNDO), expected.is_some());
            Answer::Approve
        };
        assert_eq!(bench.call_asking(tool, args, user).unwrap()["undo"].as_str(), expected);
        assert_eq!(bench.audit.last().unwrap().outcome.undo.as_deref(), expected);
    }

    let left = undo(&bench, &Since(HOUR)).unwrap().left;
    assert_eq!(left, [(bench.path("huge"), Left::NotKept), (bench.path("to/b"), Left::NotKept)].into());
    assert_eq!([bench.text("huge"), bench.text("to/a")], ["x".into(), "\0".repeat(10)]);
}
