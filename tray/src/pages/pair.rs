use egui::Ui;
use hermes_relay_app::App;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::invite::Invite;
use hermes_relay_core::secret::{Credential, PairingCode};

use super::failure;
use crate::look::PADDING;
use crate::look::text::Face;
use crate::model::Model;
use crate::panel::{Move, Page, Tab};
use crate::task::{Outcome, Problem, Task};
use crate::widgets::{Button, Field, group, note, padded, segments};

#[derive(Default)]
pub(super) struct Pair {
    by_code: bool,
    invite: String,
    url: String,
    code: String,
    pairing: Option<Task<RelayUrl>>,
    problem: Option<Problem>,
}

impl Pair {
    /// For a host whose token has ended. An invite still works.
    pub(super) fn again(url: &RelayUrl) -> Self {
        Self { url: url.to_string(), ..Self::default() }
    }

    fn form(&mut self, ui: &mut Ui) -> bool {
        let ways = [(false, "Invite"), (true, "Address and code")];
        if let Some(by_code) = segments(ui, "Pair with", &ways, self.by_code) {
            (self.by_code, self.problem) = (by_code, None);
        }
        ui.add_space(PADDING);
        let (entered, is_filled) = if self.by_code {
            let entered = Field::new("Relay address", "ws://host:8767").show(ui, &mut self.url);
            ui.add_space(PADDING);
            let entered = entered | Field::new("Six-character code", "ABC123").show(ui, &mut self.code);
            (entered, !self.url.trim().is_empty() && !self.code.trim().is_empty())
        } else {
            // An invite holds the host's API key, and this window may be on a shared screen.
            let field = Field::new("Paste invite", "hermes-relay://pair?payload=…").secret();
            (field.show(ui, &mut self.invite), !self.invite.trim().is_empty())
        };
        ui.add_space(PADDING);
        let label = if self.pairing.is_some() { "Pairing…" } else { "Pair" };
        Button::new(label).primary().enabled(is_filled).wide(ui) || (entered && is_filled)
    }

    fn start(&self, model: &Model) -> Task<RelayUrl> {
        let (by_code, invite, url, code) =
            (self.by_code, self.invite.clone(), self.url.clone(), self.code.clone());
        model.task(move |app| if by_code { with_code(app, &url, &code) } else { with_invite(app, &invite) })
    }
}

impl Page for Pair {
    fn title(&self, _: &Model) -> String {
        "Pair a host".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        match Task::finish(&mut self.pairing) {
            Some(Ok(url)) => {
                model.connect(&url);
                model.next = Some(Move::Tab(Tab::Overview));
            }
            Some(Err(problem)) => self.problem = Some(problem),
            None => {}
        }
        group(ui, |ui| {
            padded(ui, |ui| {
                ui.add(Face::Body.text("On the computer that runs the agent, run:"));
                ui.add_space(4.0);
                ui.add(Face::Code.text("hermes pair").tone(crate::look::Tone::Accent));
                ui.add_space(4.0);
                ui.add(
                    Face::Caption
                        .text("It prints an invite and a code. Each works once, for ten minutes.")
                        .muted(),
                );
            });
        });
        if group(ui, |ui| {
            padded(ui, |ui| ui.add_enabled_ui(self.pairing.is_none(), |ui| self.form(ui)).inner)
        }) {
            (self.problem, self.pairing) = (None, Some(self.start(model)));
        }
        match &self.problem {
            Some(problem) => failure(ui, "Not paired", problem),
            None => note(
                ui,
                "Pairing also connects. A new host starts at Ask Every Time, so it can do nothing here without your approval.",
            ),
        }
    }
}

fn with_invite(app: &App, text: &str) -> Outcome<RelayUrl> {
    let invite = Invite::parse(text).map_err(Problem::new)?;
    Ok(app.accept_invite(invite, true, |_| {})?.0.url)
}

fn with_code(app: &App, url: &str, code: &str) -> Outcome<RelayUrl> {
    let (url, code) =
        (RelayUrl::for_pairing(url).map_err(Problem::new)?, PairingCode::parse(code).map_err(Problem::new)?);
    Ok(app.pair(&url, Credential::Code(code))?.url)
}
