//! Starting and ending the driver and its installer.

use std::ffi::OsStr;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use hermes_relay_core::computer::driver::MESSAGE;
use hermes_relay_core::tools::ToolError;
use hermes_relay_os::process::{self, Force};

use crate::computer::GLANCE;

/// Fails once a wait should end.
pub type Check<'a> = &'a dyn Fn() -> Result<(), ToolError>;

/// All that it inherits. Any other variable could hold a credential, or loosen the driver's permissions.
const INHERITED: &str = "SystemRoot WINDIR COMSPEC PATHEXT PATH TEMP TMP LOCALAPPDATA APPDATA USERPROFILE HOMEDRIVE \
    HOMEPATH PROCESSOR_ARCHITECTURE PROCESSOR_ARCHITEW6432 NUMBER_OF_PROCESSORS HOME DISPLAY XAUTHORITY \
    WAYLAND_DISPLAY XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS";

/// A child that is killed, with what it started, if it is still running when this is dropped.
pub(super) struct Running(pub(super) Child);

impl Drop for Running {
    fn drop(&mut self) {
        if !matches!(self.0.try_wait(), Ok(Some(_))) {
            _ = process::signal_tree(self.0.id(), Force::Kill);
            _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }
}

pub(super) fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    let inherited = INHERITED.split_whitespace().filter_map(|name| Some((name, std::env::var_os(name)?)));
    command.env_clear().envs(inherited).env("CUA_DRIVER_RS_TELEMETRY_ENABLED", "0");
    // Windows looks for libraries in the working directory, which the agent may be able to write.
    program.parent().map(|folder| command.current_dir(folder));
    process::detach(command.stdin(Stdio::null()).stderr(Stdio::null()));
    command
}

/// Runs `program` in the driver's environment plus `variables`, and returns what it printed if it succeeds.
/// An error is worded to follow the program's name.
pub fn output(
    program: &Path,
    arguments: &[impl AsRef<OsStr>],
    variables: &[(&str, &str)],
    limit: Duration,
    check: Check<'_>,
) -> Result<String, ToolError> {
    let failed = |error: io::Error| ToolError(format!("could not be run: {error}"));
    // A file, since a child that it leaves behind would hold a pipe open.
    let mut printed = tempfile::tempfile().map_err(failed)?;
    let mut command = command(program);
    command.args(arguments).envs(variables.iter().copied()).stdout(printed.try_clone().map_err(failed)?);
    let (mut child, started) = (Running(command.spawn().map_err(failed)?), Instant::now());
    let status = loop {
        let exited = child.0.try_wait().map_err(failed)?;
        check()?;
        match exited {
            _ if printed.metadata().map_err(failed)?.len() > MESSAGE as u64 => {
                return Err(ToolError::new("printed too much"));
            }
            Some(status) => break status,
            None if started.elapsed() > limit => {
                return Err(ToolError(format!("did not finish in {} s", limit.as_secs())));
            }
            None => _ = process::wait_for_exit(child.0.id(), GLANCE).map_err(failed)?,
        }
    };
    if !status.success() {
        return Err(ToolError(format!("failed ({status})")));
    }
    let mut bytes = Vec::new();
    printed.rewind().and_then(|()| printed.take(MESSAGE as u64).read_to_end(&mut bytes)).map_err(failed)?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())
}
