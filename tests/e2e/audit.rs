//! The record of what the agent did.

use std::fs::OpenOptions;
use std::io::Write;

use serde_json::json;

use crate::harness::{Host, Pc, json_lines, wait_until};

const LOG: &str = "desktop-audit.jsonl";

#[test]
#[cfg(unix)] // It needs bash.
fn each_call_is_recorded_without_the_content_of_files() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    pc.start_daemon(&host);
    pc.result(&host, "desktop_write_file", json!({"path": "a", "content": "private words"}));
    pc.result(&host, "desktop_terminal", json!({"command": "exit 3"}));
    pc.refusal(&host, "desktop_read_file", json!({"path": "missing"}));
    pc.run(&["daemon", "stop"]).success();

    let entries = pc.run(&["audit", "--json"]).success().json();
    let calls = entries.as_array().unwrap().iter().filter(|entry| entry["kind"] == "tool.completed");
    let calls: Vec<_> = calls.map(|call| json!([call["tool"], call["ok"], call["exit_code"]])).collect();
    let expected = json!([
        ["desktop_write_file", true, null],
        ["desktop_terminal", true, 3],
        ["desktop_read_file", false, null]
    ]);
    assert_eq!(json!(calls), expected);
    assert!(!pc.read(pc.state(LOG)).contains("private words"));
    pc.run(&["audit"]).success().prints("exit 3").prints("✗ error").prints("ENOENT").prints("host.access");
    assert_eq!(pc.run(&["audit", "--limit", "1", "--json"]).json()[0]["tool"], "daemon.stop");
}

#[test]
fn follow_shows_new_entries_and_a_torn_line_hides_none() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    let follower = pc.spawn(&["audit", "--follow", "--json"]);
    follower.expect("host.access");

    OpenOptions::new().append(true).open(pc.state(LOG)).unwrap().write_all(br#"{"ts":1,"to"#).unwrap();
    pc.run(&["hosts", "rename", host.url(), "lab"]).success();

    wait_until("the new entry", || {
        follower.stdout().contains("host.rename") && follower.stdout().ends_with('\n')
    });
    assert_eq!(json!(json_lines(&follower.stdout())), pc.run(&["audit", "--json"]).success().json());
}

#[test]
fn follow_starts_before_there_is_a_log() {
    let pc = Pc::new();
    let follower = pc.spawn(&["audit", "--follow"]);
    follower.expect("WHEN");
    pc.run(&["audit", "screenshots", "off", "--yes"]).success();
    follower.expect("activity.retention");
}

#[test]
fn changing_how_screenshots_are_kept_needs_yes() {
    let pc = Pc::new();
    let screenshots = |rest: &[&str]| pc.run(&[&["audit", "screenshots", "--json"], rest].concat());
    for mistake in [&["off"][..], &["maybe", "--yes"], &["--days", "2", "--yes"]] {
        screenshots(mistake).exits(1);
    }
    assert_eq!(screenshots(&[]).json(), json!({"enabled": true, "days": 7, "count": 0, "bytes": 0}));

    screenshots(&["on", "--days", "30", "--yes"]).success();

    assert_eq!(screenshots(&[]).json()["days"], 30);
}
