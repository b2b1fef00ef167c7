//! The routes by which the relay describes itself, and what clients leave with it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::host::Host;
use crate::{Relay, SERVER_VERSION};

/// aiohttp's limit on a body, which the real inbox reports as bad JSON.
const BODY: usize = 2 << 20;

impl Relay {
    /// The latest payload of `workspace` or of `active_editor`, from any desktop. Null if there was none.
    pub fn hint(&self, kind: &str) -> Value {
        self.host.state().hints.get(kind).cloned().unwrap_or_default()
    }

    /// The images that were posted to `/clipboard/inbox`, oldest first.
    pub fn inbox(&self) -> Vec<Vec<u8>> {
        self.host.state().inbox.clone()
    }
}

/// The answer to a `GET` of this path, if it is a report.
pub(crate) fn report(host: &Host, path: &str) -> Option<Value> {
    let sessions = host.state().accounts.sessions().len();
    let provider = json!({"provider": null, "model": null, "enabled": false});
    Some(match path {
        "/relay/info" => json!({
            "version": SERVER_VERSION,
            "protocol_version": 1,
            "capabilities": ["terminal"],
            "session_count": sessions,
            "paired_device_count": sessions,
            "health": "ok",
        }),
        "/relay/security" => {
            json!({"ok": true, "scope": "runtime", "allow_insecure_api_bearer": false, "trust_proxy_headers": false})
        }
        "/context/injected" => json!({"enabled": false, "blocks": []}),
        "/phone/outbound" => json!({"queued": 0, "messages": []}),
        "/voice/config" => json!({"success": true, "stt": provider, "tts": provider}),
        "/voice/realtime/config" => json!({"success": true, "enabled": false, "providers": []}),
        _ => return None,
    })
}

pub(crate) fn post_image(host: &Host, body: &[u8]) -> Result<Value, &'static str> {
    let body: Value =
        serde_json::from_slice(body).ok().filter(|_| body.len() <= BODY).ok_or("invalid JSON body")?;
    let image =
        STANDARD.decode(body["bytes_base64"].as_str().unwrap_or_default()).map_err(|_| "invalid base64")?;
    let magic: &[u8] = match body["format"].as_str().unwrap_or_default() {
        "png" => b"\x89PNG",
        "jpg" | "jpeg" => b"\xff\xd8\xff",
        "gif" => b"GIF8",
        "webp" => b"RIFF",
        _ => return Err("unsupported format"),
    };
    if !image.starts_with(magic) {
        return Err("the bytes are not of that format");
    }
    let reply = json!({"ok": true, "path": "/inbox/clip", "size_bytes": image.len(), "swept_stale": 0});
    host.update(|state| state.inbox.push(image));
    Ok(reply)
}
