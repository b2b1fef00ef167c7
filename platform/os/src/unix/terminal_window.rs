//! Terminal.app, or the first of the usual terminals that is installed.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::process;

/// Each with what goes before a program. The first two start the user's own choice.
const TERMINALS: [(&str, &[&str]); 7] = [
    ("xdg-terminal-exec", &[]),
    ("x-terminal-emulator", &["-e"]),
    ("ptyxis", &["--new-window", "--"]),
    ("gnome-terminal", &["--"]),
    ("konsole", &["-e"]),
    ("xfce4-terminal", &["-x"]),
    ("xterm", &["-e"]),
];

pub(crate) fn open(directory: &Path, program: Option<&Path>) -> io::Result<Child> {
    let start = |command: &mut Command| {
        process::detach(command.current_dir(directory).stdin(Stdio::null()).stdout(Stdio::null())).spawn()
    };
    if cfg!(target_os = "macos") {
        return start(
            Command::new("/usr/bin/open").args(["-a", "Terminal"]).arg(program.unwrap_or(directory)),
        );
    }
    for (terminal, before) in TERMINALS {
        match start(Command::new(terminal).args(program.map_or(&[][..], |_| before)).args(program)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            started => return started,
        }
    }
    Err(io::Error::new(ErrorKind::NotFound, "none was found; install xdg-terminal-exec"))
}
