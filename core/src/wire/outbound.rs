use bytes::Bytes;
use serde::Serialize;
use serde_json::Value;

use crate::tools::ToolError;
use crate::{Time, limits};

/// One message. The relay only ever echoes `id`, so any text will do.
pub(crate) fn envelope(channel: &str, kind: &str, id: &str, payload: &impl Serialize) -> Bytes {
    sized_envelope(channel, kind, id, payload, 0)
}

/// A ping, whose pong will carry `id`.
pub(crate) fn ping(now: Time, id: &str) -> Bytes {
    envelope("system", "ping", id, &serde_json::json!({ "ts": now.epoch_ms() as f64 / 1000.0 }))
}

/// The reply to a call that succeeded, if it is within the budget.
pub(crate) fn success(request_id: &str, result: &Value) -> Result<Bytes, ToolError> {
    #[derive(Serialize)]
    struct Success<'a> {
        request_id: &'a str,
        ok: bool,
        // Without a status, the relay's own history lists the call as pending for ever.
        status: u16,
        result: &'a Value,
    }
    let payload = Success { request_id, ok: true, status: 200, result };
    let reply = sized_envelope(
        "desktop",
        "desktop.response",
        request_id,
        &payload,
        result.as_str().map_or(0, str::len),
    );
    if reply.len() > limits::REPLY {
        return Err(ToolError(format!(
            "Desktop result exceeded the {}-byte relay response budget. Retry with bounded output or save the result to a file.",
            limits::REPLY
        )));
    }
    Ok(reply)
}

/// The reply to a call that failed.
pub(crate) fn failure(request_id: &str, error: &str) -> Bytes {
    #[derive(Serialize)]
    struct Failure<'a> {
        request_id: &'a str,
        ok: bool,
        status: u16,
        error: &'a str,
    }
    envelope(
        "desktop",
        "desktop.response",
        request_id,
        &Failure { request_id, ok: false, status: 500, error },
    )
}

fn sized_envelope(channel: &str, kind: &str, id: &str, payload: &impl Serialize, text_len: usize) -> Bytes {
    #[derive(Serialize)]
    struct Envelope<'a, P> {
        channel: &'a str,
        #[serde(rename = "type")]
        kind: &'a str,
        id: &'a str,
        payload: P,
    }
    let mut text = Vec::with_capacity(512 + text_len + text_len / 8);
    serde_json::to_writer(&mut text, &Envelope { channel, kind, id, payload })
        .expect("payloads have string keys");
    text.into()
}
