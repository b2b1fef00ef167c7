use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};

use crate::device::Device;
use crate::hints::{Hints, Workspace};
use crate::{Time, text, wire};

const INTERVAL: Duration = Duration::from_secs(30);

/// The `desktop.status` messages that make this socket a PC and list its tools.
pub(super) struct Heartbeat {
    device: Device,
    started: Time,
    pub(super) interactive: bool,
    pub(super) due: Time,
    last_error: Option<(String, String, u64)>,
}

impl Heartbeat {
    pub(super) fn new(now: Time, device: Device) -> Self {
        Self { device, started: now, interactive: false, due: now, last_error: None }
    }

    pub(super) fn note_error(&mut self, now: Time, tool: &str, error: &str) {
        // Later lines can be a command's output, and the relay shows this to every conversation.
        let message = text::shorten(error.lines().next().unwrap_or_default(), 200);
        self.last_error = Some((tool.into(), message.into(), now.epoch_ms()));
    }

    pub(super) fn status(&mut self, now: Time, tools: &[&str], computer_use: Option<Value>) -> Bytes {
        self.due = now + INTERVAL;
        let device = &self.device;
        let mut status = json!({
            // Always present: without it the relay copies another client's list.
            "advertised_tools": tools,
            "device_id": device.id,
            "device_name": device.name,
            "host": device.name,
            "platform": device.platform,
            "arch": device.arch,
            "node": "rust",
            "version": crate::VERSION,
            "pid": device.pid,
            "started_at_ms": self.started.epoch_ms(),
            "uptime_ms": now.since(self.started).as_millis() as u64,
            "interactive": self.interactive,
        });
        if let Some((tool, message, ts)) = &self.last_error {
            status["last_error"] = json!({ "message": message, "tool": tool, "ts": ts });
        }
        if let Some(computer_use) = computer_use {
            status["computer_use"] = computer_use;
        }
        wire::envelope("desktop", "desktop.status", "status", &status)
    }

    /// The messages that say where the user is working.
    pub(super) fn place(&self, directory: &Path, hints: &Hints) -> impl Iterator<Item = Bytes> {
        let bare = Workspace {
            version: 1,
            cwd: directory.to_string_lossy().into(),
            hostname: self.device.name.clone(),
            platform: self.device.platform.clone(),
            arch: self.device.arch.clone(),
            active_shell: None,
            repository: None,
        };
        let workspace = hints.workspace.as_deref().unwrap_or(&bare);
        let editor = hints
            .editor
            .iter()
            .map(|editor| wire::envelope("desktop", "desktop.active_editor", "editor", editor));
        [wire::envelope("desktop", "desktop.workspace", "workspace", workspace)].into_iter().chain(editor)
    }
}
