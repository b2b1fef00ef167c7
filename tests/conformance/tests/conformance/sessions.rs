//! Pairing, chat, tool calls, and the ways in which a connection ends.

use std::thread;
use std::time::Duration;

use hermes_relay_core::connection::Failure;
use serde_json::json;

use crate::drivers::now;
use crate::peer::REPEAT;
use crate::world::{PATIENCE, World};

cases!([ws, wss]:
    a_code_earns_a_token_that_works_later,
    a_long_reply_arrives_whole_and_in_order,
    the_agent_calls_a_tool_during_a_turn,
    calls_at_the_same_time_each_get_their_own_reply,
    a_cut_connection_comes_back_with_its_tools,
    a_restarted_relay_is_found_again,
    a_blocked_address_waits_out_the_block,
    a_rejected_token_is_not_tried_again,
    closing_answers_the_calls_in_flight_first,
    an_idle_client_returns_at_the_timeout,
);

fn a_code_earns_a_token_that_works_later(world: &World) {
    let token = world.setup().start().connected().token;

    let again = world.setup().token(token.expose()).start().connected();

    assert!(again.token == token);
    assert_eq!(again.pin.is_some(), world.certs.is_some());
}

fn a_long_reply_arrives_whole_and_in_order(world: &World) {
    let mut peer = world.setup().start();

    let words: Vec<_> = (0..2000).map(|n| format!("word{n}")).collect();
    assert_eq!(peer.ask("SAY 2000").unwrap(), words.join(" "));
    assert_eq!(peer.ask("grüße 🙂").unwrap(), "You said: grüße 🙂");
}

fn the_agent_calls_a_tool_during_a_turn(world: &World) {
    let mut peer = world.setup().start();

    let reply = peer.ask(r#"CALL desktop_repeat {"text": "ab", "times": 3}"#).unwrap();

    assert!(reply.contains(r#""result": "ababab""#), "{reply}");
}

fn calls_at_the_same_time_each_get_their_own_reply(world: &World) {
    let mut peer = world.serving(world.setup().start());
    let call =
        |n: usize| world.relay.call(REPEAT, json!({ "text": n.to_string() })).unwrap()["result"].take();

    let replies = peer.during(|| {
        thread::scope(|scope| {
            std::array::from_fn::<_, 32, _>(|n| scope.spawn(move || call(n))).map(|call| call.join().unwrap())
        })
    });

    assert_eq!(replies, std::array::from_fn(|n| json!(n.to_string())));
}

fn a_cut_connection_comes_back_with_its_tools(world: &World) {
    let mut peer = world.serving(world.setup().retrying().start());

    world.relay.drop_connections();

    assert!(matches!(peer.retrying(), (Failure::Lost(_), _)));
    let reply = world.serving(peer).during(|| world.relay.call(REPEAT, json!({ "text": "back" })));
    assert_eq!(reply.unwrap()["result"], "back");
    assert_eq!(world.relay.counters().auth_failed, 0, "the spent code was sent again");
}

fn a_restarted_relay_is_found_again(world: &World) {
    let mut peer = world.serving(world.setup().retrying().start());

    peer.during(|| world.relay.go_away());
    let (cause, _) = peer.retrying();
    assert!(cause.to_string().contains("1001"), "{cause}");
    peer.client().retry_now(now());
    assert!(matches!(peer.retrying(), (Failure::Unreachable(_), _)));

    world.relay.come_back().unwrap();
    peer.client().retry_now(now());
    assert_eq!(peer.ask("again").unwrap(), "You said: again");
}

fn a_blocked_address_waits_out_the_block(world: &World) {
    // Making a code lifts a block, so all of them are made first.
    let [guesses @ .., last] = std::array::from_fn::<_, 6, _>(|_| world.setup().token("wrong").retrying());
    for guess in guesses {
        assert!(matches!(guess.start().stopped(), Some(Failure::Rejected(_))));
    }

    let mut peer = last.start();

    assert_eq!(peer.retrying(), (Failure::RateLimited, Duration::from_secs(300)));
    assert!(!peer.client().retry_now(now()));
    assert_eq!(world.relay.counters().rate_limited, 1);
}

fn a_rejected_token_is_not_tried_again(world: &World) {
    let token = world.relay.issue_token();
    let mut peer = world.serving(world.setup().token(&token).retrying().start());

    world.relay.revoke(&token);
    world.relay.drop_connections();
    peer.retrying();
    peer.client().retry_now(now());

    assert!(matches!(peer.stopped(), Some(Failure::Rejected(_))));
    assert_eq!(peer.client().poll_timeout(), None);
    assert_eq!(world.relay.counters().auth_failed, 1);
}

fn closing_answers_the_calls_in_flight_first(world: &World) {
    let mut peer = world.serving(world.setup().retrying().start());

    let reply = thread::scope(|scope| {
        let call = scope.spawn(|| world.relay.call(REPEAT, json!({ "text": "late", "hold": true })));
        peer.executing(1);
        peer.client().close(now());
        assert_eq!(peer.stopped(), None);
        call.join().unwrap()
    });

    assert_eq!(reply.unwrap()["error"], "aborted");
    assert!(world.relay.wait_for(PATIENCE, |relay| relay.clients() == 0));
}

fn an_idle_client_returns_at_the_timeout(world: &World) {
    let mut peer = world.serving(world.setup().start());

    for timeout in [0, 1, 20] {
        assert!(!peer.step(Duration::from_millis(timeout)));
    }

    assert_eq!(peer.ask("still there").unwrap(), "You said: still there");
}
