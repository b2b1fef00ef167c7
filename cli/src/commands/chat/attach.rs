//! Images and files that go with a prompt.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use hermes_relay_core::chat::{ATTACHMENT_BYTES, Attachment};
use hermes_relay_os::identity;
use hermes_relay_tools::{PICTURE_BYTES, Picture, PictureError};

use crate::failure::{Failure, Result, trying};

/// An attachment, and how to describe it to the user.
pub(super) struct Attached {
    pub(super) attachment: Attachment,
    pub(super) label: String,
}

/// What a file may turn out to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Image,
    /// An image is shown to the model, and anything else is left for it to read.
    Any,
}

pub(super) fn clipboard() -> Result<Attached> {
    Ok(picture("clipboard", Picture::from_clipboard(ATTACHMENT_BYTES).map_err(Failure::new)?))
}

/// `display` is empty or `all`, `primary`, or a number from 1.
pub(super) fn screenshot(display: &str) -> Result<Attached> {
    let monitor = match (display, display.parse::<usize>()) {
        ("" | "all", _) => None,
        ("primary", _) => Some(0),
        (_, Ok(number @ 1..)) => Some(number - 1),
        _ => {
            return Err(Failure::usage("/screenshot takes `primary`, a display's number from 1, or nothing"));
        }
    };
    Ok(picture("screenshot", Picture::from_screen(monitor, ATTACHMENT_BYTES).map_err(Failure::new)?))
}

pub(super) fn file(path: &Path, wanted: Wanted) -> Result<Attached> {
    let (action, mut bytes) = (format!("attach {}", path.display()), Vec::new());
    let refuse = |why: &str| Failure::new(format!("cannot {action}: {why}"));
    // Opening a named pipe would wait for a writer, with the keyboard held.
    if !path.metadata().map_err(trying(&action))?.is_file() {
        return Err(refuse("it is not a file"));
    }
    File::open(path)
        .and_then(|file| file.take(PICTURE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(trying(&action))?;
    let too_large =
        |limit| refuse(&format!("it is over {}. The agent's tools can read it where it is", size(limit)));
    if bytes.len() > PICTURE_BYTES {
        return Err(too_large(PICTURE_BYTES));
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match Picture::fit(bytes.clone(), ATTACHMENT_BYTES) {
        Ok(image) => Ok(picture(&name, image)),
        Err(PictureError::Format) if wanted == Wanted::Any && bytes.len() > ATTACHMENT_BYTES => {
            Err(too_large(ATTACHMENT_BYTES))
        }
        Err(PictureError::Format) if wanted == Wanted::Any => Ok(Attached {
            label: format!("{name}, {}", size(bytes.len())),
            attachment: Attachment { name: name.into(), image_format: None, bytes: bytes.into() },
        }),
        Err(error) => Err(refuse(&error.to_string())),
    }
}

/// A path as it is typed or dropped on a terminal: in quotes, with its spaces escaped, or under `~`.
pub(super) fn typed_path(typed: &str) -> PathBuf {
    let unquoted = ['\'', '"'].into_iter().find_map(|quote| typed.strip_prefix(quote)?.strip_suffix(quote));
    let path = unquoted.map_or_else(|| typed.replace("\\ ", " "), String::from);
    match (path.strip_prefix("~/"), identity::home()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

fn picture(source: &str, picture: Picture) -> Attached {
    let Picture { format, size: (width, height), shrunk_from, bytes } = picture;
    let shrunk = match shrunk_from {
        Some(before) if before == (width, height) => " (as JPEG, to fit)".into(),
        Some((width, height)) => format!(" (from {width}×{height}, to fit)"),
        None => String::new(),
    };
    // The server takes the format from the name.
    let name = Path::new(source).with_extension(format).to_string_lossy().into();
    Attached {
        label: format!("{source} {width}×{height}, {}{shrunk}", size(bytes.len())),
        attachment: Attachment { name, image_format: Some(format), bytes: bytes.into() },
    }
}

fn size(bytes: usize) -> String {
    match bytes {
        ..1_000_000 => format!("{} KB", bytes.div_ceil(1000)),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
