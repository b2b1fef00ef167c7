//! What can be done with the audit log and its entries.

use std::time::{Duration, SystemTime};

use hermes_relay_core::audit::Entry;
use hermes_relay_tools::undo::Change;

use crate::{App, Result};

const CLEAR: &str = "activity.clear";
/// An entry's times are rounded, and come from two clocks.
const ROUNDING: Duration = Duration::from_millis(5);

impl App {
    /// Removes the audit log and every screenshot. The new log starts by saying so.
    pub fn clear_activity(&self) -> Result<()> {
        self.store.clear_audit()?;
        self.record(CLEAR, None, "history and screenshots removed".into());
        Ok(())
    }

    /// The change to files that the call of `entry` made, if that is still kept.
    pub fn change_of(&self, entry: &Entry) -> Result<Option<Change>> {
        let ended = SystemTime::UNIX_EPOCH + Duration::from_millis(entry.ts);
        let began = ended - Duration::from_millis(entry.duration_ms.unwrap_or_default().min(entry.ts));
        let is_its = |change: &&Change| {
            change.tool() == entry.tool
                && entry.request.paths.iter().any(|path| change.path() == path)
                && began <= change.time() + ROUNDING
                && change.time() <= ended + ROUNDING
        };
        Ok(self.changes()?.changes().iter().find(is_its).cloned())
    }
}

/// Whether all before `entry` was removed. A tool can have any name, but not this kind.
pub(crate) fn is_clearing(entry: &Entry) -> bool {
    entry.tool == CLEAR && entry.kind == "management.completed"
}
