//! A real client and service, on a relay that always answers at once.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::access::Preset;
use hermes_relay_core::connection::{Failure, Retry, SocketId, Target, Transmit};
use hermes_relay_core::device::Device;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::policy::{Guard, Policy};
use hermes_relay_core::router::{RELAY_WAIT, Tools};
use hermes_relay_core::secret::{Credential, SessionToken};
use hermes_relay_core::service::{Seat, Service};
use hermes_relay_core::tools::Catalog;
use hermes_relay_core::{Client, Config, Time};
use serde_json::{Value, json};

use crate::call::Disk;

/// A daemon's service with these tools, for a host that must ask every time. Its secret is empty.
pub(crate) fn start(catalog: Catalog) -> (Time, Client, Service) {
    let now =
        Time { monotonic: Instant::now(), wall: SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) };
    let guard = Arc::new(Guard::new("/home".as_ref(), &[], &[], &Disk::new()));
    let tools = Tools {
        catalog,
        policy: Policy::new(Preset::AskEveryTime.into(), guard),
        host: "host".into(),
        home: "/home".into(),
        directory: "/".into(),
        relay_wait: RELAY_WAIT,
    };
    let url: RelayUrl = "ws://relay.test".parse().expect("the URL is valid");
    let target =
        Target { retry: Retry::Always, ..Target::new(url, Credential::Token(SessionToken::new("token"))) };
    let config =
        Config { tools: Some(tools), ..Config::new(Device { id: "pc".into(), ..Device::default() }, target) };
    let mut client = Client::new(now, config, [3; 32]);
    let seat = Seat { secret: String::new(), daemon: true, bridge: true, directory: "/".into(), lenders: 0 };
    let service = Service::new(now, seat, &mut client);
    (now, client, service)
}

#[derive(Default)]
pub(crate) struct Relay(Option<SocketId>);

impl Relay {
    /// Gives any message that is not about the connection itself.
    pub(crate) fn carry(&mut self, now: Time, client: &mut Client, transmit: Transmit) -> Option<Value> {
        match transmit {
            Transmit::Dial(socket, _) => {
                self.0 = Some(socket);
                client.handle_opened(now, socket, None);
            }
            Transmit::Text(_, text) => {
                let message: Value = serde_json::from_slice(&text).expect("the client sends JSON");
                let answer = match message["type"].as_str() {
                    Some("auth") => {
                        json!({ "channel": "system", "type": "auth.ok", "payload": { "session_token": "token" } })
                    }
                    Some("ping") => {
                        json!({ "channel": "system", "type": "pong", "id": message["id"], "payload": {} })
                    }
                    _ => return Some(message),
                };
                self.send(now, client, &answer);
            }
            Transmit::Close(socket) => client.handle_closed(now, socket, Failure::Lost("closed".into())),
            Transmit::Probe(..) | Transmit::Drop(_) => {}
        }
        None
    }

    /// Sends a message on the `desktop` channel.
    pub(crate) fn say(&self, now: Time, client: &mut Client, kind: &str, payload: Value) {
        self.send(now, client, &json!({ "channel": "desktop", "type": kind, "payload": payload }));
    }

    pub(crate) fn cut(&mut self, now: Time, client: &mut Client) {
        self.0
            .take()
            .into_iter()
            .for_each(|socket| client.handle_closed(now, socket, Failure::Lost("cut".into())));
    }

    fn send(&self, now: Time, client: &mut Client, message: &Value) {
        self.0.into_iter().for_each(|socket| client.handle_text(now, socket, &message.to_string()));
    }
}
