use std::net::TcpStream;

use hermes_relay_loopback::Relay;
use serde_json::json;
use tungstenite::Message;

use crate::peer::{BRIEF, Peer, try_auth};

#[test]
fn a_restart_closes_with_1001_and_keeps_sessions_but_not_codes() {
    let relay = Relay::start().unwrap();
    let (token, code) = (relay.issue_token(), relay.new_code());
    let mut peer = Peer::resume(&relay, &token);

    relay.go_away();
    assert_eq!(peer.close_code(), 1001);
    assert!(TcpStream::connect(relay.address()).is_err());

    relay.come_back().unwrap();
    Peer::resume(&relay, &token).settle();
    assert!(try_auth(&relay, json!({"pairing_code": code}))["reason"].is_string());
}

#[test]
fn a_cut_socket_gets_no_close_frame_and_leaves_the_desktop_channel() {
    let relay = Relay::start().unwrap();
    let mut peer = Peer::paired(&relay);
    peer.advertise(json!({}));
    relay.drop_connections();
    assert!(matches!(peer.0.read(), Err(tungstenite::Error::Protocol(_))));
    assert_eq!((relay.clients(), relay.desktops().len()), (0, 0));
    Peer::paired(&relay).settle();
}

#[test]
fn a_frozen_relay_reads_nothing_and_loses_nothing() {
    let relay = Relay::start().unwrap();
    let mut peer = Peer::paired(&relay);
    relay.freeze();
    peer.0.send(Message::Ping("there?".into())).unwrap();
    peer.send("desktop", "desktop.status", json!({}));
    assert!(!relay.wait_for(BRIEF, |relay| !relay.desktops().is_empty()));
    relay.send_text("frozen");
    assert_eq!(peer.text(), "frozen");

    relay.thaw();
    assert_eq!(peer.0.read().unwrap(), Message::Pong("there?".into()));
    peer.settle();
    assert_eq!(relay.desktops().len(), 1);
}
