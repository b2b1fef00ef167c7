//! `relay-client/autopilot.json` and `relay-client/scenes/`: the opt-in, and each host's mode and panels.

use std::path::PathBuf;

use hermes_relay_core::autopilot::{Language, Saved};
use hermes_relay_core::host::HostId;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::document::{self, Object, flag, merge, text};
use crate::lock::Lock;
use crate::{Error, Result, Store};

const VERSION: u32 = 1;

/// What the user has chosen for Autopilot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AutopilotChoices {
    /// Whether they have opted in.
    pub enabled: bool,
    /// Their language. With none, it is the system's.
    pub language: Option<Language>,
}

/// A turn at the scenes' files. A service reads its scene in one, and whoever changes a scene while no service
/// runs looks for one in the same turn, so that neither misses the other.
#[derive(Debug)]
pub struct ScenesTurn {
    _lock: Lock,
}

#[derive(Serialize, Deserialize)]
struct SceneFile<S> {
    version: u32,
    scene: S,
}

impl Store {
    /// The choices, with defaults for what is missing.
    pub fn autopilot_choices(&self) -> Result<AutopilotChoices> {
        Ok(AutopilotChoices::read(&document::read(&self.autopilot_path())?))
    }

    /// Changes the choices.
    pub fn update_autopilot_choices(&self, change: impl FnOnce(&mut AutopilotChoices)) -> Result<()> {
        document::update(&self.lock()?, &self.autopilot_path(), |file| {
            let mut chosen = AutopilotChoices::read(file);
            change(&mut chosen);
            merge(
                file,
                json!({ "version": VERSION, "enabled": chosen.enabled, "language": chosen.language }),
            );
            Ok(())
        })
    }

    /// Waits for a turn at the scenes.
    pub fn scenes_turn(&self) -> Result<ScenesTurn> {
        Ok(ScenesTurn { _lock: self.lock_named("scenes.lock")? })
    }

    /// What was last saved for `host`.
    pub fn scene(&self, host: &HostId) -> Result<Saved> {
        let path = self.scene_path(host);
        match document::read_as::<SceneFile<Saved>>(&path)? {
            None => Ok(Saved::default()),
            Some(SceneFile { version: VERSION, scene }) => Ok(scene),
            Some(_) => Err(Error::damaged(&path, "a later version of hermes-relay wrote it")),
        }
    }

    /// Replaces that. Only one who could read it may, so that a damaged file is kept.
    pub fn save_scene(&self, host: &HostId, scene: &Saved) -> Result<()> {
        let content = serde_json::to_vec(&SceneFile { version: VERSION, scene });
        document::write(&self.scene_path(host), &content.expect("a scene has string keys"))
    }

    /// Removes it, with all that its panels held.
    pub fn forget_scene(&self, host: &HostId) -> Result<()> {
        document::remove(&self.scene_path(host)).map(drop)
    }

    /// The folder of every host's scene.
    pub fn scenes_path(&self) -> PathBuf {
        self.0.ours.join("scenes")
    }

    pub(crate) fn autopilot_path(&self) -> PathBuf {
        self.0.ours.join("autopilot.json")
    }

    fn scene_path(&self, host: &HostId) -> PathBuf {
        self.scenes_path().join(format!("{}.json", crate::seat::file_stem(host)))
    }
}

impl AutopilotChoices {
    fn read(file: &Object) -> Self {
        Self {
            enabled: flag(file, "enabled").unwrap_or(false),
            language: text(file, "language").and_then(Language::parse),
        }
    }
}
