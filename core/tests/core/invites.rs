//! Reading invites, and ordering their routes.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use hermes_relay_core::host::Pin;
use hermes_relay_core::invite::{InvalidInvite, Invite, LONGEST};
use serde_json::{Value, json};

fn invite(endpoints: &[Value]) -> Value {
    let relay = json!({"url": "ws://nas.test:8767", "code": "abc123", "ttl_seconds": 60.0});
    json!({"hermes": 3, "host": "nas.test", "key": "the-api-key???>>>", "relay": relay, "endpoints": endpoints})
}

fn direct(role: &str, priority: u32, url: &str) -> Value {
    json!({"role": role, "priority": priority, "relay": {"url": url}})
}

fn secure_link(priority: u32) -> Value {
    let proxy = json!({"url": "https://[fd00::1]:9443", "pin_sha256": Pin::of(b"key").to_string(), "cert_der": "AA=="});
    json!({"role": "plugin_proxy", "priority": priority, "recommended": false, "proxy": proxy})
}

fn reach(broker_url: &str) -> Value {
    let (host, token) = ("h".repeat(22), "t".repeat(43));
    let broker = json!({"url": broker_url, "host_id": host, "credential_kind": "bootstrap", "token": token});
    json!({"role": "outbound_broker", "priority": 0, "proxy": secure_link(0)["proxy"], "broker": broker})
}

fn parse(invite: &Value) -> Invite {
    Invite::parse(&invite.to_string()).expect("the invite is valid")
}

fn labels(invite: &Value, prefer_secure: bool) -> Vec<String> {
    parse(invite).routes(prefer_secure).iter().map(|route| route.label()).collect()
}

#[test]
fn every_form_is_found_among_other_text_and_keeps_no_api_key() {
    for padding in ["", " ", "  "] {
        let json = invite(&[secure_link(0)]).to_string().replacen(':', &format!(":{padding}"), 1);
        let payload = URL_SAFE_NO_PAD.encode(&json);
        let wrapped =
            payload.as_bytes().chunks(61).map(String::from_utf8_lossy).collect::<Vec<_>>().join("\r\n  ");
        let forms = [
            format!("hermes-relay://pair?payload={payload}"),
            format!("HERMES-RELAY://PAIR?p={payload}&x=1"),
            format!("hermes-relay://pair/{payload}"),
            format!("hermes-relay://pair?payload={wrapped}"),
            format!("{:#}", invite(&[secure_link(0)])),
            STANDARD.encode(&json),
            payload,
            json,
        ];
        for form in forms {
            for text in [format!("\u{feff}{form}"), format!("Paste {{this}}, eyes on:\r\n{form}\r\nThanks")] {
                let invite = Invite::parse(&text).unwrap_or_else(|error| panic!("{error}: {text}"));

                assert_eq!(invite.code.expose(), "ABC123");
                assert_eq!(invite.routes(true)[0].url.socket_url(), "wss://[fd00::1]:9443/relay/ws");
                assert!(!Value::from(invite.candidates).to_string().contains("the-api-key"));
            }
        }
    }
}

#[test]
fn an_invite_without_routes_has_its_relays_address_whatever_its_version() {
    for version in [Value::Null, json!(1), json!(2), json!(7)] {
        let relay = json!({"url": "ws://100.64.0.7:8767", "code": "ABC123"});

        assert_eq!(labels(&json!({"hermes": version, "relay": relay}), true), ["Tailscale"]);
    }
}

#[test]
fn each_kind_of_bad_invite_has_its_own_reason() {
    let dashboard = "wss://nas.test/x/api/plugins/hermes-relay/transport/ws";
    let whole = invite(&[direct("lan", 0, "ws://nas.test")]).to_string();
    let cases = [
        (whole[..whole.len() - 1].to_owned(), InvalidInvite::Unreadable),
        ("{".repeat(LONGEST), InvalidInvite::Unreadable),
        (whole.clone() + &" ".repeat(LONGEST), InvalidInvite::TooLong),
        (whole.replace(r#""hermes":3"#, r#""hermes":0"#), InvalidInvite::Version),
        (json!({"host": "nas.test", "key": ""}).to_string(), InvalidInvite::NoCode),
        (json!({"relay": {"url": "ftp://nas.test", "code": "ABC123"}}).to_string(), InvalidInvite::NoRoute),
        (json!({"relay": {"url": dashboard, "code": "ABC123"}}).to_string(), InvalidInvite::DashboardOnly),
    ];
    for (text, reason) in cases {
        assert_eq!(Invite::parse(&text).err(), Some(reason));
    }
}

#[test]
fn encrypted_routes_go_first_unless_asked_and_reach_is_always_last() {
    let mut trial = direct("mesh", 0, "wss://mesh.test");
    trial["experimental"] = true.into();
    let lan = direct("LAN", 1, "ws://192.168.1.100:8767");
    let invite = invite(&[reach("wss://broker.test/v1/connect"), trial, secure_link(2), lan]);
    let last = ["Custom VPN (mesh)", "Hermes Reach (experimental)"];

    assert_eq!(labels(&invite, true), [["Hermes Secure Link", "LAN"], last].concat());
    assert_eq!(labels(&invite, false), [["LAN", "Hermes Secure Link"], last].concat());
}

#[test]
fn malformed_routes_and_an_unencrypted_broker_are_skipped() {
    let mut unpinned = secure_link(0);
    unpinned["proxy"]["pin_sha256"] = "sha256/short".into();
    let routes =
        [json!(7), direct("lan", 0, "http://nas.test"), unpinned, reach("ws://broker.test/v1/connect")];

    assert_eq!(
        labels(&invite(&[&routes[..], &[direct("public", 5, "wss://nas.test")]].concat()), true),
        ["Public"]
    );
}

#[test]
fn routes_are_stored_as_the_typescript_client_spells_them() {
    let stored = json!({
        "role": "plugin_proxy",
        "priority": 2,
        "recommended": false,
        "api": {"host": "fd00::1", "port": 9443, "tls": true},
        "relay": {"url": "wss://[fd00::1]:9443/relay/ws", "transportHint": "wss"},
        "proxy": {"url": "https://[fd00::1]:9443", "pinSha256": Pin::of(b"key").to_string(), "certificateDerBase64": "AA=="},
    });

    assert_eq!(parse(&invite(&[secure_link(2)])).candidates, [stored]);
}
