//! Speech with no model: what is "heard" is set by the test, and what is "said" is a moment of silence.

use serde_json::{Value, json};
use tungstenite::http::StatusCode;

use crate::Relay;
use crate::host::Host;
use crate::http::{Request, Response, header};

/// The head of an MP3 frame of 104 bytes and 26 ms: mono, 32 kbit/s, 44.1 kHz.
const FRAME: [u8; 4] = [0xff, 0xfb, 0x10, 0xc0];

/// What has passed through `/voice/transcribe` and `/voice/synthesize`.
#[derive(Clone, Debug, Default)]
pub struct Speech {
    /// Each recording's content type and bytes, oldest first.
    pub recordings: Vec<(String, Vec<u8>)>,
    /// Each text that was read aloud.
    pub spoken: Vec<String>,
    transcript: Option<String>,
}

impl Relay {
    /// Has every recording transcribed as `text`. Until then, transcription fails as it does with no provider.
    pub fn hear(&self, text: &str) {
        self.host.update(|state| state.speech.transcript = Some(text.into()));
    }

    /// What it has heard and said.
    pub fn speech(&self) -> Speech {
        self.host.state().speech.clone()
    }
}

pub(crate) fn transcribe(host: &Host, request: &Request) -> Result<Value, Response> {
    let recording = first_part(request).filter(|(_, audio)| !audio.is_empty());
    let recording = recording.ok_or_else(|| Response::error(StatusCode::BAD_REQUEST, "no audio"))?;
    host.update(|state| state.speech.recordings.push(recording));
    let text = host.state().speech.transcript.clone();
    let text = text.ok_or_else(|| Response::error(StatusCode::INTERNAL_SERVER_ERROR, "no STT provider"))?;
    Ok(json!({"success": true, "text": text, "provider": "loopback"}))
}

pub(crate) fn synthesize(host: &Host, body: &[u8]) -> Response {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let Some(text) = body["text"].as_str().filter(|text| (1..=5000).contains(&text.trim().chars().count()))
    else {
        return Response::error(StatusCode::BAD_REQUEST, "'text' must have 1 to 5000 characters");
    };
    host.update(|state| state.speech.spoken.push(text.into()));
    Response::bytes("audio/mpeg", [&FRAME[..], &[0; 100]].concat().repeat(8))
}

fn first_part(request: &Request) -> Option<(String, Vec<u8>)> {
    let boundary = header(request, "content-type")?.strip_prefix("multipart/form-data; boundary=")?;
    let part = request.body().strip_prefix(format!("--{boundary}\r\n").as_bytes())?;
    let part = part.strip_suffix(format!("\r\n--{boundary}--\r\n").as_bytes())?;
    let mut headers = [httparse::EMPTY_HEADER; 4];
    let httparse::Status::Complete((length, headers)) = httparse::parse_headers(part, &mut headers).ok()?
    else {
        return None;
    };
    let kind = headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-type"))?;
    Some((String::from_utf8_lossy(kind.value).into(), part[length..].into()))
}
