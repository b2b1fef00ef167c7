//! The ways to one host, and the choice among them.

mod broker;
mod candidate;
mod chooser;

pub use broker::{Broker, Refusal};
pub use candidate::{from_candidates, needs_dashboard};
pub(crate) use candidate::{is_dashboard, stored_form};
pub use chooser::{Choice, Chooser, PROBE_TIMEOUT, Probe, Progress};

use crate::host::{Pin, RelayUrl};
use crate::network::{self, Place};

/// One way to reach a relay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// The relay's address. Through a broker, it is only the name that the certificate must bear.
    pub url: RelayUrl,
    /// The key that a `wss` server must hold. With none, the first key that the system trusts is pinned.
    pub pin: Option<Pin>,
    /// How the relay is reached and recognised.
    pub via: Via,
    /// What the host calls it, such as `lan`.
    pub role: String,
    /// A lower level is always preferred. Within a level, the first to answer wins.
    pub level: usize,
}

/// How a route reaches its relay, and what vouches for the relay's key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Via {
    /// Straight to the URL. For `wss`, the system's roots and then the pin.
    Direct,
    /// Straight to the URL, where the pin alone vouches for a self-signed certificate.
    SecureLink,
    /// As Secure Link, inside a stream that this broker carries.
    Reach(Box<Broker>),
}

impl From<RelayUrl> for Route {
    fn from(url: RelayUrl) -> Self {
        let role = match network::place(&url) {
            Place::Tailnet => "tailscale",
            Place::Loopback | Place::Local => "lan",
            Place::Public => "public",
        };
        Self { url, pin: None, via: Via::Direct, role: role.into(), level: 0 }
    }
}

impl Route {
    /// Its name for people. It can hold the host's text.
    pub fn label(&self) -> String {
        match (&self.via, self.role.to_ascii_lowercase().as_str()) {
            (Via::SecureLink, _) => "Hermes Secure Link".into(),
            (Via::Reach(_), _) => "Hermes Reach (experimental)".into(),
            (_, "lan") => "LAN".into(),
            (_, "tailscale") => "Tailscale".into(),
            (_, "public" | "https" | "public_legacy") => "Public".into(),
            (_, "legacy_direct") => "Direct".into(),
            _ => format!("Custom VPN ({})", self.role),
        }
    }

    /// The broker that it goes through.
    pub fn broker(&self) -> Option<&Broker> {
        if let Via::Reach(broker) = &self.via { Some(broker) } else { None }
    }

    /// The server that the TCP stream goes to.
    pub fn first_hop(&self) -> &RelayUrl {
        self.broker().map_or(&self.url, |broker| &broker.url)
    }

    /// Whether TLS or a VPN hides its traffic.
    pub fn is_encrypted(&self) -> bool {
        let role = self.role.to_ascii_lowercase();
        let vpn = role == "tailscale" || role.starts_with("wireguard");
        self.url.is_tls() || vpn || network::place(&self.url) == Place::Tailnet
    }

    /// What protects its traffic, in words.
    pub fn security(&self) -> &'static str {
        match self.via {
            Via::Reach(_) => "pinned TLS through a broker",
            Via::SecureLink => "pinned TLS",
            Via::Direct if self.url.is_tls() => "TLS",
            Via::Direct if self.is_encrypted() => "encrypted by its VPN",
            Via::Direct => "not encrypted",
        }
    }

    /// Whether who answers at its address depends on the network that this machine is on.
    pub fn is_exposed(&self) -> bool {
        !self.url.is_tls() && network::place(&self.url) != Place::Loopback
    }

    /// Whether `other` is this route, whatever has since been learnt of its pin or credential.
    pub fn is(&self, other: &Self) -> bool {
        self.url.id() == other.url.id() && self.first_hop().id() == other.first_hop().id()
    }

    /// Reach comes last, so that its failure never leads on to a plain route.
    pub(crate) fn rank(&self) -> (bool, usize) {
        (self.broker().is_some(), self.level)
    }
}
