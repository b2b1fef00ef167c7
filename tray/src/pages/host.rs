use std::sync::Arc;

use egui::Ui;
use hermes_relay_app::HostView;
use hermes_relay_core::host::RelayUrl;

use super::access::{Access, summary};
use super::clients::Clients;
use super::folders::Folders;
use super::pair::Pair;
use super::routes::Routes;
use super::rules::Rules;
use super::{overview, paired};
use crate::connection::host_name;
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{GAP, PADDING, Tone};
use crate::model::Model;
use crate::panel::{Move, Page};
use crate::widgets::{Button, Field, Row, button_row, fact, group, heading, padded};
use crate::wording;

pub(super) struct Host {
    url: RelayUrl,
    /// The new name, while it is being typed.
    draft: Option<String>,
}

impl Page for Host {
    fn title(&self, model: &Model) -> String {
        host_name(&model.situation, self.url.as_str()).into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let situation = Arc::clone(&model.situation);
        let Some(host) = paired(ui, &situation, &self.url) else { return };
        overview::state(ui, model, host);
        group(ui, |ui| links(ui, model, host));
        heading(ui, "Pairing");
        group(ui, |ui| {
            self.name(ui, model, host);
            details(ui, host);
        });
        match button_row(ui, [Button::new("Pair again…"), Button::new("Forget host…").dangerous()]) {
            [true, _] => model.go(Pair::again(&self.url)),
            [_, true] => forget(model, host),
            _ => {}
        }
        ui.add_space(PADDING);
    }
}

impl Host {
    pub(super) fn new(host: &HostView) -> Self {
        Self { url: host.session.url.clone(), draft: None }
    }

    fn name(&mut self, ui: &mut Ui, model: &mut Model, host: &HostView) {
        let Some(draft) = &mut self.draft else {
            let row = Row::of(Face::Body.text(&host.name)).detail("Its name on this computer only");
            self.draft = row.button(ui, Button::new("Rename")).then(|| host.name.clone());
            return;
        };
        let (entered, [cancel, save]) = padded(ui, |ui| {
            let entered = Field::new("Name on this computer", self.url.host()).show(ui, draft);
            ui.add_space(GAP);
            (entered, button_row(ui, [Button::new("Cancel"), Button::new("Save").primary()]))
        });
        if let Some(name) = self.draft.take_if(|_| entered || save || cancel).filter(|_| !cancel) {
            let url = self.url.clone();
            model.change(move |app| app.rename(&url, &name));
        }
    }
}

fn links(ui: &mut Ui, model: &mut Model, host: &HostView) {
    let row = |icon, title| Row::new(title).icon(icon, Tone::Muted);
    if row(Icon::SHIELD, "Access")
        .value(host.access.title(), Tone::Muted)
        .detail(&summary(host.access))
        .link(ui)
    {
        model.go(Access::new(host));
    }
    if row(Icon::LIST, "Rules")
        .value(&wording::count(host.rulebook.rules.len(), "rule"), Tone::Muted)
        .link(ui)
    {
        model.go(Rules::new(host));
    }
    let folders = match host.rulebook.folders.len() {
        0 => "Anywhere".into(),
        count => wording::count(count, "folder"),
    };
    if row(Icon::FOLDER, "Folders").value(&folders, Tone::Muted).link(ui) {
        model.go(Folders::new(host));
    }
    if row(Icon::SCREEN, "Authorized clients").link(ui) {
        model.go(Clients::new(model, host));
    }
    if row(Icon::ROUTE, "Test connection").link(ui) {
        model.go(Routes::new(model, host));
    }
}

fn details(ui: &mut Ui, HostView { session, .. }: &HostView) {
    fact(ui, "Address", Face::Code.text(session.url.as_str()));
    let mut show = |label, value: &str| fact(ui, label, Face::Body.text(value));
    show("Relay version", session.server_version.as_deref().unwrap_or("Unknown"));
    if let Some(at) = session.paired_at {
        show("Paired", &wording::moment(at.saturating_mul(1000)));
    }
    show("Expires", &wording::expiry(session.expires_at));
    if !session.grants.is_empty() {
        let grants =
            session.grants.iter().map(|(name, &until)| format!("{name}: {}", wording::expiry(until)));
        show("Grants expire", &grants.collect::<Vec<_>>().join("\n"));
    }
}

fn forget(model: &mut Model, host: &HostView) {
    let url = host.session.url.clone();
    let body = "This removes its pairing, name, access and rules from this computer, and only a new code brings it back. \
                Its session on the server stays until it expires or is deauthorized.";
    model.confirm(format!("Forget {}?", host.name), body, "Forget", move |model| {
        model.change(move |app| app.forget(&url));
        model.next = Some(Move::Back);
    });
}
