//! Taking back what the file tools changed.

use hermes_relay_tools::undo::{Change, History, Journal, Retention, Reversal, Reverted};

use crate::{App, Result};

impl App {
    /// What the file tools have changed, for any host.
    pub fn changes(&self) -> Result<History> {
        Ok(self.undo_journal().history()?)
    }

    /// Carries out `reversal`, and notes it in the audit log.
    pub fn undo(&self, reversal: Reversal) -> Result<Reverted> {
        let ids = reversal.changes().iter().map(Change::id).collect::<Vec<_>>().join(", ");
        let reverted = reversal.apply(&self.undo_journal())?;
        let (done, left) = (reverted.done.len(), reverted.left.len());
        self.record("files.undo", None, format!("{done} reverted, {left} left alone, of {ids}"));
        Ok(reverted)
    }

    pub(crate) fn undo_journal(&self) -> Journal {
        Journal::at(&self.store.undo_path(), Retention::default())
    }
}
