//! `relay-client/recorded/`: the hosts that have ever had a policy record.
//!
//! A host with consent and no record is trusted, so without this memory deleting a record would widen access.
//! Each host has a file, and only its existence counts: nothing needs a lock, and no damage can erase a host.

use std::path::PathBuf;

use hermes_relay_core::host::RelayUrl;
use serde_json::json;

use crate::error::{Attempt, Result};
use crate::seat::file_stem;
use crate::{Store, document};

const VERSION: u32 = 1;

impl Store {
    pub(crate) fn was_recorded(&self, host: &RelayUrl) -> Result<bool> {
        let path = self.record_mark(host);
        Ok(path.symlink_metadata().if_present("read", &path)?.is_some())
    }

    pub(crate) fn note_recorded(&self, host: &RelayUrl) -> Result<()> {
        if self.was_recorded(host)? {
            return Ok(());
        }
        document::write(&self.record_mark(host), format!("{}\n", json!({ "version": VERSION })).as_bytes())
    }

    fn record_mark(&self, host: &RelayUrl) -> PathBuf {
        self.0.ours.join("recorded").join(format!("{}.json", file_stem(&host.id())))
    }
}
