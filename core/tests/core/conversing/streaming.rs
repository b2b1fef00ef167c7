//! The short cut for a relay's own spelling of an event, and the joining of a burst.

use hermes_relay_core::chat::{Chat, ChatEvent, Conversation, TypedChat};
use proptest::prelude::*;
use serde_json::json;

use super::{Front, start, typed};

fn gateway_delta(session: &str, payload: &str) -> String {
    format!(
        r#"{{"channel": "tui", "type": "tui.rpc.event", "id": "1", "payload": {{"jsonrpc": "2.0", "method": "event", "params": {{"type": "message.delta", "session_id": "{session}", "payload": {payload}}}}}}}"#
    )
}

fn gateway_hears(json: bool, messages: &[String]) -> Vec<ChatEvent> {
    let mut front =
        Front { chat: Chat::new(Conversation { json, ..Conversation::default() }), ..Front::offline() };
    front.chat.handle_connected(front.now);
    front.chat.submit(front.now, String::from("hello")).unwrap();
    front.gateway_starts("session.create");
    front.events();
    messages.iter().for_each(|message| front.chat.handle_text(front.now, message));
    front.events()
}

fn typed_hears(message: &str) -> Vec<ChatEvent> {
    let mut chat = TypedChat::new(Conversation::default());
    typed::send(&mut chat);
    chat.handle_text(start(), message);
    std::iter::from_fn(|| chat.poll_event()).collect()
}

#[test]
fn a_burst_is_one_event() {
    let burst = ["a", r"\n", r"\u00e9"].map(|text| gateway_delta("live", &format!(r#"{{"text":"{text}"}}"#)));
    assert_eq!(gateway_hears(false, &burst), [ChatEvent::Text("a\né".into())]);

    let line = r#"{"type":"message.delta","session_id":"live","payload":{"text":"a"}}"#;
    let twice = [burst[0].clone(), burst[0].clone()];
    assert_eq!(gateway_hears(true, &twice), [ChatEvent::Json(format!("{line}\n{line}"))]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// A leading space keeps a message off the short cut.
    #[test]
    fn the_short_cut_reads_what_the_general_reader_does(
        text in any::<String>(),
        name in prop::sample::select(&["live", "live", r"l\u0069ve", "other", "", r#"live", "x": ""#]),
        tail in prop::sample::select(&["", "", r#", "more": {}"#, "}", ","]),
        seq in prop::sample::select(&["1", "1", "0", "01", "1.5", "null", "99999999999999999999"]),
    ) {
        let payload = format!("{}{tail}", json!({ "text": text }));
        let message = gateway_delta(name, &payload);
        for json in [false, true] {
            let general = gateway_hears(json, &[format!(" {message}")]);
            prop_assert_eq!(gateway_hears(json, std::slice::from_ref(&message)), general);
        }
        let message = format!(
            r#"{{"channel": "chat", "type": "stream.event", "id": "1", "payload": {{"type": "stream.event", "schema_version": 1, "session_id": "s", "run_id": "{name}", "seq": {seq}, "event": "assistant.delta", "ts": "now", "payload": {payload}}}}}"#
        );
        prop_assert_eq!(typed_hears(&message), typed_hears(&format!(" {message}")));
    }
}
