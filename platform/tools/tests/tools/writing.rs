use std::fs::{self, Permissions};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::Command;

use hermes_relay_core::access::Preset;
use hermes_relay_core::grants::Answer;
use serde_json::json;

use crate::bench::{Bench, assert_fails};

#[test]
#[cfg(unix)] // It needs POSIX's words for an error.
fn a_write_needs_its_parent_unless_told_to_create_it() {
    let mut bench = Bench::new();
    let path = bench.path("a/b/c");

    let refused = bench.call("write_file", json!({ "path": "a/b/c", "content": "é" }));
    assert_eq!(refused, Err(format!("ENOENT: no such file or directory, open '{}'", path.display())));

    let written = bench.call("write_file", json!({ "path": "a/b/c", "content": "é", "create_dirs": true }));
    assert_eq!(written, Ok(json!({ "ok": true, "bytes_written": 2, "path": path })));
    assert_eq!(bench.text(path), "é");
}

#[test]
#[cfg(unix)] // It needs POSIX modes.
fn a_write_replaces_the_file_whole_and_keeps_its_mode() {
    let mut bench = Bench::new();
    let name = "n".repeat(255);
    let path = bench.put(&name, "old");
    fs::set_permissions(&path, Permissions::from_mode(0o772)).unwrap();
    let reader = fs::File::open(&path).unwrap();

    bench.call("write_file", json!({ "path": name, "content": "" })).unwrap();

    assert_eq!(bench.text(&path), "");
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
    #[cfg(unix)]
    assert_eq!(path.metadata().unwrap().mode() & 0o7777, 0o772);
    assert_eq!(fs::read_dir(&bench.project).unwrap().count(), 1);
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn a_write_goes_through_a_link_even_a_dangling_one() {
    let mut bench = Bench::new();
    symlink("target", bench.path("link")).unwrap();

    for content in ["created", "replaced"] {
        let result = bench.call("write_file", json!({ "path": "link", "content": content })).unwrap();
        assert_eq!(result["path"], json!(bench.path("target")));
        assert_eq!(bench.text("target"), content);
        assert!(bench.path("link").is_symlink());
    }
}

#[test]
fn every_name_of_a_hard_linked_file_gets_the_new_content() {
    let mut bench = Bench::new();
    fs::hard_link(bench.put("a", "a longer old text"), bench.path("b")).unwrap();

    bench.call("write_file", json!({ "path": "a", "content": "new" })).unwrap();

    assert_eq!(bench.text("b"), "new");
    assert_eq!(fs::read_dir(&bench.project).unwrap().count(), 2);
}

#[test]
#[cfg(unix)] // It needs POSIX modes.
fn a_read_only_file_is_replaced_only_by_a_user_who_could_write_it() {
    let mut bench = Bench::new();
    let path = bench.put("a", "old");
    fs::set_permissions(&path, Permissions::from_mode(0o444)).unwrap();
    let is_root = fs::File::options().write(true).open(&path).is_ok();

    let error = bench.call("write_file", json!({ "path": "a", "content": "new" })).err();

    let denied = format!("EACCES: permission denied, open '{}'", path.display());
    assert_eq!((error, &bench.text("a")[..]), if is_root { (None, "new") } else { (Some(denied), "old") });
}

#[test]
#[cfg(unix)] // It needs Unix files.
fn only_regular_files_are_written() {
    let mut bench = Bench::new();
    assert!(Command::new("mkfifo").arg(bench.path("pipe")).status().unwrap().success());

    for path in ["pipe", ".", "folder/"] {
        assert_fails(bench.call("write_file", json!({ "path": path, "content": "x" })), "not a regular file");
    }
    let diff = "@@ -0,0 +1 @@\n+x\n";
    assert_fails(bench.call("patch", json!({ "path": "pipe", "patch": diff })), "not a regular file");
}

#[test]
fn a_file_that_changed_while_the_user_was_asked_is_not_replaced() {
    let mut bench = Bench::with(Preset::AskEveryTime);
    let path = bench.put("a", "old\n");

    let reply = bench.call_asking("write_file", json!({ "path": "a", "content": "new\n" }), |question| {
        assert!(question.diff.as_ref().unwrap().ends_with("-old\n+new\n"));
        fs::write(&path, "the user's\n").unwrap();
        Answer::Approve
    });

    assert_fails(reply, "changed while waiting for approval");
    assert_eq!(bench.text("a"), "the user's\n");
}

#[test]
fn a_patch_applies_whole_or_not_at_all() {
    let mut bench = Bench::new();
    let path = bench.put("a", "1\n2\n3\n");
    let diff = |last: &str| format!("--- x\n+++ y\n@@ -1 +1 @@\n-1\n+one\n@@ -3 +3 @@\n-{last}\n+three\n");

    let refused = bench.call("patch", json!({ "path": "a", "patch": diff("4") }));
    assert_eq!(
        refused,
        Err("patch did not apply cleanly: hunk @@ -3,1 @@ context mismatch at line 3".into())
    );
    assert_eq!(bench.text("a"), "1\n2\n3\n");

    let applied = bench.call("patch", json!({ "path": "a", "patch": diff("3") }));
    assert_eq!(applied, Ok(json!({ "ok": true, "hunks_applied": 2, "path": path, "approved": "auto" })));
    assert_eq!(bench.text("a"), "one\n2\nthree\n");
}

#[test]
fn a_missing_file_is_patched_only_by_a_diff_that_creates_it() {
    let mut bench = Bench::new();
    assert_fails(bench.call("patch", json!({ "path": "a", "patch": "@@ -1 +1 @@\n-a\n+b\n" })), "ENOENT: ");
    bench.call("patch", json!({ "path": "a", "patch": "@@ -0,0 +1 @@\n+b\n" })).unwrap();
    assert_eq!(bench.text("a"), "b\n");
}

#[test]
fn a_file_too_large_to_patch_is_refused_unread() {
    let mut bench = Bench::new();
    fs::File::create(bench.path("a")).unwrap().set_len(8 << 30).unwrap();
    assert_fails(bench.call("patch", json!({ "path": "a", "patch": "@@ -0,0 +1 @@\n+b\n" })), "too large");
}

#[test]
fn the_user_can_approve_edit_or_reject_a_patch() {
    let mut bench = Bench::with(Preset::AskEveryTime);
    let edit = |diff: &str| Answer::Edit(diff.into());
    for (answer, outcome, content) in [
        (Answer::Approve, Ok("user"), "b\n"),
        (edit("@@ -1 +1 @@\n-a\n+c\n"), Ok("edited"), "c\n"),
        (edit("nonsense"), Err("edited patch did not parse: no hunks found in patch"), "a\n"),
        (Answer::Reject(Some("not now".into())), Err("patch rejected: not now"), "a\n"),
    ] {
        bench.put("a", "a\n");
        let reply =
            bench.call_asking("patch", json!({ "path": "a", "patch": "@@ -1 +1 @@\n-a\n+b\n" }), |_| answer);
        assert_eq!(
            reply.map(|result| result["approved"].clone()),
            outcome.map(Into::into).map_err(Into::into)
        );
        assert_eq!(bench.text("a"), content);
    }
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn twenty_parallel_patches_to_one_file_all_land() {
    let mut bench = Bench::new();
    let lines = |word: &str| (1..=20).map(|line| format!("{word} {line}\n")).collect::<String>();
    symlink(bench.put("a", lines("old")), bench.path("link")).unwrap();

    let tickets: Vec<_> = (1..=20)
        .map(|n| {
            let diff = format!("@@ -{n} +{n} @@\n-old {n}\n+new {n}\n");
            bench.start("patch", json!({ "path": if n % 2 == 0 { "a" } else { "link" }, "patch": diff }))
        })
        .collect();

    tickets.into_iter().for_each(|ticket| _ = bench.wait(ticket).unwrap());
    assert_eq!(bench.text("a"), lines("new"));
}

#[test]
#[ignore = "needs diff and git"]
#[cfg(unix)] // It needs Unix files.
fn what_diff_and_git_print_turns_one_file_into_the_other() {
    let mut bench = Bench::new();
    let mut random = fastrand::Rng::with_seed(4);
    let texts = ["", "a", "b", "c", " ", "-- a", "++ b", "@@ -1 +1 @@", "\\ No", "\u{feff}é", "fn x() {"];
    let mut file = || -> String {
        let endings = *random.choice(&[["\n"; 3], ["\r\n"; 3], ["\n", "\r\n", ""]]).unwrap();
        (0..random.usize(..30))
            .flat_map(|_| [random.choice(texts), random.choice(endings)])
            .flatten()
            .collect()
    };
    for _ in 0..100 {
        let (old, new) = (file(), file());
        for program in [&["diff", "-u"][..], &["git", "diff", "--no-index"]] {
            bench.put("old", &old);
            bench.put("new", &new);
            let mut command = Command::new(program[0]);
            command.args(&program[1..]).args(["old", "new"]).current_dir(&bench.project);
            let output = command.env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
            let diff = String::from_utf8(output.stdout).unwrap();
            if old != new {
                bench.call("patch", json!({ "path": "old", "patch": diff })).unwrap();
                assert_eq!(bench.text("old"), new, "{diff:?}");
            }
        }
    }
}
