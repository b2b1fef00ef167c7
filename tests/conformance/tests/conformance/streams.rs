//! Bytes that come in pieces, cannot leave, or make no sense.

use std::thread;

use hermes_relay_core::connection::Failure;
use hermes_relay_core::limits;
use serde_json::json;

use crate::drivers::now;
use crate::peer::REPEAT;
use crate::proxy::Proxy;
use crate::world::{PATIENCE, World};

cases!([ws, wss]:
    one_byte_at_a_time_changes_nothing,
    replies_wait_for_a_stalled_reader_and_then_arrive_whole,
    junk_and_binary_messages_are_ignored,
    a_message_past_the_limit_ends_only_that_connection,
);
cases!([ws]: closing_sends_a_normal_close_frame);

fn one_byte_at_a_time_changes_nothing(world: &World) {
    let proxy = Proxy::to(world.relay.address());
    let mut peer = world.serving(world.setup().via(proxy.address).start());

    let reply = peer.during(|| world.relay.call(REPEAT, json!({ "text": "é🙂", "times": 50 })));

    assert_eq!(reply.unwrap()["result"], "é🙂".repeat(50));
    assert_eq!(peer.ask("slowly").unwrap(), "You said: slowly");
    let in_the_clear = String::from_utf8_lossy(&proxy.sent()).contains("GET /ws");
    assert_eq!(in_the_clear, world.certs.is_none());
}

/// The client refuses calls only when it holds more than the kernel would take, so a refusal proves that
/// the write buffer was full.
fn replies_wait_for_a_stalled_reader_and_then_arrive_whole(world: &World) {
    const TIMES: usize = 250_000;
    let text = |n: usize| format!("reply {n:03} ");
    let mut peer = world.serving(world.setup().start());
    world.relay.freeze();

    let mut replies = thread::scope(|scope| {
        let mut calls = Vec::new();
        while calls.is_empty() || peer.answered().is_none() {
            assert!(calls.len() < 40, "the backlog has no bound");
            let args = json!({ "text": text(calls.len()), "times": TIMES });
            calls.push(scope.spawn(move || world.relay.call(REPEAT, args).unwrap()));
        }
        world.relay.thaw();
        peer.during(|| calls.into_iter().map(|call| call.join().unwrap()).collect::<Vec<_>>())
    });

    let refusal = replies.pop().unwrap();
    assert!(refusal["error"].as_str().unwrap().contains("still on their way"), "{refusal}");
    assert!(replies.len() * text(0).len() * TIMES > limits::BACKLOG);
    for (n, reply) in replies.iter().enumerate() {
        assert!(reply["result"] == text(n).repeat(TIMES), "reply {n} was damaged");
    }
    let after = peer.during(|| world.relay.call(REPEAT, json!({ "text": "room again" })));
    assert_eq!(after.unwrap()["result"], "room again");
}

fn junk_and_binary_messages_are_ignored(world: &World) {
    let mut peer = world.serving(world.setup().start());
    let call = json!({
        "channel": "desktop",
        "type": "desktop.command",
        "payload": { "request_id": "binary", "tool": REPEAT, "args": { "text": "no" } },
    });

    for junk in ["", "{", "null", r#"{"channel":"new","type":"thing"}"#, &"[".repeat(100_000)] {
        world.relay.send_text(junk);
    }
    world.relay.send_binary(&[0xff; 70_000]);
    world.relay.send_binary(call.to_string().as_bytes());

    assert_eq!(peer.ask("after").unwrap(), "You said: after");
    assert!(world.relay.responses().is_empty());
}

fn a_message_past_the_limit_ends_only_that_connection(world: &World) {
    let mut peer = world.serving(world.setup().retrying().start());
    let mut message = "x".repeat(limits::INBOUND_MESSAGE);

    world.relay.send_text(&message);
    assert_eq!(peer.ask("at the limit").unwrap(), "You said: at the limit");

    message.push('x');
    world.relay.send_text(&message);
    let (cause, _) = peer.retrying();
    assert!(matches!(&cause, Failure::Lost(why) if why.contains("too long")), "{cause}");

    peer.client().retry_now(now());
    assert_eq!(peer.ask("past it").unwrap(), "You said: past it");
}

fn closing_sends_a_normal_close_frame(world: &World) {
    let proxy = Proxy::to(world.relay.address());
    let mut peer = world.serving(world.setup().via(proxy.address).start());

    peer.client().close(now());

    assert_eq!(peer.stopped(), None);
    assert!(world.relay.wait_for(PATIENCE, |relay| relay.clients() == 0));
    let [opcode, length, mask @ .., high, low] = *proxy.sent().last_chunk::<8>().unwrap();
    assert_eq!((opcode, length, u16::from_be_bytes([high ^ mask[0], low ^ mask[1]])), (0x88, 0x82, 1000));
}
