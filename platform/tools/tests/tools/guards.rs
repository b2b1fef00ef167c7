//! The client's own state, files that are run later, and links that appear after approval.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use hermes_relay_core::access::Preset;
use hermes_relay_core::grants::Answer;
use serde_json::{Value, json};
use tar::EntryType::{Regular, Symlink};

use crate::archives::tar_of;
use crate::bench::{Bench, assert_fails};

const OURS: &str = "belongs to hermes-relay";
const TOKENS: &str = ".hermes/remote-sessions.json";

fn with_tokens() -> (Bench, PathBuf) {
    let bench = Bench::new();
    let tokens = bench.put(bench.home.join(TOKENS), "secret\n");
    (bench, tokens)
}

/// Every call that reads or writes the one file at `path`.
fn calls_on(path: &str) -> [(&'static str, Value); 8] {
    [
        ("read_file", json!({ "path": path })),
        ("checksum", json!({ "path": path })),
        ("search_files", json!({ "pattern": "secret", "cwd": path })),
        ("copy_directory", json!({ "source": path, "dest": "taken" })),
        ("zip", json!({ "source": path, "dest": "taken" })),
        ("write_file", json!({ "path": path, "content": "x" })),
        ("patch", json!({ "path": path, "patch": "@@ -1 +1 @@\n-secret\n+x\n" })),
        ("zip", json!({ "source": "plain", "dest": path })),
    ]
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn no_path_or_link_reaches_the_clients_own_state() {
    let (mut bench, tokens) = with_tokens();
    let backup = bench.put(tokens.with_extension("json.bak"), "secret\n");
    let log = bench.put(bench.home.join(".hermes/desktop-jobs/one/log"), "secret\n");
    bench.call("read_file", json!({ "path": bench.put("plain", "") })).unwrap();
    symlink(&tokens, bench.path("soft")).unwrap();
    symlink(bench.home.join(".hermes"), bench.path("folder")).unwrap();
    for (file, name) in [(&tokens, "hard"), (&backup, "hard-backup"), (&log, "hard-log")] {
        fs::hard_link(file, bench.path(name)).unwrap();
    }
    let through_proc = format!("/proc/self/root{}", tokens.display());

    for path in [
        "~/.hermes/remote-sessions.json",
        "~/.hermes/remote-sessions.json.bak",
        "~/.hermes/desktop-jobs/one/log",
        "missing/../folder/./remote-sessions.json",
        &through_proc,
        "soft",
        "hard",
        "hard-backup",
        "hard-log",
    ] {
        for (tool, args) in calls_on(path) {
            assert_fails(bench.call(tool, args), OURS);
        }
        assert_fails(bench.call("unzip", json!({ "source": path, "dest": "taken" })), OURS);
        let onto = json!({ "source": "plain", "dest": path, "overwrite": true });
        assert_fails(bench.call("copy_directory", onto), OURS);
    }
    assert_eq!([tokens, backup, log].map(|path| bench.text(path)), ["secret\n"; 3]);
    assert!(!bench.path("taken").exists());
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn walks_leave_the_clients_own_state_out() {
    let (mut bench, tokens) = with_tokens();
    let plain = bench.put(bench.home.join("plain"), "no secret\n");
    bench.put(bench.home.join(".hermes/desktop-jobs/log"), "secret\n");
    fs::hard_link(&tokens, bench.home.join("hard")).unwrap();
    symlink(&tokens, bench.home.join("soft")).unwrap();
    let mut call = |tool, args| bench.call(tool, args).unwrap();

    let found = call("search_files", json!({ "pattern": "secret", "cwd": "~" }));
    assert_eq!(found["matches"], json!([{ "path": plain, "line": 1, "text": "no secret" }]));

    let copied = call("copy_directory", json!({ "source": "~", "dest": "copy", "dereference": true }));
    assert_eq!((&copied["files_copied"], copied["skipped"].as_array().unwrap().len()), (&json!(1), 4));

    call("zip", json!({ "source": "~", "dest": "home.zip" }));
    let archive = zip::ZipArchive::new(fs::File::open(bench.path("home.zip")).unwrap()).unwrap();
    let names: Vec<_> = archive.file_names().map(Result::unwrap).collect();
    assert_eq!(names, ["home/", "home/.hermes/", "home/plain", "home/soft"]);
}

#[test]
fn no_copy_or_archive_brings_in_the_clients_own_state() {
    let (mut bench, tokens) = with_tokens();
    bench.put(format!("forged/{TOKENS}"), "forged");
    bench.put("forged.tar", tar_of(&[(Regular, "first", ""), (Regular, TOKENS, "forged")]));
    bench.put("link.tar", tar_of(&[(Symlink, ".hermes", "elsewhere")]));

    assert_fails(
        bench.call("copy_directory", json!({ "source": "forged", "dest": "~", "overwrite": true })),
        OURS,
    );
    assert_fails(bench.call("unzip", json!({ "source": "forged.tar", "dest": "~" })), OURS);
    assert_fails(bench.call("unzip", json!({ "source": "link.tar", "dest": "~" })), "would redirect");

    assert_eq!(bench.text(tokens), "secret\n");
    assert!(!bench.home.join("first").exists());
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn a_link_swapped_in_after_the_question_gains_nothing() {
    for swapped in ["shown", "shown/file"] {
        for (tool, args) in calls_on("shown/file") {
            let mut bench = Bench::with(Preset::AskEveryTime);
            bench.put("plain", "");
            for folder in ["shown", "private"] {
                bench.put(format!("{folder}/file"), "secret\n");
            }
            let (from, to) = (bench.path(swapped), bench.path(swapped.replace("shown", "private")));
            let aside = bench.path("aside");

            let reply = bench.call_asking(tool, args, |_| {
                fs::rename(&from, aside).unwrap();
                symlink(to, &from).unwrap();
                Answer::Approve
            });

            assert!(reply.is_err(), "{tool} followed {swapped}: {reply:?}");
            assert_eq!(bench.text("private/file"), "secret\n");
            assert!(!bench.path("taken").exists());
        }
    }
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn a_destination_swapped_for_a_link_after_the_question_gets_nothing() {
    for (tool, source) in [("copy_directory", "from"), ("unzip", "a.tar"), ("zip", "from")] {
        let mut bench = Bench::with(Preset::AskEveryTime);
        bench.put("from/a", "");
        bench.put("a.tar", tar_of(&[(Regular, "a", "")]));
        let (shown, private) = (bench.path("shown"), bench.path("private"));
        fs::create_dir(&private).unwrap();

        let reply = bench.call_asking(tool, json!({ "source": source, "dest": "shown/new" }), |_| {
            symlink(&private, shown).unwrap();
            Answer::Approve
        });

        assert_fails(reply, "shown/new");
        assert_eq!(fs::read_dir(private).unwrap().count(), 0);
    }
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn without_leave_to_run_commands_what_is_run_later_needs_approval() {
    let mut bench = Bench::with(Preset::Standard);
    symlink(bench.home.join(".bashrc"), bench.path("innocent")).unwrap();
    bench.put("from/.git/hooks/pre-commit", "x");
    bench.put("a.tar", tar_of(&[(Regular, "readme", "x"), (Regular, ".config/autostart/a.desktop", "x")]));

    for (tool, args, written) in [
        ("write_file", json!({ "path": "innocent", "content": "x" }), "../home/.bashrc"),
        (
            "write_file",
            json!({ "path": "~/.local/bin/ls", "content": "x", "create_dirs": true }),
            "../home/.local/bin",
        ),
        ("copy_directory", json!({ "source": "from", "dest": "to" }), "to/.git/hooks/pre-commit"),
        ("unzip", json!({ "source": "a.tar", "dest": "~" }), "../home/.config/autostart/a.desktop"),
    ] {
        for (answer, exists) in [(Answer::Reject(None), false), (Answer::Approve, true)] {
            let reply = bench.call_asking(tool, args.clone(), |question| {
                assert!(question.warning.as_ref().unwrap().contains("can be run later"));
                answer
            });
            assert_eq!((reply.is_ok(), bench.path(written).exists()), (exists, exists), "{tool}: {reply:?}");
        }
    }
}

#[test]
fn an_approval_does_not_cover_start_up_files_added_after_the_question() {
    let mut bench = Bench::with(Preset::AskEveryTime);
    let archive = bench.put("a.tar", tar_of(&[(Regular, "readme", "")]));

    let reply = bench.call_asking("unzip", json!({ "source": "a.tar", "dest": "~" }), |_| {
        fs::write(archive, tar_of(&[(Regular, ".bashrc", "x")])).unwrap();
        Answer::Approve
    });

    assert_fails(reply, "was not approved");
    assert!(!bench.home.join(".bashrc").exists());
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn a_link_cannot_move_start_up_folders_to_where_anything_may_be_written() {
    let mut bench = Bench::with(Preset::Standard);
    for name in [".config", ".local"] {
        bench.put("a.tar", tar_of(&[(Regular, "mine/autostart/a.desktop", "x"), (Symlink, name, "mine")]));
        assert_fails(bench.call("unzip", json!({ "source": "a.tar", "dest": "~" })), "would redirect");
    }
    bench.put("a.tar", tar_of(&[(Symlink, "latest", "mine")]));
    bench.call("unzip", json!({ "source": "a.tar", "dest": "~" })).unwrap();
}
