//! What a service does for Autopilot off its event loop: it saves the scene, and starts the overlay.

use std::sync::mpsc;
use std::thread::JoinHandle;

use hermes_relay_core::autopilot::{Fault, Preferences, Saved};
use hermes_relay_core::host::HostId;
use hermes_relay_core::router::Router;
use hermes_relay_os::elevation::is_elevated;
use hermes_relay_smol::now;
use smol::channel::Sender;

use super::Input;
use crate::error::spawn;
use crate::{App, Error, Result};

/// It has no thread, and has read no scene, until Autopilot is enabled.
pub(super) struct Stagehand {
    app: App,
    host: HostId,
    inputs: Sender<Input>,
    /// An elevated service that has once been told no takes no yes from a file that any program can write.
    may_enable: bool,
    archive: Archive,
}

enum Archive {
    Unread,
    Open(mpsc::Sender<Saved>, JoinHandle<()>),
    /// The file is damaged and must be kept, or the seat is no longer ours.
    Closed,
}

impl Stagehand {
    pub(super) fn new(app: App, host: HostId, inputs: Sender<Input>) -> Self {
        Self { app, host, inputs, may_enable: true, archive: Archive::Unread }
    }

    /// Gives the router the user's choices as they are now. If those cannot be read, Autopilot is off.
    pub(super) fn reload(&mut self, router: &mut Router) {
        let mut preferences = self.app.autopilot().unwrap_or_else(|error| {
            trouble(&self.inputs, error);
            Preferences::default()
        });
        preferences.enabled &= self.may_enable;
        self.may_enable = preferences.enabled || !is_elevated();
        if preferences.enabled && matches!(self.archive, Archive::Unread) {
            self.archive = self.open(router).unwrap_or_else(|error| {
                trouble(&self.inputs, error);
                Archive::Closed
            });
        }
        router.set_autopilot_preferences(now(), preferences);
    }

    pub(super) fn save(&self, scene: Saved) {
        if let Archive::Open(scenes, _) = &self.archive {
            _ = scenes.send(scene);
        }
    }

    pub(super) fn start_overlay(&self) {
        let (app, inputs) = (self.app.clone(), self.inputs.clone());
        let run = move || {
            let fault = match app.start_overlay().map(|mut tray| tray.wait()) {
                Ok(Ok(exit)) if exit.success() => return,
                Ok(_) => Fault::LaunchExited,
                Err(fault) => fault,
            };
            _ = inputs.try_send(Input::OverlayFailed(fault));
        };
        if spawn("overlay", run).is_err() {
            _ = self.inputs.try_send(Input::OverlayFailed(Fault::LaunchFailed));
        }
    }

    /// Returns once the last scene is written, so that a successor reads that one.
    pub(super) fn finish(&mut self) {
        if let Archive::Open(scenes, writer) = std::mem::replace(&mut self.archive, Archive::Closed) {
            drop(scenes);
            _ = writer.join();
        }
    }

    fn open(&self, router: &mut Router) -> Result<Archive> {
        let (store, host, inputs) = (self.app.store.clone(), self.host.clone(), self.inputs.clone());
        let _turn = store.scenes_turn()?;
        router.pilot().restore(&store.scene(&host)?);
        let (scenes, queued) = mpsc::channel();
        let write = move || {
            let mut was_failing = false;
            while let Ok(first) = queued.recv() {
                let written = store.save_scene(&host, &queued.try_iter().last().unwrap_or(first));
                // A full disk fails every write, and is worth saying once.
                if !std::mem::replace(&mut was_failing, written.is_err())
                    && let Err(error) = written
                {
                    trouble(&inputs, error.into());
                }
            }
        };
        Ok(Archive::Open(scenes, spawn("scene", write)?))
    }
}

fn trouble(inputs: &Sender<Input>, error: Error) {
    _ = inputs.try_send(Input::Trouble(error));
}
