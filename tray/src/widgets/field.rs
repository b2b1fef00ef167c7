use egui::{Frame, Key, Margin, Stroke, StrokeKind, TextEdit, Ui};

use crate::look::text::Face;
use crate::look::{CONTROL_CORNER, Palette, Tone};

/// One line of text to fill in, under its label.
pub(crate) struct Field<'a> {
    label: &'a str,
    hint: &'a str,
    secret: bool,
}

impl<'a> Field<'a> {
    pub(crate) fn new(label: &'a str, hint: &'a str) -> Self {
        Self { label, hint, secret: false }
    }

    pub(crate) fn secret(self) -> Self {
        Self { secret: true, ..self }
    }

    /// Says whether Enter was pressed in it.
    pub(crate) fn show(self, ui: &mut Ui, value: &mut String) -> bool {
        let palette = Palette::of(ui);
        let label = ui.add(Face::Heading.text(self.label).muted());
        ui.add_space(4.0);
        let frame = Frame::new()
            .fill(palette.canvas)
            .corner_radius(CONTROL_CORNER)
            .inner_margin(Margin::symmetric(10, 9));
        let hint =
            egui::RichText::new(self.hint).font(Face::Body.font()).color(palette.muted.gamma_multiply(0.7));
        let edit =
            TextEdit::singleline(value).id_salt(self.label).font(Face::Body.font()).password(self.secret);
        let response =
            ui.add(edit.hint_text(hint).frame(frame).desired_width(f32::INFINITY)).labelled_by(label.id);
        let edge = match response.has_focus() {
            true => Stroke::new(2.0, palette.tone(Tone::Accent)),
            false => Stroke::new(1.0, palette.outline),
        };
        ui.painter().rect_stroke(response.rect, CONTROL_CORNER, edge, StrokeKind::Inside);
        if response.gained_focus() {
            response.scroll_to_me(None);
        }
        response.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter))
    }
}
