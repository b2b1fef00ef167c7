//! A Reach broker, with the host's connector built in.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tungstenite::protocol::frame::coding::{CloseCode, Data};
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Message, WebSocket};
use uuid::Uuid;

use crate::door::Door;
use crate::host::lock;
use crate::http::Response;
use crate::transport::{Stream, cut};
use crate::{Certs, SecureLink, routes};

const HOST_ID: &str = "loopback-relay-host-id";
const MAX_RECORD: usize = 1 << 20;
const KEYS: [&str; 7] =
    ["type", "protocol_version", "role", "host_id", "connection_id", "credential_kind", "token"];

/// A broker in front of a [`SecureLink`]. Dropping it closes its port.
pub struct Broker {
    /// The authority behind its certificate.
    pub ca_pem: String,
    ledger: Arc<Mutex<Ledger>>,
    _door: Door,
}

/// The credentials that a broker knows.
#[derive(Default)]
pub(crate) struct Ledger {
    url: Option<String>,
    bootstraps: BTreeSet<String>,
    route: Option<String>,
    replace_route: bool,
    in_use: BTreeSet<String>,
    connection_ids: BTreeSet<String>,
}

impl SecureLink {
    /// Starts a broker for it. From then on its `auth.ok` holds a route credential.
    pub fn broker(&self) -> io::Result<Broker> {
        let (certs, ledger, inner) = (Certs::generate()?, self.ledger.clone(), self.door.address);
        let door = Door::open(&self.host, certs.server_config, move |_, stream, request, read_ahead| {
            let response = match request.uri().path() {
                "/health" => Response::ok(&json!({"status": "ok"})),
                _ => match routes::accept(request, stream, || {}) {
                    Ok(()) => return serve(&ledger, inner, stream, read_ahead),
                    Err(refusal) => refusal,
                },
            };
            stream.outbox.bytes(response.into_bytes());
            Ok(())
        })?;
        lock(&self.ledger).url = Some(format!("wss://{}/v1/connect", door.address));
        Ok(Broker { ca_pem: certs.ca_pem, ledger: self.ledger.clone(), _door: door })
    }
}

impl Broker {
    /// Its entry among an invite's `endpoints`, with a new bootstrap token, for this Secure Link `proxy`.
    pub fn candidate(&self, proxy: &Value) -> Value {
        let (mut ledger, token) = (lock(&self.ledger), new_token());
        ledger.bootstraps.insert(token.clone());
        let broker = json!({
            "protocol_version": 1,
            "url": ledger.url,
            "host_id": HOST_ID,
            "credential_kind": "bootstrap",
            "token": token,
            "expires_at": null,
        });
        json!({"role": "outbound_broker", "experimental": true, "proxy": proxy, "broker": broker})
    }

    /// Makes the next `auth.ok` replace the route credential, as it does after the relay has restarted.
    pub fn rotate(&self) {
        lock(&self.ledger).replace_route = true;
    }

    /// The route credential that is valid.
    pub fn route_token(&self) -> Option<String> {
        lock(&self.ledger).route.clone()
    }

    /// How many streams are open.
    pub fn streams(&self) -> usize {
        lock(&self.ledger).in_use.len()
    }
}

impl Ledger {
    pub(crate) fn issue(&mut self, auth_ok: &mut Value) {
        if let Some(url) = &self.url {
            self.route.take_if(|_| std::mem::take(&mut self.replace_route));
            auth_ok["route_credential"] = json!({
                "kind": "broker_route",
                "broker_url": url,
                "host_id": HOST_ID,
                "token": self.route.get_or_insert_with(new_token),
                "expires_at": auth_ok["expires_at"],
            });
        }
    }

    fn admit(&mut self, registration: &Value) -> Result<String, &'static str> {
        let is_exact = |fields: &&serde_json::Map<_, _>| fields.len() == KEYS.len();
        let fields = registration.as_object().filter(is_exact).ok_or("unauthorized")?;
        let [kind, _, role, host, connection, credential, token] =
            KEYS.map(|key| fields.get(key).and_then(Value::as_str).unwrap_or_default());
        if (kind, role, host, connection.len()) != ("register", "client", HOST_ID, 22) {
            return Err("unauthorized");
        }
        match credential {
            _ if !self.connection_ids.insert(connection.into()) => Err("replayed"),
            "bootstrap" if !self.bootstraps.remove(token) => Err("replayed"),
            "route" if self.route.as_deref() != Some(token) => Err("unauthorized"),
            "bootstrap" | "route" => {
                self.in_use.insert(token.into()).then(|| token.into()).ok_or("host_busy")
            }
            _ => Err("unauthorized"),
        }
    }
}

fn serve(
    ledger: &Mutex<Ledger>,
    inner: SocketAddr,
    stream: &mut Stream,
    read_ahead: Vec<u8>,
) -> io::Result<()> {
    let (outbox, config) =
        (stream.outbox.clone(), WebSocketConfig::default().max_message_size(Some(MAX_RECORD)));
    let mut socket = WebSocket::from_partially_read(stream, read_ahead, Role::Server, Some(config));
    let say = |message: Value| outbox.message(Data::Text, message.to_string().into_bytes());
    let registration = socket.read().and_then(Message::into_text).map_err(io::Error::other)?;
    let admitted = lock(ledger).admit(&serde_json::from_str(&registration)?);
    let token = match admitted {
        Ok(token) => token,
        Err(code) => {
            say(json!({"type": "error", "protocol_version": 1, "code": code}));
            outbox.close(CloseCode::Policy, "");
            return Ok(());
        }
    };
    say(json!({"type": "matched", "protocol_version": 1, "stream_id": HOST_ID}));
    let host = TcpStream::connect(inner);
    thread::scope(|scope| {
        let Ok(mut host) = host.as_ref() else { return };
        let outbox = &outbox;
        scope.spawn(move || {
            let mut record = vec![0; MAX_RECORD];
            while let Ok(length @ 1..) = host.read(&mut record) {
                outbox.message(Data::Binary, record[..length].to_vec());
            }
            outbox.close(CloseCode::Normal, "");
        });
        while let Ok(Message::Binary(record)) = socket.read()
            && !record.is_empty()
            && host.write_all(&record).is_ok()
        {}
        cut(host);
    });
    lock(ledger).in_use.remove(&token);
    Ok(())
}

fn new_token() -> String {
    format!("{:-<43}", Uuid::new_v4().to_string())
}
