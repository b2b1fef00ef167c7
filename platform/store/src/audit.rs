//! `desktop-audit.jsonl`: what was done on this machine.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use hermes_relay_core::audit::Entry;
use serde::Deserialize;
use serde_json::Value;

use crate::error::{Attempt, Result};
use crate::{Store, document, log, stamp};

/// One line of the audit log.
#[derive(Clone, Debug, PartialEq)]
pub struct AuditRecord {
    /// The line as it is stored, with the fields that this version doesn't know.
    pub raw: Value,
    /// The fields that it does.
    pub entry: Entry,
}

impl Store {
    /// Adds entries in one write. A batch costs little more than one entry, so pass all that are ready.
    ///
    /// Screenshots are taken out of the entries, and kept as evidence if that is turned on.
    pub fn append_audit(&self, entries: &mut [Entry]) -> Result<()> {
        let lines = self.audit_lines(entries);
        if lines.is_empty() { Ok(()) } else { self.append_lines(&self.0.audit, &lines) }
    }

    /// Like [`append_audit`](Self::append_audit), and leaves in `entries` just those that the disk did not take.
    pub fn drain_audit(&self, entries: &mut Vec<Entry>) -> Result<()> {
        let (lines, mut written) = (self.audit_lines(entries), 0);
        match self.append_counting(&self.0.audit, &lines, &mut written) {
            Ok(()) => entries.clear(),
            Err(error) => {
                // An entry that lacks only its line feed is whole: the next writer adds that.
                let whole = lines.iter().take(written + 1).filter(|byte| **byte == b'\n').count();
                entries.drain(..whole);
                return Err(error);
            }
        }
        Ok(())
    }

    fn audit_lines(&self, entries: &mut [Entry]) -> Vec<u8> {
        let mut lines = Vec::with_capacity(entries.len() * 512);
        for entry in entries {
            self.keep_evidence(&mut entry.outcome);
            serde_json::to_writer(&mut lines, entry).expect("an entry serialises");
            lines.push(b'\n');
        }
        lines
    }

    /// The newest `limit` entries, oldest first. Lines that make no sense are skipped.
    pub fn audit(&self, limit: usize) -> Result<Vec<AuditRecord>> {
        let mut text = Vec::new();
        for mut file in self.open_audit()?.into_iter().flatten() {
            read_rest(&mut file, &self.0.audit, &mut text)?;
            text.push(b'\n');
        }
        Ok(newest(&text, limit))
    }

    /// Removes both logs and every screenshot.
    pub fn clear_audit(&self) -> Result<()> {
        let _lock = self.lock_logs()?;
        for log in [log::older(&self.0.audit), self.0.audit.clone()] {
            // On Windows, a file that a follower has open can keep its name after it is removed.
            let aside = log.with_added_extension(stamp::random_hex());
            std::fs::rename(&log, &aside).if_present("remove", &log)?;
            document::remove(&aside)?;
        }
        self.clear_evidence()
    }

    /// The rotated file and the current one, as they were at one moment.
    pub(crate) fn open_audit(&self) -> Result<[Option<File>; 2]> {
        // Without the directory, no writer of ours has run. A read-only one has none running either.
        let _lock = self.0.ours.exists().then(|| self.lock_logs().ok());
        let open = |path: &Path| File::open(path).if_present("read", path);
        Ok([open(&log::older(&self.0.audit))?, open(&self.0.audit)?])
    }
}

pub(crate) fn read_rest(file: &mut File, path: &Path, text: &mut Vec<u8>) -> Result<()> {
    file.read_to_end(text).map(drop).to("read", path)
}

pub(crate) fn newest(text: &[u8], limit: usize) -> Vec<AuditRecord> {
    let mut records: Vec<_> = text.rsplit(|&byte| byte == b'\n').filter_map(parse).take(limit).collect();
    records.reverse();
    records
}

/// The TypeScript client writes straight on after a torn line, so an entry can start in mid-line. Quotes
/// in strings are escaped, so no text from the agent can pose as such a start.
fn parse(line: &[u8]) -> Option<AuditRecord> {
    let line = String::from_utf8_lossy(line);
    let parse = |text: &str| {
        let raw: Value = serde_json::from_str(text).ok()?;
        Some(AuditRecord { entry: Entry::deserialize(&raw).ok()?, raw })
    };
    parse(line.trim_start_matches('\u{feff}')).or_else(|| parse(&line[line.rfind(r#"{"ts":"#)?..]))
}
