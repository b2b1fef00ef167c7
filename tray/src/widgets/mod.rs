//! The parts that pages are built from. Each has an accessible name, and each control works from the keyboard.

mod blocks;
mod button;
mod choice;
mod field;
mod listing;
mod row;

pub(crate) use blocks::{Banner, Edge, bar, empty, enabled_if, fact, group, heading, note, padded, scroll};
pub(crate) use button::{Button, button_row, icon_button};
pub(crate) use choice::{chips, segments};
use egui::{Response, Role, Sense, Stroke, StrokeKind, Ui, Widget, WidgetInfo, vec2};
pub(crate) use field::Field;
pub(crate) use listing::Listing;
pub(crate) use row::Row;

use crate::look::text::Text;
use crate::look::{Palette, Tone};

impl Widget for Text<'_> {
    fn ui(self, ui: &mut Ui) -> Response {
        let galley = self.layout(ui, ui.available_width());
        let (rect, response) =
            ui.allocate_exact_size(vec2(ui.available_width(), galley.size().y), Sense::hover());
        response.widget_info(|| WidgetInfo::labeled(Role::Label, true, self.content));
        let origin = if galley.job.halign == egui::Align::Center { rect.center_top() } else { rect.min };
        ui.painter().galley(origin, galley, Palette::of(ui).ink);
        response
    }
}

/// Shows which control has the keyboard, and keeps that one in view. A ring of negative `reach` lies inside it.
pub(crate) fn focus_ring(ui: &Ui, response: &Response, corner: f32, reach: f32) {
    if response.gained_focus() {
        response.scroll_to_me(None);
    }
    if response.has_focus() {
        let stroke = Stroke::new(2.0, Palette::of(ui).tone(Tone::Accent));
        ui.painter().rect_stroke(response.rect.expand(reach), corner + reach, stroke, StrokeKind::Outside);
    }
}

/// Whether a control should look touched.
pub(crate) fn is_lit(response: &Response) -> bool {
    response.enabled() && response.hovered()
}
