//! Learning that anything changed which the tray shows.

use std::path::{Path, PathBuf};

use hermes_relay_os::fs::create_private_dir_all;
use hermes_relay_os::interrupt::Interrupt;
use hermes_relay_os::watch::{Interest, Watcher};

use crate::Store;
use crate::error::{Attempt, Result};

/// Watches the pairings, the policy, the settings, the daemon's status, the seats, the grant bridge and the
/// tray's own files.
///
/// Testing a seat's lock counts as a change, so answer one with [`Store::published_seats`].
#[derive(Debug)]
pub struct Lookout {
    store: Store,
    watcher: Watcher,
}

impl Store {
    /// Starts watching. No change after this returns is missed.
    pub fn lookout(&self) -> Result<Lookout> {
        self.lookout_with(&[&self.0.status, &self.0.show_request], None)
    }

    /// The same for the overlay: with Autopilot's files, and without the daemon's status, whose heartbeat would wake it.
    pub fn scenes_lookout(&self) -> Result<Lookout> {
        self.lookout_with(&[&self.autopilot_path()], Some(self.scenes_path()))
    }

    fn lookout_with(&self, more: &[&Path], folder: Option<PathBuf>) -> Result<Lookout> {
        let paths = &self.0;
        let files: [&Path; _] = [
            &paths.sessions,
            &paths.control,
            &paths.policy,
            &paths.rules,
            &paths.settings,
            &paths.tray_preferences,
        ];
        let folders: Vec<_> = [self.seats(), paths.bridge.clone()].into_iter().chain(folder).collect();
        folders.iter().try_for_each(|folder| create_private_dir_all(folder).to("create", folder))?;
        let files = files.iter().chain(more).map(|file| (file.to_path_buf(), Interest::Saved));
        let watcher =
            Watcher::new(files.chain(folders.into_iter().map(|folder| (folder, Interest::Entries))));
        Ok(Lookout { watcher: watcher.to("watch", &paths.root)?, store: self.clone() })
    }
}

impl Lookout {
    /// Blocks until something may have changed. False once `interrupt` is raised.
    pub fn wait(&mut self, interrupt: &Interrupt) -> Result<bool> {
        Ok(self.watcher.wait(interrupt).to("watch", self.store.root())?.is_some())
    }
}
