//! Answering a request: at the terminal, with `grants`, and through the bridge's files.

use std::fs;
use std::thread::JoinHandle;

use serde_json::{Value, json};

use crate::harness::{Host, Pc, Pty, call_prompt, wait_until};

/// The end of the prompt. What is typed before it does not count.
const PROMPT: &str = "[r]eject with a reason";
const COMMAND: &str = "echo once >> ran";
const PATCH: &str = "@@ -1 +1 @@\n-one\n+two\n";

fn asking() -> (Host, Pc) {
    let host = Host::start();
    let pc = Pc::paired(&host, "ask-every-time");
    (host, pc)
}

fn chat_that_runs(pc: &Pc) -> Pty {
    pc.terminal(&[&call_prompt("desktop_terminal", json!({ "command": COMMAND }))])
}

fn begin_command(pc: &Pc, host: &Host) -> JoinHandle<Value> {
    pc.begin_call(host, "desktop_terminal", json!({ "command": COMMAND }))
}

#[test]
fn the_prompt_shows_the_command_and_its_directory_and_y_runs_it_once() {
    let (_host, pc) = asking();
    let mut chat = chat_that_runs(&pc);
    chat.expect("Hermes asks").expect(pc.project.to_str().unwrap()).expect(COMMAND).expect(PROMPT);

    chat.send("yolo\r").expect(PROMPT);
    assert!(!pc.exists("ran"));
    chat.send("y\r").expect("Tool said").exits(0);

    assert_eq!(pc.read("ran"), "once\n");
}

#[test]
fn enter_rejects_whatever_was_typed_before_the_prompt() {
    let (_host, pc) = asking();
    let mut chat = chat_that_runs(&pc);
    chat.send("y\ry").expect(PROMPT).send("\r").expect("Tool said").expect("rejected locally").exits(0);
    assert!(!pc.exists("ran"));
}

#[test]
fn the_end_of_input_rejects_and_ctrl_c_runs_nothing() {
    let (host, pc) = asking();
    chat_that_runs(&pc).expect(PROMPT).send("\x04").expect("rejected locally").exits(0);
    pc.wait_for_no_desktop(&host);
    chat_that_runs(&pc).expect(PROMPT).send("\x03").exits(130);
    assert!(!pc.exists("ran"));
}

#[test]
fn r_gives_the_agent_a_reason() {
    let (_host, pc) = asking();
    let mut chat = chat_that_runs(&pc);
    chat.expect(PROMPT).send("r\r").expect("Reason: ").send("not on main\r");
    chat.expect("Tool said").expect("not on main").exits(0);
    assert!(!pc.exists("ran"));
}

#[test]
fn e_applies_the_diff_as_the_user_edited_it() {
    let (host, mut pc) = asking();
    pc.write("a.txt", "one\n");
    let editor = pc.install("editor", r#"env > environment; sed -i s/+two/+three/ "$1""#);
    let token = pc.token(&host);
    pc.set("EDITOR", editor).set("HERMES_RELAY_TOKEN", &token);

    let mut chat = pc.terminal(&[&call_prompt("desktop_patch", json!({"path": "a.txt", "patch": PATCH}))]);
    chat.expect("-one")
        .expect("+two")
        .expect("[e]dit")
        .send("e\r")
        .expect("Tool said")
        .expect("edited")
        .exits(0);

    assert_eq!(pc.read("a.txt"), "three\n");
    assert!(!pc.read("environment").contains(&token));
}

#[test]
fn an_answer_from_another_terminal_closes_the_prompt() {
    let (_host, pc) = asking();
    let mut chat = chat_that_runs(&pc);
    chat.expect(PROMPT);

    pc.run(&["grants", "approve", &pc.wait_for_request()]).success();

    chat.expect("That request is closed").expect("Tool said").exits(0);
    assert_eq!(pc.read("ran"), "once\n");
}

#[test]
fn a_daemon_at_a_terminal_asks_there() {
    let (host, pc) = asking();
    let mut daemon = pc.terminal(&["daemon"]);
    daemon.expect("INFO ready");
    pc.wait_for_desktop(&host);

    let call = begin_command(&pc, &host);
    daemon.expect(PROMPT).send("y\r");

    assert_eq!(call.join().unwrap()["ok"], true);
    daemon.send("\x03").expect("shutdown").exits(0);
}

#[test]
fn grants_lists_approves_and_rejects_what_a_daemon_asks() {
    let (host, pc) = asking();
    pc.start_daemon(&host);

    let (call, id) = (begin_command(&pc, &host), pc.wait_for_request());
    pc.run(&["grants"]).success().prints(COMMAND).prints(&id);
    pc.run(&["grants", "review"]).exits(2).says("needs a terminal");
    pc.run(&["grants", "reject", &id, "--reason", "not today"]).success();
    assert_eq!(call.join().unwrap()["error"], "not today");
    pc.run(&["grants", "approve", &id]).exits(1).says("not found");

    let (call, id) = (begin_command(&pc, &host), pc.wait_for_request());
    pc.run(&["grants", "approve", &id]).success();
    assert_eq!(call.join().unwrap()["ok"], true);

    let call = begin_command(&pc, &host);
    pc.wait_for_request();
    pc.terminal(&["grants"]).expect(COMMAND).expect(PROMPT).send("\r").expect("Rejected").exits(0);
    assert_eq!(call.join().unwrap()["ok"], false);
    assert_eq!(pc.read("ran"), "once\n");
}

#[test]
fn a_script_answers_through_the_bridge_and_only_true_approves() {
    let (host, pc) = asking();
    pc.start_daemon(&host);

    for (response, approved) in
        [(r#"{"approved": "true"}"#, false), ("\u{feff}{\"approved\": true}\r\n", true)]
    {
        let (call, id) = (begin_command(&pc, &host), pc.wait_for_request());
        let [request, answer] =
            ["request", "response"].map(|kind| pc.state(&format!("grant-bridge/{kind}-{id}.json")));
        wait_until("the request's file", || request.exists());
        assert!(pc.read_json(&request)["scope"]["preview"].as_str().unwrap().contains(COMMAND));

        pc.write(answer, response);

        assert_eq!(call.join().unwrap()["ok"], approved);
        wait_until("an empty bridge", || fs::read_dir(pc.state("grant-bridge")).unwrap().count() == 0);
    }
    assert_eq!(pc.read("ran"), "once\n");
}

#[test]
fn a_headless_daemon_raises_a_notification_that_holds_nothing_of_the_call() {
    let (host, mut pc) = asking();
    pc.install("gdbus", r#"echo "$@" > notified"#);
    let runtime = pc.home.clone();
    pc.set("XDG_RUNTIME_DIR", runtime).start_daemon(&host);

    let call = begin_command(&pc, &host);

    let shown = pc.wait_for_line("notified");
    assert!(shown.contains("hermes-relay grants") && !shown.contains(COMMAND), "{shown}");
    pc.run(&["grants", "reject", &pc.wait_for_request()]).success();
    call.join().unwrap();
}

/// A daemon whose call has given up waiting, and the request that is still open.
fn late() -> (Host, Pc, String) {
    let (host, mut pc) = asking();
    pc.set("HERMES_RELAY_TOOL_WAIT_MS", "4000").start_daemon(&host);
    assert_waits(&pc, &host, COMMAND);
    let id = pc.wait_for_request();
    (host, pc, id)
}

#[track_caller]
fn assert_waits(pc: &Pc, host: &Host, command: &str) {
    let error = pc.refusal(host, "desktop_terminal", json!({ "command": command }));
    assert_eq!(error, "waiting for local approval; repeat the identical call");
}

#[test]
fn a_late_yes_runs_nothing_and_lets_the_identical_call_run_once() {
    let (host, pc, id) = late();

    pc.run(&["grants", "approve", &id]).success();
    assert_waits(&pc, &host, "echo other >> ran");
    assert!(!pc.exists("ran"));

    pc.result(&host, "desktop_terminal", json!({ "command": COMMAND }));
    assert_waits(&pc, &host, COMMAND);
    assert_eq!(pc.wait_for_line("ran"), "once");
}

#[test]
fn a_repeat_joins_the_open_request_and_a_policy_change_voids_a_pass() {
    let (host, pc, id) = late();
    assert_waits(&pc, &host, COMMAND);
    assert_eq!(pc.wait_for_request(), id);

    pc.run(&["grants", "approve", &id]).success();
    pc.run(&["hosts", "capability", "usb", "disabled"]).success();

    assert_waits(&pc, &host, COMMAND);
    assert!(!pc.exists("ran"));
}
