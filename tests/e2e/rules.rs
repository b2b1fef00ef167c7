//! Rules, and the approvals that add them.

use hermes_relay_loopback::Relay;
use serde_json::{Value, json};

use crate::harness::{Finished, Host, Pc, call_prompt, wait_for};

const TERMINAL: &str = "desktop_terminal";

fn serving(access: &str) -> (Host, Pc) {
    let host = Host::start();
    let pc = Pc::paired(&host, access);
    pc.start_daemon(&host);
    (host, pc)
}

fn command(pc: &Pc, line: &str) -> Value {
    json!({"command": line, "cwd": pc.project})
}

/// Makes a call that must ask, and has `user` deal with the request of that id.
fn asking(pc: &Pc, host: &Host, line: &str, user: impl FnOnce(&str) -> Finished) -> Value {
    let call = pc.begin_call(host, TERMINAL, command(pc, line));
    user(&pc.wait_for_request()).success();
    call.join().unwrap()
}

#[track_caller]
fn assert_asks(pc: &Pc, host: &Host, line: &str) {
    assert_eq!(asking(pc, host, line, |id| pc.run(&["grants", "reject", id]))["ok"], false);
}

#[test]
fn an_allow_rule_applies_at_once_and_only_to_what_it_names() {
    let (host, pc) = serving("ask-every-time");

    pc.run(&["rules", "allow", "command", "make test"]).success();
    assert!(pc.result(&host, TERMINAL, command(&pc, "make test -j2"))["exit_code"].is_number());
    assert_asks(&pc, &host, "make test; touch proof");
    assert_asks(&pc, &host, "make test > proof");
    assert!(!pc.exists("proof"));

    pc.run(&["rules", "allow", "write", "."]).success();
    pc.result(&host, TERMINAL, command(&pc, "make test > proof"));
    assert!(pc.exists("proof"));

    pc.run(&["rules", "remove", "allow", "command", "make test"]).success();
    assert_asks(&pc, &host, "make test");
}

#[test]
fn a_deny_rule_holds_under_full_access_and_is_named_to_the_agent_and_in_the_log() {
    let (host, pc) = serving("full-access");
    pc.run(&["rules", "deny", "command", "touch"]).success();

    for tool in [TERMINAL, "desktop_job_start", "desktop_spawn_detached"] {
        let refusal = pc.refusal(&host, tool, command(&pc, "env bash -c '/usr/bin/to\"u\"ch proof'"));
        assert!(refusal.contains(r#"deny command "touch""#), "{refusal}");
    }
    assert_asks(&pc, &host, "$(echo touch) proof");

    assert!(!pc.exists("proof"));
    let entry = wait_for("an entry", || {
        pc.log("desktop-audit.jsonl").into_iter().find(|entry| entry["tool"] == TERMINAL)
    });
    assert!(entry["setting"].as_str().unwrap().contains(r#"deny command "touch""#), "{entry}");
}

#[test]
fn no_rule_revives_a_disabled_capability() {
    let (host, pc) = serving("standard");

    pc.run(&["rules", "allow", "command", "make"]).success().says("no rule revives");

    assert!(!pc.wait_for_desktop(&host).contains(&TERMINAL.into()));
    pc.run(&["rules", "check", "make"]).success().prints("deny: Commands access is disabled");
}

#[test]
fn approving_always_runs_the_call_and_stores_the_narrow_rule() {
    let (host, pc) = serving("ask-every-time");

    let reply = asking(&pc, &host, "make test -j2", |id| {
        pc.run(&["grants", "list"]).prints(r#"allow command "make test", with any further arguments"#);
        pc.run(&["grants", "approve", id, "--always"])
    });

    assert_eq!(reply["ok"], true, "{reply}");
    pc.run(&["daemon", "stop"]).success();
    pc.wait_for_no_desktop(&host);
    pc.start_daemon(&host);
    pc.result(&host, TERMINAL, command(&pc, "make test"));
    assert_asks(&pc, &host, "make deploy");
}

#[test]
fn an_interpreter_can_only_be_approved_once() {
    let (host, pc) = serving("ask-every-time");

    let reply = asking(&pc, &host, "bash -c true", |id| {
        pc.run(&["grants", "approve", id, "--always"]).exits(1).says("only be approved once");
        pc.run(&["grants", "approve", id])
    });

    assert_eq!(reply["ok"], true, "{reply}");
    pc.run(&["rules"]).success().prints("No rules");
}

#[test]
fn a_rule_for_15_minutes_is_listed_and_ends_when_removed_or_with_an_emergency_stop() {
    let (host, pc) = serving("ask-every-time");
    let lease =
        || asking(&pc, &host, "make test", |id| pc.run(&["grants", "approve", id, "--for-15-minutes"]));

    lease();
    pc.result(&host, TERMINAL, command(&pc, "make test"));
    pc.run(&["rules", "list"]).prints("min more");
    pc.run(&["rules", "check", "make test"]).prints("allow: ");
    pc.run(&["rules", "remove", "1"]).success();

    lease();
    pc.run(&["daemon", "stop", "--emergency"]).success();
    pc.wait_for_no_desktop(&host);
    pc.start_daemon(&host);
    assert_asks(&pc, &host, "make test");
}

#[test]
fn always_at_the_terminal_spares_the_next_chat_its_question() {
    let host = Host::start();
    let pc = Pc::paired(&host, "ask-every-time");
    let write = |path| call_prompt("desktop_write_file", json!({"path": path, "content": "x"}));

    let mut chat = pc.terminal(&[&write("first")]);
    chat.expect("allow write").expect("[f]or 15 minutes, [a]lways").send("a\r").expect("Tool said:").exits(0);
    pc.run(&[&write("second")]).success();

    assert!(pc.exists("first") && pc.exists("second"));
}

#[test]
fn for_15_minutes_in_the_shell_spares_the_next_call_its_question() {
    let host = Host::loopback(Relay::start().unwrap());
    let pc = Pc::paired(&host, "ask-every-time");
    let mut shell = pc.terminal(&["--raw"]);
    shell.expect("$ ");
    pc.wait_for_desktop(&host);

    let call = pc.begin_call(&host, TERMINAL, command(&pc, "echo first"));
    shell.expect(r#"allow command "echo""#).expect("[f]or 15 minutes").send("f\r");

    assert_eq!(call.join().unwrap()["ok"], true);
    assert_eq!(pc.result(&host, TERMINAL, command(&pc, "echo second"))["stdout"], "second\n");
    assert!(!pc.state("relay-client/rules.json").exists());
}

#[test]
fn check_prints_the_decision_and_the_rule_behind_it() {
    let host = Host::start();
    let pc = Pc::paired(&host, "ask-every-time");
    pc.run(&["rules", "allow", "command", "git"]).success();
    pc.run(&["rules", "deny", "command", "git push"]).success();
    let check = |line| pc.run(&["rules", "check", line, "--json"]).success().json();

    assert_eq!(check("git log")["rules"], json!([{"verdict": "allow", "command": ["git"]}]));
    assert_eq!(check("git push")["decision"], "deny");
    assert_eq!(check("git log | wc")["offered"], json!([{"verdict": "allow", "command": ["wc"]}]));
    pc.run(&["rules", "check", "git -C x push"]).prints("ask: ").prints(r#"deny command "git push""#);
    pc.run(&["rules", "allow", "command", "git *"]).exits(2).says("plain words");
    pc.run(&["rules", "remove", "9"]).exits(1).says("no such rule");
}

#[test]
fn a_damaged_rules_file_locks_the_host_until_it_is_repaired() {
    let (host, pc) = serving("full-access");
    pc.run(&["rules", "deny", "command", "touch"]).success();
    let path = pc.state("relay-client/rules.json");
    let whole = pc.read(&path);
    assert!(
        pc.refusal(&host, "desktop_write_file", json!({"path": path, "content": "{}"})).contains("EACCES")
    );

    pc.write(&path, "{");
    wait_for("no tools", || pc.wait_for_desktop(&host).is_empty().then_some(()));
    pc.run(&["rules", "list"]).exits(1).says("rules.json is damaged");

    pc.write(&path, whole);
    wait_for("the tools", || pc.wait_for_desktop(&host).pop());
}
