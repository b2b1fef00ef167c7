//! Removing jobs that ended long ago.

use std::fs;
use std::time::Duration;

use hermes_relay_os::fs::{append_private, write_private_unsynced};

use super::folder::{CANCELLED, Folder, Jobs, META, PROCESSES};
use super::record::{LOCK, now_ms};

/// How long a job is kept after its end.
const KEPT_FOR_MS: u64 = Duration::from_hours(30 * 24).as_millis() as u64;
/// So many stay whatever their age, and so a clock that jumps ahead cannot take the latest.
const ALWAYS_KEPT: usize = 100;
/// Its time is that of the last pruning. No job's id starts with a dot.
const STAMP: &str = ".pruned";
const INTERVAL: Duration = Duration::from_hours(24);

impl Jobs {
    /// Removes the expired jobs, unless that was done within a day. What cannot be removed is tried again then.
    pub(crate) fn prune(&self) {
        let stamp = self.path().join(STAMP);
        let last = fs::metadata(&stamp).and_then(|stamp| stamp.modified());
        if last.is_ok_and(|last| last.elapsed().is_ok_and(|age| age < INTERVAL)) {
            return;
        }
        _ = write_private_unsynced(&stamp, &[]);
        let before_ms = now_ms().saturating_sub(KEPT_FOR_MS);
        for (written_ms, folder) in self.by_last_change().unwrap_or_default().iter().skip(ALWAYS_KEPT) {
            if *written_ms < before_ms && folder.has_expired(before_ms) {
                folder.remove(before_ms);
            }
        }
    }
}

impl Folder {
    fn has_expired(&self, before_ms: u64) -> bool {
        self.read().is_ok_and(|job| {
            job.meta.ended_at_ms.is_some_and(|ended_ms| ended_ms < before_ms)
                && !job.left_running
                && self.processes(&job.meta).is_some_and(|processes| processes.expires)
        })
    }

    /// Takes only what a job writes, and the record last, so that an attempt that is cut short is repeated.
    fn remove(&self, before_ms: u64) -> Option<()> {
        let lock = append_private(&self.file(LOCK)).ok()?;
        lock.try_lock().ok()?;
        // A new job may have taken the id since it was read.
        self.has_expired(before_ms).then(|| self.remove_logs().ok())??;
        for name in [CANCELLED, META, PROCESSES, LOCK] {
            _ = fs::remove_file(self.file(name));
        }
        drop(lock);
        fs::remove_dir(self.path()).ok()
    }
}
