use std::thread;

use hermes_relay_loopback::{CallError, Relay, Timings};
use serde_json::{Value, json};

use crate::peer::{BRIEF, PATIENCE, Peer, http, try_auth};

/// Posts a call that `peer` echoes, and gives the HTTP response.
fn echoed(relay: &Relay, peer: &mut Peer, tool: &str, body: &str) -> (u16, Value) {
    thread::scope(|scope| {
        let call = scope.spawn(|| http(relay, &format!("POST /desktop/{tool}"), None, body));
        let command = peer.expect("desktop.command");
        peer.echo(&command);
        call.join().unwrap()
    })
}

#[test]
fn an_empty_advertisement_forwards_all_but_computer_use() {
    let relay = Relay::start().unwrap();
    let mut peer = Peer::paired(&relay);
    assert_eq!(http(&relay, "POST /desktop/anything", None, "{}").0, 502);

    peer.advertise(json!({"advertised_tools": []}));
    assert_eq!(echoed(&relay, &mut peer, "anything", r#"{"a":1}"#).1["result"], json!({"a": 1}));
    assert!(matches!(relay.call("desktop_computer_status", json!({})), Err(CallError::NotAdvertised(_))));
}

#[test]
fn a_list_limits_what_is_forwarded() {
    let relay = Relay::start().unwrap();
    let mut peer = Peer::paired(&relay);
    peer.advertise(json!({"advertised_tools": ["listed"], "host": "my pc"}));

    assert_eq!(relay.call("other", json!({})), Err(CallError::NotAdvertised("other".into())));
    for (query, status) in
        [("listed", 200), ("listed&device=my%20pc", 200), ("listed&device=z", 503), ("z", 503)]
    {
        assert_eq!(http(&relay, &format!("GET /desktop/_ping?tool={query}"), None, "").0, status, "{query}");
    }
    let health = http(&relay, "GET /desktop/health", None, "").1;
    assert_eq!((&health["advertised_tools"], &health["host"]), (&json!(["listed"]), &json!("my pc")));
}

#[test]
fn an_unreadable_or_oversized_body_is_forwarded_as_no_arguments() {
    let relay = Relay::start().unwrap();
    let mut peer = Peer::paired(&relay);
    peer.advertise(json!({}));
    for body in ["junk".to_owned(), json!({"a": "x".repeat(2 << 20)}).to_string()] {
        assert_eq!(echoed(&relay, &mut peer, "tool", &body).1["result"], json!({}));
    }
}

#[test]
fn a_lone_surrogate_reaches_the_client_and_a_disconnect_fails_its_call() {
    let relay = Relay::start().unwrap();
    let mut peer = Peer::paired(&relay);
    peer.advertise(json!({}));
    thread::scope(|scope| {
        let call = scope.spawn(|| http(&relay, "POST /desktop/tool", None, r#"{"a":"\ud800"}"#));
        assert!(peer.text().contains(r#""args": {"a": "\ud800"}"#));
        drop(peer);
        assert_eq!(call.join().unwrap(), (502, json!({"ok": false, "error": "Desktop client disconnected"})));
    });
}

#[test]
fn two_sockets_of_one_device_break_every_call_until_one_closes() {
    let relay = Relay::start().unwrap();
    let paired = try_auth(&relay, json!({"pairing_code": relay.new_code(), "device_id": "pc-1"}));
    let [mut daemon, mut chat] =
        [(); 2].map(|()| Peer::resume(&relay, paired["session_token"].as_str().unwrap()));
    daemon.advertise(json!({}));
    chat.send("desktop", "workspace", json!({}));
    chat.settle();

    assert_eq!(relay.call("tool", json!({})), Err(CallError::SeveralDesktops));
    assert_eq!(relay.call("tool", json!({"device": "pc-1"})), Err(CallError::AmbiguousDevice("pc-1".into())));

    drop(chat);
    assert!(relay.wait_for(PATIENCE, |relay| relay.desktops().len() == 1));
    let (_, reply) = echoed(&relay, &mut daemon, "tool", r#"{"device":"PC 1"}"#);
    assert_eq!((&reply["result"], &reply["target"]["device_id"]), (&json!({}), &json!("pc-1")));
}

#[test]
fn the_relay_gives_up_without_telling_the_client() {
    let relay = Relay::builder().timings(Timings { call: BRIEF, ..Timings::default() }).start().unwrap();
    let mut peer = Peer::paired(&relay);
    peer.advertise(json!({}));
    assert_eq!(relay.call("tool", json!({})), Err(CallError::TimedOut(BRIEF)));

    let command = peer.expect("desktop.command");
    peer.echo(&command);
    peer.settle();
    assert_eq!(relay.responses()[0]["request_id"], command["request_id"]);
    assert_eq!(http(&relay, "GET /desktop/health", None, "").1["recent_commands"][0]["decision"], "timeout");
}
