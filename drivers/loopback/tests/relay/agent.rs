use std::sync::mpsc;

use hermes_relay_loopback::Relay;
use serde_json::{Value, json};

use crate::peer::{PATIENCE, Peer};

/// A conversation on a socket that also echoes tool calls.
struct Chat {
    peer: Peer,
    session: Value,
    streamed: String,
}

impl Chat {
    fn start(relay: &Relay) -> Self {
        let mut chat = Self { peer: Peer::paired(relay), session: Value::Null, streamed: String::new() };
        chat.attach();
        chat.session = chat.rpc("session.create", json!({}))["result"].take();
        chat
    }

    fn attach(&mut self) {
        self.peer.send("tui", "tui.attach", json!({}));
        self.peer.expect("tui.attached");
        self.event("gateway.ready");
    }

    fn request(&mut self, method: &str, mut params: Value) {
        params["session_id"] = self.session["session_id"].clone();
        self.peer.send("tui", "tui.rpc.request", json!({"id": 1, "method": method, "params": params}));
    }

    fn rpc(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params);
        self.peer.expect("tui.rpc.response")
    }

    fn event(&mut self, kind: &str) -> Value {
        loop {
            let envelope = self.peer.receive();
            let event = &envelope["payload"]["params"];
            if envelope["type"] == "desktop.command" {
                self.peer.echo(&envelope["payload"]);
            } else if event["type"] == kind {
                return event["payload"].clone();
            } else if event["type"] == "message.delta" {
                self.streamed.push_str(event["payload"]["text"].as_str().unwrap());
            }
        }
    }

    fn ask(&mut self, prompt: &str, awaited: &str) -> Value {
        self.request("prompt.submit", json!({"text": prompt}));
        self.event(awaited)
    }
}

#[test]
fn the_default_agent_echoes_counts_and_fails_on_request() {
    let relay = Relay::start().unwrap();
    for (prompt, status, text, streamed) in [
        ("hi", "complete", "You said: hi", "You said: hi"),
        ("SAY it: SAY 2", "complete", "word0 word1", "word0 word1"),
        ("FAIL", "error", "HTTP 400: scripted failure", ""),
    ] {
        let mut chat = Chat::start(&relay);
        let end = chat.ask(prompt, "message.complete");
        assert_eq!([&end["status"], &end["text"], &json!(chat.streamed)], [status, text, streamed]);
    }
}

#[test]
fn the_default_agent_calls_tools_with_the_real_plugins_arguments() {
    let relay = Relay::start().unwrap();
    let mut chat = Chat::start(&relay);
    let unread = chat.ask(r#"CALL desktop_read_file {"path":"a"}"#, "message.complete");
    assert_eq!(unread["text"], r#"Tool said: {"error": "No desktop client connected"}"#);

    chat.peer.send("desktop", "desktop.status", json!({}));
    let mut result = |args: &str| {
        let mut call = chat.ask(&format!("CALL me, then CALL desktop_terminal {args}"), "tool.complete");
        chat.event("message.complete");
        call["result"].take()
    };
    assert_eq!(result(r#"{"command":"ls"}"#)["result"], json!({"command": "ls", "timeout": 30}));
    assert!(result(r#"{"command":"ls","env":{}}"#)["error"].as_str().unwrap().contains("'env'"));
    assert!(result("{}")["error"].as_str().unwrap().contains("'command'"));
}

#[test]
fn a_custom_agent_hears_approvals_and_interrupts() {
    let builder = Relay::builder().agent(|turn| {
        let choice = turn.ask_approval("rm -r build", "recursive delete");
        turn.say(&choice);
        turn.pause(PATIENCE);
    });
    let relay = builder.start().unwrap();
    let mut chat = Chat::start(&relay);
    assert_eq!(chat.ask("go", "approval.request")["command"], "rm -r build");
    assert_eq!(chat.rpc("approval.respond", json!({"choice": "once"}))["result"]["resolved"], 1);
    assert_eq!(chat.event("message.delta")["text"], "once");
    chat.request("session.interrupt", json!({}));
    assert_eq!(chat.event("message.complete")["status"], "interrupted");
}

#[test]
fn a_line_over_64_kibibytes_silences_the_gateway_until_the_next_attach() {
    let (said, heard) = mpsc::channel();
    let builder = Relay::builder().agent(move |turn| {
        turn.say(&"x".repeat(65_000));
        turn.say(&"x".repeat(65_536));
        said.send(()).unwrap();
    });
    let relay = builder.start().unwrap();
    let mut chat = Chat::start(&relay);
    assert_eq!(chat.ask("go", "message.delta")["text"].as_str().unwrap().len(), 65_000);
    heard.recv_timeout(PATIENCE).unwrap();

    chat.request("session.list", json!({}));
    chat.peer.settle();
    chat.attach();
    assert!(chat.rpc("session.list", json!({}))["result"]["sessions"].is_array());
}

#[test]
fn a_conversation_outlives_its_gateway_but_its_live_id_does_not() {
    let relay = Relay::start().unwrap();
    let mut chat = Chat::start(&relay);
    chat.ask("hi", "message.complete");
    chat.event("session.info");
    chat.attach();
    assert_eq!(chat.rpc("prompt.submit", json!({"text": "again"}))["error"]["code"], 4001);

    chat.session["session_id"] = chat.session["stored_session_id"].clone();
    assert_eq!(chat.rpc("session.resume", json!({}))["result"]["messages"][1]["text"], "You said: hi");
}
