use std::sync::Arc;

use egui::{Rect, Ui, UiBuilder, vec2};
use hermes_relay_app::{HostView, Situation};

use super::access::{Access, summary};
use super::log::Log;
use super::pair::Pair;
use super::routes::Routes;
use super::{activity, computer};
use crate::connection::{Connection, current_host};
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{PADDING, Palette, Tone};
use crate::model::Model;
use crate::panel::Page;
use crate::widgets::{Banner, Button, Row, button_row, empty, enabled_if, group, heading, padded};
use crate::wording;

#[derive(Default)]
pub(crate) struct Overview {
    is_choosing: bool,
}

impl Page for Overview {
    fn title(&self, _: &Model) -> String {
        "Hermes-Relay".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let situation = Arc::clone(&model.situation);
        alerts(ui, model, &situation);
        let Some(host) = current_host(&situation) else { return welcome(ui, model) };
        state(ui, model, host);
        group(ui, |ui| {
            self.selector(ui, model, host);
            let access =
                Row::new("Access").icon(Icon::SHIELD, Tone::Muted).value(host.access.title(), Tone::Muted);
            if access.detail(&summary(host.access)).link(ui) {
                model.go(Access::new(host));
            }
            let route = route(&situation, host);
            if Row::new("Test connection").icon(Icon::ROUTE, Tone::Muted).value(&route, Tone::Muted).link(ui)
            {
                model.go(Routes::new(model, host));
            }
        });
        heading(ui, "Recent activity");
        group(ui, |ui| activity::newest(ui, model));
    }
}

impl Overview {
    fn selector(&mut self, ui: &mut Ui, model: &mut Model, current: &HostView) {
        let row = Row::new("Host").icon(Icon::HOST, Tone::Muted).value(&current.name, Tone::Muted);
        if !row.disclosure(ui, &mut self.is_choosing) {
            return;
        }
        let situation = Arc::clone(&model.situation);
        for host in &situation.stored.hosts {
            let url = host.session.url.clone();
            let row = Row::new(&host.name).indented().below(Face::Caption.text(url.as_str()).muted().rows(1));
            if enabled_if(ui, model.busy().is_none(), |ui| row.radio(ui, host == current)) {
                self.is_choosing = false;
                match situation.stored.daemon.status() {
                    Some(_) => model.connect(&url),
                    None => model.change(move |app| app.select(&url)),
                }
            }
        }
        if Row::of(Face::Body.text("Pair another host…").tone(Tone::Accent))
            .indented()
            .pointing(ui, Icon::PLUS)
        {
            model.go(Pair::default());
        }
    }
}

fn alerts(ui: &mut Ui, model: &mut Model, situation: &Situation) {
    computer::in_use(ui, model, situation);
    if let Some(first) = situation.pending.first() {
        let title = format!("{} waiting for you", wording::count(situation.pending.len(), "request"));
        let banner = Banner { tone: Tone::Caution, title: &title, body: &first.question.action };
        model.review |= banner.with_button(ui, Button::new("Review").primary());
    }
    if hermes_relay_os::elevation::is_elevated() {
        let body = "So would a daemon that it starts. Quit it, and open it from an ordinary terminal.";
        Banner { tone: Tone::Caution, title: "This tray runs as Administrator", body }.show(ui);
    }
    for problem in &situation.stored.problems {
        Banner { tone: Tone::Bad, title: "A file cannot be read", body: problem }.show(ui);
    }
    if let Some(why) = &situation.blind {
        let body = format!("{}. Quit the tray and open it again.", wording::sentence(why));
        Banner { tone: Tone::Bad, title: "This window may be out of date", body: &body }.show(ui);
    }
}

pub(super) fn welcome(ui: &mut Ui, model: &mut Model) {
    ui.add_space(if model.situation.stored.problems.is_empty() { 88.0 } else { 0.0 });
    let advice =
        "Pair with the computer that runs your Hermes agent. It can then ask to work here, and you decide.";
    empty(ui, Icon::HOST, "No host is paired yet", advice);
    let centred = egui::Frame::new().inner_margin(egui::Margin::symmetric(84, 0));
    if centred.show(ui, |ui| Button::new("Pair a host…").primary().wide(ui)).inner {
        model.go(Pair::default());
    }
}

/// How the connection stands, and the buttons that change that.
pub(super) fn state(ui: &mut Ui, model: &mut Model, host: &HostView) {
    let connection = Connection::of(&model.situation, &host.session.url);
    let (icon, tone) =
        if model.busy().is_some() { Connection::Connecting.symbol() } else { connection.symbol() };
    let has_daemon = model
        .situation
        .stored
        .daemon
        .status()
        .is_some_and(|it| crate::connection::serves(it, &host.session.url));
    let pressed = group(ui, |ui| {
        padded(ui, |ui| {
            let (palette, area) = (Palette::of(ui), ui.available_rect_before_wrap());
            let badge = area.min + vec2(21.0, 21.0);
            ui.painter().circle_filled(badge, 21.0, palette.wash(tone));
            icon.paint(ui, badge, 22.0, palette.tone(tone));
            ui.scope_builder(
                UiBuilder::new().max_rect(Rect::from_min_max(area.min + vec2(54.0, 0.0), area.max)),
                |ui| {
                    ui.add(Face::Title.text(model.busy().unwrap_or(connection.title())));
                    ui.add_space(2.0);
                    let words =
                        if model.busy().is_some() { host.name.clone() } else { connection.explanation() };
                    ui.add(Face::Caption.text(&words).muted().rows(6));
                },
            );
            ui.add_space(PADDING);
            let button = |label| Button::new(label).enabled(model.busy().is_none());
            let main = if has_daemon { button("Disconnect") } else { button("Connect").primary() };
            match connection {
                Connection::Stopped => [main.wide(ui), false],
                Connection::Failed(_) | Connection::Died | Connection::Unreadable(_) => {
                    button_row(ui, [main, Button::new("View daemon log")])
                }
                _ => button_row(ui, [main, Button::new("Emergency stop").dangerous()]),
            }
        })
    });
    match (pressed, connection) {
        ([true, _], _) if has_daemon => model.disconnect(),
        ([true, _], _) => model.connect(&host.session.url),
        ([_, true], Connection::Failed(_) | Connection::Died | Connection::Unreadable(_)) => {
            model.go(Log::daemon(model))
        }
        ([_, true], _) => model.emergency_stop(),
        _ => {}
    }
}

/// The daemon's route if it serves this host, else the one that the host was paired at.
fn route(situation: &Situation, host: &HostView) -> String {
    let daemon =
        situation.stored.daemon.status().filter(|it| crate::connection::serves(it, &host.session.url));
    let url = daemon.and_then(|daemon| daemon.url.parse().ok()).unwrap_or_else(|| host.session.url.clone());
    host.session
        .route(&url)
        .map_or("Its pin is damaged".into(), |route| format!("{}, {}", route.label(), route.security()))
}
