//! Whatever a relay sends, a call with a usable id gets one reply and the connection lives.

use std::time::Duration;

use hermes_relay_core::access::Preset;
use hermes_relay_core::limits;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::world::{World, seconds};

fn command(id: &str, args: &str) -> String {
    let payload = format!(r#"{{"request_id":{},"tool":"desktop_write_file","args":{args}}}"#, json!(id));
    format!(r#"{{"channel":"desktop","type":"desktop.command","id":"e","payload":{payload}}}"#)
}

#[test]
fn arguments_that_cannot_be_read_are_refused_and_audited() {
    let deep = format!(r#"{{"path":"a","content":"b","x":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let unreadable = [
        r#"{"path":"a","content":"\ud800"}"#,
        r#"{"path":"a","content":"b","x":NaN}"#,
        r#"{"path":"a","content":"b","x":-Infinity}"#,
        r#"{"path":"a","content":"b","x":1e999}"#,
        "[]",
        &deep,
    ];
    for args in unreadable {
        let mut world = World::serving(Preset::FullAccess);
        world.receive(&command("id", args));

        assert!(world.error("id").starts_with("the arguments are not a valid JSON object"), "{args:.60}");
        assert_eq!((world.permits.len(), world.audit.len()), (0, 1));
    }
}

#[test]
fn arguments_may_nest_as_deep_as_the_stated_limit() {
    let mut world = World::serving(Preset::FullAccess);
    for (id, depth) in [("fits", limits::JSON_DEPTH), ("deeper", limits::JSON_DEPTH + 1)] {
        let (open, close) = ("[".repeat(depth - 1), "]".repeat(depth - 1));
        world.receive(&command(id, &format!(r#"{{"path":"a","content":"b","x":{open}{close}}}"#)));
    }

    assert_eq!(world.permits.len(), 1);
    assert!(world.error("deeper").contains("recursion limit"));
}

#[test]
fn a_call_is_told_what_it_lacks() {
    let mut world = World::serving(Preset::FullAccess);
    world.relay_sends("desktop", "desktop.command", json!({ "request_id": "bare" }));
    let unknown = world.agent_calls("teleport", json!({}));
    let pathless = world.agent_calls("read_file", json!({ "path": 7 }));

    assert_eq!(world.error("bare"), "the command names no tool");
    assert_eq!(world.error(&unknown), "unknown tool: desktop_teleport");
    assert_eq!(world.error(&pathless), r#"missing or invalid "path" argument"#);
}

#[test]
fn a_repeated_blank_or_long_id_is_refused() {
    let mut world = World::serving(Preset::FullAccess);
    let long = "x".repeat(limits::NAME + 1);
    for id in ["once", "once", " ", &long] {
        world.receive(&command(id, r#"{"path":"a","content":"b"}"#));
    }

    assert_eq!(world.permits.len(), 1);
    for id in ["once", " ", &long] {
        assert_eq!(world.error(id), "duplicate or invalid desktop request_id");
    }
}

#[test]
fn an_id_that_no_reply_could_hold_is_only_audited() {
    let mut world = World::serving(Preset::FullAccess);
    world.receive(&command(&"\u{1}".repeat(380_000), "{}"));

    assert_eq!((world.messages("desktop.response").len(), world.audit.len()), (0, 1));
}

#[test]
fn a_result_is_measured_after_escaping() {
    let mut world = World::serving(Preset::FullAccess);
    let call = world.agent_runs("yes");
    world.finish(Ok("\0".repeat(limits::REPLY / 6).into()));

    assert!(world.error(&call).starts_with("Desktop result exceeded the 3145728-byte"));
}

#[test]
fn calls_past_the_limit_are_refused_until_some_end() {
    let mut world = World::serving(Preset::FullAccess);
    let calls: Vec<_> = (0..=limits::CALLS).map(|_| world.agent_runs("sleep 9")).collect();
    assert!(world.error(&calls[limits::CALLS]).starts_with("256 calls are already in flight"));

    world.finish(Ok(Value::Null));
    world.agent_runs("true");
    assert_eq!(world.permits.len(), limits::CALLS);
}

#[test]
fn a_relay_that_stops_reading_gets_refusals_and_is_then_dropped() {
    let mut world = World::serving(Preset::FullAccess);
    world.act(|client, now, socket| client.handle_backlog(now, socket, limits::BACKLOG + 1));
    let call = world.agent_runs("true");
    assert!(world.error(&call).starts_with("earlier results are still on their way"));

    world.act(|client, now, socket| client.handle_backlog(now, socket, limits::UNSENT + 1));
    assert!(!world.client.is_online());
}

#[test]
fn a_backlog_may_shrink_slowly_but_not_stand_still_however_much_the_relay_sends() {
    let mut world = World::serving(Preset::FullAccess);
    for bytes in [900, 800, 0, 0, 700, 900] {
        assert!(world.client.is_online());
        world.act(|client, now, socket| client.handle_backlog(now, socket, bytes));
        world.advance(Duration::from_secs(if bytes == 900 { 10 } else { 20 }));
    }
    assert!(!world.client.is_online());
}

#[test]
fn calls_are_refused_while_the_audit_log_is_far_behind_and_then_share_one_entry() {
    let mut world = World::serving(Preset::FullAccess);
    world.steer(|router, now| router.set_unwritten(now, limits::UNWRITTEN_ENTRIES));
    for call in [world.agent_runs("make"), world.agent_runs("make")] {
        assert!(world.error(&call).contains("cannot write its audit log"));
    }
    assert!(world.permits.is_empty() && world.audit.is_empty());

    world.steer(|router, now| router.set_unwritten(now, 0));
    assert!(world.audit[0].outcome.summary.as_ref().unwrap().starts_with("refused 2 calls"));
    world.agent_runs("make");
    assert_eq!(world.permits.len(), 1);
}

#[test]
fn work_that_ends_after_a_cancel_gets_no_second_reply_but_is_audited() {
    let mut world = World::serving(Preset::FullAccess);
    let call = world.agent_runs("make");
    world.relay_sends("desktop", "desktop.cancel", json!({ "request_id": call }));
    assert_eq!(world.cancelled, [world.permits[0].call()]);
    world.finish(Ok(Value::Null));

    assert_eq!(world.error(&call), "aborted");
    assert_eq!(world.audit.iter().map(|entry| entry.status()).collect::<Vec<_>>(), ["aborted", "ok"]);
}

#[test]
fn a_call_from_a_lost_socket_is_not_answered_on_the_next() {
    let mut world = World::serving(Preset::FullAccess);
    let call = world.agent_runs("make");
    world.reconnect();
    world.finish(Ok(Value::Null));

    assert_eq!((world.cancelled.len(), world.replies(&call).len()), (1, 0));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_damaged_command_gets_at_most_one_reply_and_harms_no_other(
        at in 0..150_usize,
        cut in 0..6_usize,
        junk in r#"[\\"{}\[\]:,\x00aé]{0,3}"#,
    ) {
        let mut text = command("id", r#"{"path":"a","content":"b"}"#);
        text.replace_range(at.min(text.len())..(at + cut).min(text.len()), &junk);
        let mut world = World::serving(Preset::FullAccess);
        world.receive(&text);
        world.advance(seconds(30));
        let replies = world.messages("desktop.response").len();
        prop_assert!(replies <= 1);
        prop_assert_eq!(world.audit.len(), replies);

        world.permits.clear();
        world.agent_runs("true");
        prop_assert_eq!(world.permits.len(), 1);
    }
}
