//! The `terminal` channel, with an echo in place of each shell.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::Relay;
use crate::host::SocketId;
use crate::timings::epoch_seconds;
use crate::transport::Outbox;

/// The real relay's one write to its pseudo-terminal is sure to take only this much.
const WRITE: usize = 4096;
/// What tmux begins with: the alternate screen, mouse reports and paste marks.
const GREETING: &str = "\x1b[?1049h\x1b[?1000h\x1b[?1006h\x1b[?2004h\x1b[H\x1b[2J$ ";

/// A stand-in for a tmux session. It echoes what is typed, and ends at the line `exit`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shell {
    /// All that was typed into it.
    pub typed: String,
    /// Its columns and rows.
    pub size: (u64, u64),
    /// How many times it was attached to.
    pub attachments: usize,
    socket: Option<SocketId>,
    created: u64,
}

impl Shell {
    /// Whether it was attached to and not detached from. A socket that breaks does not detach.
    pub fn is_attached(&self) -> bool {
        self.socket.is_some()
    }
}

impl Relay {
    /// The terminal sessions, by name. [`Relay::wait_for`] sees them change.
    pub fn shells(&self) -> BTreeMap<String, Shell> {
        self.host.state().shells.0.clone()
    }

    /// Ends every terminal session with no word to its client, as a reboot would.
    pub fn lose_shells(&self) {
        self.host.update(|state| state.shells.0.clear());
    }
}

#[derive(Default)]
pub(crate) struct Shells(BTreeMap<String, Shell>);

impl Shells {
    pub(crate) fn handle(
        &mut self,
        from: SocketId,
        outbox: &Outbox,
        kind: &str,
        id: Option<&str>,
        payload: &Value,
    ) {
        let name = payload["session_name"].as_str().unwrap_or("default");
        let size = (payload["cols"].as_u64().unwrap_or(80), payload["rows"].as_u64().unwrap_or(24));
        let send = |kind, mut payload: Value| {
            payload["session_name"] = name.into();
            outbox.envelope("terminal", kind, id, &payload);
        };
        let detached = |reason: &str| send("terminal.detached", json!({"reason": reason}));
        match (kind, self.0.get_mut(name).filter(|shell| shell.socket == Some(from))) {
            ("terminal.attach", _) => {
                let reattach = self.0.contains_key(name);
                let new = || Shell { created: epoch_seconds() as u64, ..Shell::default() };
                let shell = self.0.entry(name.into()).or_insert_with(new);
                (shell.socket, shell.size, shell.attachments) = (Some(from), size, shell.attachments + 1);
                let recent =
                    &shell.typed[shell.typed.ceil_char_boundary(shell.typed.len().saturating_sub(WRITE))..];
                let replay = reattach.then(|| recent.replace('\r', "\n"));
                send(
                    "terminal.attached",
                    json!({"tmux_available": true, "reattach": reattach, "replay": replay}),
                );
                send("terminal.output", json!({"data": GREETING}));
            }
            ("terminal.input", Some(shell)) => {
                let data = payload["data"].as_str().unwrap_or_default();
                let data = &data[..data.floor_char_boundary(WRITE)];
                shell.typed += data;
                send("terminal.output", json!({"data": data}));
                if shell.typed.ends_with("exit\r") {
                    self.0.remove(name);
                    detached("pty closed");
                }
            }
            ("terminal.resize", Some(shell)) => shell.size = size,
            ("terminal.detach", Some(shell)) => {
                shell.socket = None;
                detached("client detach");
            }
            // Like tmux, this takes a prefix for a name. The exact name sorts first.
            ("terminal.kill", _) => match self.0.keys().find(|other| other.starts_with(name)).cloned() {
                Some(found) => {
                    self.0.remove(&found);
                    detached("client kill");
                }
                None => send(
                    "terminal.error",
                    json!({"reason": "client kill", "message": "no such tmux session"}),
                ),
            },
            ("terminal.list", _) => {
                let sessions: Vec<_> = self.0.iter().map(|(name, shell)| listed(name, shell, from)).collect();
                outbox.envelope(
                    "terminal",
                    "terminal.sessions",
                    id,
                    &json!({"tmux_available": true, "sessions": sessions}),
                );
            }
            _ => {}
        }
    }
}

fn listed(name: &str, shell: &Shell, asker: SocketId) -> Value {
    json!({
        "name": name,
        "tmux_name": format!("hermes-{name}"),
        "attached": u8::from(shell.is_attached()),
        "windows": 1,
        "created_at": shell.created,
        "shell": "/bin/cat",
        "live": shell.is_attached(),
        "owned_by_client": shell.socket == Some(asker),
    })
}
