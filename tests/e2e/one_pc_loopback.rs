//! The tool service changing hands during a turn, which takes an agent that can sit idle.

use hermes_relay_loopback::Relay;
use serde_json::json;

use crate::harness::{Host, PATIENCE, Pc, Process, is_running, wait_for, wait_until};
#[cfg(unix)]
use crate::harness::{Signal, signal};

fn idle_host() -> (Host, Pc) {
    let relay = Relay::builder().agent(|turn| {
        turn.say("listening");
        turn.pause(5 * PATIENCE);
    });
    let host = Host::loopback(relay.start().unwrap());
    let pc = Pc::paired(&host, "full-access");
    pc.write("name", "daemon");
    (host, pc)
}

fn chat_in(pc: &Pc, directory: &str, args: &[&str]) -> Process {
    let path = pc.write(format!("{directory}/name"), directory).with_file_name("");
    let chat = Process::spawn(pc.command(args).arg("hello").current_dir(path));
    chat.expect("listening");
    chat
}

/// Waits until `pid` serves, and asserts that from its first call on, it does so in `directory`.
#[track_caller]
fn assert_serves(host: &Host, pc: &Pc, pid: u32, directory: &str) {
    let alone = |relay: &Relay| {
        let desktops = relay.desktops();
        desktops.len() == 1 && desktops[0]["pid"] == pid
    };
    assert!(host.relay().wait_for(PATIENCE, alone), "{:?}", host.relay().desktops());
    let read = || {
        Some(pc.call(host, "desktop_read_file", json!({"path": "name"}))).filter(|reply| reply["ok"] == true)
    };
    assert_eq!(wait_for("a call to succeed", read)["result"], directory);
}

#[test]
#[cfg(unix)] // It needs Unix signals.
fn the_service_goes_to_a_daemon_and_back_with_the_lent_directory() {
    let (host, pc) = idle_host();
    let chat = chat_in(&pc, "left", &[]);
    assert_serves(&host, &pc, chat.pid(), "left");

    assert_serves(&host, &pc, pc.start_daemon(&host), "left");
    pc.run(&["daemon", "stop"]).success();
    assert_serves(&host, &pc, chat.pid(), "left");

    signal(pc.start_daemon(&host), Signal::KILL);
    assert_serves(&host, &pc, chat.pid(), "left");
}

#[test]
#[cfg(unix)] // It needs Unix signals.
fn a_second_chat_succeeds_one_that_is_killed() {
    for ending in [Signal::INT, Signal::KILL] {
        let (host, pc) = idle_host();
        let (left, right) = (chat_in(&pc, "left", &[]), chat_in(&pc, "right", &[]));
        left.signal(ending);
        assert_serves(&host, &pc, right.pid(), "right");
    }
}

#[test]
fn a_chat_serves_again_when_the_daemon_that_took_over_cannot_connect() {
    let (host, pc) = idle_host();
    let chat = chat_in(&pc, "left", &[]);
    pc.run(&["daemon", "start", "--token", "a-token-that-nobody-issued"]).exits(1);
    assert_serves(&host, &pc, chat.pid(), "left");
}

#[test]
fn no_tools_pauses_the_daemon_for_the_turn_and_the_next_daemon_too() {
    let (host, pc) = idle_host();
    pc.start_daemon(&host);
    let chat = chat_in(&pc, "left", &["--no-tools"]);
    let call = || pc.call(&host, "desktop_read_file", json!({"path": "name"}));
    assert!(call()["error"].as_str().unwrap().contains("paused"));

    pc.run(&["daemon", "stop"]).success();
    chat.expect("Desktop tools: off (to serve them");
    pc.start_daemon(&host);
    wait_until("the pause", || call()["error"].as_str().is_some_and(|error| error.contains("paused")));

    drop(chat);
    wait_until("the pause's end", || call()["result"] == "daemon");
}

#[test]
#[cfg(unix)] // It needs Unix signals.
fn a_chat_beside_a_suspended_daemon_says_so() {
    let (host, pc) = idle_host();
    let daemon = pc.start_daemon(&host);
    signal(daemon, Signal::STOP);

    pc.run(&["hello"]).exits(1).says(&format!("process {daemon}")).says("does not answer");

    pc.run(&["daemon", "stop"]).success();
    assert!(!is_running(daemon));
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_chat_beside_a_daemon_whose_socket_was_deleted_says_so() {
    let (host, pc) = idle_host();
    let daemon = pc.start_daemon(&host);
    pc.bash("rm ~/.hermes/relay-client/seats/*.sock").success();

    pc.run(&["hello"]).exits(1).says(&format!("process {daemon}"));

    pc.run(&["daemon", "stop", "--emergency"]).success();
    assert!(!is_running(daemon));
}

#[test]
fn the_emergency_stop_leaves_no_successor() {
    let (host, pc) = idle_host();
    let chats = [chat_in(&pc, "left", &[]), chat_in(&pc, "right", &[])];

    pc.run(&["daemon", "stop", "--emergency"]).success();

    chats.into_iter().for_each(|chat| _ = chat.finish().exits(1).says("emergency stop"));
    pc.wait_for_no_desktop(&host);
}
