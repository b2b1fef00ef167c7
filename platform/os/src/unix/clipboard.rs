use std::io::{self, ErrorKind, Read};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::desktop::{run, wayland_or_x11, within};
use super::x11_clipboard;

pub(crate) fn read(limit: usize, wait: Duration) -> io::Result<String> {
    let deadline = Instant::now() + wait;
    let text = if cfg!(target_os = "macos") {
        printed_by(Command::new("pbpaste").env("LC_ALL", "en_US.UTF-8"), limit, wait)?
    } else {
        wayland_or_x11(
            || printed_by(Command::new("wl-paste").args(["--no-newline", "--type", "text"]), limit, wait),
            || within(wait, move || x11_clipboard::read(limit, deadline)),
        )?
    };
    Ok(String::from_utf8_lossy(&at_most(limit, text)?).into())
}

pub(crate) fn read_image(limit: usize, wait: Duration) -> io::Result<Option<Vec<u8>>> {
    let deadline = Instant::now() + wait;
    let image = if cfg!(target_os = "macos") {
        printed_by(Command::new("pngpaste").arg("-"), limit, wait)?
    } else {
        wayland_or_x11(
            || printed_by(Command::new("wl-paste").args(["--no-newline", "--type", "image"]), limit, wait),
            || within(wait, move || x11_clipboard::read_image(limit, deadline)),
        )?
    };
    Ok(Some(at_most(limit, image)?).filter(|image| !image.is_empty()))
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

/// What a paste program prints, which is nothing if the clipboard holds nothing of that kind.
fn printed_by(command: &mut Command, limit: usize, wait: Duration) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match run(command, b"", wait) {
        Err(error) if holds_none(&error) => {}
        printed => _ = printed?.take(limit as u64 + 1).read_to_end(&mut bytes)?,
    }
    Ok(bytes)
}

fn at_most(limit: usize, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    if bytes.len() > limit { Err(ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

/// `wl-paste` has one exit status for every failure, and each of its versions has its own words for these.
fn holds_none(error: &io::Error) -> bool {
    let complaint = error.to_string();
    ["Nothing is copied", "No selection", "No suitable type", "not available as", "No image data"]
        .iter()
        .any(|words| complaint.contains(words))
}
