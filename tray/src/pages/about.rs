use egui::Ui;
use hermes_relay_app::{Error, Program};
use hermes_relay_core::VERSION;
use hermes_relay_os::process;

use super::settings;
use crate::connection::current_host;
use crate::look::Tone;
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::model::Model;
use crate::panel::Page;
use crate::task::Task;
use crate::widgets::{Row, fact, group, heading, note};

/// No other address is ever opened.
const LINKS: [(&str, &str); 3] = [
    ("Documentation", "https://hermes-relay.dev/docs/"),
    ("Troubleshooting", "https://hermes-relay.dev/docs/desktop/troubleshooting/"),
    ("Release notes", "https://github.com/Codename-11/hermes-relay/releases"),
];

pub(super) struct About {
    cli: Task<String>,
}

impl About {
    pub(super) fn new(model: &Model) -> Self {
        let cli = model.task(|app| {
            let output = process::detach(app.command(Program::Cli)?.arg("--version")).output();
            let output = output.map_err(|error| Error::System("run hermes-relay", error))?;
            Ok(String::from_utf8_lossy(&output.stdout).split_whitespace().last().unwrap_or("Unknown").into())
        });
        Self { cli }
    }
}

impl Page for About {
    fn title(&self, _: &Model) -> String {
        "Help & About".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        heading(ui, "Versions");
        group(ui, |ui| {
            fact(ui, "UI", Face::Body.text(VERSION));
            match self.cli.outcome() {
                Some(Ok(version)) => fact(ui, "CLI", Face::Body.text(version)),
                Some(Err(problem)) => fact(ui, "CLI", Face::Body.text(&problem.message).tone(Tone::Bad)),
                None => fact(ui, "CLI", Face::Body.text("…").muted()),
            }
            let connected =
                model.situation.stored.daemon.status().and_then(|daemon| daemon.server_version.as_deref());
            let relay =
                connected.or_else(|| current_host(&model.situation)?.session.server_version.as_deref());
            fact(ui, "Relay", Face::Body.text(relay.unwrap_or("None is paired")));
        });
        heading(ui, "When something is wrong");
        group(ui, |ui| settings::support(ui, model));
        heading(ui, "The Hermes-Relay project");
        group(ui, |ui| {
            for (title, url) in LINKS {
                if Row::new(title).icon(Icon::FILE, Tone::Muted).pointing(ui, Icon::AWAY) {
                    model.change(move |_| {
                        open::that_detached(url).map_err(|error| Error::System("open a browser", error))
                    });
                }
            }
        });
        note(ui, "This is an independent client. Those pages are about the server and its own client.");
    }
}
