//! One path through every layer.

use serde_json::json;

use crate::harness::{Host, Pc, call_prompt, is_running};

#[test]
fn the_agent_runs_a_command_once_the_user_approves() {
    let host = Host::start();
    let pc = Pc::paired(&host, "ask-every-time");

    let mut chat = pc.terminal(&[&call_prompt("desktop_terminal", json!({"command": "echo hi > proof"}))]);
    chat.expect("[y]es once").send("y\r").expect("Tool said:").exits(0);

    assert_eq!(pc.read("proof"), "hi\n");
}

#[test]
fn ctrl_c_reaches_a_process_at_the_terminal() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");

    pc.terminal(&["daemon"]).expect("authed").send("\x03").exits(0);
}

#[test]
fn a_daemon_serves_the_relay_and_dies_with_the_test() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    let daemon = pc.start_daemon(&host);

    assert_eq!(pc.result(&host, "desktop_terminal", json!({"command": "echo hi"}))["stdout"], "hi\n");
    assert!(!pc.read(pc.state("daemon.log")).contains(&pc.token(&host)));

    drop(pc);
    crate::harness::wait_until("the daemon's end", || !is_running(daemon));
}
