//! `desktop-settings.json`: preferences that hold for every host.

use serde_json::{Value, json};

use crate::document::{self, Object, flag, merge, number, text};
use crate::{Result, Store, stamp};

/// The user's preferences.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Whether the computer-use tools are offered.
    pub computer_use: bool,
    /// What drives the pointer and keyboard.
    pub engine: Engine,
    /// Whether the agent gets a pointer of its own.
    pub agent_cursor: bool,
    /// Whether screenshots are kept beside the audit log.
    pub keep_screenshots: bool,
    /// How long they are kept.
    pub retention: Retention,
}

/// What drives the pointer and keyboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// The CUA driver.
    Cua,
    /// The client itself.
    Legacy,
}

/// How long screenshots are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// One day.
    Day = 1,
    /// Seven days.
    Week = 7,
    /// Thirty days.
    Month = 30,
}

impl Retention {
    /// The retention of that many days, if it is one of the three.
    pub fn from_days(days: u64) -> Option<Self> {
        [Self::Day, Self::Week, Self::Month].into_iter().find(|retention| retention.days() == days)
    }

    /// Its length in days.
    pub fn days(self) -> u64 {
        self as u64
    }
}

impl Store {
    /// The settings, with defaults for what is missing.
    pub fn settings(&self) -> Result<Settings> {
        Ok(Settings::read(&document::read(&self.0.settings)?))
    }

    /// Changes the settings, and deletes the screenshots that they no longer keep.
    pub fn update_settings(&self, change: impl FnOnce(&mut Settings)) -> Result<Settings> {
        let settings = document::update(&self.lock()?, &self.0.settings, |file| {
            let before = Settings::read(file);
            let mut settings = before;
            change(&mut settings);
            if settings != before {
                merge(file, settings.fields());
            }
            Ok(settings)
        })?;
        self.prune_evidence()?;
        Ok(settings)
    }
}

impl Settings {
    fn read(file: &Object) -> Self {
        let days = file.get("activity_screenshot_retention_days").and_then(number);
        let legacy = text(file, "computer_control_engine") == Some("legacy");
        Self {
            computer_use: flag(file, "computer_use_enabled").unwrap_or(false),
            engine: if legacy { Engine::Legacy } else { Engine::Cua },
            agent_cursor: flag(file, "cua_cursor_enabled").unwrap_or(false),
            keep_screenshots: flag(file, "activity_screenshot_retention_enabled").unwrap_or(true),
            retention: days.and_then(|days| Retention::from_days(days as u64)).unwrap_or(Retention::Week),
        }
    }

    fn fields(self) -> Value {
        json!({
            "computer_use_enabled": self.computer_use,
            "computer_control_engine": if self.engine == Engine::Legacy { "legacy" } else { "cua" },
            "cua_cursor_enabled": self.agent_cursor,
            "activity_screenshot_retention_enabled": self.keep_screenshots,
            "activity_screenshot_retention_days": self.retention.days(),
            "updated_at": stamp::iso(),
        })
    }
}
