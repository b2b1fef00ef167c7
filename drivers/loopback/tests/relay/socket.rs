use std::io::Read;
use std::sync::Arc;

use hermes_relay_loopback::{Certs, Relay, Timings};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::json;
use tungstenite::Message;

use crate::peer::{BRIEF, Peer, dial};

#[test]
fn a_message_of_four_mebibytes_closes_with_1009() {
    let relay = Relay::start().unwrap();
    let mut peer = Peer::paired(&relay);
    peer.0.send(Message::text("x".repeat((4 << 20) - 1))).unwrap();
    peer.settle();
    peer.0.send(Message::text("x".repeat(4 << 20))).unwrap();
    assert_eq!(peer.close_code(), 1009);
}

#[test]
fn json_is_spelled_as_python_spells_it() {
    let relay = Relay::start().unwrap();
    let mut peer = Peer::paired(&relay);
    peer.send("system", "ping", json!({"ts": ["é😀", "\",:\\", 1.0]}));
    let payload = r#"{"ts": ["\u00e9\ud83d\ude00", "\",:\\", 1.0]}"#;
    assert_eq!(
        peer.text(),
        format!(r#"{{"channel": "system", "type": "pong", "id": "1", "payload": {payload}}}"#)
    );
}

#[test]
fn junk_is_dropped_but_json_that_is_no_object_ends_the_socket() {
    let relay = Relay::start().unwrap();
    let mut peer = Peer::paired(&relay);
    peer.0.send(Message::text("{")).unwrap();
    peer.0.send(Message::binary(vec![0xff])).unwrap();
    peer.settle();
    peer.0.send(Message::text("[]")).unwrap();
    assert_eq!(peer.close_code(), 1000);
}

#[test]
fn silence_draws_a_ping_and_no_pong_ends_the_socket() {
    let relay = Relay::builder().timings(Timings { heartbeat: BRIEF, ..Timings::default() }).start().unwrap();
    let mut peer = Peer::open(&relay);
    peer.send("system", "auth", json!({"session_token": relay.issue_token()}));
    let mut bytes = Vec::new();
    peer.0.get_mut().read_to_end(&mut bytes).unwrap();
    assert!(bytes.ends_with(&[0x89, 0]), "the last frame should be an empty ping: {bytes:?}");
}

#[test]
fn raw_messages_arrive_untouched() {
    let relay = Relay::start().unwrap();
    let mut peer = Peer::paired(&relay);
    relay.send_text("{é");
    relay.send_binary(&[0, 255]);
    assert_eq!(peer.0.read().unwrap(), Message::text("{é"));
    assert_eq!(peer.0.read().unwrap(), Message::binary(vec![0, 255]));
}

#[test]
fn wss_carries_large_messages_under_the_generated_authority() {
    let certs = Certs::generate().unwrap();
    let relay = Relay::builder().tls(certs.server_config).start().unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certs.ca_der).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = builder.with_root_certificates(roots).with_no_client_auth();
    let tls = ClientConnection::new(Arc::new(config), "127.0.0.1".try_into().unwrap()).unwrap();
    let mut peer = Peer(tungstenite::client(relay.url(), StreamOwned::new(tls, dial(&relay))).unwrap().0);

    assert_eq!(peer.auth(json!({"pairing_code": relay.new_code()}))["transport_hint"], "wss");
    let large = json!({"ts": "x".repeat(1 << 20)});
    peer.send("system", "ping", large.clone());
    assert!(peer.expect("pong") == large);
}
