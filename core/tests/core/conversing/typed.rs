use hermes_relay_core::chat::{ChatEvent, Conversation, TurnError, TypedChat};
use serde_json::{Value, json};

use super::start;

/// Submits a prompt, and gives its `chat.send`.
pub(super) fn send(chat: &mut TypedChat) -> Value {
    chat.handle_connected(start());
    chat.submit(start(), String::from("hello")).unwrap();
    serde_json::from_slice(&chat.poll_transmit().unwrap()).unwrap()
}

fn hear(chat: &mut TypedChat, sent: &Value, kind: &str, payload: Value) -> Vec<ChatEvent> {
    let envelope = json!({ "channel": "chat", "type": kind, "id": sent["id"], "payload": payload });
    chat.handle_text(start(), &envelope.to_string());
    std::iter::from_fn(|| chat.poll_event()).collect()
}

fn stream(chat: &mut TypedChat, sent: &Value, seq: u64, event: &str, payload: Value) -> Vec<ChatEvent> {
    hear(
        chat,
        sent,
        "stream.event",
        json!({ "run_id": "run", "seq": seq, "event": event, "payload": payload }),
    )
}

#[test]
fn repeats_are_dropped_and_gaps_are_told() {
    let mut chat = TypedChat::new(Conversation::default());
    let sent = send(&mut chat);
    let mut delta = |seq, text| stream(&mut chat, &sent, seq, "assistant.delta", json!({ "delta": text }));

    assert_eq!(delta(1, "a"), [ChatEvent::Text("a".into())]);
    assert_eq!(delta(1, "a"), []);
    assert!(
        matches!(&delta(4, "d")[..], [ChatEvent::Status(gap), ChatEvent::Text(_)] if gap.starts_with("2 "))
    );
}

#[test]
fn a_copy_that_the_relay_has_cut_adds_nothing() {
    let mut chat = TypedChat::new(Conversation::default());
    let sent = send(&mut chat);
    stream(&mut chat, &sent, 1, "assistant.delta", json!({ "delta": "x".repeat(2000) }));

    assert_eq!(
        stream(&mut chat, &sent, 2, "assistant.completed", json!({ "content": "x".repeat(1600) + "…" })),
        []
    );
}

#[test]
fn a_trailing_done_does_not_end_the_next_turn_which_continues_the_session() {
    let mut chat = TypedChat::new(Conversation::default());
    let first = send(&mut chat);
    hear(&mut chat, &first, "chat.session", json!({ "session_id": "api_1" }));
    assert_eq!(stream(&mut chat, &first, 1, "run.completed", json!({})), [ChatEvent::Ended(Ok(()))]);

    assert_eq!(send(&mut chat)["payload"]["session_id"], "api_1");
    assert_eq!(stream(&mut chat, &first, 2, "done", json!({})), []);
}

#[test]
fn an_error_before_any_event_means_that_the_relay_cannot_provide_it() {
    let mut chat = TypedChat::new(Conversation::default());
    let sent = send(&mut chat);
    let events = hear(&mut chat, &sent, "chat.error", json!({ "message": "Invalid API key" }));

    assert_eq!(events, [ChatEvent::Ended(Err(TurnError::NoTypedStream("Invalid API key".into())))]);
}
