use std::time::Duration;

use hermes_relay_loopback::{Relay, Timings};
use serde_json::json;

use crate::peer::{BRIEF, Peer, http, try_auth};

const REJECTED: &str = "Invalid pairing code or session token";

#[test]
fn a_registered_code_works_once_in_any_case() {
    let relay = Relay::start().unwrap();
    let registered = http(&relay, "POST /pairing/register", None, r#"{"code":"abc123","ttl_seconds":0}"#);
    assert_eq!(registered, (200, json!({"ok": true, "code": "ABC123"})));

    let accepted = try_auth(&relay, json!({"pairing_code": " aBc123 "}));
    assert!(accepted["session_token"].is_string());
    assert_eq!(accepted.get("expires_at"), Some(&json!(null)));

    let mut second = Peer::open(&relay);
    assert_eq!(second.auth(json!({"pairing_code": "ABC123"}))["reason"], REJECTED);
    assert_eq!(second.close_code(), 1000);
}

#[test]
fn bad_requests_get_the_real_statuses() {
    let relay = Relay::start().unwrap();
    for body in ["junk", "{}", r#"{"code":"x"}"#, r#"{"code":"ABC123","ttl_seconds":-1}"#] {
        assert_eq!(http(&relay, "POST /pairing/register", None, body).0, 400, "{body}");
    }
    for (start, status) in [("GET /nope", 404), ("POST /health", 405), ("DELETE /sessions/zz", 404)] {
        assert_eq!(http(&relay, start, None, "").0, status, "{start}");
    }
}

#[test]
fn an_old_code_is_refused() {
    let relay =
        Relay::builder().timings(Timings { code: Duration::ZERO, ..Timings::default() }).start().unwrap();
    assert_eq!(try_auth(&relay, json!({"pairing_code": relay.new_code()}))["reason"], REJECTED);
}

#[test]
fn a_silent_socket_is_told_that_it_timed_out() {
    let relay = Relay::builder().timings(Timings { auth: BRIEF, ..Timings::default() }).start().unwrap();
    assert_eq!(Peer::open(&relay).expect("auth.fail")["reason"], "Authentication timeout");
}

#[test]
fn a_refresh_token_works_once_and_only_for_its_device() {
    let relay = Relay::start().unwrap();
    let first = try_auth(&relay, json!({"pairing_code": relay.new_code(), "device_id": "a"}));
    let refresh = |id| try_auth(&relay, json!({"refresh_token": first["refresh_token"], "device_id": id}));

    assert_eq!(refresh("b")["reason"], REJECTED);
    let second = refresh("a");
    for key in ["session_token", "refresh_token"] {
        assert!(second[key].is_string() && second[key] != first[key], "{key}");
    }
    assert_eq!(refresh("a")["reason"], REJECTED);
}

#[test]
fn pairing_again_evicts_the_same_device() {
    let relay = Relay::start().unwrap();
    let [old, other, _new] = ["a", "b", "a"]
        .map(|id| try_auth(&relay, json!({"pairing_code": relay.new_code(), "device_id": id})));
    assert_eq!(http(&relay, "GET /sessions", old["session_token"].as_str(), "").0, 401);
    assert_eq!(http(&relay, "GET /sessions", other["session_token"].as_str(), "").0, 200);
    assert_eq!(http(&relay, "GET /health", None, "").1["sessions"], 2);
}

#[test]
fn repeated_failures_draw_429_until_a_code_is_registered() {
    for (credential, limit) in [("session_token", 5), ("pairing_code", 10)] {
        let relay = Relay::start().unwrap();
        for _ in 0..limit {
            assert_eq!(try_auth(&relay, json!({credential: "WRONG!"}))["reason"], REJECTED);
        }
        assert_eq!(http(&relay, "GET /ws", None, "").0, 429);
        assert!(try_auth(&relay, json!({"pairing_code": relay.new_code()}))["session_token"].is_string());
    }
}

#[test]
fn revocation_leaves_the_socket_open_but_fails_terminal_and_new_auth() {
    let relay = Relay::start().unwrap();
    let token = relay.issue_token();
    let mut peer = Peer::resume(&relay, &token);
    let listed = http(&relay, "GET /sessions", Some(&token), "").1;
    assert_eq!(listed["sessions"][0]["is_current"], true);

    let revoked = http(&relay, &format!("DELETE /sessions/{}", &token[..8]), Some(&token), "");
    assert_eq!(revoked, (200, json!({"ok": true, "revoked": &token[..8], "revoked_self": true})));

    peer.advertise(json!({}));
    assert_eq!(relay.desktops().len(), 1);
    peer.send("terminal", "terminal.list", json!({}));
    assert_eq!(peer.expect("error")["message"], "Terminal grant expired for this device");
    assert_eq!(try_auth(&relay, json!({"session_token": token}))["reason"], REJECTED);
}
