//! The gateway that the daemon keeps ready.

use serde_json::json;

use crate::chat_loopback::{scripted, with_agent};
#[cfg(unix)]
use crate::harness::Signal;
use crate::harness::{Host, PATIENCE, call_prompt, wait_until};

fn await_gateways(host: &Host, count: usize) {
    wait_until("a gateway", || host.relay().counters().gateways >= count);
}

#[test]
fn one_shots_share_one_gateway_and_no_conversation() {
    let (host, pc) = scripted("full-access");
    pc.start_daemon(&host);
    await_gateways(&host, 1);
    let before = host.relay().counters().connections;

    let first = pc.run(&["one", "--verbose"]).success().prints("You said: one");
    pc.run(&["tools"]).success();
    let second = pc.run(&["SAY 5000", "--verbose"]).success().prints("word4999");

    assert_ne!(first.stderr, second.stderr);
    assert_eq!((host.relay().counters().gateways, host.relay().counters().connections), (1, before));
}

#[test]
#[cfg(unix)] // It needs Unix signals.
fn a_second_chat_dials_its_own_and_a_borrower_that_dies_leaves_nothing_behind() {
    let (host, pc) = with_agent("full-access", |turn| {
        turn.say(&format!("heard {}.", turn.prompt()));
        if turn.prompt() == "wait" {
            turn.pause(PATIENCE);
            turn.say("left over");
        }
    });
    pc.start_daemon(&host);
    for (round, signal) in [Signal::KILL, Signal::INT].into_iter().enumerate() {
        let borrower = pc.spawn(&["wait"]);
        borrower.expect("heard wait.");
        pc.run(&["beside"]).success().prints("heard beside.");
        borrower.signal(signal);
        borrower.finish();
        await_gateways(&host, 3 + 2 * round);

        assert_eq!(pc.run(&["next"]).success().stdout, "heard next.\n");
        assert_eq!(host.relay().counters().gateways, 3 + 2 * round);
        pc.result(&host, "desktop_terminal", json!({ "command": "true" }));
    }
}

#[test]
#[cfg(unix)] // It needs Unix signals.
fn a_dead_borrowers_approval_is_not_left_for_the_next_chat() {
    let (host, pc) = scripted("ask-every-time");
    pc.start_daemon(&host);
    let borrower = pc.spawn(&[&call_prompt("desktop_terminal", json!({ "command": "touch ran" }))]);
    borrower.expect("waiting for approval");
    borrower.signal(Signal::KILL);
    await_gateways(&host, 2);

    assert!(!pc.run(&["next"]).success().stderr.contains("approval"));
    assert!(!pc.exists("ran"));
}

#[test]
fn it_is_replaced_when_the_tools_change_or_the_link_drops_but_not_for_a_pause() {
    let (host, pc) = scripted("full-access");
    pc.start_daemon(&host);
    await_gateways(&host, 1);
    pc.run(&["--no-tools", "alone"]).success();
    pc.run(&["warm"]).success();
    assert_eq!(host.relay().counters().gateways, 2);

    pc.run(&["hosts", "access", "restricted", "--yes"]).success();
    await_gateways(&host, 3);
    host.relay().drop_connections();
    await_gateways(&host, 4);
    pc.run(&["warm"]).success();
    assert_eq!(host.relay().counters().gateways, 4);
}

#[test]
fn json_starts_with_the_conversation_whether_or_not_the_gateway_is_warm() {
    let (host, pc) = scripted("full-access");
    let first_line = || {
        let line = pc.run(&["--json", "hello"]).success().json_lines().remove(0);
        json!([line["type"], line["payload"]["model"], line["payload"]["stored_session_id"].is_string()])
    };
    assert_eq!(first_line(), json!(["session.info", "scripted", true]));
    pc.start_daemon(&host);
    await_gateways(&host, 2);
    assert_eq!(first_line(), json!(["session.info", "scripted", true]));
}

#[test]
fn a_wrong_token_does_not_get_by_on_the_daemons() {
    let (host, pc) = scripted("full-access");
    pc.start_daemon(&host);
    await_gateways(&host, 1);
    pc.run(&["--token", "wrong", "hello"]).exits(1).says("relay rejected credentials");
    assert_eq!(host.relay().counters().prompts, 0);
}
