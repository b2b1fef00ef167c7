//! One record of `remote-sessions.json`.

use std::collections::BTreeMap;

use hermes_relay_core::host::{InvalidPin, Pin, RelayUrl};
use hermes_relay_core::network::NetworkId;
use hermes_relay_core::routes::{self, Broker, Route};
use hermes_relay_core::secret::{RefreshToken, SessionToken};
use serde_json::{Value, json};

use crate::document::{Object, flag, merge, number, text};

/// A pairing with one host.
#[derive(Clone, PartialEq)]
pub struct Session {
    /// The address that it was paired at. Policy and alias belong to this, whichever route is in use.
    pub url: RelayUrl,
    /// The credential.
    pub token: SessionToken,
    /// The relay's version when last seen.
    pub server_version: Option<String>,
    /// When it was paired, in epoch seconds.
    pub paired_at: Option<u64>,
    /// When the token expires, in epoch seconds. `None` is never, or unknown.
    pub expires_at: Option<f64>,
    /// When each of the relay's grants expires.
    pub grants: BTreeMap<String, Option<f64>>,
    /// The kind of route used at pairing, such as `lan`.
    pub endpoint_role: Option<String>,
    /// Whether the user agreed to this host using tools.
    pub tools_consented: bool,
    pub(crate) key: String,
    record: Object,
}

/// What a successful authentication tells of a pairing.
#[derive(Clone)]
pub struct Login {
    /// The token in `auth.ok`.
    pub token: SessionToken,
    /// The relay's version.
    pub server_version: Option<String>,
    /// When the token expires, in epoch seconds. `None` is never.
    pub expires_at: Option<f64>,
    /// When each of the relay's grants expires.
    pub grants: BTreeMap<String, Option<f64>>,
    /// The key that the server held on this connection, if it was `wss`.
    pub pin: Option<Pin>,
    /// The kind of route, such as `lan`. Only pairing records it.
    pub endpoint_role: Option<String>,
    /// The refresh token in `auth.ok`. `None` keeps the stored one.
    pub refresh_token: Option<RefreshToken>,
    /// The Reach credential in `auth.ok`. `None` keeps the stored one.
    pub broker: Option<Broker>,
    /// The invite's routes. Only pairing records them.
    pub candidates: Vec<Value>,
    /// Whether encrypted ones among those go first.
    pub prefer_secure: bool,
    /// The networks that pairing confirms.
    pub networks: Vec<NetworkId>,
}

impl Login {
    /// A login of which only the token is known.
    pub fn new(token: SessionToken) -> Self {
        Self {
            token,
            server_version: None,
            expires_at: None,
            grants: BTreeMap::new(),
            pin: None,
            endpoint_role: None,
            refresh_token: None,
            broker: None,
            candidates: Vec::new(),
            prefer_secure: false,
            networks: Vec::new(),
        }
    }
}

impl Session {
    /// The host's other addresses, in stored order.
    pub fn other_urls(&self) -> impl Iterator<Item = RelayUrl> {
        let urls = self.candidates().filter_map(|candidate| candidate["relay"]["url"].as_str()?.parse().ok());
        urls.filter(|url: &RelayUrl| url.id() != self.url.id())
    }

    /// The routes that can be dialled, best first, each with its pin.
    pub fn routes(&self) -> Result<Vec<Route>, InvalidPin> {
        let mut routes = self.listed_routes();
        if routes.iter().all(|route| route.url.id() != self.url.id()) {
            routes.insert(0, self.url.clone().into());
        }
        routes.into_iter().map(|route| Ok(Route { pin: self.route(&route.url)?.pin, ..route })).collect()
    }

    /// One of the host's addresses with its pin. A pin that doesn't parse is an error, never "no pin".
    pub fn route(&self, url: &RelayUrl) -> Result<Route, InvalidPin> {
        let is_it = |other: &str| other.parse().is_ok_and(|other: RelayUrl| other.id() == url.id());
        let own = self.record.get("cert_pin_sha256").filter(|_| url.id() == self.url.id());
        let saved = self.record.get("route_cert_pins").and_then(Value::as_object).into_iter().flatten();
        let saved = saved.filter(|(route, _)| is_it(route)).map(|(_, pin)| pin);
        let invited = self.candidates().filter(|route| route["relay"]["url"].as_str().is_some_and(is_it));
        let invited = invited.map(|route| &route["proxy"]["pinSha256"]);
        let pin = own.into_iter().chain(saved).chain(invited).find(|pin| !pin.is_null());
        let pin = pin.map(|pin| pin.as_str().ok_or(InvalidPin)?.parse()).transpose()?;
        let listed = self.listed_routes().into_iter().find(|route| route.url.id() == url.id());
        Ok(Route { url: url.clone(), pin, ..listed.unwrap_or_else(|| url.clone().into()) })
    }

    /// Whether one of its routes goes through a broker.
    pub fn has_broker(&self) -> bool {
        self.candidates().any(|candidate| candidate["broker"].is_object())
    }

    /// Its entry in `status --json`, with every token left out unless `reveal_tokens`.
    pub fn status_json(&self, reveal_tokens: bool) -> Value {
        let show =
            |token: &SessionToken| if reveal_tokens { token.expose() } else { "(redacted)" }.to_owned();
        let mut status = Object::new();
        let fields = json!({
            "token": show(&self.token),
            "serverVersion": self.server_version,
            "pairedAt": self.paired_at,
            "certPinSha256": self.record.get("cert_pin_sha256"),
            "grants": self.record.get("grants"),
            "ttlExpiresAt": self.record.get("ttl_expires_at"),
            "endpointRole": self.endpoint_role,
            "preferSecureRoutes": self.prefers_secure(),
            "toolsConsented": self.tools_consented,
            "computerUseConsented": flag(&self.record, "computer_use_consented").unwrap_or(false),
        });
        merge(&mut status, fields);
        let mut candidates: Vec<_> = self.candidates().cloned().collect();
        for token in candidates.iter_mut().filter_map(|candidate| candidate.pointer_mut("/broker/token")) {
            *token = show(&SessionToken::new(token.as_str().unwrap_or_default())).into();
        }
        status.extend((!candidates.is_empty()).then(|| ("routeCandidates".into(), candidates.into())));
        status.extend(self.record.get("route_cert_pins").map(|pins| ("routeCertPins".into(), pins.clone())));
        status.into()
    }

    /// A record with no token, or under a key that is no relay's address, is not a pairing.
    pub(crate) fn read(key: &str, record: &Value) -> Option<Self> {
        let record = record.as_object()?;
        let grants = record.get("grants").and_then(Value::as_object).into_iter().flatten();
        Some(Self {
            url: key.parse().ok()?,
            token: SessionToken::new(text(record, "token")?),
            server_version: text(record, "server_version").map(Into::into),
            paired_at: record.get("paired_at").and_then(number).map(|seconds| seconds as u64),
            expires_at: record.get("ttl_expires_at").and_then(number),
            grants: grants.map(|(name, expiry)| (name.clone(), number(expiry))).collect(),
            endpoint_role: text(record, "endpoint_role").map(Into::into),
            tools_consented: flag(record, "tools_consented").unwrap_or(false),
            key: key.into(),
            record: record.clone(),
        })
    }

    /// Whether encrypted routes go before plain ones, whatever the host's priorities.
    pub fn prefers_secure(&self) -> bool {
        flag(&self.record, "prefer_secure_routes").unwrap_or(false)
    }

    /// The host's routes as they are stored. One may hold a Reach credential.
    pub fn candidates(&self) -> impl Iterator<Item = &Value> {
        self.record.get("route_candidates").and_then(Value::as_array).into_iter().flatten()
    }

    fn listed_routes(&self) -> Vec<Route> {
        routes::from_candidates(self.candidates(), self.prefers_secure())
    }
}
