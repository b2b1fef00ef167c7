//! The machine that keeps one host's scene.

mod calls;

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use calls::Served;
use serde::{Deserialize, Serialize};

use super::orb::Turns;
use super::starter::Starter;
use super::tools::{GUIDE, SETUP, is_id};
use super::{
    Check, Content, Fault, Language, Look, Notification, Orb, Overlay, SURFACES, Scene, Summary, Surface,
    Theme, Update, artifact, catalogue,
};
use crate::Time;
use crate::access::{Access, Capability};

/// What the user has chosen, for every host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Preferences {
    /// Whether they have opted in. If not, no Autopilot tool is offered and nothing is shown.
    pub enabled: bool,
    /// Their language.
    pub language: Language,
}

/// What a process on this machine wants of Autopilot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// This front is an overlay: send it the scene, now and on each change.
    Attach,
    /// The user has closed the panel with this id.
    Close(String),
    /// Turn the mode on or off.
    Mode(bool),
    /// Open the guide.
    Tour,
    /// Open the checklist, or check again.
    Setup,
    /// Start an overlay if none is attached, and change nothing else.
    Retry,
    /// What this front is doing, for as long as it stays.
    Orb(Orb),
    /// A turn of this front's has ended with this reply, which may hold artifacts.
    Reply(String),
    /// Send this front a [`Summary`].
    Summarise,
}

/// What a [`Pilot`] needs from its host, in this order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PilotEvent {
    /// Send this to every overlay.
    Show(Update),
    /// Start an overlay. If that fails, call [`Pilot::handle_fault`].
    StartOverlay,
    /// Store this in place of what was stored before.
    Save(Saved),
}

/// What outlives a restart. It holds no window title.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Saved {
    on: bool,
    opacity: Option<u8>,
    theme: Option<Theme>,
    #[serde(flatten)]
    past: Past,
    surfaces: Vec<Arc<Surface>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Past {
    /// The number in the last id that was made up. None is used twice, so no stale id names a new panel.
    counter: u64,
    welcome: Welcome,
    plugin_heard: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Welcome {
    #[default]
    Due,
    /// The guide was shown, and the agent has yet to introduce the mode.
    Shown,
    Given,
}

/// One host's mode, panels and orb.
///
/// After each input, drain [`poll_event`](Self::poll_event) and arm a timer from
/// [`poll_timeout`](Self::poll_timeout). A [`Service`](crate::service::Service) does this for its router's.
pub struct Pilot {
    scene: Scene,
    past: Past,
    enabled: bool,
    access: Access,
    online: Option<bool>,
    turns: Turns,
    /// What this machine's own processes are doing.
    local: Orb,
    starter: Starter,
    /// A notification that waits for the overlay which is starting.
    undelivered: Option<Notification>,
    /// What was last restored or handed out to be saved.
    saved: Saved,
    events: VecDeque<PilotEvent>,
}

impl Default for Pilot {
    fn default() -> Self {
        Self {
            scene: Scene::default(),
            past: Past::default(),
            enabled: false,
            access: Access::RESTRICTED,
            online: None,
            turns: Turns::default(),
            local: Orb::Idle,
            starter: Starter::default(),
            undelivered: None,
            saved: Saved::default(),
            events: VecDeque::new(),
        }
    }
}

impl Saved {
    /// The scene, without any panel that the agent could not have drawn.
    pub fn scene(&self, language: Language) -> Scene {
        let usual = Look::default();
        let opacity = self.opacity.filter(|it| Look::OPACITY.contains(it)).unwrap_or(usual.opacity);
        let look = Look { on: self.on, language, opacity, theme: self.theme, ..usual };
        let is_sound = |Surface { id, content }: &Surface| match content {
            Content::Guide(_) => id == GUIDE,
            Content::Setup(_) => id == SETUP,
            _ => is_id(id) && Content::parse(content.kind(), &content.data()).as_ref() == Ok(content),
        };
        let mut scene = Scene { look, surfaces: Vec::new() };
        for surface in self.surfaces.iter().filter(|surface| is_sound(surface)).take(SURFACES) {
            scene.apply(&Update::Draw(Arc::clone(surface)));
        }
        scene
    }
}

impl Pilot {
    /// What is on show.
    pub fn scene(&self) -> &Scene {
        &self.scene
    }

    /// Whether the user has opted in.
    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    /// How things stand.
    pub fn summary(&self) -> Summary {
        Summary {
            enabled: self.enabled,
            on: self.scene.look.on,
            language: self.scene.look.language,
            surfaces: self.scene.surfaces.iter().map(|surface| surface.id.clone()).collect(),
            overlay: self.starter.state(),
            online: self.online,
            plugin: self.past.plugin_heard,
            screen: (self.access != Access::RESTRICTED).then(|| self.access.level(Capability::ScreenInput)),
        }
    }

    /// Takes up what an earlier one saved.
    pub fn restore(&mut self, saved: &Saved) {
        self.past = saved.past;
        self.show(Update::Whole(saved.scene(self.scene.look.language)));
        self.saved = self.to_save();
    }

    /// Applies the user's choices. Opting out ends the mode and closes every panel.
    pub fn set_preferences(&mut self, now: Time, Preferences { enabled, language }: Preferences) {
        let was_enabled = std::mem::replace(&mut self.enabled, enabled);
        if language != self.scene.look.language {
            self.set_look(Look { language, ..self.scene.look });
            self.refresh_own_panels();
        }
        if !enabled {
            self.set_mode(now, false);
        } else if !was_enabled && !self.scene.is_blank() {
            self.want_overlay(now, false);
        }
        self.settle();
    }

    /// Says what the host may do, and whether its relay is connected, if a service is running.
    pub fn set_host(&mut self, access: Access, online: Option<bool>) {
        if online != Some(true) {
            self.turns = Turns::default();
        }
        (self.access, self.online) = (access, online);
        self.settle();
    }

    /// Says how many overlays are attached, and what this machine's processes are doing.
    pub fn set_fronts(&mut self, overlays: usize, orb: Orb) {
        // Our own chat knows when its turn is interrupted, and the plugin does not.
        if self.local >= Orb::Thinking && orb < Orb::Thinking {
            self.turns = Turns::default();
        }
        self.local = orb;
        let was_starting = self.starter.state() == Overlay::Starting;
        self.starter.set_attached(overlays);
        if overlays > 0 && was_starting {
            self.refresh_own_panels();
        }
        if let Some(notification) = self.undelivered.take_if(|_| overlays > 0) {
            self.show(Update::Notify(notification));
        }
        self.settle();
    }

    /// Carries out an order, and says whether it could. Those about a front are the service's to follow.
    pub fn handle_order(&mut self, now: Time, order: &Order) -> bool {
        match order {
            Order::Attach | Order::Orb(_) | Order::Summarise => {}
            Order::Close(id) => _ = self.close(|surface| surface.id == *id),
            Order::Mode(false) => self.set_mode(now, false),
            _ if !self.enabled => return false,
            Order::Mode(true) => self.set_mode(now, true),
            Order::Tour => self.open_guide(now),
            Order::Setup => self.open_checklist(now),
            Order::Retry => self.want_overlay(now, true),
            Order::Reply(_) if self.access == Access::RESTRICTED => return false,
            Order::Reply(reply) => _ = self.draw_artifacts(now, &artifact::find(reply)),
        }
        self.settle();
        true
    }

    /// The overlay that was to be started was not, or has ended with an error.
    pub fn handle_fault(&mut self, now: Time, fault: Fault) {
        self.starter.fail(now, fault);
        self.settle();
    }

    /// The time from [`poll_timeout`](Self::poll_timeout) has come.
    pub fn handle_timeout(&mut self, now: Time) {
        self.turns.expire(now);
        self.starter.expire(now);
        self.settle();
    }

    /// The next thing for the host to do. The screen comes before the disk.
    pub fn poll_event(&mut self) -> Option<PilotEvent> {
        self.events.pop_front().or_else(|| {
            let saved = Some(self.to_save()).filter(|saved| *saved != self.saved)?;
            self.saved = saved.clone();
            Some(PilotEvent::Save(saved))
        })
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Time> {
        self.turns.deadline().into_iter().chain(self.starter.deadline()).reduce(Time::earlier)
    }

    fn to_save(&self) -> Saved {
        let Look { on, opacity, theme, .. } = self.scene.look;
        let opacity = Some(opacity).filter(|opacity| *opacity != Look::default().opacity);
        Saved { on, opacity, theme, past: self.past, surfaces: self.scene.surfaces.clone() }
    }

    /// Only entering the mode keeps the panels.
    fn set_mode(&mut self, now: Time, on: bool) {
        if !on || self.scene.look.on {
            self.close(|_| true);
        }
        self.set_look(Look { on, ..self.scene.look });
        if !on {
            self.undelivered = None;
            return;
        }
        self.want_overlay(now, false);
        if self.past.welcome == Welcome::Due {
            self.past.welcome = Welcome::Shown;
            self.open_guide(now);
            if self.summary().checklist().items.iter().any(Check::is_missing) {
                self.open_checklist(now);
            }
        }
    }

    fn open_guide(&mut self, now: Time) {
        self.draw(now, self.guide());
    }

    fn open_checklist(&mut self, now: Time) {
        self.want_overlay(now, false);
        self.draw(now, self.checklist());
    }

    fn refresh_own_panels(&mut self) {
        for surface in [self.guide(), self.checklist()] {
            if self.scene.surface(&surface.id).is_some_and(|open| **open != surface) {
                self.show(Update::Draw(surface.into()));
            }
        }
    }

    fn guide(&self) -> Surface {
        Surface { id: GUIDE.into(), content: Content::Guide(catalogue::guide(self.scene.look.language)) }
    }

    fn checklist(&self) -> Surface {
        Surface { id: SETUP.into(), content: Content::Setup(self.summary().checklist()) }
    }

    /// Both the plugin and our own chat report a reply, so one that is on show already is left alone.
    fn draw_artifacts(&mut self, now: Time, artifacts: &[Surface]) -> Vec<String> {
        let mut drawn = Vec::new();
        for artifact in artifacts {
            if self.scene.look.on && self.scene.surface(&artifact.id).is_none_or(|open| **open != *artifact) {
                self.draw(now, artifact.clone());
                drawn.push(artifact.id.clone());
            }
        }
        drawn
    }

    /// Returns the id of the panel that made room for it, if one had to.
    fn draw(&mut self, now: Time, surface: Surface) -> Option<String> {
        let is_full = self.scene.surfaces.len() >= SURFACES && self.scene.surface(&surface.id).is_none();
        let oldest = is_full.then(|| self.scene.surfaces[0].id.clone());
        oldest.iter().for_each(|id| self.show(Update::Close(id.clone())));
        self.show(Update::Draw(surface.into()));
        self.want_overlay(now, false);
        oldest
    }

    fn close(&mut self, picks: impl Fn(&Surface) -> bool) -> Vec<String> {
        let picked = self.scene.surfaces.iter().filter(|surface| picks(surface));
        let ids: Vec<_> = picked.map(|surface| surface.id.clone()).collect();
        ids.iter().for_each(|id| self.show(Update::Close(id.clone())));
        ids
    }

    fn want_overlay(&mut self, now: Time, is_asked_for: bool) {
        if self.starter.want(now, is_asked_for) {
            self.events.push_back(PilotEvent::StartOverlay);
        }
    }

    fn settle(&mut self) {
        self.undelivered.take_if(|_| self.starter.state() != Overlay::Starting);
        let orb = if self.scene.look.on { self.turns.orb().max(self.local) } else { Orb::Idle };
        self.set_look(Look { orb, ..self.scene.look });
    }

    fn set_look(&mut self, look: Look) {
        if look != self.scene.look {
            self.show(Update::Look(look));
        }
    }

    /// The only way that the scene changes, so that no overlay's copy can differ from it.
    fn show(&mut self, update: Update) {
        self.scene.apply(&update);
        self.events.push_back(PilotEvent::Show(update));
    }
}
