#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::bench::{Bench, assert_fails};

/// The paths of the matches, relative to the project, and whether there were more.
fn search(bench: &mut Bench, args: Value) -> (Vec<String>, bool) {
    let result = bench.call("search_files", args).unwrap();
    let root = format!("{}/", bench.project.display());
    let slashed = |path: &str| path.replace(std::path::MAIN_SEPARATOR, "/");
    let path = |found: &Value| {
        slashed(found.get("path").unwrap_or(found).as_str().unwrap()).replace(&slashed(&root), "")
    };
    (result["matches"].as_array().unwrap().iter().map(path).collect(), result["truncated"] == true)
}

#[test]
fn a_match_has_its_path_line_and_text_whatever_the_line_endings_or_mark() {
    let mut bench = Bench::new();
    let utf16: Vec<u8> = "\u{feff}x\nfn b()\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let paths =
        [bench.put("a", "\u{feff}fn a()\r\nx\r\n"), bench.put("b/c", utf16), bench.put("d", "\n\nFN d()")];

    assert_eq!(
        bench.call("search_files", json!({ "pattern": r"(?i)^fn \w\(\)$" })),
        Ok(json!({
            "matches": [
                { "path": paths[0], "line": 1, "text": "fn a()" },
                { "path": paths[1], "line": 2, "text": "fn b()" },
                { "path": paths[2], "line": 3, "text": "FN d()" },
            ],
            "truncated": false,
        }))
    );
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn build_folders_binaries_links_and_pipes_are_passed_over() {
    let mut bench = Bench::new();
    for name in [".git/a", "x/node_modules/a", "dist/a", ".next/a", ".cache/a", ".hidden", "ignored"] {
        bench.put(name, "needle");
    }
    bench.put(".gitignore", "ignored");
    bench.put("binary", format!("needle\n{}\0", "text\n".repeat(50_000)));
    symlink(bench.put(bench.home.join("outside"), "needle"), bench.path("link")).unwrap();
    symlink(&bench.home, bench.path("folder")).unwrap();
    assert!(Command::new("mkfifo").arg(bench.path("pipe")).status().unwrap().success());

    assert_eq!(search(&mut bench, json!({ "pattern": "needle" })).0, [".hidden", "ignored"]);
    assert_eq!(search(&mut bench, json!({ "pattern": "needle", "cwd": "dist" })).0, ["dist/a"]);
    assert_eq!(search(&mut bench, json!({ "pattern": "needle", "cwd": "ignored" })).0, ["ignored"]);
}

#[test]
fn the_first_matches_by_name_are_returned_and_truncated_means_that_there_are_more() {
    let mut bench = Bench::new();
    let names: Vec<_> = (0..500).map(|index| format!("{}/{index:03}", index / 70)).collect();
    names.iter().for_each(|name| _ = bench.put(name, "needle"));

    for (pattern, content) in [("needle", true), ("*", false)] {
        for limit in [1, 32, 100, 499, 500, 501] {
            let found =
                search(&mut bench, json!({ "pattern": pattern, "content": content, "max_results": limit }));
            assert_eq!(found, (names[..limit.min(500)].to_vec(), limit < 500));
        }
    }
}

#[test]
fn long_lines_and_long_lists_are_cut_to_fit_the_reply() {
    let mut bench = Bench::new();
    bench.put("a", format!("{}\n", "\u{1}".repeat(600)).repeat(2000));

    let result = bench.call("search_files", json!({ "pattern": ".", "max_results": 1e9 })).unwrap();

    assert_eq!(result["truncated"], true);
    assert!(result["matches"].as_array().unwrap().len() > 900);
    assert_eq!(result["matches"][0]["text"], format!("{}…", "\u{1}".repeat(499)));
}

#[test]
fn a_search_that_runs_out_of_time_returns_what_it_has() {
    let mut bench = Bench::new();
    bench.put("a", "needle");
    // 300 GB to read, in 32 MB of disk.
    let hay = bench.put("hay/stack", "some hay\n".repeat(3_500_000));
    (0..10_000).for_each(|index| std::fs::hard_link(&hay, hay.with_extension(index.to_string())).unwrap());
    bench.restart(Duration::from_secs(6));

    assert_eq!(search(&mut bench, json!({ "pattern": "needle" })), (vec!["a".into()], true));
}

#[test]
fn a_glob_matches_the_base_name_or_the_relative_path() {
    let mut bench = Bench::new();
    ["a.rs", "src/[id].tsx", "src/deep/é.rs", "src/lib.rs"].iter().for_each(|name| _ = bench.put(name, ""));

    for (glob, found) in [
        ("*.rs", &["a.rs", "src/deep/é.rs", "src/lib.rs"][..]),
        ("?.rs", &["a.rs", "src/deep/é.rs"]),
        ("src/*.rs", &["src/lib.rs"]),
        ("src/**/*.rs", &["src/deep/é.rs", "src/lib.rs"]),
        ("[id].tsx", &["src/[id].tsx"]),
        ("lib", &[]),
    ] {
        assert_eq!(search(&mut bench, json!({ "pattern": glob, "content": false })).0, found, "{glob}");
    }
}

#[test]
fn a_bad_pattern_or_a_missing_root_is_an_error() {
    let mut bench = Bench::new();
    assert_fails(bench.call("search_files", json!({ "pattern": "*.rs" })), "invalid pattern: ");
    assert_fails(
        bench.call("search_files", json!({ "pattern": "(a{1000}){1000}{1000}" })),
        "invalid pattern: ",
    );
    assert_fails(bench.call("search_files", json!({ "pattern": "a", "cwd": "missing" })), "ENOENT: ");
}
