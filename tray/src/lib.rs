//! The tray: what the agent is doing on this machine, what it may do, and what it asks for.
//!
//! [`Tray`] is all of it but the windows, so a test can draw it anywhere. [`desktop::run`] gives it windows
//! and an icon. [`Overlay`] and [`desktop::run_overlay`] are the same for Autopilot, in a process of its own.

mod card;
mod connection;
pub mod desktop;
mod dialog;
mod look;
mod model;
mod overlay;
mod pages;
mod panel;
mod raster;
mod task;
mod viewer;
mod widgets;
mod wording;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use card::Card;
use connection::{Connection, current_host, screen, screen_warning};
use egui::{Stroke, StrokeKind, Ui};
use hermes_relay_app::{App, Monitor, Sighting, Situation};
use hermes_relay_core::computer::Activity;
use look::Palette;
pub use look::dress;
use model::Model;
pub use overlay::{Overlay, Piece, darkroom};
use panel::Panel;
pub use raster::Raster;
use task::Wake;

/// One of the tray's windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pane {
    /// The pages.
    Panel,
    /// A request for approval.
    Card,
    /// A screenshot.
    Viewer,
}

/// What the icon shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mood {
    /// No agent can reach this machine.
    Stopped,
    /// One can.
    Connected,
    /// A connection is being made, or made again.
    Reconnecting,
    /// A request waits for an answer.
    Waiting,
    /// An agent may use the pointer and the keyboard.
    Controlling,
}

/// What the desktop should do, beside showing the panes that are [wanted](Tray::wants).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cue {
    /// Bring this pane to the front.
    Raise(Pane),
    /// Show a notification with this title and text.
    Notify(&'static str, String),
}

/// The tray's state. After each wake-up and each frame, call [`update`](Self::update).
pub struct Tray {
    model: Model,
    panel: Panel,
    is_open: bool,
    card: Card,
    sightings: Receiver<Sighting>,
    _monitor: Monitor,
}

impl Tray {
    /// Starts watching, and starts the daemon if the user chose that. `wake` is called from other threads.
    pub fn start(app: App, wake: impl Fn() + Send + Sync + 'static) -> hermes_relay_app::Result<Self> {
        let (wake, (seen, sightings)): (Wake, _) = (Arc::new(wake), mpsc::channel());
        let woken = Arc::clone(&wake);
        let (situation, _monitor) = app.monitor(move |sighting| {
            _ = seen.send(sighting);
            woken();
        })?;
        let stored = &situation.stored;
        let connects =
            stored.preferences.start_daemon && stored.daemon.status().is_none() && !stored.hosts.is_empty();
        let mut model = Model::new(app, situation, wake);
        if connects {
            model.restart();
        }
        Ok(Self { model, panel: Panel::new(), is_open: false, card: Card::default(), sightings, _monitor })
    }

    /// Takes in all that has happened.
    pub fn update(&mut self) -> Vec<Cue> {
        let (before, mut cues) = (Arc::clone(&self.model.situation), Vec::new());
        for sighting in self.sightings.try_iter().collect::<Vec<_>>() {
            match sighting {
                Sighting::Situation(situation) => self.model.situation = situation,
                Sighting::ShowRequest => cues.push(self.open()),
                Sighting::Notification(..) => {}
            }
        }
        let has_failed = self.model.settle();
        if std::mem::take(&mut self.model.review) {
            self.card.bring_back();
            cues.push(Cue::Raise(Pane::Card));
        }
        self.card.follow(&self.model.situation);
        if !self.is_open {
            let failure = self.model.problem.as_ref().filter(|_| has_failed);
            cues.extend(failure.map(|problem| Cue::Notify("That did not work", problem.message.clone())));
            cues.extend(news(&before, &self.model.situation));
        }
        cues
    }

    /// Whether that pane should be on the screen.
    pub fn wants(&self, pane: Pane) -> bool {
        match pane {
            Pane::Panel => self.is_open,
            Pane::Card => self.card.is_up(),
            Pane::Viewer => self.model.viewer.is_some(),
        }
    }

    /// The height in points that the card would like.
    pub fn card_height(&self) -> Option<f32> {
        self.card.height()
    }

    /// Draws a pane in a context that was given to [`dress`]. One that is not `framed` gets an edge of its own.
    pub fn draw(&mut self, pane: Pane, ui: &mut Ui, framed: bool) {
        let ui = &mut look::whole_window(ui, self.model.situation.stored.preferences.appearance);
        let closed = match pane {
            Pane::Panel => self.panel.show(ui, &mut self.model, !framed),
            Pane::Viewer => self.model.viewer.as_mut().is_some_and(|viewer| viewer.show(ui)),
            Pane::Card => {
                self.card.show(ui, &self.model);
                false
            }
        };
        if !framed {
            ui.painter().rect_stroke(
                ui.max_rect(),
                0.0,
                Stroke::new(1.0, Palette::of(ui).outline),
                StrokeKind::Inside,
            );
        }
        if closed {
            self.close(pane);
        }
    }

    /// Shows the pages.
    pub fn open(&mut self) -> Cue {
        self.is_open = true;
        Cue::Raise(Pane::Panel)
    }

    /// Hides a pane. Hiding the card answers nothing.
    pub fn close(&mut self, pane: Pane) {
        match pane {
            Pane::Panel => (self.is_open, self.model.dialog) = (false, None),
            Pane::Card => self.card.put_off(&self.model.situation),
            Pane::Viewer => self.model.viewer = None,
        }
    }

    /// The most urgent thing that is true.
    pub fn mood(&self) -> Mood {
        let situation = &self.model.situation;
        let connections =
            situation.stored.hosts.iter().map(|host| Connection::of(situation, &host.session.url));
        let connections: Vec<_> = connections.collect();
        let any = |is_it: fn(&Connection) -> bool| connections.iter().any(is_it);
        if screen(situation).activity == Activity::Controlling {
            Mood::Controlling
        } else if !situation.pending.is_empty() {
            Mood::Waiting
        } else if any(|it| {
            matches!(it, Connection::Connecting | Connection::Reconnecting { .. } | Connection::Overdue)
        }) {
            Mood::Reconnecting
        } else if !situation.services.is_empty() || any(|it| matches!(it, Connection::Connected { .. })) {
            Mood::Connected
        } else {
            Mood::Stopped
        }
    }

    /// Starts the daemon, in place of any that is running.
    pub fn restart_daemon(&mut self) {
        self.model.restart();
    }

    /// Ends every tool service, call, job and grant.
    pub fn emergency_stop(&mut self) {
        self.model.emergency_stop();
    }
}

fn news(before: &Situation, after: &Situation) -> Option<Cue> {
    if let Some((warning, _)) = screen_warning(after)
        && screen(after).grants.iter().any(|grant| !screen(before).grants.contains(grant))
    {
        return Some(Cue::Notify(warning, "To end that, open the tray or use its emergency stop.".into()));
    }
    let host = current_host(after)?;
    let (was, is) = (Connection::of(before, &host.session.url), Connection::of(after, &host.session.url));
    Some(Cue::Notify(is.news(&was)?, format!("{}. {}", host.name, is.explanation())))
}
