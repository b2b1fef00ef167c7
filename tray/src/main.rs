//! The `hermes-relay-tray` command.
#![windows_subsystem = "windows"]

use std::io::{self, Write};
use std::process::ExitCode;

use hermes_relay_app::{App, OVERLAY_ARGUMENT, SHOW_ARGUMENT};
use hermes_relay_core::{VERSION, text};
use hermes_relay_tray::{darkroom, desktop};

const HELP: &str = "Shows what a Hermes agent is doing on this machine, and asks for approval.

Usage: hermes-relay-tray [--show | --overlay]

  --show     Open the window at once
  --overlay  Draw Autopilot's panels instead, with no icon
  --version  Print the version";

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => run(|app| desktop::run(app, false)),
        [SHOW_ARGUMENT] => run(|app| desktop::run(app, true)),
        [OVERLAY_ARGUMENT] => run(desktop::run_overlay),
        [darkroom::ARGUMENT, width, height, scale] => darkroom::run([width, height, scale]),
        ["--version" | "-V"] => end(io::stdout(), &format!("hermes-relay-tray {VERSION}"), 0),
        ["--help" | "-h"] => end(io::stdout(), HELP, 0),
        _ => end(io::stderr(), HELP, 2),
    }
}

fn run(mode: fn(App) -> Result<(), desktop::Failure>) -> ExitCode {
    let app = match App::from_env() {
        Ok(app) => app,
        Err(error) => return end(io::stderr(), &format!("error: {error}"), 1),
    };
    // At sign-in, and on Windows, nobody reads standard error.
    let store = app.store().clone();
    std::panic::set_hook(Box::new(move |panic| _ = store.append_tray_log("panic", &panic.to_string())));
    match mode(app.clone()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            _ = app.store().append_tray_log("exit", &error.to_string());
            end(io::stderr(), &format!("error: {error}"), 1)
        }
    }
}

fn end(mut stream: impl Write, message: &str, code: u8) -> ExitCode {
    _ = writeln!(stream, "{}", text::prose(message));
    code.into()
}
