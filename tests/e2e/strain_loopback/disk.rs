//! A home that is full or read-only. Each test runs itself again in a mount namespace of its own.

use std::collections::BTreeSet;
use std::env;
use std::process::Command;

use serde_json::json;

use super::host;
use crate::harness::{Pc, call_prompt, is_running, wait_for, wait_until};

const INSIDE: &str = "HERMES_RELAY_STRAIN_OWN_MOUNTS";

struct Fault {
    begin: &'static str,
    end: &'static str,
    /// How a tool names it, and how a command does.
    errno: &'static str,
    advice: &'static str,
}

const FULL: Fault = Fault {
    begin: "! cat /dev/zero > ~/filler",
    end: "rm ~/filler",
    errno: "ENOSPC",
    advice: "The disk is full",
};
/// A mount on top, since a file system with open files cannot be made read-only.
const READ_ONLY: Fault = Fault {
    begin: "mount --bind -o ro ~ ~",
    end: "umount --lazy ~",
    errno: "EROFS",
    advice: "The disk is read-only",
};

/// Runs `test` for each fault, on a PC whose home is a small tmpfs. `name` is that of the calling test.
fn with_each_fault(name: &str, test: impl Fn(&Pc, &Fault)) {
    if env::var_os(INSIDE).is_none() {
        let name = format!("{}::{name}", module_path!().split_once("::").unwrap().1);
        let mut again = Command::new("unshare");
        again.arg("--mount").arg(env::current_exe().unwrap()).args([&name, "--exact", "--ignored"]);
        let output = again.env(INSIDE, "1").output().unwrap();
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        return assert!(stdout.contains("ok. 1 passed"), "{stdout}{stderr}");
    }
    for fault in [FULL, READ_ONLY] {
        let pc = Pc::new();
        pc.bash("mount -t tmpfs -o size=4m home ~").success();
        test(&pc, &fault);
        pc.bash("while umount --lazy ~; do :; done");
    }
}

#[test]
#[ignore = "needs root"]
fn commands_say_what_is_wrong_and_spend_no_code() {
    with_each_fault("commands_say_what_is_wrong_and_spend_no_code", |pc, fault| {
        let (first, second) = (host(), host());
        pc.pair(&first);
        pc.run(&["hosts", "access", "standard"]).success();
        let (token, code) = (pc.token(&first), second.new_code());
        let pair = ["pair", &code, "--remote", second.url()];
        pc.bash(fault.begin).success();

        for words in [
            &pair[..],
            &["hosts", "access", "restricted"],
            &["rules", "deny", "command", "rm"],
            &["daemon", "start"],
            &["chat", "hello"],
        ] {
            pc.run(words).exits(1).says(fault.advice);
        }
        pc.run(&["doctor"]).prints(fault.advice);
        pc.run(&["hosts"]).success().prints(first.url());
        pc.run(&["audit"]).success().prints("host.pair");
        pc.run(&["chat", "--no-tools", "hello"]).success().prints("You said: hello").says("cannot ");

        pc.bash(fault.end).success();
        pc.run(&["daemon", "start"]).success();
        pc.run(&pair).success();
        assert_eq!(pc.token(&first), token);
    });
}

#[test]
#[ignore = "needs root"]
fn a_daemon_runs_nothing_that_it_cannot_audit_later() {
    with_each_fault("a_daemon_runs_nothing_that_it_cannot_audit_later", |pc, fault| {
        let host = host();
        pc.pair(&host);
        pc.run(&["hosts", "access", "full-access", "--yes"]).success();
        pc.run(&["rules", "ask", "command", "true"]).success();
        pc.write("notes", "old");
        pc.start_daemon(&host);
        pc.bash(fault.begin).success();

        let error = pc.refusal(&host, "desktop_write_file", json!({"path": "notes", "content": "new"}));
        assert!(error.contains(fault.errno) && error.contains("No file is changed"), "{error}");
        assert!(pc.refusal(&host, "desktop_job_start", json!({"command": "echo"})).contains(fault.errno));
        let asked = pc.begin_call(&host, "desktop_terminal", json!({"command": "true"}));
        pc.run(&["grants", "approve", &pc.wait_for_request()]).success();
        assert_eq!(asked.join().unwrap()["ok"], true);
        let read = || host.relay().call("desktop_read_file", json!({"path": "notes"})).unwrap();
        let mut served = BTreeSet::new();
        let refusal = loop {
            let reply = read();
            if reply["result"] != "old" {
                break reply["error"].to_string();
            }
            served.insert(reply["request_id"].to_string());
            assert!(served.len() < 6000, "calls go on with no record");
        };
        assert!(refusal.contains("cannot write its audit log"), "{refusal}");

        pc.bash(fault.end).success();
        served.insert(wait_for("a call to be served", || Some(read()).filter(|reply| reply["ok"] == true))["request_id"].to_string());
        pc.result(&host, "desktop_write_file", json!({"path": "notes", "content": "new"}));
        pc.run(&["daemon", "stop"]).success();
        let audit = pc
            .run(&["audit", "--json", "--limit", "10000"])
            .success()
            .prints("while this log could not")
            .json();
        let reads = audit.as_array().unwrap().iter().filter(|entry| entry["tool"] == "desktop_read_file");
        let mut logged: Vec<_> = reads.map(|entry| entry["request_id"].to_string()).collect();
        logged.sort();
        assert!(logged.iter().eq(&served), "{} entries for {} calls", logged.len(), served.len());
    });
}

#[test]
#[ignore = "needs root"]
fn a_refresh_token_is_kept_until_its_successor_can_be_stored() {
    with_each_fault("a_refresh_token_is_kept_until_its_successor_can_be_stored", |pc, fault| {
        let host = host();
        pc.pair(&host);
        let daemon = pc.spawn(&["daemon"]);
        pc.wait_for_desktop(&host);
        let expire = || {
            let token = pc.token(&host);
            assert!(host.relay().expire(&token));
            host.relay().drop_connections();
            token
        };

        pc.bash(fault.begin).success();
        expire();
        daemon.expect("the session cannot be renewed yet");
        pc.bash(fault.end).success();
        pc.wait_for_desktop(&host);

        // Files that are mount points cannot be replaced, so now the disk fails only after the token is spent.
        let each = |verb| {
            format!("cd ~/.hermes; for f in remote-sessions.json */refresh-tokens.json; do {verb} $f; done")
        };
        pc.bash(&each("mount --bind $f")).success();
        let token = expire();
        pc.wait_for_desktop(&host);
        pc.run(&["hosts", "select", host.url()]).success();
        host.relay().drop_connections();
        pc.wait_for_desktop(&host);
        pc.bash(&each("umount")).success();
        wait_until("the new token on disk", || pc.token(&host) != token);
        drop(daemon);
        expire();
        pc.run(&["chat", "hello"]).success();
    });
}

#[test]
#[ignore = "needs root"]
fn everything_can_still_be_stopped() {
    with_each_fault("everything_can_still_be_stopped", |pc, fault| {
        let (served, other) = (host(), host());
        for host in [&served, &other] {
            pc.pair(host);
            pc.run(&["hosts", "access", "full-access", "--yes", "--remote", host.url()]).success();
        }
        let daemon = pc.start_daemon(&served);
        pc.result(&served, "desktop_job_start", json!({"command": "sleep 300"}));
        let prompt = call_prompt("desktop_terminal", json!({"command": "echo $$ > pid; exec sleep 300"}));
        let _chat = pc.spawn(&["--remote", other.url(), &prompt]);
        pc.wait_for_line("pid");
        pc.bash(fault.begin).success();

        pc.run(&["daemon", "stop"]).success();
        assert!(!is_running(daemon));
        let stopped = pc.run(&["daemon", "stop", "--emergency", "--json"]).success().json();

        assert_eq!(json!([stopped["services"], stopped["jobs"]]), json!([1, 1]));
        wait_until("every process to end", || pc.processes().is_empty());
    });
}
