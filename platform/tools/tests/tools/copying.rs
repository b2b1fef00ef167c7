use std::fs::{self, File, Permissions};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use crate::bench::{Bench, assert_fails};

const LONG_AGO: u64 = 1_000_000_001;

/// Makes `tree`, which has one of each thing that a copy or an archive has to keep.
#[cfg(unix)] // It needs symbolic links.
pub(crate) fn plant(bench: &Bench) {
    fs::set_permissions(bench.put("tree/bin/run", "#!/bin/sh\n"), Permissions::from_mode(0o700)).unwrap();
    bench.put("tree/naïve 日本.txt", "text ".repeat(300_000));
    bench.put("tree/empty", "");
    fs::create_dir(bench.path("tree/hollow")).unwrap();
    symlink("../empty", bench.path("tree/bin/link")).unwrap();
    for name in ["tree/bin/run", "tree/bin"] {
        File::open(bench.path(name))
            .unwrap()
            .set_modified(UNIX_EPOCH + Duration::from_secs(LONG_AGO))
            .unwrap();
    }
}

#[track_caller]
#[cfg(unix)] // It needs POSIX modes.
pub(crate) fn assert_planted(root: &Path) {
    assert_eq!(fs::read_dir(root).unwrap().count(), 4);
    assert!(fs::read_to_string(root.join("naïve 日本.txt")).unwrap() == "text ".repeat(300_000));
    assert_eq!(fs::read(root.join("empty")).unwrap(), b"");
    assert!(root.join("hollow").is_dir());
    assert_eq!(root.join("bin/link").read_link().unwrap(), Path::new("../empty"));
    assert_eq!(root.join("bin/run").metadata().unwrap().mode() & 0o777, 0o700);
    for name in ["bin/run", "bin"] {
        assert_eq!(root.join(name).metadata().unwrap().mtime(), LONG_AGO as i64, "{name}");
    }
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn a_copy_keeps_content_links_modes_and_times() {
    let mut bench = Bench::new();
    plant(&bench);
    let (source, dest) = (bench.path("tree"), bench.path("new/copy"));

    assert_eq!(
        bench.call("copy_directory", json!({ "source": "tree", "dest": "new/copy" })),
        Ok(json!({ "ok": true, "source": source, "dest": dest, "files_copied": 4, "dirs_copied": 2 }))
    );
    assert_planted(&dest);
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn one_file_can_be_copied_and_dated_now() {
    let mut bench = Bench::new();
    plant(&bench);

    let args = json!({ "source": "tree/bin/run", "dest": "b", "preserve_timestamps": false });
    let result = bench.call("copy_directory", args).unwrap();

    assert_eq!((&result["files_copied"], &result["dirs_copied"]), (&json!(1), &json!(0)));
    assert_eq!(bench.text("b"), "#!/bin/sh\n");
    assert!(bench.path("b").metadata().unwrap().mtime() > LONG_AGO as i64);
}

#[test]
fn a_collision_stops_the_copy_before_anything_is_written() {
    let mut bench = Bench::new();
    for (name, content) in [("from/a", "new"), ("from/z", "new"), ("to/z", "old"), ("to/kept", "old")] {
        bench.put(name, content);
    }

    assert_fails(bench.call("copy_directory", json!({ "source": "from", "dest": "to" })), "EEXIST: ");
    assert!(!bench.path("to/a").exists());

    bench.call("copy_directory", json!({ "source": "from", "dest": "to", "overwrite": true })).unwrap();
    assert_eq!(["to/a", "to/z", "to/kept"].map(|name| bench.text(name)), ["new", "new", "old"]);
}

#[test]
fn files_and_directories_do_not_replace_each_other() {
    let mut bench = Bench::new();
    bench.put("files/a", "");
    bench.put("folders/a/b", "");
    let mut copy =
        |from, to| bench.call("copy_directory", json!({ "source": from, "dest": to, "overwrite": true }));

    assert_fails(copy("files", "folders"), "EISDIR: ");
    assert_fails(copy("folders", "files"), "ENOTDIR: ");
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn a_directory_is_not_copied_into_itself() {
    let mut bench = Bench::new();
    bench.put("a/a/b", "");
    symlink("a", bench.path("alias")).unwrap();

    for dest in ["a", "a/sub", "alias/sub", "."] {
        let args = json!({ "source": "a", "dest": dest, "overwrite": true });
        assert_fails(bench.call("copy_directory", args), "into itself");
    }
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn dereference_copies_what_links_lead_to_but_not_round_and_round() {
    let mut bench = Bench::new();
    bench.put("real/a", "text");
    fs::create_dir(bench.path("from")).unwrap();
    symlink("../real", bench.path("from/link")).unwrap();
    let args = |dest| json!({ "source": "from", "dest": dest, "dereference": true });

    bench.call("copy_directory", args("to")).unwrap();
    assert!(!bench.path("to/link").is_symlink());
    assert_eq!(bench.text("to/link/a"), "text");

    symlink("../from", bench.path("real/back")).unwrap();
    assert_fails(bench.call("copy_directory", args("again")), "ELOOP: ");
}

#[test]
#[cfg(unix)] // It needs Unix files.
fn a_pipe_in_the_tree_is_left_out_and_named() {
    let mut bench = Bench::new();
    bench.put("from/a", "");
    assert!(Command::new("mkfifo").arg(bench.path("from/pipe")).status().unwrap().success());

    for tool in ["copy_directory", "zip"] {
        let result = bench.call(tool, json!({ "source": "from", "dest": tool })).unwrap();
        assert_eq!(result["skipped"], json!([bench.path("from/pipe")]));
    }
}

#[test]
fn a_copy_that_would_fill_the_disk_never_starts() {
    let mut bench = Bench::new();
    File::create(bench.path("huge")).unwrap().set_len(15 << 40).unwrap();

    assert_fails(bench.call("copy_directory", json!({ "source": "huge", "dest": "new/copy" })), "ENOSPC: ");
    assert!(!bench.path("new").exists());
}
