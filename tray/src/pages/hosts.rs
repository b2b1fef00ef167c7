use std::sync::Arc;

use egui::Ui;

use super::host::Host;
use super::overview::welcome;
use super::pair::Pair;
use crate::connection::Connection;
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::model::Model;
use crate::panel::Page;
use crate::widgets::{Button, Row, group};

pub(crate) struct Hosts;

impl Page for Hosts {
    fn title(&self, _: &Model) -> String {
        "Hosts".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let situation = Arc::clone(&model.situation);
        if situation.stored.hosts.is_empty() {
            return welcome(ui, model);
        }
        for host in &situation.stored.hosts {
            let connection = Connection::of(&situation, &host.session.url);
            let (tone, detail) =
                (connection.symbol().1, format!("{}\n{}", host.session.url, host.access.title()));
            let row = Row::of(Face::Strong.text(&host.name).rows(1)).icon(Icon::HOST, tone).detail(&detail);
            if group(ui, |ui| row.value(connection.title(), tone).link(ui)) {
                model.go(Host::new(host));
            }
        }
        if Button::new("Pair another host…").wide(ui) {
            model.go(Pair::default());
        }
    }
}
