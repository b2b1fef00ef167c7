//! System errors in the form that models branch on.

use std::io::{self, ErrorKind};
use std::path::Path;

use hermes_relay_core::tools::ToolError;

/// `ENOENT: no such file or directory, open '/x'`, where `verb` is `open`.
pub(crate) fn describe(error: &io::Error, verb: &str, path: &Path) -> ToolError {
    // A reader or writer that was told to stop says so through `io::Error`.
    if let Some(own) = error.get_ref().and_then(|inner| inner.downcast_ref::<ToolError>()) {
        return own.clone();
    }
    ToolError(format!("{}, {verb} '{}'", name_and_text(error), path.display()))
}

/// `ESRCH: no such process`.
pub(crate) fn name_and_text(error: &io::Error) -> String {
    let name = hermes_relay_os::fs::errno_name(error).unwrap_or(match error.kind() {
        ErrorKind::NotFound => "ENOENT",
        ErrorKind::PermissionDenied => "EACCES",
        ErrorKind::AlreadyExists => "EEXIST",
        ErrorKind::IsADirectory => "EISDIR",
        ErrorKind::NotADirectory => "ENOTDIR",
        ErrorKind::InvalidInput | ErrorKind::InvalidData => "EINVAL",
        _ => "EIO",
    });
    let text = error.to_string();
    let text = text
        .split_once(" (os error")
        .map_or(text.clone(), |(text, _)| text.trim_end_matches('.').to_lowercase());
    format!("{name}: {text}")
}

/// Turns a system error into a tool's: `File::open(path).at("open", path)?`.
pub(crate) trait At<T> {
    fn at(self, verb: &str, path: &Path) -> Result<T, ToolError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, verb: &str, path: &Path) -> Result<T, ToolError> {
        self.map_err(|error| describe(&error, verb, path))
    }
}
