//! `daemon-status.json`: a view of the daemon for scripts and the tray.

use hermes_relay_core::host::RelayUrl;
use hermes_relay_os::identity;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Owner, Result, Store, document, stamp};

/// The daemon writes every 30 s.
const STALE_AFTER_SECONDS: u64 = 90;

/// What the daemon last said of itself. It serialises as the file does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DaemonStatus {
    /// The daemon's process.
    #[serde(flatten)]
    pub owner: Owner,
    /// The route in use.
    pub url: String,
    /// The address that the host was paired at.
    pub configured_url: Option<String>,
    /// The kind of route in use, such as `lan`.
    pub active_route: Option<String>,
    /// How the connection stands.
    pub state: DaemonState,
    /// When the daemon started, in epoch seconds.
    pub started_at: u64,
    /// When this was written, in epoch seconds.
    pub updated_at: u64,
    /// What last happened, such as `ready`.
    pub last_event: Option<String>,
    /// The account that it runs as.
    pub username: Option<String>,
    /// `user` or `administrator`.
    pub privilege: Option<String>,
    /// The stored name of the host's access.
    pub access_mode: Option<String>,
    /// Whether any tool is served.
    pub tools_enabled: Option<bool>,
    /// Whether the computer-use tools are.
    pub computer_use_enabled: Option<bool>,
    /// How many tools are advertised.
    pub advertised_tools: Option<usize>,
    /// The relay's version.
    pub server_version: Option<String>,
    /// Which attempt to reconnect this is.
    pub reconnect_attempt: Option<u32>,
    /// When the next attempt is, in epoch seconds.
    pub retry_at: Option<u64>,
    /// Why it is not connected.
    pub last_error: Option<String>,
    /// The other fields, such as `computer_grant` and `voice_url`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// How the daemon's connection stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DaemonState {
    /// It has not yet been connected.
    Starting,
    /// It is serving.
    Connected,
    /// It lost the relay and keeps trying.
    Reconnecting,
    /// It gave up, for the reason in `last_error`.
    Stopped,
}

impl DaemonState {
    /// The name in files and JSON.
    pub fn stored_name(self) -> &'static str {
        ["starting", "connected", "reconnecting", "stopped"][self as usize]
    }
}

impl DaemonStatus {
    /// The status of this process, as a daemon that is starting for the host paired at `url`.
    pub fn starting(url: &RelayUrl) -> Self {
        let now = stamp::epoch_seconds();
        Self {
            owner: Owner::current(),
            url: url.to_string(),
            configured_url: Some(url.to_string()),
            active_route: None,
            state: DaemonState::Starting,
            started_at: now,
            updated_at: now,
            last_event: Some("starting".into()),
            username: Some(identity::user_name()),
            privilege: Some(if identity::is_administrator() { "administrator" } else { "user" }.into()),
            access_mode: None,
            tools_enabled: None,
            computer_use_enabled: None,
            advertised_tools: None,
            server_version: None,
            reconnect_attempt: None,
            retry_at: None,
            last_error: None,
            other: Map::new(),
        }
    }

    /// Whether the daemon that wrote this still runs.
    pub fn is_alive(&self) -> bool {
        self.owner.is_alive()
    }

    /// Whether the daemon has missed several of its updates.
    pub fn is_stale(&self) -> bool {
        stamp::epoch_seconds().saturating_sub(self.updated_at) > STALE_AFTER_SECONDS
    }
}

impl Store {
    /// What the daemon last wrote, which outlasts a crash.
    pub fn daemon_status(&self) -> Result<Option<DaemonStatus>> {
        document::read_as(&self.0.status)
    }

    /// Dates `status` and writes it. The file is only a view, so a damaged one is replaced.
    pub fn write_daemon_status(&self, status: &mut DaemonStatus) -> Result<()> {
        status.updated_at = stamp::epoch_seconds();
        document::publish(&self.0.status, status)
    }

    /// Removes the status, unless it is that of a running daemon other than this process.
    pub fn clear_daemon_status(&self) -> Result<()> {
        match self.daemon_status() {
            Ok(Some(status)) if status.owner.pid != std::process::id() && status.is_alive() => Ok(()),
            _ => document::remove(&self.0.status).map(drop),
        }
    }
}
