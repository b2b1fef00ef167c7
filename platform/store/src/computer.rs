//! The files of computer use: the user's own sensitive windows, and the driver's installer.

use std::path::PathBuf;

use serde_json::Value;

use crate::{Error, Result, Store, document, stamp};

impl Store {
    /// The text that makes a window sensitive, from `blocklist` in `desktop-control.json`.
    ///
    /// A list that cannot be read is an error, since to skip it would unblock those windows.
    pub fn blocklist(&self) -> Result<Vec<String>> {
        let listed = document::read(&self.0.control)?.remove("blocklist").filter(|list| !list.is_null());
        let entries: Vec<String> = serde_json::from_value(listed.unwrap_or(Value::Array(Vec::new())))
            .map_err(|_| Error::damaged(&self.0.control, "\"blocklist\" is not a list of strings"))?;
        Ok(entries.iter().map(|entry| entry.trim().to_owned()).filter(|entry| !entry.is_empty()).collect())
    }

    /// Puts a checked installer where no tool can replace it before it runs. The caller removes it.
    pub fn stage_installer(&self, script: &[u8]) -> Result<PathBuf> {
        let path = self.0.ours.join(format!("install-{}.ps1", stamp::random_hex()));
        document::write(&path, script).map(|()| path)
    }
}
