//! Asking before something that is hard to take back.

use egui::{Color32, Frame, Id, Modal, Stroke, Ui};

use crate::look::text::Face;
use crate::look::{GAP, GROUP_CORNER, MARGIN, Palette};
use crate::model::Model;
use crate::widgets::{Button, button_row};

pub(crate) struct Dialog {
    title: String,
    body: String,
    verb: &'static str,
    action: Box<dyn FnOnce(&mut Model)>,
}

impl Model {
    /// Runs `action` if the user presses the button that says `verb`.
    pub(crate) fn confirm(
        &mut self,
        title: impl Into<String>,
        body: impl Into<String>,
        verb: &'static str,
        action: impl FnOnce(&mut Model) + 'static,
    ) {
        self.dialog = Some(Dialog { title: title.into(), body: body.into(), verb, action: Box::new(action) });
    }
}

pub(crate) fn show(ui: &Ui, model: &mut Model) {
    let Some(dialog) = model.dialog.take() else { return };
    let palette = Palette::of(ui);
    let frame = Frame::new().fill(palette.surface).stroke(Stroke::new(1.0, palette.outline));
    let frame = frame.corner_radius(GROUP_CORNER + 2.0).inner_margin(MARGIN);
    let shown = Modal::new(Id::unique("dialog"))
        .frame(frame)
        .backdrop_color(Color32::from_black_alpha(130))
        .show(ui, |ui| {
            ui.set_width(288.0);
            ui.add(Face::Title.text(&dialog.title).rows(3));
            ui.add_space(GAP);
            ui.add(Face::Body.text(&dialog.body).muted().rows(16));
            ui.add_space(MARGIN);
            button_row(ui, [Button::new("Cancel"), Button::new(dialog.verb).primary().dangerous()])
        });
    match shown.inner {
        [_, true] => (dialog.action)(model),
        [false, false] if !shown.should_close() => model.dialog = Some(dialog),
        _ => {}
    }
}
