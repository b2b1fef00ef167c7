//! What the tests stand on: a [`Host`] to pair with, a [`Pc`] to run the binary on, and a [`Pty`] to type at.
//!
//! ```ignore
//! let host = Host::start();
//! let pc = Pc::paired(&host, "full-access");
//! pc.run(&["daemon", "start"]).success();
//! assert_eq!(pc.result(&host, "desktop_terminal", json!({"command": "echo hi"}))["stdout"], "hi\n");
//! ```
//!
//! Every wait ends in a panic after [`PATIENCE`], and whatever a test started dies with its `Pc`.
#![allow(dead_code, unused_imports, reason = "which parts are used depends on the modules")]

#[cfg(target_os = "linux")]
pub(crate) mod bridged;
mod cable;
mod editor;
mod host;
mod pc;
mod process;
#[cfg(unix)]
mod pty;
mod requests;

use std::thread;
use std::time::{Duration, Instant};

pub(crate) use cable::{Cable, Wiring};
pub(crate) use editor::Editor;
pub(crate) use host::Host;
pub(crate) use pc::{BINARY, Pc};
pub(crate) use process::{Finished, Process, is_running};
#[cfg(unix)]
pub(crate) use {process::signal, pty::Pty, rustix::process::Signal};

/// How long anything may take. Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until `probe` gives something, and returns that.
#[track_caller]
pub(crate) fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match within_patience(probe) {
        Some(found) => found,
        None => panic!("gave up waiting for {what}"),
    }
}

/// Waits until `condition` holds.
#[track_caller]
pub(crate) fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// The prompt that makes the scripted agent call `tool`, and quote its answer after `Tool said: `.
pub(crate) fn call_prompt(tool: &str, args: serde_json::Value) -> String {
    format!("CALL {tool} {args}")
}

/// One JSON value for each line.
#[track_caller]
pub(crate) fn json_lines(text: &str) -> Vec<serde_json::Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {line:?}"));
    text.lines().map(parse).collect()
}

/// Like [`wait_for`], and gives `None` in place of a panic.
pub(crate) fn within_patience<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        let late = started.elapsed() > PATIENCE;
        match probe() {
            None if !late => thread::sleep(Duration::from_millis(10)),
            found => return found,
        }
    }
}
