//! A bare client.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use hermes_relay_loopback::Relay;
use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const BRIEF: Duration = Duration::from_millis(50);

pub(crate) struct Peer<S = TcpStream>(pub(crate) WebSocket<S>);

pub(crate) fn dial(relay: &Relay) -> TcpStream {
    let tcp = TcpStream::connect(relay.address()).unwrap();
    tcp.set_read_timeout(Some(PATIENCE)).unwrap();
    tcp
}

/// The status, and the body if it is JSON. `start` is the method and path.
pub(crate) fn http(relay: &Relay, start: &str, bearer: Option<&str>, body: &str) -> (u16, Value) {
    let mut tcp = dial(relay);
    let bearer = bearer.map(|token| format!("Authorization: Bearer {token}\r\n")).unwrap_or_default();
    write!(tcp, "{start} HTTP/1.1\r\n{bearer}Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let response = std::io::read_to_string(tcp).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), serde_json::from_str(body).unwrap_or_default())
}

/// The payload of the answer to `auth` on a socket of its own.
pub(crate) fn try_auth(relay: &Relay, auth: Value) -> Value {
    Peer::open(relay).auth(auth)
}

impl Peer {
    pub(crate) fn open(relay: &Relay) -> Self {
        Self(tungstenite::client(relay.url(), dial(relay)).unwrap().0)
    }

    pub(crate) fn paired(relay: &Relay) -> Self {
        Self::resume(relay, &relay.issue_token())
    }

    pub(crate) fn resume(relay: &Relay, token: &str) -> Self {
        let mut peer = Self::open(relay);
        assert_eq!(peer.auth(json!({"session_token": token}))["session_token"], token);
        peer
    }
}

impl<S: Read + Write> Peer<S> {
    pub(crate) fn auth(&mut self, auth: Value) -> Value {
        self.send("system", "auth", auth);
        self.receive()["payload"].take()
    }

    pub(crate) fn send(&mut self, channel: &str, kind: &str, payload: Value) {
        let envelope = json!({"channel": channel, "type": kind, "id": "1", "payload": payload});
        self.0.send(Message::text(envelope.to_string())).unwrap();
    }

    pub(crate) fn text(&mut self) -> String {
        self.0.read().unwrap().to_text().unwrap().to_owned()
    }

    pub(crate) fn receive(&mut self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    pub(crate) fn expect(&mut self, kind: &str) -> Value {
        let mut envelope = self.receive();
        assert_eq!(envelope["type"], kind, "{envelope}");
        envelope["payload"].take()
    }

    /// Shows that all that was sent has been handled, and that nothing else was waiting to be read.
    pub(crate) fn settle(&mut self) {
        self.send("system", "ping", json!({"ts": 7}));
        assert_eq!(self.expect("pong"), json!({"ts": 7}));
    }

    pub(crate) fn close_code(&mut self) -> u16 {
        match self.0.read().unwrap() {
            Message::Close(Some(frame)) => frame.code.into(),
            other => panic!("expected a close frame, got {other:?}"),
        }
    }

    pub(crate) fn advertise(&mut self, status: Value) {
        self.send("desktop", "desktop.status", status);
        self.settle();
    }

    /// Answers a command with its own arguments.
    pub(crate) fn echo(&mut self, command: &Value) {
        let response = json!({"request_id": command["request_id"], "ok": true, "result": command["args"]});
        self.send("desktop", "desktop.response", response);
    }
}
