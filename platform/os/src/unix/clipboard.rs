use std::io::{self, ErrorKind, Read};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::desktop::{run, wayland_or_x11, within};
use super::x11_clipboard;

pub(crate) fn read(limit: usize, wait: Duration) -> io::Result<String> {
    let printed_by = |command: &mut Command| {
        let mut text = Vec::new();
        run(command, b"", wait)?.take(limit as u64 + 1).read_to_end(&mut text)?;
        Ok(text)
    };
    let in_wayland = || match printed_by(Command::new("wl-paste").args(["--no-newline", "--type", "text"])) {
        Err(error) if holds_no_text(&error) => Ok(Vec::new()),
        result => result,
    };
    let deadline = Instant::now() + wait;
    let text = if cfg!(target_os = "macos") {
        printed_by(Command::new("pbpaste").env("LC_ALL", "en_US.UTF-8"))?
    } else {
        wayland_or_x11(in_wayland, || within(wait, move || x11_clipboard::read(limit, deadline)))?
    };
    if text.len() > limit {
        return Err(ErrorKind::FileTooLarge.into());
    }
    Ok(String::from_utf8_lossy(&text).into())
}

pub(crate) fn write(text: Arc<str>, wait: Duration) -> io::Result<()> {
    let feed = |command: &mut Command| run(command, text.as_bytes(), wait).map(drop);
    if cfg!(target_os = "macos") {
        return feed(Command::new("pbcopy").env("LC_ALL", "en_US.UTF-8"));
    }
    // Left to guess, `wl-copy` would offer text that looks like a script or an image as one.
    let arguments: &[_] =
        if text.is_empty() { &["--clear"] } else { &["--type", "text/plain;charset=utf-8"] };
    let owned = text.clone();
    wayland_or_x11(
        || feed(Command::new("wl-copy").args(arguments)),
        || within(wait, move || x11_clipboard::write(&owned)),
    )
}

/// `wl-paste` has one exit status for every failure, and each of its versions has its own words for these.
fn holds_no_text(error: &io::Error) -> bool {
    let complaint = error.to_string();
    ["Nothing is copied", "No selection", "No suitable type", "not available as"]
        .iter()
        .any(|words| complaint.contains(words))
}
