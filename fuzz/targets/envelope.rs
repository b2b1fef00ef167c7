//! One message from the relay, to a client that is in a turn and serves every tool.
#![no_main]

use hermes_relay_core::access::Preset;
use hermes_relay_fuzz::Host;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|text: &str| {
    deliver(text, Preset::FullAccess, true);
    let Ok(message @ Value::Object(_)) = serde_json::from_str(text) else { return };
    let (Some(channel), Some(kind)) = (message["channel"].as_str(), message["type"].as_str()) else { return };
    let (id, payload) = (&message["id"], &message["payload"]);
    if !payload.is_object() {
        return;
    }

    let usual = json!({ "channel": channel, "type": kind, "id": id, "payload": payload });
    let mut usual = deliver(&usual.to_string(), Preset::AskEveryTime, false);
    let asked = usual.client.tools().unwrap().questions().count();
    match (channel, kind, payload["request_id"].as_str()) {
        ("desktop", "desktop.command", None) => return assert_eq!(asked, 0),
        ("desktop", "desktop.command", Some(id)) => {
            assert_eq!(usual.replies().count() + asked, 1, "a call is either answered or asked about");
            assert!(usual.replies().all(|answered| answered == id));
        }
        ("system", "ping", _) => {
            let pong = &usual.sent[1];
            assert_eq!((&pong["type"], &pong["payload"]), (&json!("pong"), payload));
        }
        _ => assert_eq!(usual.replies().count() + asked, 0, "only a call is answered"),
    }

    // The parser has a fast path for the usual order of keys, and a slow one for any other.
    let reversed = json!({ "payload": payload, "id": id, "type": kind, "channel": channel });
    let reversed = deliver(&reversed.to_string(), Preset::AskEveryTime, false);
    assert_eq!((usual.chat, usual.sent), (reversed.chat, reversed.sent));
});

fn deliver(text: &str, access: Preset, json: bool) -> Host {
    let mut host = Host::in_a_turn(access, json);
    host.receive(text);
    host.finish_all();
    assert!(host.client.is_online(), "a message ended the connection");
    assert!(host.replies().count() <= 1);
    assert_eq!(host.approved, 0);
    host
}
