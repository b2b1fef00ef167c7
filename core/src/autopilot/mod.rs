//! Autopilot: the agent answers in a sentence or two, and shows its data in panels over the desktop.
//!
//! The agent sends data, and the overlay chooses the drawing. A router's [`Pilot`] keeps the [`Scene`] of one
//! host, and each overlay keeps a copy of that by applying the [`Update`]s that the control socket brings.

pub mod artifact;
mod briefing;
pub mod catalogue;
mod checklist;
mod content;
pub mod frame;
pub mod launch;
pub mod layout;
mod narrator;
mod orb;
mod pilot;
pub mod placement;
mod reading;
mod scene;
pub mod schema;
mod starter;
pub mod tools;

pub use briefing::Briefing;
pub use catalogue::Language;
pub use checklist::Summary;
pub use content::{
    Artifact, Card, Cards, Check, CheckStatus, Checklist, Content, Document, Email, EmailList, Guide, Image,
    Markup, Notification, Severity, Table, Theme, Web,
};
pub use narrator::Narrator;
pub use orb::Orb;
pub(crate) use pilot::Served;
pub use pilot::{Order, Pilot, PilotEvent, Preferences, Saved};
pub use scene::{Look, Scene, Surface, Update};
use serde_json::{Value, json};
pub use starter::{Fault, Overlay};

/// How many surfaces may be open. One more closes the oldest.
pub const SURFACES: usize = 12;
/// The most that a surface's data may take as JSON, in bytes, unless it is an artifact or an image.
pub const DATA_BYTES: usize = 128 << 10;
/// The most markup in an artifact, in bytes.
pub const ARTIFACT_BYTES: usize = 256 << 10;
/// The longest `data:` URL of an image, in bytes.
pub const IMAGE_BYTES: usize = 1 << 20;
/// How many rows a table may have.
pub const ROWS: usize = 1000;
/// How many columns a table may have.
pub const COLUMNS: usize = 32;
/// How many cards or messages a list may have.
pub const ITEMS: usize = 200;
/// The longest title, in characters. A longer one is cut.
pub const TITLE: usize = 80;
/// How many window titles the model is told of.
pub const WINDOWS: usize = 15;

/// Why an Autopilot tool did nothing. The agent gets it as a result, with a code that it can act on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Refusal {
    /// Such as `invalid_data`.
    pub code: &'static str,
    /// What is wrong, and what would be right.
    pub message: String,
}

impl Refusal {
    /// A refusal with this code.
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// The tool's result.
    pub fn into_result(self) -> Value {
        json!({ "ok": false, "error": self.code, "message": self.message })
    }
}
