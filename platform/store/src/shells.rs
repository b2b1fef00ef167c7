//! `desktop-sessions.json`: the tmux session that a bare `hermes-relay` goes back to, for each host.

use std::path::PathBuf;

use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::terminal::SessionName;
use serde_json::{Value, json};

use crate::document::{self, Object, child, merge, number, section, text};
use crate::{Result, Store};

const ACTIVE: &str = "active_by_relay";

/// The session that was last attached to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActiveShell {
    /// Its name.
    pub name: SessionName,
    /// The conversation that it was started on.
    pub conversation: Option<String>,
    /// The kind of route that was used.
    pub endpoint_role: Option<String>,
    /// The relay's version at the time.
    pub server_version: Option<String>,
    /// Whether it was there before that attachment.
    pub resumed: bool,
    /// When that was, in epoch milliseconds.
    pub attached_ms: u64,
}

impl ActiveShell {
    /// `attached` or `resumed`.
    pub fn status(&self) -> &'static str {
        if self.resumed { "resumed" } else { "attached" }
    }

    fn read(record: &Object) -> Option<Self> {
        let field = |key| text(record, key).map(String::from);
        Some(Self {
            name: SessionName::new(text(record, "name")?),
            conversation: field("conversation_id"),
            endpoint_role: field("endpoint_role"),
            server_version: field("server_version"),
            resumed: text(record, "status") == Some("resumed"),
            attached_ms: record.get("last_attached_at").and_then(number).unwrap_or_default() as u64,
        })
    }
}

impl Store {
    /// The active session of this host.
    pub fn active_shell(&self, host: &RelayUrl) -> Result<Option<ActiveShell>> {
        let (path, file) = (self.shells_path(), document::read(&self.shells_path())?);
        let mut records = section(&file, ACTIVE, &path)?.into_iter().flatten();
        Ok(records
            .find(|(url, _)| names(url, host))
            .and_then(|(_, record)| ActiveShell::read(record.as_object()?)))
    }

    /// Makes `shell` the active session of this host.
    pub fn save_active_shell(&self, host: &RelayUrl, shell: &ActiveShell) -> Result<()> {
        self.update_shells(|records| {
            let key =
                records.keys().find(|url| names(url, host)).cloned().unwrap_or_else(|| host.to_string());
            let fields = json!({
                "name": shell.name.as_str(),
                "conversation_id": shell.conversation,
                "endpoint_role": shell.endpoint_role,
                "server_version": shell.server_version,
                "status": shell.status(),
                "last_attached_at": shell.attached_ms,
            });
            merge(child(records, &key), fields);
        })
    }

    /// Forgets the active session of this host, if it is the one with this name.
    pub fn forget_shell(&self, host: &RelayUrl, name: &SessionName) -> Result<()> {
        let is_it = |record: &Value| {
            record.as_object().and_then(ActiveShell::read).is_some_and(|shell| shell.name == *name)
        };
        self.update_shells(|records| records.retain(|url, record| !(names(url, host) && is_it(record))))
    }

    fn update_shells(&self, change: impl FnOnce(&mut Object)) -> Result<()> {
        let path = self.shells_path();
        document::update(&self.lock()?, &path, |file| {
            section(file, ACTIVE, &path)?;
            file.entry("version").or_insert(1.into());
            change(child(file, ACTIVE));
            Ok(())
        })
    }

    fn shells_path(&self) -> PathBuf {
        self.0.root.join("desktop-sessions.json")
    }
}

fn names(key: &str, host: &RelayUrl) -> bool {
    key.parse::<RelayUrl>().is_ok_and(|url| url.id() == host.id())
}
