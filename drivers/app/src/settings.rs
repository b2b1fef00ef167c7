//! What the environment can change.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use hermes_relay_core::chat::RPC_TIMEOUT;
use hermes_relay_core::connection::AUTH_TIMEOUT;
use hermes_relay_core::router::RELAY_WAIT;
use hermes_relay_core::routes::Route;
use hermes_relay_smol::Trust;

use crate::{Error, Result};

/// Given this as its only argument, the program that uses this crate must call `hermes_relay_tools::keep`.
pub const KEEPER_ARGUMENT: &str = "--internal-keeper";

const COMPUTER_USE: [&str; 2] = ["HERMES_RELAY_EXPERIMENTAL_COMPUTER_USE", "HERMES_RELAY_COMPUTER_USE"];

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) auth_timeout: Duration,
    pub(crate) rpc_timeout: Duration,
    pub(crate) relay_wait: Duration,
    /// Whether a process that is no daemon offers its questions in the grant bridge.
    pub(crate) bridge: bool,
    /// Whether this process offers the computer tools, whatever is stored.
    pub(crate) computer_use: Option<bool>,
    /// Whether a daemon keeps a gateway started.
    pub(crate) warm_gateway: bool,
    /// Whether the tray is started when Autopilot has something to show.
    pub(crate) overlay_autostart: bool,
    /// The tray's binary, where the user has named it.
    pub(crate) tray: Option<PathBuf>,
    /// A server that stands in for GitHub.
    pub(crate) release_server: Option<String>,
    extra_roots: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            auth_timeout: AUTH_TIMEOUT,
            rpc_timeout: RPC_TIMEOUT,
            relay_wait: RELAY_WAIT,
            bridge: false,
            computer_use: None,
            warm_gateway: true,
            overlay_autostart: true,
            tray: None,
            release_server: None,
            extra_roots: None,
        }
    }
}

impl Settings {
    pub(crate) fn from_env() -> Result<Self> {
        Ok(Self {
            auth_timeout: milliseconds("HERMES_RELAY_AUTH_TIMEOUT_MS", AUTH_TIMEOUT, 5_000)?,
            rpc_timeout: milliseconds("HERMES_RELAY_RPC_TIMEOUT_MS", RPC_TIMEOUT, 30_000)?,
            relay_wait: milliseconds("HERMES_RELAY_TOOL_WAIT_MS", RELAY_WAIT, 1_000)?,
            computer_use: COMPUTER_USE.into_iter().any(is_on).then_some(true),
            bridge: variable("HERMES_RELAY_GRANT_BRIDGE_DIR").is_some(),
            warm_gateway: variable("HERMES_RELAY_WARM_GATEWAY").is_none_or(|value| value != "0"),
            overlay_autostart: variable("HERMES_RELAY_OVERLAY_AUTOSTART").is_none_or(|value| value != "0"),
            tray: variable("HERMES_RELAY_UI_PATH").and_then(|path| std::path::absolute(path).ok()),
            release_server: variable("HERMES_RELAY_RELEASE_SERVER").map(|url| url.to_string_lossy().into()),
            extra_roots: variable("NODE_EXTRA_CA_CERTS").map(PathBuf::from),
        })
    }

    pub(crate) fn trust(&self, routes: &[Route]) -> Result<Trust> {
        let Some(path) = self.extra_roots.as_ref().filter(|_| routes.iter().any(|route| route.url.is_tls()))
        else {
            return Ok(Trust::default());
        };
        let pem = std::fs::read_to_string(path).map_err(|error| error.to_string());
        pem.and_then(|pem| Trust::with_extra_roots(&pem).map_err(|error| error.to_string())).map_err(|why| {
            Error::Variable("NODE_EXTRA_CA_CERTS", format!("cannot use {}: {why}", path.display()))
        })
    }
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    let value = variable(name).unwrap_or_default();
    ["1", "true", "yes", "on"].iter().any(|word| value.to_string_lossy().trim().eq_ignore_ascii_case(word))
}

fn milliseconds(name: &'static str, default: Duration, floor: u32) -> Result<Duration> {
    let Some(value) = variable(name) else { return Ok(default) };
    match value.to_string_lossy().trim().parse::<u32>() {
        Ok(count) => Ok(Duration::from_millis(count.max(floor).into())),
        Err(_) => Err(Error::Variable(name, "it must be a whole number of milliseconds".into())),
    }
}
