//! One turn with an agent or a relay that behaves badly.

use std::sync::mpsc;

use hermes_relay_loopback::{Relay, Turn};
use serde_json::json;

#[cfg(unix)]
use crate::harness::Signal;
use crate::harness::{BINARY, Host, PATIENCE, Pc, Process};

const ESCAPES: &str = "a\x1b]0;title\x07\x1b[2J\u{9b}31m\x08z";

fn host(agent: impl Fn(&mut Turn) + Send + Sync + 'static) -> Host {
    Host::loopback(Relay::builder().agent(agent).start().unwrap())
}

#[test]
fn a_turn_that_is_cut_off_exits_1_and_is_not_sent_again() {
    let (sender, prompts) = mpsc::channel();
    let host = host(move |turn| {
        sender.send(()).unwrap();
        turn.say("so far");
        turn.pause(2 * PATIENCE);
    });
    let pc = Pc::paired(&host, "standard");
    let chat = pc.spawn(&["hello"]);
    chat.expect("so far");

    host.relay().drop_connections();

    assert_eq!(chat.finish().exits(1).says("cut off").stdout, "so far\n");
    assert_eq!(prompts.try_iter().count(), 1);
}

#[test]
fn a_relay_that_is_down_exits_1_and_costs_no_pairing() {
    let host = host(|_| {});
    let pc = Pc::paired(&host, "standard");
    let token = pc.token(&host);
    host.relay().go_away();

    pc.run(&["hello"]).exits(1).says("Your pairing is unchanged");
    pc.run(&["--no-tools", "hello"]).exits(1).says("Your pairing is unchanged");
    pc.run(&["pair", "ABC123", "--remote", host.url()]).exits(1).says("cannot connect");
    pc.run(&["daemon", "start"]).exits(1).says("cannot connect").says("daemon.log");
    pc.run(&["daemon", "status"]).exits(1).prints("not running").prints("cannot connect");

    assert_eq!(pc.token(&host), token);
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_slow_reader_loses_nothing_and_holds_up_no_tool() {
    let line = |number| format!("{number:0999}\n");
    let host = host(move |turn| {
        // A call between batches keeps `message.complete` under the gateway's limit.
        for batch in 0..10 {
            (0..50).for_each(|number| turn.say(&line(batch * 50 + number)));
            turn.call("desktop_write_file", json!({"path": format!("batch{batch}"), "content": ""}));
        }
    });
    let pc = Pc::paired(&host, "standard");

    let script = "set -o pipefail; $0 hello | { until [ -e batch9 ]; do sleep 0.05; done; grep .; }";
    let chat = Process::spawn(pc.program("bash").args(["-c", script, BINARY])).finish().success();

    assert!(chat.stdout == (0..500).map(line).collect::<String>());
}

#[test]
#[cfg(unix)] // It needs a Unix terminal.
fn no_escape_sequence_from_the_agent_reaches_the_terminal() {
    let host = host(|turn| {
        turn.event("reasoning.delta", json!({ "text": ESCAPES }));
        turn.event("status.update", json!({"kind": "lifecycle", "text": ESCAPES}));
        ESCAPES.chars().for_each(|piece| turn.say(&piece.to_string()));
        turn.call(ESCAPES, json!({ "path": ESCAPES }));
        turn.call("desktop_terminal", json!({"command": ESCAPES, "reason": ESCAPES}));
        turn.fail(ESCAPES);
    });
    let mut pc = Pc::paired(&host, "ask-every-time");
    pc.set("NO_COLOR", "1");
    let assert_clean = |text: &str| assert!(!text.contains(['\x1b', '\x07', '\x08', '\u{9b}']), "{text:?}");

    for mode in ["--verbose", "--json"] {
        let mut chat = pc.terminal(&["chat", mode, "hello"]);
        chat.expect("[y]es once").send("y\r").exits(1);
        assert_clean(&String::from_utf8_lossy(&chat.raw()));
    }
    assert_clean(&pc.run(&["audit"]).prints("desktop_terminal").stdout);
    assert_clean(&pc.run(&["audit", "--json"]).prints("desktop_terminal").stdout);
}

#[test]
#[cfg(unix)] // It needs a Unix terminal.
fn ctrl_c_stops_the_agent() {
    let (sender, ended) = mpsc::channel();
    let host = host(move |turn| {
        turn.say("working");
        turn.pause(2 * PATIENCE);
        sender.send(turn.interrupted()).unwrap();
    });
    let pc = Pc::paired(&host, "standard");

    pc.terminal(&["hello"]).expect("working").send("\x03").exits(130);

    assert_eq!(ended.recv_timeout(PATIENCE), Ok(true));
}

#[test]
#[cfg(unix)] // It needs Unix signals.
fn a_signal_ends_a_chat_whose_relay_is_silent() {
    let host = host(|turn| {
        turn.say("working");
        turn.pause(2 * PATIENCE);
    });
    let pc = Pc::paired(&host, "standard");
    let chat = pc.spawn(&["hello"]);
    chat.expect("working");
    host.relay().freeze();

    chat.signal(Signal::TERM);

    chat.finish().exits(143);
}

#[test]
fn a_blocked_address_is_told_how_to_lift_the_block() {
    let host = host(|_| {});
    let pc = Pc::paired(&host, "standard");
    for _ in 0..10 {
        pc.run(&["pair", "NOSUCH", "--remote", host.url()]).exits(1);
    }

    pc.run(&["hello"]).exits(1).says("blocked this address").says("lifts the block");

    host.new_code();
    pc.run(&["hello"]).success();
}
