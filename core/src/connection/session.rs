use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use serde_json::json;

use crate::device::Device;
use crate::host::Pin;
use crate::secret::{Credential, SessionToken};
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
}

impl Session {
    pub(super) fn new(ok: AuthOk, pin: Option<Pin>) -> Self {
        let AuthOk { session_token, server_version, expires_at, grants } = ok;
        Self { token: SessionToken::new(session_token), server_version, expires_at, grants, pin }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("server_version", &self.server_version).finish_non_exhaustive()
    }
}

pub(super) fn auth(device: &Device, credential: &Credential) -> Bytes {
    let (field, secret) = match credential {
        Credential::Code(code) => ("pairing_code", code.expose()),
        Credential::Token(token) => ("session_token", token.expose()),
    };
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
