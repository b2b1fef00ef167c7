//! Which project each of a host's conversations was held in by an editor.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use hermes_relay_core::acp::agent::Record;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_os::fs::append_private;

use crate::error::Attempt;
use crate::{Result, Store, document};

/// How many sessions are kept.
const SESSIONS: usize = 1000;
/// At this size the file is cut back to the latest record of each of those.
const BYTES: u64 = 2 << 20;

impl Store {
    /// The latest record of each session, oldest first. A line that cannot be read is skipped.
    pub fn editor_sessions(&self, host: &RelayUrl) -> Result<Vec<Record>> {
        let path = self.editor_sessions_path(host);
        let bytes = std::fs::read(&path).if_present("read", &path)?.unwrap_or_default();
        let (text, mut seen) = (String::from_utf8_lossy(&bytes), BTreeSet::new());
        let records = text
            .trim_start_matches('\u{feff}')
            .lines()
            .rev()
            .filter_map(|line| serde_json::from_str(line).ok());
        let mut latest: Vec<_> =
            records.filter(|record: &Record| seen.insert(record.id.clone())).take(SESSIONS).collect();
        latest.reverse();
        Ok(latest)
    }

    /// Adds a record. Several editors can do so at once.
    pub fn save_editor_session(&self, host: &RelayUrl, record: &Record) -> Result<()> {
        let (_lock, path) = (self.lock_named("acp.lock")?, self.editor_sessions_path(host));
        let append = || {
            let mut file = append_private(&path)?;
            file.write_all(line(record).as_bytes())?;
            Ok(file.metadata()?.len())
        };
        if document::in_directory(&path, append).to("write", &path)? > BYTES {
            document::write(
                &path,
                self.editor_sessions(host)?.iter().map(line).collect::<String>().as_bytes(),
            )?;
        }
        Ok(())
    }

    fn editor_sessions_path(&self, host: &RelayUrl) -> PathBuf {
        self.0.ours.join("acp").join(format!("{}-v1.jsonl", crate::seat::file_stem(&host.id())))
    }
}

/// The line feed comes first, so that a line cut short by a crash does not take the next with it.
fn line(record: &Record) -> String {
    format!("\n{}", serde_json::to_string(record).expect("a record has string keys"))
}
