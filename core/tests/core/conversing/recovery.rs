use hermes_relay_core::chat::{ChatEvent, ConversationId, TurnError};
use serde_json::json;

use super::Front;

#[test]
fn an_open_conversation_is_resumed_after_a_drop_with_no_prompt_sent_again() {
    let mut front = Front::in_turn();
    front.chat.handle_disconnected(None);
    front.chat.handle_connected(front.now);
    front.gateway_starts("session.resume");

    assert_eq!(front.calls("session.resume")[0]["params"]["session_id"], "stored");
    assert_eq!(front.calls("prompt.submit").len(), 1);
    assert_eq!(front.chat.poll_timeout(), None);
}

fn too_long() -> TurnError {
    TurnError::TooLong(ConversationId("stored".into()))
}

#[test]
fn a_reply_too_long_for_the_relay_is_noticed_in_four_seconds_and_not_resumed() {
    let mut front = Front::in_turn();
    front.says("message.delta", json!({ "text": "x".repeat(65 << 10) }));
    front.hears_nothing_for(4);

    assert_eq!(
        front.events()[1..],
        [ChatEvent::Ended(Err(TurnError::Stalled)), ChatEvent::NotOpened(too_long())]
    );
    assert_eq!(front.chat.poll_timeout(), None);
}

#[test]
fn after_another_long_line_the_conversation_is_resumed_and_a_long_history_is_noticed_in_eight_seconds() {
    let mut front = Front::in_turn();
    front.says("tool.start", json!({}));
    front.hears_nothing_for(8);
    assert_eq!(front.events().pop(), Some(ChatEvent::Ended(Err(TurnError::Stalled))));

    front.receive("tui", "tui.rpc.event", "", json!({ "params": { "type": "gateway.ready" } }));
    front.hears_nothing_for(8);
    assert_eq!(front.calls("session.resume").len(), 1);
    assert_eq!(front.events(), [ChatEvent::NotOpened(too_long())]);
    assert_eq!(front.chat.poll_timeout(), None);
}

#[test]
fn a_slow_close_is_not_taken_for_a_long_history() {
    let mut front = Front::in_turn();
    front.says("message.complete", json!({}));
    front.events();
    front.chat.open(front.now, Some(ConversationId("stored".into())));
    front.hears_nothing_for(30);
    assert_eq!(front.events(), []);

    front.answer("session.close", json!({ "closed": true }));
    front.hears_nothing_for(8);
    assert_eq!(front.events(), [ChatEvent::NotOpened(too_long())]);
}

#[test]
fn a_prompt_waits_for_the_turn_that_a_resumed_conversation_is_in() {
    let mut front = Front::open();
    front.chat.open(front.now, Some(ConversationId("other".into())));
    front.chat.submit(front.now, String::from("next")).unwrap();
    front.answer("session.resume", json!({ "session_id": "live", "running": true }));
    assert!(front.calls("prompt.submit").is_empty());

    front.says("message.complete", json!({ "text": "not ours" }));
    assert_eq!(front.calls("prompt.submit").len(), 1);
    assert!(!front.events().iter().any(|event| matches!(event, ChatEvent::Text(_) | ChatEvent::Ended(_))));
}

#[test]
fn a_warm_gateway_that_has_died_is_replaced_before_the_prompt_is_spent() {
    let warm = Front::open().chat.hand_back().unwrap();
    let mut front = Front::offline();
    front.chat.submit(front.now, String::from("hello")).unwrap();
    front.chat.adopt(front.now, warm);
    front.receive("tui", "tui.error", "", json!({ "message": "process gone" }));
    assert!(front.calls("prompt.submit").is_empty());

    front.gateway_starts("session.create");
    assert_eq!(front.last()["params"]["text"], "hello");
}

#[test]
fn only_a_gateway_whose_turn_ended_by_itself_is_handed_back_and_its_conversation_is_closed() {
    let finished = |interrupt: bool| {
        let mut front = Front::in_turn();
        if interrupt {
            front.chat.interrupt(front.now);
        }
        assert_eq!(front.chat.hand_back(), None);
        front.says("message.complete", json!({}));
        front.chat.hand_back()
    };
    assert_eq!(finished(true), None);

    let mut next = Front::offline();
    next.chat.adopt(next.now, finished(false).unwrap());
    assert_eq!(next.calls("session.close")[0]["params"]["session_id"], "live");
}
