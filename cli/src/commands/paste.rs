use hermes_relay_app::{App, Error, INBOX_IMAGE, Pairing};
use hermes_relay_tools::{Picture, PictureError};
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Result};

/// Why the clipboard's image did not reach the inbox.
#[derive(Debug, thiserror::Error)]
pub(super) enum PasteError {
    #[error(transparent)]
    Picture(#[from] PictureError),
    #[error(transparent)]
    Upload(#[from] Error),
}

pub(super) fn run(context: &Context) -> Result {
    let error = match upload(&context.app, &context.pairing()?) {
        Ok((picture, path)) => {
            let (format, (width, height), size) = (picture.format, picture.size, picture.bytes.len());
            let json = json!({ "ok": true, "format": format, "size_bytes": size, "width": width, "height": height, "path": path });
            return context.done(
                &json,
                &format!("Sent {}. Type /paste in Hermes within 5 minutes", describe(&picture)),
            );
        }
        Err(error) => error,
    };
    if context.options.json {
        let mut json = json!({ "ok": false, "error": error.to_string() });
        if let PasteError::Upload(Error::Refused { status, .. }) = error {
            (json["status"], json["endpoint"]) = (status.into(), "/clipboard/inbox".into());
        }
        context.terminal.print_json(&json)?;
    }
    Err(match error {
        PasteError::Picture(error @ (PictureError::NoImage | PictureError::Format)) => Failure::usage(error),
        PasteError::Picture(error) => Failure::new(error),
        PasteError::Upload(error) => error.into(),
    })
}

/// Sends the clipboard's image to the host's inbox, and gives it with its path there.
pub(super) fn upload(
    app: &App,
    pairing: &Pairing,
) -> std::result::Result<(Picture, Option<String>), PasteError> {
    let picture = Picture::from_clipboard(INBOX_IMAGE)?;
    let path = app.post_image(pairing, &picture)?;
    Ok((picture, path))
}

/// Such as `1920×1080 (245 KB)`.
pub(super) fn describe(picture: &Picture) -> String {
    let shrunk = picture.shrunk_from.map(|(width, height)| format!(", shrunk from {width}×{height}"));
    let (width, height) = picture.size;
    format!("{width}×{height} ({} KB{})", picture.bytes.len().div_ceil(1024), shrunk.unwrap_or_default())
}
