//! The welcome guide.

use egui::Ui;
use hermes_relay_core::autopilot::Guide;

use super::Scope;
use super::sheet::View;
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{PADDING, Tone};
use crate::widgets::{Row, group};

pub(super) struct Welcome(pub(super) Guide);

impl View for Welcome {
    fn show(&mut self, ui: &mut Ui, _: Scope<'_>) {
        let Guide { intro, samples, notes, .. } = &self.0;
        ui.add(Face::Body.text(intro));
        ui.add_space(PADDING);
        group(ui, |ui| {
            for sample in samples {
                Row::of(Face::Body.text(sample)).icon(Icon::SPEECH, Tone::Agent).show(ui);
            }
        });
        for note in notes {
            ui.add(Face::Caption.text(note).muted());
            ui.add_space(4.0);
        }
        ui.add_space(PADDING - 4.0);
    }
}
