//! What the relay's HTTP routes tell and do: its devices, its own state, and its image inbox.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hermes_relay_core::connection::Failure;
use hermes_relay_core::text;
use hermes_relay_smol::Method;
use hermes_relay_tools::Picture;
use serde_json::{Value, json};
use url::form_urlencoded;

use crate::{App, Error, Pairing, Response, Result};

/// The largest image for the inbox, in bytes. The relay takes a body of 2 MiB, and base64 adds a third.
pub const INBOX_IMAGE: usize = ((2 << 20) - 1024) / 4 * 3;

/// The longest refusal that is quoted, in characters. A proxy's can be a whole page.
const REFUSAL: usize = 300;

/// Something that a relay can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// Its version, health and load.
    Info,
    /// Its security switches. Only its own host may ask.
    Security,
    /// What it adds to the agent's prompt.
    Context,
    /// The messages that wait for the phone. Only its own host may ask.
    Queue,
    /// Its speech providers.
    Voice,
    /// Its realtime speech providers.
    RealtimeVoice,
    /// The PCs that serve it tools. Only its own host may ask.
    Desktops,
}

impl App {
    /// A report, as the relay gave it.
    pub fn report(&self, pairing: &Pairing, report: Report) -> Result<Value> {
        let path = match report {
            Report::Info => "/relay/info",
            Report::Security => "/relay/security",
            Report::Context => "/context/injected",
            Report::Queue => "/phone/outbound",
            Report::Voice => "/voice/config",
            Report::RealtimeVoice => "/voice/realtime/config",
            Report::Desktops => "/desktop/health",
        };
        let body = self.ask_relay(pairing, Method::GET, path, None);
        // These two are refused for want of a grant.
        if matches!(report, Report::Voice | Report::RealtimeVoice) { body } else { body.map_err(host_only) }
    }

    /// Cancels the message with this id that waits for the phone, or all of them.
    pub fn cancel_queued(&self, pairing: &Pairing, id: Option<&str>) -> Result<Value> {
        let encoded = id.map(|id| form_urlencoded::byte_serialize(id.as_bytes()).collect::<String>());
        let query = encoded.map(|id| format!("?message_id={id}")).unwrap_or_default();
        self.ask_relay(pairing, Method::DELETE, &format!("/phone/outbound{query}"), None).map_err(host_only)
    }

    /// Every device that is paired with the relay, last seen first. With `reveal`, this one has its `token`.
    pub fn devices(&self, pairing: &Pairing, reveal: bool) -> Result<Vec<Value>> {
        let mut body = self.ask_relay(pairing, Method::GET, "/sessions", None)?;
        let mut devices = match body.get_mut("sessions").map(Value::take) {
            Some(Value::Array(devices)) if devices.iter().all(Value::is_object) => devices,
            _ => return Err(not_a_relay(pairing)),
        };
        if reveal && let Some(own) = devices.iter_mut().find(|device| device["is_current"] == true) {
            // The request may have renewed it.
            own["token"] = self.latest(pairing)?.token.expose().into();
        }
        Ok(devices)
    }

    /// Ends the pairing of the one device whose token starts with `prefix`.
    pub fn revoke_device(&self, pairing: &Pairing, prefix: &str) -> Result<Value> {
        self.ask_relay(pairing, Method::DELETE, &device_path(prefix), None)
    }

    /// Makes that device's pairing expire `ttl` from now, or never if that is zero.
    pub fn set_device_expiry(&self, pairing: &Pairing, prefix: &str, ttl: Duration) -> Result<Value> {
        let body = json!({ "ttl_seconds": ttl.as_secs() });
        self.ask_relay(pairing, Method::PATCH, &device_path(prefix), Some(&body))
    }

    /// Makes this device's pairing, which was just shortened, really end then.
    pub fn forgo_renewal(&self, pairing: &Pairing) -> Result<()> {
        if pairing.stored {
            // The relay shortens only the session, and would trade the refresh token for a whole new one.
            self.store.decline_refresh(&self.paired(&pairing.host)?)?;
            // Signing in records the new expiry. If it fails, the next sign-in does.
            _ = self.sign_in(pairing);
        }
        Ok(())
    }

    /// Leaves an image of at most [`INBOX_IMAGE`] bytes for the next `/paste` on the host, and gives its path there.
    pub fn post_image(&self, pairing: &Pairing, image: &Picture) -> Result<Option<String>> {
        let body = json!({ "format": image.format, "bytes_base64": STANDARD.encode(&image.bytes), "filename_hint": "clip" });
        Ok(self.ask_relay(pairing, Method::POST, "/clipboard/inbox", Some(&body))?["path"]
            .as_str()
            .map(String::from))
    }

    /// The JSON object of a success.
    fn ask_relay(
        &self,
        pairing: &Pairing,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        let response = success(pairing, self.http(pairing, method, path, body)?)?;
        response.json().filter(Value::is_object).ok_or_else(|| not_a_relay(pairing))
    }
}

/// The response, unless it is a refusal.
pub(crate) fn success(pairing: &Pairing, response: Response) -> Result<Response> {
    if (200..300).contains(&response.status) {
        return Ok(response);
    }
    let (json, plain) = (response.json(), String::from_utf8_lossy(&response.body));
    let why = json.as_ref().and_then(|json| json.get("error")?.as_str()).unwrap_or(plain.trim());
    let why = text::line(&text::shorten(why, REFUSAL)).into_owned();
    Err(match response.status {
        401 => Error::Connect(pairing.host.clone().into(), Failure::Rejected(why)),
        status => Error::Refused { status, why },
    })
}

fn device_path(prefix: &str) -> String {
    ["/sessions/"].into_iter().chain(form_urlencoded::byte_serialize(prefix.as_bytes())).collect()
}

fn host_only(error: Error) -> Error {
    if matches!(error, Error::Refused { status: 403, .. }) { Error::HostOnly } else { error }
}

pub(crate) fn not_a_relay(pairing: &Pairing) -> Error {
    Error::Connect(
        pairing.host.clone().into(),
        Failure::NotARelay("its answer is not the expected JSON".into()),
    )
}
