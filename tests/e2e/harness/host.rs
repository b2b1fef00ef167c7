//! The relay that a test pairs with.

use std::io::{Read, Write};
use std::net::TcpStream;

use hermes_relay_loopback::Relay;
use serde_json::{Value, json};

use super::PATIENCE;

const REAL_RELAY: &str = "HERMES_RELAY_E2E_URL";

/// A relay with a scripted agent: `CALL name {json}`, `SAY n`, `FAIL`, or an echo.
pub(crate) struct Host {
    url: String,
    loopback: Option<Relay>,
}

impl Host {
    /// The real relay whose address is in `HERMES_RELAY_E2E_URL`, else a new loopback one.
    pub(crate) fn start() -> Self {
        match std::env::var(REAL_RELAY) {
            Ok(url) => Self::at(&url),
            Err(_) => Self::loopback(Relay::start().unwrap()),
        }
    }

    /// For a test that needs [`relay`](Self::relay), two hosts, TLS or an agent of its own.
    /// Such tests live in modules with `loopback` in their names.
    pub(crate) fn loopback(relay: Relay) -> Self {
        Self { url: relay.url(), loopback: Some(relay) }
    }

    /// A relay that is already running, reached through HTTP alone.
    pub(super) fn at(url: &str) -> Self {
        Self { url: url.into(), loopback: None }
    }

    pub(crate) fn relay(&self) -> &Relay {
        self.loopback.as_ref().expect("this test starts its host with Host::loopback")
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    /// Registers a pairing code, which also lifts any rate-limit block.
    pub(crate) fn new_code(&self) -> String {
        if let Some(relay) = &self.loopback {
            return relay.new_code();
        }
        let code: String = (0..6).map(|_| fastrand::alphanumeric().to_ascii_uppercase()).collect();
        let (status, body) = self.http("POST", "/pairing/register", &json!({ "code": code }).to_string());
        assert_eq!(status, 200, "{body}");
        code
    }

    /// Calls a tool with no agent involved. Gives `{ok, result or error}`, or the relay's own refusal.
    pub(crate) fn call(&self, device: &str, tool: &str, mut args: Value) -> Value {
        args["device"] = device.into();
        self.http("POST", &format!("/desktop/{tool}"), &args.to_string()).1
    }

    /// For each socket that `device` has on the desktop channel, the tools that it advertises.
    pub(crate) fn desktops(&self, device: &str) -> Vec<Vec<String>> {
        let health = self.http("GET", "/desktop/health", "").1;
        let own = health["clients"].as_array().unwrap().iter().filter(|client| client["device_id"] == device);
        own.map(|client| serde_json::from_value(client["advertised_tools"].clone()).unwrap()).collect()
    }

    /// The status and the body, which is a JSON string if it is not JSON. The status is 0 if none came.
    pub(crate) fn http(&self, method: &str, path: &str, body: &str) -> (u16, Value) {
        let address = self.url.strip_prefix("ws://").expect("HTTP is spoken only to a ws:// relay");
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        _ = stream.read_to_string(&mut response);
        let Some((head, body)) = response.split_once("\r\n\r\n") else { return (0, "no response".into()) };
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        (status, serde_json::from_str(body).unwrap_or_else(|_| body.into()))
    }
}
