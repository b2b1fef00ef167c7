//! Secure Link: the relay's socket and health check, behind a self-signed certificate.

use std::io;
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::ServerConfig;
use serde_json::{Value, json};
use tungstenite::http::StatusCode;

use crate::broker::Ledger;
use crate::door::Door;
use crate::host::{Host, lock};
use crate::http::Response;
use crate::{Relay, certs, connection, routes};

/// A relay's Secure Link port. Dropping it closes the port.
pub struct SecureLink {
    pub(crate) host: Arc<Host>,
    pub(crate) door: Door,
    pub(crate) ledger: Arc<Mutex<Ledger>>,
    name: String,
    pin: String,
}

impl Relay {
    /// Opens Secure Link on a free port of `127.0.0.1`, with a certificate for `name`.
    pub fn secure_link(&self, name: &str) -> io::Result<SecureLink> {
        let ((tls, pin), ledger) = (identity(name)?, Arc::<Mutex<Ledger>>::default());
        let reach = ledger.clone();
        let door = Door::open(&self.host, tls, move |host, stream, request, read_ahead| {
            let response = match request.uri().path() {
                "/relay/health" => Response::ok(&json!({"status": "ok", "surface": "hermes_secure_proxy"})),
                "/relay/ws" => match routes::upgrade(host, request, stream) {
                    Ok(()) => {
                        return connection::serve(host, stream, read_ahead, &|ok| lock(&reach).issue(ok));
                    }
                    Err(refusal) => refusal,
                },
                _ => Response::text(StatusCode::NOT_FOUND, "404: Not Found"),
            };
            stream.outbox.bytes(response.into_bytes());
            Ok(())
        })?;
        Ok(SecureLink { host: self.host.clone(), door, ledger, name: name.into(), pin })
    }
}

impl SecureLink {
    /// Its entry among an invite's `endpoints`.
    pub fn candidate(&self, priority: u32) -> Value {
        let url = format!("https://{}:{}", self.name, self.door.address.port());
        json!({
            "role": "plugin_proxy",
            "priority": priority,
            "recommended": false,
            "security": "pinned_tls",
            "proxy": {"url": url, "pin_sha256": self.pin},
        })
    }

    /// The pin of its key.
    pub fn pin(&self) -> &str {
        &self.pin
    }

    /// Serves new connections with a new key.
    pub fn replace_key(&mut self) -> io::Result<()> {
        (*lock(&self.door.tls), self.pin) = identity(&self.name)?;
        Ok(())
    }
}

/// The real one is made by `openssl req -x509`, which marks it as a CA's.
fn identity(name: &str) -> io::Result<(Arc<ServerConfig>, String)> {
    let key = KeyPair::generate().map_err(io::Error::other)?;
    let mut params = CertificateParams::new([name.to_owned()]).map_err(io::Error::other)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = params.self_signed(&key).map_err(io::Error::other)?;
    Ok((certs::server_config(certificate.der(), &key).map_err(io::Error::other)?, certs::pin(&key)))
}
