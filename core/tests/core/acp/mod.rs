//! The Agent Client Protocol.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod desk;
mod permissions;
mod prompts;
mod schedules;
mod sessions;
mod turns;
mod wire;

use desk::{Desk, PROJECT};
use serde_json::{Value, json};

/// The words in which the stories are told.
impl Desk {
    /// With one session, whose turn has reached the agent. Gives the session and the prompt's id too.
    fn in_turn() -> (Self, String, u64) {
        let mut desk = Self::new();
        let session = desk.open(PROJECT);
        let prompt = desk.prompt(&session);
        (desk, session, prompt)
    }

    fn open(&mut self, cwd: &str) -> String {
        self.call("session/new", json!({ "cwd": cwd, "mcpServers": [] }))["result"]["sessionId"]
            .as_str()
            .unwrap()
            .into()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        self.response(id)
    }

    /// Null if none has come.
    fn response(&self, id: u64) -> Value {
        self.heard.iter().find(|it| it["id"] == id && it["method"].is_null()).cloned().unwrap_or_default()
    }

    /// An event from the first gateway.
    fn says(&mut self, kind: &str, payload: Value) {
        self.nth_says(0, kind, payload);
    }

    fn nth_says(&mut self, gateway: usize, kind: &str, payload: Value) {
        self.emit(*self.channels.keys().nth(gateway).unwrap(), kind, payload);
    }

    fn completes(&mut self) {
        self.says("message.complete", json!({ "text": "", "status": "complete" }));
    }

    fn updates(&self, kind: &str) -> Vec<&Value> {
        self.heard.iter().map(|it| &it["params"]["update"]).filter(|it| it["sessionUpdate"] == kind).collect()
    }

    fn text(&self, kind: &str) -> String {
        self.updates(kind).iter().map(|it| it["content"]["text"].as_str().unwrap()).collect()
    }

    /// The parameters of each call of one of the gateway's methods.
    fn sent(&self, method: &str) -> Vec<&Value> {
        self.calls.iter().filter(|call| call["method"] == method).map(|call| &call["params"]).collect()
    }
}
