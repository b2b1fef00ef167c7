use std::fs::{self, File};
#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::process::Command;

use hermes_relay_core::router::RELAY_WAIT;
use serde_json::json;

use crate::bench::{Bench, assert_fails};

#[test]
#[cfg(unix)] // It needs symbolic links.
fn a_file_is_returned_as_a_bare_string_by_any_spelling_of_its_path() {
    let mut bench = Bench::new();
    let path = bench.put(bench.home.join("notes.txt"), "naïve\r\n");
    symlink(&path, bench.path("link")).unwrap();

    for spelling in [path.to_str().unwrap(), "~/notes.txt", "../home/./notes.txt", "link", "missing/../link"]
    {
        assert_eq!(
            bench.call("read_file", json!({ "path": spelling })),
            Ok(json!("naïve\r\n")),
            "{spelling}"
        );
    }
}

#[test]
fn a_longer_file_is_cut_between_characters_and_says_so() {
    let mut bench = Bench::new();
    bench.put("a", "ab日本");
    let mut read = |max: u32| bench.call("read_file", json!({ "path": "a", "max_bytes": max })).unwrap();

    assert_eq!(read(6), "ab日\n[... truncated at 6 bytes]");
    assert_eq!(read(2), "ab\n[... truncated at 2 bytes]");
    assert_eq!(read(8), "ab日本");
}

#[test]
fn marks_choose_the_encoding_and_bad_bytes_are_replaced() {
    let mut bench = Bench::new();
    let cases: [(&[u8], &str); 5] = [
        (b"\xef\xbb\xbfhi", "hi"),
        (b"\xff\xfeh\0i\0", "hi"),
        (b"\xfe\xff\0h\0i", "hi"),
        (b"h\xffi", "h\u{fffd}i"),
        (b"", ""),
    ];
    for (bytes, text) in cases {
        bench.put("a", bytes);
        assert_eq!(bench.call("read_file", json!({ "path": "a" })), Ok(json!(text)));
    }
}

#[test]
fn a_huge_file_of_control_bytes_is_cut_to_fit_the_reply() {
    let mut bench = Bench::new();
    File::create(bench.path("huge")).unwrap().set_len(8 << 30).unwrap();

    let text = bench.call("read_file", json!({ "path": "huge", "max_bytes": 1e15 })).unwrap();

    let (start, note) = text.as_str().unwrap().split_once('\n').unwrap();
    assert!(start.len() > 500_000);
    assert_eq!(note, format!("[... truncated at {} bytes]", start.len()));
}

#[test]
#[cfg(unix)] // It needs Unix files.
fn a_file_that_reports_no_size_is_still_read_and_capped() {
    let text = Bench::new().call("read_file", json!({ "path": "/proc/meminfo", "max_bytes": 8 }));
    assert_eq!(text, Ok(json!("MemTotal\n[... truncated at 8 bytes]")));
}

#[test]
#[cfg(unix)] // It needs Unix files.
fn pipes_devices_and_directories_are_refused_without_waiting() {
    let mut bench = Bench::new();
    assert!(Command::new("mkfifo").arg(bench.path("pipe")).status().unwrap().success());

    for path in [bench.path("pipe"), "/dev/zero".into(), bench.project.clone()] {
        for tool in ["read_file", "checksum"] {
            let error = format!("not a regular file: {}", path.display());
            assert_eq!(bench.call(tool, json!({ "path": path })), Err(error));
        }
    }
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn errors_begin_with_the_errno_name_and_hold_the_path() {
    let mut bench = Bench::new();
    bench.put("file", "");
    symlink("round", bench.path("round")).unwrap();
    symlink("missing/../about", bench.path("about")).unwrap();
    let missing = format!("ENOENT: no such file or directory, open '{}'", bench.path("no/a").display());
    let mut read = |path: &str| bench.call("read_file", json!({ "path": path })).unwrap_err();

    assert_eq!(read("no/a"), missing);
    assert!(read("file/a").starts_with("ENOTDIR: "));
    assert!(read("round").starts_with("ELOOP: "));
    assert!(read(&"a".repeat(300)).starts_with("ENAMETOOLONG: "));
    assert!(read("about").starts_with("ENOENT: "));
}

#[test]
fn bad_arguments_are_named() {
    let mut bench = Bench::new();
    for (tool, args, name) in [
        ("read_file", json!({}), "path"),
        ("read_file", json!({ "path": "a\0b" }), "path"),
        ("read_file", json!({ "path": "a", "max_bytes": -1 }), "max_bytes"),
        ("write_file", json!({ "path": "a", "content": 7 }), "content"),
        ("patch", json!({ "path": "a", "patch": "" }), "patch"),
        ("search_files", json!({ "pattern": "" }), "pattern"),
        ("copy_directory", json!({ "source": "a", "dest": "b", "overwrite": "yes" }), "overwrite"),
        ("unzip", json!({ "source": "a" }), "dest"),
    ] {
        assert_eq!(bench.call(tool, args), Err(format!("missing or invalid \"{name}\" argument")));
    }
}

#[test]
#[cfg(target_os = "linux")] // It needs Linux's cached reads.
fn a_small_cached_file_needs_no_thread_and_is_never_stale() {
    let mut bench = Bench::new();
    // The build directory is on a disk. The temporary one may be on a file system with no cached reads.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let path = bench.put(hermes_relay_os::fs::real_path(folder.path()).unwrap().join("a"), "first");
    bench.call("read_file", json!({ "path": path })).unwrap();
    fs::write(&path, "second").unwrap();

    // The kernel declines a cached lookup now and then, such as while anything is being mounted.
    let was_inline = (0..20).any(|_| {
        let before = bench.threaded;
        assert_eq!(bench.call("read_file", json!({ "path": path })), Ok(json!("second")));
        bench.threaded == before
    });
    assert!(was_inline);
}

#[test]
fn checksums_match_the_published_vectors() {
    let mut bench = Bench::new();
    let path = bench.put("a", "a".repeat(1_000_000));
    for (asked, algorithm, hash) in [
        (json!(null), "sha256", "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"),
        (json!("SHA1"), "sha1", "34aa973cd4c4daa4f61eeb2bdbad27316534016f"),
        (json!("md5"), "md5", "7707d6ae4e027c70eea2a935c2296f21"),
    ] {
        assert_eq!(
            bench.call("checksum", json!({ "path": "a", "algorithm": asked })),
            Ok(json!({ "path": path, "algorithm": algorithm, "hash": hash, "size_bytes": 1_000_000 }))
        );
    }
    let unknown = bench.call("checksum", json!({ "path": "a", "algorithm": "crc" }));
    assert_fails(unknown, "\"algorithm\" must be sha256, sha1, or md5");
}

#[test]
fn long_work_stops_when_it_is_cancelled_or_out_of_time() {
    let mut bench = Bench::new();
    File::create(bench.path("huge")).unwrap().set_len(1 << 40).unwrap();

    bench.put("out/huge.zip", "old");
    let ticket = bench.start("zip", json!({ "source": "huge", "dest": "out/huge.zip" }));
    bench.run_until(|bench| fs::read_dir(bench.path("out")).unwrap().count() == 2);
    assert_fails(bench.cancel(ticket), "aborted");
    assert_eq!(fs::read_dir(bench.path("out")).unwrap().count(), 1);
    assert_eq!(bench.text("out/huge.zip"), "old");

    bench.restart(RELAY_WAIT / 10);
    assert_fails(bench.call("checksum", json!({ "path": "huge" })), "aborted");
}

#[test]
fn the_audit_log_holds_no_file_content() {
    let mut bench = Bench::new();
    bench.call("write_file", json!({ "path": "a", "content": "private\n" })).unwrap();
    bench.call("patch", json!({ "path": "a", "patch": "@@ -1 +1 @@\n-private\n+private too\n" })).unwrap();
    bench.call("read_file", json!({ "path": "a" })).unwrap();
    bench.call("search_files", json!({ "pattern": "too" })).unwrap();

    assert_eq!(bench.audit.len(), 4);
    assert!(!serde_json::to_string(&bench.audit).unwrap().contains("private"));
}
