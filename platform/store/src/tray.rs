//! The tray's own files: its preferences, its log, and how a second one hands over to the first.

use std::fs::File;
use std::path::Path;

use serde_json::json;

use crate::document::{self, Object, flag, merge, text};
use crate::lock::Lock;
use crate::{Owner, Result, Store, log, stamp};

const VERSION: u32 = 1;
/// The longest detail in the log, in characters.
const DETAIL: usize = 512;

const TRAY: Mode = Mode { lock: "tray.lock", owner: "tray-owner.json" };
const OVERLAY: Mode = Mode { lock: "overlay.lock", owner: "overlay-owner.json" };

/// The files of something that the tray's program can be, once for each user.
struct Mode {
    lock: &'static str,
    owner: &'static str,
}

/// What the user has chosen for the tray.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TrayPreferences {
    /// Whether the tray starts the daemon when it starts itself.
    pub start_daemon: bool,
    /// Its colours.
    pub appearance: Appearance,
}

/// The tray's colours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Appearance {
    /// As the desktop's.
    #[default]
    System,
    /// Dark on light.
    Light,
    /// Light on dark.
    Dark,
}

/// The right to be this user's one tray, or one overlay. Dropping it lets go, as does the death of the process.
#[derive(Debug)]
pub struct TrayInstance {
    _lock: Lock,
}

impl Store {
    /// The preferences, with defaults for what is missing.
    pub fn tray_preferences(&self) -> Result<TrayPreferences> {
        Ok(TrayPreferences::read(&document::read(&self.0.tray_preferences)?))
    }

    /// Changes the preferences.
    pub fn update_tray_preferences(&self, change: impl FnOnce(&mut TrayPreferences)) -> Result<()> {
        document::update(&self.lock()?, &self.0.tray_preferences, |file| {
            let mut chosen = TrayPreferences::read(file);
            change(&mut chosen);
            let appearance = chosen.appearance.stored_name();
            merge(
                file,
                json!({ "version": VERSION, "start_daemon": chosen.start_daemon, "appearance": appearance }),
            );
            Ok(())
        })
    }

    /// Becomes the one tray, unless another is.
    pub fn try_become_tray(&self) -> Result<Option<TrayInstance>> {
        self.try_become(TRAY)
    }

    /// The running tray.
    pub fn tray_process(&self) -> Result<Option<Owner>> {
        self.process_of(TRAY)
    }

    /// Whether a tray is running. Asking never keeps one from starting.
    pub fn is_tray_running(&self) -> Result<bool> {
        self.is_held(&self.0.ours.join(TRAY.lock))
    }

    /// Becomes the one overlay, unless another is.
    pub fn try_become_overlay(&self) -> Result<Option<TrayInstance>> {
        self.try_become(OVERLAY)
    }

    /// The running overlay.
    pub fn overlay_process(&self) -> Result<Option<Owner>> {
        self.process_of(OVERLAY)
    }

    /// Whether an overlay is running.
    pub fn is_overlay_running(&self) -> Result<bool> {
        self.is_held(&self.0.ours.join(OVERLAY.lock))
    }

    fn try_become(&self, mode: Mode) -> Result<Option<TrayInstance>> {
        let _turn = self.lock_seats()?;
        let Some(_lock) = Lock::try_take(&self.0.ours.join(mode.lock))? else { return Ok(None) };
        document::publish(&self.0.ours.join(mode.owner), &Owner::current())?;
        Ok(Some(TrayInstance { _lock }))
    }

    fn process_of(&self, mode: Mode) -> Result<Option<Owner>> {
        Ok(document::read_as(&self.0.ours.join(mode.owner))?.filter(Owner::is_alive))
    }

    /// Asks the running tray to show itself.
    pub fn request_show(&self) -> Result<()> {
        document::publish(&self.0.show_request, &stamp::epoch_ms())
    }

    /// Whether that request still waits.
    pub fn is_show_requested(&self) -> bool {
        self.0.show_request.exists()
    }

    /// Takes the request, and says whether there was one.
    pub fn take_show_request(&self) -> Result<bool> {
        document::remove(&self.0.show_request)
    }

    /// Adds a line to the tray's log, which is rotated like the audit log.
    pub fn append_tray_log(&self, event: &str, detail: &str) -> Result<()> {
        let detail = hermes_relay_core::text::shorten(detail, DETAIL);
        let line = json!({ "ts": stamp::epoch_ms(), "event": event, "detail": detail });
        self.append_lines(&self.0.tray_log, format!("{line}\n").as_bytes())
    }

    /// Opens the tray's log, to be its standard output and error.
    pub fn open_tray_log(&self) -> Result<File> {
        log::open(&self.lock_logs()?, &self.0.tray_log)
    }

    /// The tray's log.
    pub fn tray_log_path(&self) -> &Path {
        &self.0.tray_log
    }
}

impl TrayPreferences {
    fn read(file: &Object) -> Self {
        let is_named = |appearance: &Appearance| text(file, "appearance") == Some(appearance.stored_name());
        Self {
            start_daemon: flag(file, "start_daemon").unwrap_or(false),
            appearance: [Appearance::Light, Appearance::Dark].into_iter().find(is_named).unwrap_or_default(),
        }
    }
}

impl Appearance {
    fn stored_name(self) -> &'static str {
        ["system", "light", "dark"][self as usize]
    }
}
