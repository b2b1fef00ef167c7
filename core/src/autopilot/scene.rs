//! What an overlay shows for one host, and the changes that keep a copy of it true.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Content, Language, Notification, Orb, Theme};

/// Everything that is on show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scene {
    /// All but the panels.
    pub look: Look,
    /// The panels, oldest first. There are at most [`SURFACES`](super::SURFACES).
    pub surfaces: Vec<Arc<Surface>>,
}

/// The part of a [`Scene`] that is not a panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Look {
    /// Whether the mode is on. The orb shows only then; panels show either way.
    pub on: bool,
    /// What the orb says.
    pub orb: Orb,
    /// The language of the overlay's own words.
    pub language: Language,
    /// How solid panels are, as a percentage within [`OPACITY`](Self::OPACITY).
    pub opacity: u8,
    /// The colours that the agent asked for, in place of the tray's.
    pub theme: Option<Theme>,
}

/// One panel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Surface {
    /// Its name, which no other panel of the scene has.
    pub id: String,
    /// What it shows.
    #[serde(flatten)]
    pub content: Content,
}

/// A change to a [`Scene`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    /// It is now this. An overlay gets one of these first.
    Whole(Scene),
    /// All but the panels is now this.
    Look(Look),
    /// Open this panel, or change the one with its id where it stands.
    Draw(Arc<Surface>),
    /// The panel with this id is closed.
    Close(String),
    /// Show this for a moment. It is no part of the scene.
    Notify(Notification),
}

impl Look {
    /// The percentages that the agent may ask for.
    pub const OPACITY: RangeInclusive<u8> = 20..=98;
}

impl Default for Look {
    fn default() -> Self {
        Self { on: false, orb: Orb::Idle, language: Language::English, opacity: 84, theme: None }
    }
}

impl Scene {
    /// Makes the change.
    pub fn apply(&mut self, update: &Update) {
        match update {
            Update::Whole(scene) => self.clone_from(scene),
            Update::Look(look) => self.look = *look,
            Update::Draw(surface) => match self.surfaces.iter_mut().find(|open| open.id == surface.id) {
                Some(open) => *open = Arc::clone(surface),
                None => self.surfaces.push(Arc::clone(surface)),
            },
            Update::Close(id) => self.surfaces.retain(|open| open.id != *id),
            Update::Notify(_) => {}
        }
    }

    /// Whether there is nothing to draw.
    pub fn is_blank(&self) -> bool {
        !self.look.on && self.surfaces.is_empty()
    }

    /// The panel with this id.
    pub fn surface(&self, id: &str) -> Option<&Arc<Surface>> {
        self.surfaces.iter().find(|open| open.id == id)
    }

    /// The panels that the agent drew.
    pub fn agents(&self) -> impl DoubleEndedIterator<Item = &Arc<Surface>> {
        self.surfaces.iter().filter(|open| open.content.is_agents())
    }
}
