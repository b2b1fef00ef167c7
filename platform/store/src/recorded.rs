//! `relay-client/recorded/`: the hosts that have ever had a policy record, and those that have limits.
//!
//! A host with consent and no record is trusted, so without this memory deleting a record would widen access.
//! Each host has a file, and only its existence counts: nothing needs a lock, and no damage can erase a host.

use std::path::{Path, PathBuf};

use hermes_relay_core::host::RelayUrl;
use serde_json::json;

use crate::error::{Attempt, Result};
use crate::seat::file_stem;
use crate::{Store, document};

const VERSION: u32 = 1;

impl Store {
    pub(crate) fn was_recorded(&self, host: &RelayUrl) -> Result<bool> {
        is_marked(&self.record_mark(host))
    }

    pub(crate) fn note_recorded(&self, host: &RelayUrl) -> Result<()> {
        mark(&self.record_mark(host))
    }

    /// Whether the host had folders, or rules that ask or deny. Losing those would widen its access.
    pub(crate) fn was_limited(&self, host: &RelayUrl) -> Result<bool> {
        is_marked(&self.limit_mark(host))
    }

    pub(crate) fn note_limited(&self, host: &RelayUrl, is_limited: bool) -> Result<()> {
        let path = self.limit_mark(host);
        if is_limited { mark(&path) } else { document::remove(&path).map(drop) }
    }

    pub(crate) fn limit_mark(&self, host: &RelayUrl) -> PathBuf {
        self.record_mark(host).with_extension("limited.json")
    }

    fn record_mark(&self, host: &RelayUrl) -> PathBuf {
        self.0.ours.join("recorded").join(format!("{}.json", file_stem(&host.id())))
    }
}

fn is_marked(path: &Path) -> Result<bool> {
    Ok(path.symlink_metadata().if_present("read", path)?.is_some())
}

fn mark(path: &Path) -> Result<()> {
    if is_marked(path)? {
        return Ok(());
    }
    document::write(path, format!("{}\n", json!({ "version": VERSION })).as_bytes())
}
