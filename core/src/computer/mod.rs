//! Computer use: who may see the screen or send input, to which windows, and until when.
//!
//! The agent's calls belong to *control sessions*. A session may hold one *grant*, which stands in for an
//! approval of each call. A call that passes gets a [`Warrant`] with its permit, and the executor shows that
//! every window before it touches one.

mod binding;
mod control;
pub mod driver;
mod grant;
mod order;
mod record;
mod refusal;
mod reports;
mod screen;
mod sensitive;
mod tokens;
pub mod tools;
mod warrant;

use std::sync::Arc;

pub(crate) use binding::{Binding, SessionId};
pub(crate) use control::{Allowance, Cleared, Control, Ended};
pub use grant::{Grant, Mode, Scope, Terms};
pub use order::{Button, Capture, Element, Gesture, Input, Key, Native, Snapshot, Target};
pub(crate) use order::{Order, Request};
pub(crate) use record::outcome;
pub use record::{Caller, Deed};
pub use refusal::{Code, Refusal};
pub use screen::{Display, Point, Rect, Surface, Window};
pub(crate) use sensitive::{is_open_to_agent, is_sensitive_window};
use serde::{Deserialize, Serialize};
pub use warrant::{Task, Warrant};

/// What the user has chosen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preferences {
    /// Whether the tools are offered. With `None`, they are under Full Access.
    pub enabled: Option<bool>,
    /// Whether a new session uses the CUA driver, if that is ready.
    pub driver: bool,
    /// Whether the driver shows a pointer of its own.
    pub cursor: bool,
    /// Text that makes a window sensitive, beside the built-in list.
    pub blocklist: Arc<[String]>,
}

impl Default for Preferences {
    fn default() -> Self {
        Self { enabled: Some(false), driver: true, cursor: false, blocklist: Arc::default() }
    }
}

impl Preferences {
    /// What an elevated service goes by, that began with `first`. Any of the user's programs can change the
    /// settings, or put a program of its own in the driver's place.
    #[must_use]
    pub fn elevated(self, first: &Self) -> Self {
        let looseness = |enabled: &Option<bool>| enabled.map_or(1, |enabled| 2 * u8::from(enabled));
        let added = self.blocklist.iter().filter(|entry| !first.blocklist.contains(entry));
        Self {
            enabled: std::cmp::min_by_key(self.enabled, first.enabled, looseness),
            driver: false,
            cursor: false,
            blocklist: first.blocklist.iter().chain(added).cloned().collect(),
        }
    }
}

/// What carries out a session's actions. It is chosen at the first one, and never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// The CUA driver, in the background.
    Driver,
    /// The real pointer and keyboard, because the user chose them.
    Native,
    /// The same, because the driver was not ready.
    Fallback,
}

/// Names a session's time under one grant. What was opened for it is closed when it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tenure(u64);

/// What the router has to tell its host about computer use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ComputerEvent {
    /// Close the driver or the desktop connection of this tenure. Its calls have been cancelled.
    Released(Tenure),
    /// The state has changed to this.
    Changed(Box<Status>),
}

/// The state of computer use in one tool service.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// Whether the tools are on offer.
    pub enabled: bool,
    /// What the agent may do, or has just done, with the screen.
    pub activity: Activity,
    /// The live grants, the one that allows most first.
    pub grants: Vec<Grant>,
    /// How many sessions use the CUA driver.
    pub driver_sessions: usize,
    /// How many use the real pointer and keyboard.
    pub native_sessions: usize,
    /// Whether the driver shows a pointer of its own.
    pub cursor: bool,
    /// The latest action that was carried out.
    pub last_action: Option<LastAction>,
}

/// How far the agent has the screen. It counts while a grant lives, and until the deadline of a call that needs none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// Not at all.
    #[default]
    Idle,
    /// It sees the screen.
    Watching,
    /// It sends input.
    Controlling,
}

/// An action, without its content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastAction {
    /// What was done, and to what.
    #[serde(flatten)]
    pub deed: Deed,
    /// When, in ISO 8601.
    pub occurred_at: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_elevated_service_follows_only_what_is_stricter_and_runs_no_driver() {
        let with = |enabled, blocked: &str| Preferences {
            enabled,
            driver: true,
            cursor: false,
            blocklist: [blocked.into()].into(),
        };

        let loosened = with(Some(true), "b").elevated(&with(None, "a"));

        assert_eq!(
            (loosened.enabled, loosened.driver, &*loosened.blocklist),
            (None, false, &["a".into(), "b".into()][..])
        );
        assert_eq!(with(None, "a").elevated(&with(Some(true), "a")).enabled, None);
    }
}
