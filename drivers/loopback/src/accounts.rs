//! Pairing codes, sessions and refresh tokens.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::rate_limit::{Failure, RateLimit};
use crate::timings::epoch_seconds;
use crate::{SERVER_VERSION, Timings};

const DAY: f64 = 86_400.0;
/// Each grant, and the longest that it lasts in a session that ends.
const GRANT_CAPS: [(&str, f64); 8] = [
    ("chat", f64::INFINITY),
    ("terminal", 30.0 * DAY),
    ("bridge", 7.0 * DAY),
    ("tui", 30.0 * DAY),
    ("voice:config", f64::INFINITY),
    ("voice:stt", f64::INFINITY),
    ("voice:tts", f64::INFINITY),
    ("voice:realtime", f64::INFINITY),
];

pub(crate) struct Accounts {
    timings: Timings,
    scheme: &'static str,
    codes: BTreeMap<String, (Instant, Terms)>,
    sessions: Vec<Session>,
    refresh_tokens: BTreeMap<String, (Device, Terms)>,
    pub(crate) rate_limit: RateLimit,
}

/// What the operator attached to a code. Durations are seconds, and zero means for ever.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Terms {
    ttl_seconds: Option<f64>,
    grants: Option<BTreeMap<String, f64>>,
    transport_hint: Option<String>,
}

/// Serialises as a row of `GET /sessions`. An infinite time becomes `null`, which means never.
#[derive(Serialize)]
pub(crate) struct Session {
    #[serde(skip)]
    pub(crate) token: String,
    #[serde(skip)]
    refresh_token: Option<String>,
    pub(crate) token_prefix: String,
    #[serde(flatten)]
    pub(crate) device: Device,
    created_at: f64,
    first_seen: f64,
    last_seen: f64,
    pub(crate) expires_at: f64,
    pub(crate) grants: BTreeMap<String, f64>,
    transport_hint: String,
}

#[derive(Clone, Serialize)]
pub(crate) struct Device {
    pub(crate) device_name: String,
    pub(crate) device_id: String,
    client_surface: String,
    device_form_factor: String,
    device_model: String,
    device_platform: String,
}

impl Accounts {
    pub(crate) fn new(timings: Timings, scheme: &'static str) -> Self {
        Self {
            timings,
            scheme,
            codes: BTreeMap::new(),
            sessions: Vec::new(),
            refresh_tokens: BTreeMap::new(),
            rate_limit: RateLimit::default(),
        }
    }

    pub(crate) fn register_code(&mut self, code: String, terms: Terms) {
        self.codes.insert(code, (Instant::now(), terms));
        self.rate_limit = RateLimit::default();
    }

    /// The `auth.ok` payload for the first credential in `auth` that works.
    pub(crate) fn authenticate(&mut self, auth: &Value, peer: IpAddr) -> Option<Value> {
        let [token, refresh_token, code] =
            ["session_token", "refresh_token", "pairing_code"].map(|key| text(&auth[key]));
        let accepted = token
            .and_then(|token| self.resume(token, auth, refresh_token.is_none()))
            .or_else(|| self.refresh(refresh_token?, auth))
            .or_else(|| self.redeem(code?, auth));
        if accepted.is_some() {
            self.rate_limit.succeed(peer);
            return accepted;
        }
        let offered = [(token, Failure::Token), (refresh_token, Failure::Token), (code, Failure::Code)];
        let mut failures: Vec<_> =
            offered.into_iter().filter_map(|(sent, kind)| sent.and(Some(kind))).collect();
        if failures.is_empty() {
            failures.push(Failure::Token);
        }
        for failure in failures {
            self.rate_limit.fail(peer, failure, Instant::now(), &self.timings);
        }
        None
    }

    /// Starts a session for the device that `auth` describes, in place of any that it had.
    pub(crate) fn pair(&mut self, auth: &Value, terms: Terms) -> &Session {
        let device = Device::new(auth);
        if device.is_known() {
            self.sessions.retain(|session| session.device.device_id != device.device_id);
            self.refresh_tokens.retain(|_, (held_by, _)| held_by.device_id != device.device_id);
        }
        self.open_session(device, terms)
    }

    /// The live session with this token, marked as just seen.
    pub(crate) fn session(&mut self, token: &str) -> Option<&mut Session> {
        self.expire();
        let session = self.sessions.iter_mut().find(|session| session.token == token)?;
        session.last_seen = epoch_seconds();
        Some(session)
    }

    /// The live sessions, last seen first.
    pub(crate) fn sessions(&mut self) -> &[Session] {
        self.expire();
        self.sessions.sort_by(|a, b| b.last_seen.total_cmp(&a.last_seen));
        &self.sessions
    }

    pub(crate) fn revoke(&mut self, token: &str) -> bool {
        let Some(session) = self.sessions.extract_if(.., |session| session.token == token).next() else {
            return false;
        };
        self.refresh_tokens.retain(|_, (device, _)| device.device_id != session.device.device_id);
        true
    }

    pub(crate) fn end_session(&mut self, token: &str) -> bool {
        self.session(token).map(|session| session.expires_at = 0.0).is_some()
    }

    /// Forgets what a real relay holds only in memory.
    pub(crate) fn restart(&mut self) {
        self.codes.clear();
        self.rate_limit = RateLimit::default();
        for session in &mut self.sessions {
            session.refresh_token = None;
        }
    }

    fn resume(&mut self, token: &str, auth: &Value, may_issue_refresh_token: bool) -> Option<Value> {
        let session = self.session(token)?;
        session.device.update(auth);
        let (device, expires_at) = (session.device.clone(), session.expires_at);
        let trusted = self.refresh_tokens.values().any(|(held_by, _)| held_by.device_id == device.device_id);
        if may_issue_refresh_token && !trusted {
            let terms = Terms { ttl_seconds: Some(expires_at - epoch_seconds()), ..Terms::default() };
            self.session(token)?.refresh_token = Some(self.issue_refresh_token(device, terms));
        }
        Some(self.session(token)?.auth_ok())
    }

    fn refresh(&mut self, refresh_token: &str, auth: &Value) -> Option<Value> {
        let device = Device::new(auth);
        let (held_by, _) = self.refresh_tokens.get(refresh_token)?;
        if held_by.is_known() && held_by.device_id != device.device_id {
            return None;
        }
        let (_, terms) = self.refresh_tokens.remove(refresh_token)?;
        Some(self.open_session(device, terms).auth_ok())
    }

    fn redeem(&mut self, code: &str, auth: &Value) -> Option<Value> {
        let (registered, terms) = self.codes.remove(&code.to_uppercase())?;
        (registered.elapsed() < self.timings.code).then(|| self.pair(auth, terms).auth_ok())
    }

    fn open_session(&mut self, device: Device, terms: Terms) -> &Session {
        let now = epoch_seconds();
        let after = |seconds: f64| if seconds == 0.0 { f64::INFINITY } else { now + seconds };
        let expires_at = after(terms.ttl_seconds.unwrap_or(self.timings.session.as_secs_f64()));
        let defaults =
            GRANT_CAPS.map(|(name, cap)| (name.to_owned(), if expires_at.is_finite() { cap } else { 0.0 }));
        let durations = defaults.into_iter().chain(terms.grants.clone().unwrap_or_default());
        let token = Uuid::new_v4().to_string();
        let session = Session {
            token_prefix: token[..8].to_owned(),
            token,
            created_at: now,
            first_seen: now,
            last_seen: now,
            expires_at,
            grants: durations.map(|(name, seconds)| (name, after(seconds).min(expires_at))).collect(),
            transport_hint: terms.transport_hint.as_deref().unwrap_or(self.scheme).to_owned(),
            refresh_token: Some(self.issue_refresh_token(device.clone(), terms)),
            device,
        };
        self.sessions.push_mut(session)
    }

    fn issue_refresh_token(&mut self, device: Device, terms: Terms) -> String {
        let token = Uuid::new_v4().simple().to_string();
        self.refresh_tokens.insert(token.clone(), (device, terms));
        token
    }

    fn expire(&mut self) {
        let now = epoch_seconds();
        self.sessions.retain(|session| now < session.expires_at);
    }
}

impl Terms {
    pub(crate) fn check(self) -> Result<Self, String> {
        let mut durations = self.ttl_seconds.iter().chain(self.grants.iter().flat_map(BTreeMap::values));
        if durations.any(|seconds| *seconds < 0.0) {
            return Err("ttl_seconds and grants must be >= 0".to_owned());
        }
        match self.transport_hint.as_deref() {
            None | Some("wss" | "ws" | "unknown") => Ok(self),
            Some(_) => Err("transport_hint must be wss/ws/unknown".to_owned()),
        }
    }
}

impl Session {
    pub(crate) fn has_grant(&self, name: &str) -> bool {
        self.grants.get(name).is_some_and(|until| epoch_seconds() < *until)
    }

    fn auth_ok(&self) -> Value {
        let mut payload = json!({
            "session_token": self.token,
            "server_version": SERVER_VERSION,
            "profiles": [],
            "expires_at": self.expires_at,
            "grants": self.grants,
            "transport_hint": self.transport_hint,
            "client_surface": self.device.client_surface,
            "device_form_factor": self.device.device_form_factor,
        });
        if let Some(refresh_token) = &self.refresh_token {
            payload["refresh_token"] = json!(refresh_token);
        }
        payload
    }
}

impl Device {
    /// Whether its id tells it apart from other devices.
    pub(crate) fn is_known(&self) -> bool {
        !matches!(self.device_id.to_lowercase().as_str(), "unknown" | "none" | "null")
    }

    fn new(auth: &Value) -> Self {
        let unknown = || "unknown".to_owned();
        let mut device = Self {
            device_name: "Unknown device".to_owned(),
            device_id: text(&auth["device_id"]).map_or_else(unknown, str::to_owned),
            client_surface: unknown(),
            device_form_factor: unknown(),
            device_model: unknown(),
            device_platform: unknown(),
        };
        device.update(auth);
        device
    }

    fn update(&mut self, auth: &Value) {
        let name_key = if text(&auth["device_name"]).is_some() { "device_name" } else { "device_hostname" };
        for (field, key) in [
            (&mut self.device_name, name_key),
            (&mut self.client_surface, "client_surface"),
            (&mut self.device_form_factor, "device_form_factor"),
            (&mut self.device_model, "device_model"),
            (&mut self.device_platform, "device_platform"),
        ] {
            if let Some(value) = text(&auth[key]) {
                value.clone_into(field);
            }
        }
    }
}

/// A trimmed string, unless it is blank.
pub(crate) fn text(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}
