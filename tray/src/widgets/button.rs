use egui::{Color32, Rect, Role, Sense, Stroke, StrokeKind, Ui, UiBuilder, Vec2, WidgetInfo, vec2};

use super::{focus_ring, is_lit};
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{CONTROL_CORNER, GAP, Palette, Tone};

const HEIGHT: f32 = 34.0;
const SMALL_HEIGHT: f32 = 26.0;

#[derive(Clone, Copy)]
pub(crate) struct Button<'a> {
    label: &'a str,
    /// For a screen reader, where several buttons have one label.
    subject: Option<&'a str>,
    tone: Tone,
    filled: bool,
    enabled: bool,
}

impl<'a> Button<'a> {
    pub(crate) fn new(label: &'a str) -> Self {
        Self { label, subject: None, tone: Tone::Plain, filled: false, enabled: true }
    }

    /// The one thing that a page is for.
    pub(crate) fn primary(self) -> Self {
        Self { filled: true, ..self }
    }

    pub(crate) fn dangerous(self) -> Self {
        Self { tone: Tone::Bad, ..self }
    }

    pub(crate) fn enabled(self, enabled: bool) -> Self {
        Self { enabled, ..self }
    }

    pub(crate) fn about(self, subject: &'a str) -> Self {
        Self { subject: Some(subject), ..self }
    }

    /// Shows it across the whole width, and says whether it was pressed.
    pub(crate) fn wide(self, ui: &mut Ui) -> bool {
        button_row(ui, [self])[0]
    }

    pub(crate) fn small_size(self, ui: &Ui) -> Vec2 {
        vec2(Face::Heading.text(self.label).layout(ui, f32::INFINITY).size().x + 20.0, SMALL_HEIGHT)
    }

    pub(crate) fn put(self, ui: &mut Ui, place: Rect) -> bool {
        let ui = &mut ui.new_child(UiBuilder::new().max_rect(place));
        if !self.enabled {
            ui.disable();
        }
        let (palette, response) = (Palette::of(ui), ui.allocate_rect(place, Sense::click()));
        let name = || self.subject.map_or(self.label.into(), |subject| format!("{} {subject}", self.label));
        response.widget_info(|| WidgetInfo::labeled(Role::Button, ui.is_enabled(), name()));
        let (fill, edge, ink) = match (self.filled && ui.is_enabled(), self.tone) {
            (true, Tone::Bad) => (palette.danger, Stroke::NONE, Color32::WHITE),
            (true, _) => (palette.primary, Stroke::NONE, Color32::WHITE),
            (false, tone) => (palette.surface, Stroke::new(1.0, palette.outline), palette.tone(tone)),
        };
        let touch = if response.is_pointer_button_down_on() { 0.12 } else { 0.06 };
        let fill = if is_lit(&response) { fill.lerp_to_gamma(palette.ink, touch) } else { fill };
        ui.painter().rect(place, CONTROL_CORNER, fill, edge, StrokeKind::Inside);
        let face = if place.height() < HEIGHT { Face::Heading } else { Face::Strong };
        let label = face.text(self.label).rows(1).layout(ui, place.width() - GAP);
        ui.painter().galley_with_override_text_color(place.center() - label.size() / 2.0, label, ink);
        focus_ring(ui, &response, CONTROL_CORNER, 1.0);
        response.clicked()
    }
}

/// Buttons of equal width that fill a line. Says which were pressed.
pub(crate) fn button_row<const N: usize>(ui: &mut Ui, buttons: [Button<'_>; N]) -> [bool; N] {
    let (_, line) = ui.allocate_space(vec2(ui.available_width(), HEIGHT));
    let step = (line.width() + GAP) / N as f32;
    let place = |index: usize| {
        Rect::from_min_size(line.min + vec2(step * index as f32, 0.0), vec2(step - GAP, HEIGHT))
    };
    std::array::from_fn(|index| buttons[index].put(ui, place(index)))
}

pub(crate) fn icon_button(ui: &mut Ui, centre: egui::Pos2, icon: Icon, name: &str) -> bool {
    let place = Rect::from_center_size(centre, Vec2::splat(28.0));
    let response = ui.new_child(UiBuilder::new().max_rect(place)).allocate_rect(place, Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Button, ui.is_enabled(), name));
    let palette = Palette::of(ui);
    if is_lit(&response) {
        ui.painter().rect_filled(place, CONTROL_CORNER, palette.ink.gamma_multiply(0.08));
    }
    icon.paint(ui, centre, 16.0, if is_lit(&response) { palette.ink } else { palette.muted });
    focus_ring(ui, &response, CONTROL_CORNER, -1.0);
    response.clicked()
}
