use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use serde_json::json;

use crate::device::Device;
use crate::host::Pin;
use crate::routes::{Broker, Route};
use crate::secret::{Credential, RefreshToken, SessionToken};
use crate::wire::{self, AuthOk};

/// What a relay grants when it accepts a credential.
#[derive(Clone, PartialEq)]
pub struct Session {
    /// The token for later connections.
    pub token: SessionToken,
    /// The relay's version.
    pub server_version: Option<String>,
    /// When the token expires, in epoch seconds. `None` is never.
    pub expires_at: Option<f64>,
    /// When each channel's grant expires.
    pub grants: Option<BTreeMap<String, Option<f64>>>,
    /// The key that the server proved, on a `wss` route.
    pub pin: Option<Pin>,
    /// The route that it came by.
    pub route: Route,
    /// What renews the token once it has expired. `None` leaves an earlier one valid.
    pub refresh_token: Option<RefreshToken>,
    /// The credential to use from now on for the host's Reach route.
    pub broker: Option<Broker>,
}

impl Session {
    pub(super) fn new(ok: AuthOk, route: Route, broker: Option<Broker>) -> Self {
        let AuthOk { session_token, server_version, expires_at, grants, refresh_token, .. } = ok;
        let (token, pin) = (SessionToken::new(session_token), route.pin);
        let refresh_token = refresh_token.as_str().filter(|token| !token.is_empty()).map(RefreshToken::new);
        Self { token, server_version, expires_at, grants, pin, route, refresh_token, broker }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("server_version", &self.server_version).finish_non_exhaustive()
    }
}

pub(super) fn auth(device: &Device, credential: &Credential) -> Bytes {
    match credential {
        Credential::Code(code) => present(device, "pairing_code", code.expose()),
        Credential::Token(token) => present(device, "session_token", token.expose()),
    }
}

/// The rejected token stays at home: it would count against this address a second time.
pub(super) fn refresh(device: &Device, token: &RefreshToken) -> Bytes {
    present(device, "refresh_token", token.expose())
}

fn present(device: &Device, field: &str, secret: &str) -> Bytes {
    let auth = json!({
        field: secret,
        "device_id": device.id,
        "device_name": device.name,
        "device_hostname": device.name,
        "device_model": device.model,
        "device_platform": device.system,
        "client_surface": "desktop",
        "device_form_factor": "desktop",
        "supports": { "typed_stream_events": true, "event_schema_version": 1 },
    });
    wire::envelope("system", "auth", "auth", &auth)
}
