use egui::Ui;
use hermes_relay_app::{Check, Verdict};

use super::fetched;
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{PADDING, Tone};
use crate::model::Model;
use crate::panel::Page;
use crate::task::Task;
use crate::widgets::{Banner, Button, Row, group};
use crate::wording;

pub(super) struct Diagnostics {
    checks: Task<Vec<Check>>,
}

impl Diagnostics {
    pub(super) fn new(model: &Model) -> Self {
        let hosts: Vec<_> =
            model.situation.stored.hosts.iter().map(|host| host.session.url.clone()).collect();
        let checks = model.task(move |app| {
            let online = hosts.iter().flat_map(|host| match app.pairing(host, None) {
                Ok(pairing) => app.examine(&pairing),
                Err(error) => vec![Check::error(host.as_str(), &error)],
            });
            Ok(app.inspect_pairings().into_iter().chain([app.inspect_daemon()]).chain(online).collect())
        });
        Self { checks }
    }
}

impl Page for Diagnostics {
    fn title(&self, _: &Model) -> String {
        "Diagnostics".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let Some(checks) = fetched(ui, &mut self.checks, "Checking each host…", "The checks could not run")
        else {
            return;
        };
        match checks.iter().filter(|check| check.verdict != Verdict::Good).count() {
            0 => Banner { tone: Tone::Good, title: "Everything works", body: "" }.show(ui),
            count => Banner {
                tone: Tone::Caution,
                title: &format!("{} to look at", wording::count(count, "thing")),
                body: "",
            }
            .show(ui),
        }
        group(ui, |ui| checks.iter().for_each(|check| row(ui, check)));
        if Button::new("Run again").wide(ui) {
            *self = Self::new(model);
        }
        ui.add_space(PADDING);
    }
}

fn row(ui: &mut Ui, check: &Check) {
    let (icon, tone) = match check.verdict {
        Verdict::Good => (Icon::CHECK, Tone::Good),
        Verdict::Warning => (Icon::ALERT, Tone::Caution),
        Verdict::Failed => (Icon::ALERT, Tone::Bad),
    };
    let detail =
        format!("{}\n{}", wording::sentence(&check.finding), check.fix.as_deref().unwrap_or_default());
    Row::of(Face::Body.text(&wording::sentence(&check.subject)))
        .icon(icon, tone)
        .detail(detail.trim())
        .show(ui);
}
