//! The chat machines by themselves, as a front runs them on a channel that it has borrowed.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod attachments;
mod questions;
mod recovery;
mod streaming;
mod typed;

use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::Time;
use hermes_relay_core::chat::{Chat, ChatEvent, Conversation};
use serde_json::{Value, json};

#[allow(clippy::disallowed_methods, reason = "virtual time has to start somewhere")]
fn start() -> Time {
    Time { monotonic: Instant::now(), wall: SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) }
}

struct Front {
    chat: Chat,
    now: Time,
    sent: Vec<Value>,
}

impl Front {
    fn offline() -> Self {
        let chat = Chat::new(Conversation { questions: true, ..Conversation::default() });
        Self { chat, now: start(), sent: Vec::new() }
    }

    /// With the conversation `live` open, which is stored as `stored`.
    fn open() -> Self {
        let mut front = Self::offline();
        front.chat.handle_connected(front.now);
        front.chat.open(front.now, None);
        front.gateway_starts("session.create");
        front.events();
        front
    }

    fn in_turn() -> Self {
        let mut front = Self::open();
        front.chat.submit(front.now, String::from("hello")).unwrap();
        front.answer("prompt.submit", json!({ "status": "streaming" }));
        front
    }

    fn gateway_starts(&mut self, opening: &str) {
        self.receive("tui", "tui.rpc.event", "", json!({ "params": { "type": "gateway.ready" } }));
        self.answer(opening, json!({ "session_id": "live", "stored_session_id": "stored" }));
    }

    fn receive(&mut self, channel: &str, kind: &str, id: &str, payload: Value) {
        let envelope = json!({ "channel": channel, "type": kind, "id": id, "payload": payload });
        self.chat.handle_text(self.now, &envelope.to_string());
    }

    fn says(&mut self, kind: &str, payload: Value) {
        let params = json!({ "type": kind, "session_id": "live", "payload": payload });
        self.receive("tui", "tui.rpc.event", "", json!({ "params": params }));
    }

    fn answer(&mut self, method: &str, result: Value) {
        let id = self.calls(method).pop().expect(method)["id"].take();
        self.receive("tui", "tui.rpc.response", "", json!({ "id": id, "result": result }));
    }

    fn refuse(&mut self, method: &str, code: i64) {
        let id = self.calls(method).pop().expect(method)["id"].take();
        self.receive(
            "tui",
            "tui.rpc.response",
            "",
            json!({ "id": id, "error": { "code": code, "message": "no" } }),
        );
    }

    fn sent(&mut self) -> &[Value] {
        let sent = std::iter::from_fn(|| self.chat.poll_transmit());
        self.sent.extend(sent.map(|message| serde_json::from_slice::<Value>(&message).unwrap()));
        &self.sent
    }

    fn calls(&mut self, method: &str) -> Vec<Value> {
        self.sent().iter().map(|sent| sent["payload"].clone()).filter(|rpc| rpc["method"] == method).collect()
    }

    fn last(&mut self) -> Value {
        self.sent().last().unwrap()["payload"].clone()
    }

    fn events(&mut self) -> Vec<ChatEvent> {
        std::iter::from_fn(|| self.chat.poll_event()).collect()
    }

    /// Lets time pass, on a link that answers pings and a gateway that answers nothing.
    fn hears_nothing_for(&mut self, seconds: u64) {
        for _ in 0..seconds {
            let before = self.sent().len();
            self.now = self.now + Duration::from_secs(1);
            self.chat.handle_timeout(self.now);
            if let Some(ping) = self.sent()[before..].iter().find(|sent| sent["type"] == "ping").cloned() {
                self.receive("system", "pong", ping["id"].as_str().unwrap(), json!({}));
            }
        }
    }
}
