//! Notifications through the desktop's own programs, which spares every build a D-Bus stack.

use std::io::{self, ErrorKind};
use std::process::Command;
use std::time::Duration;

use super::desktop;

const APPLICATION: &str = "Hermes-Relay";
const WAIT: Duration = Duration::from_secs(5);

pub(crate) fn show(title: &str, body: &str) -> io::Result<()> {
    if cfg!(target_os = "macos") {
        let script =
            "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        return run(Command::new("osascript").args(["-e", script, "--", title, body]));
    }
    if ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"].iter().all(|name| std::env::var_os(name).is_none()) {
        return Err(io::Error::new(ErrorKind::NotConnected, "there is no desktop session"));
    }
    // Servers read the body, but not the title, as markup.
    let body = body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    match run(&mut gdbus(title, &body)) {
        Err(error) if error.kind() == ErrorKind::NotFound => run(&mut notify_send(title, &body)),
        result => result,
    }
}

fn gdbus(title: &str, body: &str) -> Command {
    let string = |text: &str| format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"));
    let mut command = Command::new("gdbus");
    command.args(["call", "--session", "--dest", "org.freedesktop.Notifications"]);
    command.args(["--object-path", "/org/freedesktop/Notifications"]);
    command.args(["--method", "org.freedesktop.Notifications.Notify"]);
    command.args([&string(APPLICATION), "uint32 0", "''", &string(title), &string(body)]);
    command.args(["@as []", "@a{sv} {}", "int32 -1"]);
    command
}

fn notify_send(title: &str, body: &str) -> Command {
    let mut command = Command::new("notify-send");
    // It expands backslash escapes in the body.
    command.args(["--app-name", APPLICATION, "--", title, &body.replace('\\', r"\\")]);
    command
}

fn run(command: &mut Command) -> io::Result<()> {
    desktop::run(command, b"", WAIT).map(drop)
}
