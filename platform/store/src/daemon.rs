//! The daemon's log, and the two lock directories by which it and the TypeScript one exclude each other.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{Attempt, Error, Result};
use crate::{Owner, Store, document, log, stamp};

const OWNER_FILE: &str = "owner.json";
/// A holder that dies changes no file, so a waiter has to look again.
const RETRY: Duration = Duration::from_millis(50);
/// How long the TypeScript client may take between making the directory and naming itself in it.
const NAMING_TIME: Duration = Duration::from_secs(1);

/// One of the daemon's locks. Dropping it lets go.
#[derive(Debug)]
pub struct DaemonLock {
    directory: PathBuf,
    token: String,
}

#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(flatten)]
    owner: Owner,
    token: String,
    #[serde(default)]
    created_at: u64,
    #[serde(default)]
    purpose: String,
}

impl Store {
    /// Takes the lock that a daemon holds for its whole life, waiting up to 2 s for a live holder.
    pub fn lock_daemon_instance(&self) -> Result<DaemonLock> {
        self.lock_directory(&self.0.instance_lock, "daemon runtime", Duration::from_secs(2))
    }

    /// Takes the lock that is held during a `purpose` such as `daemon start`, waiting up to 25 s.
    pub fn lock_daemon_lifecycle(&self, purpose: &str) -> Result<DaemonLock> {
        self.lock_directory(&self.0.lifecycle_lock, purpose, Duration::from_secs(25))
    }

    /// The running daemon, by its lock: it has that before it writes any status.
    pub fn daemon_process(&self) -> Option<Owner> {
        record(&self.0.instance_lock).map(|record| record.owner).filter(Owner::is_alive)
    }

    /// Adds a line to the daemon's log, which is rotated like the audit log.
    pub fn append_daemon_log(&self, line: &str) -> Result<()> {
        self.append_lines(&self.0.daemon_log, format!("{line}\n").as_bytes())
    }

    /// Opens the daemon's log, to be a detached daemon's standard output and error.
    pub fn open_daemon_log(&self) -> Result<File> {
        log::open(&self.lock_logs()?, &self.0.daemon_log)
    }

    fn lock_directory(&self, directory: &Path, purpose: &str, patience: Duration) -> Result<DaemonLock> {
        let began = Instant::now();
        let mut nameless_since = None;
        loop {
            // Or two of us could judge one lock stale, and the slower remove what the faster just took.
            let turn = self.lock()?;
            match fs::create_dir(directory) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => {
                    return made.to("create", directory).and_then(|()| DaemonLock::name(directory, purpose));
                }
            }
            let stale = match record(directory) {
                None => nameless_since.get_or_insert_with(Instant::now).elapsed() >= NAMING_TIME,
                Some(record) if !record.owner.is_alive() => true,
                Some(Record { owner, purpose, .. }) if began.elapsed() >= patience => {
                    return Err(Error::Held { pid: owner.pid, purpose });
                }
                Some(_) => {
                    nameless_since = None;
                    false
                }
            };
            if stale {
                discard(directory)?;
                nameless_since = None;
            } else {
                drop(turn);
                thread::sleep(RETRY);
            }
        }
    }
}

impl DaemonLock {
    fn name(directory: &Path, purpose: &str) -> Result<Self> {
        let (owner, token) = (Owner::current(), stamp::uuid());
        let record = Record { owner, token, created_at: stamp::epoch_ms(), purpose: purpose.into() };
        document::publish(&directory.join(OWNER_FILE), &record).inspect_err(|_| _ = discard(directory))?;
        Ok(Self { directory: directory.into(), token: record.token })
    }
}

impl Drop for DaemonLock {
    fn drop(&mut self) {
        if record(&self.directory).is_some_and(|record| record.token == self.token) {
            // One that stays is stale as soon as this process ends.
            _ = discard(&self.directory);
        }
    }
}

fn record(directory: &Path) -> Option<Record> {
    document::read_as(&directory.join(OWNER_FILE)).ok().flatten()
}

/// Renames first, so that nobody sees a lock with its owner half removed.
fn discard(directory: &Path) -> Result<()> {
    let aside = directory.with_added_extension(format!("stale-{}-{}", std::process::id(), stamp::uuid()));
    fs::rename(directory, &aside).if_present("remove", directory)?;
    _ = fs::remove_dir_all(aside);
    Ok(())
}
