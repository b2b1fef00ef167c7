use bytes::Bytes;
use serde::Serialize;
use serde_json::Value;

use crate::tools::ToolError;
use crate::{Time, limits};

/// One message. The relay only ever echoes `id`, so any text will do.
pub(crate) fn envelope(channel: &str, kind: &str, id: &str, payload: &impl Serialize) -> Bytes {
    encode(channel, kind, id, payload).into()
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
    let reply_with = |result| {
        encode(
            "desktop",
            "desktop.response",
            request_id,
            &Success { request_id, ok: true, status: 200, result },
        )
    };
    let reply = match result.as_str() {
        Some(text) => with_last_string(reply_with(&Value::String(String::new())), text),
        None => reply_with(result),
    };
    if reply.len() > limits::REPLY {
        return Err(ToolError(format!(
            "Desktop result exceeded the {}-byte relay response budget. Retry with bounded output or save the result to a file.",
            limits::REPLY
        )));
    }
    Ok(reply.into())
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

/// Puts `text` into the empty string that ends a `message`. serde_json escapes a byte at a time, which would be
/// most of the cost of reading a file.
fn with_last_string(mut message: Vec<u8>, mut text: &str) -> Vec<u8> {
    const END: &[u8] = br#""}}"#;
    /// The escaper wants room for six times what it is given.
    const PIECE: usize = 8 * 1024;
    message.truncate(message.len() - END.len());
    message.reserve(text.len() + text.len() / 8 + END.len());
    let mut quoted = Vec::new();
    while !text.is_empty() {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(PIECE));
        quoted.clear();
        json_escape_simd::escape_into(piece, &mut quoted);
        message.extend(&quoted[1..quoted.len() - 1]);
    }
    message.extend(END);
    message
}

fn encode(channel: &str, kind: &str, id: &str, payload: &impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Envelope<'a, P> {
        channel: &'a str,
        #[serde(rename = "type")]
        kind: &'a str,
        id: &'a str,
        payload: P,
    }
    let mut text = Vec::with_capacity(512);
    serde_json::to_writer(&mut text, &Envelope { channel, kind, id, payload })
        .expect("payloads have string keys");
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_text_result_arrives_as_it_was_whatever_its_length_and_characters() {
        let characters: String = ('\0'..='\u{a0}').chain(['\u{2028}', '🙂']).collect();
        for text in (0..70).map(|len| "a".repeat(len) + &characters.repeat(len * 3)) {
            let reply = super::success("a\"b", &text.as_str().into()).unwrap();
            let reply: serde_json::Value = serde_json::from_slice(&reply).unwrap();
            assert_eq!(reply["payload"]["result"], text);
        }
    }
}
