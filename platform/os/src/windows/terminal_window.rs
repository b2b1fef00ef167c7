//! A console window, in whichever terminal the user has made the default.

use std::io;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use crate::process;

/// A program that was started directly would write to this process's log, and not to its new console. Its path
/// comes in a variable, so that `cmd` expands nothing in it.
pub(crate) fn open(directory: &Path, program: Option<&Path>) -> io::Result<Child> {
    let system = PathBuf::from(std::env::var_os("SystemRoot").unwrap_or_else(|| r"C:\Windows".into()))
        .join("System32");
    let shell = system.join(r"WindowsPowerShell\v1.0\powershell.exe");
    let mut starter = Command::new(system.join("cmd.exe"));
    starter
        .raw_arg(r#"/d /v:off /c start "" "%HERMES_RELAY_OPEN%""#)
        .env("HERMES_RELAY_OPEN", program.unwrap_or(&shell));
    process::detach(starter.current_dir(directory)).spawn()
}
