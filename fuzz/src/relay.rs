//! Well-formed messages from a relay, which take a client to the states worth fuzzing.

use serde_json::{Value, json};

pub const CODE: &str = "C0DE42";
pub const TOKEN: &str = "the-session-token";

pub fn envelope(channel: &str, kind: &str, payload: Value) -> String {
    json!({ "channel": channel, "type": kind, "id": "1", "payload": payload }).to_string()
}

pub fn auth_ok() -> String {
    envelope("system", "auth.ok", json!({ "session_token": TOKEN }))
}

pub fn call(id: &str, tool: &str, args: Value) -> String {
    envelope("desktop", "desktop.command", json!({ "request_id": id, "tool": tool, "args": args }))
}

pub fn gateway_event(kind: &str, payload: Value) -> String {
    envelope("tui", "tui.rpc.event", json!({ "params": { "type": kind, "payload": payload } }))
}

pub fn conversation_opened(request: &Value) -> String {
    let result = json!({ "session_id": "live", "stored_session_id": "stored" });
    envelope("tui", "tui.rpc.response", json!({ "id": request, "result": result }))
}

/// What takes a client with a prompt from an open socket to a running turn.
pub fn opening() -> [String; 3] {
    [auth_ok(), gateway_event("gateway.ready", json!({})), conversation_opened(&json!(1))]
}
