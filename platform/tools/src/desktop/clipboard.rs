use std::io::ErrorKind;
use std::time::Duration;

use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::desktop::{CLIPBOARD_BYTES, ClipboardRead, ClipboardWrite};
use hermes_relay_os::clipboard;
use serde_json::{Value, json};

use crate::Call;

const WAIT: Duration = Duration::from_secs(5);

pub(super) fn read(_: &ClipboardRead, call: &Call<'_>) -> Result<Value, ToolError> {
    match clipboard::read(CLIPBOARD_BYTES, WAIT.min(call.time_left())) {
        Ok(content) => Ok(json!({ "content": content, "format": "text" })),
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            Err(ToolError(format!("clipboard too large (>{CLIPBOARD_BYTES} bytes)")))
        }
        Err(error) => Err(ToolError(format!("clipboard read failed: {error}"))),
    }
}

pub(super) fn write(tool: &ClipboardWrite, call: &Call<'_>) -> Result<Value, ToolError> {
    clipboard::write(tool.content.clone(), WAIT.min(call.time_left()))
        .map_err(|error| ToolError(format!("clipboard write failed: {error}")))?;
    Ok(json!({ "wrote": tool.content.len() }))
}
