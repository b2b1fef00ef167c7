//! What a job or a command left running when it ended.
//!
//! Its keeper stays with it, and says so with an empty file that is named after the keeper's identity.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use hermes_relay_os::fs::{append_private, create_private_dir_all};
use hermes_relay_os::process::{self, Force, Identity};
use serde::{Deserialize, Serialize};

/// The folder of those files. No job's id starts with a dot.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Strays(OsString);

impl Strays {
    pub(super) fn among(jobs: &Path) -> Self {
        Self(jobs.join(".strays").into())
    }

    /// Notes that this process keeps some, until the result is dropped. A full disk is no reason to kill them.
    pub(crate) fn note(&self) -> Option<Note> {
        let file = self.file(Identity::of(std::process::id())?);
        create_private_dir_all(self.0.as_ref()).and_then(|()| append_private(&file)).ok()?;
        Some(Note(file))
    }

    pub(super) fn are_kept_by(&self, keeper: Identity) -> bool {
        self.file(keeper).exists() && keeper.age().is_some()
    }

    /// Kills them all, and returns how many jobs and commands had left some.
    pub(super) fn kill(&self) -> usize {
        let keeper_of = |name: OsString| {
            let (pid, started) = name.to_str()?.split_once('-')?;
            Some(Identity { pid: pid.parse().ok()?, started: started.parse().ok()? })
        };
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let keepers = files.filter_map(|file| keeper_of(file.file_name()));
        let kill = |keeper: &Identity| {
            let is_alive = keeper.age().is_some();
            let is_over = !is_alive || process::signal_tree(keeper.pid, Force::Kill).is_ok();
            if is_over {
                _ = fs::remove_file(self.file(*keeper));
            }
            is_alive && is_over
        };
        keepers.filter(kill).count()
    }

    fn file(&self, keeper: Identity) -> PathBuf {
        Path::new(&self.0).join(format!("{}-{}", keeper.pid, keeper.started))
    }
}

/// A keeper's file.
pub(crate) struct Note(PathBuf);

impl Drop for Note {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}
