//! A wall clock that jumps. libfaketime moves it for the processes of one PC, and leaves their monotonic clock alone.

use std::fs;

use serde_json::json;

use super::host;
use crate::harness::{BINARY, Host, Pc, wait_for, wait_until};

const JUMPED: &str = "aborted: this computer slept, or its clock jumped";

fn running() -> (Host, Pc) {
    let host = host();
    // Never another build, which may be static and so load no library.
    let mut pc = Pc::with_binary(BINARY.as_ref());
    pc.pair(&host);
    pc.run(&["hosts", "access", "full-access", "--yes"]).success();
    let folders = fs::read_dir("/usr/lib").unwrap().flatten();
    let library =
        folders.map(|folder| folder.path().join("faketime/libfaketimeMT.so.1")).find(|it| it.exists());
    let clock = pc.write("clock", "+0");
    pc.set("LD_PRELOAD", library.expect("libfaketime is installed")).set("FAKETIME_TIMESTAMP_FILE", clock);
    pc.set("FAKETIME_NO_CACHE", "1").set("FAKETIME_DONT_FAKE_MONOTONIC", "1").set("NO_FAKE_STAT", "1");
    pc.start_daemon(&host);
    (host, pc)
}

/// `offset` is from the real time, such as `-2h`.
fn set_clock(pc: &Pc, offset: &str) {
    fs::rename(pc.write("clock.new", offset), pc.project.join("clock")).unwrap();
}

#[test]
#[ignore = "needs libfaketime"]
fn a_jump_forward_aborts_what_may_be_stale_and_says_why() {
    let (host, pc) = running();
    let connections = host.relay().counters().connections;
    let running =
        pc.begin_call(&host, "desktop_terminal", json!({"command": "echo $$ > pid; exec sleep 300"}));
    pc.wait_for_line("pid");

    set_clock(&pc, "+2h");

    let echo = || pc.call(&host, "desktop_terminal", json!({"command": "echo on"}));
    wait_until("a call to be served", || {
        let reply = echo();
        assert!(reply["ok"] == true || reply["error"].as_str().unwrap().starts_with(JUMPED), "{reply}");
        reply["ok"] == true
    });
    let reply = running.join().unwrap();
    assert!(reply["error"].as_str().unwrap().starts_with(JUMPED), "{reply}");
    assert_eq!(host.relay().counters().connections, connections);
    pc.run(&["daemon", "stop"]).success();
}

#[test]
#[ignore = "needs libfaketime"]
fn a_jump_back_extends_no_timeout_and_undo_keeps_its_order() {
    let (host, pc) = running();
    let write =
        |content| pc.result(&host, "desktop_write_file", json!({"path": "notes", "content": content}));
    write("first");
    let args = json!({"command": "echo $$ > pid; exec sleep 300", "timeout": 3});
    let running = pc.begin_call(&host, "desktop_terminal", args);
    pc.wait_for_line("pid");

    set_clock(&pc, "-2h");

    write("second");
    assert!(running.join().unwrap()["error"].as_str().unwrap().starts_with("timed out after 3000ms"));
    let times = wait_for("three entries", || {
        let calls = pc.log("desktop-audit.jsonl").into_iter().filter(|entry| entry["request_id"].is_string());
        <[_; 3]>::try_from(calls.map(|entry| entry["ts"].as_u64().unwrap()).collect::<Vec<_>>()).ok()
    });
    assert!(times[1] < times[0], "the clock did not move");
    pc.run(&["daemon", "status"]).success().prints("connected");

    pc.run(&["undo", "--yes"]).success();
    assert_eq!(pc.read("notes"), "first");
    set_clock(&pc, "-4h");
    pc.run(&["undo", "--yes"]).success();
    assert!(!pc.exists("notes"));
    pc.run(&["undo", "--yes"]).success().prints("Nothing to undo");
    pc.run(&["daemon", "stop"]).success();
}
