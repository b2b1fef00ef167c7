//! Reading the audit log as it grows.

use std::fs::File;
use std::io::Seek;

use hermes_relay_os::fs::Status;
use hermes_relay_os::interrupt::Interrupt;
use hermes_relay_os::watch::{Interest, Watcher};

use crate::audit::{newest, read_rest};
use crate::error::{Attempt, Result};
use crate::{AuditRecord, Store};

/// Gives each new audit entry once, across rotations.
#[derive(Debug)]
pub struct AuditFollower {
    store: Store,
    watcher: Watcher,
    interrupt: Interrupt,
    /// The newest file that has been read, positioned after what was.
    file: Option<File>,
    /// What was read and is not yet a whole line.
    unfinished: Vec<u8>,
}

impl Store {
    /// The newest `limit` entries, and a follower for exactly those that come after them.
    pub fn follow_audit(&self, limit: usize) -> Result<(Vec<AuditRecord>, AuditFollower)> {
        let path = &self.0.audit;
        let mut follower = AuditFollower {
            store: self.clone(),
            watcher: Watcher::new([(path.clone(), Interest::Appended)]).to("watch", path)?,
            interrupt: Interrupt::new().to("watch", path)?,
            file: None,
            unfinished: Vec::new(),
        };
        Ok((follower.read(limit)?, follower))
    }
}

impl AuditFollower {
    /// Blocks until there are new entries. `None` once the interrupt is raised.
    pub fn wait(&mut self) -> Result<Option<Vec<AuditRecord>>> {
        while self.watcher.wait(&self.interrupt).to("watch", &self.store.0.audit)?.is_some() {
            let records = self.read(usize::MAX)?;
            if !records.is_empty() {
                return Ok(Some(records));
            }
        }
        Ok(None)
    }

    /// What ends [`wait`](Self::wait) from another thread.
    pub fn interrupt(&self) -> Interrupt {
        self.interrupt.clone()
    }

    fn read(&mut self, limit: usize) -> Result<Vec<AuditRecord>> {
        let path = &self.store.0.audit;
        let mut files: Vec<_> = self.store.open_audit()?.into_iter().flatten().collect();
        if let Some(file) = &mut self.file {
            let id = |file: &File| Status::of(file).ok().map(|status| status.id);
            let read_already = files.iter().position(|other| id(other) == id(file));
            files.drain(..read_already.map_or(0, |index| index + 1));
            // Clearing activity in the TypeScript tray empties the file in place.
            if file.metadata().to("read", path)?.len() < file.stream_position().to("read", path)? {
                file.rewind().to("read", path)?;
                self.unfinished.clear();
            }
            read_rest(file, path, &mut self.unfinished)?;
        }
        for file in files {
            self.unfinished.push(b'\n');
            read_rest(self.file.insert(file), path, &mut self.unfinished)?;
        }
        let whole = self.unfinished.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        Ok(newest(self.unfinished.drain(..whole).as_slice(), limit))
    }
}
