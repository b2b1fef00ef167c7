//! The command line of a detached daemon.

use std::process::Command;

use hermes_relay_core::host::RelayUrl;
use hermes_relay_store::DaemonStatus;

use crate::{App, Program, Result};

impl App {
    /// The host that the running daemon serves, which a restart keeps.
    pub fn served_host(&self) -> Option<RelayUrl> {
        let status = self.store.daemon_status().ok().flatten().filter(DaemonStatus::is_alive)?;
        status.configured_url.unwrap_or(status.url).parse().ok()
    }

    /// Has a daemon serve the paired host at `url` from the home folder, in place of any that is running.
    pub fn launch_daemon(&self, url: &RelayUrl) -> Result<DaemonStatus> {
        let daemon = daemon_command(self.command(Program::Cli)?, Some(url));
        self.start_daemon(url, None, daemon, self.running_daemon().is_some())
    }
}

/// Makes `program`, the command line's binary, a command for [`App::start_daemon`].
pub fn daemon_command(mut program: Command, host: Option<&RelayUrl>) -> Command {
    program
        .args(["daemon", "--log-to-file"])
        .args(host.into_iter().flat_map(|url| ["--remote", url.as_str()]));
    program
}
