//! The relay's speech to text, and text to speech.

use hermes_relay_os::identity;
use hermes_relay_smol::Method;
use serde_json::json;

use crate::reports::{not_a_relay, success};
use crate::{App, Pairing, Result};

/// The longest recording that a relay takes, in bytes.
pub(super) const RECORDING: usize = 25 << 20;
/// The longest text that a relay reads aloud, in characters.
pub(super) const SPOKEN: usize = 5000;

/// What browsers record in, and a relay knows the extension for.
const FORMATS: [&str; 4] = ["audio/webm", "audio/ogg", "audio/mp4", "audio/wav"];

/// The format that a `Content-Type` names. Nothing else of that header reaches the relay.
pub(super) fn format(content_type: &str) -> Option<&'static str> {
    let named = content_type.split(';').next()?.trim();
    FORMATS.into_iter().find(|format| format.eq_ignore_ascii_case(named))
}

impl App {
    pub(super) fn transcribe(&self, pairing: &Pairing, format: &str, audio: &[u8]) -> Result<String> {
        let boundary = format!("{:032x}", u128::from_be_bytes(identity::random()));
        let opening = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"audio\"; filename=\"speech\"\r\n\
             Content-Type: {format}\r\n\r\n"
        );
        let form = [opening.as_bytes(), audio, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        let body = Some((format!("multipart/form-data; boundary={boundary}"), form));
        let response = success(pairing, self.exchange(pairing, Method::POST, "/voice/transcribe", body)?)?;
        let text = response.json().and_then(|json| Some(json.get("text")?.as_str()?.trim().into()));
        text.ok_or_else(|| not_a_relay(pairing))
    }

    /// Gives MP3.
    pub(super) fn synthesize(&self, pairing: &Pairing, text: &str) -> Result<Vec<u8>> {
        let response =
            self.http(pairing, Method::POST, "/voice/synthesize", Some(&json!({ "text": text })))?;
        Ok(success(pairing, response)?.body)
    }
}
