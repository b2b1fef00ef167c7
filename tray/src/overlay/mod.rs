//! The overlay: Autopilot's panels, notifications and orb. The agent sends data, and this chooses the drawing.

mod cards;
mod checklist;
mod chrome;
pub mod darkroom;
mod guide;
mod lazy;
mod mail;
mod markdown;
mod notice;
mod orb;
mod outside;
mod picture;
mod prose;
mod sheet;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use egui::{Ui, Vec2};
use hermes_relay_app::{App, Monitor, Sighting, Situation};
use hermes_relay_core::autopilot::catalogue::Phrase;
use hermes_relay_core::autopilot::{Language, Look, Order, Theme};
use hermes_relay_store::Appearance;
use notice::Notice;
use sheet::Sheet;

use crate::connection::host_name;
use crate::look;
use crate::task::{Outcome, Task, Wake};

/// How many notifications are on show. One more takes the place of the oldest.
const NOTICES: usize = 3;
/// How solid the faintest panel is drawn, as a percentage. With no blur behind it, less could not be read.
const FAINTEST: u8 = 60;

/// One of the overlay's windows. No number is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Piece {
    /// Shows that the mode is on, and what the agent is doing.
    Orb,
    /// A surface.
    Panel(u64),
    /// A notification.
    Notice(u64),
}

/// The overlay's state: all of it but the windows. After each wake-up and each frame, call [`update`](Self::update).
pub struct Overlay {
    app: App,
    wake: Wake,
    situation: Arc<Situation>,
    sheets: BTreeMap<u64, Sheet>,
    notices: BTreeMap<u64, Notice>,
    made: u64,
    sightings: Receiver<Sighting>,
    _monitor: Monitor,
}

/// What a piece can ask of the overlay while it is drawn.
#[derive(Clone, Copy)]
struct Scope<'a> {
    app: &'a App,
    wake: &'a Wake,
    /// The canonical URL of the host whose scene this is.
    host: &'a str,
    host_name: &'a str,
    language: Language,
}

impl Overlay {
    /// Attaches to every tool service. `wake` is called from other threads.
    pub fn start(app: App, wake: impl Fn() + Send + Sync + 'static) -> hermes_relay_app::Result<Self> {
        let (wake, (seen, sightings)): (Wake, _) = (Arc::new(wake), mpsc::channel());
        let woken = Arc::clone(&wake);
        let (situation, _monitor) = app.monitor_scenes(move |sighting| {
            _ = seen.send(sighting);
            woken();
        })?;
        let (sheets, notices) = Default::default();
        Ok(Self { app, wake, situation, sheets, notices, made: 0, sightings, _monitor })
    }

    /// Takes in all that has happened, and gives the pieces that must be drawn again.
    pub fn update(&mut self) -> Vec<Piece> {
        let before = Arc::clone(&self.situation);
        while let Ok(sighting) = self.sightings.try_recv() {
            match sighting {
                Sighting::Situation(situation) => self.situation = situation,
                Sighting::Notification(host, notification) => {
                    self.made += 1;
                    self.notices.insert(self.made, Notice::new(host, notification));
                    if self.notices.len() > NOTICES {
                        self.notices.pop_first();
                    }
                }
                Sighting::ShowRequest => {}
            }
        }
        let mut changed = self.follow_scenes();
        if !Arc::ptr_eq(&before, &self.situation) {
            let is_restyled = style(&before) != style(&self.situation);
            changed.extend(if is_restyled { self.pieces() } else { vec![Piece::Orb] });
        }
        changed
    }

    fn follow_scenes(&mut self) -> Vec<Piece> {
        let (scenes, mut changed) = (&self.situation.scenes, Vec::new());
        self.sheets.retain(|&number, sheet| {
            let surface = scenes.get(&sheet.host).and_then(|scene| scene.surface(&sheet.surface.id));
            changed.extend(surface.filter(|surface| sheet.follow(surface)).map(|_| Piece::Panel(number)));
            surface.is_some()
        });
        for (host, scene) in scenes {
            for surface in &scene.surfaces {
                if !self.sheets.values().any(|sheet| sheet.host == *host && sheet.surface.id == surface.id) {
                    self.made += 1;
                    self.sheets.insert(self.made, Sheet::new(host.clone(), Arc::clone(surface)));
                }
            }
        }
        changed
    }

    /// All that is open, oldest first.
    pub fn pieces(&self) -> Vec<Piece> {
        let orb = self.busiest().map(|_| Piece::Orb);
        let panels =
            self.sheets.iter().filter(|(_, sheet)| !sheet.is_closed).map(|(&it, _)| Piece::Panel(it));
        orb.into_iter().chain(panels).chain(self.notices.keys().copied().map(Piece::Notice)).collect()
    }

    /// Whether it must be off the screen, so that nothing of the agent's covers a request for approval, or stands
    /// beside one and passes for a part of it.
    pub fn must_give_way(&self) -> bool {
        !self.situation.pending.is_empty()
    }

    /// Whether it has anything to show, or a tool service that could send it something.
    pub fn is_needed(&self) -> bool {
        !self.pieces().is_empty()
            || (!self.situation.services.is_empty() && !self.situation.scenes.is_empty())
    }

    /// The size in points that a piece would like. Drawing it can change that.
    pub fn size(&self, piece: Piece) -> Vec2 {
        match piece {
            Piece::Orb => orb::SIZE,
            Piece::Panel(number) => self.sheets.get(&number).map_or(Vec2::ZERO, |sheet| sheet.size),
            Piece::Notice(number) => self.notices.get(&number).map_or(Vec2::ZERO, |notice| notice.size),
        }
    }

    /// What to call its window. No part of that is the agent's.
    pub fn name(&self, piece: Piece) -> &'static str {
        match piece {
            Piece::Orb => "orb",
            Piece::Panel(number) => self.sheets.get(&number).map_or("", |sheet| sheet.surface.content.kind()),
            Piece::Notice(_) => "notification",
        }
    }

    /// How solid it is to be, as a percentage. The usual setting, and any above it, hides what lies behind.
    pub fn opacity(&self, piece: Piece) -> u8 {
        let asked = self.host(piece).map_or_else(Look::default, |host| self.look(&host)).opacity;
        let (least, usual) = (*Look::OPACITY.start(), Look::default().opacity);
        egui::remap_clamp(f32::from(asked), least.into()..=usual.into(), FAINTEST.into()..=100.0) as u8
    }

    /// Draws a piece in a context that was given to [`dress`](crate::dress).
    pub fn draw(&mut self, piece: Piece, ui: &mut Ui) {
        let Some(host) = self.host(piece) else { return };
        let Look { theme, language, orb, .. } = self.look(&host);
        let appearance = theme.map_or(self.situation.stored.preferences.appearance, |theme| match theme {
            Theme::Light => Appearance::Light,
            Theme::Dark => Appearance::Dark,
        });
        let ui = &mut look::whole_window(ui, appearance);
        let host_name = host_name(&self.situation, &host);
        let scope = Scope { app: &self.app, wake: &self.wake, host: &host, host_name, language };
        let is_closed = match piece {
            Piece::Orb => orb::show(ui, scope, orb),
            Piece::Panel(number) => self.sheets.get_mut(&number).is_some_and(|sheet| sheet.show(ui, scope)),
            Piece::Notice(number) => self.notices.get_mut(&number).is_some_and(|it| it.show(ui, scope)),
        };
        chrome::edge(ui);
        if is_closed {
            self.close(piece);
        }
    }

    /// Closes a piece at the user's wish, and reports that. To close the orb is to leave the mode.
    pub fn close(&mut self, piece: Piece) {
        let Some(host) = self.host(piece) else { return };
        let order = match piece {
            Piece::Orb => Order::Mode(false),
            Piece::Panel(number) if let Some(sheet) = self.sheets.get_mut(&number) => {
                sheet.is_closed = true;
                Order::Close(sheet.surface.id.clone())
            }
            Piece::Panel(number) | Piece::Notice(number) => return drop(self.notices.remove(&number)),
        };
        order_from(&self.app, &host, order);
    }

    /// The host with the mode on whose orb has most to say.
    fn busiest(&self) -> Option<&String> {
        let on = self.situation.scenes.iter().filter(|(_, scene)| scene.look.on);
        on.max_by_key(|(_, scene)| scene.look.orb).map(|(host, _)| host)
    }

    fn host(&self, piece: Piece) -> Option<String> {
        match piece {
            Piece::Orb => self.busiest().cloned(),
            Piece::Panel(number) => self.sheets.get(&number).map(|sheet| sheet.host.clone()),
            Piece::Notice(number) => self.notices.get(&number).map(|notice| notice.host.clone()),
        }
    }

    fn look(&self, host: &str) -> Look {
        self.situation.scenes.get(host).map(|scene| scene.look).unwrap_or_default()
    }
}

impl Scope<'_> {
    fn say(self, phrase: Phrase) -> &'static str {
        phrase.text(self.language)
    }

    fn task<T: Send + 'static>(self, work: impl FnOnce(&App) -> Outcome<T> + Send + 'static) -> Task<T> {
        let app = self.app.clone();
        Task::start(Arc::clone(self.wake), move || work(&app))
    }
}

/// All that decides how panels look, beside their own content. The orb changes often, and redraws none of them.
fn style(situation: &Situation) -> impl PartialEq {
    let looks = situation.scenes.iter().map(|(host, scene)| {
        (host_name(situation, host), scene.look.language, scene.look.theme, scene.look.opacity)
    });
    (situation.stored.preferences.appearance, looks.collect::<Vec<_>>())
}

fn order_from(app: &App, host: &str, order: Order) {
    let (app, Ok(host)) = (app.clone(), host.parse()) else { return };
    std::thread::spawn(move || {
        if let Err(error) = app.order_autopilot(&host, &order) {
            _ = app.store().append_tray_log("overlay", &error.to_string());
        }
    });
}
