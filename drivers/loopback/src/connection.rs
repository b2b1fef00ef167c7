//! One WebSocket: authentication, the heartbeat, and each message to its channel.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Error, Message, Utf8Bytes, WebSocket};

use crate::accounts::text;
use crate::gateway::Gateway;
use crate::host::{Host, SocketId};
use crate::timings::epoch_seconds;
use crate::transport::{Outbox, Stream, is_timeout};

/// aiohttp refuses a message of exactly 4 MiB.
const MAX_MESSAGE: usize = (4 << 20) - 1;

type Socket<'a, 'b> = WebSocket<&'a mut Stream<'b>>;

enum Input {
    Text(Utf8Bytes),
    /// Ping, pong or binary: a sign of life and no more.
    Other,
    Silence,
    Closed,
}

/// An authenticated socket. Dropping it takes it off every channel.
struct Client<'a> {
    host: &'a Arc<Host>,
    id: SocketId,
    outbox: Outbox,
    token: String,
    gateway: Option<Arc<Gateway>>,
}

/// `amend` may add to the payload of `auth.ok`.
pub(crate) fn serve(
    host: &Arc<Host>,
    stream: &mut Stream,
    read_ahead: Vec<u8>,
    amend: &dyn Fn(&mut Value),
) -> io::Result<()> {
    let config =
        WebSocketConfig::default().max_message_size(Some(MAX_MESSAGE)).max_frame_size(Some(MAX_MESSAGE));
    let mut socket = WebSocket::from_partially_read(stream, read_ahead, Role::Server, Some(config));
    if let Some(mut client) = authenticate(host, &mut socket, amend)? {
        client.listen(&mut socket)?;
    }
    // This sends the answer to the peer's close frame, and reports the closure as an error.
    let _ = socket.flush();
    Ok(())
}

fn authenticate<'a>(
    host: &'a Arc<Host>,
    socket: &mut Socket,
    amend: &dyn Fn(&mut Value),
) -> io::Result<Option<Client<'a>>> {
    let started = Instant::now();
    let first = loop {
        socket.get_ref().set_timeout(host.timings.auth.saturating_sub(started.elapsed()))?;
        match read(socket) {
            Input::Text(text) => match serde_json::from_str(&text) {
                Ok(envelope @ Value::Object(_)) => break Ok(envelope),
                // The real handler raises on these, before it would send any close frame.
                Ok(_) => return Ok(None),
                Err(_) => break Err("Invalid message format"),
            },
            Input::Other => {}
            Input::Silence => break Err("Authentication timeout"),
            Input::Closed => return Ok(None),
        }
    };
    let Stream { id, peer, ref outbox, .. } = **socket.get_ref();
    let token = host.update(|state| {
        let verdict = first.and_then(|envelope| {
            if envelope["channel"] != "system" || envelope["type"] != "auth" {
                return Err("First message must be system/auth");
            }
            state
                .accounts
                .authenticate(&envelope["payload"], peer)
                .ok_or("Invalid pairing code or session token")
        });
        match verdict {
            Ok(mut accepted) => {
                amend(&mut accepted);
                state.counters.auth_ok += 1;
                state.clients.insert(id, outbox.clone());
                outbox.envelope("system", "auth.ok", None, &accepted);
                text(&accepted["session_token"]).map(str::to_owned)
            }
            Err(reason) => {
                state.counters.auth_failed += 1;
                outbox.envelope("system", "auth.fail", None, &json!({"reason": reason}));
                outbox.close(CloseCode::Normal, "");
                None
            }
        }
    });
    Ok(token.map(|token| Client { host, id, outbox: outbox.clone(), token, gateway: None }))
}

fn read(socket: &mut Socket) -> Input {
    let code = match socket.read() {
        Ok(Message::Text(text)) => return Input::Text(text),
        Ok(Message::Close(_)) => return Input::Closed,
        Ok(_) => return Input::Other,
        Err(Error::Io(error)) if is_timeout(&error) => return Input::Silence,
        Err(
            Error::Io(_) | Error::Protocol(tungstenite::error::ProtocolError::ResetWithoutClosingHandshake),
        ) => {
            return Input::Closed;
        }
        Err(Error::Capacity(_)) => CloseCode::Size,
        Err(Error::Utf8(_)) => CloseCode::Invalid,
        Err(_) => CloseCode::Protocol,
    };
    socket.get_ref().outbox.close(code, "");
    Input::Closed
}

impl Client<'_> {
    fn listen(&mut self, socket: &mut Socket) -> io::Result<()> {
        let heartbeat = self.host.timings.heartbeat;
        socket.get_ref().set_timeout(heartbeat)?;
        loop {
            let mut input = read(socket);
            if matches!(input, Input::Silence) {
                self.outbox.frame(Frame::ping(Vec::new()));
                socket.get_ref().set_timeout(heartbeat / 2)?;
                input = read(socket);
                socket.get_ref().set_timeout(heartbeat)?;
            }
            match input {
                Input::Text(text) => match serde_json::from_str(&text) {
                    Ok(envelope @ Value::Object(_)) => self.dispatch(envelope, text.len()),
                    // The real handler raises on these.
                    Ok(_) => {
                        self.outbox.close(CloseCode::Normal, "");
                        return Ok(());
                    }
                    Err(_) => {}
                },
                Input::Other => {}
                Input::Silence | Input::Closed => return Ok(()),
            }
        }
    }

    fn dispatch(&mut self, mut envelope: Value, size: usize) {
        let payload = envelope["payload"].take();
        let [channel, kind] = ["channel", "type"].map(|key| envelope[key].as_str().unwrap_or(""));
        let id = envelope["id"].as_str().filter(|id| !id.is_empty());
        match channel {
            "system" if kind == "ping" => {
                let ts = payload.get("ts").cloned().unwrap_or_else(|| json!(epoch_seconds()));
                self.outbox.envelope("system", "pong", id, &json!({"ts": ts}));
            }
            "desktop" => self.desktop(kind, payload, size),
            "tui" => self.tui(kind, &payload),
            "terminal" => self.terminal(kind, id, &payload),
            "system" | "chat" | "bridge" | "notifications" | "proactive" => {}
            _ => self.error("system", "error", id, &format!("Unknown channel: {channel}")),
        }
    }

    fn desktop(&self, kind: &str, payload: Value, size: usize) {
        if !payload.is_object() && !payload.is_null() {
            return;
        }
        self.host.update(|state| {
            // What was read just before the connection was cut must not bring it back as a PC.
            if !state.clients.contains_key(&self.id) {
                return;
            }
            let device = state.accounts.session(&self.token).map(|session| &session.device);
            state.desktops.join(self.id, &self.outbox, device);
            match kind.strip_prefix("desktop.").unwrap_or(kind) {
                "status" => state.desktops.set_status(self.id, payload),
                "response" => {
                    state.counters.stray_replies +=
                        usize::from(!state.desktops.respond(self.id, payload, size))
                }
                hint @ ("workspace" | "active_editor") => _ = state.hints.insert(hint.into(), payload),
                _ => {}
            }
        });
    }

    fn tui(&mut self, kind: &str, payload: &Value) {
        match (kind, &self.gateway) {
            ("tui.attach", _) => {
                self.stop_gateway();
                self.gateway = Some(Gateway::attach(self.host.clone(), self.outbox.clone()));
            }
            ("tui.detach", _) => self.stop_gateway(),
            ("tui.rpc.request", Some(gateway)) => gateway.request(payload),
            // The relay forwards this with no session id, so all it yields is a stray error.
            ("tui.resize", Some(gateway)) => {
                let id = format!("resize-{}", uuid::Uuid::new_v4());
                gateway.request(&json!({"id": id, "method": "terminal.resize"}));
            }
            ("tui.rpc.request" | "tui.resize", None) => {
                self.error("tui", "tui.error", None, "no active tui session")
            }
            _ => self.error("tui", "tui.error", None, &format!("unknown tui message type: '{kind}'")),
        }
    }

    /// The one channel that checks the session on every message.
    fn terminal(&self, kind: &str, id: Option<&str>, payload: &Value) {
        self.host.update(|state| {
            if state.accounts.session(&self.token).is_some_and(|session| session.has_grant("terminal")) {
                state.shells.handle(self.id, &self.outbox, kind, id, payload);
            } else {
                self.error("system", "error", id, "Terminal grant expired for this device");
            }
        });
    }

    fn error(&self, channel: &str, kind: &str, id: Option<&str>, message: &str) {
        self.outbox.envelope(channel, kind, id, &json!({"message": message}));
    }

    fn stop_gateway(&mut self) {
        if let Some(gateway) = self.gateway.take() {
            gateway.stop();
        }
    }
}

impl Drop for Client<'_> {
    fn drop(&mut self) {
        self.stop_gateway();
        self.host.update(|state| state.remove_client(self.id));
    }
}
