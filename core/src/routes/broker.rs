//! What it takes to be let through a Reach broker.

use std::fmt;

use serde_json::{Value, json};

use crate::Time;
use crate::host::RelayUrl;

const CONNECT: &str = "/v1/connect";

/// A Reach broker, and the credential for one host behind it.
#[derive(Clone, PartialEq, Eq)]
pub struct Broker {
    /// The broker's base address, always `wss`.
    pub url: RelayUrl,
    host_id: String,
    token: String,
    /// An invite's token, which the first match spends.
    bootstrap: bool,
    /// In epoch seconds.
    expires_at: Option<u64>,
}

/// Why a broker made no match.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The credential is unknown, expired or spent, as this code says.
    #[error("the Reach broker no longer accepts this machine's credential ({0})")]
    Credential(String),
    /// The broker speaks another version of its protocol.
    #[error("the Reach broker needs a newer client")]
    Version,
    /// The credential's one connection is in use, or the host has all that it can take.
    #[error("Reach allows this machine one connection at a time, and another is open (host_busy)")]
    Busy,
    /// The host is not connected to the broker.
    #[error("the host is not connected to its Reach broker (host_offline)")]
    Offline,
    /// A limit was reached, or the code is one that this version does not know.
    #[error("the Reach broker refused the connection ({0})")]
    Other(String),
}

impl Refusal {
    /// The meaning of a broker's error code.
    pub fn of(code: &str) -> Self {
        match code {
            "unauthorized" | "expired" | "replayed" => Self::Credential(code.into()),
            "unsupported_version" => Self::Version,
            "host_busy" => Self::Busy,
            "host_offline" => Self::Offline,
            _ => Self::Other(code.chars().take(64).collect()),
        }
    }
}

impl Broker {
    /// The URL to upgrade to a WebSocket.
    pub fn socket_url(&self) -> String {
        self.url.join(CONNECT)
    }

    /// The first message to the broker. It holds the credential.
    pub fn registration(&self, connection_id: &str) -> String {
        let registration = json!({
            "type": "register",
            "protocol_version": 1,
            "role": "client",
            "host_id": self.host_id,
            "connection_id": connection_id,
            "credential_kind": self.kind(),
            "token": self.token,
        });
        registration.to_string()
    }

    /// Its form in the sessions file. It holds the credential.
    pub fn stored(&self) -> Value {
        json!({
            "url": self.socket_url(),
            "hostId": self.host_id,
            "credentialKind": self.kind(),
            "token": self.token,
            "expiresAt": self.expires_at,
        })
    }

    /// Reads the form that [`stored`](Self::stored) gives.
    pub fn from_stored(stored: &Value) -> Option<Self> {
        let url = stored["url"].as_str()?.trim().trim_end_matches('/');
        let url: RelayUrl = url.strip_suffix(CONNECT).unwrap_or(url).parse().ok()?;
        let id = |value: &Value, length| {
            let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            value.as_str().filter(|id| id.len() == length && id.bytes().all(is_base64)).map(String::from)
        };
        // A date in words is left for the broker to judge.
        let expiry = &stored["expiresAt"];
        let expires_at = expiry.as_f64().or_else(|| expiry.as_str()?.parse().ok());
        Some(Self {
            url: url.is_tls().then_some(url)?,
            host_id: id(&stored["hostId"], 22)?,
            token: id(&stored["token"], 43)?,
            bootstrap: match stored["credentialKind"].as_str()? {
                "bootstrap" => true,
                "route" => false,
                _ => return None,
            },
            expires_at: expires_at.map(|seconds| seconds as u64),
        })
    }

    /// Whether both are for the same host at the same broker.
    pub fn serves_same_host(&self, other: &Self) -> bool {
        (self.url.host(), self.url.port(), &self.host_id)
            == (other.url.host(), other.url.port(), &other.host_id)
    }

    /// Takes the `route_credential` of an `auth.ok`, if it is for this broker and host and has not expired.
    pub(crate) fn rotate(&mut self, now: Time, offer: &Value) -> bool {
        let offered = Self::from_stored(&json!({
            "url": offer["broker_url"],
            "hostId": offer["host_id"],
            "credentialKind": "route",
            "token": offer["token"],
            "expiresAt": offer["expires_at"],
        }));
        let offered = offered.filter(|new| {
            offer["kind"] == "broker_route" && new.serves_same_host(self) && !new.has_expired(now)
        });
        offered.map(|new| *self = Self { url: self.url.clone(), ..new }).is_some()
    }

    pub(crate) fn has_expired(&self, now: Time) -> bool {
        self.expires_at.is_some_and(|at| at <= now.epoch_ms() / 1000)
    }

    /// The credential is about to be presented.
    pub(crate) fn spend(&mut self) {
        if self.bootstrap {
            self.expires_at = Some(0);
        }
    }

    fn kind(&self) -> &'static str {
        if self.bootstrap { "bootstrap" } else { "route" }
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broker").field("url", &self.url.as_str()).finish_non_exhaustive()
    }
}
