use std::sync::Arc;

use egui::Ui;
use hermes_relay_app::DaemonView;
use hermes_relay_os::elevation;
use hermes_relay_store::{Appearance, AuditRecord, EvidenceUsage, Retention};

use super::about::About;
use super::computer::Computer;
use super::diagnostics::Diagnostics;
use super::log::Log;
use super::updates::Updates;
use super::{activity, failure};
use crate::connection::is_elevated;
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{GAP, Tone};
use crate::model::Model;
use crate::panel::{Move, Page, Tab};
use crate::task::{Problem, Task};
use crate::widgets::{Button, Row, button_row, enabled_if, group, heading, padded, segments};
use crate::wording;

const APPEARANCES: [(Appearance, &str); 3] =
    [(Appearance::System, "System"), (Appearance::Light, "Light"), (Appearance::Dark, "Dark")];
const RETENTIONS: [(Option<Retention>, &str); 4] = [
    (None, "Off"),
    (Some(Retention::Day), "1 day"),
    (Some(Retention::Week), "7 days"),
    (Some(Retention::Month), "30 days"),
];

#[derive(Default)]
pub(crate) struct Settings {
    /// Whether the tray starts at sign-in, and the screenshots kept. No watched file holds these.
    facts: Option<(bool, EvidenceUsage)>,
    reading: Option<Task<(bool, EvidenceUsage)>>,
    /// The newest entry when they were read. Whatever changes them adds one.
    read_at: Option<Option<Arc<AuditRecord>>>,
    problem: Option<Problem>,
}

impl Page for Settings {
    fn title(&self, _: &Model) -> String {
        "Settings".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        self.refresh(model);
        self.problem.iter().for_each(|problem| failure(ui, "Some settings cannot be read", problem));
        heading(ui, "Daemon");
        group(ui, |ui| daemon(ui, model));
        heading(ui, "This computer");
        group(ui, |ui| self.computer(ui, model));
        heading(ui, "Activity");
        group(ui, |ui| {
            activity::newest(ui, model);
            if Row::of(Face::Body.text("All activity").tone(Tone::Accent)).indented().link(ui) {
                model.next = Some(Move::Tab(Tab::Activity));
            }
        });
        group(ui, |ui| padded(ui, |ui| self.evidence(ui, model)));
        heading(ui, "Tools");
        group(ui, |ui| tools(ui, model));
    }
}

impl Settings {
    fn refresh(&mut self, model: &Model) {
        if let Some(outcome) = Task::finish(&mut self.reading) {
            (self.facts, self.problem) = (outcome.as_ref().ok().copied(), outcome.err());
        }
        let newest = Some(model.situation.entries.first().cloned());
        if self.reading.is_none() && self.read_at != newest {
            self.read_at = newest;
            self.reading =
                Some(model.task(|app| Ok((app.tray_starts_at_sign_in()?, app.store().evidence_usage()?))));
        }
    }

    fn computer(&self, ui: &mut Ui, model: &mut Model) {
        let (preferences, at_sign_in) =
            (model.situation.stored.preferences, self.facts.is_some_and(|(on, _)| on));
        let row = Row::new("Start UI at sign-in").detail("Only this tray. It does not connect by itself.");
        if ui.add_enabled_ui(self.facts.is_some(), |ui| row.switch(ui, at_sign_in)).inner {
            model.change(move |app| app.start_tray_at_sign_in(!at_sign_in));
        }
        if Row::new("Start daemon with UI")
            .detail("Connect whenever this tray starts.")
            .switch(ui, preferences.start_daemon)
        {
            model.change(move |app| app.start_daemon_with_tray(!preferences.start_daemon));
        }
        let is_on = model.situation.stored.settings.is_some_and(|settings| settings.computer_use);
        if Row::new("Computer control").value(if is_on { "On" } else { "Off" }, Tone::Muted).link(ui) {
            model.go(Computer::new(model));
        }
        let chosen = padded(ui, |ui| {
            ui.add(Face::Body.text("Appearance"));
            ui.add_space(GAP);
            segments(ui, "Appearance", &APPEARANCES, preferences.appearance)
        });
        if let Some(appearance) = chosen {
            model.change(move |app| {
                Ok(app.store().update_tray_preferences(|chosen| chosen.appearance = appearance)?)
            });
        }
    }

    fn evidence(&self, ui: &mut Ui, model: &mut Model) {
        let settings = model.situation.stored.settings;
        let kept = settings.filter(|settings| settings.keep_screenshots).map(|settings| settings.retention);
        let usage = self.facts.map_or(EvidenceUsage { count: 0, bytes: 0 }, |(_, usage)| usage);
        let stored =
            format!("{} kept, {}. At most 20 of 10 MB each.", usage.count, wording::size(usage.bytes));
        ui.add(Face::Body.text("Screenshot evidence"));
        ui.add(Face::Caption.text(&stored).muted());
        ui.add_space(GAP);
        let chosen = ui
            .add_enabled_ui(settings.is_some(), |ui| segments(ui, "Screenshot evidence", &RETENTIONS, kept));
        let Some(keep) = chosen.inner else { return };
        let apply = move |model: &mut Model| {
            model.change(move |app| app.keep_screenshots(Some(keep.is_some()), keep))
        };
        if usage.count > 0 && keep.map(Retention::days) < kept.map(Retention::days) {
            model.confirm(
                "Keep fewer screenshots?",
                "Those that no longer fit are deleted now.",
                "Delete them",
                apply,
            );
        } else {
            apply(model);
        }
    }
}

fn daemon(ui: &mut Ui, model: &mut Model) {
    let situation = Arc::clone(&model.situation);
    let (view, running) = (&situation.stored.daemon, situation.stored.daemon.status());
    let (state, tone) = match view {
        DaemonView::Running(_) => ("Running", Tone::Good),
        DaemonView::Overdue(_) => ("Not responding", Tone::Bad),
        DaemonView::Absent => ("Stopped", Tone::Muted),
        DaemonView::Failed(_) | DaemonView::Died => ("Stopped by a fault", Tone::Bad),
        DaemonView::Unreadable(_) => ("State unknown", Tone::Bad),
    };
    let detail = match (view, running) {
        (_, Some(status)) => {
            let account = if is_elevated(view) { "Administrator" } else { "User" };
            format!("Account: {account} · process {}", status.owner.pid)
        }
        (DaemonView::Failed(why) | DaemonView::Unreadable(why), _) => wording::sentence(why),
        _ => "It keeps this computer connected with no chat open.".into(),
    };
    Row::of(Face::Strong.text(model.busy().unwrap_or(state)))
        .icon(Icon::POWER, tone)
        .detail(&detail)
        .show(ui);
    let (is_free, has_host) = (model.busy().is_none(), !situation.stored.hosts.is_empty());
    let button = |label, applies: bool| Button::new(label).about("daemon").enabled(is_free && applies);
    let buttons = [
        button("Start", running.is_none() && has_host),
        button("Restart", running.is_some() && has_host),
        button("Stop", running.is_some()),
    ];
    match padded(ui, |ui| button_row(ui, buttons)) {
        [true, ..] | [_, true, _] => model.restart(),
        [.., true] => model.disconnect(),
        _ => {}
    }
    if elevation::IS_AVAILABLE {
        enabled_if(ui, is_free && has_host, |ui| rights(ui, model, is_elevated(view)));
    }
}

fn rights(ui: &mut Ui, model: &mut Model, is_elevated: bool) {
    let title = if is_elevated { "Return to user mode" } else { "Restart as Administrator…" };
    match (Row::new(title).icon(Icon::SHIELD, Tone::Muted).link(ui), is_elevated) {
        (false, _) => {}
        (true, true) => model.restart(),
        (true, false) => {
            let body = "Every command and input of the agent's will have Administrator rights, until the daemon is \
                        restarted. Windows asks you to confirm.";
            model.confirm("Restart as Administrator?", body, "Restart", |model| {
                model.steer_daemon("Connecting…", |app| {
                    Ok(app.launch_elevated_daemon(&app.choose_host(app.served_host())?)?)
                });
            });
        }
    }
}

fn tools(ui: &mut Ui, model: &mut Model) {
    let row = |icon, title| Row::new(title).icon(icon, Tone::Muted);
    for (title, agent) in [("Open terminal", false), ("Open Hermes CLI", true)] {
        if row(Icon::TERMINAL, title).pointing(ui, Icon::AWAY) {
            model.change(move |app| app.open_terminal(agent));
        }
    }
    support(ui, model);
    if row(Icon::RETRY, "Check for updates").link(ui) {
        model.go(Updates::new(model));
    }
    if row(Icon::INFO, "Help & About").link(ui) {
        model.go(About::new(model));
    }
}

/// The rows that lead to the diagnostics and the logs.
pub(super) fn support(ui: &mut Ui, model: &mut Model) {
    let row = |icon, title| Row::new(title).icon(icon, Tone::Muted);
    if row(Icon::PULSE, "Run diagnostics").link(ui) {
        model.go(Diagnostics::new(model));
    }
    if row(Icon::LIST, "View daemon log").link(ui) {
        model.go(Log::daemon(model));
    }
    if row(Icon::LIST, "View UI log").link(ui) {
        model.go(Log::tray(model));
    }
}
