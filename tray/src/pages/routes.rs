use egui::Ui;
use hermes_relay_app::{HostView, RouteTest};
use hermes_relay_core::host::RelayUrl;

use super::fetched;
use crate::look::Tone;
use crate::look::icon::Icon;
use crate::model::Model;
use crate::panel::{Move, Page};
use crate::task::Task;
use crate::widgets::{Banner, Button, Row, group, note};
use crate::wording;

pub(super) struct Routes {
    url: RelayUrl,
    tests: Task<Vec<RouteTest>>,
}

impl Routes {
    pub(super) fn new(model: &Model, host: &HostView) -> Self {
        Self::test(model, host.session.url.clone())
    }

    fn test(model: &Model, url: RelayUrl) -> Self {
        let tested = url.clone();
        Self { url, tests: model.task(move |app| Ok(app.test_routes(&app.pairing(&tested, None)?)?)) }
    }
}

impl Page for Routes {
    fn title(&self, _: &Model) -> String {
        "Connection test".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        if let Some(tests) = fetched(ui, &mut self.tests, "Trying each route…", "The test could not run") {
            group(ui, |ui| tests.iter().for_each(|test| row(ui, test)));
            note(ui, "Routes are listed best first. No credential is sent in a test.");
            offer_trust(ui, model, &self.url, tests);
        }
        if Button::new("Test again").enabled(self.tests.outcome().is_some()).wide(ui) {
            *self = Self::test(model, self.url.clone());
        }
    }
}

fn row(ui: &mut Ui, RouteTest { route, elapsed, failure }: &RouteTest) {
    let (label, place) =
        (route.label(), format!("{}\n{}", route.first_hop(), wording::sentence(route.security())));
    let (icon, tone, value, detail) = match failure {
        None => (Icon::CHECK, Tone::Good, wording::duration(elapsed.as_millis() as u64), place),
        Some(cause) => (
            Icon::ALERT,
            Tone::Bad,
            "Failed".into(),
            format!("{place}\n{}", wording::sentence(&cause.to_string())),
        ),
    };
    Row::new(&label).icon(icon, tone).value(&value, tone).detail(&detail).show(ui);
}

/// While another route answers, nobody is asked to trust a café.
fn offer_trust(ui: &mut Ui, model: &mut Model, url: &RelayUrl, tests: &[RouteTest]) {
    let blocked = tests.iter().find_map(|test| test.failure.as_ref()?.unconfirmed());
    let Some(network) = blocked.filter(|_| tests.iter().all(|test| test.failure.is_some())).cloned() else {
        return;
    };
    let body = "The route is not encrypted, and on another network its address is someone else.";
    let banner = Banner { tone: Tone::Caution, title: "Is the host on this network?", body };
    if banner.with_button(ui, Button::new("Trust this network…")) {
        let body = format!(
            "Whoever answers at {url} on this network will get this computer's token. This network is {network}."
        );
        let url = url.clone();
        model.confirm("Trust this network?", body, "Trust", move |model| {
            model.change(move |app| app.trust_networks(&url, &[network]));
            model.next = Some(Move::Back);
        });
    }
}
