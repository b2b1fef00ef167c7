//! The command line of a detached daemon.

use std::process::Command;

use hermes_relay_core::host::RelayUrl;
use hermes_relay_os::process;
use hermes_relay_store::DaemonStatus;

use crate::error::trying;
use crate::{App, Error, Program, Result};

/// Where the status file lists a daemon's flags.
pub(super) const FLAGS: &str = "flags";
/// The flags that a restart keeps, each with the one that overrides it. One that opens something is not kept, since
/// the restart may be for another host.
const KEPT: [(&str, Option<&str>); 3] =
    [("--no-tools", None), ("--no-computer-use", Some("--experimental-computer-use")), ("--no-voice", None)];

impl App {
    /// The host that the running daemon serves, which a restart keeps.
    pub fn served_host(&self) -> Option<RelayUrl> {
        let status = self.store.daemon_status().ok().flatten().filter(DaemonStatus::is_alive)?;
        status.configured_url.unwrap_or(status.url).parse().ok()
    }

    /// The flags for a daemon that replaces the running one: those `given`, and that one's, so that no restart
    /// opens what was closed.
    pub fn restart_flags(&self, given: &[&'static str]) -> Vec<&'static str> {
        let status = self.store.daemon_status().ok().flatten().filter(DaemonStatus::is_alive);
        let earlier = status.as_ref().and_then(|status| status.other.get(FLAGS)?.as_array());
        let kept = KEPT.into_iter().filter(|&(flag, opposite)| {
            earlier.is_some_and(|earlier| earlier.contains(&flag.into()))
                && !given.iter().any(|&given| given == flag || Some(given) == opposite)
        });
        kept.map(|(flag, _)| flag).chain(given.iter().copied()).collect()
    }

    /// Has a daemon serve the paired host at `url` from the home folder, in place of any that is running.
    pub fn launch_daemon(&self, url: &RelayUrl) -> Result<DaemonStatus> {
        let mut daemon = daemon_command(self.command(Program::Cli)?, Some(url));
        daemon.args(self.restart_flags(&[]));
        self.start_daemon(url, None, daemon, self.running_daemon().is_some())
    }

    /// The same as Administrator, after a UAC prompt. The prompt names the program that asks, so the command
    /// line asks.
    pub fn launch_elevated_daemon(&self, url: &RelayUrl) -> Result<()> {
        let mut command = self.command(Program::Cli)?;
        command.args(["daemon", "restart", "--administrator", "--remote", url.as_str()]);
        let output = process::detach(&mut command).output().map_err(trying("run hermes-relay"))?;
        let why = String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: ").to_owned();
        output
            .status
            .success()
            .then_some(())
            .ok_or_else(|| Error::DaemonFailed(why, self.store.daemon_log_path().into()))
    }
}

/// Makes `program`, the command line's binary, a command for [`App::start_daemon`].
pub fn daemon_command(mut program: Command, host: Option<&RelayUrl>) -> Command {
    program
        .args(["daemon", "--log-to-file"])
        .args(host.into_iter().flat_map(|url| ["--remote", url.as_str()]));
    program
}
